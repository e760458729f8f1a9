"""From a cell to its lock. A cell is resolved once, and the lock is kept."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import date

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad import activity
from firstbad.cache.folder import Cache
from firstbad.envs.references import References
from firstbad.envs.refusals import Refusal, Refusals
from firstbad.envs.resolver_input import ResolverInput, ResolverInputs, find_twins, keep_one_twin
from firstbad.envs.reuploads import find_reuploads
from firstbad.installers.errors import Damaged, ToolFailed
from firstbad.installers.interpreters import Interpreters, NotFetched
from firstbad.installers.tools import Tools, cutoff_options
from firstbad.model import tags
from firstbad.model.build import Wheel, name_and_version
from firstbad.model.cell import Cell
from firstbad.model.days import today
from firstbad.model.errors import Obstacle, Stalled, Unbuildable
from firstbad.model.events import Event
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
        requests: ResolverInputs,
        profiles: Profiles,
        interpreters: Interpreters,
        tools: Tools,
        references: References,
        cache: Cache,
        refusals: Refusals,
        wheels_only: bool,
    ) -> None:
        self._requests = requests
        self._profiles = profiles
        self._interpreters = interpreters
        self._tools = tools
        self._references = references
        self._cache = cache
        self._refusals = refusals
        self._wheels_only = wheels_only
        self._known: dict[tuple[str, bool], Lock | Refusal] = {}  # by key, and by whether build code had a network
        self._stalls: dict[str, Stalled] = {}

    def lock(self, cell: Cell) -> Lock:
        """Raises Unbuildable where the cell has no solution."""
        self.check(cell)
        interpreter = self._interpreter(cell)
        request = self._requests.of(cell, interpreter)
        key = self._key(cell, request, interpreter)
        with self._cache.exclusive(f"resolve-{key[:2]}"):
            if key in self._stalls:
                raise self._stalls[key]
            recalled = self._recall(key, cell)
            answer = self._known[key, self._tools.network] = recalled or self._resolve(key, cell, request, interpreter)
        if isinstance(answer, Refusal):
            raise answer.error(stored=bool(recalled))
        return answer

    def forget(self) -> None:
        self._known, self._stalls = {}, {}

    def stored(self, cell: Cell) -> Lock | None:
        """The cell's lock, if it can be had with no work."""
        interpreter = self._interpreters.at_hand(cell.python)
        if not interpreter or self._requests.takes_work(cell):
            return None
        answer = self._recall(self._key(cell, self._requests.of(cell, interpreter), interpreter), cell)
        return answer if isinstance(answer, Lock) else None

    def check(self, cell: Cell) -> None:
        """What the index's listing alone rules out."""
        for build in cell.builds:
            if not build.pythons:
                raise Unbuildable(f"{build} has no file for this platform and a Python from 3.6 on.")
            if tags.minor_of(cell.python) not in build.pythons:
                served = ", ".join(f"3.{minor}" for minor in sorted(build.pythons))
                message = f"{build} does not support Python {cell.python}, only {served}."
                raise Unbuildable(message, obstacle=Obstacle(wrong_python=True))

    def _interpreter(self, cell: Cell) -> Interpreter:
        """One that was only our choice costs this build, and not the whole command."""
        try:
            return self._interpreters.get(cell.python)
        except NotFetched as error:
            if cell.is_python_given:
                raise
            raise Unbuildable(str(error), obstacle=Obstacle(wrong_python=True)) from None

    def _key(self, cell: Cell, request: ResolverInput, interpreter: Interpreter) -> str:
        choices = cell.as_of, cell.limits, cell.preferences, cell.complete, cell.wheels_only, sorted(cell.absent)
        listed = [cell.listed] if cell.listed else []  # so that a cell without any finds the locks of older stores
        world = self._tools.indexes.identity, interpreter.version, PLATFORM, self._wheels_only
        return digest(request.lines, request.contents, sorted(request.excluded), choices, world, *listed)

    def _recall(self, key: str, cell: Cell) -> Lock | Refusal | None:
        if known := self._known.get((key, self._tools.network)):
            return known
        lock = self._cache.store.get("locks", key, Lock)
        if lock and (self._tools.offline or self._is_held_still(lock, cell)):
            return lock
        return self._refusals.recall(key)

    def _is_held_still(self, lock: Lock, cell: Cell) -> bool:
        """Where no cut-off holds a lock still, keeping it would set yesterday's dependencies beside today's."""
        if not cell.as_of or lock.notes or self._twins(lock.pins, cell):
            return False
        return cell.as_of < today() or not activity.current().fresh

    def _resolve(self, key: str, cell: Cell, request: ResolverInput, interpreter: Interpreter) -> Lock | Refusal:
        activity.tell(Event("stage", "resolving", cell.label))
        try:
            try:
                lock = self._solve(cell, request, interpreter, [])
            except Damaged:
                lock = self._solve(cell, request, interpreter, ["--refresh"])
        except Stalled as stall:
            self._stalls[key] = stall
            raise
        except Unbuildable as error:
            return self._refusals.record(key, error)
        self._cache.store.put("locks", key, lock)
        return lock

    def _solve(self, cell: Cell, request: ResolverInput, interpreter: Interpreter, more: list[str]) -> Lock:
        """Resolve again for as long as an attempt shows something to correct in what was asked."""
        undated: set[str] = set()
        reuploaded: dict[str, date] = {}
        request, addresses = self._with_copies(request)
        while True:
            exempt, tools = request.exempt | undated | set(reuploaded), replace(self._tools, too_new=set())
            options = [*more, *cutoff_options(cell.as_of, sorted(exempt), reuploaded)]
            try:
                answer: str | ToolFailed = self._compile(tools, cell, request, interpreter, options)
            except ToolFailed as error:
                answer = error
            # This counts after a success too, which uv may have reached by going back to far older dependents.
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
                pins = {name: self._marked(name, pin) for name, pin in _pins(answer, request.wheels, addresses)}
                if not (twins := self._twins(pins, cell)):
                    break
                request = keep_one_twin(twins, pins, request, cell, self._profiles)
        if unwanted := self._requests.absent_among(pins, cell):
            raise Unbuildable(f"{unwanted[0]} cannot be absent: another package requires it.")
        late = ", ".join(sorted(undated & set(pins)))
        return Lock(
            python=interpreter.version,
            indexes=self._tools.indexes.identity,
            pins=pins,
            as_of=cell.as_of,
            exempt=sorted(exempt),
            reuploaded=sorted(reuploaded.keys() & pins.keys()),
            notes=[f"The index gives no upload times for {late}, so no cut-off applies there."] if late else [],
        )

    def _twins(self, pins: dict[str, Pin], cell: Cell) -> list[str]:
        return [] if cell.complete else find_twins(pins, self._profiles)

    def _with_copies(self, request: ResolverInput) -> tuple[ResolverInput, dict[str, str]]:
        """With what it names by address fetched. Also gives those addresses, by package."""
        lines, addresses = [], {}
        for requirement in map(Requirement, request.lines):
            name = canonicalize_name(requirement.name)
            if requirement.url and name not in request.wheels:
                addresses[str(name)], requirement.url = self._references.fetch(name, requirement.url, anew=True)
            lines.append(str(requirement))
        return replace(request, lines=lines), addresses

    def _marked(self, name: str, pin: Pin) -> Pin:
        is_yanked = not pin.wheel and not pin.url and self._tools.catalogue.is_yanked(name, pin.version)
        return pin.model_copy(update={"yanked": is_yanked})

    def _compile(
        self, tools: Tools, cell: Cell, request: ResolverInput, interpreter: Interpreter, more: list[str]
    ) -> str:
        wheels_only = (":all:",) if self._wheels_only else cell.wheels_only
        asked = {Requirement(line).name for line in request.lines}
        arguments = [
            *("pip", "compile", "wanted.txt", "--output-file", "lock.txt", "--generate-hashes"),
            *("--no-header", "--no-annotate", "--no-sources", *more),
            *(["--no-deps"] if cell.complete else []),
            *(f"--only-binary={name}" for name in wheels_only),
        ]
        with self._cache.scratch() as scratch:
            (scratch / "wanted.txt").write_text("\n".join(request.lines))
            (scratch / "lock.txt").write_text("\n".join(cell.preferences))  # uv keeps what its output file has
            for option, lines in (
                ("constraints", (*cell.limits, *cell.listed)),
                ("excludes", sorted(request.excluded - asked)),
            ):
                if lines:
                    (scratch / f"{option}.txt").write_text("\n".join(lines))
                    arguments.append(f"--{option}={option}.txt")
            tools.uv(arguments, scratch, interpreter, day=cell.as_of)
            return (scratch / "lock.txt").read_text()


def _pins(text: str, wheels: dict[str, Wheel], addresses: dict[str, str]) -> Iterator[tuple[str, Pin]]:
    for line in text.replace("\\\n", " ").splitlines():
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        requirement = Requirement(line.partition(" --hash")[0].strip())
        name = canonicalize_name(requirement.name)
        if name in wheels:
            yield name, Pin(version=name_and_version(wheels[name].filename)[1], wheel=wheels[name])
        elif requirement.url:
            address = addresses.get(name, redact(requirement.url))
            yield name, Pin(version=address, url=address)
        else:
            hashes = sorted(re.findall(r"--hash=(\S+)", line))
            yield name, Pin(version=next(iter(requirement.specifier)).version, hashes=hashes)
