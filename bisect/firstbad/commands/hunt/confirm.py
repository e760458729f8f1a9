"""Confirms a difference: finds the factors that it needs, repeats it in cold runs, bisects it and reduces it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.mixed_environments import releases_between, with_build
from firstbad.analysis.stage import Stages
from firstbad.builds.finder import Finder
from firstbad.commands.hunt.compare import BuildDifference, ProgramComparer
from firstbad.commands.hunt.factor_table import Choice, Point
from firstbad.commands.hunt.loop import ConfirmedDifference, DifferenceGroup
from firstbad.commands.hunt.prepare import HuntSetup
from firstbad.commands.hunt.programs import Programs
from firstbad.commands.reduce.candidates import CandidateRuns
from firstbad.commands.reduce.original import BadAndGood, OriginalAnalysis
from firstbad.commands.reduce.script_tree import ScriptTree
from firstbad.commands.reduce.search import Reduction
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.records import Verdict
from firstbad.model.run import Run, RunSpec
from firstbad.search.edges import NEWER, OLDER
from firstbad.search.reduce import reduce

_MOST_PASSES_COMPARED = 3
# Counting the warm runs before these, a program that fails half the time on both builds is confirmed once in 1,024.
_COLD_RUNS = 3


def find_needed_factors(
    seen: BuildDifference,
    others: Iterable[Point],
    comparer: ProgramComparer,
    programs: Programs,
    passes: Iterable[Point],
) -> tuple[BuildDifference, list[Choice]] | None:
    """Return the simplest program that shows a difference, with the values that it needs. None if it does not recur.

    `others` are more programs that showed it, and `passes` are programs that passed.
    """

    @cache
    def difference_at(point: Point | None) -> BuildDifference | None:
        return comparer.look_for(seen, programs.at(point)) if point else None

    def needed_values(source: Point, fixed: Mapping[int, int], like: Point | None) -> dict[int, int]:
        """Return the fewest values of `source` that make a program near `like` show the difference."""

        def point_with(choices: Iterable[Choice]) -> Point | None:
            return programs.table.complete({**fixed, **dict(choices)}, like)

        start = point_with([])
        assert start
        differing = [(factor, value) for factor, value in enumerate(source) if value != start[factor]]
        if difference_at(start):
            return {}
        return dict(reduce(differing, lambda choices: bool(difference_at(point_with(choices)))))

    def deciding_values(values: Mapping[int, int], fixed: Mapping[int, int], like: Point) -> dict[int, int]:
        """Keep the values without which the program passes. The others may only avoid an earlier error."""

        def passes_without(factor: int) -> bool:
            rest = {other: value for other, value in values.items() if other != factor}
            point = programs.table.complete({**fixed, **rest}, like)
            return bool(point and comparer.passes_despite(seen, programs.at(point)))

        return {factor: value for factor, value in values.items() if passes_without(factor)}

    point = seen.program.point
    assert point
    shared = dict(set(enumerate(point)).intersection(*map(enumerate, others)))
    if (simpler := programs.table.complete(shared)) and simpler != point and difference_at(simpler):
        point = simpler
    factors = needed_values(point, {}, None)
    simplest = programs.table.complete(factors)
    if not simplest or not (difference := difference_at(simplest)):
        return None
    # A default value can be needed too. That shows only against a passing program that has all the other needed values.
    similar_passes = list(passes)
    for _ in range(_MOST_PASSES_COMPARED):
        similar_passes = [each for each in similar_passes if factors.items() <= set(enumerate(each))]
        if not similar_passes:
            break
        nearest = min(similar_passes, key=lambda each: sum(a != b for a, b in zip(each, simplest, strict=True)))
        similar_passes.remove(nearest)
        factors |= deciding_values(needed_values(simplest, factors, nearest), factors, nearest)
    return difference, sorted(factors.items())


class Confirmer:
    """Makes the cold runs that a hunt's finding lists, and remembers their verdicts."""

    def __init__(self, request: Request, setup: HuntSetup) -> None:
        self.verdicts: dict[Run, Verdict] = {}
        self._request = request
        self._setup = setup
        self._unlogged = request.runner.unlogged()

    def confirm(self, group: DifferenceGroup, passes: Sequence[Point]) -> ConfirmedDifference | None:
        """Repeat the group's simplest untried program in cold runs on both builds. None unless every run agrees."""
        comparer, seen = self._setup.comparer, group.take_simplest()
        factors: list[Choice] = []
        if seen.program.point:
            others = filter(None, (each.program.point for each in group.untried))
            if not (isolated := find_needed_factors(seen, others, comparer, self._setup.programs, passes)):
                return None
            seen, factors = isolated
        old, new = _cold_spec(comparer.baseline, seen), _cold_spec(comparer.candidate, seen)
        on_bad, on_good = (old, new) if seen.is_fix else (new, old)

        def shows(run: Run) -> bool:
            return bool(run.outcome.signature and seen.is_shown_by(run.outcome.signature))

        bad = self._consistent_runs(on_bad, shows)
        good = bad and self._consistent_runs(on_good, lambda run: run.passed)
        if not good:
            return None
        self._log_runs(bad, "bad")
        self._log_runs(good, "good")
        confirmed = ConfirmedDifference(seen, factors, bad[0], good[0])
        if not seen.is_fix:
            confirmed.notice = self._setup.sources.find_notice(seen, bad[0], self._log_with_warnings(good[0]))
        return confirmed

    def _log_with_warnings(self, run: Run) -> str:
        """Rerun with warnings on, and return the log. Python hides a DeprecationWarning that points into a package."""
        spec = run.spec
        env = {**dict(spec.cell.env), "PYTHONWARNINGS": "default"}
        return self._unlogged.run(spec.with_cell(replace(spec.cell, env=tuple(sorted(env.items()))))).outcome.log

    def bisect(self, confirmed: ConfirmedDifference, finder: Finder) -> None:
        """Find the release where the difference starts. All run in the candidate's environment, so only it changes."""
        request, setup, is_fix = self._request, self._setup, confirmed.difference.is_fix
        locks = setup.old.resolved_lock, setup.new.resolved_lock
        between = releases_between(*locks, finder, setup.repro.settings.pre, request.profiles)
        old, new = (confirmed.bad, confirmed.good) if is_fix else (confirmed.good, confirmed.bad)
        spec = replace(new.spec, script=new.spec.script.unported)
        inner = [BuildRuns(spec.with_cell(with_build(new.cell, build)), request.runner) for build in between]
        ends = [BuildRuns(run.spec, request.runner, [run]) for run in (old, new)]
        criterion = BugCriterion.from_failure(confirmed.bad, "bad failure")
        stage = Stages(request, setup.repro).make("", [ends[0], *inner, ends[1]], criterion)
        edge = stage.edge_from(0, NEWER) if is_fix else stage.edge_from(stage.newest, OLDER)
        self.verdicts |= {run: stage.criterion.verdict(run) for run in stage.tested().values()}
        assert edge.good is not None
        confirmed.edge = stage.builds[max(edge.bad, edge.good)]
        confirmed.gap_start = next((stage.builds[index] for index in sorted(edge.span())), None)

    def reduce_script(self, confirmed: ConfirmedDifference, time_left: Callable[[], float]) -> None:
        """Shrink the script that shows a difference, and store the result in `confirmed`."""
        # Nearly any cut would change a seeded number, and one cut cannot be made to both a script and its port.
        if confirmed.difference.is_changed_value or confirmed.difference.is_ported:
            return
        sides = BadAndGood(BugCriterion.from_failure(confirmed.bad, "bad failure"), confirmed.bad, confirmed.good)
        tree = ScriptTree.parse(confirmed.difference.script.text)
        analysis = OriginalAnalysis(tree, sides, self._unlogged, self._request.comparers(self._setup.repro))
        if not (original := analysis.run(is_flaky=False)):
            return
        imports = self._setup.comparer.baseline.warm
        runs = CandidateRuns(original, self._unlogged, may_warm=bool(imports), imports=imports)
        reduction = Reduction(runs, is_quick=True, time_left=time_left, reports_progress=False)
        try:
            reduction.shrink_script()
        finally:  # a smaller script that is already verified is kept, even if the time ran out
            best = reduction.verified
            if best.on_good and best.on_bad is not confirmed.bad:
                confirmed.reduced, confirmed.bad, confirmed.good = best.candidate.tree.text, best.on_bad, best.on_good
                self._log_runs([confirmed.bad], "bad")
                self._log_runs([confirmed.good], "good")

    def _consistent_runs(self, spec: RunSpec, is_expected: Callable[[Run], bool]) -> list[Run]:
        """Run a spec several times. Return the runs if each ends as expected, or else an empty list."""
        most = 1 if self._request.options.quick else _COLD_RUNS
        runs = self._unlogged.repeat_until([self._unlogged.run(spec)], lambda runs: not is_expected(runs[-1]), most)
        return runs if is_expected(runs[-1]) else []

    def _log_runs(self, runs: Sequence[Run], verdict: Verdict) -> None:
        for run in runs:
            self.verdicts[run] = verdict
            self._request.runner.log.add(run, "test" if run is runs[0] else "repeat")


def _cold_spec(side: RunSpec, seen: BuildDifference) -> RunSpec:
    """Return a spec that runs the difference's script on one build in a fresh process, watching no variables."""
    rounds = side.port_rounds if seen.is_ported else 0
    return replace(side, script=seen.script, settings=replace(side.settings, watch=()), warm=(), port_rounds=rounds)
