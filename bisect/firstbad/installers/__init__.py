"""Runs uv and pip in a sandbox, and finds or fetches Python interpreters."""
