"""Works out which Python versions can install a file on this platform. A "minor" is the x of Python 3.x."""

import re
from collections.abc import Iterable
from datetime import date
from functools import cache

from packaging import tags
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import BuildTag, parse_wheel_filename

from firstbad.model.days import today
from firstbad.model.python import OLDEST_PYTHON

# From 3.9 on, a Python appears every October.
_RELEASED = {6: date(2016, 12, 23), 7: date(2018, 6, 27), 8: date(2019, 10, 14)}


def python_release_date(minor: int) -> date:
    """Return the date on which Python 3.`minor` was released, approximately from 3.9 on."""
    return _RELEASED.get(minor) or date(2011 + minor, 10, 7)


def testable_minors() -> range:
    """Return the x of every Python 3.x that can be tested."""
    return range(OLDEST_PYTHON, today().year - 2011 + 1)


def minor_version(python: str) -> int:
    return int(python.split(".")[1])


@cache
def platforms() -> frozenset[str]:
    return frozenset({"any", *tags.platform_tags()})


@cache
def minors_allowed_by(requires_python: str | None) -> frozenset[int]:
    """Return the x of every Python 3.x that `requires_python` allows. An invalid specifier allows all."""
    try:
        specifier = SpecifierSet(re.sub(r"([<>]=?\s*[\d.]+)\.\*", r"\1", requires_python or ""))
    except InvalidSpecifier:
        return frozenset(testable_minors())
    return frozenset(minor for minor in testable_minors() if allowed_patch_versions(specifier, minor))


def allowed_patch_versions(specifier: SpecifierSet, minor: int) -> list[str]:
    """Return some versions of Python 3.`minor` that the specifier allows, oldest first.

    Only the first patch, the last, and those next to the specifier's bounds are considered.
    """
    named = map(int, re.findall(rf"\b3\.{minor}\.(\d+)", str(specifier)))
    patches = {0, 99, *(patch + step for patch in named for step in (-1, 0, 1))} - {-1}
    return list(specifier.filter(f"3.{minor}.{patch}" for patch in sorted(patches)))


def minors_for_file(filename: str) -> frozenset[int]:
    """Return the x of every Python 3.x that can install this file.

    Any can install an sdist in a format that uv takes.
    """
    if not filename.endswith(".whl"):
        return frozenset(testable_minors() if filename.endswith((".tar.gz", ".zip")) else ())
    return _minors_for_tags("-".join(filename.removesuffix(".whl").split("-")[-3:]))


@cache
def _minors_for_tags(text: str) -> frozenset[int]:
    try:
        usable = [tag for tag in tags.parse_tag(text) if tag.platform in platforms()]
    except ValueError:
        return frozenset()
    return frozenset(minor for tag in usable for minor in _minors_for_tag(tag))


def _minors_for_tag(tag: tags.Tag) -> Iterable[int]:
    """Return the x of every Python 3.x that a wheel tag supports."""
    match = re.fullmatch(r"(py|cp)3(\d*)", tag.interpreter)
    if not match:
        return ()
    minor = int(match[2] or 0)
    if tag.abi == "abi3" or (match[1] == "py" and tag.abi == "none"):
        return [each for each in testable_minors() if each >= minor]
    return [minor] if tag.abi in ("none", abi_tag(minor)) and minor in testable_minors() else ()


def wheel_preference(filename: str) -> tuple[bool, int, int, BuildTag]:
    """Return a key by which the wheel that an installer would choose, of those that fit, is the greatest."""
    _, _, build, listed = parse_wheel_filename(filename)
    # A plain `linux` wheel promises the least, and `any` is the least specific.
    ranking = sorted(tags.platform_tags(), key=lambda platform: platform.startswith("linux"))
    best = min((ranking.index(tag.platform) for tag in listed if tag.platform in ranking), default=len(ranking))
    is_for_one_python = any(tag.abi.startswith("cp") for tag in listed)
    return is_for_one_python, -best, any(tag.abi == "abi3" for tag in listed), build


def abi_tag(minor: int) -> str:
    return f"cp3{minor}m" if minor <= 7 else f"cp3{minor}"
