"""A triage's answers, what each reporter should do, and what the bot did."""

from collections import Counter
from typing import get_args

from firstbad.inquiry.no_answer import NotAsDescribed
from firstbad.inquiry.port_check import PortCheck
from firstbad.inquiry.question import Question
from firstbad.inquiry.standing import Standing
from firstbad.model.experiment import Trial
from firstbad.model.findings import BisectFinding, IssueStatus, TrackerFinding, Triaged, TriageFinding
from firstbad.model.options import Settings
from firstbad.reports.text import as_sentence, count
from firstbad.reports.wording.described import of_unseen
from firstbad.reports.wording.ports import of_rewrites
from firstbad.reports.wording.setup_faults import lack_of

OUT_OF_TIME = "The time ran out before there was an answer."
SAY_WHAT_IS_WRONG = "The report does not show the error, or the wrong output."


def of_triage(finding: TriageFinding) -> str:
    if len(finding.issues) == 1:
        return finding.issues[0].summary
    counts = Counter(each.status for each in finding.issues)
    listed = ", ".join(f"{counts[status]} {status}" for status in get_args(IssueStatus) if counts[status])
    return f"{count(len(finding.issues), 'report')}: {listed}." + ("" if finding.complete else " The time ran out.")


def of_news(entry: Triaged) -> str:
    return f"{entry.source}: {entry.status}. {entry.summary}"


def of_no_script(missing: list[str]) -> str:
    return " ".join(["There is no script that can be run.", *missing])


def of_unseen_on(trial: Trial, settings: Settings) -> str:
    return as_sentence(
        of_unseen(NotAsDescribed({0: trial}, 0), settings)[0].replace(f" on 1 build of {trial.build.package}", "")
    )


def of_setup(trial: Trial) -> str:
    assert trial.outcome.setup_fault
    return as_sentence(f"On {trial.build}, {lack_of(trial.outcome.setup_fault)}. It fails with {trial.outcome}")


def of_standing(standing: Standing, on_newest: Trial, question: Question) -> str:
    seen, newest = f"The bug shows on {standing.bad[0]}", f"{on_newest.build.label}, the newest release"
    if standing.status == "fixed":
        return f"{seen}, and is gone in {newest}."
    if standing.status != "inconclusive":
        return (
            f"{seen}, the newest release." if standing.bad[0] == on_newest.build else f"{seen}, and still on {newest}."
        )
    if on_newest.passed and (error := question.other_error_in(on_newest)):
        return as_sentence(f"{seen}. In {newest}, the script fails in another way: {error}")
    if on_newest.passed:
        return f"{seen}. In {newest}, the output has changed, but nothing says that it is right."
    return as_sentence(f"{seen}. In {newest}, the script cannot be judged: {on_newest.outcome}")


def describe_ported_failure(shown: Trial, on_newest: Trial) -> str:
    rewrites = of_rewrites(PortCheck(shown, on_newest).differences)
    return (
        f"The bug shows on {shown.build}. In {on_newest.build.label}, the newest release, the script fails in the "
        f"same way, but it had to be ported ({rewrites}), and that may be the cause."
    )


def of_unproven(standing: Standing) -> str:
    """It names no span, as the releases between these have not been run."""
    seen = " and ".join(each.label for each in standing.bad)
    return (
        f"The script does as reported on {standing.bad[0].package} {seen}. "
        "No release was seen to do better, so that may be as it is meant."
    )


def of_search(found: BisectFinding, standing: Standing) -> str:
    sentences = [found.summary]
    if standing.status in ("regression", "still-broken") and (found.first_fixed or not found.complete):
        again = "again " if found.first_fixed else ""
        sentences.append(f"It shows {again}on {standing.bad[-1].label}, the newest release.")
    if standing.status == "fixed" and not found.complete and not found.first_fixed and standing.passing:
        sentences.append(f"It is gone in {standing.passing.label}.")
    if standing.was_announced and standing.passing:
        sentences.append(f"That may be meant: {standing.passing.label} warns that what the script uses is deprecated.")
    return " ".join(sentences)


def of_handled(finding: TrackerFinding) -> str:
    told = [" ".join(filter(None, [f"Issue {each.number}: {each.action}.", each.reason])) for each in finding.issues]
    return " ".join(map(as_sentence, told)) or "No issue is due."
