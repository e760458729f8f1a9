"""Runs uv and pip. They get a sandbox too, since building an sdist runs a stranger's code."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path

from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from firstbad import activity
from firstbad.cache.files import remove
from firstbad.cache.folder import Cache
from firstbad.index.addresses import Indexes
from firstbad.index.catalogue import Catalogue
from firstbad.index.http import Http
from firstbad.index.pages import Pages
from firstbad.index.wheels import Wheels
from firstbad.installers import uv_cache
from firstbad.installers.errors import Damaged, ToolFailed, disk_is_full, understand
from firstbad.installers.relay import Relay
from firstbad.judging.noise import plain
from firstbad.model.days import end_of
from firstbad.model.errors import Cancelled, MachineError, Stalled
from firstbad.model.events import Event
from firstbad.model.python import Interpreter
from firstbad.sandbox import machine
from firstbad.sandbox.sandbox import Command, Door, Sandbox, View, network_variables
from firstbad.sandbox.supervise import Capped, Usage, supervise

_PASSED_ON = re.compile(r"UV_(HTTP_RETRIES|CONCURRENT_\w+)")
_OUT_OF_REACH = re.compile(
    r"Network is unreachable|name resolution|Name or service not known|Could not resolve host|dns error"
)
_PATIENCE = "900"  # seconds that an installer waits for the relay, which has time limits and retries of its own
# Seconds. A resolution reads metadata, whereas an installation may have to compile something large.
_LONGEST = {"resolving": 300.0, "installing": 1800.0}
_WORTH_A_WORD = 30.0
_PAUSE = 2.0
# The default way to build an sdist needs a setuptools of February 2019.
_FIRST_BUILD_TOOLS = date(2019, 3, 1)
# With `wheel` before 0.31 it fails on some sdists. This is the day of 0.31.1, the last before 0.32 cut down its API.
_FIRST_USABLE_WHEEL = date(2018, 5, 13)


def cutoff_options(day: date | None, exempt: Sequence[str] = (), later: Mapping[str, date] | None = None) -> list[str]:
    """Return uv's options for a cut-off. Packages in `exempt` have none, and those in `later` have their own."""
    if day is None:
        return []
    overrides = dict.fromkeys(exempt, "false")
    overrides |= {name: end_of(own_day).isoformat() for name, own_day in (later or {}).items()}
    if day < _FIRST_BUILD_TOOLS:
        overrides.setdefault("setuptools", end_of(_FIRST_BUILD_TOOLS).isoformat())
    if day < _FIRST_USABLE_WHEEL:
        overrides.setdefault("wheel", end_of(_FIRST_USABLE_WHEEL).isoformat())
    per_package = (f"--exclude-newer-package={name}={value}" for name, value in overrides.items())
    return [f"--exclude-newer={end_of(day).isoformat()}", *per_package]


@dataclass(frozen=True)
class Tools:
    cache: Cache
    pages: Pages
    http: Http
    catalogue: Catalogue
    wheels: Wheels
    sandbox: Sandbox
    offline: bool
    too_new: set[str] = field(default_factory=set)  # collects the projects that have no file by a job's `day`

    @property
    def indexes(self) -> Indexes:
        return self.pages.indexes

    @property
    def network(self) -> bool:
        """Whether the request in hand lets build code use the network."""
        return activity.current().network

    @cached_property
    def uv_path(self) -> Path:
        return Path(find_uv_bin()).resolve()

    def uv(
        self,
        arguments: Sequence[str],
        scratch: Path,
        interpreter: Interpreter | None = None,
        readable: Sequence[Path] = (),
        day: date | None = None,
    ) -> str:
        """Run uv in `scratch`, and give its output. On a past `day`, it may take what was yanked later."""
        python = ["--python", str(interpreter.path)] if interpreter and "--python" not in arguments else []
        return self.run_all([[str(self.uv_path), *arguments, *python]], scratch, interpreter, readable, day)

    def run_all(
        self,
        steps: Sequence[Sequence[str]],
        scratch: Path,
        interpreter: Interpreter | None,
        readable: Sequence[Path] = (),
        day: date | None = None,
    ) -> str:
        """After trouble or damage, start again from the first step: uv takes half an installation for a whole one.

        Raises ToolFailed only where a package is at fault.
        """

        def attempt() -> str:
            return "".join(self._relayed(argv, view, day, needs_libraries) for argv in steps)

        needs_libraries = bool(interpreter and interpreter.needs_libraries)
        view = self._view(scratch, [*readable, *([interpreter.prefix] if interpreter else [])])
        try:
            return attempt()
        except Damaged as damage:
            return self._with_new_copies(attempt, damage, interpreter)
        except MachineError:
            if self.offline:
                raise
        if activity.current().cancel.wait(_PAUSE):
            raise Cancelled
        return attempt()

    def forget(self, names: Sequence[str]) -> None:
        """Drop these packages from uv's cache; with no names, all of it."""
        for name in names:
            uv_cache.drop_package(self.cache, name)
        if not names:
            with self.cache.scratch() as scratch:  # uv waits for its other users
                self._relayed([str(self.uv_path), "cache", "clean"], self._view(scratch, []))

    def _with_new_copies(self, attempt: Callable[[], str], damage: Damaged, interpreter: Interpreter | None) -> str:
        """An installer stops at the first flaw that it meets, so there may be several, one after another."""
        renewed = set()
        while damage.name not in renewed:
            renewed.add(damage.name)
            if "DO NOT MATCH THE HASHES" in damage.output:  # pip's words, and it cannot forget a single download
                remove(self.cache.pip)
            else:
                self.forget([damage.name] if damage.name else [])
            try:
                return attempt()
            except Damaged as further:
                damage = further
        if damage.wrong_file or not damage.name:
            raise damage
        self._check_served(damage, interpreter)
        raise ToolFailed(damage.output)

    def _check_served(self, damage: Damaged, interpreter: Interpreter | None) -> None:
        """uv unpacks as it downloads, so it meets a flaw before it can tell whether the hash is the listed one."""
        for release in self.catalogue.matching(damage.name or "", SpecifierSet(f"==={damage.version}"), None):
            named = [file for file in release.files if file.filename in damage.output]
            wheel = release.wheel(interpreter.minor if interpreter else None)
            for file in named or ([wheel] if wheel else release.files):
                if not file.url.startswith("file:"):
                    self.wheels.check_served(file.url, file.sha256, damage.in_metadata)

    def _view(self, scratch: Path, readable: Sequence[Path]) -> View:
        authorities = [Path(value) for value in self._for_network().values() if value.startswith("/")]
        return View(
            scratch,
            readable=[self.uv_path, self.cache.wheels, *readable, *authorities],
            writable=[self.cache.site],
            hidden=[self.cache.root],
            network=self.network and not self.offline,
        )

    def _relayed(self, argv: Sequence[str], view: View, day: date | None = None, needs_libraries: bool = False) -> str:
        relay, inside = Relay(self.pages, self.http, day, self.too_new), self.sandbox.inside(view.scratch)
        with relay.open() as door:
            env = self._variables(inside) | self._led_to(relay, door, view.scratch) | machine.variables(needs_libraries)
            nice = activity.BACKGROUND_NICE if activity.in_background() else 0
            try:
                return self._attempt(Command(argv, view, inside, env, nice=nice, door=door))
            except (MachineError, ToolFailed) as error:
                raise relay.trouble or error from None

    def _led_to(self, relay: Relay, door: Door, scratch: Path) -> dict[str, str]:
        """The variables and files by which uv, pip, and the setuptools within a build find the relay."""
        proxy = relay.proxy(door)
        (scratch / "uv.toml").write_text(f'index-url = "{relay.index}"\nhttp-proxy = "{proxy}"\n')
        variables = {
            "UV_CONFIG_FILE": str(self.sandbox.inside(scratch) / "uv.toml"),
            "PIP_INDEX_URL": relay.index,
            "PIP_TRUSTED_HOST": relay.host,
            "PIP_PROXY": proxy,
        }
        if self.network:
            return variables | self._for_network()
        (scratch / ".pydistutils.cfg").write_text(f"[easy_install]\nindex_url = {relay.index}\n")
        return variables | {"http_proxy": proxy}

    def _for_network(self) -> dict[str, str]:
        return network_variables() if self.network else {}

    def _attempt(self, command: Command) -> str:
        log = Capped()
        stage = "resolving" if "compile" in command.argv[:3] else "installing"
        words = iter([f"Still {stage}; that is given up after {_LONGEST[stage]:g} s."])

        def check(usage: Usage) -> str | None:
            if usage.seconds > _WORTH_A_WORD and (word := next(words, None)):
                activity.tell(Event("news", word))
            return "slow" if usage.seconds > _LONGEST[stage] else None

        ending = supervise(
            self.sandbox,
            command,
            output=lambda chunk, _: log.add(chunk),
            cancel=activity.current().cancel,
            check=check,
        )
        if ending.stopped:
            raise Stalled(f"It was still {stage} after {_LONGEST[stage]:g} s, and was given up.")
        output = self._scrub(log.text())
        if ending.code == 0:
            return output
        if self.cache.is_full():
            raise disk_is_full()
        if ending.code == 1 and not self.network and _OUT_OF_REACH.search(output):
            raise ToolFailed(output, "Build code has no network unless you pass --network.")
        raise understand(ending.code, output, self.offline)

    def _variables(self, inside: Path) -> dict[str, str]:
        passed = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        return passed | {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(inside),
            "TMPDIR": str(inside),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "UV_NO_WRAP": "1",
            "UV_NO_PROGRESS": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_LINK_MODE": "hardlink",
            "UV_HTTP_TIMEOUT": _PATIENCE,
            "UV_CACHE_DIR": str(self.cache.uv),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_CACHE_DIR": str(self.cache.pip),
            "PIP_TIMEOUT": _PATIENCE,
        }

    def _scrub(self, text: str) -> str:
        text = self.indexes.conceal(plain(text))
        return text.replace(str(self.cache.root), "<cache>").replace(f"{Path.home()}/", "~/")
