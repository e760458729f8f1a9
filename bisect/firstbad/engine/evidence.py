"""The run log, as a finding lists it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import islice

from packaging.version import Version

from firstbad.judging.noise import uncoloured
from firstbad.model.cell import Repair, TookReupload, describe_repair
from firstbad.model.records import Purpose, Rewrite, RunRecord, Verdict
from firstbad.model.redaction import redact
from firstbad.model.run import Run
from firstbad.model.version import __version__
from firstbad.output.finding import Finding
from firstbad.runner.run_log import RunLog
from firstbad.runner.setup_faults import describe_fault, remedy_for

NOT_ISOLATED = "Runs were not isolated: they could reach the network and your files. See docs/isolation.md."
_LOG, _TRACEBACK, _VALUES = 6000, 12_000, 40


def add_evidence(
    finding: Finding, run_log: RunLog, verdict: Callable[[Run], Verdict], repeat: Callable[[Run], str]
) -> None:
    runs = run_log.runs
    ported = (run.spec.script for run in runs if run.spec.script.port)
    ports = list(dict.fromkeys(script.text for script in ported))
    finding.runs, finding.ports = [], list(map(redact, ports))
    for run in runs:
        purpose = run_log.purpose(run)
        # Another reading of a report is another script, which says nothing of the bug.
        record = _run_of(run, purpose, "unknown" if purpose == "reading" else verdict(run), repeat(run))
        script = run.spec.script
        record.absence, record.port = run_log.absence(run), ports.index(script.text) if script.port else None
        finding.runs.append(record)
    kept = [run for run in runs if run_log.purpose(run) == "test"]
    repairs = (f"{run.cell.label}: {describe_repair(repair)}" for run in kept for repair in _repairs(run))
    finding.repairs = list(dict.fromkeys(repairs))
    finding.rewrites += _rewrites(kept)
    finding.isolation = joined_isolation(run.outcome.isolation for run in runs)
    notes = [*finding.notes, *run_log.notes]
    notes += _on_setup([run for run in kept if verdict(run) == "unknown"], finding.summary)
    if finding.isolation == "none":
        notes.append(NOT_ISOLATED)
    notes += [note for run in kept if run.lock for note in run.lock.notes]
    notes += _on_yanked(kept)
    finding.notes = [redact(note) for note in dict.fromkeys(notes)]
    finding.created = datetime.now(UTC).isoformat(timespec="seconds")
    finding.firstbad = __version__


def _repairs(run: Run) -> list[Repair]:
    """Return the repairs of the run's cell, and those that the resolver made."""
    lock = run.lock
    reuploads = [TookReupload(name, lock.pins[name].version) for name in lock.reuploaded] if lock else []
    return [*run.cell.repairs, *reuploads]


def _rewrites(runs: list[Run]) -> list[Rewrite]:
    oldest_first = sorted(runs, key=lambda run: [build.number or Version("0") for build in run.cell.builds])
    return joined_rewrites(
        Rewrite(old=redact(each.old), new=redact(each.new), why=each.why, builds=[_label_of(run)])
        for run in oldest_first
        for each in (*run.spec.script.rewrites, *run.spec.script.ported_by)
    )


def joined_rewrites(rewrites: Iterable[Rewrite]) -> list[Rewrite]:
    """Each once, with all the builds on which it applied."""
    builds: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for each in rewrites:
        builds[each.old, each.new, each.why] += each.builds
    return [
        Rewrite(old=old, new=new, why=why, builds=list(dict.fromkeys(labels)))
        for (old, new, why), labels in builds.items()
    ]


def _label_of(run: Run) -> str:
    return run.build.label if run.cell.builds else run.cell.label


def _on_setup(unjudged: list[Run], summary: str) -> list[str]:
    """One note for each fault. A build that lacks a name is only too old or too new, which needs no remedy."""
    faulty = {describe_fault(fault): (run, fault) for run in unjudged if (fault := run.outcome.setup_fault)}
    return [
        remedy_for(fault) if lack in summary else f"On {run.cell.label}, {lack}. {remedy_for(fault)}"
        for lack, (run, fault) in faulty.items()
        if fault.kind != "name"
    ]


def _on_yanked(runs: list[Run]) -> list[str]:
    """A build under test is marked in its own row."""
    pins = {
        f"{name} {pin.version}"
        for run in runs
        if run.lock
        for name, pin in run.lock.pins.items()
        if pin.yanked and name not in {build.distribution for build in run.cell.builds}
    }
    return (
        [f"Yanked since, on a day that the index does not tell, but used: {', '.join(sorted(pins))}."] if pins else []
    )


def joined_isolation(kinds: Iterable[str]) -> str:
    """One run outside a sandbox is what the reader has to know of."""
    seen = set(kinds) - {""}
    return "none" if "none" in seen else ", ".join(sorted(seen))


def _run_of(run: Run, purpose: Purpose, verdict: Verdict, repeat: str) -> RunRecord:
    cell, lock, outcome = run.cell, run.lock, run.outcome
    pins = lock.pins if lock else {}
    asked = {build.distribution: build.release.version for build in cell.builds if build.release}
    return RunRecord(
        build=_label_of(run),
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
        repairs=[describe_repair(repair) for repair in _repairs(run)],
        outcome=outcome.status,
        verdict=verdict,
        signature=outcome.signature,
        setup_fault=outcome.setup_fault,
        reason=outcome.reason,
        seconds=outcome.seconds,
        peak_memory=outcome.peak_memory,
        cached=run.cached,
        values={path: leaf.summary() for path, leaf in islice(outcome.values.items(), _VALUES)},
        traceback=_end(outcome.traceback, _TRACEBACK),
        log=_end(outcome.log, _LOG),
        repeat=repeat,
    )


def _end(text: str, length: int) -> str:
    tail = uncoloured(text[-2 * length :])
    return tail if len(text) <= length else "[...]\n" + tail[-length:].split("\n", 1)[-1]
