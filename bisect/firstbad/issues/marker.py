"""The hidden first line of our comment, by which the bot remembers what it last said."""

import re
from typing import NamedTuple, Self, get_args

from firstbad.issues.thread import MARKER
from firstbad.model.findings import IssueStatus

BOT = "github-actions[bot]"
TRIGGER = "firstbad"  # the label, and after a slash the comment, that asks for an answer
LABELS = {status: f"firstbad: {status}" for status in get_args(IssueStatus) if status != "inconclusive"}
BROKEN = ("regression", "still-broken")

_WORD = re.compile(r"[\w.!+-]{1,60}", re.ASCII)


class Marker(NamedTuple):
    status: str = ""
    newest: str = ""  # the release that was checked
    was: str = ""  # the status before a new release changed it

    @classmethod
    def read(cls, body: str | None) -> Self:
        fields = dict(re.findall(r"(\w+)=(\S+)", (body or "").partition("-->")[0]))
        return cls(*(fields.get(name, "") for name in cls._fields))

    def __str__(self) -> str:
        """The values come from a finding, and must not end the line."""
        safe = {name: value for name, value in self._asdict().items() if _WORD.fullmatch(value) and "--" not in value}
        return " ".join([MARKER, "format=1", *(f"{name}={value}" for name, value in safe.items()), "-->"])
