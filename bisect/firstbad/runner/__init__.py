"""Runs a script for a request, with ports and repairs, and keeps the log of runs."""
