"""Nightlies as builds: dev releases on the index, other distributions, another index, or a latest wheel."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cache

from firstbad.envs.interpreters import Interpreter
from firstbad.machine import Machine
from firstbad.sources import releases
from firstbad.sources.bucket import Bucket
from firstbad.sources.builds import Build
from firstbad.sources.wheels import Wheel, name_and_version


def all_nightlies(machine: Machine, package: str) -> list[Build]:
    """Those that can be installed here, oldest first."""
    layout = machine.profiles.of(package).nightly
    if layout.bucket:
        return _latest_wheel(machine, package)
    if index := machine.options.nightly_url or layout.index:
        catalogue = machine.catalogue_at(index)
        found = [
            releases.downloaded(machine, package, release)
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
    by_number = {build.number: build for build in reversed(usable) if build.number}
    return [_dated(by_number[number]) for number in sorted(by_number)]


def day_of(build: Build) -> date | None:
    """The date in a nightly's version, else the day it was made."""
    if stamp := re.search(r"\.dev(20\d{6})", build.label):
        with suppress(ValueError):
            return date.fromisoformat(stamp[1])
    return build.made.date() if build.made else None


def _dated(build: Build) -> Build:
    """On an object store the upload time is that of the last copy, so the version's date is the steadier clock."""
    day = day_of(build)
    if day and (build.made is None or (build.obtain and abs((build.made.date() - day).days) > 1)):
        # An undated index cannot apply a cut-off, but one that only lends the wheel leaves that to the main index.
        return replace(build, made=datetime(day.year, day.month, day.day, tzinfo=UTC)) if build.obtain else build
    return build


def _latest_wheel(machine: Machine, package: str) -> list[Build]:
    bucket = Bucket(machine, package)

    @cache  # one command tests one wheel, even if it is replaced meanwhile
    def obtain(interpreter: Interpreter) -> Wheel:
        wheel, commit = bucket.latest(interpreter)
        version = name_and_version(wheel.filename)[1]
        built_from = f", built from commit {commit}" if commit else ""
        machine.note(f"The nightly is {package} {version}{built_from} (wheel sha256 {wheel.sha256[:12]}).")
        return wheel

    pythons = bucket.latest_pythons()
    build = Build(package, "nightly", "nightly", package, datetime.now(UTC), obtain=obtain, pythons=pythons)
    return [build] if pythons else []
