"""Bug reports as input: `load` gets a report's text, and `parse` reads it without running any of it."""

from firstbad.issues.loading import load
from firstbad.issues.reader import BugReport, parse

__all__ = ["BugReport", "load", "parse"]
