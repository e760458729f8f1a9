"""Describes one run so that any machine can make it, and decides which stored outcomes it may reuse."""

import re
from dataclasses import dataclass, fields
from typing import NamedTuple, Protocol

from firstbad.envs.environment import EnvironmentSpec
from firstbad.envs.likely_imports import imports_in
from firstbad.execution.missing_names import may_lack_optional_module
from firstbad.judging.noise import strip_decoration
from firstbad.judging.tracebacks import without_source
from firstbad.model.lock import Lock
from firstbad.model.outcome import Outcome
from firstbad.model.parts import EVERYTHING, PartChoice
from firstbad.model.profile import FailurePatterns
from firstbad.model.record import digest
from firstbad.model.run import EarlyPassPoint, RunSettings
from firstbad.model.script import Script

# These fields are not in a job's key: they only label the run, place it, or ask for more to be recorded.
# The script's `files` are in the key by their content instead.
_NOT_IN_KEY = {
    "label",
    "needs_private_network",
    "memory_gb",
    "trace",
    "files",
    "under_test",
    "progress_files",
    "milestone",
    "idle_limit",
    "parts",
    "framework_modules",
    "full_install",
}
# These only decide when a run is stopped, as `milestone` does. They are not in the key, and `could_give` checks them.
_LIMITS = ("timeout", "pass_after", "expect", "memory_limit", "process_limit")
# Version 1 of the store has these in every key. Any other field counts once it leaves its default.
_IN_EVERY_KEY = {"installer", "args", "watch", "seed", "network", "env", "home_files", "timed"}


class WarmSetup(NamedTuple):
    """What a fork server prepares once for all its warm runs."""

    imports: tuple[str, ...]  # statements, each of one module
    service: str = ""  # code that starts something for the scripts to use
    variables: tuple[tuple[str, str], ...] = ()  # environment variables that tell the scripts where the service is


@dataclass(frozen=True)
class Job:
    """A run spec with its cell resolved to a lock and its profiles applied."""

    label: str
    lock: Lock
    script: Script
    settings: RunSettings
    failures: FailurePatterns
    env: dict[str, str]
    home_files: dict[str, str]
    timed: str = ""
    by_line: bool = False
    trace: str | None = None  # a distribution whose executed functions are wanted
    needs_private_network: bool = False
    memory_gb: float = 0
    under_test: tuple[str, ...] = ()  # the distributions of the cell's builds
    milestone: EarlyPassPoint | None = None  # the point at which a healthy run is stopped early as a pass
    idle_limit: float | None = None  # after this many seconds in which nothing moves, the run has timed out
    progress_files: tuple[str, ...] = ()
    covered: bool = False  # whether to record which lines of the script ran
    operands: tuple[str, ...] = ()
    warm: WarmSetup | None = None
    parts: PartChoice = EVERYTHING
    framework_modules: tuple[str, ...] = ()  # those of the installed frameworks, which a library may import lazily
    gpus: tuple[str, ...] = ()  # a description of each GPU that the run gets

    @property
    def key(self) -> str:
        """The key of the job's outcomes in the store: a hash of every field that can change what the script does."""
        parts = _key_fields(self) | _key_fields(self.settings)
        del parts["lock"], parts["script"], parts["settings"]
        failures = self.failures.model_dump(exclude={"preambles", "timeout_lines", "lacks"})  # see `could_give`
        parts |= {"code": self.script.content_hash, "test": self.script.test, "failures": failures}
        if self.script.selected:
            parts["selected"] = self.script.selected
        return digest(self.lock.id, parts)

    @property
    def environment(self) -> EnvironmentSpec:
        imports = (*imports_in(self.script.code), *self.framework_modules)
        return EnvironmentSpec(self.lock, self.settings.installer, self.label, self.parts, imports)

    @property
    def limits(self) -> str:
        """A hash of the settings that decide when the run is stopped."""
        limits = [getattr(self.settings, name) for name in _LIMITS]
        return digest(*limits, self.idle_limit) if self.idle_limit else digest(*limits)

    def could_give(self, outcome: Outcome) -> bool:
        """Whether running this job could have given `outcome`, which came from a job with the same key."""
        settings = self.settings
        if self.trace and outcome.executed is None:
            return False
        if outcome.is_partial and not self.parts.optional:
            return False
        if self._is_outdated(outcome) or self.would_end_sooner(outcome) or self.internal_timeout_in(outcome):
            return False
        if outcome.ended_early and not self._reached_early_pass_point(outcome):
            return False
        if outcome.limits:
            return outcome.limits == self.limits
        in_time = outcome.seconds <= min(settings.timeout, settings.pass_after or settings.timeout)
        return in_time and outcome.peak_memory <= (settings.memory_limit or outcome.peak_memory)

    def would_end_sooner(self, outcome: Outcome) -> bool:
        """Whether `outcome` is a time-out that this job would have stopped earlier and counted as a pass."""
        return outcome.status == "timeout" and self._reached_early_pass_point(outcome)

    def _reached_early_pass_point(self, outcome: Outcome) -> bool:
        return self.milestone is not None and self.milestone.is_reached(outcome.seconds, outcome.steps)

    def internal_timeout_in(self, outcome: Outcome) -> str | None:
        """Return the words in which a package says that it gave up waiting for one of its own parts, if it did."""
        parts = [outcome, *(outcome.cases or {}).values()]
        text = "\n".join(f"{part.signature or ''}\n{part.traceback}\n{part.log}" for part in parts)
        # Most logs match nothing, and are spared the slower removal of the source lines that tracebacks quote.
        patterns = [pattern for pattern in self.failures.timeout_lines if re.search(pattern, text, re.M)]
        matches = (re.search(pattern, without_source(strip_decoration(text)), re.M) for pattern in patterns)
        return next((match[0] for match in matches if match), None)

    def preambles_in(self, log: str) -> list[str]:
        """Return those of the profiles' `preambles` that occur in `log`. They match text before the real error."""
        return [pattern for pattern in self.failures.preambles if re.search(pattern, log)]

    def _is_outdated(self, outcome: Outcome) -> bool:
        """Whether `outcome` was stored by an older firstbad or profile, and lacks something that is needed now."""
        lacks_checksum = not outcome.left_out and "\n[firstbad: " in outcome.stdout
        lacks_guarded = outcome.guarded is None and may_lack_optional_module(outcome.signature, outcome.log)
        has_new_preamble = outcome.failed and outcome.preambles != self.preambles_in(outcome.log)
        return lacks_checksum or lacks_guarded or has_new_preamble


def _key_fields(holder: Job | RunSettings) -> dict[str, object]:
    counted = {}
    for each in fields(holder):
        value = getattr(holder, each.name)
        is_relevant = each.name not in _NOT_IN_KEY and each.name not in _LIMITS
        if is_relevant and (each.name in _IN_EVERY_KEY or value != each.default):
            counted[each.name] = value
    return counted


class PartsTouched(Exception):
    """A run tried to use optional parts that its environment lacks, so it does not count."""

    def __init__(self, names: set[str]) -> None:
        super().__init__(names)
        self.names = names


class Executor(Protocol):
    @property
    def slots(self) -> int:
        """The number of jobs that can usefully run at once."""

    def fetch_ahead(self, job: Job) -> None:
        """Start to download the large wheels of a job whose lock has only its builds so far, and return at once."""

    def prepare(self, job: Job) -> None:
        """Install the environment of a job that may be run soon, at low priority."""

    def run(self, job: Job) -> Outcome:
        """Run `job` and return its outcome. Raise Unbuildable if its environment cannot be installed."""

    def shell(self, job: Job, argv: list[str]) -> int:
        """Run `argv` on the user's terminal, in the sandbox that the job would get. Return its exit status."""

    def close(self) -> None: ...
