"""What a few words say of an output: that it was seen or is wished for, and that it is right or wrong."""

import re
from collections.abc import Iterator
from typing import Literal

_WORKS = r"work(?:s|ed|ing)?|pass(?:es|ed)|succe(?:eds?|eded|ssful(?:ly)?)|fine|ok(?:ay)?|good|correct(?:ly)?"
_FAILS = (
    r"fail\w*|br(?:eak|oke)\w*|crash\w*|errors?|bugs?|buggy|bad|rais(?:es|ed)|throws?|hangs?|segfault\w*"
    r"|wrong|incorrect\w*|regress\w*|happen(?:s|ed|ing)?|occur\w*|reproduc\w*|affected|exceptions?"
)
_NOT = r"(?:\b(?:not|no longer|never|no|without|stop(?:s|ped)?|cannot|unable to|fails? to)|n[\u2019']?t)"
_VALUE = (
    r"""(?:`+(?P<code>[^`\n]{1,500})\n?`+|(?P<plain>b?'[^'\n]{0,300}'(?!\w)|"[^"\n]{0,300}\""""
    r"|(?<![\w.])-?\d{1,30}+(?:\.\d{1,30}+)?(?!\.?\w)|(?-i:True|False|None|nan)\b))"
)
_AS_EXPECTED = re.compile(r"\bas (?:\w+ ){0,2}expect\w*|\b(?:is|are|get the) expected\b|\bis valid\b", re.I)
_WISH = re.compile(
    r"\b(?:expect\w*|desired|ideally|should (?:\w+ )?(?:be|give|print|return|output|look)|would like)\b", re.I
)
_COMPLAINT = re.compile(
    r"^\W*but\b|\b(?:however|actual|instead|should\w*|unexpected\w*|inconsistent|invalid|missing|suddenly"
    r"|surprising\w*|strange|expecting)\b",
    re.I,
)
_SHOULD_RAISE = re.compile(r"\b(?:should|ought to|expected to) (?:\w+ )?(?:raise|fail|throw|error)", re.I)
_LABEL = re.compile(
    r"(?:out(?:put)?s?(?: ?\[\d*\])?|result|actual|got|prints|returns|gives|yields)(?::| |$) ?|[-=]{1,2}> ?|>>> ", re.I
)
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|<[^<>]*>""")
_TWO_WORDS = re.compile(r"(?<![\w.])[A-Za-z][a-z']*,? [a-z]+\b(?![(=\[])")
_DENIAL = re.compile(r"\b(?:not?|never|without)\b|n't")
_SHORT = 50
_LEAD_LENGTH = 300


Sense = Literal["good", "bad"]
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


def overall_sense(text: str) -> Sense | None:
    """What `text` says as a whole. One word of failure outweighs the rest, unless it is denied or taken back."""
    found = senses(text)
    if found and [*_CUE.finditer(text)][-1].lastgroup == "spared":
        return "good"
    if re.search(r"\b(?:downgrad|revert|pinning)\w*.{0,60}\b(?:fix|solv|resolv|avoid)", text, re.I):
        return "bad" if re.search(rf"{_NOT} (?:fix|solv|resolv)", text, re.I) else "good"
    if not found:
        return None
    return "bad" if "bad" in found else "good"


Mark = Literal["wrong", "right", "wished"]
_SAID = re.compile(
    r"(?:(?P<wished>\b(?:should(?! not)|ought to|supposed to|would (?=yield|give|return|print)"
    r"|expect\w*|correct (?:answer|result|value|output))(?: ?(?!not |raise|when |if |but )[a-z]+){0,4}?)"
    r"|(?P<opposite>\b(?:instead of|rather than|and not))"
    r"|\b(?:print(?:s|ed)?|g[ai]ves?|return(?:s|ed)|produc(?:e[sd]|ing)|yield(?:s|ed)|outputs|show(?:s|ed)|gets?|got"
    r"|(?:output|result|answer|value) (?:is|was)|(?:evaluate|simplifie|parse|convert)[sd] (?:to|as)|results in))"
    rf":?\s{{1,4}}{_VALUE}",
    re.I,
)
_JUDGED = re.compile(rf"{_VALUE} (?:is|was) (?:the )?(?:(?P<wished>expected|correct)|wrong|incorrect)", re.I)


def values_in(text: str) -> Iterator[tuple[str, Mark]]:
    """The outputs that running text quotes, as in "prints `1`, and it should say `2`"."""
    mark: Mark = "wrong"
    for said in _SAID.finditer(text):
        mark = "wished" if said["wished"] or (said["opposite"] and mark == "wrong") else "wrong"
        yield said["code"] or said["plain"], mark
    for judged in _JUDGED.finditer(text):
        yield judged["code"] or judged["plain"], "wished" if judged["wished"] else "wrong"


def mark_of(words: str) -> Mark | None:
    """What words beside an output make of it."""
    words = words[-_LEAD_LENGTH:]
    sense = overall_sense(words)
    if sense == "bad" or _COMPLAINT.search(words):
        return "wrong"
    # In a long sentence, "no error" may be said of anything.
    is_praise = sense == "good" and (len(words) < _SHORT or not _DENIAL.search(words))
    return "right" if is_praise or _AS_EXPECTED.search(words) else None


def mark_of_lead(lead: str) -> Mark | None:
    """As `mark_of`, for the line that introduces a block, which may also announce a wish."""
    sentence = re.split(r"(?<=[.!?]) +(?=[A-Z])", lead[-_LEAD_LENGTH:])[-1]
    is_wish = _WISH.search(_AS_EXPECTED.sub("", sentence)) and not re.search(
        r"(?i)\b(?:but|actual|get|got)\b", sentence
    )
    return "wished" if is_wish else mark_of(sentence)


def wants_an_error(text: str) -> bool:
    return bool(_SHOULD_RAISE.search(text))


def as_output(line: str) -> str | None:
    """A comment, or a line among prose, less its label; None if it reads as words and not as an output."""
    line = line.strip().partition(" #")[0].strip()
    if label := _LABEL.match(line):
        return line[label.end() :].strip() or None
    bare = _QUOTED.sub("", line)
    is_cue = re.fullmatch(r"[A-Za-z!.: ]+", bare) and mark_of(bare)
    is_markup = line.startswith(("#", "`", "**", "- ", "* ", "@")) or line.endswith(":")
    return None if not line or is_cue or is_markup or _TWO_WORDS.search(bare) else line
