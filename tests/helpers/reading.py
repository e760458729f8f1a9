"""The reader of bug reports, with the built-in profiles."""

from firstbad import bug_reports as issues
from firstbad.profiles import load_profiles

PROFILES = load_profiles()


def parse(text, package=None, exports=None):
    """`exports` are the package's public names, by module."""
    return issues.parse(text, PROFILES, package, lambda *_: exports or {})


def script_of(report):
    return report.readings[0].source if report.readings else None


def notes_of(report):
    return report.notes + (report.readings[0].notes if report.readings else [])
