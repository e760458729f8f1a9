"""Bug reports as input: `load` gets a report's text, and `parse` reads it without running any of it."""

from firstbad.issues.loading import load
from firstbad.issues.reader import Report, parse

__all__ = ["Report", "load", "parse"]
