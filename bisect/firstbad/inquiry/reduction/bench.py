"""Runs smaller scripts on the two builds, and judges them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from firstbad.inquiry.reduction.essence import SameHang, by_statement
from firstbad.inquiry.reduction.study import Side, Subject, lines_of
from firstbad.inquiry.tester import Tester
from firstbad.model.experiment import Experiment, Trial
from firstbad.model.findings import Verdict
from firstbad.repro.imports import name_of
from firstbad.shrinking.draft import Draft
from firstbad.shrinking.preloading import early_imports

_WORTH_WARMING = 1.0  # seconds of a cold run
_TIMES_AS_LONG, _SLACK = 3, 10.0  # a run is cut off beyond that, against the first
_BRIEF_HANG = 3.0  # seconds, on top of what a sound run takes


@dataclass(frozen=True)
class Candidate:
    draft: Draft
    without: frozenset[str] = frozenset()  # requirements, by name


class Bench:
    """Asking the same twice takes no further run. Warm runs share the script's own imports, or else these `imports`."""

    def __init__(self, subject: Subject, tester: Tester, may_warm: bool, imports: tuple[str, ...] = ()) -> None:
        self._imports = imports
        self._subject = subject
        self._tester = tester
        self._series: dict[tuple[object, ...], list[Trial]] = {}
        self._verdicts: dict[Trial, Verdict] = {}
        self._is_hang = isinstance(subject.essence, SameHang)
        self._guide = self._cheaper(subject.bad.experiment, may_warm)

    @property
    def has_guide(self) -> bool:
        """Whether there is a cheaper kind of run than the one that counts."""
        return self._guide != self._subject.bad.experiment

    def verdict(self, trial: Trial) -> Verdict | None:
        """None for a trial that was not made here."""
        return self._verdicts.get(trial)

    def on_bad(self, candidate: Candidate, *, as_guide: bool = False) -> Trial:
        """One that shows the bug, if the candidate does."""
        side = self._subject.bad
        experiment = self._of(candidate, self._guide if as_guide else side.experiment)
        if not self._is_hang:
            experiment = _limited(experiment, _patience(side))
        return self._show(experiment, candidate.draft)

    def on_good(self, candidate: Candidate) -> Trial | None:
        """One that is not good, if the candidate has one."""
        if not (side := self._subject.good):
            return None
        experiment, tries = _limited(self._of(candidate, side.experiment), _patience(side)), self._subject.tries
        return self._trials(experiment, candidate.draft, lambda seen: seen[-1] != "good", tries, on_good=True)[-1]

    def _show(self, experiment: Experiment, draft: Draft) -> Trial:
        """A flaky bug has to show twice, or a script in which it has become rare would pass by luck."""
        tries = self._subject.tries
        trials = self._trials(
            experiment,
            draft,
            lambda seen: "unknown" in seen or seen.count("bad") == 2,
            self._subject.tries_to_show_twice,
        )
        hits = [trial for trial in trials if self._verdicts[trial] == "bad"]
        return hits[0] if len(hits) == min(tries, 2) else next(trial for trial in reversed(trials) if trial not in hits)

    def _trials(
        self,
        experiment: Experiment,
        draft: Draft,
        is_enough: Callable[[list[Verdict]], bool],
        most: int,
        on_good: bool = False,
    ) -> list[Trial]:
        key = experiment.script.text, experiment.cell, experiment.warm, self._is_hang and experiment.settings.timeout
        trials = self._series.setdefault(key, [])
        while not trials or (len(trials) < most and not is_enough([self._verdicts[each] for each in trials])):
            trial = self._tester.again(trials[0]) if trials else self._tester.test(experiment)
            self._verdicts[trial] = self._judge(trial, draft, on_good)
            trials.append(trial)
        return trials

    def _judge(self, trial: Trial, draft: Draft, on_good: bool) -> Verdict:
        outcome = by_statement(trial, lines_of(trial.experiment.script.unported.text, draft))
        if self._subject.essence.shows_in(outcome):
            return "bad"
        if not (on_good and self._subject.good):
            return "good" if trial.passed else "unknown"
        # A script that prints the right output and then fails, because of a cut, does not pass on the good build.
        ends_as_original = trial.passed or not self._subject.good.first.passed
        return "good" if ends_as_original and self._subject.essence.is_absent_from(outcome) else "unknown"

    def _of(self, candidate: Candidate, experiment: Experiment) -> Experiment:
        cell = experiment.cell
        requirements = tuple(each for each in cell.requirements if name_of(each) not in candidate.without)
        script = replace(experiment.script, text=candidate.draft.text)
        return replace(experiment, script=script, cell=replace(cell, requirements=requirements))

    def _cheaper(self, experiment: Experiment, may_warm: bool) -> Experiment:
        subject, script = self._subject, experiment.script
        sound = subject.good.first.outcome.seconds if subject.good else experiment.settings.timeout / 30
        if self._is_hang:
            return _limited(experiment, _TIMES_AS_LONG * sound + _BRIEF_HANG)
        # Forks share their hash seed and their memory's layout, in which a flaky bug's chance may lie.
        if may_warm and subject.tries == 1 and subject.bad.first.outcome.seconds >= _WORTH_WARMING:
            return replace(experiment, warm=self._imports or early_imports(script.text))
        return experiment


def _patience(side: Side) -> float:
    return _TIMES_AS_LONG * side.first.outcome.seconds + _SLACK


def _limited(experiment: Experiment, seconds: float) -> Experiment:
    settings = experiment.settings
    return replace(experiment, settings=replace(settings, timeout=min(settings.timeout, round(seconds))))
