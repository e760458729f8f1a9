"""The answers of `run` and `confirm`, which are about single builds."""

from firstbad.inquiry.question import Question
from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.model.findings import Absence, Cause
from firstbad.model.listing import first_few
from firstbad.model.lock import Changes
from firstbad.reports.text import as_sentence
from firstbad.reports.wording.changes import name_of, of_changes
from firstbad.reports.wording.ports import of_absence
from firstbad.reports.wording.question import of_contrast

_CHANGES_SHOWN = 5


def of_run(trial: Trial, question: Question, absence: Absence | None) -> str:
    verdict, outcome = question.verdict(trial), trial.outcome
    if verdict == "good":
        told = "passes"
    elif absence:
        told = f"cannot run: {of_absence(absence)}"
    elif verdict == "unknown" and trial.passed and (error := question.other_error_in(trial)):
        told = f"cannot be judged: it caught and printed another error ({error})"
    elif verdict == "unknown":
        told = (
            f"cannot be judged: {'its output is neither the wrong one nor the right one' if trial.passed else outcome}"
        )
    elif outcome.failed:
        told = f"fails: {outcome}"
    elif question.contrast:
        told = f"shows the bug: it prints {of_contrast(question.contrast)}"
    elif question.rule == "described":
        told = "does what the report describes"
    elif question.rule != "stated":
        told = f"shows the bug: {outcome.reason}"
    else:
        told = "shows the bug: its output matches --expect"
    script = "ported script" if trial.experiment.script.port else "script"
    return as_sentence(f"On {trial.cell.label}, the {script} {told}")


def not_reproduced(trial: Trial) -> str:
    if not trial.outcome.ran:
        return as_sentence(f"Not reproduced: {trial.build} cannot be tested ({trial.outcome.reason})")
    what = "passes" if trial.passed else f"fails otherwise ({trial.outcome})"
    return f"Not reproduced: on {trial.build} the script {what}."


def of_confirmation(status: str, question: Question, bad: Build, trial: Trial, cause: Cause | None) -> str:
    shown = f"the bug shows on {bad}"
    if question.contrast:
        shown += f" (it prints {of_contrast(question.contrast)})"
    if cause and cause.kind != "package":
        if status == "fixed":
            return f"Fixed with the help of {name_of(cause)}: {shown}, and the script passes on {trial.build}."
        return (
            f"Not fixed in {bad.package}: {shown}, and {trial.build} passes only thanks to {name_of(cause)}. "
            "In the older environment it has the bug too."
        )
    if status == "fixed":
        return f"Fixed: {shown}, and the script passes on {trial.build}."
    if status == "not-fixed":
        where = f", where {trial.outcome.reason}" if trial.outcome.strays else ""
        return as_sentence(f"Not fixed: {shown}, and on {trial.build} too{where}")
    if trial.passed and (error := question.other_error_in(trial)):
        return f"Inconclusive: {shown}, but on {trial.build} the script fails in another way ({error})."
    if trial.passed:
        return f"Inconclusive: {shown}; on {trial.build} the output changed, but nothing says that it is right."
    what = "fails in another way" if trial.outcome.failed else "cannot be judged"
    return f"Inconclusive: {shown}, but on {trial.build} the script {what} ({trial.outcome})."


def of_unchecked(changes: Changes) -> str:
    listed = first_few(of_changes(changes), _CHANGES_SHOWN)
    return f"The fix was not cross-checked, and may lie in what else changed: {listed}."
