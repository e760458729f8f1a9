"""Resolves a cell to a lock with uv, and stores the lock for reuse."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad import activity
from firstbad.cache.folder import Cache
from firstbad.envs.install_failures import InstallFailure, InstallFailures
from firstbad.envs.resolver_input import ResolverInput, ResolverInputs, find_duplicates, keep_one_duplicate
from firstbad.envs.reuploads import find_reuploads
from firstbad.envs.url_requirements import UrlRequirements
from firstbad.installers.errors import Damaged, ToolFailed
from firstbad.installers.interpreters import Interpreters, NotFetched
from firstbad.installers.tools import Tools, cutoff_options
from firstbad.model import tags
from firstbad.model.build import Wheel, parse_wheel_name
from firstbad.model.cell import Cell
from firstbad.model.days import today
from firstbad.model.errors import InstallerStalled, InstallProblem, Unbuildable
from firstbad.model.lock import PLATFORM, Lock, Pin
from firstbad.model.profile import Profiles
from firstbad.model.python import Interpreter
from firstbad.model.record import digest
from firstbad.model.redaction import redact

_UNDATED = re.compile(r"([\w.-]+?)-\d\S* is missing an upload date")
_YANKED = re.compile(r"([\w.-]+==[\w.!+]+) was yanked")


class Resolver:
    def __init__(
        self,
        inputs: ResolverInputs,
        profiles: Profiles,
        interpreters: Interpreters,
        tools: Tools,
        references: UrlRequirements,
        cache: Cache,
        failures: InstallFailures,
        wheels_only: bool,
    ) -> None:
        self._inputs = inputs
        self._profiles = profiles
        self._interpreters = interpreters
        self._tools = tools
        self._references = references
        self._cache = cache
        self._failures = failures
        self._wheels_only = wheels_only
        self._known: dict[
            tuple[str, bool], Lock | InstallFailure
        ] = {}  # by key, and by whether build code had a network
        self._stalls: dict[str, InstallerStalled] = {}

    def lock(self, cell: Cell, before_resolving: Callable[[Lock], None] = lambda _: None) -> Lock:
        """Return the cell's lock, resolving it if none is stored. Raise Unbuildable if the cell has no solution.

        `before_resolving` is given a lock with the pins that are certain, which are those of the cell's builds.
        """
        self.check_python_support(cell)
        interpreter = self._interpreter(cell)
        wanted = self._inputs.for_cell(cell, interpreter)
        key = self._cache_key(cell, wanted, interpreter)
        with self._cache.exclusive(f"resolve-{key[:2]}"):
            if key in self._stalls:
                raise self._stalls[key]
            recalled = self._recall(key, cell)
            if not recalled:
                before_resolving(_lock_of_builds(cell, interpreter))
            answer = self._known[key, self._tools.network] = recalled or self._resolve(key, cell, wanted, interpreter)
        if isinstance(answer, InstallFailure):
            raise answer.to_error(stored=bool(recalled))
        return answer

    def forget(self) -> None:
        self._known, self._stalls = {}, {}

    def stored_lock(self, cell: Cell) -> Lock | None:
        """Return the cell's lock if that needs no download, build or resolution."""
        interpreter = self._interpreters.find_local(cell.python)
        if not interpreter or self._inputs.may_need_wheels(cell):
            return None
        answer = self._recall(self._cache_key(cell, self._inputs.for_cell(cell, interpreter), interpreter), cell)
        return answer if isinstance(answer, Lock) else None

    def check_python_support(self, cell: Cell) -> None:
        """Raise Unbuildable if a build of the cell has no file for the cell's Python."""
        for build in cell.builds:
            if not build.pythons:
                raise Unbuildable(f"{build} has no file for this platform and a Python from 3.6 on.")
            if tags.minor_version(cell.python) not in build.pythons:
                served = ", ".join(f"3.{minor}" for minor in sorted(build.pythons))
                message = f"{build} does not support Python {cell.python}, only {served}."
                raise Unbuildable(message, install_problem=InstallProblem(wrong_python=True))

    def _interpreter(self, cell: Cell) -> Interpreter:
        """Return the cell's interpreter.

        If firstbad chose it and cannot download it, only this build is unbuildable, and the command goes on.
        """
        try:
            return self._interpreters.get(cell.python)
        except NotFetched as error:
            if cell.is_python_given:
                raise
            raise Unbuildable(str(error), install_problem=InstallProblem(wrong_python=True)) from None

    def _cache_key(self, cell: Cell, wanted: ResolverInput, interpreter: Interpreter) -> str:
        choices = (
            cell.as_of,
            cell.constraints,
            cell.preferences,
            cell.is_fully_pinned,
            cell.wheels_only,
            sorted(cell.absent),
        )
        listed = (
            [cell.forced_pins] if cell.forced_pins else []
        )  # left out if empty, so that older stored keys still match
        context = self._tools.pages.indexes.identity, interpreter.version, PLATFORM, self._wheels_only
        return digest(wanted.lines, wanted.contents, sorted(wanted.excluded), choices, context, *listed)

    def _recall(self, key: str, cell: Cell) -> Lock | InstallFailure | None:
        """Return the lock or the failure that an earlier resolution left under `key`, if it may be reused."""
        if known := self._known.get((key, self._tools.network)):
            return known
        lock = self._cache.store.get("locks", key, Lock)
        if lock and (self._tools.offline or self._is_reusable(lock, cell)):
            return lock
        return self._failures.recall(key)

    def _is_reusable(self, lock: Lock, cell: Cell) -> bool:
        """Whether a stored lock can be reused. One without a cut-off date cannot, since it goes out of date."""
        if not cell.as_of or lock.notes or self._duplicates(lock.pins, cell):
            return False
        return cell.as_of < today() or not activity.current().fresh

    def _resolve(self, key: str, cell: Cell, wanted: ResolverInput, interpreter: Interpreter) -> Lock | InstallFailure:
        try:
            with activity.stage("resolve", "resolving", cell.label):
                try:
                    lock = self._solve(cell, wanted, interpreter, [])
                except Damaged:
                    lock = self._solve(cell, wanted, interpreter, ["--refresh"])
        except InstallerStalled as stall:
            self._stalls[key] = stall
            raise
        except Unbuildable as error:
            return self._failures.record(key, error)
        self._cache.store.put("locks", key, lock)
        return lock

    def _solve(self, cell: Cell, wanted: ResolverInput, interpreter: Interpreter, extra_options: list[str]) -> Lock:
        """Run uv, and run it again whenever its answer shows that the input needs a correction.

        The corrections are for re-uploaded projects, missing upload times, yanked pins and duplicate distributions.
        """
        undated: set[str] = set()
        reuploaded: dict[str, date] = {}
        wanted, addresses = self._download_urls(wanted)
        while True:
            exempt, tools = wanted.exempt | undated | set(reuploaded), replace(self._tools, too_new=set())
            options = [*extra_options, *cutoff_options(cell.as_of, sorted(exempt), reuploaded)]
            try:
                answer: str | ToolFailed = self._compile(tools, cell, wanted, interpreter, options)
            except ToolFailed as error:
                answer = error
            # Check after a success too: uv may have avoided a re-uploaded project by choosing far older dependents.
            if restored := find_reuploads(tools.too_new - exempt, cell, tools.catalogue):
                reuploaded |= restored
            elif isinstance(answer, ToolFailed):
                found = {canonicalize_name(name) for name in _UNDATED.findall(answer.output)}
                # Unlike pip, uv refuses a yanked release that a package pins, unless it is preferred.
                yanked = tuple(pin for pin in _YANKED.findall(answer.output) if pin not in cell.preferences)
                if found <= undated and not yanked:
                    raise answer
                undated |= found
                cell = replace(cell, preferences=(*cell.preferences, *yanked))
            else:
                pins = {
                    name: self._mark_if_yanked(name, pin) for name, pin in _parse_pins(answer, wanted.wheels, addresses)
                }
                if not (duplicates := self._duplicates(pins, cell)):
                    break
                wanted = keep_one_duplicate(duplicates, pins, wanted, cell, self._profiles)
        if unwanted := [name for name in pins if self._profiles.package_name(name) in cell.absent]:
            raise Unbuildable(f"{unwanted[0]} cannot be absent: another package requires it.")
        undated_pins = ", ".join(sorted(undated & set(pins)))
        return Lock(
            python=interpreter.version,
            indexes=self._tools.pages.indexes.identity,
            pins=pins,
            as_of=cell.as_of,
            exempt=sorted(exempt),
            reuploaded=sorted(reuploaded.keys() & pins.keys()),
            notes=[f"The index gives no upload times for {undated_pins}, so no cut-off applies there."]
            if undated_pins
            else [],
        )

    def _duplicates(self, pins: dict[str, Pin], cell: Cell) -> list[str]:
        return [] if cell.is_fully_pinned else find_duplicates(pins, self._profiles)

    def _download_urls(self, wanted: ResolverInput) -> tuple[ResolverInput, dict[str, str]]:
        """Download the requirements that are given by URL.

        Return a resolver input that points to the local copies, and the original URL of each package.
        """
        lines, addresses = [], {}
        for requirement in map(Requirement, wanted.lines):
            name = canonicalize_name(requirement.name)
            if requirement.url and name not in wanted.wheels:
                addresses[str(name)], requirement.url = self._references.fetch(name, requirement.url, refresh=True)
            lines.append(str(requirement))
        return replace(wanted, lines=lines), addresses

    def _mark_if_yanked(self, name: str, pin: Pin) -> Pin:
        is_yanked = not pin.wheel and not pin.url and self._tools.catalogue.is_yanked(name, pin.version)
        return pin.model_copy(update={"yanked": is_yanked})

    def _compile(
        self, tools: Tools, cell: Cell, wanted: ResolverInput, interpreter: Interpreter, extra_options: list[str]
    ) -> str:
        """Run `uv pip compile`, and return the pinned requirements that it writes."""
        wheels_only = (":all:",) if self._wheels_only else cell.wheels_only
        asked = {Requirement(line).name for line in wanted.lines}
        arguments = [
            *("pip", "compile", "wanted.txt", "--output-file", "lock.txt", "--generate-hashes"),
            *("--no-header", "--no-annotate", "--no-sources", *extra_options),
            *(["--no-deps"] if cell.is_fully_pinned else []),
            *(f"--only-binary={name}" for name in wheels_only),
        ]
        with self._cache.scratch() as scratch:
            (scratch / "wanted.txt").write_text("\n".join(wanted.lines))
            (scratch / "lock.txt").write_text("\n".join(cell.preferences))  # uv prefers the versions in its output file
            for option, lines in (
                ("constraints", (*cell.constraints, *cell.forced_pins)),
                ("excludes", sorted(wanted.excluded - asked)),
            ):
                if lines:
                    (scratch / f"{option}.txt").write_text("\n".join(lines))
                    arguments.append(f"--{option}={option}.txt")
            tools.uv(arguments, scratch, interpreter, day=cell.as_of)
            return (scratch / "lock.txt").read_text()


def _lock_of_builds(cell: Cell, interpreter: Interpreter) -> Lock:
    pins = {
        build.distribution: Pin(version=release.version, hashes=[f"sha256:{file.sha256}" for file in release.files])
        for build in cell.builds
        if (release := build.release) and not build.get_wheel
    }
    return Lock(python=interpreter.version, indexes=[], pins=pins)


def _parse_pins(text: str, wheels: dict[str, Wheel], addresses: dict[str, str]) -> Iterator[tuple[str, Pin]]:
    for line in text.replace("\\\n", " ").splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        requirement = Requirement(line.partition(" --hash")[0].strip())
        name = canonicalize_name(requirement.name)
        if name in wheels:
            yield name, Pin(version=parse_wheel_name(wheels[name].filename)[1], wheel=wheels[name])
        elif requirement.url:
            address = addresses.get(name, redact(requirement.url))
            yield name, Pin(version=address, url=address)
        else:
            hashes = sorted(re.findall(r"--hash=(\S+)", line))
            yield name, Pin(version=next(iter(requirement.specifier)).version, hashes=hashes)
