"""Runs uv and pip in a sandbox, since building an sdist runs untrusted code."""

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
from firstbad.index.catalogue import Catalogue
from firstbad.index.http import Http
from firstbad.index.pages import Pages
from firstbad.index.wheels import Wheels
from firstbad.installers import uv_cache
from firstbad.installers.errors import Damaged, ToolFailed, classify_failure, disk_is_full
from firstbad.installers.relay import Relay
from firstbad.installers.served_pages import ServedPages
from firstbad.judging.noise import strip_decoration
from firstbad.model.days import end_of_day
from firstbad.model.errors import Cancelled, InstallerStalled, MachineError
from firstbad.model.events import Event
from firstbad.model.python import Interpreter
from firstbad.sandbox import machine
from firstbad.sandbox.sandbox import AllowedAccess, Command, ForwardedPort, Sandbox, network_variables
from firstbad.sandbox.supervise import CappedBuffer, ResourceUsage, supervise

_PASSED_ON = re.compile(r"UV_(HTTP_RETRIES|CONCURRENT_\w+)")
_NO_NETWORK = re.compile(
    r"Network is unreachable|name resolution|Name or service not known|Could not resolve host|dns error"
)
_RELAY_TIMEOUT = "900"  # seconds that an installer waits for the relay, which has time limits and retries of its own
# Seconds. A resolution reads metadata, whereas an installation may have to compile something large.
_LONGEST = {"resolving": 300.0, "installing": 1800.0}
_NOTICE_AFTER = 30.0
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
    overrides |= {name: end_of_day(own_day).isoformat() for name, own_day in (later or {}).items()}
    if day < _FIRST_BUILD_TOOLS:
        overrides.setdefault("setuptools", end_of_day(_FIRST_BUILD_TOOLS).isoformat())
    if day < _FIRST_USABLE_WHEEL:
        overrides.setdefault("wheel", end_of_day(_FIRST_USABLE_WHEEL).isoformat())
    per_package = (f"--exclude-newer-package={name}={value}" for name, value in overrides.items())
    return [f"--exclude-newer={end_of_day(day).isoformat()}", *per_package]


@dataclass(frozen=True)
class Tools:
    cache: Cache
    pages: Pages
    http: Http
    catalogue: Catalogue
    wheels: Wheels
    sandbox: Sandbox
    offline: bool
    too_new: set[str] = field(default_factory=set)  # collects the projects that have no file by the `day` of a call
    served: ServedPages = field(default_factory=ServedPages)

    @property
    def network(self) -> bool:
        """Whether the current request lets build code use the network."""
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
        """Run uv in `scratch` and return its output. With `day`, it may choose releases that were yanked after that."""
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
        """Run the commands in `steps` and return their output. Raise ToolFailed only if a package is at fault.

        After a machine fault or a damaged download, start again from the first step, since uv would take a partial
        installation for a complete one.
        """

        def attempt() -> str:
            return "".join(self._run_with_relay(argv, view, day, needs_libraries) for argv in steps)

        needs_libraries = bool(interpreter and interpreter.needs_libraries)
        view = self._sandbox_view(scratch, [*readable, *([interpreter.prefix] if interpreter else [])])
        try:
            return attempt()
        except Damaged as damage:
            return self._retry_with_new_downloads(attempt, damage, interpreter)
        except MachineError:
            if self.offline:
                raise
        if activity.current().cancel.wait(_PAUSE):
            raise Cancelled
        return attempt()

    def run_once(self, argv: Sequence[str], scratch: Path, interpreter: Interpreter, readable: Sequence[Path]) -> None:
        """Run a command that downloads nothing, and that cannot simply be started again if it fails."""
        view = self._sandbox_view(scratch, [*readable, interpreter.prefix])
        self._run_with_relay(argv, view, None, interpreter.needs_libraries)

    def remove_from_uv_cache(self, names: Sequence[str]) -> None:
        """Remove these packages from uv's cache. With no names, empty the cache."""
        for name in names:
            uv_cache.drop_package(self.cache, name)
        if not names:
            with self.cache.scratch() as scratch:  # uv waits for its other users
                self._run_with_relay([str(self.uv_path), "cache", "clean"], self._sandbox_view(scratch, []))

    def _retry_with_new_downloads(
        self, attempt: Callable[[], str], damage: Damaged, interpreter: Interpreter | None
    ) -> str:
        """Remove a damaged package from the cache and try again, once for each package that turns out to be damaged.

        If a new copy is damaged too, and the index serves it as published, raise ToolFailed.
        """
        renewed = set()
        while damage.name not in renewed:
            renewed.add(damage.name)
            if "DO NOT MATCH THE HASHES" in damage.output:  # from pip, which cannot remove a single download
                remove(self.cache.pip)
            else:
                self.remove_from_uv_cache([damage.name] if damage.name else [])
            try:
                return attempt()
            except Damaged as further:
                damage = further
        if damage.wrong_file or not damage.name:
            raise damage
        self._check_served(damage, interpreter)
        raise ToolFailed(damage.output)

    def _check_served(self, damage: Damaged, interpreter: Interpreter | None) -> None:
        """Raise MachineError if the index serves a damaged package's files with the wrong hash.

        uv unpacks while it downloads, so it reports a corrupt file before it has checked the hash.
        """
        for release in self.catalogue.matching(damage.name or "", SpecifierSet(f"==={damage.version}"), None):
            named = [file for file in release.files if file.filename in damage.output]
            wheel = release.wheel(interpreter.minor if interpreter else None)
            for file in named or ([wheel] if wheel else release.files):
                if not file.url.startswith("file:"):
                    self.wheels.check_served(file.url, file.sha256, damage.in_metadata)

    def _sandbox_view(self, scratch: Path, readable: Sequence[Path]) -> AllowedAccess:
        authorities = [Path(value) for value in self._network_variables().values() if value.startswith("/")]
        return AllowedAccess(
            scratch,
            readable=[self.uv_path, self.cache.wheels, *readable, *authorities],
            writable=[self.cache.site],
            hidden=[self.cache.root],
            network=self.network and not self.offline,
        )

    def _run_with_relay(
        self, argv: Sequence[str], view: AllowedAccess, day: date | None = None, needs_libraries: bool = False
    ) -> str:
        relay, inside = Relay(self.pages, self.served, self.http, day, self.too_new), self.sandbox.inside(view.scratch)
        with relay.open() as engine_port:
            env = (
                self._installer_variables(inside)
                | self._point_to_relay(relay, engine_port, view.scratch)
                | machine.library_variables(needs_libraries)
            )
            nice = activity.BACKGROUND_NICE if activity.in_background() else 0
            try:
                return self._run_command(Command(argv, view, inside, env, nice=nice, engine_port=engine_port))
            except (MachineError, ToolFailed) as error:
                raise relay.first_error or error from None

    def _point_to_relay(self, relay: Relay, engine_port: ForwardedPort, scratch: Path) -> dict[str, str]:
        """Write the files, and return the variables, that point uv, pip and setuptools to the relay."""
        proxy = relay.proxy_url(engine_port)
        (scratch / "uv.toml").write_text(f'index-url = "{relay.index}"\nhttp-proxy = "{proxy}"\n')
        variables = {
            "UV_CONFIG_FILE": str(self.sandbox.inside(scratch) / "uv.toml"),
            "PIP_INDEX_URL": relay.index,
            "PIP_TRUSTED_HOST": relay.host,
            "PIP_PROXY": proxy,
        }
        if self.network:
            return variables | self._network_variables()
        (scratch / ".pydistutils.cfg").write_text(f"[easy_install]\nindex_url = {relay.index}\n")
        return variables | {"http_proxy": proxy}

    def _network_variables(self) -> dict[str, str]:
        return network_variables() if self.network else {}

    def _run_command(self, command: Command) -> str:
        """Run an installer command within its time limit. Return its output, or raise the error that it stands for."""
        log = CappedBuffer()
        stage = "resolving" if "compile" in command.argv[:3] else "installing"
        notices = iter([f"Still {stage}; firstbad will give up after {_LONGEST[stage]:g} s."])

        def check(usage: ResourceUsage) -> str | None:
            if usage.seconds > _NOTICE_AFTER and (notice := next(notices, None)):
                activity.report_progress(Event("news", notice))
            return "slow" if usage.seconds > _LONGEST[stage] else None

        ending = supervise(
            self.sandbox,
            command,
            output=lambda chunk, _: log.add(chunk),
            cancel=activity.current().cancel,
            check=check,
        )
        if ending.stopped:
            raise InstallerStalled(f"It was still {stage} after {_LONGEST[stage]:g} s, and was given up.")
        output = self._scrub(log.text())
        if ending.code == 0:
            return output
        if self.cache.is_full():
            raise disk_is_full()
        if ending.code == 1 and not self.network and _NO_NETWORK.search(output):
            raise ToolFailed(output, "Build code has no network unless you pass --network.")
        raise classify_failure(ending.code, output, self.offline)

    def _installer_variables(self, inside: Path) -> dict[str, str]:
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
            "UV_HTTP_TIMEOUT": _RELAY_TIMEOUT,
            "UV_CACHE_DIR": str(self.cache.uv),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_CACHE_DIR": str(self.cache.pip),
            "PIP_TIMEOUT": _RELAY_TIMEOUT,
        }

    def _scrub(self, text: str) -> str:
        """Return `text` without colours, credentials and the paths of this machine."""
        text = self.pages.indexes.conceal(strip_decoration(text))
        return text.replace(str(self.cache.root), "<cache>").replace(f"{Path.home()}/", "~/")
