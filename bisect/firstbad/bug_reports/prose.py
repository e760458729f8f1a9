"""Reads what a report's sentences say: whether something works, and whether an output is wrong, right or expected."""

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
_EXPECTATION = re.compile(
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
_INTRO_LENGTH = 300

Rating = Literal["good", "bad"]  # whether words say that something works or fails
Mark = Literal["wrong", "right", "expected"]  # what a report says of an output; "expected" was wanted but not seen

_WORKS_OR_FAILS = re.compile(
    r"(?P<hoped>\b(?:should|would|expect\w*|supposed|to make it|to get it)(?: \w+){0,3}? work\w*)"
    rf"|(?P<broken>{_NOT}(?: \w+){{0,2}}? (?:{_WORKS})\b)"
    rf"|(?P<not_failing>{_NOT}(?: \w+){{0,2}}? (?:{_FAILS}|issues?|problems?|present)\b)"
    rf"|\b(?P<good>{_WORKS}|downgrad\w*|revert\w*|roll\w* back|pinning|work-?around|as expected)\b"
    rf"|\b(?P<bad>{_FAILS}|since|introduced|change[sd] in)\b",
    re.I,
)


def ratings_in(text: str) -> list[Rating]:
    """Return "good" or "bad" for each phrase in `text` that says that something works or fails."""
    kinds = (match.lastgroup for match in _WORKS_OR_FAILS.finditer(text))
    return ["good" if kind in ("good", "not_failing") else "bad" for kind in kinds if kind != "hoped"]


def overall_rating(text: str) -> Rating | None:
    """Whether `text` says that something works ("good") or fails ("bad"), or None if it says neither.

    One word of failure outweighs the rest, unless the text ends by denying a failure or says that a downgrade helps.
    """
    found = ratings_in(text)
    if found and [*_WORKS_OR_FAILS.finditer(text)][-1].lastgroup == "not_failing":
        return "good"
    if re.search(r"\b(?:downgrad|revert|pinning)\w*.{0,60}\b(?:fix|solv|resolv|avoid)", text, re.I):
        return "bad" if re.search(rf"{_NOT} (?:fix|solv|resolv)", text, re.I) else "good"
    if not found:
        return None
    return "bad" if "bad" in found else "good"


_QUOTED_VALUE = re.compile(
    r"(?:(?P<expected>\b(?:should(?! not)|ought to|supposed to|would (?=yield|give|return|print)"
    r"|expect\w*|correct (?:answer|result|value|output))(?: ?(?!not |raise|when |if |but )[a-z]+){0,4}?)"
    r"|(?P<opposite>\b(?:instead of|rather than|and not))"
    r"|\b(?:print(?:s|ed)?|g[ai]ves?|return(?:s|ed)|produc(?:e[sd]|ing)|yield(?:s|ed)|outputs|show(?:s|ed)|gets?|got"
    r"|(?:output|result|answer|value) (?:is|was)|(?:evaluate|simplifie|parse|convert)[sd] (?:to|as)|results in))"
    rf":?\s{{1,4}}{_VALUE}",
    re.I,
)
_JUDGED_VALUE = re.compile(rf"{_VALUE} (?:is|was) (?:the )?(?:(?P<expected>expected|correct)|wrong|incorrect)", re.I)


def quoted_values(text: str) -> Iterator[tuple[str, Mark]]:
    """Yield the outputs that sentences quote, each with its mark, as in "prints `1`, and it should say `2`"."""
    mark: Mark = "wrong"
    for said in _QUOTED_VALUE.finditer(text):
        mark = "expected" if said["expected"] or (said["opposite"] and mark == "wrong") else "wrong"
        yield said["code"] or said["plain"], mark
    for judged in _JUDGED_VALUE.finditer(text):
        yield judged["code"] or judged["plain"], "expected" if judged["expected"] else "wrong"


def mark_from_words(words: str) -> Mark | None:
    """Whether the words beside an output call it "wrong" or "right". Return None if they say neither."""
    words = words[-_INTRO_LENGTH:]
    rating = overall_rating(words)
    if rating == "bad" or _COMPLAINT.search(words):
        return "wrong"
    # In a long sentence, "no error" may be said of anything.
    is_praise = rating == "good" and (len(words) < _SHORT or not _DENIAL.search(words))
    return "right" if is_praise or _AS_EXPECTED.search(words) else None


def mark_from_intro(intro: str) -> Mark | None:
    """Whether the line before a block calls its output "wrong", "right" or "expected", or None."""
    sentence = re.split(r"(?<=[.!?]) +(?=[A-Z])", intro[-_INTRO_LENGTH:])[-1]
    is_expectation = _EXPECTATION.search(_AS_EXPECTED.sub("", sentence)) and not re.search(
        r"(?i)\b(?:but|actual|get|got)\b", sentence
    )
    return "expected" if is_expectation else mark_from_words(sentence)


def wants_an_error(text: str) -> bool:
    """Whether the text says that the code should raise an error."""
    return bool(_SHOULD_RAISE.search(text))


def as_output(line: str) -> str | None:
    """Return the line without a label such as "Output:" if it looks like program output, or None if it is prose."""
    line = line.strip().partition(" #")[0].strip()
    if label := _LABEL.match(line):
        return line[label.end() :].strip() or None
    bare = _QUOTED.sub("", line)
    is_judgement = re.fullmatch(r"[A-Za-z!.: ]+", bare) and mark_from_words(bare)
    is_markup = line.startswith(("#", "`", "**", "- ", "* ", "@")) or line.endswith(":")
    return None if not line or is_judgement or is_markup or _TWO_WORDS.search(bare) else line
