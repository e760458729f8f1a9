"""Makes a catch of a lead: its factors, cold runs on both sides, the build at which it came, and a short script."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.choose_bug import Comparers
from firstbad.analysis.mixed_environments import with_build
from firstbad.analysis.stage import Stages
from firstbad.commands.hunt.compare import Divergence, ProgramComparer
from firstbad.commands.hunt.menu import Choice, Point
from firstbad.commands.hunt.programs import Programs
from firstbad.commands.hunt.sweep import Catch, Lead
from firstbad.commands.reduce.candidates import Bench
from firstbad.commands.reduce.draft import Draft
from firstbad.commands.reduce.original import Study
from firstbad.commands.reduce.search import Reduction
from firstbad.judging.criterion import BugCriterion
from firstbad.model.build import Build
from firstbad.model.records import Verdict
from firstbad.model.run import Run, RunSpec
from firstbad.runner.runner import Runner
from firstbad.search.edges import NEWER, OLDER
from firstbad.search.reduce import reduce

_MOST_CONTRASTS = 3
# With the warm runs before them, a program that fails half the time anywhere gets through once in 1,024.
_COLD_RUNS = 3


def isolate(
    seen: Divergence, others: Iterable[Point], arena: ProgramComparer, programs: Programs, passes: Iterable[Point]
) -> tuple[Divergence, list[Choice]] | None:
    """None if it does not show a second time. `others` are programs that showed it too, and `passes` did not."""

    @cache
    def shown_at(point: Point | None) -> Divergence | None:
        return arena.look_for(seen, programs.at(point)) if point else None

    def needed(source: Point, fixed: Mapping[int, int], like: Point | None) -> dict[int, int]:
        """The fewest of the values of `source` that bring the difference into a program like another."""

        def point_with(choices: Iterable[Choice]) -> Point | None:
            return programs.menu.complete({**fixed, **dict(choices)}, like)

        start = point_with([])
        assert start
        differing = [(factor, value) for factor, value in enumerate(source) if value != start[factor]]
        return dict(_fewest(differing, lambda choices: bool(shown_at(point_with(choices)))))

    def deciding(values: Mapping[int, int], fixed: Mapping[int, int], like: Point) -> dict[int, int]:
        """Those without which the program passes. Another may be needed only to get past an earlier error."""

        def passes_without(factor: int) -> bool:
            rest = {other: value for other, value in values.items() if other != factor}
            point = programs.menu.complete({**fixed, **rest}, like)
            return bool(point and arena.is_clear_of(seen, programs.at(point)))

        return {factor: value for factor, value in values.items() if passes_without(factor)}

    point = seen.program.point
    assert point
    shared = dict(set(enumerate(point)).intersection(*map(enumerate, others)))
    if (simpler := programs.menu.complete(shared)) and simpler != point and shown_at(simpler):
        point = simpler
    factors = needed(point, {}, None)
    plainest = programs.menu.complete(factors)
    if not plainest or not (divergence := shown_at(plainest)):
        return None
    # A plain value can be needed too. That shows only beside a program that has the rest, and passes.
    contrasts = list(passes)
    for _ in range(_MOST_CONTRASTS):
        contrasts = [each for each in contrasts if factors.items() <= set(enumerate(each))]
        if not contrasts:
            break
        nearest = min(contrasts, key=lambda each: sum(a != b for a, b in zip(each, plainest, strict=True)))
        contrasts.remove(nearest)
        factors |= deciding(needed(plainest, factors, nearest), factors, nearest)
    return divergence, sorted(factors.items())


def _fewest(choices: list[Choice], shows: Callable[[Iterable[Choice]], bool]) -> list[Choice]:
    return [] if shows([]) else reduce(choices, shows)


class Examiner:
    def __init__(self, arena: ProgramComparer, programs: Programs, runner: Runner, is_quick: bool) -> None:
        self.verdicts: dict[Run, Verdict] = {}
        self._arena = arena
        self._programs = programs
        self._runner = runner
        self._unlogged = runner.unlogged()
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

        def shows(run: Run) -> bool:
            return bool(run.outcome.signature and seen.is_shown_by(run.outcome.signature))

        bad = self._series(on_bad, shows)
        good = bad and self._series(on_good, lambda run: run.passed)
        if not good:
            return None
        self._enter(bad, "bad")
        self._enter(good, "good")
        return Catch(seen, factors, bad[0], good[0])

    def log_with_warnings(self, catch: Catch) -> str:
        """The good side's. Python hides a DeprecationWarning unless it points at the script."""
        spec = catch.good.spec
        env = {**dict(spec.cell.env), "PYTHONWARNINGS": "default"}
        loud = spec.in_cell(replace(spec.cell, env=tuple(sorted(env.items()))))
        return self._unlogged.run(loud).outcome.log

    def find_edge(self, catch: Catch, between: Sequence[Build], stages: Stages) -> None:
        """In the candidate's environment, so that only the package moves."""
        is_fix = catch.divergence.is_fix
        old, new = (catch.bad, catch.good) if is_fix else (catch.good, catch.bad)
        spec = replace(new.spec, script=new.spec.script.unported)
        inner = [BuildRuns(spec.in_cell(with_build(new.cell, build)), self._runner) for build in between]
        ends = [BuildRuns(run.spec, self._runner, [run]) for run in (old, new)]
        stage = stages.make("", [ends[0], *inner, ends[1]], BugCriterion.of_failure(catch.bad, "bad failure"))
        edge = stage.edge_from(0, NEWER) if is_fix else stage.edge_from(stage.newest, OLDER)
        self.verdicts |= {run: stage.criterion.verdict(run) for run in stage.tested().values()}
        assert edge.good is not None
        catch.edge = stage.builds[max(edge.bad, edge.good)]
        catch.unjudged_from = next((stage.builds[index] for index in sorted(edge.span())), None)

    def shrink(self, catch: Catch, comparers: Comparers, time_left: Callable[[], float]) -> None:
        """Nearly any cut would move a seeded number, and a port could not be cut for both sides."""
        if catch.divergence.is_changed_value or catch.divergence.is_ported:
            return
        criterion, draft = BugCriterion.of_failure(catch.bad, "bad failure"), Draft.of(catch.divergence.script.text)
        if not (subject := Study(draft, criterion, catch.bad, catch.good, self._unlogged, comparers).subject(False)):
            return
        imports = self._arena.baseline.warm
        bench = Bench(subject, self._unlogged, may_warm=bool(imports), imports=imports)
        reduction = Reduction(subject, bench, True, time_left, lambda _: None)
        try:
            reduction.shrink_script()
        finally:  # whatever has been proved holds, even if the time ran out
            proof = reduction.proof
            if proof.on_good and proof.on_bad is not catch.bad:
                catch.reduced, catch.bad, catch.good = proof.candidate.draft.text, proof.on_bad, proof.on_good
                self._enter([catch.bad], "bad")
                self._enter([catch.good], "good")

    def _cold(self, side: RunSpec, seen: Divergence) -> RunSpec:
        rounds = side.port_rounds if seen.is_ported else 0
        return replace(side, script=seen.script, settings=replace(side.settings, watch=()), warm=(), port_rounds=rounds)

    def _series(self, spec: RunSpec, holds: Callable[[Run], bool]) -> list[Run]:
        """Empty unless it holds for every one."""
        runs = [self._unlogged.run(spec)]
        while holds(runs[-1]) and len(runs) < (1 if self._is_quick else _COLD_RUNS):
            runs.append(self._unlogged.repeat(runs[0]))
        return runs if holds(runs[-1]) else []

    def _enter(self, runs: Sequence[Run], verdict: Verdict) -> None:
        for run in runs:
            self.verdicts[run] = verdict
            self._runner.log.enter(run, "test" if run is runs[0] else "repeat")
