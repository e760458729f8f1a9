"""Rewrites a script for builds in which the package's names differ. Nothing of the package is imported or run here."""
