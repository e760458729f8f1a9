"""Interpreters, locks and installed environments."""
