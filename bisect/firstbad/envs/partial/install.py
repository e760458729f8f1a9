"""Installs a lock without its optional parts, and adds such a part once a run needs it.

uv installs all other packages, and the metadata and scripts of the split wheels. Their remaining files are hard links
to what firstbad has unpacked itself.
"""

import csv
import fnmatch
import io
import json
import shlex
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from firstbad import activity
from firstbad.cache.files import disk_size
from firstbad.cache.folder import Cache
from firstbad.envs import integrity
from firstbad.envs.budget import DiskBudget
from firstbad.envs.environment import Environment
from firstbad.envs.install import Installers
from firstbad.envs.part_watch import marker_path
from firstbad.envs.partial.split_wheel import CORE, Piece, SplitWheel, SplitWheels, installed_path
from firstbad.envs.partial.stand_ins import NeedsRealLibrary, StandIn, build_stand_ins
from firstbad.index.remote_wheel import NotReadableInParts
from firstbad.installers.errors import ToolFailed
from firstbad.installers.tools import Tools
from firstbad.model.lock import PLATFORM, Lock
from firstbad.model.parts import PartChoice
from firstbad.model.profile import OptionalPart

_LINKER = Path(__file__).with_name("link_files.py")


class NeedsFullInstall(Exception):
    """The lock cannot be installed in part, so uv has to install all of it."""


@dataclass(frozen=True)
class Installed:
    sizes: dict[str, int]  # as in the manifest
    left_out: list[OptionalPart]


@dataclass
class _Plan:
    """What link_files.py is to do. Each key is a path in the environment."""

    copies: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    records: dict[str, str] = field(default_factory=dict)  # the rows to add to each RECORD file


class PartialInstaller:
    def __init__(self, installers: Installers, wheels: SplitWheels, tools: Tools, budget: DiskBudget) -> None:
        self._installers = installers
        self._wheels = wheels
        self._tools = tools
        self._budget = budget
        self._cache: Cache = tools.cache

    def fetch_ahead(self, lock: Lock, parts: PartChoice) -> None:
        """Unpack what `install` will need of the lock's large wheels."""
        absent = {part.name for part in _to_leave_out(parts)}
        self._unpack([piece for wheel in self._wheels.find(lock, parts.optional) for piece in wheel.pieces(absent)])

    def install(self, lock: Lock, environment: Environment, parts: PartChoice) -> Installed:
        """Install `lock`, without those of its optional `parts` that are not needed."""
        began, wheels = time.time(), self._wheels.find(lock, parts.optional)
        left_out = [part for part in _to_leave_out(parts) if any(part.name in wheel.members for wheel in wheels)]
        wanted = [piece for wheel in wheels for piece in wheel.pieces({part.name for part in left_out})]
        others = lock.without({wheel.name for wheel in wheels})
        self._make_room(others, environment, wanted)
        with self._keeping(wheels):
            with activity.thread_pool(1) as pool:
                unpacking = pool.submit(self._unpack, wanted)
                self._installers.install_unchecked("uv", others, environment)
                unpacking.result()
            if wheels:
                self._complete(environment, wheels, _links(environment, wanted), left_out)
            return Installed(self._audit(environment, wheels, left_out, began), left_out)

    def add(self, lock: Lock, environment: Environment, lacking: list[OptionalPart], needed: set[str]) -> Installed:
        """Replace the placeholders and stand-ins of the `needed` parts with the real files, which runs may be using."""
        began, wheels = time.time(), self._wheels.find(lock, lacking)
        wanted = [wheel.piece(part) for wheel in wheels for part in needed & wheel.members.keys()]
        left_out = [part for part in lacking if part.name not in needed]
        self._make_room(lock.without(lock.pins), environment, wanted)
        with self._keeping(wheels), self._cache.scratch() as scratch:
            self._unpack(wanted)
            self._carry_out(_Plan(links=_links(environment, wanted)), environment, scratch)
            # If some wheel could not be read this time, its placeholders remain, and the audit finds them damaged.
            return Installed(self._audit(environment, wheels, left_out, began), left_out)

    @contextmanager
    def _keeping(self, wheels: list[SplitWheel]) -> Iterator[None]:
        """Keep what is unpacked of these wheels, even if the last environment that has them is evicted meanwhile."""
        with ExitStack() as locks:
            for wheel in wheels:
                locks.enter_context(self._cache.using(f"{wheel.name}=={wheel.version}"))
            yield

    def _make_room(self, others: Lock, environment: Environment, wanted: list[Piece]) -> None:
        if self._installers.may_download and not self._budget.has_ample_space:
            unpacked = sum(member.size for piece in wanted if not piece.is_unpacked for member in piece.members)
            downloads = self._installers.download_sizes(others, environment.interpreter, self._budget.installed_pins())
            self._budget.make_room(downloads, unpacked)

    def _unpack(self, wanted: list[Piece]) -> None:
        try:
            self._wheels.unpack(wanted)
        except NotReadableInParts:
            raise NeedsFullInstall from None

    def _complete(
        self, environment: Environment, wheels: list[SplitWheel], links: dict[str, str], left_out: list[OptionalPart]
    ) -> None:
        """Add the split wheels to an environment that has all other packages."""
        plan = _Plan(links=links)
        with self._cache.scratch() as scratch:
            inside = self._tools.sandbox.inside(scratch)
            for target, content in _substitutes(environment, wheels, left_out, plan).items():
                name = f"substitute-{len(plan.copies)}"
                (scratch / name).touch(0o755)
                (scratch / name).write_bytes(content)
                plan.copies[target] = str(inside / name)
            (scratch / "wheels").mkdir()
            for wheel in wheels:
                record, rows = _write_metadata_wheel(wheel, scratch / "wheels")
                plan.records[str(environment.site_packages / record)] = rows
            install = [str(self._tools.uv_path), "pip", "install", "--python", str(environment.path), "--no-deps"]
            install += ["--no-cache", "--link-mode=copy", "--no-index", "--find-links=wheels"]
            self._carry_out(plan, environment, scratch, [*install, *(f"{one.name}=={one.version}" for one in wheels)])

    def _carry_out(
        self, plan: _Plan, environment: Environment, scratch: Path, first: Sequence[str] = ("true",)
    ) -> None:
        """Run the command `first`, and then link_files.py, in one sandbox."""
        (scratch / "plan.json").write_text(json.dumps(vars(plan)))
        link = [str(environment.interpreter.path), "-I", "-S", "-B", str(_LINKER), "plan.json"]
        argv = ["/bin/sh", "-c", f"{shlex.join(first)} && exec {shlex.join(link)}"]
        try:
            self._tools.run_once(argv, scratch, environment.interpreter, [_LINKER])
        except ToolFailed:
            raise NeedsFullInstall from None

    def _audit(
        self, environment: Environment, wheels: list[SplitWheel], left_out: list[OptionalPart], began: float
    ) -> dict[str, int]:
        """Return the sizes for the manifest. If anything is damaged, leave the repair to a full install."""
        skipped = {path for wheel in wheels for part in left_out for path in _paths(wheel, part.name)}
        sizes, damaged = self._installers.auditor.audit(environment.site_packages, began, skipped)
        for wheel in wheels:
            if wheel.name in damaged:
                self._wheels.discard(wheel)
        if damaged:
            raise NeedsFullInstall
        pieces = (piece for wheel in wheels for piece in wheel.pieces({part.name for part in left_out}))
        return sizes | {piece.folder.name: disk_size(piece.folder) for piece in pieces if piece.lacks_gpu_code}


def _to_leave_out(parts: PartChoice) -> list[OptionalPart]:
    unneeded = (part for part in parts.optional if part.name not in parts.needed)
    return [part for part in unneeded if not part.stand_ins or PLATFORM == "linux-x86_64"]


def _paths(wheel: SplitWheel, part: str) -> Iterator[str]:
    """Yield the paths in site-packages of a wheel's files that are in this part."""
    return filter(None, (installed_path(member.name) for member in wheel.members.get(part, ())))


def _links(environment: Environment, wanted: list[Piece]) -> dict[str, str]:
    """Map each installed file of these pieces to its unpacked copy."""
    links, site_packages = {}, str(environment.site_packages)
    for piece in wanted:
        folder = str(piece.folder)
        for member in piece.members:
            if path := installed_path(member.name):
                links[f"{site_packages}/{path}"] = f"{folder}/{member.name}"
    return links


def _substitutes(
    environment: Environment, wheels: list[SplitWheel], left_out: list[OptionalPart], plan: _Plan
) -> dict[str, bytes]:
    """Return the content of each marker and stand-in by its path, and add the placeholders to the plan's links."""
    site_packages, real_files = str(environment.site_packages), list(plan.links.values())
    markers = {part.name: marker_path(environment.path, part.name) for part in left_out}
    stand_ins = []
    for wheel in wheels:
        unpacked = wheel.piece(CORE).folder
        headers = [unpacked / each.name for each in wheel.members[CORE] if each.name.endswith(".h")]
        for part in left_out:
            for path in _paths(wheel, part.name):
                if any(fnmatch.fnmatchcase(path, pattern) for pattern in part.stand_ins):
                    stand_ins.append(StandIn(f"{site_packages}/{path}", headers, markers[part.name]))
                else:
                    plan.links.setdefault(f"{site_packages}/{path}", str(markers[part.name]))
    substitutes = dict.fromkeys(map(str, markers.values()), b"")
    if not stand_ins:
        return substitutes
    from_uv = integrity.recorded_files(environment.site_packages).values()
    real_files += [f"{site_packages}/{path}" for files in from_uv for path in files]
    try:
        return substitutes | build_stand_ins(stand_ins, real_files)
    except NeedsRealLibrary:
        raise NeedsFullInstall from None


def _write_metadata_wheel(wheel: SplitWheel, folder: Path) -> tuple[str, str]:
    """Write a copy of the wheel that has only what an installer must handle: its metadata, scripts and data.

    Return the path of its RECORD file, and the rows that this lacks as a result.
    """
    unpacked, record, missing_rows = wheel.piece(CORE).folder, "", io.StringIO()
    with zipfile.ZipFile(folder / wheel.entry.filename, "w") as archive:
        for name in (member.name for member in wheel.members[CORE] if not installed_path(member.name)):
            if not name.endswith(".dist-info/RECORD"):
                archive.write(unpacked / name, name)
                continue
            record, own_rows = name, io.StringIO()
            ours, theirs = (csv.writer(each, lineterminator="\n") for each in (own_rows, missing_rows))
            for listed, *rest in filter(None, csv.reader((unpacked / name).read_text("utf-8", "replace").splitlines())):
                path = installed_path(listed)
                (theirs if path else ours).writerow([path or listed, *rest])
            archive.writestr(name, own_rows.getvalue())
    return record, missing_rows.getvalue()
