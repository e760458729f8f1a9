"""The programs of a hunt: those of a space, and the examples in docstrings."""
