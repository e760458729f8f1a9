"""Finds the causes of a qualification's regressions: patches for --patches, and bounds for --dependencies.

One regression is searched, and what mends it is then tried on all the others. Those that it mends share its cause.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from firstbad import activity
from firstbad.analysis.blame import CauseFinder, verdict_predicate
from firstbad.analysis.stage import Stages
from firstbad.commands.bisect.edges import StageEdge
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.bisect.patch.step import PatchStep
from firstbad.commands.qualify.bounds import BoundSearch, with_bounds
from firstbad.commands.qualify.compare import RowComparison
from firstbad.commands.qualify.results import Qualification, RegressionCause
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.judging.same_bug import FailureGroups
from firstbad.model.cell import Cell
from firstbad.model.events import Event
from firstbad.model.profile import Profiles
from firstbad.model.records import Purpose, Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run, RunSpec
from firstbad.model.script import EVERY_TEST, WITH_UNITTEST, Script
from firstbad.model.sentences import count_noun
from firstbad.search.edges import Edge

_MOST_SEARCHES = 10


@dataclass
class _Found:
    cause: RegressionCause
    proof: Run | None  # a run that passes with the patch or the bounds
    regressions: list[RowComparison] = field(default_factory=list)

    def mend(self, spec: RunSpec, profiles: Profiles) -> RunSpec:
        """Return the spec of a run on the candidate, with the patch or the bounds added."""
        assert self.proof
        if self.cause.patch:
            return replace(spec, settings=replace(spec.settings, replaced=self.proof.spec.settings.replaced))
        return spec.with_cell(with_bounds(spec.cell, self.cause.bounds, profiles))


class CauseSearch:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._runner = request.runner
        self._found: list[_Found] = []

    def explain(self, regressions: Sequence[RowComparison]) -> None:
        """Search for the causes of these regressions, if an option asks for that. The commonest failure goes first."""
        options = self._request.options
        if not (options.patches or options.dependencies):
            return
        failures = _failure_numbers(regressions)
        sizes = Counter(failures.values())
        left = sorted(regressions, key=lambda pair: (-sizes[failures[pair.new]], *_place(pair)))
        while left and len(self._found) < _MOST_SEARCHES:
            first, *others = left
            activity.report_progress(Event("news", f"Looking for the cause of {first.row.repro.script.title}."))
            found = self._search(first)
            self._found.append(found)
            alike = [pair for pair in others if failures[pair.new] == failures[first.new]]
            if found.proof:
                # Where it takes two bounds, a test that fails in another way may need only one of them.
                found.regressions += self._mended_by(found, alike if len(found.cause.bounds) > 1 else others)
            done = {pair.new for pair in (found.regressions if found.proof else alike)}
            left = [pair for pair in others if pair.new not in done]
        if left:
            self._request.note(
                f"After {_MOST_SEARCHES} searches, no cause was sought for {count_noun(len(left), 'regression')}. "
                "To search for one, give only its test as PATH."
            )

    def record(self, finding: Qualification) -> None:
        """Add the causes to a finding that has its entries, and whose runs are in their final order."""
        positions = self._runner.log.positions()
        entries = {entry.candidate: entry for entry in finding.regressions}
        for found in self._found:
            found.cause.proof = positions[found.proof] if found.proof else None
            if found.cause.patch:
                found.cause.patch.proof = found.cause.proof
            number = _add_cause(finding, found.cause)
            for pair in found.regressions:
                entries[positions[pair.new]].cause = number

    def _search(self, pair: RowComparison) -> _Found:
        log = self._runner.log
        before = set(log.runs)
        try:
            if not (shown := self._reproduce(pair)):
                why = "It does not pass on the baseline and fail on the candidate when it is run by itself."
                return _Found(RegressionCause(explanation=why), None, [pair])
            if self._request.options.dependencies:
                return _Found(*BoundSearch(self._request, *shown).find(), [pair])
            return _Found(*self._find_patch(*shown, has_other_changes=bool(pair.other_changes)), [pair])
        finally:
            log.mark_as_cross_checks(run for run in log.runs if run not in before)

    def _reproduce(self, pair: RowComparison) -> tuple[Repro, Run, Run] | None:
        """Run a regression cold on both sides: alone if that shows it, or else with the rest of its file."""
        criterion = _suite_criterion(pair)
        for script in _ways_to_run(pair.new):
            # A test's id can differ between the two builds.
            old_script = pair.old.spec.script if script == pair.new.spec.script else script
            old, new = self._run(_spec_like(pair.old, old_script)), self._run(_spec_like(pair.new, script))
            if (criterion.verdict(old), criterion.verdict(new)) == ("good", "bad"):
                return replace(pair.row.repro, script=script), old, new
        return None

    def _find_patch(
        self, repro: Repro, old: Run, new: Run, has_other_changes: bool
    ) -> tuple[RegressionCause, Run | None]:
        """Search for the patch as a bisection does, with the two builds as its edge."""
        request, stages = self._request, Stages(self._request, repro)
        if new.outcome.signature:
            criterion = BugCriterion.from_failure(new, "bad failure")
        else:
            criterion = BugCriterion.from_expect(repro.settings.expect)
        stage = stages.make("", [stages.for_cell(run.cell, [run]) for run in (old, new)], criterion)
        stage.repeat([0, 1], traced=True)
        predicate = verdict_predicate(repro, self._runner, criterion, newer="bad")
        cause = CauseFinder(request, repro, predicate).cross_check(old, new) if has_other_changes else None
        result = BisectFinding(package=new.build.package)
        step = PatchStep(request, result, cross_checks=[])
        step.add_edge(StageEdge(stage, Edge(bad=1, good=0)), cause)
        step.find_patches([], try_all=False)
        if result.patches and (proof := result.patches[0].proof) is not None:
            return RegressionCause(patch=result.patches[0]), self._runner.log.runs[proof]
        dependencies = [cause] if cause and cause.kind != "package" else []
        return RegressionCause(dependencies=dependencies, explanation=result.missing_patches[0].explanation), None

    def _mended_by(self, found: _Found, regressions: Sequence[RowComparison]) -> list[RowComparison]:
        """Return the regressions that pass with the patch or the bounds, and fail without, when run in the same way."""
        by_file: dict[tuple[str, Cell], list[RowComparison]] = defaultdict(list)
        for pair in regressions:
            by_file[pair.row.repro.name, pair.new.cell].append(pair)
        files, workers = list(by_file.values()), self._request.workers
        at_once = workers.parallel_limit_for_repeats([pairs[0].new for pairs in files])
        mended = workers.map_parallel(partial(self._mended_in_file, found), files, at_once, counted=False)
        return [pair for pairs in mended for pair in pairs]

    def _mended_in_file(self, found: _Found, regressions: list[RowComparison]) -> list[RowComparison]:
        """Run one file's regressions together. Any that does not fail then is run alone, and then in its whole file."""
        purpose: Purpose = "patch" if found.cause.patch else "cross-check"
        file = _ways_to_run(regressions[0].new)[-1]
        attempts = [(_ways_to_run(pair.new)[0], [pair]) for pair in regressions] + [(file, regressions)]
        if len(regressions) > 1 and file.test == EVERY_TEST:
            tests = tuple(pair.new.spec.script.test or "" for pair in regressions)
            attempts.insert(0, (replace(file, selected=tests), regressions))
        mended, judged = [], set[Run]()
        for script, pairs in attempts:
            if not (open_pairs := [pair for pair in pairs if pair.new not in judged]):
                continue
            spec = _spec_like(pairs[0].new, script)
            without = self._run(spec)
            if failing := [pair for pair in open_pairs if _verdict_in(without, pair) == "bad"]:
                with_remedy = self._run(found.mend(spec, self._request.profiles), purpose)
                mended += [pair for pair in failing if _verdict_in(with_remedy, pair) == "good"]
                judged.update(pair.new for pair in failing)
        return mended

    def _run(self, spec: RunSpec, purpose: Purpose = "cross-check") -> Run:
        return self._runner.run(spec, purpose=purpose)


def merge_causes(merged: Qualification, shard: Qualification) -> None:
    """Add a shard's causes to `merged`, before its entries and runs are added. Two that mend alike become one."""
    numbers = []
    for cause in shard.causes:
        cause.proof = None if cause.proof is None else cause.proof + len(merged.runs)
        if cause.patch:
            cause.patch.proof = cause.proof
        numbers.append(_add_cause(merged, cause))
    for entry in shard.regressions:
        entry.cause = numbers[entry.cause] if entry.cause is not None and shard.cause_of(entry) else None
    upgrades = {(each.package, str(each.old), str(each.new)): each for each in (*merged.upgrades, *shard.upgrades)}
    merged.upgrades = [upgrades[key] for key in sorted(upgrades)]


def _add_cause(finding: Qualification, cause: RegressionCause) -> int:
    """Return the index of the finding's cause with the same patch or bounds. If it has none, add this one."""

    def remedy(each: RegressionCause) -> tuple[str, list[str]]:
        return each.patch.diff if each.patch else "", each.bounds

    for number, known in enumerate(finding.causes):
        if cause.proof is not None and remedy(known) == remedy(cause):
            return number
    finding.causes.append(cause)
    return len(finding.causes) - 1


def _failure_numbers(regressions: Sequence[RowComparison]) -> dict[Run, int | str]:
    """Give the same value to the candidate's runs that fail alike."""
    groups = FailureGroups()
    return {
        pair.new: groups.add(failure) if (failure := pair.new.outcome.signature) else pair.row.repro.name
        for pair in sorted(regressions, key=_place)
    }


def _place(pair: RowComparison) -> tuple[str, str]:
    return pair.row.repro.script.title, pair.new.cell.label


def _ways_to_run(run: Run) -> list[Script]:
    """Return the scripts that run this run's test, the cheaper first: alone, and in its whole file."""
    alone = run.spec.script
    if alone.test is None or alone.runs_all_tests:
        return [alone]
    if "pytest" not in run.resolved_lock.pins:
        return [replace(alone, test=WITH_UNITTEST)]
    return [alone, replace(alone, test=EVERY_TEST)]


def _spec_like(run: Run, script: Script) -> RunSpec:
    return replace(run.spec, script=script, may_repair=False, warm=())


def _suite_criterion(pair: RowComparison) -> BugCriterion:
    return BugCriterion.for_suite(pair.row.repro.settings.expect)


def _verdict_in(run: Run, pair: RowComparison) -> Verdict:
    """Judge a regression's test in a run of that test, or of its whole file."""
    test = pair.new.spec.script.test
    if run.spec.script.test == test:
        return _suite_criterion(pair).verdict(run)
    if not run.outcome.cases and run.outcome.signature and run.outcome.signature == pair.new.outcome.signature:
        return "bad"  # the file was stopped before its tests, as by a failed import
    case = (run.outcome.cases or {}).get(test or "")
    # A file's output does not show which test printed the text that --expect looks for.
    return _suite_criterion(pair).outcome_verdict(case) if case and not run.spec.settings.expect else "unknown"
