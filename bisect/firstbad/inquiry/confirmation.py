"""Whether a bug that one build shows is gone in another."""

import math

from firstbad.inquiry.question import Question
from firstbad.inquiry.remarks import FixTakesPasses, Remarks
from firstbad.inquiry.specimen import Specimen
from firstbad.model.experiment import Trial
from firstbad.model.options import Settings

_FLAKY_SAMPLES = 12


def decisive_trial(
    question: Question, bad: Specimen, candidate: Specimen, settings: Settings, quick: bool, remark: Remarks
) -> Trial:
    """The candidate's first trial that is not good; or else the last of as many passes as a fix takes."""
    trial = candidate.test(question)
    if question.verdict(trial) == "good" and (settings.flaky or not quick):
        needed = _passes_needed(question, bad, settings, remark)
        while len(candidate.trials) < needed and question.verdict(trial) == "good":
            trial = candidate.again()
    return trial


def _passes_needed(question: Question, bad: Specimen, settings: Settings, remark: Remarks) -> int:
    """One pass proves little if the bug only shows now and then."""

    def shows_again() -> bool:
        return question.verdict(bad.again()) == "bad"

    if not settings.flaky and shows_again():
        return 2
    rate = (1 + sum(shows_again() for _ in range(_FLAKY_SAMPLES))) / (_FLAKY_SAMPLES + 3)
    # Twice the textbook count, since the rate is itself a rough estimate.
    needed = 2 * math.ceil(math.log(1 - settings.confidence) / math.log(1 - rate))
    remark(FixTakesPasses(rate, needed))
    return needed
