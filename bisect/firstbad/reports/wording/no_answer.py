"""Why a bisection has no answer, and what to try next."""

from typing import assert_never

from firstbad.inquiry import no_answer
from firstbad.inquiry.no_answer import DeadEnd
from firstbad.model.experiment import Trial
from firstbad.model.options import Settings
from firstbad.reports.text import count
from firstbad.reports.wording.described import of_late_change, of_unproven, of_unseen
from firstbad.reports.wording.notes import MATCH_THE_REPORTER
from firstbad.reports.wording.setup_faults import lack_of, remedy_for


def of_dead_end(dead_end: DeadEnd, settings: Settings) -> tuple[str, str]:
    """The summary and the remedy."""
    match dead_end:
        case no_answer.GoodIsNotGood(trial):
            what = "its output matches --expect" if trial.passed else trial.outcome
            return (
                f"--good {trial.build.label} is not good: {what}",
                "Give a --good build on which the script passes, or leave it out to have one found.",
            )
        case no_answer.NotOnBad(trial):
            return _not_on_bad(trial)
        case no_answer.NotReproduced(trials):
            return _not_reproduced(trials, settings)
        case no_answer.NotAsDescribed():
            return of_unseen(dead_end, settings)
        case no_answer.NothingToCompare():
            return of_unproven(dead_end)
        case no_answer.ChangedLongAfter():
            return of_late_change(dead_end)
        case no_answer.NotSetUp(trial, fault):
            return f"No answer: on {trial.build}, {lack_of(fault)}. It fails with {trial.failure}", remedy_for(fault)
        case no_answer.TooOld(last, passing):
            return (
                f"The bug was not reproduced: the script passes on {passing}, and {last.build} is too old for it "
                f"({last.failure}).",
                f"If that failure is the bug, say so with --bad {last.build.spelling}.",
            )
        case no_answer.MadeByPort(trial):
            return (
                f"No answer: the failure on {trial.build} comes from the port of the script, and not from the build.",
                "Name a build that shows the bug with --bad, or pass --no-rewrite.",
            )
        case no_answer.NeverShowed(runs):
            return f"The bug was not reproduced in {runs} runs.", "Name a build that shows it with --bad."
        case no_answer.NoBuildPasses(newest):
            return f"No build passes, so no value can be compared: {newest.outcome}", ""
        case no_answer.ValueIsSteady(builds):
            names = ", ".join(settings.watch)
            return (
                f"{names} is the same, within tolerance, on all {builds} builds that could be compared.",
                "Tighten --rtol and --atol, or widen --range.",
            )
        case no_answer.NoNumber():
            return (
                f"No two builds gave a number for {settings.metric}.",
                "The script must pass, and a watched metric must be a single number.",
            )
        case no_answer.EndsAreAlike(old, new, typical):
            figures = f" ({typical[0]:.3g} and {typical[1]:.3g})" if typical else ""
            return f"The ends, {old} and {new}, do not differ in {settings.metric}{figures}.", "Try another --range."
    assert_never(dead_end)


def _not_on_bad(trial: Trial) -> tuple[str, str]:
    name = f"--bad {trial.build.label}"
    if not trial.outcome.ran:
        return f"{name} cannot be tested: {trial.outcome.reason}", "Give another build, or another --python."
    result = "the script passes" if trial.passed else f"it fails otherwise ({trial.outcome})"
    return f"The bug was not reproduced on {name}: {result}.", MATCH_THE_REPORTER


def _not_reproduced(trials: list[Trial], settings: Settings) -> tuple[str, str]:
    package = trials[0].build.package
    if not any(trial.outcome.ran for trial in trials):
        return (
            f"No build of {package} could be tested: {trials[-1].outcome.reason}",
            "Check the script's requirements, --python and --range.",
        )
    builds = f"{count(len(trials), 'build')} of {package}"
    if settings.expect:
        return (
            f"The bug was not reproduced: nothing matched --expect on {builds}.",
            "Check the pattern against the runs listed, or widen --range.",
        )
    return (
        f"The bug was not reproduced: no failure was seen on {builds}.",
        "If the bug raises nothing, add an assert, --expect or --watch; if it comes and goes, pass --flaky.",
    )
