"""`firstbad triage`: gives each bug report a status, checking all of them quickly before searching any in depth."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from firstbad import activity
from firstbad.bug_reports import is_notebook, load
from firstbad.bug_reports.thread import issue_number_in
from firstbad.bug_reports.tracker import read_event
from firstbad.commands.triage.duplicates import group_duplicates
from firstbad.commands.triage.finding import Triaged, TriageFinding
from firstbad.commands.triage.sources import find_reports
from firstbad.commands.triage.status import OUT_OF_TIME, describe_triage
from firstbad.commands.triage.steps import ReportState, find_edges, first_check, shrink
from firstbad.cost import CostMeter
from firstbad.engine.deadline import HOW_TO_RESUME, NO_ANSWER, Interrupted, machine_failure_note
from firstbad.engine.engine import Engine
from firstbad.engine.evidence import NOT_ISOLATED, summarise_isolation
from firstbad.engine.repeat_command import command_line
from firstbad.engine.request import Request, open_engine, open_request
from firstbad.model.errors import FirstbadError, InputError, MachineError
from firstbad.model.events import Event, Listener
from firstbad.model.options import Options
from firstbad.model.redaction import redact
from firstbad.model.version import __version__
from firstbad.sandbox.sandbox import Sandbox
from firstbad.textfiles.overwrites import OverwriteRefused, record_input

_TIMES_ITS_SHARE = 3  # one report may take this many times an equal share of the time that is left
_LEAST_SHARE = 30.0  # seconds

Step = Callable[[Request, ReportState], None]


def triage(
    sources: Sequence[str | Path] = (),
    options: Options | None = None,
    *,
    event: str | Path | None = None,
    listener: Listener | None = None,
) -> TriageFinding:
    """Say for each bug report whether its bug still happens, and since when.

    Each source is a report, a folder of them, or an issue's URL. `event` is a GitHub workflow's event file, whose issue
    is added.
    """
    options, named = options or Options(), list(map(str, [sources] if isinstance(sources, str | Path) else sources))
    if event:
        _require_sandbox(options)
    found = find_reports(named)
    command = _TriageCommand(options, listener, found.notes())
    command.reports += [*_report_in_event(Path(event))] if event else []
    command.load(found.sources)
    if not command.reports:
        message = " ".join(["There is no report to triage.", *found.notes()])
        raise InputError(message, "Give a report, a folder of them, or an issue's address.")
    if options.script and len(command.reports) > 1:
        raise InputError(
            "--script is for one report, and there are several.", "Give only the report that it belongs to."
        )
    words = ["triage", *named, *(["--event", str(event)] if event else [])]
    try:
        with activity.working_for(activity.Activity(cost=command.cost)), open_engine(options) as engine:
            command.run(engine)
    except KeyboardInterrupt:
        command.is_complete = False
        raise Interrupted(command.finding(words)) from None
    return command.finding(words)


class _TriageCommand:
    def __init__(self, options: Options, listener: Listener | None, notes: list[str]) -> None:
        self.reports: list[ReportState] = []
        self.is_complete = True
        self.cost = CostMeter()
        self._options = options
        self._listener = listener
        self._end = time.monotonic() + (options.time_limit or math.inf)
        self._errors: dict[str, FirstbadError] = {}
        self._notes = notes

    def load(self, sources: list[str]) -> None:
        """Read each report's text once, since its author can edit an issue at any time."""
        for source in sources:
            self.reports.append(report := ReportState(Triaged(source=redact(source)), ""))
            record_input(Path(source))  # a notebook is read only later
            try:
                report.text = "" if is_notebook(source) else load(source)
                report.entry.number = issue_number_in(report.text)
            except FirstbadError as error:
                self._give_up(report, error)

    def run(self, engine: Engine) -> None:
        """Check every report, then bisect those whose bug was seen. Without --quick, find causes and reduce scripts."""
        options = self._options
        readable = [each for each in self.reports if each.entry.source not in self._errors]
        for report in readable:
            report.is_cut_short, report.entry.summary = True, OUT_OF_TIME
        self._step_each(engine, first_check, readable, options)
        if len(self._errors) == len(self.reports) and not any(each.entry.title for each in self.reports):
            raise max(self._errors.values(), key=lambda error: error.exit_status)
        options, self.is_complete = options.model_copy(update={"fresh": False}), True
        self._step_each(engine, first_check, [each for each in readable if each.is_cut_short], options)
        reproduced = [each for each in readable if each.is_seen and each.entry.status != "setup"]
        self._step_each(engine, find_edges, reproduced, options.model_copy(update={"quick": True}))
        if not options.quick:
            reproduced = [each for each in reproduced if each.entry.last_bad]
            self._step_each(engine, find_edges, reproduced, options)
            self._step_each(engine, shrink, reproduced, options.model_copy(update={"quick": True}))

    def finding(self, words: list[str]) -> TriageFinding:
        """Gather the results and runs of all reports. `words` are the command line, without its options."""
        finding = TriageFinding(issues=[each.entry for each in self.reports], complete=self.is_complete)
        for report in self.reports:
            start = len(finding.runs)
            for part in report.evidence:
                for run in part.runs:
                    run.port = None if run.port is None else run.port + len(finding.ports)
                finding.runs += part.runs
                finding.ports += part.ports
            for patch in report.entry.patches:  # the search's runs come first
                patch.proof = None if patch.proof is None else patch.proof + start
            report.entry.runs = list(range(start, len(finding.runs)))
            if report.entry.status in ("inconclusive", "not-reproduced") and not report.entry.trouble:
                report.entry.trouble = next(filter(None, map(machine_failure_note, report.evidence)), None)
        group_duplicates(finding.issues)
        finding.isolation = summarise_isolation(part.isolation for each in self.reports for part in each.evidence)
        finding.notes = [*([] if self.is_complete else [HOW_TO_RESUME]), *self._notes]
        finding.notes += [NOT_ISOLATED] if finding.isolation == "none" else []
        finding.summary = describe_triage(finding)
        if troubled := [each.source for each in finding.issues if each.trouble]:
            finding.exit_status = MachineError.exit_status
            sources = ", ".join(troubled)
            finding.notes.insert(
                0, f"Trouble with the machine or the index stopped the triage of {sources}. {HOW_TO_RESUME}"
            )
        elif all(each.status == "inconclusive" for each in finding.issues):
            finding.exit_status = NO_ANSWER
        finding.cost = self.cost.so_far()
        finding.gpus = next((part.gpus for each in self.reports for part in each.evidence), [])
        finding.repeat = command_line(words, self._options.explicit_values())
        finding.created, finding.firstbad = datetime.now(UTC).isoformat(timespec="seconds"), __version__
        return finding

    def _step_each(self, engine: Engine, step: Step, reports: list[ReportState], options: Options) -> None:
        """Take one step for each of these reports, giving each a share of the time that is left."""
        reports = [each for each in reports if not each.entry.trouble]
        for done, report in enumerate(reports):
            left = self._end - time.monotonic()
            share = min(left, max(_TIMES_ITS_SHARE * left / (len(reports) - done), _LEAST_SHARE))
            if left <= 0:
                self.is_complete = False
                return
            started, before = time.monotonic(), report.entry.summary
            limited = options.model_copy(update={"time_limit": share if share < math.inf else None})
            self._step_one(engine, step, report, limited)
            self.is_complete &= time.monotonic() - started < share
            if self._listener and report.entry.summary != before:
                self._listener(Event("news", f"{report.entry.source}: {report.entry.status}. {report.entry.summary}"))

    def _step_one(self, engine: Engine, step: Step, report: ReportState, options: Options) -> None:
        """Take one step for one report, as a request of its own. An error is recorded, and never stops the others."""
        try:
            with open_request(options, self._listener, engine) as request:
                request.untrusted_reports[report.entry.source] = report.text
                step(request, report)
        except OverwriteRefused:
            raise
        except Exception as caught:
            error = (
                caught if isinstance(caught, FirstbadError) else MachineError(f"firstbad itself failed: {caught!r}.")
            )
            if step is first_check:
                self._give_up(report, error)
            else:
                self._notes.append(redact(f"{report.entry.source} could not be searched further. {error}"))
                if isinstance(error, MachineError):
                    report.entry.trouble = redact(str(error))

    def _give_up(self, report: ReportState, error: FirstbadError) -> None:
        """Mark a report as inconclusive because of an error."""
        self._errors[report.entry.source] = error
        report.entry.status, report.entry.summary = "inconclusive", redact(str(error))
        report.entry.trouble = report.entry.summary if isinstance(error, MachineError) else None
        report.is_seen = report.is_cut_short = False


def _report_in_event(path: Path) -> Iterator[ReportState]:
    """Yield the issue in a workflow's event, with the text that the event holds, which is what a maintainer saw."""
    event = read_event(path)
    if (issue := event.issue) and not issue.pull_request:
        issue.comments = [event.comment] if event.comment else []
        source = redact(issue.url) if "://" in issue.url else f"issue {issue.number}"
        yield ReportState(Triaged(source=source, number=issue.number or None), issue.text())


def _require_sandbox(options: Options) -> None:
    """Raise unless scripts will run in a sandbox with no network."""
    if options.network or options.sandbox == "none":
        raise InputError("--event runs untrusted code, so it cannot be used with --network or --sandbox none.")
    if not Sandbox(options.sandbox).isolates:
        raise MachineError("--event runs untrusted code, and no sandbox is available.", "See `firstbad doctor`.")
