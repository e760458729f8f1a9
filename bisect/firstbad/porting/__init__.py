"""Carries a script across a package's renames. Nothing of the package is imported or run here."""
