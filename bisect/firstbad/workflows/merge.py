"""Joins the findings of `--shard I/N` into one."""

import re
from collections.abc import Sequence

from firstbad.errors import InputError
from firstbad.findings import Finding, MatrixFinding, QualifyFinding
from firstbad.workflows import matrix, qualify


def merge(findings: Sequence[Finding]) -> Finding:
    """Every shard must be there: a regression could be in the one that is not."""
    shards = [
        each.model_copy(deep=True)
        for each in findings
        if isinstance(each, MatrixFinding | QualifyFinding) and each.shard
    ]
    if len(shards) < len(findings) or len({_question(each) for each in shards}) > 1:
        raise InputError(
            "These findings are not shards of one matrix or qualification.", "Report on them one at a time."
        )
    count = int(str(shards[0].shard).split("/")[1])
    shards.sort(key=lambda each: int(str(each.shard).split("/")[0]))
    given = [str(each.shard) for each in shards]
    if given != [f"{index}/{count}" for index in range(1, count + 1)]:
        raise InputError(f"The shards given are {', '.join(given)}.", f"Give each of the {count} exactly once.")
    whole = shards[0]
    for shard in shards[1:]:
        _absorb(whole, shard)
    whole.shard, whole.repeat = None, re.sub(r" --shard \S+", "", whole.repeat)
    return matrix.conclude(whole) if isinstance(whole, MatrixFinding) else qualify.conclude(whole)


def _question(finding: MatrixFinding | QualifyFinding) -> str:
    return finding.model_dump_json(include={"command", "repro", "axes", "package", "baseline", "candidate"})


def _absorb(whole: MatrixFinding | QualifyFinding, shard: MatrixFinding | QualifyFinding) -> None:
    offset = len(whole.runs)
    is_matrix = isinstance(whole, MatrixFinding)
    for kind in ("cells",) if is_matrix else qualify.KINDS:
        for item in getattr(shard, kind):
            for key in ("run",) if is_matrix else ("baseline", "candidate"):
                if getattr(item, key) is not None:
                    setattr(item, key, getattr(item, key) + offset)
            getattr(whole, kind).append(item)
    whole.runs += shard.runs
    whole.notes = list(dict.fromkeys(whole.notes + shard.notes))
    whole.repairs = list(dict.fromkeys(whole.repairs + shard.repairs))
    whole.isolation = "none" if shard.isolation == "none" else whole.isolation or shard.isolation
