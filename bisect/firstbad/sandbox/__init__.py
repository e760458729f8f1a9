"""Starts a command in a sandbox, watches it and stops it."""
