"""The result of `hunt`, how it is shown, and the bug report for one of its regressions."""

import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Literal

from firstbad.model.outcome import Signature
from firstbad.model.record import Record
from firstbad.model.records import RunRecord
from firstbad.output import parts
from firstbad.output.blocks import (
    Block,
    JunitCase,
    JunitResult,
    Report,
    Section,
    Table,
    TableCell,
    Tone,
    code,
    facts,
    row,
    section,
    table,
)
from firstbad.output.finding import Finding
from firstbad.output.parts import junit_case, run_at
from firstbad.output.text import one_line

# The finding's key -> the heading of its list, and the word and tone of each entry.
KINDS: dict[str, tuple[str, str, Tone]] = {
    "regressions": ("Regressions", "regression", "bad"),
    "announced": ("Announced", "announced", "unknown"),
    "fixes": ("Fixes", "fixed", "fixed"),
}
_SCRIPTS_SHOWN = 10


class FoundDifference(Record):
    """A difference between two builds that a hunt found, and confirmed in cold runs."""

    signature: Signature | None = None  # the candidate's failure; the baseline's for a fix
    script: str  # the text, with its settings block
    factors: list[str] = []  # each as "name=value"
    first_bad: str | None = None
    first_fixed: str | None = None
    reason: str = ""
    programs: int = 1  # how many showed it
    is_reduced: bool = False
    files: list[str] = []  # made by the baseline; the script needs them beside it
    output: str | None = None  # the file that it was written to
    baseline: int | None = None  # index into the finding's runs
    candidate: int | None = None


class Pairs(Record):
    """How many pairs of values a space allows, and how many of them a hunt has settled."""

    total: int = 0
    covered: int = 0  # by a program that passed on both builds
    ruled_out: int = 0  # no program with the pair passed on both builds


class ResultCounts(Record):
    """The results of the programs that had one value of the first factor (column) and one of another factor (row)."""

    column: str
    row: str
    passed: int = 0  # on both builds
    invalid: int = 0  # failed on the baseline
    regressed: int = 0


class HuntFinding(Finding):
    command: Literal["hunt"] = "hunt"
    package: str
    baseline: str
    candidate: str
    seed: int = 0
    tried: int = 0  # programs
    valid: int = 0  # those that pass on the baseline
    examples: int = 0  # of those tried, the ones from docstrings
    pairs: Pairs = Pairs()
    regressions: list[FoundDifference] = []
    announced: list[FoundDifference] = []
    fixes: list[FoundDifference] = []
    unconfirmed: int = 0  # differences that did not come again, or that there was no time for
    ruled_out: list[str] = []
    tallies: list[ResultCounts] = []
    shard: str | None = None

    badge_words = ("No regression", "Regression")

    def sections(self, width: int) -> list[Section]:
        return [
            *(section(KINDS[kind][0], _discoveries_table(self, kind), *_script_blocks(self, kind)) for kind in KINDS),
            section("What was tried", _totals(self), _tallies_table(self.tallies), _ruled_out_table(self)),
        ]

    def badge(self) -> TableCell:
        if self.exit_status == 1:  # even if the time ran out
            return TableCell("Regression", "bad")
        return super().badge()

    def junit_cases(self) -> list[JunitCase]:
        return [_as_junit_case(self, kind, each) for kind, each in discoveries(self)] if self.regressions else []

    def written_files(self) -> list[Path]:
        scripts = [Path(each.output) for each in self.regressions if each.output]
        return [*scripts, *(each.with_suffix(".md") for each in scripts)]


def discoveries(finding: HuntFinding) -> Iterator[tuple[str, FoundDifference]]:
    """Yield each regression, announced change and fix, with the name of the finding's list that holds it."""
    return ((kind, found) for kind in KINDS for found in getattr(finding, kind))


def bug_report(finding: HuntFinding, found: FoundDifference) -> Report:
    """Lay out one regression as a bug report for a maintainer, with nothing about the rest of the hunt."""
    old, new = (finding.runs[index] for index in parts.existing_runs(finding, found.baseline, found.candidate))
    since = f"since {finding.package} {found.first_bad}" if found.first_bad else f"in {finding.package} {new.build}"
    name = PurePath(found.output or "repro.py").name
    sections = [
        section(
            "What happens",
            facts(
                ("Works on", _describe_environment(finding, old)),
                ("Fails on", _describe_environment(finding, new)),
                ("Needs", ", ".join(found.factors)),
                ("Note", found.reason),
            ),
            parts.output_block(new),
        ),
        section("Script", code(found.script, "python", caption=name), facts(("Files needed", ", ".join(found.files)))),
        section("To repeat", code(shlex.join(["firstbad", "bisect", name]), "command")),
        section(
            "Packages where it fails", code(" ".join(f"{key}=={each}" for key, each in new.versions.items()), "command")
        ),
    ]
    summary = f"Regression {since}: {found.signature}"
    return Report("firstbad hunt", TableCell("Regression", "bad"), summary, sections, f"firstbad {finding.firstbad}")


def _describe_environment(finding: HuntFinding, run: RunRecord) -> str:
    return f"{finding.package} {parts.short_label(run.build)}, Python {run.python}"


def _discoveries_table(finding: HuntFinding, kind: str) -> Table | None:
    _, word, tone = KINDS[kind]
    rows = (
        row(
            str(number),
            TableCell(word, tone, runs=parts.existing_runs(finding, found.candidate, found.baseline)),
            parts.signature_cell(found.signature),
            ", ".join(found.factors),
            parts.short_label(found.first_bad or found.first_fixed or ""),
            f"{found.programs:,}",
            found.reason,
        )
        for number, found in enumerate(getattr(finding, kind), 1)
    )
    edge = "First fixed" if kind == "fixes" else "First bad"
    return table(["No.", "Result", "Failure", "Needs", edge, "Programs", "Note"], rows)


def _script_blocks(finding: HuntFinding, kind: str) -> list[Block | None]:
    """Show the scripts of the first few discoveries of a kind, without their nearly identical settings blocks."""
    return [
        code(
            found.script.rpartition("# ///\n")[2],
            "python",
            caption=found.output or f"The script of no. {number}",
            detail=kind != "regressions",
        )
        for number, found in enumerate(getattr(finding, kind)[:_SCRIPTS_SHOWN], 1)
    ]


def _totals(finding: HuntFinding) -> Block | None:
    pairs = finding.pairs
    examples = f", of which {finding.examples:,} are examples from docstrings" if finding.examples else ""
    covered = f"{pairs.covered:,} of {pairs.total:,} passed on both builds, and {pairs.ruled_out:,} are ruled out"
    return facts(
        ("Programs", f"{finding.tried:,}{examples}; {finding.valid:,} pass on the baseline"),
        ("Pairs of values", covered if pairs.total else None),
        ("Seed", str(finding.seed)),
        ("Shard", finding.shard),
    )


def _ruled_out_table(finding: HuntFinding) -> Table | None:
    rows = [row(each) for each in finding.ruled_out]
    return Table(["Ruled out: no program with this passes on both builds"], rows, page_only=True) if rows else None


def _tallies_table(tallies: list[ResultCounts]) -> Table | None:
    cells = {(each.row, each.column): _tally_cell(each) for each in tallies}
    columns = list(dict.fromkeys(each.column for each in tallies))
    rows = [
        row(feature, *(cells.get((feature, column), TableCell("not tried", "muted")) for column in columns))
        for feature in dict.fromkeys(each.row for each in tallies)
    ]
    return Table(["Feature", *columns], rows, grid=True, page_only=True) if rows else None


def _tally_cell(tally: ResultCounts) -> TableCell:
    hint = f"{tally.passed} passed, {tally.regressed} regressed, {tally.invalid} failed on the baseline"
    if tally.regressed:
        text = f"{tally.regressed} of {tally.regressed + tally.passed} broke"
        return TableCell(text, "unknown" if tally.passed else "bad", hint=hint)
    if tally.passed:
        return TableCell(f"{tally.passed} passed", "good", hint=hint)
    return TableCell("invalid" if tally.invalid else "no pass", "muted", hint=hint)


def _as_junit_case(finding: HuntFinding, kind: str, found: FoundDifference) -> JunitCase:
    results: dict[str, JunitResult] = {"regressions": "failure", "fixes": "passed", "announced": "skipped"}
    name = f"{one_line(str(found.signature), 120)}[{', '.join(found.factors)}]"
    message = "; ".join(filter(None, [str(found.signature), found.reason]))
    case = junit_case(name, results[kind], message, run_at(finding, found.candidate))
    return replace(case, text=f"{case.text}\n\n{found.script}".strip())
