"""The search for a smaller script. Cheap runs steer it, and cold runs on both builds prove its steps."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from packaging.utils import canonicalize_name

from firstbad.commands.reduce.apply_edits import edited
from firstbad.commands.reduce.candidates import Bench, Candidate
from firstbad.commands.reduce.draft import size_of
from firstbad.commands.reduce.original import Subject
from firstbad.commands.reduce.proposals import Proposal, Pruner
from firstbad.model.events import Event, Listener
from firstbad.model.python import parse_leniently
from firstbad.model.run import Run
from firstbad.repro.imports import name_of
from firstbad.repro.syntax import imported_modules

_RUNS_BETWEEN_PROOFS = 15
_TIMES_SLOWER, _SLACK = 2, 5.0  # beyond that, a smaller script is no better one
_MOST_NEEDS = 12


@dataclass(frozen=True)
class Proof:
    """A candidate, with the cold runs that bear it out."""

    candidate: Candidate
    on_bad: Run
    on_good: Run | None


class Reduction:
    def __init__(
        self, subject: Subject, bench: Bench, is_quick: bool, time_left: Callable[[], float], tell: Listener
    ) -> None:
        first = edited(subject.draft, []) or subject.draft
        self.proof = Proof(Candidate(first), subject.bad.first, subject.good.first if subject.good else None)
        self.needs: dict[str, Run] = {}  # each setting, with the cold run that lacks it
        self.ran_out_of_time = False
        self.guide_misled = False
        self._subject = subject
        self._bench = bench
        self._is_quick = is_quick
        self._time_left = time_left
        self._tell = tell
        self._is_guided = bench.has_guide
        self._asks_good = bool(subject.good) and subject.is_own_check  # at every step, and not only for a proof
        self._start_from_proof()

    def shrink(self) -> None:
        self.shrink_script()
        self._drop_requirements()
        while not self._is_quick and not self._find_needs():
            self._prune()

    def shrink_script(self) -> None:
        if self._is_guided and self._has_time():
            self._try_guide()
        self._prune()

    def _try_guide(self) -> None:
        run = self._bench.on_bad(self.proof.candidate, as_guide=True)
        if self._bench.verdict(run) != "bad":
            self._is_guided, self.guide_misled = False, True

    def _start_from_proof(self) -> None:
        self._pruner = Pruner(self.proof.candidate.draft, self._subject.trace, self._subject.bounds)
        self._seconds = self.proof.on_bad.outcome.seconds  # of the best so far

    def _prune(self) -> None:
        while True:
            is_finished = not all(self._step() for _ in range(_RUNS_BETWEEN_PROOFS))
            if self._prove() and is_finished:
                return

    def _step(self) -> bool:
        """False once there is nothing to try, or no time to."""
        proposal = self._pruner.propose()
        if not proposal and not self._is_quick and self._pruner.reconsider():
            proposal = self._pruner.propose()
        if not proposal or not self._has_time():
            return False
        candidate = replace(self.proof.candidate, draft=proposal.draft)
        run = self._bench.on_bad(candidate, as_guide=self._is_guided)
        if self._is_better(run) and (not self._asks_good or self._is_clear_on_good(candidate)):
            self._accept(proposal)
            self._seconds = run.outcome.seconds
            if not self._is_guided and (self._asks_good or not self._subject.good):
                self._prove()  # which takes no further run
        else:
            against = self._bench.on_good(candidate) if self._is_better(run) else run
            is_broken = against and against.outcome.status == "fail" and self._bench.verdict(against) == "unknown"
            self._pruner.reject(proposal, str(against.failure) if against and is_broken else "")
        return True

    def _accept(self, proposal: Proposal) -> None:
        before, after = (size_of(draft.text).lines for draft in (self._pruner.draft, proposal.draft))
        self._pruner.accept(proposal)
        if after < before:
            self._tell(Event("news", f"Lines left: {after}."))

    def _prove(self) -> bool:
        """Where the best so far does not stand, the search goes back, and from then on takes no such short cut."""
        candidate = replace(self.proof.candidate, draft=self._pruner.draft)
        if candidate == self.proof.candidate or self._adopt(candidate):
            return True
        if self._bench.verdict(self._bench.on_bad(candidate)) == "bad":
            self._asks_good = True
        else:
            self._is_guided, self.guide_misled = False, True
        self._start_from_proof()
        return False

    def _adopt(self, candidate: Candidate) -> bool:
        run = self._bench.on_bad(candidate)
        if self._bench.verdict(run) != "bad" or not self._is_clear_on_good(candidate):
            return False
        self.proof, self.needs = Proof(candidate, run, self._bench.on_good(candidate)), {}
        return True

    def _drop_requirements(self) -> None:
        """All at once, or else one by one. Each try takes a new environment."""
        cell = self._subject.bad.spec.cell
        imported = map(canonicalize_name, imported_modules(parse_leniently(self._pruner.draft.text)))
        names = {name_of(each) for each in cell.requirements} - {cell.builds[0].package, *imported}
        for group in [names, *({name} for name in sorted(names))]:
            candidate = self.proof.candidate
            if not group <= candidate.without and self._has_time():
                self._adopt(replace(candidate, without=candidate.without | group))

    def _find_needs(self) -> bool:
        """False if a setting could go after all, as one can that only suited another."""
        proposals = self._pruner.without_each_setting()
        for setting, proposal in proposals.items() if len(proposals) <= _MOST_NEEDS else ():
            if not self._has_time():
                break
            candidate = replace(self.proof.candidate, draft=proposal.draft)
            run = self._bench.on_bad(candidate)
            if self._bench.verdict(run) != "bad":
                self.needs[setting] = run
            elif not _is_slower(run, self.proof.on_bad.outcome.seconds) and self._adopt(candidate):
                self._accept(proposal)
                return False
        return True

    def _is_better(self, run: Run) -> bool:
        return self._bench.verdict(run) == "bad" and not _is_slower(run, self._seconds)

    def _is_clear_on_good(self, candidate: Candidate) -> bool:
        run = self._bench.on_good(candidate)
        return not run or self._bench.verdict(run) == "good"

    def _has_time(self) -> bool:
        """For one more try, and then for the proof of the best so far."""
        proving = sum(run.outcome.seconds for run in (self.proof.on_bad, self.proof.on_good) if run)
        self.ran_out_of_time |= self._time_left() < _TIMES_SLOWER * (self._seconds + proving) * self._subject.tries
        return not self.ran_out_of_time


def _is_slower(run: Run, seconds: float) -> bool:
    return run.outcome.status != "timeout" and run.outcome.seconds > _TIMES_SLOWER * seconds + _SLACK
