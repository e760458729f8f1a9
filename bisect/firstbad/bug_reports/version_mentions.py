"""Finds the version numbers in one post, the package that each belongs to, and whether it is said to work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from firstbad.bug_reports import words
from firstbad.bug_reports.packages import PYTHON, PackageWords
from firstbad.bug_reports.words import Rating

_VERSION = re.compile(
    r"(?:(?<![\w./\\])(?:[vV]\.?)?|(?<=(?i:python))|(?<=(?i:torch))|(?<=(?i:ray))|(?<=(?i:tf)))"
    r"(?P<number>\d{1,8}(?:\.(?:\d{1,8}|[xX*](?![a-z]))){1,4}+"
    r"(?:[-.]?(?:alpha|beta|rc|dev|post|a|b)(?:\.?\d{1,14})?(?![a-z])){0,3}+(?:\+\w[\w.]{0,40}(?<!\.))?)"
    r"(?![\w/\\%]| ?(?:s|ms|sec\w*|min\w*|hours?|[kKMG]i?B|times|x)\b)",
    re.ASCII,
)
_NAME = re.compile(r"[A-Za-z](?:[\w.-]{0,60}[A-Za-z\d])?", re.ASCII)
_COMMIT = re.compile(r"(?:(?<![\w/])|(?<=[+-]g))(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{7,40}\b")
# What is no statement of a version: a form's example, `git describe` before the version, extras, and a ticked box.
_ASIDE = re.compile(
    r"\((?:e\.g|for example|ex\b|[^()\d]*\))[^()]*?(?:\)|(?<=\)))|\be\.g\.,? [^:]*|\S+-g[0-9a-f]{7,}\S* (?=\d)"
    r"|\[[^][]*\]|\*\*|`|\.__version__|^Successfully "
)
_CLAUSE_END = re.compile(r"(, | ?[()] ?|\uff0c| (?=(?:but|and|while|whereas|however|though|although|yet)\b))", re.I)
_LONGEST_LINE = 2000

_ABOUT_VERSIONS = {"version", "versions", "release", "ver"}
_BETWEEN = {*_ABOUT_VERSIONS, "is", "of", "in", "use", "from", "to", "back", "information", "installed", "affected"}
_LEADING = {
    "in",
    "with",
    "on",
    "to",
    "from",
    "since",
    "under",
    "using",
    "and",
    "or",
    "of",
    "between",
    "vs",
    "but",
    "not",
}
_LIMITS = ("before", "prior to", "until", "than", "fixed in", "resolved in", "solved in", "added in")
_NOT_A_STATEMENT = ('File "', "Requirement already", "Collecting ", "[ ]", "[x]", "[X]")
_NOISE = ("Error: ", "Warning: ", " obtain the ")  # the last is in forms, which say how to obtain the version
_BLAME = ("fix", "introduc", "bisect", "caus", "since", "blame", "culprit", "after", "before")


class Certainty(IntEnum):
    """How firmly a version is stated."""

    ASIDE = 0  # mentioned in passing
    CLAIM = 1  # said to work or fail
    LISTED = 2  # in a list of packages
    FIELD = 3  # in a field of the issue template


@dataclass(frozen=True)
class Mention:
    package: str
    version: str
    weight: Certainty
    rating: Rating | None = None
    guessed: bool = False  # the number may not be a version at all, as in "fails with 1.5"


class _Owner(NamedTuple):
    package: str | None
    weight: Certainty
    is_sure: bool = True  # that the number is a version


def is_python_version(number: str) -> bool:
    major, minor, *_ = number.split(".")
    return (major, minor) in (("2", "6"), ("2", "7")) or (major == "3" and minor.isdigit() and int(minor) < 30)


@dataclass
class PostVersions:
    """Collects a post's versions line by line, since a heading explains the lines after it."""

    vocabulary: PackageWords
    found: list[Mention] = field(default_factory=list)
    commits: dict[str, str] = field(default_factory=dict)
    _owners: list[str] | None = None  # the packages that the last "version" heading names; None outside its section
    _ratings: list[Rating] = field(default_factory=list)  # what the last heading says of each column

    def read(self, text: str, fenced: bool) -> None:
        found: list[Mention] = []
        for raw in text.split("\n"):
            line = " ".join(raw[:_LONGEST_LINE].split())
            is_output = fenced and not line.startswith("#")
            is_noise = line.lstrip("-* ").startswith(_NOT_A_STATEMENT) or any(each in line for each in _NOISE)
            # In a nested dump, a bare `version:` is that of some part, such as a BLAS library.
            if line.strip("-=|:+ ") and not is_noise and not (line.startswith("version") and (fenced or found)):
                own = list(self._in_line(_ASIDE.sub("", line), is_output))
                self._record_commit(line, own)
                if not _VERSION.search(_ASIDE.sub("", line)) and (not is_output or len(line) < 40):
                    self._remember_heading(_ASIDE.sub("", line))
                found += own
        pythons = {each.version for each in (*self.found, *found) if each.package == PYTHON}
        found = [each for each in found if each.package == PYTHON or not (each.guessed and each.version in pythons)]
        # An unknown name counts only among packages, as `loss 0.99` looks like a row too.
        rows = [each for each in found if each.weight == Certainty.LISTED]
        has_a_known_row = any(each.package in self.vocabulary.known for each in rows)
        is_a_list = has_a_known_row or sum(each.version.count(".") > 1 for each in rows) > 2 or bool(self._owners)
        self.found += [
            each
            for each in found
            if each.package in self.vocabulary.known or is_a_list or each.weight == Certainty.FIELD
        ]
        self._ratings = [] if fenced else self._ratings

    def _remember_heading(self, line: str) -> None:
        """Remember a heading, a table's header or the name in `pip show`, which explains the lines after it."""
        names = _NAME.findall(line)
        if ": " in line and not line.startswith("Name: "):
            return
        is_label = line.startswith("Name: ") or (len(line) < 80 and words.mentions(line, "environment"))
        known = list(dict.fromkeys(filter(None, map(self.vocabulary.known_package, names))))
        is_of_another = len(names) in (2, 3) and names[-1].lower() == "version" and self.vocabulary.is_a_thing(names[0])
        self._owners = (known or ([] if is_of_another else [self.vocabulary.subject or ""])) if is_label else None
        introduces = line.endswith(":") or line.startswith(("#", "|")) or (len(line) < 40 and not line.endswith("."))
        both = words.ratings_in(line.rpartition(". ")[2]) if introduces else []
        has_columns = len(set(both)) == len(both) == 2 and len(names) < 5
        overall = words.overall_rating(line) if both else None
        self._ratings = both if has_columns else [overall] if overall else []

    def _in_line(self, line: str, is_output: bool) -> Iterator[Mention]:
        for sentence in [line] if is_output else words.sentences(line):
            numbers = [] if sentence.endswith("?") else list(_VERSION.finditer(sentence))
            if not numbers:
                continue
            ratings = self._ratings if len(self._ratings) == len(numbers) == 2 else _rate(sentence, numbers)
            owner = _Owner(None if is_output else self.vocabulary.subject, Certainty.ASIDE, is_sure=False)
            for place, (number, rating) in enumerate(zip(numbers, ratings, strict=True)):
                before = sentence[numbers[place - 1].end() if place else 0 : number.start()]
                owner = self._named_owner(before, number, is_output) or self._implied_owner(before, number, owner)
                if owner.package and (owner.is_sure or owner.weight or rating) and not _is_a_bound(before, rating):
                    rating = rating or (self._ratings[0] if len(self._ratings) == 1 and owner.weight else None)
                    weight = max(owner.weight, Certainty.CLAIM) if rating else owner.weight
                    is_a_guess = not owner.is_sure and not owner.weight and number["number"].count(".") < 2
                    yield Mention(owner.package, number["number"], weight, rating, is_a_guess)

    def _named_owner(self, before: str, number: re.Match[str], is_output: bool) -> _Owner | None:
        """Return the package that is named right before a number, or in the label of its field or its heading."""
        after, starts_the_line = number.string[number.end() :], len(before) == number.start()
        if after.startswith((" (default", " (main", " (tags", " | packaged", " |Anaconda")):
            return _Owner(PYTHON, Certainty.FIELD)
        label = before.replace("\uff1a", ":").replace("|", ":").replace("=", ":").rpartition(":")[0]
        is_field = starts_the_line and len(label.split()) < 8 and words.mentions(label[-60:], "environment")
        names = _without_links(before)
        if is_field and not self.vocabulary.known_package("".join(names[-1:])):
            names = _without_links(label)
        name, gap = "".join(names[-1:]), before.rpartition("".join(names[-1:]) or "\n")[2].strip()
        is_row = starts_the_line and len(names) == 1 and not gap[:1].isalpha() and (is_output or len(after.split()) < 3)
        is_listed = is_row or gap in (":", "==") or (gap == "-" and number.string.startswith("installed"))
        if package := self.vocabulary.known_package(name):
            is_listed = is_listed or self._owners is not None
            return _Owner(package, Certainty.FIELD if is_field else Certainty.LISTED if is_listed else Certainty.ASIDE)
        if not name and starts_the_line and self._owners is not None:
            others = [each for each in self._owners if each != PYTHON]
            is_python = PYTHON in self._owners and (not others or number["number"].startswith("3."))
            return _Owner(PYTHON if is_python else next(iter(others), None), Certainty.FIELD)
        other = None if _is_native(after) else self.vocabulary.distribution(name)
        if is_field:
            is_of_another = other or self.vocabulary.is_a_thing(name)
            return _Owner(other if is_of_another else self.vocabulary.subject, Certainty.FIELD)
        is_a_setting = gap == ":" and number["number"].count(".") < 2  # as in `gamma: 0.99`
        return _Owner(other, Certainty.LISTED) if other and is_listed and not is_a_setting else None

    def _implied_owner(self, before: str, number: re.Match[str], last: _Owner) -> _Owner:
        """Return the package that was named last, unless the number follows another name, as in "Ubuntu 22.04"."""
        names, said = _without_links(before), [each.lower() for each in _NAME.findall(before)]
        if not names and len(before) < number.start():  # the next of several
            return last if not said else last._replace(weight=Certainty.ASIDE)
        is_led_up_to = not said or said[-1] in _LEADING or before.rstrip().endswith((",", "("))
        is_called_version = number[0][0] in "vV" or bool(_ABOUT_VERSIONS & {*said[-2:]})
        is_called_version |= number.string[number.end() :].startswith((" gives", " outputs", " prints", " returns"))
        if is_led_up_to or (is_called_version and not self.vocabulary.is_a_thing("".join(names[-1:]))):
            return _Owner(last.package, Certainty.ASIDE, is_called_version)
        return _Owner(None, Certainty.ASIDE)

    def _record_commit(self, line: str, found: list[Mention]) -> None:
        """Record a commit hash that the line gives as installed, but not one that it blames or calls a fix."""
        match = _COMMIT.search(line)
        if not match or any(word in line.lower() for word in _BLAME) or any(each.rating == "good" for each in found):
            return
        before = _NAME.findall(line[: match.start()])
        named = [name for word in before if (name := self.vocabulary.known_package(word))]
        is_labelled = not before or {"commit", "revision", "master", "main", *_ABOUT_VERSIONS} & {
            *map(str.lower, before)
        }
        if is_labelled and (named or self._owners is not None or line.startswith("commit")):
            owner = named[-1] if named else next(iter(self._owners or []), self.vocabulary.subject)
            if owner and owner != PYTHON:
                self.commits.setdefault(owner, match[0])


def _without_links(text: str) -> list[str]:
    """Return the words of a text, less those at its end that only link a name to its version."""
    names = _NAME.findall(text)
    while names and names[-1].lower() in _BETWEEN:
        names.pop()
    return names


def _is_a_bound(before: str, rating: Rating | None) -> bool:
    """Whether a number only limits a range. "It fails with demo>=1.2" names a release, but "demo>=1.2" does not."""
    sign = before.rstrip()
    is_open = sign.endswith(("<", ">", "~", "^", "~=", "!=")) and not sign.endswith("->")
    return is_open or (sign.endswith((">=", "<=")) and not rating) or any(each in before[-24:] for each in _LIMITS)


def _is_native(rest: str) -> bool:
    """Whether the rest of a row of `conda list` is the build of a library that is no Python package."""
    build = rest.strip(" =").partition(" ")[0]
    return build.startswith("h") and "_" in build


def _rate(sentence: str, numbers: list[re.Match[str]]) -> list[Rating | None]:
    """Say of each number in a sentence whether it works. A clause that says nothing takes after its neighbours."""
    if sentence.startswith(("-", "+")) and sentence[1:2].isalpha():  # a line of a diff
        return ["good" if sentence[0] == "-" else "bad"] * len(numbers)
    pieces = _CLAUSE_END.split(sentence)
    clauses = [one + other for one, other in zip(["", *pieces[1::2]], pieces[::2], strict=True)]
    own = [words.overall_rating(each) for each in clauses]
    ratings: list[Rating | None] = []
    previous: Rating | None = None
    for index, clause in enumerate(clauses):
        rating, following = own[index], clauses[index + 1 : index + 2]
        if not rating and previous:
            rating = _opposite(previous) if words.mentions(clause[:12], "turn", "negation") else previous
        elif not rating and following and not words.mentions(following[0][:12], "turn"):
            rating = own[index + 1] if not _VERSION.search(following[0]) or following[0].startswith(" and") else None
        ratings += [rating] * len(_VERSION.findall(clause))
        previous = rating
    ratings = (ratings + [None] * len(numbers))[: len(numbers)]
    return [_rating_from_move(sentence, each) or rating for each, rating in zip(numbers, ratings, strict=True)]


def _opposite(rating: Rating) -> Rating:
    return "bad" if rating == "good" else "good"


def _rating_from_move(sentence: str, number: re.Match[str]) -> Rating | None:
    """Rate a version by its place in a sentence such as "upgraded from A to B"."""
    side = next((each for each in reversed(sentence[: number.start()].split()[-3:]) if each in ("from", "to")), None)
    if not side or not words.mentions(sentence, "upgrade", "downgrade"):
        return None
    helps = words.mentions(sentence, "downgrade", "remedy") or words.overall_rating(sentence) == "good"
    on_arrival: Rating = "good" if helps else "bad"
    return on_arrival if side == "to" else _opposite(on_arrival)
