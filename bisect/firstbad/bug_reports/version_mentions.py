"""The versions that a sentence mentions: whose they are, and whether they are said to work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from firstbad.bug_reports.packages import PYTHON, Vocabulary, is_platform
from firstbad.bug_reports.prose import Sense, overall_sense

NUMBER = (
    r"\d{1,8}(?:\.(?:\d{1,8}|[xX*](?![a-z]))){1,4}+"
    r"(?:[-.]?(?:alpha|beta|rc|dev|post|a|b)(?:\.?\d{1,14})?(?![a-z])){0,3}+(?:\+\w[\w.]{0,40}(?<!\.))?"
)
NAME = r"[A-Za-z][\w.-]{0,60}"
HASH = r"(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,40}\b"

_VERSION = re.compile(
    rf"(?:(?<![\w./\\])(?:[vV]\.?)?|(?<![\w/\\])(?P<glued>(?i:python|tf|ray|torch)))(?P<number>{NUMBER})"
    r"(?![\w/\\%]| ?(?:s|ms|sec\w*|min\w*|hours?|[kKMG]i?B|times|x)\b)"
)
_OWNER = re.compile(
    rf"(?<![\w./-])(?P<word>{NAME}?)(?:\[[\w, -]*\])?"
    r"(?:\.__version__| (?i:version|release|ver\.?)(?: is| of)?| (?:is|from|to|back to)(?: version)?)?"
    r"(?P<gap> ?[:=@(-] ?| ?==+ ?| ?[<>]=? ?| )['\"]?$"
)
_INTRODUCED = re.compile(
    r"(?:^|\b(?:in|with|on|to|from|since|under|using|and|or|of|between|vs\.?|but|while|not|only|now) "
    r"|(?:[(,→]|<=|->) ?)$",
    re.I,
)
_SIDE = re.compile(r"\b(from|to|between) (?:(?!to )[\w-]+ ){0,2}$")
_CALLED_VERSION = re.compile(r"(?<![\w-])(?:versions?|releases?):? (?:<= ?)?$", re.I)
_BOUND = re.compile(
    r"(?:\b(?:before|prior to|until|than|(?:fixed|resolved|solved|added) in) (?:[\w-]+ ){0,2}"
    r"|[<>~!^] ?|[~!]= ?)$",
    re.I,
)
_GIVES = re.compile(r" (?:gives|gave|outputs|prints|printed|returns|returned)\b")
_MOVE = re.compile(r"\b(?:(?P<up>upgrad|updat|bump|mov|migrat|switch|regress)|downgrad|revert)\w*", re.I)
_SENTENCE_END = re.compile(r"(?<=[.!?;]) +")
_CLAUSE_END = re.compile(r", | ?[()] ?| (?=(?:but|and|while|whereas|however|though|although|yet)\b)", re.I)
_CONTRAST = re.compile(r"(?:but|while|whereas|however|though|although|yet|not)\b", re.I)
_OPENER = re.compile(r"(?:\w+ )?(?:in|with|on|under|using|for)\b", re.I)


class Weight(IntEnum):
    """How firmly a version is stated."""

    ASIDE = 0
    CLAIM = 1
    LISTED = 2
    FIELD = 3


@dataclass(frozen=True)
class Mention:
    package: str
    version: str
    weight: Weight
    sense: Sense | None = None
    guessed: bool = False
    """Whether the number could be anything but a version, as the 1.5 of "fails with 1.5"."""


def in_text(text: str, vocabulary: Vocabulary, owner: str | None = None) -> Iterator[Mention]:
    """The mentions in a line of prose, or in the value of a form's field about `owner`."""
    for sentence in _SENTENCE_END.split(text):
        if not sentence.endswith("?") and _VERSION.search(sentence):
            yield from _in_sentence(sentence, vocabulary, owner)


def _in_sentence(sentence: str, vocabulary: Vocabulary, owner: str | None) -> Iterator[Mention]:
    clauses = _CLAUSE_END.split(sentence)
    current = owner or vocabulary.subject
    named = owner is not None
    for clause, sense in zip(clauses, _clause_senses(clauses), strict=True):
        for match in _VERSION.finditer(clause):
            before = clause[max(0, match.start() - 80) : match.start()]
            link = _OWNER.search(before)
            word = match["glued"] or (link["word"] if link else "")
            package = vocabulary.recognise(word)
            gives = bool(_GIVES.match(clause, match.end()))
            called = match[0][0] in "vV" or bool(_CALLED_VERSION.search(before)) or (gives and not word.istitle())
            if package:
                current, named = package, True
            elif _is_foreign(before, word, called, vocabulary):
                current = None
            own = _sense_in_move(sentence[:500], before) or sense
            if current and not _BOUND.search(before) and (package or named or own or called):
                weight = Weight.CLAIM if own else Weight.ASIDE
                if package and link and link["gap"].strip() in (":", "=="):
                    weight = Weight.LISTED
                sure = package or called or owner or match["number"].count(".") > 1
                yield Mention(current, match["number"], weight, own, guessed=not sure)


def _is_foreign(before: str, word: str, called: bool, vocabulary: Vocabulary) -> bool:
    """Whether a number follows the name of something that is no known package, as in "Ubuntu 22.04"."""
    if is_platform(word):
        return True
    if not called:
        return not _INTRODUCED.search(before)
    is_filler = _INTRODUCED.search(f"{word} ") or _CALLED_VERSION.search(f"{word} ")
    return word[:1].isupper() and vocabulary.distribution(word) is not None and not is_filler


def _sense_in_move(sentence: str, before: str) -> Sense | None:
    """In "upgraded from A to B" the words around each version say more than the clause does."""
    side, move = _SIDE.search(before), _MOVE.search(sentence)
    if not side or not move:
        return None
    arrived = side[1] == "to"
    if re.search(r"\b(?:fix|solv|resolv)", sentence) or overall_sense(sentence) == "good":
        if arrived:
            return "good"
        return "bad" if re.search(r"\d.* to ", sentence) else None
    return "bad" if arrived == bool(move["up"]) else "good"


def _clause_senses(clauses: list[str]) -> list[Sense | None]:
    """A clause with no cue takes the next one's ("in 1.2, it works") or else carries on from the last."""
    own = [overall_sense(clause) for clause in clauses]
    senses: list[Sense | None] = []
    for index, clause in enumerate(clauses):
        previous = senses[-1] if senses else None
        following = next((each for each in range(index + 1, min(index + 4, len(own))) if own[each]), None)
        sense = own[index]
        if not sense and following is not None and (not previous or _OPENER.match(clause)):
            continues = not any(map(_CONTRAST.match, clauses[index + 1 : following + 1]))
            if continues and (not _VERSION.search(clauses[following]) or clauses[following].startswith("and")):
                sense = own[following]
        if not sense and previous:
            opposite: Sense = "bad" if previous == "good" else "good"
            sense = opposite if _CONTRAST.match(clause) else previous
        senses.append(sense)
    return senses


def is_python(number: str) -> bool:
    return bool(re.match(r"2\.[67](?!\d)|3\.(?:\d|[12]\d)(?!\d)", number))


def unlabelled(text: str, owners: list[str]) -> Iterator[Mention]:
    """Bare numbers under a label that names several things, such as "Python and NumPy versions"."""
    others = [owner for owner in owners if owner != PYTHON]
    for match in _VERSION.finditer(text.partition("[")[0]):
        banner = re.match(r" (?:\((?:default|main|tags|v\d)|\|)", text[match.end() :])
        if banner or (PYTHON in owners and is_python(match["number"])):
            yield Mention(PYTHON, match["number"], Weight.FIELD)
            if banner:
                return
        elif others:
            yield Mention(others.pop(0), match["number"], Weight.FIELD)
