"""Joins the findings of `--shard I/N` into one."""

import re
from collections.abc import Sequence

from firstbad.analysis.grid import place_of
from firstbad.commands.hunt import record
from firstbad.commands.hunt.finding import HuntFinding, discoveries
from firstbad.commands.matrix import command as matrix
from firstbad.commands.matrix.finding import MatrixFinding
from firstbad.commands.qualify import command as qualify
from firstbad.commands.qualify.compare import KINDS
from firstbad.commands.qualify.finding import QualifyFinding
from firstbad.engine.evidence import joined_isolation, joined_rewrites
from firstbad.model.errors import InputError
from firstbad.output.finding import Finding

Shard = MatrixFinding | QualifyFinding | HuntFinding

_ASKED = {"command", "repro", "axes", "package", "baseline", "candidate", "repeat"}


def merge(findings: Sequence[Finding]) -> Finding:
    """Every shard must be there: a regression could be in the one that is not."""
    shards = sorted(map(_copy_of_shard, findings), key=_place)
    _check_one_command(shards)
    _check_complete(shards)
    whole = shards[0]
    for shard in shards[1:]:
        _absorb(whole, shard)
    whole.shard = None
    if isinstance(whole, QualifyFinding):
        return qualify.conclude(whole)
    if isinstance(whole, HuntFinding):
        return record.conclude(whole)
    whole.cells.sort(key=lambda cell: place_of(cell.axes, whole.axes))
    return matrix.conclude(whole)


def _copy_of_shard(finding: Finding) -> Shard:
    if not isinstance(finding, Shard) or not re.fullmatch(r"\d+/\d+", finding.shard or ""):
        raise InputError(
            "These findings are not shards of one matrix, qualification or hunt.", "Report on one at a time."
        )
    if isinstance(finding, MatrixFinding) and any(cell.run is None for cell in finding.cells):
        raise InputError(f"Shard {finding.shard} is a dry run.", "Report on it alone, or run it.")
    return finding.model_copy(deep=True, update={"repeat": re.sub(r" --shard \d+/\d+", "", finding.repeat)})


def _place(shard: Shard) -> tuple[int, int]:
    index, count = str(shard.shard).split("/")
    return int(index), int(count)


def _check_one_command(shards: list[Shard]) -> None:
    first = shards[0].model_dump(include=_ASKED)
    for shard in shards[1:]:
        other = shard.model_dump(include=_ASKED)
        if key := next((key for key in first if first[key] != other.get(key)), None):
            raise InputError(
                f"Shards {shards[0].shard} and {shard.shard} answer different questions: "
                f"{first[key]!r} against {other.get(key)!r}.",
                "Run every shard with the same command, and with versions in place of `latest` or `nightly`.",
            )


def _check_complete(shards: list[Shard]) -> None:
    count = _place(shards[0])[1]
    if len(shards) != count or list(map(_place, shards)) != [(index + 1, count) for index in range(count)]:
        given = ", ".join(str(shard.shard) for shard in shards)
        raise InputError(f"The shards given are {given}.", f"Give each of the {count} exactly once.")


def _absorb(whole: Shard, shard: Shard) -> None:
    def moved(run: int | None) -> int | None:
        return None if run is None else run + len(whole.runs)

    if isinstance(whole, MatrixFinding) and isinstance(shard, MatrixFinding):
        whole.cells += [cell.model_copy(update={"run": moved(cell.run)}) for cell in shard.cells]
    elif isinstance(whole, HuntFinding) and isinstance(shard, HuntFinding):
        for _, found in discoveries(shard):
            found.baseline, found.candidate = moved(found.baseline), moved(found.candidate)
        record.absorb(whole, shard)
    else:
        for kind in KINDS:
            for entry in getattr(shard, kind):
                entry.baseline, entry.candidate = moved(entry.baseline), moved(entry.candidate)
                getattr(whole, kind).append(entry)
    for run in shard.runs:
        run.port = None if run.port is None else run.port + len(whole.ports)
    whole.complete &= shard.complete
    whole.runs += shard.runs
    whole.ports += shard.ports
    whole.rewrites = joined_rewrites([*whole.rewrites, *shard.rewrites])
    whole.notes = list(dict.fromkeys(whole.notes + shard.notes))
    whole.repairs = list(dict.fromkeys(whole.repairs + shard.repairs))
    whole.created = max(whole.created, shard.created)
    whole.isolation = joined_isolation(kind for each in (whole, shard) for kind in each.isolation.split(", "))
