"""Runs smaller scripts on the bad and the good build, and judges whether they still show the bug."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from firstbad.commands.reduce.original import BuildSpec, Original, statements_by_line
from firstbad.commands.reduce.same_bug import SameHang, with_original_lines
from firstbad.commands.reduce.script_tree import ScriptTree
from firstbad.model.records import Verdict
from firstbad.model.run import Run, RunSpec
from firstbad.repro.imports import requirement_name
from firstbad.repro.syntax import early_imports
from firstbad.runner.runner import Runner

_WORTH_WARMING = 1.0  # seconds of a cold run
_TIMES_AS_LONG, _SLACK = 3, 10.0  # a candidate's timeout, from the original's time, in seconds
_BRIEF_HANG = 3.0  # seconds, on top of what a passing run takes


@dataclass(frozen=True)
class Candidate:
    """A smaller script to try."""

    tree: ScriptTree
    without: frozenset[str] = frozenset()  # the names of the requirements that it drops


class CandidateRuns:
    """Runs candidates and remembers their verdicts, so that asking about one twice makes no further run.

    Warm runs preload `imports`, or else the script's own imports.
    """

    def __init__(self, original: Original, runner: Runner, may_warm: bool, imports: tuple[str, ...] = ()) -> None:
        self._imports = imports
        self.original = original
        self._runner = runner
        self._runs_by_script: dict[tuple[object, ...], list[Run]] = {}
        self._verdicts: dict[Run, Verdict] = {}
        self._is_hang = isinstance(original.bug_test, SameHang)
        self._cheap_spec = self._cheaper_spec(original.bad.spec, may_warm)

    @property
    def has_cheap_runs(self) -> bool:
        """Whether the search can use runs that are cheaper than cold ones: warm, or with a shorter timeout."""
        return self._cheap_spec != self.original.bad.spec

    def verdict(self, run: Run) -> Verdict | None:
        """Return the verdict on a run, or None if this object did not make it."""
        return self._verdicts.get(run)

    def on_bad(self, candidate: Candidate, *, cheap: bool = False) -> Run:
        """Run a candidate on the bad build. The returned run shows the bug only if the candidate counts as showing it.

        A flaky bug must show twice, or a script in which it has become rare would be accepted by luck.
        """
        original = self.original
        spec = _spec_for(candidate, self._cheap_spec if cheap else original.bad.spec)
        if not self._is_hang:
            spec = _with_timeout_at_most(spec, _candidate_timeout(original.bad))
        runs = self._run_until(
            spec, candidate.tree, lambda seen: "unknown" in seen or seen.count("bad") == 2, original.tries_to_show_twice
        )
        hits = [run for run in runs if self._verdicts[run] == "bad"]
        if len(hits) == min(original.tries, 2):
            return hits[0]
        return next(run for run in reversed(runs) if run not in hits)

    def on_good(self, candidate: Candidate) -> Run | None:
        """Run a candidate on the good build, if there is one. Return the first run that is not good, or the last."""
        if not (side := self.original.good):
            return None
        spec = _with_timeout_at_most(_spec_for(candidate, side.spec), _candidate_timeout(side))
        tries = self.original.tries
        return self._run_until(spec, candidate.tree, lambda seen: seen[-1] != "good", tries, on_good=True)[-1]

    def _run_until(
        self,
        spec: RunSpec,
        tree: ScriptTree,
        is_enough: Callable[[list[Verdict]], bool],
        most: int,
        on_good: bool = False,
    ) -> list[Run]:
        """Run a spec until its verdicts are enough or there are `most` runs, counting those made earlier."""

        def verdicts(runs: list[Run]) -> list[Verdict]:
            self._verdicts |= {run: self._judge(run, tree, on_good) for run in runs if run not in self._verdicts}
            return [self._verdicts[run] for run in runs]

        key = spec.script.text, spec.cell, spec.warm, self._is_hang and spec.settings.timeout
        if key not in self._runs_by_script:
            self._runs_by_script[key] = [self._runner.run(spec)]
        runs = self._runner.repeat_until(self._runs_by_script[key], lambda runs: is_enough(verdicts(runs)), most)
        verdicts(runs)  # the last run is not judged yet if it reached `most`
        return runs

    def _judge(self, run: Run, tree: ScriptTree, on_good: bool) -> Verdict:
        """Return "bad" if a run shows the original bug, "good" if it works, and "unknown" if it fails another way."""
        outcome = with_original_lines(run, statements_by_line(run.spec.script.unported.text, tree))
        if self.original.bug_test.shows_in(outcome):
            return "bad"
        if not (on_good and self.original.good):
            return "good" if run.passed else "unknown"
        # A script that prints the right output and then fails, because of a cut, does not pass on the good build.
        ends_as_original = run.passed or not self.original.good.first.passed
        return "good" if ends_as_original and self.original.bug_test.is_absent_from(outcome) else "unknown"

    def _cheaper_spec(self, spec: RunSpec, may_warm: bool) -> RunSpec:
        """Return a faster form of the bad build's spec, if there is one: a short timeout for a hang, or a warm run."""
        original, script = self.original, spec.script
        passing_seconds = original.good.first.outcome.seconds if original.good else spec.settings.timeout / 30
        if self._is_hang:
            return _with_timeout_at_most(spec, _TIMES_AS_LONG * passing_seconds + _BRIEF_HANG)
        # Forks share their hash seed and their memory's layout, on which a flaky bug may depend.
        if may_warm and original.tries == 1 and original.bad.first.outcome.seconds >= _WORTH_WARMING:
            return replace(spec, warm=self._imports or early_imports(script.text))
        return spec


def _spec_for(candidate: Candidate, spec: RunSpec) -> RunSpec:
    """Return the spec with the candidate's script, and without the requirements that the candidate drops."""
    requirements = tuple(each for each in spec.cell.requirements if requirement_name(each) not in candidate.without)
    script = replace(spec.script, text=candidate.tree.text)
    return replace(spec, script=script, cell=replace(spec.cell, requirements=requirements))


def _candidate_timeout(side: BuildSpec) -> float:
    """Return how many seconds a candidate may run on a build, given the original script's time there."""
    return _TIMES_AS_LONG * side.first.outcome.seconds + _SLACK


def _with_timeout_at_most(spec: RunSpec, seconds: float) -> RunSpec:
    settings = spec.settings
    return replace(spec, settings=replace(settings, timeout=min(settings.timeout, round(seconds))))
