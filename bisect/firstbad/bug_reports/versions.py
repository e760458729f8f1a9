"""Decides, from everything that a report mentions, which versions have the bug and which do not."""

import re
from dataclasses import dataclass, field, replace
from itertools import groupby

from packaging.version import InvalidVersion, Version

from firstbad.bug_reports.document import Document
from firstbad.bug_reports.packages import PYTHON, PackageWords
from firstbad.bug_reports.version_mentions import Certainty, Mention, PostVersions, is_python_version

_PYTHON_IN_PATH = re.compile(r"[/\\](?:python@?([23])\.(\d{1,2})|Python([23])(\d{1,2})(?:-32)?)[/\\]")


@dataclass
class StatedVersions:
    bad: dict[str, str] = field(default_factory=dict)
    good: dict[str, str] = field(default_factory=dict)
    commits: dict[str, str] = field(default_factory=dict)
    python: str | None = None
    notes: list[str] = field(default_factory=list)


def find_versions(document: Document, vocabulary: PackageWords) -> StatedVersions:
    """Return the good and bad versions, the commits and the Python version that a report states."""
    stated = StatedVersions()
    for post, versions in _read_posts(document, vocabulary):
        # Use a comment's environment only if earlier posts give none, so that two people's are not mixed.
        may_set_bad = not post or not (stated.bad or stated.commits)
        found = _by_package(versions.found)
        for package, own in found.items():
            if package == PYTHON:
                stated.python = stated.python or (_python_version(own) if may_set_bad else None)
            else:
                _record_versions(stated, package, own, may_set_bad or package == vocabulary.subject, post)
        if may_set_bad:
            stated.commits |= versions.commits
    return stated


def python_in_paths(text: str) -> str | None:
    match = _PYTHON_IN_PATH.search(text)
    return ".".join(filter(None, match.groups())) if match else None


def _read_posts(document: Document, vocabulary: PackageWords) -> list[tuple[int, PostVersions]]:
    """Collect the versions in each post, with the post's number. The title counts as part of the first."""
    posts = {0: PostVersions(vocabulary)}
    for post, blocks in groupby(document.blocks, lambda block: block.post):
        versions = posts.setdefault(post, PostVersions(vocabulary))
        for block in blocks:
            versions.read(block.text, block.fenced)
    title = PostVersions(vocabulary)
    title.read(document.title, fenced=False)
    posts[0].found += [replace(each, weight=min(each.weight, Certainty.CLAIM)) for each in title.found]
    return list(posts.items())


def _by_package(found: list[Mention]) -> dict[str, list[Mention]]:
    """Group mentions by package, firmest first. A doubtful number needs a certain one with the same major."""
    majors = {(each.package, each.version.partition(".")[0]) for each in found if not each.guessed}
    grouped: dict[str, list[Mention]] = {}
    for each in sorted(found, key=lambda each: (-each.weight, each.guessed)):
        if (each.package, each.version.partition(".")[0]) in majors:
            grouped.setdefault(each.package, []).append(each)
    return grouped


def _parse_version(number: str) -> Version | None:
    """Parse a version without its local label, such as +cu121. Return None for a vague one, such as 2.x."""
    try:
        return Version(number.partition("+")[0])
    except InvalidVersion:
        return None


def _python_version(found: list[Mention]) -> str | None:
    numbers = (each.version for each in found if each.rating != "good" and is_python_version(each.version))
    match = re.match(r"\d\.\d+(?:\.\d+)?", next(numbers, ""))
    return match[0] if match else None


def _record_versions(stated: StatedVersions, package: str, found: list[Mention], may_set_bad: bool, post: int) -> None:
    """Record a package's good version, and also its bad one if this post `may_set_bad`."""
    good = [version for each in found if each.rating == "good" and (version := _parse_version(each.version))]
    if may_set_bad and package not in stated.bad:
        _record_bad_version(stated, package, found, set(good), post)
    bad = Version(stated.bad[package]) if package in stated.bad else None
    good = [version for version in good if version != bad]
    if good and package not in stated.good:
        # The nearest one below the bug is the most useful end for a search.
        below = [version for version in good if bad is None or version < bad]
        stated.good[package] = str(max(below) if below else min(good))


def _record_bad_version(
    stated: StatedVersions, package: str, found: list[Mention], good: set[Version], post: int
) -> None:
    """Record the most firmly stated version that is not said to work as the one with the bug."""
    claims = [each for each in found if each.rating != "good" and (each.rating or each.weight or not post)]
    # A form's field can hold the version that its author went back to.
    undisputed = [each for each in claims if _parse_version(each.version) not in good]
    claims = undisputed or [each for each in claims if each.weight == Certainty.FIELD]
    exact = [(each, version) for each in claims if (version := _parse_version(each.version))]
    if not exact:
        if claims and not post:
            stated.notes.append(f"The report gives {package} only as {claims[0].version}.")
        return
    first, version = exact[0]
    if not post and all(each.weight == Certainty.ASIDE for each, _ in exact):
        # If versions are only mentioned in passing, assume that the newest has the bug and the oldest works.
        oldest, version = min(number for _, number in exact), max(number for _, number in exact)
        if oldest != version and not good:
            stated.good[package] = str(oldest)
    stated.bad[package] = str(version)
    if post:
        stated.notes.append("The description lacks versions, so they were taken from a comment.")
    if any(each.weight == first.weight == Certainty.FIELD and other != version for each, other in exact):
        stated.notes.append(f"The report gives several versions of {package}. The first, {version}, was used.")
