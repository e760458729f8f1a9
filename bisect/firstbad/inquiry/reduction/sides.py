"""The run that shows the bug, and the one that does not."""

from collections.abc import Sequence
from typing import NamedTuple

from firstbad.inquiry.choosing import Comparers, differing_from
from firstbad.inquiry.ledger import Ledger
from firstbad.inquiry.question import Question
from firstbad.inquiry.specimen import Specimen
from firstbad.judging.values import require_values
from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.model.options import Settings

_STEPS_BACK = (3, 9, 27)


class Opposites(NamedTuple):
    question: Question
    bad: Trial
    good: Trial | None


def opposites(
    question: Question | None,
    bad: Specimen,
    named_good: Sequence[Specimen],
    settings: Settings,
    comparers: Comparers,
    ledger: Ledger,
) -> Opposites | None:
    """None where the bad build shows no bug."""
    good = next((each.test(question or Question()) for each in named_good), None)
    if settings.watch and good and good.passed and bad.first.passed and not settings.expect:
        question = _of_values(bad, good, settings, comparers)
    if not question or not (showing := bad.showing(question)):
        return None
    if not good and question.contrast:  # an output is wrong only beside another, which the chooser has found
        good = next(trial for trial in ledger.trials if question.verdict(trial) == "good")
    return Opposites(question, showing[0], good)


def likely_good(builds: Sequence[Build], bad: Build) -> list[Build]:
    """The one before, the newest, and a few ever older ones."""
    place = builds.index(bad)
    places = [place - 1, len(builds) - 1, *(max(place - back, 0) for back in _STEPS_BACK)]
    return [builds[each] for each in dict.fromkeys(places) if each not in (place, -1)]


def _of_values(bad: Specimen, good: Trial, settings: Settings, comparers: Comparers) -> Question:
    require_values(settings.watch, [bad.first.outcome, good.outcome])
    comparer = comparers()
    comparer.learn(bad.first.outcome, bad.again().outcome)
    return Question(differing_from(good.outcome, comparer.watched), "changed value", bad.first)
