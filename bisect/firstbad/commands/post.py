"""`firstbad post`: the one command that writes to an issue tracker.

The job that made the finding ran untrusted code. So the finding only supplies text, which is escaped; the event decides
which issue gets it, and the labels come from a fixed list.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from firstbad.bug_reports.thread import Comment
from firstbad.bug_reports.tracker import (
    BOT,
    BROKEN_STATUSES,
    LABELS,
    HiddenHeader,
    Tracker,
    WorkflowEvent,
    WriteRefused,
    open_tracker,
    read_event,
)
from firstbad.commands import load
from firstbad.commands.admit import (
    HandledIssue,
    TrackerFinding,
    is_explicit_request,
    summarise_actions,
    why_not_permitted,
)
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.confirm import ConfirmFinding
from firstbad.commands.triage.finding import Triaged, TriageFinding, issue_comment
from firstbad.model.errors import InputError
from firstbad.output import markdown
from firstbad.output.blocks import Report
from firstbad.output.finding import Finding

_LARGEST_FINDING = 64 * 2**20


class _Answer(NamedTuple):
    """What a finding has to say about the issue with this number."""

    number: int
    finding: Finding
    issue: Triaged | None = None  # set if the finding is a triage

    @property
    def marker(self) -> HiddenHeader:
        return HiddenHeader(self.issue.status, self.issue.newest or "") if self.issue else HiddenHeader()

    def report(self, was: str) -> Report:
        """Lay out the comment. `was` is the issue's status before a new release changed it, if one did."""
        report = issue_comment(self.finding, self.issue, was) if self.issue else self.finding.comment()
        assert report
        return report


def post(finding: str | Path, event: str | Path, *, login: str = BOT) -> TrackerFinding:
    """Create or update firstbad's comment and label on the event's issue.

    For an event with no issue, such as a schedule, update each issue of the finding that already has the comment.
    """
    workflow_event, path = read_event(Path(event)), Path(finding)
    if path.is_file() and path.stat().st_size > _LARGEST_FINDING:
        raise InputError(f"{path} is larger than {_LARGEST_FINDING // 2**20} MB.", "Triage fewer issues at once.")
    answers, result = list(_answers_for_event(load(path), workflow_event)), TrackerFinding(command="post")
    with open_tracker(workflow_event.repository_name, login) as tracker:
        result.issues = [_post_answer(answer, workflow_event, tracker) for answer in answers]
    result.summary = summarise_actions(result)
    result.exit_status = 4 if any(each.action == "refused" for each in result.issues) else 0
    return result


def _answers_for_event(finding: Finding, event: WorkflowEvent) -> Iterator[_Answer]:
    """Yield the answer for the event's issue or, if it names none, for every numbered issue of a triage."""
    if isinstance(finding, BisectFinding | ConfirmFinding) and event.issue:
        yield _Answer(event.issue.number, finding)
    elif not isinstance(finding, TriageFinding):
        raise InputError(
            f"A finding of `{finding.command}` cannot be posted for this event.", "Give a finding of `triage`."
        )
    elif event.issue:
        numbers = (event.issue.number, None) if len(finding.issues) == 1 else (event.issue.number,)
        if not (issue := next((each for each in finding.issues if each.number in numbers), None)):
            raise InputError(f"The finding is not about issue {event.issue.number}.", "Triage the event's issue.")
        yield _Answer(event.issue.number, finding, issue)
    else:
        numbered = {each.number: each for each in finding.issues if each.number and each.number > 0}
        yield from (_Answer(number, finding, issue) for number, issue in numbered.items())


def _post_answer(answer: _Answer, event: WorkflowEvent, tracker: Tracker) -> HandledIssue:
    """Comment on one issue and label it, unless there is a reason not to. Return what was done."""
    number = answer.number
    if (event.issue and event.issue.locked) or (event.issue and event.issue.pull_request and answer.issue):
        return HandledIssue(number=number, action="silent", reason="It is locked, or a pull request")
    if is_explicit_request(event) and (reason := why_not_permitted(event, tracker)):
        return HandledIssue(number=number, action="silent", reason=reason)
    try:
        issue, our_comment = tracker.issue(number), tracker.own_comment(tracker.comments(number))
    except InputError as error:
        return HandledIssue(number=number, action="refused", reason=error.message)
    if issue.locked or (not event.issue and issue.state != "open"):
        return HandledIssue(number=number, action="silent", reason="It is locked or closed")
    if reason := _why_not_to_post(answer, event, our_comment):
        return HandledIssue(number=number, action="silent", reason=reason)
    try:
        handled = _write_comment(answer, our_comment, tracker)
        if answer.issue:
            handled.label = _set_label(number, answer.issue, issue.label_names, tracker)
    except WriteRefused as error:
        reason = f"GitHub answered {error.status}; the job needs the permission `issues: write`"
        return HandledIssue(number=number, action="refused", reason=reason)
    return handled


def _why_not_to_post(answer: _Answer, event: WorkflowEvent, our_comment: Comment | None) -> str:
    """Say why this answer should not be posted, or return "" if it should."""
    issue = answer.issue
    if not issue:
        return "There is no answer" if answer.finding.exit_status > 1 else ""
    if issue.trouble:
        return "Trouble with the machine cut its triage short"
    if not event.issue:
        if not our_comment:
            return "It has no firstbad comment to update"
        return "" if issue.status in (*BROKEN_STATUSES, "fixed") else "The new release gave no answer"
    if our_comment:  # the earlier comment may be out of date, so it is replaced even by a weak answer
        is_cut_short = issue.status == "inconclusive" and not answer.finding.complete
        return "The time ran out before there was an answer" if is_cut_short else ""
    if issue.status == "inconclusive" and not issue.last_bad and not issue.signature:
        return "There is no answer"
    return "" if issue.is_bug_report or is_explicit_request(event) else "It has no code and no traceback"


def _write_comment(answer: _Answer, our_comment: Comment | None, tracker: Tracker) -> HandledIssue:
    """Create or update firstbad's comment. Its hidden marker records the status, so a later change can be announced."""
    before, now = HiddenHeader.read(our_comment.body if our_comment else None), answer.marker
    is_new_release = bool(before.newest) and before.newest != now.newest
    has_flipped = (before.status in BROKEN_STATUSES) != (now.status in BROKEN_STATUSES) and "fixed" in (
        before.status,
        now.status,
    )
    was = before.was if before.status == now.status else ""
    if is_new_release and has_flipped:
        was = before.status
    marker = f"{now._replace(was=was)}\n"
    body = marker + markdown.render_report(answer.report(was), room=markdown.COMMENT_LIMIT - len(marker))
    if not our_comment:
        tracker.create_comment(answer.number, body)
    elif (our_comment.body or "").strip() != body.strip():
        tracker.update_comment(our_comment, body)
    else:
        return HandledIssue(number=answer.number, action="unchanged")
    return HandledIssue(number=answer.number, action="updated" if our_comment else "created")


def _set_label(number: int, issue: Triaged, present: list[str], tracker: Tracker) -> str | None:
    """Give the issue the label for its status, and remove firstbad's other labels. GitHub ignores case in labels."""
    wanted = LABELS.get(issue.status)
    if wanted and wanted not in map(str.casefold, present):
        tracker.add_label(number, wanted)
    for stale in (each for each in present if each.casefold() in set(LABELS.values()) - {wanted}):
        tracker.remove_label(number, stale)
    return wanted
