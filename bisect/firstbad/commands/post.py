"""`firstbad post`: the one command that writes to a tracker. The job that made its finding ran a stranger's code, so
the finding only supplies text, which is rendered inert. The event says where that goes, and the labels are ours."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from firstbad.bug_reports.thread import Comment
from firstbad.bug_reports.tracker import (
    BOT,
    BROKEN,
    LABELS,
    Marker,
    Refused,
    Tracker,
    WorkflowEvent,
    open_tracker,
    read_event,
)
from firstbad.commands import load
from firstbad.commands.admit import Handled, TrackerFinding, is_asked_for, lack_of_permission, of_handled
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.confirm import ConfirmFinding
from firstbad.commands.triage.finding import Triaged, TriageFinding, of_issue
from firstbad.model.errors import InputError
from firstbad.output import markdown
from firstbad.output.blocks import Report
from firstbad.output.finding import Finding

_LARGEST_FINDING = 64 * 2**20


class _Answer(NamedTuple):
    number: int
    finding: Finding
    issue: Triaged | None = None  # of a triage

    @property
    def marker(self) -> Marker:
        return Marker(self.issue.status, self.issue.newest or "") if self.issue else Marker()

    def report(self, was: str) -> Report:
        report = of_issue(self.finding, self.issue, was) if self.issue else self.finding.comment()
        assert report
        return report


def post(finding: str | Path, event: str | Path, *, login: str = BOT) -> TrackerFinding:
    """Keep one comment, and one label, on the event's issue; on a schedule, on each issue that has them already."""
    happened, path = read_event(Path(event)), Path(finding)
    if path.is_file() and path.stat().st_size > _LARGEST_FINDING:
        raise InputError(f"{path} is larger than {_LARGEST_FINDING // 2**20} MB.", "Triage fewer issues at once.")
    answers, result = list(_answers(load(path), happened)), TrackerFinding(command="post")
    with open_tracker(happened.repository_name, login) as tracker:
        result.issues = [_handle(answer, happened, tracker) for answer in answers]
    result.summary = of_handled(result)
    result.exit_status = 4 if any(each.action == "refused" for each in result.issues) else 0
    return result


def _answers(finding: Finding, event: WorkflowEvent) -> Iterator[_Answer]:
    if isinstance(finding, BisectFinding | ConfirmFinding) and event.issue:
        yield _Answer(event.issue.number, finding)
    elif not isinstance(finding, TriageFinding):
        raise InputError(f"A finding of `{finding.command}` is no answer to this event.", "Give one of `triage`.")
    elif event.issue:
        numbers = (event.issue.number, None) if len(finding.issues) == 1 else (event.issue.number,)
        if not (issue := next((each for each in finding.issues if each.number in numbers), None)):
            raise InputError(f"The finding is not about issue {event.issue.number}.", "Triage the event's issue.")
        yield _Answer(event.issue.number, finding, issue)
    else:
        numbered = {each.number: each for each in finding.issues if each.number and each.number > 0}
        yield from (_Answer(number, finding, issue) for number, issue in numbered.items())


def _handle(answer: _Answer, event: WorkflowEvent, tracker: Tracker) -> Handled:
    number = answer.number
    if (event.issue and event.issue.locked) or (event.issue and event.issue.pull_request and answer.issue):
        return Handled(number=number, action="silent", reason="It is locked, or a pull request")
    if is_asked_for(event) and (lack := lack_of_permission(event, tracker)):
        return Handled(number=number, action="silent", reason=lack)
    try:
        issue, own = tracker.issue(number), tracker.own(tracker.comments(number))
    except InputError as error:
        return Handled(number=number, action="refused", reason=error.message)
    if issue.locked or (not event.issue and issue.state != "open"):
        return Handled(number=number, action="silent", reason="It is locked or closed")
    if reason := _reason_for_silence(answer, event, own):
        return Handled(number=number, action="silent", reason=reason)
    try:
        handled = _say(answer, own, tracker)
        if answer.issue:
            handled.label = _label(number, answer.issue, issue.label_names, tracker)
    except Refused as refusal:
        reason = f"GitHub answered {refusal.status}; the job needs the permission `issues: write`"
        return Handled(number=number, action="refused", reason=reason)
    return handled


def _reason_for_silence(answer: _Answer, event: WorkflowEvent, own: Comment | None) -> str:
    issue = answer.issue
    if not issue:
        return "There is no answer" if answer.finding.exit_status > 1 else ""
    if issue.trouble:
        return "Trouble with the machine cut its triage short"
    if not event.issue:
        if not own:
            return "It has no comment of ours to bring up to date"
        return "" if issue.status in (*BROKEN, "fixed") else "The new release gave no answer"
    if own:  # whatever it says may no longer hold
        is_cut_short = issue.status == "inconclusive" and not answer.finding.complete
        return "The time ran out before there was an answer" if is_cut_short else ""
    if issue.status == "inconclusive" and not issue.last_bad and not issue.signature:
        return "There is no answer"
    return "" if issue.is_bug_report or is_asked_for(event) else "It has no code and no traceback"


def _say(answer: _Answer, own: Comment | None, tracker: Tracker) -> Handled:
    before, now = Marker.read(own.body if own else None), answer.marker
    is_of_new_release = bool(before.newest) and before.newest != now.newest
    has_turned = (before.status in BROKEN) != (now.status in BROKEN) and "fixed" in (before.status, now.status)
    was = before.status if is_of_new_release and has_turned else before.was if before.status == now.status else ""
    marker = f"{now._replace(was=was)}\n"
    body = marker + markdown.render_report(answer.report(was), room=markdown.COMMENT_LIMIT - len(marker))
    if not own:
        tracker.create_comment(answer.number, body)
    elif (own.body or "").strip() != body.strip():
        tracker.update_comment(own, body)
    else:
        return Handled(number=answer.number, action="unchanged")
    return Handled(number=answer.number, action="updated" if own else "created")


def _label(number: int, issue: Triaged, present: list[str], tracker: Tracker) -> str | None:
    """Leave the issue with the one label of its status. GitHub matches labels without regard to case."""
    wanted = LABELS.get(issue.status)
    if wanted and wanted not in map(str.casefold, present):
        tracker.add_label(number, wanted)
    for stale in (each for each in present if each.casefold() in set(LABELS.values()) - {wanted}):
        tracker.remove_label(number, stale)
    return wanted
