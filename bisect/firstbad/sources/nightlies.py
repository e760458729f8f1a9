"""Nightlies as builds: dev releases on the index, other distributions, another index, or a latest wheel."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache

from packaging.version import Version

from firstbad.machine import Machine
from firstbad.model.build import Build
from firstbad.model.python import Interpreter
from firstbad.model.release import Wheel, name_and_version
from firstbad.sources import releases
from firstbad.sources.bucket import Bucket


def all_nightlies(machine: Machine, package: str) -> list[Build]:
    """Those that can be installed here, oldest first."""
    layout = machine.profiles.of(package).nightly
    if layout.bucket:
        return _latest_wheel(machine, package)
    if index := machine.options.nightly_url or layout.index:
        catalogue = machine.catalogue_at(index)
        found = [
            _dated(releases.downloaded(machine, package, release))
            for name in layout.distributions or [package]
            for release in catalogue.releases(name) or ()
        ]
    else:
        found = [
            Build.of_release(package, release, name)
            for name in [*layout.distributions, package]
            for release in machine.catalogue.releases(name) or ()
        ]
    usable = [build for build in found if build.pythons and build.number and build.number.is_devrelease]
    # Of the variants of one night, the first will do: the preferred distribution, or +cpu before +cu126.
    by_number = {Version(build.number.public): build for build in reversed(usable) if build.number}
    return [by_number[number] for number in sorted(by_number)]


def day_of(build: Build) -> date | None:
    """The date in a nightly's version, else the day it was made."""
    made = stamp_in(build.label) or build.made
    return made.date() if made else None


def stamp_in(version: str) -> datetime | None:
    if stamp := re.search(r"\.dev(20\d{6})", version):
        with suppress(ValueError):
            return datetime.fromisoformat(stamp[1]).replace(tzinfo=UTC)
    return None


def _dated(build: Build) -> Build:
    """On an object store the upload time is that of the last copy, so the version's date is the steadier clock."""
    return replace(build, made=stamp_in(build.label) or build.made)


def _latest_wheel(machine: Machine, package: str) -> list[Build]:
    bucket = Bucket(machine, package)

    @cache  # one command tests one wheel, even if it is replaced meanwhile
    def obtain(interpreter: Interpreter) -> Wheel:
        wheel, commit = bucket.latest(interpreter)
        version = name_and_version(wheel.filename)[1]
        built_from = f", built from commit {commit}" if commit else ""
        machine.note(f"The nightly is {package} {version}{built_from} (wheel sha256 {wheel.sha256[:12]}).")
        return wheel

    if not (uploads := bucket.latest_uploads()):
        return []
    made = max(uploads.values())
    return [Build(package, "nightly", "nightly", package, made, obtain=obtain, pythons=frozenset(uploads))]
