"""The search for a smaller script. It uses cheap runs, and regularly verifies its result cold on both builds."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from firstbad import activity
from firstbad.commands.reduce.apply_edits import apply_edits
from firstbad.commands.reduce.candidates import Candidate, CandidateRuns
from firstbad.commands.reduce.proposals import Proposal, Proposer
from firstbad.commands.reduce.script_tree import script_size
from firstbad.model.events import Event
from firstbad.model.python import parse_leniently
from firstbad.model.run import Run
from firstbad.repro.imports import requirement_name
from firstbad.repro.syntax import imported_modules

_STEPS_BETWEEN_VERIFYING = 15
_TIMES_SLOWER, _SLACK = 2, 5.0  # a smaller script that is this much slower is rejected
_MOST_SETTINGS_TESTED = 12


@dataclass(frozen=True)
class VerifiedScript:
    """A candidate, with the cold runs in which it shows the bug on the bad build and not on the good one."""

    candidate: Candidate
    on_bad: Run
    on_good: Run | None


class Reduction:
    """Shrinks one script. At any moment, `verified` holds the smallest version that cold runs have confirmed."""

    def __init__(
        self, runs: CandidateRuns, is_quick: bool, time_left: Callable[[], float], reports_progress: bool = True
    ) -> None:
        original = runs.original
        first = apply_edits(original.tree, []) or original.tree
        on_good = original.good.first if original.good else None
        self.verified = VerifiedScript(Candidate(first), original.bad.first, on_good)
        self.needs: dict[str, Run] = {}  # each setting, with the cold run that lacks it
        self.ran_out_of_time = False
        self.cheap_run_disagreed = False
        self.original = original
        self.runs = runs
        self._is_quick = is_quick
        self._time_left = time_left
        self._reports_progress = reports_progress
        self._uses_cheap_runs = runs.has_cheap_runs
        self._runs_good_each_step = bool(original.good) and original.is_own_check  # else only when verifying
        self._restart_from_verified()

    def shrink(self) -> None:
        """Shrink the script, drop the requirements that it does not need, and test which settings the bug needs."""
        self.shrink_script()
        self._drop_requirements()
        while not self._is_quick and not self._confirm_needed_settings():
            self._cut_until_done()

    def shrink_script(self) -> None:
        """Shrink only the code. Cheap runs are used if the unchanged script shows the bug in one."""
        if self._uses_cheap_runs and self._has_time():
            run = self.runs.on_bad(self.verified.candidate, cheap=True)
            if self.runs.verdict(run) != "bad":
                self._uses_cheap_runs, self.cheap_run_disagreed = False, True
        self._cut_until_done()

    def _restart_from_verified(self) -> None:
        self._proposer = Proposer(self.verified.candidate.tree, self.original.trace, self.original.limits)
        self._seconds = self.verified.on_bad.outcome.seconds  # the run time of the best script so far

    def _cut_until_done(self) -> None:
        """Try cuts until none is left or the time runs out, and verify the best script every few steps."""
        while True:
            is_finished = not all(self._try_next_cut() for _ in range(_STEPS_BETWEEN_VERIFYING))
            if self._verify_best() and is_finished:
                return

    def _try_next_cut(self) -> bool:
        """Run the next proposal, and accept or reject it. Return False if there is none, or no time for it."""
        proposal = self._proposer.propose(retries_failures=not self._is_quick)
        if not proposal or not self._has_time():
            return False
        candidate = replace(self.verified.candidate, tree=proposal.tree)
        run = self.runs.on_bad(candidate, cheap=self._uses_cheap_runs)
        if self._is_acceptable(run) and (not self._runs_good_each_step or self._works_on_good_build(candidate)):
            self._accept(proposal)
            self._seconds = run.outcome.seconds
            if not self._uses_cheap_runs and (self._runs_good_each_step or not self.original.good):
                self._verify_best()  # this reuses the runs just made
        else:
            rejected = self.runs.on_good(candidate) if self._is_acceptable(run) else run
            is_broken = rejected and rejected.outcome.status == "fail" and self.runs.verdict(rejected) == "unknown"
            self._proposer.reject(proposal, str(rejected.failure) if rejected and is_broken else "")
        return True

    def _accept(self, proposal: Proposal) -> None:
        before, after = (script_size(tree.text).lines for tree in (self._proposer.tree, proposal.tree))
        self._proposer.accept(proposal)
        if after < before and self._reports_progress:
            activity.report_progress(Event("news", f"Lines left: {after}."))

    def _verify_best(self) -> bool:
        """Return whether cold runs confirm the best script. If not, go back, and check each later cut more fully."""
        candidate = replace(self.verified.candidate, tree=self._proposer.tree)
        if candidate == self.verified.candidate or self._keep_if_verified(candidate):
            return True
        if self.runs.verdict(self.runs.on_bad(candidate)) == "bad":
            self._runs_good_each_step = True
        else:
            self._uses_cheap_runs, self.cheap_run_disagreed = False, True
        self._restart_from_verified()
        return False

    def _keep_if_verified(self, candidate: Candidate) -> bool:
        """Make a candidate the result if cold runs show the bug on the bad build only. Return whether they do."""
        run = self.runs.on_bad(candidate)
        if self.runs.verdict(run) != "bad" or not self._works_on_good_build(candidate):
            return False
        self.verified, self.needs = VerifiedScript(candidate, run, self.runs.on_good(candidate)), {}
        return True

    def _drop_requirements(self) -> None:
        """Try without the requirements that are not imported: all at once, then singly. Each takes an environment."""
        cell = self.original.bad.spec.cell
        imported = map(canonicalize_name, imported_modules(parse_leniently(self._proposer.tree.text)))
        names = {requirement_name(each) for each in cell.requirements} - {cell.builds[0].package, *imported}
        for group in [names, *({name} for name in sorted(names))]:
            candidate = self.verified.candidate
            if not group <= candidate.without and self._has_time():
                self._keep_if_verified(replace(candidate, without=candidate.without | group))

    def _confirm_needed_settings(self) -> bool:
        """Run the script without each setting in turn. Return False if one can be removed after all, and remove it."""
        proposals = self._proposer.without_each_setting()
        for setting, proposal in proposals.items() if len(proposals) <= _MOST_SETTINGS_TESTED else ():
            if not self._has_time():
                break
            candidate = replace(self.verified.candidate, tree=proposal.tree)
            run = self.runs.on_bad(candidate)
            if self.runs.verdict(run) != "bad":
                self.needs[setting] = run
            elif not _is_much_slower(run, self.verified.on_bad.outcome.seconds) and self._keep_if_verified(candidate):
                self._accept(proposal)
                return False
        return True

    def _is_acceptable(self, run: Run) -> bool:
        """Whether a run shows the bug, and is not much slower than the best script so far."""
        return self.runs.verdict(run) == "bad" and not _is_much_slower(run, self._seconds)

    def _works_on_good_build(self, candidate: Candidate) -> bool:
        """Whether a candidate is free of the bug on the good build. It is true if there is no good build."""
        run = self.runs.on_good(candidate)
        return not run or self.runs.verdict(run) == "good"

    def _has_time(self) -> bool:
        """Whether there is time to try one more cut, and then to verify the best script."""
        verifying = sum(run.outcome.seconds for run in (self.verified.on_bad, self.verified.on_good) if run)
        self.ran_out_of_time |= self._time_left() < _TIMES_SLOWER * (self._seconds + verifying) * self.original.tries
        return not self.ran_out_of_time


def _is_much_slower(run: Run, seconds: float) -> bool:
    return run.outcome.status != "timeout" and run.outcome.seconds > _TIMES_SLOWER * seconds + _SLACK
