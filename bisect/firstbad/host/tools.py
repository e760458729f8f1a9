"""Runs uv and pip. They get a sandbox too, since building an sdist runs a stranger's code."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from firstbad.host import uv_cache
from firstbad.host.activity import Activity
from firstbad.host.addresses import Indexes
from firstbad.host.cache import Cache
from firstbad.host.capped import Capped
from firstbad.host.complaints import Damaged, ToolFailed, disk_is_full, understand
from firstbad.host.files import remove
from firstbad.host.index import Catalogue
from firstbad.host.sandbox import Command, Sandbox, View
from firstbad.host.supervise import Usage, supervise
from firstbad.host.wheels import Wheels
from firstbad.judging.noise import plain
from firstbad.model.days import end_of
from firstbad.model.errors import Cancelled, MachineError, Stalled
from firstbad.model.events import Event
from firstbad.model.python import Interpreter

_PASSED_ON = re.compile(
    r"(?i:(https?|no|all)_proxy)|SSL_(CERT_FILE|CERT_DIR|CLIENT_CERT)|(REQUESTS|CURL)_CA_BUNDLE|PIP_CERT|NETRC"
    r"|UV_(HTTP_TIMEOUT|HTTP_RETRIES|SYSTEM_CERTS|NATIVE_TLS|INSECURE_HOST|CONCURRENT_\w+)|PIP_TRUSTED_HOST"
)
# Seconds. A resolution reads metadata, whereas an installation may have to compile something large.
_LONGEST = {"resolving": 300.0, "installing": 1800.0}
_WORTH_A_WORD = 30.0
_PAUSE = 2.0
# The default way to build an sdist needs a setuptools of February 2019.
_FIRST_BUILD_TOOLS = date(2019, 3, 1)
# Until then `wheel` came as an sdist, whose build needs `wheel`: uv waits for itself for ever.
_WHEEL_AS_A_WHEEL = date(2015, 1, 1)


def cutoff_options(day: date | None, exempt: Sequence[str] = ()) -> list[str]:
    if day is None:
        return []
    overrides = dict.fromkeys(exempt, "false")
    if day < _FIRST_BUILD_TOOLS:
        overrides.setdefault("setuptools", end_of(_FIRST_BUILD_TOOLS).isoformat())
    if day < _WHEEL_AS_A_WHEEL:
        overrides.setdefault("wheel", end_of(_FIRST_BUILD_TOOLS).isoformat())
    per_package = (f"--exclude-newer-package={name}={value}" for name, value in overrides.items())
    return [f"--exclude-newer={end_of(day).isoformat()}", *per_package]


@dataclass(frozen=True)
class Tools:
    cache: Cache
    indexes: Indexes
    catalogue: Catalogue
    wheels: Wheels
    sandbox: Sandbox
    activity: Activity
    offline: bool

    @cached_property
    def uv_path(self) -> Path:
        return Path(find_uv_bin()).resolve()

    def uv(
        self,
        arguments: Sequence[str],
        scratch: Path,
        interpreter: Interpreter | None = None,
        readable: Sequence[Path] = (),
    ) -> str:
        """Run uv in `scratch`, and give its output."""
        python = ["--python", str(interpreter.path)] if interpreter and "--python" not in arguments else []
        return self.run_all([[str(self.uv_path), *arguments, *python]], scratch, interpreter, readable)

    def run_all(
        self,
        steps: Sequence[Sequence[str]],
        scratch: Path,
        interpreter: Interpreter | None,
        readable: Sequence[Path] = (),
    ) -> str:
        """After trouble or damage, start again from the first step: uv takes half an installation for a whole one.

        Raises ToolFailed only where a package is at fault.
        """

        def attempt() -> str:
            return "".join(self._attempt(self._command(argv, scratch, interpreter, readable)) for argv in steps)

        try:
            return attempt()
        except Damaged as damage:
            return self._with_new_copies(attempt, damage, interpreter)
        except MachineError:
            if self.offline:
                raise
        if self.activity.cancel.wait(_PAUSE):
            raise Cancelled
        return attempt()

    def forget(self, names: Sequence[str]) -> None:
        """Drop these packages from uv's cache; with no names, all of it."""
        for name in names:
            uv_cache.drop_package(self.cache, name)
        if not names:
            with self.cache.scratch() as scratch:  # uv waits for its other users
                self._attempt(self._command([str(self.uv_path), "cache", "clean"], scratch, None, ()))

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

    def _command(
        self, argv: Sequence[str], scratch: Path, interpreter: Interpreter | None, readable: Sequence[Path]
    ) -> Command:
        inside = self.sandbox.inside(scratch)
        passed = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        if (netrc := Path.home() / ".netrc").is_file():
            passed.setdefault("NETRC", str(netrc))
        view = View(
            scratch,
            readable=[
                self.uv_path,
                self.cache.wheels,
                *readable,
                *([interpreter.prefix] if interpreter else []),
                *(Path(value) for value in passed.values() if value.startswith("/")),
                *self._local_indexes(),
            ],
            writable=[self.cache.site],
            hidden=[self.cache.root],
            network=not self.offline,
        )
        env = passed | self._variables(inside) | uv_cache.configure(self.indexes, scratch, inside)
        return Command(argv, view, inside, env, nice=19 if self.activity.in_background else 0)

    def _attempt(self, command: Command) -> str:
        log = Capped()
        stage = "resolving" if "compile" in command.argv[:3] else "installing"
        words = iter([f"Still {stage}; that is given up after {_LONGEST[stage]:g} s."])

        def check(usage: Usage) -> str | None:
            if usage.seconds > _WORTH_A_WORD and (word := next(words, None)):
                self.activity.tell(Event("news", word))
            return "slow" if usage.seconds > _LONGEST[stage] else None

        ending = supervise(
            self.sandbox,
            command,
            output=lambda chunk, _: log.add(chunk),
            cancel=self.activity.cancel,
            check=check,
        )
        if ending.stopped:
            raise Stalled(f"It was still {stage} after {_LONGEST[stage]:g} s, and was given up.")
        output = self._scrub(log.text())
        if ending.code == 0:
            return output
        raise disk_is_full() if self.cache.is_full() else understand(ending.code, output, self.offline)

    def _variables(self, inside: Path) -> dict[str, str]:
        return {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "HOME": str(inside),
            "TMPDIR": str(inside),
            "LANG": "C.UTF-8",
            "NO_COLOR": "1",
            "UV_NO_WRAP": "1",
            "UV_NO_PROGRESS": "1",
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_LINK_MODE": "hardlink",
            "UV_OFFLINE": str(int(self.offline)),
            "UV_CACHE_DIR": str(self.cache.uv),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_CACHE_DIR": str(self.cache.pip),
            "PIP_INDEX_URL": self.indexes.urls[0],
            "PIP_EXTRA_INDEX_URL": " ".join(self.indexes.urls[1:]),
        }

    def _local_indexes(self) -> list[Path]:
        """With their parents, since a page's links often lead to a folder beside the index."""
        folders = [Path(unquote(urlsplit(url).path)) for url in self.indexes.urls if url.startswith("file:")]
        return [each if each.parent in (Path.home(), Path("/tmp")) else each.parent for each in folders]

    def _scrub(self, text: str) -> str:
        text = self.indexes.conceal(plain(text))
        return text.replace(str(self.cache.root), "<cache>").replace(f"{Path.home()}/", "~/")
