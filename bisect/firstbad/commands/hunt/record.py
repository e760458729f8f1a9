"""Fills in a hunt's finding, and joins those of its shards."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from firstbad.cache.files import write_atomically
from firstbad.commands.hunt.finding import Discovery, HuntFinding, Pairs, Tally, discoveries, issue
from firstbad.commands.hunt.menu import Choice
from firstbad.commands.hunt.prepare import Ground
from firstbad.commands.hunt.sentences import of_catch, of_hunt
from firstbad.commands.hunt.sweep import Catch, Lead, Sweep
from firstbad.commands.reduce.settings_block import block_for, requirements_of
from firstbad.engine.deadline import NO_ANSWER
from firstbad.judging import places
from firstbad.judging.same_bug import same_bug
from firstbad.model.errors import InputError
from firstbad.model.record import digest
from firstbad.model.redaction import redact
from firstbad.output import markdown
from firstbad.runner.run_log import RunLog

_WORDS_IN_A_NAME = 5


def check_folder(folder: Path | None) -> None:
    if folder and not next(each for each in (folder, *folder.resolve().parents) if each.exists()).is_dir():
        raise InputError(f"Cannot write to {folder}.", "Give -o a folder's name.")


def name_for(found: Discovery) -> Path:
    """Another script gets another name, so an earlier hunt's files are never lost."""
    words = re.findall(r"[a-z][a-z0-9]*", str(found.signature).lower())[:_WORDS_IN_A_NAME]
    name = f"{'_'.join(words)[:60]}_{digest(found.script)[:6]}"
    return Path(name, f"{name}.py") if found.files else Path(f"{name}.py")


def write_regressions(finding: HuntFinding, catches: Sequence[Catch]) -> None:
    """A file that is there already may have been edited since, and stays."""
    for found, catch in zip(finding.regressions, catches, strict=True):
        if found.output:
            script = Path(found.output)
            files = {script.with_name(name): data for name, data in catch.divergence.script.files.items()}
            files[script] = found.script.encode()
            files[script.with_suffix(".md")] = markdown.render_report(issue(finding, found)).encode()
            for path in (each for each in files if not each.exists()):
                write_atomically(path, files[path])


def record(finding: HuntFinding, sweep: Sweep, ground: Ground, run_log: RunLog, folder: Path | None) -> list[Catch]:
    """Gives the catch of each regression."""
    finding.tried, finding.examples = sweep.counts.total(), sweep.examples
    finding.valid = finding.tried - sweep.counts["invalid"]
    leads = sorted(sweep.leads.all, key=lambda lead: -lead.programs)
    confirmed = [(lead, lead.catch) for lead in leads if lead.catch]
    finding.unconfirmed = len(leads) - len(confirmed)
    run_log.put_first(run for _, catch in confirmed for run in (catch.bad, catch.good))
    positions = run_log.positions()
    for lead, catch in confirmed:
        found, is_fix = _discovery(lead, catch, ground), catch.divergence.is_fix
        old, new = (catch.bad, catch.good) if is_fix else (catch.good, catch.bad)
        found.baseline, found.candidate = positions[old], positions[new]
        if catch.is_regression and folder:
            found.output = str(folder / name_for(found))
        (finding.fixes if is_fix else finding.announced if catch.notice else finding.regressions).append(found)
    regressions = [(lead, catch) for lead, catch in confirmed if catch.is_regression]
    finding.tallies = _tallies(sweep, sum((lead.cells for lead, _ in regressions), Counter()), ground)
    return [catch for _, catch in regressions]


def conclude(finding: HuntFinding) -> HuntFinding:
    """It reads only the finding, so it serves merged shards."""
    finding.exit_status = 1 if finding.regressions else 0 if finding.valid or finding.fixes else NO_ANSWER
    if finding.complete or finding.tried:
        finding.summary = of_hunt(finding)
    return finding


def absorb(whole: HuntFinding, shard: HuntFinding) -> None:
    for kind, found in discoveries(shard):
        known: list[Discovery] = getattr(whole, kind)
        if twin := next((each for each in known if _are_one(each, found)), None):
            twin.programs += found.programs
        else:
            known.append(found)
    for key in ("tried", "valid", "examples", "unconfirmed"):
        setattr(whole, key, getattr(whole, key) + getattr(shard, key))
    whole.pairs = Pairs(**{key: count + getattr(shard.pairs, key) for key, count in whole.pairs})
    whole.ruled_out = list(dict.fromkeys(whole.ruled_out + shard.ruled_out))
    tallies = {(each.row, each.column): each for each in whole.tallies}
    for tally in shard.tallies:
        if (ours := tallies.setdefault((tally.row, tally.column), tally)) is not tally:
            ours.passed += tally.passed
            ours.invalid += tally.invalid
            ours.regressed += tally.regressed
    whole.tallies = list(tallies.values())


def _are_one(one: Discovery, other: Discovery) -> bool:
    ours, theirs = one.signature, other.signature
    if ours and theirs and ours.frames and ours.type != "Timeout" and not places.is_in_script(ours):
        return ours == theirs or same_bug(ours, theirs)
    return str(ours) == str(theirs) and one.factors == other.factors


def _discovery(lead: Lead, catch: Catch, ground: Ground) -> Discovery:
    divergence, edge = catch.divergence, catch.edge.label if catch.edge else None
    example, files = divergence.program.example, list(divergence.script.files)
    repro = ground.repro.but(files=files, rtol=None, atol=None)
    block = block_for(repro, requirements_of(repro, catch.bad, frozenset()), catch.bad, catch.good)
    return Discovery(
        signature=catch.bad.outcome.signature,
        script=f"{redact(block)}\n{(catch.reduced or divergence.script.text).strip()}\n",
        factors=[f"example={example}"] if example else list(map(ground.programs.label, catch.factors)),
        first_bad=None if divergence.is_fix else edge,
        first_fixed=edge if divergence.is_fix else None,
        reason=of_catch(catch),
        programs=lead.programs,
        is_reduced=catch.reduced is not None,
        files=files,
    )


def _tallies(sweep: Sweep, regressed: Counter[tuple[Choice, Choice]], ground: Ground) -> list[Tally]:
    programs = ground.programs
    cells = sorted({(row, column) for _, column, row in sweep.cells if row[0] in programs.menu.dense})
    return [
        Tally(
            column=programs.name(column),
            row=programs.label(row),
            passed=sweep.cells["sound", column, row],
            invalid=sweep.cells["invalid", column, row],
            regressed=regressed[column, row],
        )
        for row, column in cells
    ]
