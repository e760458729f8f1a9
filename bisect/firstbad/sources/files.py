"""A wheel's path or address, as a build."""

import zipfile
from datetime import UTC, datetime
from email.parser import BytesHeaderParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

from firstbad.host.wheels import commit_in, filename_of
from firstbad.machine import Machine
from firstbad.model import tags
from firstbad.model.build import Build
from firstbad.model.errors import InputError
from firstbad.model.redaction import redact
from firstbad.model.release import Wheel, name_and_version
from firstbad.sources import nightlies


def wheel_build(machine: Machine, package: str, location: str) -> Build:
    is_remote = location.startswith(("http://", "https://"))
    path = Path(unquote(urlsplit(location).path) if location.startswith("file:") else location).expanduser()
    name, _ = name_and_version(filename_of(location) if is_remote else path.name)
    if machine.profiles.package_of(name) != machine.profiles.package_of(package):
        raise InputError(f"{redact(location)} is a wheel of {name}, not of {package}.", "Check it, and --package.")
    if is_remote:
        sha256 = urlsplit(location).fragment.partition("sha256=")[2] or None
        wheel = machine.wheels.download(location, sha256, mutable=not sha256, absent=(403, 404, 410))
    else:
        wheel = machine.wheels.add(path, location) if path.is_file() else None
    if not wheel:
        raise InputError(f"There is no wheel at {redact(location)}.", "Check the path or address.")
    return build_of(machine, package, wheel, wheel.filename, redact(location))


def build_of(machine: Machine, package: str, wheel: Wheel, label: str, spelling: str) -> Build:
    name, version = name_and_version(wheel.filename)
    path = machine.wheels.path(wheel)
    try:
        requires_python = _requires_python(path)
    except (zipfile.BadZipFile, StopIteration):
        raise InputError(f"{spelling} is not a whole wheel.", "Download or build it again.") from None
    if commit := commit_in(path, machine.profiles.of(package).source):
        machine.note(f"{label} was built from commit {commit} (wheel sha256 {wheel.sha256[:12]}).")
    pythons = tags.served_by(wheel.filename) & tags.allowed_by(requires_python)
    return Build(package, label, spelling, name, _made(machine, name, version), obtain=lambda _: wheel, pythons=pythons)


def _requires_python(path: Path) -> str | None:
    with zipfile.ZipFile(path) as archive:
        name = next(
            each for each in archive.namelist() if each.endswith(".dist-info/METADATA") and each.count("/") == 1
        )
        return BytesHeaderParser().parsebytes(archive.read(name)).get("Requires-Python")


def _made(machine: Machine, name: str, version: str) -> datetime:
    """A wheel's own time stamps are often fixed, so it is dated by its version or that one's release, else today."""
    public = version.partition("+")[0]
    uploads = (each.uploaded for each in machine.catalogue.releases(name) or () if each.version == public)
    return next(uploads, None) or nightlies.stamp_in(version) or datetime.now(UTC)
