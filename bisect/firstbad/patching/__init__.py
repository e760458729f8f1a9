"""Splits the difference between two builds into small changes, and makes patches of them. No I/O."""
