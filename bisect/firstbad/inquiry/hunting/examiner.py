"""Makes a catch of a lead: its factors, cold runs on both sides, the build at which it came, and a short script."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from firstbad.generating.programs import Programs
from firstbad.inquiry.choosing import Comparers
from firstbad.inquiry.holding import with_build
from firstbad.inquiry.hunting.arena import Arena, Divergence
from firstbad.inquiry.hunting.factors import isolate
from firstbad.inquiry.hunting.leads import Catch, Lead
from firstbad.inquiry.line import Lines
from firstbad.inquiry.question import Question
from firstbad.inquiry.reduction.bench import Bench
from firstbad.inquiry.reduction.reduction import Reduction
from firstbad.inquiry.reduction.study import Study
from firstbad.inquiry.specimen import Specimen
from firstbad.inquiry.tester import Tester
from firstbad.model.build import Build
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.findings import Verdict
from firstbad.search.edges import NEWER, OLDER
from firstbad.search.menu import Choice, Point
from firstbad.shrinking.draft import Draft

# With the warm runs before them, a program that fails half the time anywhere gets through once in 1,024.
_COLD_RUNS = 3


class Examiner:
    def __init__(self, arena: Arena, programs: Programs, tester: Tester, is_quick: bool) -> None:
        self.verdicts: dict[Trial, Verdict] = {}
        self._arena = arena
        self._programs = programs
        self._tester = tester
        self._aside = tester.off_the_record()
        self._is_quick = is_quick

    def confirm(self, lead: Lead, passes: Sequence[Point]) -> Catch | None:
        seen = lead.take_plainest()
        factors: list[Choice] = []
        if seen.program.point:
            others = filter(None, (each.program.point for each in lead.witnesses))
            if not (isolated := isolate(seen, others, self._arena, self._programs, passes)):
                return None
            seen, factors = isolated
        old, new = self._cold(self._arena.baseline, seen), self._cold(self._arena.candidate, seen)
        on_bad, on_good = (old, new) if seen.is_fix else (new, old)

        def shows(trial: Trial) -> bool:
            return bool(trial.outcome.signature and seen.is_shown_by(trial.outcome.signature))

        bad = self._series(on_bad, shows)
        good = bad and self._series(on_good, lambda trial: trial.passed)
        if not good:
            return None
        self._enter(bad, "bad")
        self._enter(good, "good")
        return Catch(seen, factors, bad[0], good[0])

    def log_with_warnings(self, catch: Catch) -> str:
        """The good side's. Python hides a DeprecationWarning unless it points at the script."""
        experiment = catch.good.experiment
        env = {**dict(experiment.cell.env), "PYTHONWARNINGS": "default"}
        loud = experiment.in_cell(replace(experiment.cell, env=tuple(sorted(env.items()))))
        return self._aside.test(loud).outcome.log

    def find_edge(self, catch: Catch, between: Sequence[Build], lines: Lines) -> None:
        """In the candidate's environment, so that only the package moves."""
        is_fix = catch.divergence.is_fix
        old, new = (catch.bad, catch.good) if is_fix else (catch.good, catch.bad)
        experiment = replace(new.experiment, script=new.experiment.script.unported)
        inner = [Specimen(experiment.in_cell(with_build(new.cell, build)), self._tester) for build in between]
        ends = [Specimen(trial.experiment, self._tester, [trial]) for trial in (old, new)]
        line = lines.make("", [ends[0], *inner, ends[1]], Question.of_failure(catch.bad, "bad failure"))
        edge = line.edge_from(0, NEWER) if is_fix else line.edge_from(line.newest, OLDER)
        self.verdicts |= {trial: line.question.verdict(trial) for trial in line.tested().values()}
        assert edge.good is not None
        catch.edge = line.builds[max(edge.bad, edge.good)]
        catch.unjudged_from = next((line.builds[index] for index in sorted(edge.span())), None)

    def shrink(self, catch: Catch, comparers: Comparers, time_left: Callable[[], float]) -> None:
        """Nearly any cut would move a seeded number, and a port could not be cut for both sides."""
        if catch.divergence.is_changed_value or catch.divergence.is_ported:
            return
        question, draft = Question.of_failure(catch.bad, "bad failure"), Draft.of(catch.divergence.script.text)
        if not (subject := Study(draft, question, catch.bad, catch.good, self._aside, comparers).subject(False)):
            return
        imports = self._arena.baseline.warm
        bench = Bench(subject, self._aside, may_warm=bool(imports), imports=imports)
        reduction = Reduction(subject, bench, True, time_left, lambda _: None)
        try:
            reduction.shrink_script()
        finally:  # whatever has been proved holds, even if the time ran out
            proof = reduction.proof
            if proof.on_good and proof.on_bad is not catch.bad:
                catch.reduced, catch.bad, catch.good = proof.candidate.draft.text, proof.on_bad, proof.on_good
                self._enter([catch.bad], "bad")
                self._enter([catch.good], "good")

    def _cold(self, side: Experiment, seen: Divergence) -> Experiment:
        rounds = side.port_rounds if seen.is_ported else 0
        return replace(side, script=seen.script, settings=replace(side.settings, watch=()), warm=(), port_rounds=rounds)

    def _series(self, experiment: Experiment, holds: Callable[[Trial], bool]) -> list[Trial]:
        """Empty unless it holds for every one."""
        trials = [self._aside.test(experiment)]
        while holds(trials[-1]) and len(trials) < (1 if self._is_quick else _COLD_RUNS):
            trials.append(self._aside.again(trials[0]))
        return trials if holds(trials[-1]) else []

    def _enter(self, trials: Sequence[Trial], verdict: Verdict) -> None:
        for trial in trials:
            self.verdicts[trial] = verdict
            self._tester.ledger.enter(trial, "test" if trial is trials[0] else "repeat")
