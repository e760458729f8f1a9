"""Joins the findings of `--shard I/N` into one."""

import re
from collections.abc import Sequence

from firstbad.analysis.grid import axis_positions
from firstbad.commands.hunt import record
from firstbad.commands.hunt.finding import HuntFinding, discoveries
from firstbad.commands.matrix import command as matrix
from firstbad.commands.matrix.finding import MatrixFinding
from firstbad.commands.qualify import command as qualify
from firstbad.commands.qualify.causes import merge_causes
from firstbad.commands.qualify.compare import KINDS
from firstbad.commands.qualify.finding import QualifyFinding
from firstbad.commands.qualify.since import merge_since
from firstbad.engine.evidence import merge_rewrites, summarise_isolation
from firstbad.model.errors import InputError
from firstbad.output.finding import Finding

Shard = MatrixFinding | QualifyFinding | HuntFinding

_MUST_MATCH = {"command", "repro", "axes", "package", "baseline", "candidate", "repeat"}


def merge(findings: Sequence[Finding]) -> Finding:
    """Join the shards of one command into one finding. All are required, since any could hold a regression."""
    shards = sorted(map(_validated_copy, findings), key=_index_and_count)
    _check_same_command(shards)
    _check_all_present(shards)
    _check_same_plan(shards)
    merged = shards[0]
    for shard in shards[1:]:
        _append_shard(merged, shard)
    merged.shard = None
    if isinstance(merged, QualifyFinding):
        merged.shard_plan = None
        return qualify.conclude(merged)
    if isinstance(merged, HuntFinding):
        return record.conclude(merged)
    merged.cells.sort(key=lambda cell: axis_positions(cell.axes, merged.axes))
    return matrix.conclude(merged)


def _validated_copy(finding: Finding) -> Shard:
    """Check that the finding is a shard that ran, and return a copy without --shard in its command line."""
    if not isinstance(finding, Shard) or not re.fullmatch(r"\d+/\d+", finding.shard or ""):
        raise InputError(
            "These findings are not shards of one matrix, qualification or hunt.", "Report on one at a time."
        )
    if isinstance(finding, MatrixFinding) and any(cell.run is None for cell in finding.cells):
        raise InputError(
            f"Shard {finding.shard} is a dry run.",
            "Pass it to `firstbad report` on its own, or repeat that shard without --dry-run.",
        )
    return finding.model_copy(deep=True, update={"repeat": re.sub(r" --shard \d+/\d+", "", finding.repeat)})


def _index_and_count(shard: Shard) -> tuple[int, int]:
    index, count = str(shard.shard).split("/")
    return int(index), int(count)


def _check_same_command(shards: list[Shard]) -> None:
    first = shards[0].model_dump(include=_MUST_MATCH)
    for shard in shards[1:]:
        other = shard.model_dump(include=_MUST_MATCH)
        if key := next((key for key in first if first[key] != other.get(key)), None):
            raise InputError(
                f"Shards {shards[0].shard} and {shard.shard} answer different questions: "
                f"{first[key]!r} against {other.get(key)!r}.",
                "Run every shard with the same command, and with versions in place of `latest` or `nightly`.",
            )


def _check_same_plan(shards: list[Shard]) -> None:
    if len({each.shard_plan for each in shards if isinstance(each, QualifyFinding) and each.shard_plan}) > 1:
        raise InputError(
            "The shards divided the suite in different ways, so some files may have run in none.",
            "Run every shard on the same files, and with the same finding for --durations.",
        )


def _check_all_present(shards: list[Shard]) -> None:
    count = _index_and_count(shards[0])[1]
    if len(shards) != count or list(map(_index_and_count, shards)) != [(index + 1, count) for index in range(count)]:
        given = ", ".join(str(shard.shard) for shard in shards)
        raise InputError(f"The shards given are {given}.", f"Give each of the {count} exactly once.")


def _append_shard(merged: Shard, shard: Shard) -> None:
    """Add a shard's results and runs to `merged`, renumbering their references to runs and ported scripts."""

    def renumbered(run: int | None) -> int | None:
        return None if run is None else run + len(merged.runs)

    if isinstance(merged, MatrixFinding) and isinstance(shard, MatrixFinding):
        merged.cells += [cell.model_copy(update={"run": renumbered(cell.run)}) for cell in shard.cells]
    elif isinstance(merged, HuntFinding) and isinstance(shard, HuntFinding):
        for _, found in discoveries(shard):
            found.baseline, found.candidate = renumbered(found.baseline), renumbered(found.candidate)
        record.add_shard(merged, shard)
    elif isinstance(merged, QualifyFinding) and isinstance(shard, QualifyFinding):
        merge_causes(merged, shard)
        merge_since(merged, shard)
        for kind in KINDS:
            for entry in getattr(shard, kind):
                entry.baseline, entry.candidate = renumbered(entry.baseline), renumbered(entry.candidate)
                getattr(merged, kind).append(entry)
    for run in shard.runs:
        run.port = None if run.port is None else run.port + len(merged.ports)
    merged.complete &= shard.complete
    merged.runs += shard.runs
    merged.cost += shard.cost
    merged.gpus = merged.gpus if merged.gpus == shard.gpus else list(dict.fromkeys(merged.gpus + shard.gpus))
    merged.ports += shard.ports
    merged.rewrites = merge_rewrites([*merged.rewrites, *shard.rewrites])
    merged.notes = list(dict.fromkeys(merged.notes + shard.notes))
    merged.repairs = list(dict.fromkeys(merged.repairs + shard.repairs))
    merged.created = max(merged.created, shard.created)
    merged.isolation = summarise_isolation(kind for each in (merged, shard) for kind in each.isolation.split(", "))
