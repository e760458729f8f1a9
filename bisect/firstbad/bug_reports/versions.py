"""Settles, from everything that a report mentions, which versions have the bug and which do not."""

import re
from dataclasses import dataclass, field
from itertools import groupby

from packaging.version import InvalidVersion, Version

from firstbad.bug_reports.document import Document
from firstbad.bug_reports.packages import PYTHON, Vocabulary
from firstbad.bug_reports.version_lists import Listing
from firstbad.bug_reports.version_mentions import Mention, Weight, in_text, is_python

_PYTHON_IN_PATH = re.compile(r"[/\\](?:python@?([23])\.(\d{1,2})|Python([23])(\d{1,2})(?:-32)?)[/\\]")


@dataclass
class Stated:
    bad: dict[str, str] = field(default_factory=dict)
    good: dict[str, str] = field(default_factory=dict)
    commits: dict[str, str] = field(default_factory=dict)
    python: str | None = None
    notes: list[str] = field(default_factory=list)


def find(document: Document, vocabulary: Vocabulary) -> Stated:
    stated = Stated()
    for post, listing in _listings(document, vocabulary):
        # A commenter's environment is not the reporter's, and a mixture of the two is nobody's.
        is_source = not post or not (stated.bad or stated.commits)
        found = _by_package(listing.found)
        for package, own in found.items():
            if package == PYTHON:
                stated.python = stated.python or (_python(own) if is_source else None)
            else:
                _settle(stated, package, own, is_source or package == vocabulary.subject, post)
        if is_source:
            stated.commits |= listing.commits
    return stated


def python_in_paths(text: str) -> str | None:
    match = _PYTHON_IN_PATH.search(text)
    return ".".join(filter(None, match.groups())) if match else None


def _listings(document: Document, vocabulary: Vocabulary) -> list[tuple[int, Listing]]:
    listings = {0: Listing(vocabulary)}
    for post, blocks in groupby(document.blocks, lambda block: block.post):
        listing = listings.setdefault(post, Listing(vocabulary))
        for block in blocks:
            listing.read(block.text, block.fenced)
    listings[0].found += in_text(document.title.replace("`", ""), vocabulary)
    return list(listings.items())


def _by_package(found: list[Mention]) -> dict[str, list[Mention]]:
    """Firmest first. A number that may be no version stays only if its major is that of one that is."""
    majors = {(each.package, each.version.partition(".")[0]) for each in found if not each.guessed}
    grouped: dict[str, list[Mention]] = {}
    for each in sorted(found, key=lambda each: (-each.weight, each.guessed)):
        if (each.package, each.version.partition(".")[0]) in majors:
            grouped.setdefault(each.package, []).append(each)
    return grouped


def _exact(number: str) -> Version | None:
    """The version on an index: a build's local label, such as +cu121, is dropped."""
    try:
        return Version(number.partition("+")[0])
    except InvalidVersion:
        return None


def _python(found: list[Mention]) -> str | None:
    numbers = (each.version for each in found if each.sense != "good" and is_python(each.version))
    match = re.match(r"\d\.\d+(?:\.\d+)?", next(numbers, ""))
    return match[0] if match else None


def _settle(stated: Stated, package: str, found: list[Mention], is_source: bool, post: int) -> None:
    good = [version for each in found if each.sense == "good" and (version := _exact(each.version))]
    if is_source and package not in stated.bad:
        _settle_bad(stated, package, found, set(good), post)
    bad = Version(stated.bad[package]) if package in stated.bad else None
    good = [version for version in good if version != bad]
    if good and package not in stated.good:
        # The nearest one below the bug is the most useful end for a search.
        below = [version for version in good if bad is None or version < bad]
        stated.good[package] = str(max(below) if below else min(good))


def _settle_bad(stated: Stated, package: str, found: list[Mention], good: set[Version], post: int) -> None:
    claims = [each for each in found if each.sense != "good" and (each.sense or each.weight or not post)]
    # A form's field can hold the version that its author went back to.
    undisputed = [each for each in claims if _exact(each.version) not in good]
    claims = undisputed or [each for each in claims if each.weight == Weight.FIELD]
    exact = [(each, version) for each in claims if (version := _exact(each.version))]
    if not exact:
        if claims and not post:
            stated.notes.append(f"The report gives {package} only as {claims[0].version}.")
        return
    first, version = exact[0]
    if not post and all(each.weight == Weight.ASIDE for each, _ in exact):
        # Of two that are set side by side with no word of judgement, the newer is the complaint.
        oldest, version = min(number for _, number in exact), max(number for _, number in exact)
        if oldest != version and not good:
            stated.good[package] = str(oldest)
    stated.bad[package] = str(version)
    if post:
        stated.notes.append("The description lacks versions, so they were taken from a comment.")
    if any(each.weight == first.weight == Weight.FIELD and other != version for each, other in exact):
        stated.notes.append(f"The report gives several versions of {package}. The first, {version}, was taken.")
