"""`firstbad triage`: a status for each report, the cheap question first."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from firstbad.bug_reports import is_notebook, load
from firstbad.bug_reports.thread import number_in
from firstbad.bug_reports.tracker import read_event
from firstbad.commands.triage.finding import Triaged, TriageFinding
from firstbad.commands.triage.sources import find_reports
from firstbad.commands.triage.status import OUT_OF_TIME, of_news, of_triage
from firstbad.commands.triage.steps import Dossier, find_edges, first_look, shrink
from firstbad.engine.deadline import NO_ANSWER, RESUME, Interrupted, trouble_in
from firstbad.engine.engine import Engine
from firstbad.engine.evidence import NOT_ISOLATED, joined_isolation
from firstbad.engine.repeat_command import command_line
from firstbad.engine.request import Request, open_engine, open_request
from firstbad.judging import places
from firstbad.judging.same_bug import FailureGroups
from firstbad.model.errors import FirstbadError, InputError, MachineError
from firstbad.model.events import Event, Listener
from firstbad.model.options import Options
from firstbad.model.redaction import redact
from firstbad.model.version import __version__
from firstbad.sandbox.sandbox import Sandbox
from firstbad.textfiles.overwrites import OverwriteRefused, record_input

_TIMES_ITS_SHARE = 3  # of the time that is left, which one report may take
_LEAST_SHARE = 30.0  # seconds

Step = Callable[[Request, Dossier], None]


def triage(
    sources: Sequence[str | Path] = (),
    options: Options | None = None,
    *,
    event: str | Path | None = None,
    listener: Listener | None = None,
) -> TriageFinding:
    """Each source is a report, a folder of them, or an issue's address. `event` is a workflow's, and adds its issue."""
    options, named = options or Options(), list(map(str, [sources] if isinstance(sources, str | Path) else sources))
    if event:
        _insist_on_a_sandbox(options)
    reports = find_reports(named)
    work = _Work(options, listener, reports.notes())
    work.dossiers += [*_of_event(Path(event))] if event else []
    work.load(reports.sources)
    if not work.dossiers:
        message = " ".join(["There is no report to triage.", *reports.notes()])
        raise InputError(message, "Give a report, a folder of them, or an issue's address.")
    words = ["triage", *named, *(["--event", str(event)] if event else [])]
    try:
        with open_engine(options) as engine:
            work.run(engine)
    except KeyboardInterrupt:
        work.is_complete = False
        raise Interrupted(work.finding(words)) from None
    return work.finding(words)


class _Work:
    def __init__(self, options: Options, listener: Listener | None, notes: list[str]) -> None:
        self.dossiers: list[Dossier] = []
        self.is_complete = True
        self._options = options
        self._listener = listener
        self._end = time.monotonic() + (options.time_limit or math.inf)
        self._errors: dict[str, FirstbadError] = {}
        self._notes = notes

    def load(self, sources: list[str]) -> None:
        """Once, since its author can edit an issue at any time."""
        for source in sources:
            self.dossiers.append(dossier := Dossier(Triaged(source=redact(source)), ""))
            record_input(Path(source))  # a notebook is read only later
            try:
                dossier.text = "" if is_notebook(source) else load(source)
                dossier.entry.number = number_in(dossier.text)
            except FirstbadError as error:
                self._give_up(dossier, error)

    def run(self, engine: Engine) -> None:
        options = self._options
        readable = [each for each in self.dossiers if each.entry.source not in self._errors]
        for dossier in readable:
            dossier.is_cut_short, dossier.entry.summary = True, OUT_OF_TIME
        self._round(engine, first_look, readable, options)
        if len(self._errors) == len(self.dossiers) and not any(each.entry.title for each in self.dossiers):
            raise max(self._errors.values(), key=lambda error: error.exit_status)
        options, self.is_complete = options.model_copy(update={"fresh": False}), True
        self._round(engine, first_look, [each for each in readable if each.is_cut_short], options)
        followed = [each for each in readable if each.is_seen and each.entry.status != "setup"]
        self._round(engine, find_edges, followed, options.model_copy(update={"quick": True}))
        if not options.quick:
            followed = [each for each in followed if each.entry.last_bad]
            self._round(engine, find_edges, followed, options)
            self._round(engine, shrink, followed, options.model_copy(update={"quick": True}))

    def finding(self, words: list[str]) -> TriageFinding:
        finding = TriageFinding(issues=[each.entry for each in self.dossiers], complete=self.is_complete)
        for dossier in self.dossiers:
            start = len(finding.runs)
            for part in dossier.evidence:
                for run in part.runs:
                    run.port = None if run.port is None else run.port + len(finding.ports)
                finding.runs += part.runs
                finding.ports += part.ports
            dossier.entry.runs = list(range(start, len(finding.runs)))
            if dossier.entry.status in ("inconclusive", "not-reproduced") and not dossier.entry.trouble:
                dossier.entry.trouble = next(filter(None, map(trouble_in, dossier.evidence)), None)
        _group_duplicates(finding.issues)
        finding.isolation = joined_isolation(part.isolation for each in self.dossiers for part in each.evidence)
        finding.notes = [*([] if self.is_complete else [RESUME]), *self._notes]
        finding.notes += [NOT_ISOLATED] if finding.isolation == "none" else []
        finding.summary = of_triage(finding)
        if troubled := [each.source for each in finding.issues if each.trouble]:
            finding.exit_status = MachineError.exit_status
            finding.notes.insert(0, f"Trouble with the machine or the index cut short {', '.join(troubled)}. {RESUME}")
        elif all(each.status == "inconclusive" for each in finding.issues):
            finding.exit_status = NO_ANSWER
        finding.repeat = command_line(words, self._options.given())
        finding.created, finding.firstbad = datetime.now(UTC).isoformat(timespec="seconds"), __version__
        return finding

    def _round(self, engine: Engine, step: Step, dossiers: list[Dossier], options: Options) -> None:
        dossiers = [each for each in dossiers if not each.entry.trouble]
        for done, dossier in enumerate(dossiers):
            left = self._end - time.monotonic()
            share = min(left, max(_TIMES_ITS_SHARE * left / (len(dossiers) - done), _LEAST_SHARE))
            if left <= 0:
                self.is_complete = False
                return
            started, before = time.monotonic(), dossier.entry.summary
            self._take(
                engine, step, dossier, options.model_copy(update={"time_limit": share if share < math.inf else None})
            )
            self.is_complete &= time.monotonic() - started < share
            if self._listener and dossier.entry.summary != before:
                self._listener(Event("news", of_news(dossier.entry)))

    def _take(self, engine: Engine, step: Step, dossier: Dossier, options: Options) -> None:
        """One bad report never stops the rest, even where the fault is our own."""
        try:
            with open_request(options, self._listener, engine) as request:
                request.untrusted_reports[dossier.entry.source] = dossier.text
                step(request, dossier)
        except OverwriteRefused:
            raise
        except Exception as caught:
            error = (
                caught if isinstance(caught, FirstbadError) else MachineError(f"firstbad itself failed: {caught!r}.")
            )
            if step is first_look:
                self._give_up(dossier, error)
            else:
                self._notes.append(redact(f"{dossier.entry.source} could not be followed up. {error}"))
                if isinstance(error, MachineError):
                    dossier.entry.trouble = redact(str(error))

    def _give_up(self, dossier: Dossier, error: FirstbadError) -> None:
        self._errors[dossier.entry.source] = error
        dossier.entry.status, dossier.entry.summary = "inconclusive", redact(str(error))
        dossier.entry.trouble = dossier.entry.summary if isinstance(error, MachineError) else None
        dossier.is_seen = dossier.is_cut_short = False


def _of_event(path: Path) -> Iterator[Dossier]:
    """The text is the event's own, which is what a maintainer saw."""
    event = read_event(path)
    if (issue := event.issue) and not issue.pull_request:
        issue.comments = [event.comment] if event.comment else []
        source = redact(issue.url) if "://" in issue.url else f"issue {issue.number}"
        yield Dossier(Triaged(source=source, number=issue.number or None), issue.text())


def _insist_on_a_sandbox(options: Options) -> None:
    if options.network or options.sandbox == "none":
        raise InputError("An event's script is a stranger's.", "Leave out --network and --sandbox none.")
    if not Sandbox(options.sandbox).isolates:
        raise MachineError("An event's script is a stranger's, and there is no sandbox.", "See `firstbad doctor`.")


def _group_duplicates(entries: list[Triaged]) -> None:
    """A script's own check, a hang or a slip of set-up looks the same for unrelated bugs."""
    groups, numbers = FailureGroups(), {}
    for index, entry in enumerate(entries):
        failure = entry.signature
        if failure and failure.frames and failure.type != "Timeout" and not places.is_in_script(failure):
            inner = failure.model_copy(update={"frames": [each for each in failure.frames if each.file != "<repro>"]})
            numbers[index] = entry.package, groups.add(inner)
    shared = [key for key, count in Counter(numbers.values()).items() if count > 1]
    for index, key in numbers.items():
        entries[index].group = shared.index(key) if key in shared else None
