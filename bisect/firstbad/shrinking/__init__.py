"""Smaller forms of a script, in its own names and layout, and which of them to try next. It runs nothing."""
