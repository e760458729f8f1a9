"""Shrinks a script for as long as it shows the same bug."""
