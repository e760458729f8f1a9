"""The day on which a report was written."""

import re
from contextlib import suppress
from datetime import date, datetime

from firstbad.model.days import today

_ISO = r"(\d{4}-\d\d-\d\d)"
_BY_TRACKER = re.compile(
    rf"<!-- filed {_ISO} -->| · description · {_ISO}"
    r"|\b(?:opened(?: this issue)?|commented)(?: on)? ([A-Z][a-z]{2} \d{1,2}, \d{4})"
)
# A date elsewhere in a line is as likely the script's data.
_IN_LOG = re.compile(
    rf"(?m)(?:^(?:\([\w .=,:-]{{1,60}}\) )?\[?{_ISO} \d\d:\d\d:\d\d[,.]\d+\]?:?[ \t-]+(?:[A-Z]{{4,8}}|[IWEF])\b"
    rf"|(?:occurred at |session_){_ISO}_)"
)


def filed(text: str) -> date | None:
    """By the tracker's word on the first post; else by the latest line of its logs."""
    if tracker := _BY_TRACKER.search(text):
        return _day(tracker)
    return max(filter(None, map(_day, _IN_LOG.finditer(text))), default=None)


def _day(found: re.Match[str]) -> date | None:
    text = next(filter(None, found.groups()))
    with suppress(ValueError):
        day = datetime.strptime(text, "%b %d, %Y" if "," in text else "%Y-%m-%d").date()
        return day if day <= today() else None
    return None
