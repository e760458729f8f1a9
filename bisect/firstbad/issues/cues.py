"""Whether a few words of a report say that something works or that it fails."""

import re
from typing import Literal

Sense = Literal["good", "bad"]

_WORKS = r"work(?:s|ed|ing)?|pass(?:es|ed)|succe(?:eds?|eded|ssful(?:ly)?)|fine|ok(?:ay)?|good|correct(?:ly)?"
_FAILS = (
    r"fail\w*|br(?:eak|oke)\w*|crash\w*|errors?|bugs?|buggy|bad|rais(?:es|ed)|throws?|hangs?|segfault\w*"
    r"|wrong|incorrect\w*|regress\w*|happen(?:s|ed|ing)?|occur\w*|reproduc\w*|affected|exceptions?"
)
_NOT = r"(?:\b(?:not|no longer|never|no|without|stop(?:s|ped)?|cannot|unable to|fails? to)|n[\u2019']?t)"
_CUE = re.compile(
    r"(?P<wish>\b(?:should|would|expect\w*|supposed|to make it|to get it)(?: \w+){0,3}? work\w*)"
    rf"|(?P<broken>{_NOT}(?: \w+){{0,2}}? (?:{_WORKS})\b)"
    rf"|(?P<spared>{_NOT}(?: \w+){{0,2}}? (?:{_FAILS}|issues?|problems?|present)\b)"
    rf"|\b(?P<good>{_WORKS}|downgrad\w*|revert\w*|roll\w* back|pinning|work-?around|as expected)\b"
    rf"|\b(?P<bad>{_FAILS}|since|introduced|change[sd] in)\b",
    re.I,
)


def senses(text: str) -> list[Sense]:
    """What each cue in `text` says, in order."""
    kinds = (match.lastgroup for match in _CUE.finditer(text))
    return ["good" if kind in ("good", "spared") else "bad" for kind in kinds if kind != "wish"]


def sense(text: str) -> Sense | None:
    """What `text` says as a whole. One word of failure outweighs the rest, unless it is denied or taken back."""
    found = senses(text)
    if found and [*_CUE.finditer(text)][-1].lastgroup == "spared":
        return "good"
    if re.search(r"\b(?:downgrad|revert|pinning)\w*.{0,60}\b(?:fix|solv|resolv|avoid)", text, re.I):
        return "bad" if re.search(rf"{_NOT} (?:fix|solv|resolv)", text, re.I) else "good"
    if not found:
        return None
    return "bad" if "bad" in found else "good"
