"""Turns the path or URL of a wheel into a build."""

import zipfile
from datetime import UTC, datetime
from email.parser import BytesHeaderParser
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from firstbad.builds.nightlies import date_in_version
from firstbad.index.catalogue import Catalogue
from firstbad.index.wheels import Wheels, read_wheel_commit, url_filename
from firstbad.model import tags
from firstbad.model.build import Build, Wheel, parse_wheel_name
from firstbad.model.errors import InputError
from firstbad.model.events import Note
from firstbad.model.profile import Profiles
from firstbad.model.redaction import redact
from firstbad.textfiles.overwrites import record_input


class WheelFiles:
    def __init__(self, catalogue: Catalogue, wheels: Wheels, profiles: Profiles, note: Note) -> None:
        self._catalogue = catalogue
        self._wheels = wheels
        self._profiles = profiles
        self._note = note
        # A wheel among a suite's requirements is asked for with every run, and may have hundreds of megabytes.
        self._copies: dict[tuple[object, ...], Wheel] = {}  # by the location and state of the local file
        self._read_facts = cache(self._facts_in)

    def build(self, package: str, location: str) -> Build:
        wheel, spelling = self._fetch(package, location), redact(location)
        name, version = parse_wheel_name(wheel.filename)
        try:
            requires_python, commit = self._read_facts(package, wheel)
        except (zipfile.BadZipFile, StopIteration):
            raise InputError(f"{spelling} is not a complete wheel.", "Download or build it again.") from None
        if commit:
            self._note(f"{wheel.filename} was built from commit {commit} (wheel sha256 {wheel.sha256[:12]}).")
        pythons = tags.minors_for_file(wheel.filename) & tags.minors_allowed_by(requires_python)
        made = self._creation_time(name, version)
        return Build(package, wheel.filename, spelling, name, made, get_wheel=lambda _: wheel, pythons=pythons)

    def _facts_in(self, package: str, wheel: Wheel) -> tuple[str | None, str | None]:
        """Return the Pythons that a wheel requires, and the commit that it was built from."""
        path = self._wheels.path(wheel)
        return _requires_python(path), read_wheel_commit(path, self._profiles.get(package).source)

    def _copy(self, path: Path, location: str) -> Wheel:
        status = path.stat()
        key = location, status.st_ino, status.st_size, status.st_ctime_ns
        if key not in self._copies or not self._wheels.path(self._copies[key]).is_file():
            self._copies[key] = self._wheels.add(path, location)
        return self._copies[key]

    def _fetch(self, package: str, location: str) -> Wheel:
        """Download or copy the wheel into the cache, after checking that it is a wheel of `package`."""
        is_remote = location.startswith(("http://", "https://"))
        path = Path(unquote(urlsplit(location).path) if location.startswith("file:") else location).expanduser()
        name, _ = parse_wheel_name(url_filename(location) if is_remote else path.name)
        if self._profiles.package_name(name) != self._profiles.package_name(package):
            raise InputError(f"{redact(location)} is a wheel of {name}, not of {package}.", "Check it, and --package.")
        if is_remote:
            sha256 = urlsplit(location).fragment.partition("sha256=")[2] or None
            wheel = self._wheels.download(location, sha256, mutable=not sha256, absent=(403, 404, 410))
        else:
            record_input(path)
            wheel = self._copy(path, location) if path.is_file() else None
        if not wheel:
            raise InputError(f"There is no wheel at {redact(location)}.", "Check the path or address.")
        return wheel

    def _creation_time(self, name: str, version: str) -> datetime:
        """Date a wheel by its release, else by its version, else as today. Its own time stamps are often fixed."""
        public = version.partition("+")[0]
        releases = self._catalogue.releases(name) if self._catalogue.covers(name) else None
        uploads = (each.uploaded for each in releases or () if each.version == public)
        return next(uploads, None) or date_in_version(version) or datetime.now(UTC)


def _requires_python(path: Path) -> str | None:
    with zipfile.ZipFile(path) as archive:
        name = next(
            each for each in archive.namelist() if each.endswith(".dist-info/METADATA") and each.count("/") == 1
        )
        return BytesHeaderParser().parsebytes(archive.read(name)).get("Requires-Python")
