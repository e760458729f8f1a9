"""What every workflow starts and ends with."""

import errno
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from packaging.requirements import Requirement

from firstbad import __version__
from firstbad.envs.budget import Budget
from firstbad.envs.planning import Planner
from firstbad.host.addresses import configured_indexes
from firstbad.host.assembly import open_host
from firstbad.judging.bugs import AnyFailure, Bug
from firstbad.judging.outputs import Comparer
from firstbad.judging.values import Tolerance
from firstbad.machine import Machine
from firstbad.model.errors import InputError, MachineError
from firstbad.model.events import Listener
from firstbad.model.findings import Finding, Verdict
from firstbad.model.options import HostOptions, Options
from firstbad.model.redaction import redact
from firstbad.repro import loading as script
from firstbad.repro.loading import Repro
from firstbad.repro.subject import subject_of
from firstbad.running.assembly import local_executor
from firstbad.running.job import Executor
from firstbad.sources.assembly import finder_for
from firstbad.sources.finder import Finder
from firstbad.workflows import evidence
from firstbad.workflows.lab import Lab, Trial

F = TypeVar("F", bound=Finding)


class Session:
    def __init__(self, machine: Machine, lab: Lab) -> None:
        self.machine = machine
        self.lab = lab
        self.note = machine.note
        self._finders: dict[str, Finder] = {}

    def load(self, path: str | Path) -> Repro:
        """A script, or one test of a pytest file, given as FILE::TEST."""
        file, _, test = str(path).partition("::")
        options, profiles = self.machine.options, self.machine.profiles
        if test:
            return self.admit(script.load_tests(Path(file), options, profiles, test))
        return self.admit(script.load(Path(file), options, profiles))

    def admit(self, repro: Repro) -> Repro:
        """Pass on what was assumed about `repro`, and refuse it if it needs a package that does not exist."""
        for note in repro.notes:
            self.note(note)
        for requirement in map(Requirement, repro.requirements):
            exempt = requirement.url or requirement.marker or requirement.name in repro.options.without
            if exempt or requirement.name == self.subject(repro) or self.machine.catalogue.has(requirement.name):
                continue
            how = "imports" if requirement.name in repro.guessed else "needs"
            raise InputError(
                f"{repro.name} {how} {requirement.name}, and the index has no package of that name.",
                "List the right names under `dependencies` in a `# /// script` block, or check --index-url.",
            )
        return repro

    def package(self, repro: Repro) -> str:
        """The package under test."""
        if subject := self.subject(repro):
            if len(repro.own) > 1 and not repro.options.package:
                self.note(f"The package under test is taken to be {subject}; --package chooses another.")
            return subject
        found = f"needs {', '.join(repro.own)}" if repro.own else "needs no package"
        raise InputError(f"{repro.name} {found}, so which one to test is not clear.", "Name it with --package.")

    def subject(self, repro: Repro) -> str | None:
        """The package under test, if that is clear."""
        return subject_of(repro, self.machine.profiles)

    def finder(self, package: str) -> Finder:
        return self._finders.setdefault(
            package, finder_for(package, self.machine.host, self.machine.profiles, self.machine.options, self.note)
        )

    def planner(self, repro: Repro) -> Planner:
        return Planner(repro, self.machine.profiles, self.machine.catalogue, self.machine.interpreters, self.note)

    def comparer(self, repro: Repro, versions: Sequence[str]) -> Comparer:
        return Comparer(Tolerance(repro.options.rtol, repro.options.atol), self.machine.cache.values, versions)

    def finish(
        self,
        finding: F,
        arguments: Sequence[str],
        bug: Bug | None = None,
        verdict: Callable[[Trial], Verdict] | None = None,
    ) -> F:
        """Add the runs, in the lab's order, and all else that findings have in common."""
        judge = bug or AnyFailure()
        trials = list(self.lab.trials)
        verdict = verdict or (lambda trial: judge.verdict(trial.outcome))
        finding.runs = [evidence.run_of(self.machine, trial, verdict(trial)) for trial in trials]
        kept = [trial for trial in trials if trial.purpose == "test"]
        finding.repairs = list(dict.fromkeys(f"{t.cell.label}: {each}" for t in kept for each in t.cell.repairs))
        kinds = {trial.outcome.isolation for trial in trials} - {""}
        finding.isolation = "none" if "none" in kinds else ", ".join(sorted(kinds))
        if "none" in kinds:
            self.note("Runs were not isolated: they could reach the network and your files. See docs/isolation.md.")
        from_locks = (note for trial in kept if trial.lock for note in trial.lock.notes)
        finding.notes = [redact(note) for note in dict.fromkeys([*finding.notes, *self.machine.notes, *from_locks])]
        finding.repeat = evidence.command_line([finding.command, *arguments], self.machine.options)
        finding.created = datetime.now(UTC).isoformat(timespec="seconds")
        finding.firstbad = __version__
        return finding

    def positions(self) -> dict[Trial, int]:
        """Where each trial will stand among the finding's runs."""
        return {trial: position for position, trial in enumerate(self.lab.trials)}


@contextmanager
def open_session(options: Options | None, listener: Listener | None) -> Iterator[Session]:
    options = options or Options()
    with (
        machine_errors(),
        open_host(options.part(HostOptions), configured_indexes(options.index_url), listener) as host,
    ):
        machine = Machine(options, host)
        with machine.cache.using("commands"):
            lab = Lab(machine, _executor(machine))
            try:
                yield Session(machine, lab)
            finally:
                lab.close()
        if machine.options.cache_limit is not None or not all(trial.cached for trial in lab.trials):
            machine.cancel.clear()
            Budget(host.cache, options.cache_limit).enforce(alone=True)


@contextmanager
def machine_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            hint = "Free some space or run `firstbad cache prune`, then give the same command to resume."
            raise MachineError("The disk is full.", hint) from None
        raise MachineError(f"The system refused: {redact(str(error))}.", "Mend that, then resume.") from None


def _executor(machine: Machine) -> Executor:
    host = machine.host
    local = local_executor(host, machine.environments)
    if not machine.options.cluster:
        return local
    from firstbad.running.cluster import ClusterExecutor

    return ClusterExecutor(
        host.options, machine.options.wheels_only, host.indexes, host.cache, host.wheels, host.activity, local
    )
