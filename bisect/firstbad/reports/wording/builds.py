"""The answers of `run` and `confirm`, which are about single builds."""

from firstbad.inquiry.question import Question
from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.reports.text import as_sentence
from firstbad.reports.wording.question import of_contrast


def of_run(trial: Trial, question: Question) -> str:
    verdict, outcome = question.verdict(trial), trial.outcome
    if verdict == "good":
        told = "passes"
    elif verdict == "unknown":
        told = f"cannot be judged: {'its output is like that of neither side' if trial.passed else outcome}"
    elif outcome.failed:
        told = f"fails: {outcome}"
    elif question.contrast:
        told = f"shows the bug: it prints {of_contrast(question.contrast)}"
    else:
        told = "shows the bug: its output matches --expect"
    return as_sentence(f"On {trial.cell.label}, the script {told}")


def not_reproduced(trial: Trial) -> str:
    if not trial.outcome.ran:
        return as_sentence(f"Not reproduced: {trial.build} cannot be tested ({trial.outcome.reason})")
    what = "passes" if trial.passed else f"fails otherwise ({trial.outcome})"
    return f"Not reproduced: on {trial.build} the script {what}."


def of_confirmation(status: str, question: Question, bad: Build, trial: Trial) -> str:
    shown = f"the bug shows on {bad}"
    if question.contrast:
        shown += f" (it prints {of_contrast(question.contrast)})"
    if status == "fixed":
        return f"Fixed: {shown}, and the script passes on {trial.build}."
    if status == "not-fixed":
        return f"Not fixed: {shown}, and on {trial.build} too."
    if trial.passed:
        return f"Inconclusive: {shown}; on {trial.build} the output changed, but nothing says that it is right."
    what = "fails in another way" if trial.outcome.failed else "cannot be judged"
    return f"Inconclusive: {shown}, but on {trial.build} the script {what} ({trial.outcome})."
