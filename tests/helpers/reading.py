"""The reader of bug reports, with the built-in profiles."""

from firstbad import issues
from firstbad.profiles import load_profiles

PROFILES = load_profiles()


def parse(text):
    return issues.parse(text, PROFILES)
