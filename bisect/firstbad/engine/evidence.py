"""Copies a request's runs, repairs and notes into its finding."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import islice

from packaging.version import Version

from firstbad.judging.noise import strip_colour
from firstbad.model.cell import Repair
from firstbad.model.records import Purpose, Rewrite, RunRecord, Verdict
from firstbad.model.redaction import redact
from firstbad.model.run import Run
from firstbad.model.version import __version__
from firstbad.output.finding import Finding
from firstbad.runner.run_log import RunLog
from firstbad.runner.setup_faults import describe_fault, remedy_for

NOT_ISOLATED = "Runs were not isolated: they could reach the network and your files. See docs/isolation.md."
_LOG_LENGTH, _TRACEBACK_LENGTH, _MOST_VALUES, _MOST_FILES = 6000, 12_000, 40, 40


def add_evidence(
    finding: Finding, run_log: RunLog, verdict: Callable[[Run], Verdict], repeat: Callable[[Run], str]
) -> None:
    """Fill in the finding's runs, repairs, script changes and notes. `repeat` gives the command that repeats a run."""
    runs = run_log.runs
    ported = (run.spec.script for run in runs if run.spec.script.port)
    ports = list(dict.fromkeys(script.text for script in ported))
    finding.runs, finding.ports = [], list(map(redact, ports))
    for run in runs:
        purpose = run_log.purpose(run)
        # A script from the bug report that was not chosen says nothing about the bug.
        record = _run_record(run, purpose, "unknown" if purpose == "reading" else verdict(run), repeat(run))
        script = run.spec.script
        record.absence, record.port = run_log.absence(run), ports.index(script.text) if script.port else None
        finding.runs.append(record)
    kept = [run for run in runs if run_log.purpose(run) == "test"]
    repairs = (f"{run.cell.label}: {repair}" for run in kept for repair in _repairs(run))
    finding.repairs = list(dict.fromkeys(repairs))
    finding.rewrites += _rewrites(kept)
    finding.isolation = summarise_isolation(run.outcome.isolation for run in runs)
    notes = [*finding.notes, *run_log.notes]
    notes += _setup_fault_notes([run for run in kept if verdict(run) == "unknown"], finding.summary)
    if finding.isolation == "none":
        notes.append(NOT_ISOLATED)
    notes += [note for run in kept if run.lock for note in run.lock.notes]
    notes += _yanked_notes(kept)
    finding.notes = [redact(note) for note in dict.fromkeys(notes)]
    finding.created = datetime.now(UTC).isoformat(timespec="seconds")
    finding.firstbad = __version__


def _repairs(run: Run) -> list[Repair]:
    """Return the repairs of the run's cell, and those that the resolver made."""
    lock = run.lock
    reuploaded = [f"{name} {lock.pins[name].version}" for name in lock.reuploaded] if lock else []
    why = "from after the cut-off, as the project seems to have been uploaded again"
    return [*run.cell.repairs, *(f"took {release} {why}" for release in reuploaded)]


def _rewrites(runs: list[Run]) -> list[Rewrite]:
    """Return the changes that were made to the script in these runs, each with the builds on which it applied."""
    oldest_first = sorted(runs, key=lambda run: [build.parsed_version or Version("0") for build in run.cell.builds])
    return merge_rewrites(
        Rewrite(old=redact(each.old), new=redact(each.new), why=each.why, builds=[_build_label(run)])
        for run in oldest_first
        for each in (*run.spec.script.rewrites, *run.spec.script.port_rewrites)
    )


def merge_rewrites(rewrites: Iterable[Rewrite]) -> list[Rewrite]:
    """Merge equal changes to the script, so that each is listed once with all the builds on which it applied."""
    builds: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in rewrites:
        builds[each.old, each.new, each.why] += each.builds
    return [
        Rewrite(old=old, new=new, why=why, builds=list(dict.fromkeys(labels)))
        for (old, new, why), labels in builds.items()
    ]


def _build_label(run: Run) -> str:
    return run.build.label if run.cell.builds else run.cell.label


def _setup_fault_notes(unjudged: list[Run], summary: str) -> list[str]:
    """Return a note with the remedy for each set-up fault.

    A build that lacks a name is just too old or new, and gets none.
    """
    faults = {describe_fault(fault): (run, fault) for run in unjudged if (fault := run.outcome.setup_fault)}
    return [
        remedy_for(fault) if description in summary else f"On {run.cell.label}, {description}. {remedy_for(fault)}"
        for description, (run, fault) in faults.items()
        if fault.kind != "name"
    ]


def _yanked_notes(runs: list[Run]) -> list[str]:
    """Return a note that lists the yanked dependencies that were used.

    A yanked build under test is marked elsewhere.
    """
    pins = {
        f"{name} {pin.version}"
        for run in runs
        if run.lock
        for name, pin in run.lock.pins.items()
        if pin.yanked and name not in {build.distribution for build in run.cell.builds}
    }
    names = ", ".join(sorted(pins))
    return (
        [f"These dependencies were used, but have been yanked (the index does not say when): {names}."] if pins else []
    )


def summarise_isolation(kinds: Iterable[str]) -> str:
    """Return the kinds of sandbox that were used, or "none" if any run had no sandbox."""
    seen = set(kinds) - {""}
    return "none" if "none" in seen else ", ".join(sorted(seen))


def _run_record(run: Run, purpose: Purpose, verdict: Verdict, repeat: str) -> RunRecord:
    cell, lock, outcome = run.cell, run.lock, run.outcome
    pins, replaced = lock.pins if lock else {}, run.spec.settings.replaced
    asked = {build.distribution: build.release.version for build in cell.builds if build.release}
    return RunRecord(
        build=_build_label(run),
        repro=run.spec.script.title,
        axes=dict(cell.axes),
        purpose=purpose,
        versions=lock.versions if lock else asked,
        wheels={
            name: pin.wheel.origin if pin.wheel else pin.version for name, pin in pins.items() if pin.wheel or pin.url
        },
        python=lock.python if lock else cell.python,
        as_of=cell.as_of.isoformat() if cell.as_of else None,
        env=dict(cell.env),
        lock=lock.id if lock else None,
        installer=run.spec.settings.installer,
        yanked=any(build.yanked for build in cell.builds),
        repairs=_repairs(run),
        replaced_files=[name for name, _ in replaced.files[:_MOST_FILES]] if replaced else [],
        outcome=outcome.status,
        verdict=verdict,
        signature=outcome.signature,
        setup_fault=outcome.setup_fault,
        reason=outcome.reason,
        seconds=outcome.seconds,
        peak_memory=outcome.peak_memory,
        cached=run.cached,
        values={path: leaf.summary() for path, leaf in islice(outcome.values.items(), _MOST_VALUES)},
        traceback=_tail(outcome.traceback, _TRACEBACK_LENGTH),
        log=_tail(outcome.log, _LOG_LENGTH),
        repeat=repeat,
    )


def _tail(text: str, length: int) -> str:
    """Return about the last `length` characters of a text, from the start of a line and without colour codes."""
    tail = strip_colour(text[-2 * length :])
    return tail if len(text) <= length else "[...]\n" + tail[-length:].split("\n", 1)[-1]
