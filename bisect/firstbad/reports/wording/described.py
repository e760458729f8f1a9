"""The words for a bug that a report describes."""

from firstbad.inquiry.no_answer import ChangedLongAfter, NotAsDescribed, NothingToCompare
from firstbad.judging.bugs import Bug
from firstbad.judging.symptoms import Followed
from firstbad.model.experiment import Trial
from firstbad.model.options import Settings, Symptom
from firstbad.reports.text import count
from firstbad.reports.wording.notes import MATCH_THE_REPORTER
from firstbad.reports.wording.setup_faults import lack_of, remedy_for

_LONGEST = 100
_SAY_WHAT_IS_WRONG = "Add an assert to the script, or give the wrong output with --expect."


def quoted(value: str) -> str:
    line = " ".join(value.split())
    return f"`{line[:_LONGEST]}...`" if len(line) > _LONGEST else f"`{line}`"


def of_bug(bug: Bug | None, settings: Settings) -> str:
    """The words that follow "Chosen as"."""
    if isinstance(bug, Followed):
        return "the output that the report describes, of " + ", ".join(
            quoted(each.printed.statement) for each in bug.traces
        )
    return f"what the report describes: {_told(settings)}"


def of_unseen(unseen: NotAsDescribed, settings: Settings) -> tuple[str, str]:
    """The summary and the remedy."""
    ran = {index: trial for index, trial in unseen.trials.items() if trial.outcome.ran}
    if not ran:
        trial = unseen.trials[max(unseen.trials)]
        return f"No build of {trial.build.package} could be tested: {trial.outcome.reason}", MATCH_THE_REPORTER
    trial = ran[unseen.start if unseen.start in ran else max(ran)]
    seen = f"On {trial.build}, the script {_did(trial)}"
    if is_mute(settings):
        return f"No answer: the report quotes no error and no output. {seen}", _SAY_WHAT_IS_WRONG
    builds = f"{count(len(ran), 'build')} of {trial.build.package}"
    summary = f"The bug was not reproduced: {_told(settings)} was not seen on {builds}. {seen}"
    if fault := trial.outcome.setup_fault:
        return summary, f"It may be that {lack_of(fault)}. {remedy_for(fault)}"
    return summary, MATCH_THE_REPORTER


def is_mute(settings: Settings) -> bool:
    """Whether the report gives nothing by which its bug could be known."""
    return not settings.expect and not any(map(_words_for, settings.symptoms))


def of_unproven(unproven: NothingToCompare) -> tuple[str, str]:
    trial, oldest, newest = unproven
    return (
        f"No answer: {trial.build.package} does as reported from {oldest.label} to {newest.label}, but no release was "
        f"seen to do better, so that may be as it is meant. On {trial.build.label}, the script {_did(trial)}",
        _SAY_WHAT_IS_WRONG,
    )


def of_late_change(late: ChangedLongAfter) -> tuple[str, str]:
    return (
        f"No answer: {late.trial.build} prints what the report shows. That changes only in {late.build.label}, "
        "years after the report, and no release was seen to do what it asks for",
        _SAY_WHAT_IS_WRONG,
    )


def _did(trial: Trial) -> str:
    outcome = trial.outcome
    if not trial.passed:
        return f"fails with {outcome}"
    last = outcome.printed[-1].text if outcome.printed else outcome.stdout
    return f"passes and prints {quoted(last)}" if last.strip() else "passes"


def _told(settings: Settings) -> str:
    told = [words for words in map(_words_for, settings.symptoms) if words]
    return told[-1] if told else f"--expect {settings.expect!r}"


def _words_for(symptom: Symptom) -> str:
    if symptom.seen:
        return f"the {symptom.kind} {quoted(symptom.seen)}"
    if symptom.kind == "output":
        return f"an output other than {quoted(symptom.expected)}" if symptom.expected else ""
    return "an error" if symptom.kind == "error" else f"a {symptom.kind}"
