"""Retries a failed run with ports and repairs, for as long as they help."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from firstbad.judging.bugs import Bug
from firstbad.judging.same_bug import same_bug
from firstbad.model.records import MissingName
from firstbad.model.run import Run, RunSpec
from firstbad.model.script import Script
from firstbad.porting.porter import Porter
from firstbad.runner.controls import Controls
from firstbad.runner.repairs import Repairs

_MOST_REPAIRS = 10


@dataclass(frozen=True)
class Attempts:
    """All the runs that were made for one spec. `kept` is the one that counts."""

    kept: Run
    # The last run before the script was ported, or else the first that had an environment. It may be `kept` itself.
    unrepaired: Run
    all_runs: list[Run]  # all of them, in order
    controls: list[Run]
    absence: MissingName | None = None  # the missing name that makes `kept` fail


class Retries:
    """Makes the attempts for one spec."""

    def __init__(
        self, first_run: Callable[[RunSpec], Run], porter: Porter, repairs: Repairs, controls: Controls
    ) -> None:
        self._first_run = first_run
        self._porter = porter
        self._repairs = repairs
        self._controls = controls
        self._made: list[Run] = []
        self._control_runs: list[Run] = []

    def run(self, spec: RunSpec, bug: Bug | None) -> Attempts:
        """Run the spec, then port or repair it until it passes, shows `bug`, or nothing more helps."""
        kept = unrepaired = self._run_if_buildable(spec, spec.may_repair)
        while not _shows_bug(bug, kept):
            # The run may have been made for another spec, which allowed more or less than this one.
            current = replace(spec, script=kept.spec.script, cell=kept.cell)
            better = self._try_port(kept, current)
            if better and not current.script.port:
                unrepaired = kept
            if not better and spec.may_repair:
                better = self._try_repairs_and_control(kept, current, is_unrelated_failure=bug is not None)
            if not better:
                break
            kept = better
        port_result = self._porter.port(kept) if _may_port(spec, kept) and not _shows_bug(bug, kept) else None
        absence = port_result if isinstance(port_result, MissingName) else None
        with_fault = self._controls.with_environment_fault
        made = list(map(with_fault, self._made))
        return Attempts(with_fault(kept), with_fault(unrepaired), made, self._control_runs, absence)

    def _run_if_buildable(self, spec: RunSpec, may_repair: bool) -> Run:
        """Run the spec. If its environment cannot be built, run the first repaired cell that can be."""
        first, cell = self._first_run(spec), spec.cell
        self._made.append(first)
        if not may_repair or not first.install_problem:
            return first
        for candidate in self._repairs.for_unbuildable(cell, first.install_problem):
            if len(self._made) > _MOST_REPAIRS:
                break
            # Once one sdist is replaced by a wheel, another sdist may fail to build.
            run = self._run_if_buildable(spec.with_cell(candidate), candidate.wheels_only != cell.wheels_only)
            if not run.install_problem:
                return run
        return first

    def _try_port(self, run: Run, spec: RunSpec) -> Run | None:
        """Return the run of the ported script, unless that fails as before."""
        script = self._porter.port(run) if _may_port(spec, run) else None
        if not isinstance(script, Script):
            return None
        ported = self._run_if_buildable(replace(spec, script=script), may_repair=False)
        return None if ported.outcome.signature and _is_same_error(run, ported) else ported

    def _try_repairs_and_control(self, run: Run, spec: RunSpec, is_unrelated_failure: bool) -> Run | None:
        """Try the repairs. If a known-good script fails in the same way, try those that would otherwise hide a bug."""
        better = self._try_repairs(run, spec, is_unrelated_failure)
        if not better and not is_unrelated_failure and (control := self._controls.check(run)):
            self._control_runs.append(control)
            if self._controls.with_environment_fault(run).outcome.is_blocked_by_setup:
                return self._try_repairs(run, spec, is_unrelated_failure=True)
        return better

    def _try_repairs(self, run: Run, spec: RunSpec, is_unrelated_failure: bool) -> Run | None:
        """Return the run of the first repair under which this failure is gone."""
        failure = run.outcome.signature
        if run.outcome.status != "fail" or not failure:
            return None
        for candidate in self._repairs.for_failure(run, is_unrelated_failure):
            if len(self._made) > _MOST_REPAIRS:
                break
            repaired = self._run_if_buildable(spec.with_cell(candidate), may_repair=True)
            if repaired.install_problem:
                continue
            persists = repaired.outcome.signature and same_bug(failure, repaired.outcome.signature)
            # Two missing files give the same signature, so a changed log counts as progress.
            is_next_file = candidate.files != run.cell.files and repaired.outcome.log != run.outcome.log
            if is_next_file or not persists:
                return repaired
            # A package that was added may need a repair of its own before it loads.
            has_more = candidate.requirements != run.cell.requirements
            if has_more and (further := self._try_repairs(repaired, spec, is_unrelated_failure)):
                return further
        return None


def _shows_bug(bug: Bug | None, run: Run) -> bool:
    return bug is not None and bug.verdict(run.outcome) == "bad"


def _may_port(spec: RunSpec, run: Run) -> bool:
    """Whether the run's script has been ported fewer times than the spec allows."""
    port = run.spec.script.port
    return (port.rounds if port else 0) < spec.port_rounds


def _is_same_error(one: Run, other: Run) -> bool:
    """Whether two runs failed in exactly the same words. Going from one missing name to the next is progress."""
    return str(one.failure) == str(other.failure) and same_bug(one.failure, other.failure)
