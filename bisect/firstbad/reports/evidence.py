"""The details of every run, packed small, for the HTML page to show on demand."""

from collections.abc import Iterable

from firstbad.model.findings import Finding, Run
from firstbad.reports import rebuild
from firstbad.reports.layout import parts
from firstbad.reports.layout.single import run_facts
from firstbad.reports.text import one_line, printable

_Piece = str | tuple[int, ...]


class _Pool:
    """Holds each text once. A piece is a string, or the numbers of the pieces that make it up."""

    def __init__(self) -> None:
        self._numbers: dict[_Piece, int] = {}

    def add(self, piece: _Piece) -> int:
        return self._numbers.setdefault(piece, len(self._numbers))

    def join(self, texts: Iterable[str]) -> int:
        """For a text that is nearly the same in many runs, as a lock is."""
        return self.add(tuple(map(self.add, texts)))

    def pieces(self) -> list[_Piece]:
        return [printable(piece) if isinstance(piece, str) else piece for piece in self._numbers]


def pack(finding: Finding) -> dict[str, object]:
    pool = _Pool()
    runs = [_pack_run(run, finding.repro, pool) for run in finding.runs]
    return {"runs": runs, "pool": pool.pieces()}


def _pack_run(run: Run, repro: str, pool: _Pool) -> dict[str, object]:
    run = run if run.repro else run.model_copy(update={"repro": repro})
    return {
        "name": one_line(f"{parts.short(run.build)}: {run.verdict}"),
        "title": one_line(f"{run.repro} on {parts.short(run.build)}".removeprefix(" on ")),
        "facts": [(pool.add(label), pool.add(text)) for label, text in _facts(run) if text],
        "texts": [(pool.add(title), number) for title, number in _texts(run, pool)],
    }


def _facts(run: Run) -> list[tuple[str, str]]:
    shared = run_facts(run)
    return [
        ("Cell", parts.assignments(run.axes)),
        *((label, cell.text) for label, cell in (shared.items if shared else [])),
        ("Purpose", "" if run.purpose == "test" else run.purpose),
        ("Repairs", "; ".join(run.repairs)),
        ("Installer", run.installer),
    ]


def _texts(run: Run, pool: _Pool) -> list[tuple[str, int]]:
    values = "\n".join(f"{name} = {parts.watched(value)}" for name, value in run.values.items())
    plain = {"Traceback": run.traceback, "Log": run.log, "Watched values": values, "Repeat": run.repeat}
    texts = [(title, pool.add(text)) for title, text in plain.items() if text]
    if run.versions:
        lines = (pool.join(_words(command)) for command in rebuild.commands(run))
        texts.append(("Lock", pool.join(_pin(run, name) for name in run.versions)))
        texts.append(("Rebuild without firstbad", pool.add(tuple(lines))))
    return texts


def _pin(run: Run, name: str) -> str:
    origin = f"  # {run.wheels[name]}" if name in run.wheels else ""
    return f"{name}=={run.versions[name]}{origin}\n"


def _words(line: str) -> list[str]:
    *words, last = line.split(" ")
    return [*(f"{word} " for word in words), f"{last}\n"]
