"""Whether a bug that one build shows is gone in another."""

from firstbad.inquiry.question import Question
from firstbad.inquiry.remarks import FixTakesPasses, Remarks
from firstbad.inquiry.specimen import Specimen
from firstbad.model.experiment import Trial
from firstbad.model.options import Settings

_FLAKY_SAMPLES = 12  # runs from which a failure rate is estimated
_STEADY_AFTER = 8  # runs that must all show a bug before a report that calls it intermittent is overruled
_MOST_PASSES = 100
_SAFETY = 50  # a false "fixed" does the most harm, so it may be only this part as likely as --confidence allows


def decisive_trial(
    question: Question, bad: Specimen, candidate: Specimen, settings: Settings, quick: bool, remark: Remarks
) -> Trial:
    """The candidate's first trial that is not good; or else the last of as many passes as a fix takes."""
    trial = candidate.test(question)
    if question.verdict(trial) == "good" and (settings.may_be_flaky or not quick):
        needed = _passes_for_a_fix(question, bad, settings, remark)
        while len(candidate.trials) < needed and question.verdict(trial) == "good":
            trial = candidate.again()
    return trial


def is_flaky(question: Question, bad: Specimen, settings: Settings) -> bool:
    """Run a bad build again, and say whether it misses the bug. A report that calls it flaky gets more runs."""
    if settings.flaky:
        return True
    while not has_varied(question, bad) and len(bad.trials) < (_STEADY_AFTER if settings.may_be_flaky else 2):
        bad.again()
    return has_varied(question, bad)


def has_varied(question: Question, specimen: Specimen) -> bool:
    """Whether some of a build's trials show the bug, and some do not."""
    return 0 < len(specimen.showing(question)) < len(specimen.trials)


def passes_needed(failures: int, runs: int, confidence: float) -> int:
    """How many passes in a row rule out a bug that showed in `failures` of `runs`.

    The chance of each further pass follows Laplace's rule of succession, which allows for the rate being an estimate.
    """
    chance, passes = 1.0, 0
    while chance > (1 - confidence) / _SAFETY and passes < _MOST_PASSES:
        chance *= (runs - failures + passes + 1) / (runs + passes + 2)
        passes += 1
    return passes


def _passes_for_a_fix(question: Question, bad: Specimen, settings: Settings, remark: Remarks) -> int:
    if not is_flaky(question, bad, settings):
        return _STEADY_AFTER if settings.may_be_flaky else 2
    for _ in range(_FLAKY_SAMPLES):
        bad.again()
    failures, runs = len(bad.showing(question)), len(bad.trials)
    needed = passes_needed(failures, runs, settings.confidence)
    remark(FixTakesPasses(failures / runs, needed))
    return needed
