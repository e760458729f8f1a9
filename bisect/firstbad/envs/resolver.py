"""From a cell to its lock. A cell is resolved once, and the lock is kept."""

import re
import time
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from firstbad.host.complaints import Damaged, ToolFailed
from firstbad.host.tools import Tools, cutoff_options
from firstbad.machine import Machine
from firstbad.model import tags
from firstbad.model.build import Build
from firstbad.model.cell import Cell
from firstbad.model.days import today
from firstbad.model.digest import digest
from firstbad.model.errors import Unbuildable
from firstbad.model.events import Event
from firstbad.model.lock import PLATFORM, Lock, Pin
from firstbad.model.python import Interpreter
from firstbad.model.record import Record
from firstbad.model.redaction import redact
from firstbad.model.release import Wheel, is_pin, name_and_version
from firstbad.sources import files, releases

_UNDATED = re.compile(r"([\w.-]+?)-\d\S* is missing an upload date")
_REFUSALS_LAST = 24 * 3600  # the machine may gain a compiler, or the index a file


class Refusal(Record):
    reason: str
    when: float

    @property
    def stands(self) -> bool:
        return time.time() - self.when < _REFUSALS_LAST


@dataclass
class Request:
    """A cell in the resolver's terms."""

    lines: list[str] = field(default_factory=list)
    wheels: dict[str, Wheel] = field(default_factory=dict)
    excluded: set[str] = field(default_factory=set)  # other distributions of a package that is there already
    exempt: set[str] = field(default_factory=set)  # from the cut-off
    contents: list[str | None] = field(default_factory=list)  # hashes, since an index may replace a file


class Resolver:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._tools = Tools(machine)
        self._known: dict[str, Lock | Refusal] = {}

    def lock(self, cell: Cell) -> Lock:
        """Raises Unbuildable where the cell has no solution."""
        self.check(cell)
        interpreter = self._machine.interpreters.get(cell.python)
        request = self._request(cell, interpreter)
        key = self._key(cell, request, interpreter)
        with self._machine.cache.exclusive(f"resolve-{key[:2]}"):
            recalled = self._recall(key, cell)
            answer = self._known[key] = recalled or self._resolve(key, cell, request, interpreter)
        if isinstance(answer, Refusal):
            raise Unbuildable(answer.reason, stored=bool(recalled))
        return answer

    def stored(self, cell: Cell) -> Lock | None:
        """The cell's lock, if it can be had with no work."""
        interpreter = self._machine.interpreters.at_hand(cell.python)
        if not interpreter or any(build.obtain for build in cell.builds) or any("@" in r for r in cell.requirements):
            return None
        if any(self._machine.profiles.of(Requirement(each).name).cpu_index for each in cell.requirements):
            return None
        answer = self._recall(self._key(cell, self._request(cell, interpreter), interpreter), cell)
        return answer if isinstance(answer, Lock) else None

    def check(self, cell: Cell) -> None:
        """What the index's listing alone rules out."""
        for build in cell.builds:
            if not build.pythons:
                raise Unbuildable(f"{build} has no file for this platform and a Python from 3.6 on.")
            if tags.minor_of(cell.python) not in build.pythons:
                served = ", ".join(f"3.{minor}" for minor in sorted(build.pythons))
                raise Unbuildable(f"{build} does not support Python {cell.python}, only {served}.")

    def sizes(self, lock: Lock) -> dict[str, int | None]:
        """The bytes to download for each pin that comes from the index."""
        wanted = [f"{name}=={pin.version}" for name, pin in lock.pins.items() if not pin.wheel and not pin.url]
        with self._machine.cache.scratch() as scratch:
            (scratch / "pins.txt").write_text("\n".join(wanted))
            arguments = ["pip", "compile", "pins.txt", "--no-deps", "--quiet", "--output-file", "pylock.toml"]
            self._tools.uv(arguments, scratch, self._machine.interpreters.get(lock.python))
            packages = tomllib.loads((scratch / "pylock.toml").read_text()).get("packages", [])
        return {
            f"{each['name']}=={each['version']}": (each.get("wheels") or [each.get("sdist", {})])[0].get("size")
            for each in packages
        }

    def _key(self, cell: Cell, request: Request, interpreter: Interpreter) -> str:
        machine = self._machine
        choices = (
            cell.as_of,
            cell.limits,
            cell.preferences,
            cell.complete,
            cell.wheels_only,
            sorted(cell.absent),
        )
        world = machine.indexes.identity, interpreter.version, PLATFORM, machine.options.wheels_only
        return digest(request.lines, request.contents, sorted(request.excluded), choices, world)

    def _recall(self, key: str, cell: Cell) -> Lock | Refusal | None:
        options, store = self._machine.options, self._machine.cache.store
        if key in self._known:
            return self._known[key]
        lock = store.get("locks", key, Lock)
        # Where no cut-off holds a lock still, keeping it would set yesterday's dependencies beside today's.
        if lock and (
            options.offline or (cell.as_of and not lock.notes and (cell.as_of < today() or not options.fresh))
        ):
            return lock
        refusal = store.get("refusals", key, Refusal)
        return refusal if refusal and (options.offline or (refusal.stands and not options.fresh)) else None

    def _request(self, cell: Cell, interpreter: Interpreter) -> Request:
        request, profiles = Request(), self._machine.profiles
        builds = {build.package: build for build in cell.builds}
        extras: dict[str, set[str]] = {}
        requirements = list(map(Requirement, cell.requirements))
        # Where a package is asked for under two names, the more particular one stands for both.
        names = {
            profiles.package_of(each.name): each.name
            for each in requirements
            if profiles.package_of(each.name) != each.name
        }
        for requirement in requirements:
            package = profiles.package_of(requirement.name)
            stand_in = None if package in builds or package in names else self._stand_in(requirement, cell, interpreter)
            if stand_in and stand_in.obtain:
                builds[package] = stand_in
            if package in builds:
                extras.setdefault(package, set()).update(requirement.extras)
                continue
            requirement.name = stand_in.distribution if stand_in else names.get(package, requirement.name)
            request.lines.append(str(requirement))
            request.excluded |= profiles.of(package).distributions - {requirement.name}
            if is_pin(requirement.specifier):
                request.exempt.add(canonicalize_name(requirement.name))
        for package, build in builds.items():
            self._add(request, build, extras.get(package, set()), interpreter)
        return request

    def _stand_in(self, requirement: Requirement, cell: Cell, interpreter: Interpreter) -> Build | None:
        """A build to take a requirement's place: the wheel that it points to, or its CPU-only twin."""
        if requirement.marker:
            return None
        if requirement.url:
            is_wheel = re.search(r"\.whl($|[?#])", requirement.url)
            return files.wheel_build(self._machine, requirement.name, requirement.url) if is_wheel else None
        profile = self._machine.profiles.of(requirement.name)
        if requirement.name != profile.name or not (profile.cpu_distribution or profile.cpu_index):
            return None
        preferred = (each.split("==") for each in cell.preferences)
        versions = [version for name, version in preferred if name in profile.distributions]
        limits = [each.specifier for each in map(Requirement, cell.limits) if each.name in profile.distributions]
        specifier = SpecifierSet(",".join(map(str, [requirement.specifier, *limits])))
        candidates = self._machine.catalogue.matching(profile.name, specifier, cell.as_of)
        usable = [release for release in candidates if interpreter.minor in release.pythons]
        usable = [release for release in usable if release.version in versions] or usable
        build = releases.lightest(self._machine, profile.name, usable[-1]) if usable else None
        return build if build and (build.obtain or build.distribution != profile.name) else None

    def _add(self, request: Request, build: Build, extras: set[str], interpreter: Interpreter) -> None:
        suffix = f"[{','.join(sorted(extras))}]" if extras else ""
        name = build.distribution
        if build.obtain:
            wheel = build.obtain(interpreter)
            name = name_and_version(wheel.filename)[0]
            request.wheels[name] = wheel
            request.lines.append(f"{name}{suffix} @ {self._machine.wheels.path(wheel).as_uri()}")
        elif build.release:
            request.lines.append(f"{name}{suffix}=={build.release.version}")
            request.contents += [file.sha256 for file in build.release.files if interpreter.minor in file.pythons]
        request.exempt.add(name)  # a wheel for a new Python can be weeks younger than its release
        request.excluded |= self._machine.profiles.of(build.package).distributions - {name}

    def _resolve(self, key: str, cell: Cell, request: Request, interpreter: Interpreter) -> Lock | Refusal:
        self._machine.listener(Event("stage", "resolving", cell.label))
        store = self._machine.cache.store
        try:
            try:
                lock = self._solve(cell, request, interpreter, [])
            except Damaged:
                lock = self._solve(cell, request, interpreter, ["--refresh"])
        except Unbuildable as error:
            refusal = Refusal(reason=error.message, when=time.time())
            store.put("refusals", key, refusal)
            return refusal
        store.put("locks", key, lock)
        return lock

    def _solve(self, cell: Cell, request: Request, interpreter: Interpreter, more: list[str]) -> Lock:
        undated: set[str] = set()
        while True:
            try:
                text = self._compile(cell, request, interpreter, request.exempt | undated, more)
                break
            except ToolFailed as error:
                found = {canonicalize_name(name) for name in _UNDATED.findall(error.output)}
                if found <= undated:
                    raise
                undated |= found
        pins = dict(_pins(text, request.wheels))
        for name in pins:
            if self._machine.profiles.package_of(name) in cell.absent:
                raise Unbuildable(f"{name} cannot be absent: another package requires it.")
        late = ", ".join(sorted(undated & set(pins)))
        return Lock(
            python=interpreter.version,
            indexes=self._machine.indexes.identity,
            pins=pins,
            as_of=cell.as_of,
            exempt=sorted(request.exempt | undated),
            notes=[f"The index gives no upload times for {late}, so no cut-off applies there."] if late else [],
        )

    def _compile(
        self, cell: Cell, request: Request, interpreter: Interpreter, exempt: set[str], more: list[str]
    ) -> str:
        wheels_only = (":all:",) if self._machine.options.wheels_only else cell.wheels_only
        asked = {Requirement(line).name for line in request.lines}
        arguments = [
            *("pip", "compile", "wanted.txt", "--output-file", "lock.txt", "--generate-hashes"),
            *("--no-header", "--no-annotate", "--no-sources", *more),
            *(["--no-deps"] if cell.complete else []),
            *(f"--only-binary={name}" for name in wheels_only),
            *cutoff_options(cell.as_of, sorted(exempt)),
        ]
        with self._machine.cache.scratch() as scratch:
            (scratch / "wanted.txt").write_text("\n".join(request.lines))
            (scratch / "lock.txt").write_text("\n".join(cell.preferences))  # uv keeps what its output file has
            for option, lines in (
                ("constraints", cell.limits),
                ("excludes", sorted(request.excluded - asked)),
            ):
                if lines:
                    (scratch / f"{option}.txt").write_text("\n".join(lines))
                    arguments.append(f"--{option}={option}.txt")
            self._tools.uv(arguments, scratch, interpreter)
            return (scratch / "lock.txt").read_text()


def _pins(text: str, wheels: dict[str, Wheel]) -> Iterator[tuple[str, Pin]]:
    for line in text.replace("\\\n", " ").splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        requirement = Requirement(line.partition(" --hash")[0].strip())
        name = canonicalize_name(requirement.name)
        if name in wheels:
            yield name, Pin(version=name_and_version(wheels[name].filename)[1], wheel=wheels[name])
        elif requirement.url:
            yield name, Pin(version=redact(requirement.url), url=redact(requirement.url))
        else:
            hashes = sorted(re.findall(r"--hash=(\S+)", line))
            yield name, Pin(version=next(iter(requirement.specifier)).version, hashes=hashes)
