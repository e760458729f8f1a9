"""Finds the versions in a sentence, the package that each belongs to, and whether it is said to work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

from firstbad.bug_reports.packages import PYTHON, PackageWords, is_platform
from firstbad.bug_reports.prose import Rating, overall_rating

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


class Certainty(IntEnum):
    """How firmly a version is stated."""

    ASIDE = 0  # mentioned in passing
    CLAIM = 1  # said to work or fail, or installed by a command
    LISTED = 2  # in a list of packages
    FIELD = 3  # in a field of the issue template


@dataclass(frozen=True)
class Mention:
    package: str
    version: str
    weight: Certainty
    rating: Rating | None = None
    guessed: bool = False  # the number may not be a version at all, as in "fails with 1.5"


def versions_in_text(text: str, vocabulary: PackageWords, owner: str | None = None) -> Iterator[Mention]:
    """Yield the versions in a line of prose, or in the value of a form's field about the package `owner`."""
    for sentence in _SENTENCE_END.split(text):
        if not sentence.endswith("?") and _VERSION.search(sentence):
            yield from _versions_in_sentence(sentence, vocabulary, owner)


def _versions_in_sentence(sentence: str, vocabulary: PackageWords, owner: str | None) -> Iterator[Mention]:
    """Yield a sentence's versions. A number with no name beside it belongs to the package named last."""
    clauses = _CLAUSE_END.split(sentence)
    current = owner or vocabulary.subject
    named = owner is not None
    for clause, rating in zip(clauses, _rate_clauses(clauses), strict=True):
        for match in _VERSION.finditer(clause):
            before = clause[max(0, match.start() - 80) : match.start()]
            link = _OWNER.search(before)
            word = match["glued"] or (link["word"] if link else "")
            package = vocabulary.known_package(word)
            gives = bool(_GIVES.match(clause, match.end()))
            is_called_version = (
                match[0][0] in "vV" or bool(_CALLED_VERSION.search(before)) or (gives and not word.istitle())
            )
            if package:
                current, named = package, True
            elif _belongs_to_something_else(before, word, is_called_version, vocabulary):
                current = None
            own = _rating_from_upgrade(sentence[:500], before) or rating
            # "It fails with demo>=1.2" names a bad release, but a bare "demo>=1.2" is only a requirement.
            is_a_bound = _BOUND.search(before) or (before.rstrip().endswith(">=") and not own)
            if current and not is_a_bound and (package or named or own or is_called_version):
                weight = Certainty.CLAIM if own else Certainty.ASIDE
                if package and link and link["gap"].strip() in (":", "=="):
                    weight = Certainty.LISTED
                sure = package or is_called_version or owner or match["number"].count(".") > 1
                yield Mention(current, match["number"], weight, own, guessed=not sure)


def _belongs_to_something_else(before: str, word: str, is_called_version: bool, vocabulary: PackageWords) -> bool:
    """Whether a number follows the name of something that is no known package, as in "Ubuntu 22.04"."""
    if is_platform(word):
        return True
    if not is_called_version:
        return not _INTRODUCED.search(before)
    is_filler = _INTRODUCED.search(f"{word} ") or _CALLED_VERSION.search(f"{word} ")
    return word[:1].isupper() and vocabulary.distribution(word) is not None and not is_filler


def _rating_from_upgrade(sentence: str, before: str) -> Rating | None:
    """Rate a version as good or bad by its place in a sentence such as "upgraded from A to B"."""
    side, move = _SIDE.search(before), _MOVE.search(sentence)
    if not side or not move:
        return None
    arrived = side[1] == "to"
    if re.search(r"\b(?:fix|solv|resolv)", sentence) or overall_rating(sentence) == "good":
        if arrived:
            return "good"
        return "bad" if re.search(r"\d.* to ", sentence) else None
    return "bad" if arrived == bool(move["up"]) else "good"


def _rate_clauses(clauses: list[str]) -> list[Rating | None]:
    """Rate each clause. One that says nothing takes the next rating ("in 1.2, it works"), or else the last."""
    own = [overall_rating(clause) for clause in clauses]
    ratings: list[Rating | None] = []
    for index, clause in enumerate(clauses):
        previous = ratings[-1] if ratings else None
        following = next((each for each in range(index + 1, min(index + 4, len(own))) if own[each]), None)
        rating = own[index]
        if not rating and following is not None and (not previous or _OPENER.match(clause)):
            continues = not any(map(_CONTRAST.match, clauses[index + 1 : following + 1]))
            if continues and (not _VERSION.search(clauses[following]) or clauses[following].startswith("and")):
                rating = own[following]
        if not rating and previous:
            opposite: Rating = "bad" if previous == "good" else "good"
            rating = opposite if _CONTRAST.match(clause) else previous
        ratings.append(rating)
    return ratings


def is_python_version(number: str) -> bool:
    return bool(re.match(r"2\.[67](?!\d)|3\.(?:\d|[12]\d)(?!\d)", number))


def match_numbers_to_packages(text: str, owners: list[str]) -> Iterator[Mention]:
    """Match bare numbers to the packages in a label that names several, such as "Python and NumPy versions"."""
    others = [owner for owner in owners if owner != PYTHON]
    for match in _VERSION.finditer(text.partition("[")[0]):
        banner = re.match(r" (?:\((?:default|main|tags|v\d)|\|)", text[match.end() :])
        if banner or (PYTHON in owners and is_python_version(match["number"])):
            yield Mention(PYTHON, match["number"], Certainty.FIELD)
            if banner:
                return
        elif others:
            yield Mention(others.pop(0), match["number"], Certainty.FIELD)
