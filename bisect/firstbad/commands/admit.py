"""`firstbad admit`: download the issues that a GitHub workflow's event asks firstbad to triage. It runs no script."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from firstbad.bug_reports.thread import TRIGGER, Comment, Issue, is_slash_command
from firstbad.bug_reports.tracker import (
    BOT,
    BROKEN_STATUSES,
    LABELS,
    HiddenHeader,
    Tracker,
    WorkflowEvent,
    open_tracker,
    read_event,
)
from firstbad.cache.files import write_atomically
from firstbad.engine.request import machine_errors, open_request
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.model.record import Record
from firstbad.model.sentences import as_sentence
from firstbad.output.finding import Finding
from firstbad.textfiles.overwrites import preventing_overwrites, reserve_output


class HandledIssue(Record):
    """What `admit` or `post` did with one issue."""

    number: int
    action: Literal["admitted", "created", "updated", "unchanged", "silent", "refused"]
    reason: str = ""
    label: str | None = None


class TrackerFinding(Finding):
    command: Literal["admit", "post"]
    issues: list[HandledIssue] = []

    is_about_a_bug = False


_RECHECKED_STATUSES = (*BROKEN_STATUSES, "fixed")


@preventing_overwrites()
def admit(
    event: str | Path,
    output: str | Path,
    options: Options | None = None,
    *,
    every_issue: bool = False,
    login: str = BOT,
    listener: Listener | None = None,
) -> TrackerFinding:
    """Save the issues to triage in the folder `output`, so that a later job can triage them without a token.

    These are the event's own issue or, if it has none, the issues last answered before the newest release.
    """
    workflow_event, finding = read_event(Path(event)), TrackerFinding(command="admit")
    with open_tracker(workflow_event.repository_name, login) as tracker, machine_errors():
        if issue := workflow_event.issue:
            issue.comments = tracker.comments(issue.number)
            reason = _why_not_admitted(workflow_event, issue, tracker, every_issue)
            finding.issues += [HandledIssue(number=issue.number, action="silent", reason=reason)] if reason else []
            admitted = [] if reason else [issue]
        else:
            admitted = list(_outdated_issues(tracker, _newest_release(options, listener)))
        files = {Path(output) / f"{each.number}.json": each for each in admitted}
        for path in files:
            reserve_output(path, "-o")
        for path, each in files.items():
            each.comments = [comment for comment in each.comments if not _is_a_strangers_command(comment, tracker)]
            write_atomically(path, each.model_dump_json().encode())
            finding.issues.append(HandledIssue(number=each.number, action="admitted"))
    finding.summary = summarise_actions(finding)
    return finding


def is_explicit_request(event: WorkflowEvent) -> bool:
    """Whether someone asked for a triage, by adding the trigger label or commenting with the slash command."""
    is_labelled = event.action == "labeled" and event.label is not None and event.label.name.casefold() == TRIGGER
    return is_labelled or (event.action == "created" and _is_slash_command(event))


def why_not_permitted(event: WorkflowEvent, tracker: Tracker) -> str:
    """Say why the person who asked may not start a triage, or return "" if they may.

    Labels are checked too, because an issue template lets anyone add one.
    """
    asker = event.comment.author if event.comment else event.sender
    return "" if asker and tracker.has_triage_access(asker.login) else "The person who asked is not a maintainer"


def _is_slash_command(event: WorkflowEvent) -> bool:
    return bool(event.comment and is_slash_command(event.comment.body or ""))


def _is_a_strangers_command(comment: Comment, tracker: Tracker) -> bool:
    """Whether a comment has the slash command, which may supply the script, though its author is no maintainer."""
    if not is_slash_command(comment.body or ""):
        return False
    return not (comment.author and tracker.has_triage_access(comment.author.login))


def _why_not_admitted(event: WorkflowEvent, issue: Issue, tracker: Tracker, every_issue: bool) -> str:
    """Say why the event's issue should not be triaged, or return "" if it should."""
    if issue.pull_request:
        return "It is a pull request"
    if issue.locked:
        return "It is locked"
    if is_explicit_request(event):
        return why_not_permitted(event, tracker)
    is_new_text = event.action in ("opened", "edited") and not event.comment
    return "" if is_new_text and (every_issue or tracker.own_comment(issue.comments)) else "Nobody asked for a triage"


def _outdated_issues(tracker: Tracker, newest: str) -> Iterator[Issue]:
    """Yield the open, labelled issues whose firstbad comment was not written for the release `newest`."""
    issues = {issue.number: issue for status in _RECHECKED_STATUSES for issue in tracker.open_issues(LABELS[status])}
    for issue in (each for each in issues.values() if not each.locked):
        issue.comments = tracker.comments(issue.number)
        if (own := tracker.own_comment(issue.comments)) and HiddenHeader.read(own.body).newest != newest:
            yield issue


def _newest_release(options: Options | None, listener: Listener | None) -> str:
    if not (options and options.package):
        raise InputError(
            "The GitHub event is not about one issue, so `admit` must know which package's releases to check.",
            "Name the package with --package.",
        )
    with open_request(options, listener) as request:
        return request.finder(request.profiles.package_name(options.package)).find("latest").label


def summarise_actions(finding: TrackerFinding) -> str:
    sentences = [
        " ".join(filter(None, [f"Issue {each.number}: {each.action}.", each.reason])) for each in finding.issues
    ]
    return " ".join(map(as_sentence, sentences)) or "No issue needs an answer."
