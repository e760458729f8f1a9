"""Divides a suite among shards, so that each takes about as long by the times of an earlier finding."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from firstbad.analysis.grid import items_in_shard
from firstbad.commands import load
from firstbad.commands.qualify.compare import Row
from firstbad.commands.qualify.results import Qualification, file_name
from firstbad.model.errors import InputError
from firstbad.model.record import digest
from firstbad.output.parts import run_at

_START_SECONDS = 1.0  # that each file takes before its first test


class Durations:
    """How long each file took in an earlier qualification.

    The times come from a finding and not from the cache, since shards on other machines must divide the files alike.
    """

    def __init__(self, path: Path | None) -> None:
        self._by_cell: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))  # by file, then by cell
        if path:
            self._read(path)
        known = [seconds for cells in self._by_cell.values() for seconds in cells.values()]
        self._usual = statistics.median(known) if known else 0.0

    @property
    def are_known(self) -> bool:
        return bool(self._by_cell)

    def seconds(self, row: Row) -> float:
        """Return a file's time in its cell, or else in its other cells, or else that of a usual file."""
        cells = self._by_cell.get(row.repro.name)
        if not cells:
            return _START_SECONDS + self._usual
        return _START_SECONDS + cells.get(_cell_name(row.choice), statistics.mean(cells.values()))

    def _read(self, path: Path) -> None:
        earlier = load(path)
        if not isinstance(earlier, Qualification):
            raise InputError(
                f"{path} is a finding of `{earlier.command}`, and has no times of a suite's files.",
                "Give --durations the JSON that `firstbad qualify` wrote.",
            )
        for _, entry in earlier.entries():
            if run := run_at(earlier, entry.candidate):
                seconds = run.seconds if entry.seconds is None else entry.seconds
                self._by_cell[file_name(entry)][_cell_name(entry.axes)] += seconds


def rows_in_shard(rows: Sequence[Row], shard: str | None, durations: Durations) -> tuple[Sequence[Row], str | None]:
    """Return a shard's rows, and a hash of how all rows were divided.

    Shards get whole files. If they got single tests, every shard would have to install every cell. The longest file
    goes first, each to the shard that has the least so far.
    """
    if not shard:
        return rows, None
    index, count = map(int, shard.split("/"))
    parts: list[list[Row]] = [[] for _ in range(min(count, len(rows)))]
    if durations.are_known:
        loads = [0.0] * len(parts)
        for row in sorted(rows, key=durations.seconds, reverse=True):
            lightest = loads.index(min(loads))
            parts[lightest].append(row)
            loads[lightest] += durations.seconds(row)
    else:
        parts = [list(items_in_shard(rows, f"{place + 1}/{count}")) for place in range(len(parts))]
    plan = digest([[(row.repro.script.title, row.choice) for row in part] for part in parts])
    return (parts[index - 1] if index <= len(parts) else []), plan


def _cell_name(axes: Mapping[str, str]) -> str:
    return repr(sorted(axes.items()))
