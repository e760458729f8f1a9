"""`firstbad admit`: which issues an event asks an answer for. It reads the tracker, and runs nothing."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from firstbad.bug_reports.thread import Issue
from firstbad.bug_reports.tracker import (
    BOT,
    BROKEN,
    LABELS,
    TRIGGER,
    Marker,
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


class Handled(Record):
    """What became of one issue of a tracker."""

    number: int
    action: Literal["admitted", "created", "updated", "unchanged", "silent", "refused"]
    reason: str = ""
    label: str | None = None


class TrackerFinding(Finding):
    command: Literal["admit", "post"]
    issues: list[Handled] = []


_WATCHED = (*BROKEN, "fixed")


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
    """Save each such issue in the folder `output`, for a job with no token to triage."""
    happened, finding = read_event(Path(event)), TrackerFinding(command="admit")
    with open_tracker(happened.repository_name, login) as tracker, machine_errors():
        if issue := happened.issue:
            issue.comments = tracker.comments(issue.number)
            refusal = _refusal(happened, issue, tracker, every_issue)
            finding.issues += [Handled(number=issue.number, action="silent", reason=refusal)] if refusal else []
            admitted = [] if refusal else [issue]
        else:
            admitted = list(_outdated(tracker, _newest_release(options, listener)))
        files = {Path(output) / f"{each.number}.json": each for each in admitted}
        for path in files:
            reserve_output(path, "-o")
        for path, each in files.items():
            write_atomically(path, each.model_dump_json().encode())
            finding.issues.append(Handled(number=each.number, action="admitted"))
    finding.summary = of_handled(finding)
    return finding


def is_asked_for(event: WorkflowEvent) -> bool:
    is_labelled = event.action == "labeled" and event.label is not None and event.label.name.casefold() == TRIGGER
    return is_labelled or (event.action == "created" and _is_command(event))


def lack_of_permission(event: WorkflowEvent, tracker: Tracker) -> str:
    """A label too can come from anyone, by way of an issue template."""
    asker = event.comment.author if event.comment else event.sender
    return "" if asker and tracker.may_ask(asker.login) else "Whoever asked is no maintainer"


def _is_command(event: WorkflowEvent) -> bool:
    return bool(event.comment and re.match(rf"\s*/{TRIGGER}(\s|$)", event.comment.body or "", re.I))


def _refusal(event: WorkflowEvent, issue: Issue, tracker: Tracker, every_issue: bool) -> str:
    if issue.pull_request:
        return "It is a pull request"
    if issue.locked:
        return "It is locked"
    if is_asked_for(event):
        return lack_of_permission(event, tracker)
    is_new_text = event.action in ("opened", "edited") and not event.comment
    return "" if is_new_text and (every_issue or tracker.own(issue.comments)) else "Nobody asked"


def _outdated(tracker: Tracker, newest: str) -> Iterator[Issue]:
    issues = {issue.number: issue for status in _WATCHED for issue in tracker.open_issues(LABELS[status])}
    for issue in (each for each in issues.values() if not each.locked):
        issue.comments = tracker.comments(issue.number)
        if (own := tracker.own(issue.comments)) and Marker.read(own.body).newest != newest:
            yield issue


def _newest_release(options: Options | None, listener: Listener | None) -> str:
    if not (options and options.package):
        raise InputError("An event with no issue is a check of the newest release.", "Name its package with --package.")
    with open_request(options, listener) as request:
        return request.finder(request.profiles.package_of(options.package)).find("latest").label


def of_handled(finding: TrackerFinding) -> str:
    told = [" ".join(filter(None, [f"Issue {each.number}: {each.action}.", each.reason])) for each in finding.issues]
    return " ".join(map(as_sentence, told)) or "No issue is due."
