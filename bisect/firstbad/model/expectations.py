"""What `--expect` stands for. People give a regular expression, or paste the error as they saw it."""

import re

# The interpreter adds this from 3.10 on, mostly only as it prints. The backslash is for a pattern made from it.
_SUGGESTION = re.compile(
    r"(has no attribute '\w+'|is not defined|cannot import name .*?|unexpected keyword argument '\w+')"
    r"\\?\. Did you (?:mean|forget).*"
)


def without_suggestion(message: str) -> str:
    return _SUGGESTION.sub(r"\1", message)


def patterns_of(expect: str) -> list[str]:
    """Regular expressions, any of which is a match: `expect` as one, if it can be, and `expect` as text."""
    text = without_suggestion(expect)
    return [re.escape(text)] if flaw_as_pattern(text) else [text, re.escape(text)]


def flaw_as_pattern(text: str) -> str | None:
    try:
        matches_nothing_at_all = re.search(text, "")
    except (re.error, RecursionError, OverflowError) as error:
        return f"it is not a regular expression ({error}); escape special characters"
    return "it matches every run; give text that only the bug prints" if matches_nothing_at_all else None
