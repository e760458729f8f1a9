"""Runs smaller scripts on the two builds, and judges them."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from firstbad.commands.reduce.draft import Draft
from firstbad.commands.reduce.original import Side, Subject, lines_of
from firstbad.commands.reduce.same_bug import SameHang, by_statement
from firstbad.model.python import parse_leniently
from firstbad.model.records import Verdict
from firstbad.model.run import Run, RunSpec
from firstbad.repro.imports import name_of
from firstbad.runner.runner import Runner

_STEERS_IMPORTS = re.compile(r"\b(environ|putenv|sys\.(path|modules|meta_path)|warnings\.)")
_WORTH_WARMING = 1.0  # seconds of a cold run
_TIMES_AS_LONG, _SLACK = 3, 10.0  # a run is cut off beyond that, against the first
_BRIEF_HANG = 3.0  # seconds, on top of what a sound run takes


def early_imports(code: str) -> tuple[str, ...]:
    """One statement for each module. They end where the script may change how the rest are imported."""
    imports = []
    for statement in parse_leniently(code).body:
        if isinstance(statement, ast.Import):
            imports += [f"import {alias.name}" for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            imports.append(ast.unparse(statement))
        elif _STEERS_IMPORTS.search(ast.unparse(statement)):
            break
    return tuple(imports)


@dataclass(frozen=True)
class Candidate:
    draft: Draft
    without: frozenset[str] = frozenset()  # requirements, by name


class Bench:
    """Asking the same twice takes no further run. Warm runs share the script's own imports, or else these `imports`."""

    def __init__(self, subject: Subject, runner: Runner, may_warm: bool, imports: tuple[str, ...] = ()) -> None:
        self._imports = imports
        self._subject = subject
        self._runner = runner
        self._series: dict[tuple[object, ...], list[Run]] = {}
        self._verdicts: dict[Run, Verdict] = {}
        self._is_hang = isinstance(subject.essence, SameHang)
        self._guide = self._cheaper(subject.bad.spec, may_warm)

    @property
    def has_guide(self) -> bool:
        """Whether there is a cheaper kind of run than the one that counts."""
        return self._guide != self._subject.bad.spec

    def verdict(self, run: Run) -> Verdict | None:
        """None for a run that was not made here."""
        return self._verdicts.get(run)

    def on_bad(self, candidate: Candidate, *, as_guide: bool = False) -> Run:
        """One that shows the bug, if the candidate does."""
        side = self._subject.bad
        spec = self._of(candidate, self._guide if as_guide else side.spec)
        if not self._is_hang:
            spec = _limited(spec, _patience(side))
        return self._show(spec, candidate.draft)

    def on_good(self, candidate: Candidate) -> Run | None:
        """One that is not good, if the candidate has one."""
        if not (side := self._subject.good):
            return None
        spec, tries = _limited(self._of(candidate, side.spec), _patience(side)), self._subject.tries
        return self._runs(spec, candidate.draft, lambda seen: seen[-1] != "good", tries, on_good=True)[-1]

    def _show(self, spec: RunSpec, draft: Draft) -> Run:
        """A flaky bug has to show twice, or a script in which it has become rare would pass by luck."""
        tries = self._subject.tries
        runs = self._runs(
            spec,
            draft,
            lambda seen: "unknown" in seen or seen.count("bad") == 2,
            self._subject.tries_to_show_twice,
        )
        hits = [run for run in runs if self._verdicts[run] == "bad"]
        return hits[0] if len(hits) == min(tries, 2) else next(run for run in reversed(runs) if run not in hits)

    def _runs(
        self,
        spec: RunSpec,
        draft: Draft,
        is_enough: Callable[[list[Verdict]], bool],
        most: int,
        on_good: bool = False,
    ) -> list[Run]:
        key = spec.script.text, spec.cell, spec.warm, self._is_hang and spec.settings.timeout
        runs = self._series.setdefault(key, [])
        while not runs or (len(runs) < most and not is_enough([self._verdicts[each] for each in runs])):
            run = self._runner.repeat(runs[0]) if runs else self._runner.run(spec)
            self._verdicts[run] = self._judge(run, draft, on_good)
            runs.append(run)
        return runs

    def _judge(self, run: Run, draft: Draft, on_good: bool) -> Verdict:
        outcome = by_statement(run, lines_of(run.spec.script.unported.text, draft))
        if self._subject.essence.shows_in(outcome):
            return "bad"
        if not (on_good and self._subject.good):
            return "good" if run.passed else "unknown"
        # A script that prints the right output and then fails, because of a cut, does not pass on the good build.
        ends_as_original = run.passed or not self._subject.good.first.passed
        return "good" if ends_as_original and self._subject.essence.is_absent_from(outcome) else "unknown"

    def _of(self, candidate: Candidate, spec: RunSpec) -> RunSpec:
        cell = spec.cell
        requirements = tuple(each for each in cell.requirements if name_of(each) not in candidate.without)
        script = replace(spec.script, text=candidate.draft.text)
        return replace(spec, script=script, cell=replace(cell, requirements=requirements))

    def _cheaper(self, spec: RunSpec, may_warm: bool) -> RunSpec:
        subject, script = self._subject, spec.script
        sound = subject.good.first.outcome.seconds if subject.good else spec.settings.timeout / 30
        if self._is_hang:
            return _limited(spec, _TIMES_AS_LONG * sound + _BRIEF_HANG)
        # Forks share their hash seed and their memory's layout, in which a flaky bug's chance may lie.
        if may_warm and subject.tries == 1 and subject.bad.first.outcome.seconds >= _WORTH_WARMING:
            return replace(spec, warm=self._imports or early_imports(script.text))
        return spec


def _patience(side: Side) -> float:
    return _TIMES_AS_LONG * side.first.outcome.seconds + _SLACK


def _limited(spec: RunSpec, seconds: float) -> RunSpec:
    settings = spec.settings
    return replace(spec, settings=replace(settings, timeout=min(settings.timeout, round(seconds))))
