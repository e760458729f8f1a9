"""Fills in a hunt's finding with its sentences, writes the scripts of its regressions, and merges shards."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from firstbad.cache.files import write_atomically
from firstbad.commands.hunt.compare import is_vague
from firstbad.commands.hunt.factor_table import Choice
from firstbad.commands.hunt.finding import FoundDifference, HuntFinding, Pairs, ResultCounts, bug_report, discoveries
from firstbad.commands.hunt.loop import ConfirmedDifference, DifferenceGroup, ProgramLoop
from firstbad.commands.hunt.prepare import HuntSetup
from firstbad.commands.reduce.settings_block import pinned_requirements, settings_block
from firstbad.engine.deadline import NO_ANSWER
from firstbad.judging.announcements import Notice
from firstbad.judging.same_bug import same_bug
from firstbad.model.errors import InputError
from firstbad.model.record import digest
from firstbad.model.redaction import redact
from firstbad.model.sentences import count_noun
from firstbad.output import markdown
from firstbad.runner.run_log import RunLog

_WORDS_IN_A_NAME = 5
_NOTICES: dict[Notice, str] = {
    "deprecated": "the baseline had deprecated it",
    "retired": "the candidate says that it is gone",
    "refused": "the candidate refuses it with a new check",
    "documented": "the candidate's own example has changed",
}


def check_folder(folder: Path | None) -> None:
    """Raise InputError if a file stands where the output folder would be made."""
    if folder and not next(each for each in (folder, *folder.resolve().parents) if each.exists()).is_dir():
        raise InputError(f"Cannot write to {folder}.", "Give -o a folder's name.")


def _script_path(found: FoundDifference) -> Path:
    """Name a discovery's file after its error and a hash of its script, so that it replaces no other script."""
    words = re.findall(r"[a-z][a-z0-9]*", str(found.signature).lower())[:_WORDS_IN_A_NAME]
    name = f"{'_'.join(words)[:60]}_{digest(found.script)[:6]}"
    return Path(name, f"{name}.py") if found.files else Path(f"{name}.py")


def write_regressions(finding: HuntFinding, regressions: Sequence[ConfirmedDifference]) -> None:
    """Write the script, data files and bug report of each regression. Keep existing files, which may hold edits."""
    for found, confirmed in zip(finding.regressions, regressions, strict=True):
        if found.output:
            script = Path(found.output)
            files = {script.with_name(name): data for name, data in confirmed.difference.script.files.items()}
            files[script] = found.script.encode()
            files[script.with_suffix(".md")] = markdown.render_report(bug_report(finding, found)).encode()
            for path in (each for each in files if not each.exists()):
                write_atomically(path, files[path])


def fill_in_finding(
    finding: HuntFinding, loop: ProgramLoop, setup: HuntSetup, run_log: RunLog, folder: Path | None
) -> list[ConfirmedDifference]:
    """Put a hunt's counts and confirmed differences into its finding. Return those that are regressions."""
    finding.tried, finding.examples = loop.counts.total(), loop.examples
    finding.valid = finding.tried - loop.counts["invalid"]
    groups = sorted(loop.groups.all, key=lambda group: -group.programs)
    results = [(group, group.confirmed) for group in groups if group.confirmed]
    finding.unconfirmed = len(groups) - len(results)
    run_log.put_first(run for _, confirmed in results for run in (confirmed.bad, confirmed.good))
    positions = run_log.positions()
    for group, confirmed in results:
        found, is_fix = _as_discovery(group, confirmed, setup), confirmed.difference.is_fix
        old, new = (confirmed.bad, confirmed.good) if is_fix else (confirmed.good, confirmed.bad)
        found.baseline, found.candidate = positions[old], positions[new]
        if confirmed.is_regression and folder:
            found.output = str(folder / _script_path(found))
        (finding.fixes if is_fix else finding.announced if confirmed.notice else finding.regressions).append(found)
    regressions = [(group, confirmed) for group, confirmed in results if confirmed.is_regression]
    finding.tallies = _tallies(loop, sum((group.cells for group, _ in regressions), Counter()), setup)
    finding.notes += _hunt_notes(finding, loop)
    return [confirmed for _, confirmed in regressions]


def conclude(finding: HuntFinding) -> HuntFinding:
    """Set the exit status and the summary from the finding alone, so that this also works for merged shards."""
    finding.exit_status = 1 if finding.regressions else 0 if finding.valid or finding.fixes else NO_ANSWER
    if finding.complete or finding.tried:
        finding.summary = _summary(finding)
    return finding


def percent_covered(pairs: Pairs) -> int:
    """Return the covered share of the pairs that can pass. It is rounded down, so that 100 means all of them."""
    possible = pairs.total - pairs.ruled_out
    return 100 * pairs.covered // possible if possible else 0


def add_shard(merged: HuntFinding, shard: HuntFinding) -> None:
    """Add one shard's discoveries and counts to the merged finding."""
    for kind, found in discoveries(shard):
        known: list[FoundDifference] = getattr(merged, kind)
        if duplicate := next((each for each in known if _have_same_cause(each, found)), None):
            duplicate.programs += found.programs
        else:
            known.append(found)
    for key in ("tried", "valid", "examples", "unconfirmed"):
        setattr(merged, key, getattr(merged, key) + getattr(shard, key))
    merged.pairs = Pairs(**{key: number + getattr(shard.pairs, key) for key, number in merged.pairs})
    merged.ruled_out = list(dict.fromkeys(merged.ruled_out + shard.ruled_out))
    tallies = {(each.row, each.column): each for each in merged.tallies}
    for tally in shard.tallies:
        if (ours := tallies.setdefault((tally.row, tally.column), tally)) is not tally:
            ours.passed += tally.passed
            ours.invalid += tally.invalid
            ours.regressed += tally.regressed
    merged.tallies = list(tallies.values())


def _have_same_cause(one: FoundDifference, other: FoundDifference) -> bool:
    """Whether two shards found the same thing. Where the signature is vague, the factors must match too."""
    ours, theirs = one.signature, other.signature
    if ours and theirs and not is_vague(ours):
        return ours == theirs or same_bug(ours, theirs)
    return str(ours) == str(theirs) and one.factors == other.factors


def _as_discovery(group: DifferenceGroup, confirmed: ConfirmedDifference, setup: HuntSetup) -> FoundDifference:
    difference, edge = confirmed.difference, confirmed.edge.label if confirmed.edge else None
    example, files = difference.program.example, list(difference.script.files)
    repro = setup.repro.with_settings(files=files, rtol=None, atol=None)
    block = settings_block(repro, pinned_requirements(repro, confirmed.bad, frozenset()), confirmed.bad, confirmed.good)
    return FoundDifference(
        signature=confirmed.bad.outcome.signature,
        script=f"{redact(block)}\n{(confirmed.reduced or difference.script.text).strip()}\n",
        factors=[f"example={example}"] if example else list(map(setup.programs.label, confirmed.factors)),
        first_bad=None if difference.is_fix else edge,
        first_fixed=edge if difference.is_fix else None,
        reason="; ".join(_difference_notes(confirmed)),
        programs=group.programs,
        is_reduced=confirmed.reduced is not None,
        files=files,
    )


def _tallies(loop: ProgramLoop, regressed: Counter[tuple[Choice, Choice]], setup: HuntSetup) -> list[ResultCounts]:
    """Count the results for each value of the first factor, against each value of the other dense factors."""
    programs = setup.programs
    cells = sorted({(row, column) for _, column, row in loop.cells if row[0] in programs.table.dense})
    return [
        ResultCounts(
            column=programs.name(column),
            row=programs.label(row),
            passed=loop.cells["passed", column, row],
            invalid=loop.cells["invalid", column, row],
            regressed=regressed[column, row],
        )
        for row, column in cells
    ]


def _summary(finding: HuntFinding) -> str:
    sides = f"{finding.package} {finding.candidate} against {finding.baseline}"
    sides += f" (shard {finding.shard})" if finding.shard else ""
    if not finding.valid and not finding.fixes:
        why = (
            f"none of {count_noun(finding.tried, 'program')} passes on the baseline"
            if finding.tried
            else "no program ran"
        )
        return f"Nothing could be tested for {sides}: {why}."
    found = [
        count_noun(len(finding.regressions), "regression") if finding.regressions else "no regression",
        count_noun(len(finding.announced), "announced change") if finding.announced else "",
        count_noun(len(finding.fixes), "fix", "fixes") if finding.fixes else "",
    ]
    share = f", which cover {percent_covered(finding.pairs)}% of the pairs" if finding.pairs.total else ""
    cut = "" if finding.complete else " The hunt was cut short."
    return f"{sides} shows {', '.join(filter(None, found))} in {count_noun(finding.tried, 'program')}{share}.{cut}"


def _hunt_notes(finding: HuntFinding, loop: ProgramLoop) -> Iterator[str]:
    if not finding.tried and finding.complete:
        yield f"{finding.package} has no runnable examples in its docstrings. Use --space to describe programs to try."
    if finding.tried and not finding.valid:
        yield f"The first program ended with {loop.baseline_failure}. Use --with or --python to change its set-up."
    if finding.unconfirmed:
        left = count_noun(finding.unconfirmed, "further difference")
        yield f"Left out: {left} that did not repeat in every run, or that there was no time to confirm."
    if loop.with_other_random_numbers:
        programs = count_noun(loop.with_other_random_numbers, "program")
        yield f"In {programs} the builds draw different random numbers from the same seed, so no values were compared."


def _difference_notes(confirmed: ConfirmedDifference) -> Iterator[str]:
    if confirmed.notice:
        yield _NOTICES[confirmed.notice]
    if confirmed.difference.is_changed_value:
        yield "no error is raised, but a seeded number that is stable on the baseline has changed; this may be intended"
    if files := confirmed.difference.script.files:
        yield f"it needs the {', '.join(files)} that a run on the baseline leaves"
    if confirmed.difference.is_ported:
        yield "the candidate reaches this point only after the script is ported to its API"
    if confirmed.gap_start:
        yield f"it may have started as early as {confirmed.gap_start.label}, which could not be tested"
    if not confirmed.is_bisected:
        yield "there was no time to bisect and reduce it"
