"""The ledger, as a finding lists it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from itertools import islice

from packaging.version import Version

from firstbad.inquiry.ledger import Ledger
from firstbad.judging.noise import uncoloured
from firstbad.model.experiment import Trial
from firstbad.model.findings import Finding, Purpose, Rewrite, Run, Verdict
from firstbad.model.redaction import redact
from firstbad.model.repairs import Repair, TookReupload
from firstbad.model.version import __version__
from firstbad.reports.wording.changes import of_repair
from firstbad.reports.wording.notes import NOT_ISOLATED, of_remark
from firstbad.reports.wording.setup_faults import lack_of, remedy_for

_LOG, _TRACEBACK, _VALUES = 6000, 12_000, 40


def add_evidence(
    finding: Finding, ledger: Ledger, verdict: Callable[[Trial], Verdict], repeat: Callable[[Trial], str]
) -> None:
    trials = ledger.trials
    ported = (trial.experiment.script for trial in trials if trial.experiment.script.port)
    ports = list(dict.fromkeys(script.text for script in ported))
    finding.runs, finding.ports = [], list(map(redact, ports))
    for trial in trials:
        purpose = ledger.purpose(trial)
        # Another reading of a report is another script, which says nothing of the bug.
        run = _run_of(trial, purpose, "unknown" if purpose == "reading" else verdict(trial), repeat(trial))
        script = trial.experiment.script
        run.absence, run.port = ledger.absence(trial), ports.index(script.text) if script.port else None
        finding.runs.append(run)
    kept = [trial for trial in trials if ledger.purpose(trial) == "test"]
    repairs = (f"{trial.cell.label}: {of_repair(repair)}" for trial in kept for repair in _repairs(trial))
    finding.repairs = list(dict.fromkeys(repairs))
    finding.rewrites += _rewrites(kept)
    finding.isolation = joined_isolation(trial.outcome.isolation for trial in trials)
    notes = [*finding.notes, *(note if isinstance(note, str) else of_remark(note) for note in ledger.notes)]
    notes += _on_setup([trial for trial in kept if verdict(trial) == "unknown"], finding.summary)
    if finding.isolation == "none":
        notes.append(NOT_ISOLATED)
    notes += [note for trial in kept if trial.lock for note in trial.lock.notes]
    notes += _on_yanked(kept)
    finding.notes = [redact(note) for note in dict.fromkeys(notes)]
    finding.created = datetime.now(UTC).isoformat(timespec="seconds")
    finding.firstbad = __version__


def _repairs(trial: Trial) -> list[Repair]:
    """Return the repairs of the trial's cell, and those that the resolver made."""
    lock = trial.lock
    reuploads = [TookReupload(name, lock.pins[name].version) for name in lock.reuploaded] if lock else []
    return [*trial.cell.repairs, *reuploads]


def _rewrites(trials: list[Trial]) -> list[Rewrite]:
    oldest_first = sorted(trials, key=lambda trial: [build.number or Version("0") for build in trial.cell.builds])
    return joined_rewrites(
        Rewrite(old=redact(each.old), new=redact(each.new), why=each.why, builds=[_label_of(trial)])
        for trial in oldest_first
        for each in (*trial.experiment.script.rewrites, *trial.experiment.script.ported_by)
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


def _label_of(trial: Trial) -> str:
    return trial.build.label if trial.cell.builds else trial.cell.label


def _on_setup(unjudged: list[Trial], summary: str) -> list[str]:
    """One note for each fault. A build that lacks a name is only too old or too new, which needs no remedy."""
    faulty = {lack_of(fault): (trial, fault) for trial in unjudged if (fault := trial.outcome.setup_fault)}
    return [
        remedy_for(fault) if lack in summary else f"On {trial.cell.label}, {lack}. {remedy_for(fault)}"
        for lack, (trial, fault) in faulty.items()
        if fault.kind != "name"
    ]


def _on_yanked(trials: list[Trial]) -> list[str]:
    """A build under test is marked in its own row."""
    pins = {
        f"{name} {pin.version}"
        for trial in trials
        if trial.lock
        for name, pin in trial.lock.pins.items()
        if pin.yanked and name not in {build.distribution for build in trial.cell.builds}
    }
    return (
        [f"Yanked since, on a day that the index does not tell, but used: {', '.join(sorted(pins))}."] if pins else []
    )


def joined_isolation(kinds: Iterable[str]) -> str:
    """One run outside a sandbox is what the reader has to know of."""
    seen = set(kinds) - {""}
    return "none" if "none" in seen else ", ".join(sorted(seen))


def _run_of(trial: Trial, purpose: Purpose, verdict: Verdict, repeat: str) -> Run:
    cell, lock, outcome = trial.cell, trial.lock, trial.outcome
    pins = lock.pins if lock else {}
    asked = {build.distribution: build.release.version for build in cell.builds if build.release}
    return Run(
        build=_label_of(trial),
        repro=trial.experiment.script.title,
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
        installer=trial.experiment.settings.installer,
        yanked=any(build.yanked for build in cell.builds),
        repairs=[of_repair(repair) for repair in _repairs(trial)],
        outcome=outcome.status,
        verdict=verdict,
        signature=outcome.signature,
        setup_fault=outcome.setup_fault,
        reason=outcome.reason,
        seconds=outcome.seconds,
        peak_memory=outcome.peak_memory,
        cached=trial.cached,
        values={path: leaf.summary() for path, leaf in islice(outcome.values.items(), _VALUES)},
        traceback=_end(outcome.traceback, _TRACEBACK),
        log=_end(outcome.log, _LOG),
        repeat=repeat,
    )


def _end(text: str, length: int) -> str:
    tail = uncoloured(text[-2 * length :])
    return tail if len(text) <= length else "[...]\n" + tail[-length:].split("\n", 1)[-1]
