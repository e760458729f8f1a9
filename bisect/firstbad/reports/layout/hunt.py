"""The layout of a hunt, and of the report on one of its regressions."""

import shlex
from collections.abc import Iterator
from pathlib import PurePath

from firstbad.model.findings import Discovery, HuntFinding, Run, Tally
from firstbad.reports.blocks import Block, Report, Section, Table, TableCell, Tone, code, facts, row, section, table
from firstbad.reports.layout import parts

# The finding's key -> the heading of its list, and the word and tone of each entry.
KINDS: dict[str, tuple[str, str, Tone]] = {
    "regressions": ("Regressions", "regression", "bad"),
    "announced": ("Announced", "announced", "unknown"),
    "fixes": ("Fixes", "fixed", "fixed"),
}
_SCRIPTS = 10


def discoveries(finding: HuntFinding) -> Iterator[tuple[str, Discovery]]:
    """Each with the key of the list that holds it."""
    return ((kind, found) for kind in KINDS for found in getattr(finding, kind))


def sections(finding: HuntFinding) -> list[Section]:
    return [
        *(section(KINDS[kind][0], _list(finding, kind), *_scripts(finding, kind)) for kind in KINDS),
        section("What was tried", _totals(finding), _heat_map(finding.tallies), _ruled_out(finding)),
    ]


def issue(finding: HuntFinding, found: Discovery) -> Report:
    """What a maintainer needs, and nothing of the hunt around it."""
    old, new = (finding.runs[index] for index in parts.evidence(finding, found.baseline, found.candidate))
    since = f"since {finding.package} {found.first_bad}" if found.first_bad else f"in {finding.package} {new.build}"
    name = PurePath(found.output or "repro.py").name
    sections = [
        section(
            "What happens",
            facts(
                ("Works on", _environment(finding, old)),
                ("Fails on", _environment(finding, new)),
                ("Needs", ", ".join(found.factors)),
                ("Note", found.reason),
            ),
            parts.output(new),
        ),
        section("Script", code(found.script, "python", caption=name), facts(("Beside it", ", ".join(found.files)))),
        section("To repeat", code(shlex.join(["firstbad", "bisect", name]), "command")),
        section(
            "Packages where it fails", code(" ".join(f"{key}=={each}" for key, each in new.versions.items()), "command")
        ),
    ]
    summary = f"Regression {since}: {found.signature}"
    return Report("firstbad hunt", TableCell("Regression", "bad"), summary, sections, f"firstbad {finding.firstbad}")


def _environment(finding: HuntFinding, run: Run) -> str:
    return f"{finding.package} {parts.short(run.build)}, Python {run.python}"


def _list(finding: HuntFinding, kind: str) -> Table | None:
    _, word, tone = KINDS[kind]
    rows = (
        row(
            str(number),
            TableCell(word, tone, runs=parts.evidence(finding, found.candidate, found.baseline)),
            parts.signature_cell(found.signature),
            ", ".join(found.factors),
            parts.short(found.first_bad or found.first_fixed or ""),
            f"{found.programs:,}",
            found.reason,
        )
        for number, found in enumerate(getattr(finding, kind), 1)
    )
    edge = "First fixed" if kind == "fixes" else "First bad"
    return table(["No.", "Result", "Failure", "Needs", edge, "Programs", "Note"], rows)


def _scripts(finding: HuntFinding, kind: str) -> list[Block | None]:
    """Less their settings blocks, which are all much the same."""
    return [
        code(
            found.script.rpartition("# ///\n")[2],
            "python",
            caption=found.output or f"The script of no. {number}",
            detail=kind != "regressions",
        )
        for number, found in enumerate(getattr(finding, kind)[:_SCRIPTS], 1)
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


def _ruled_out(finding: HuntFinding) -> Table | None:
    rows = [row(each) for each in finding.ruled_out]
    return Table(["Ruled out: no program with this passes on both builds"], rows, page_only=True) if rows else None


def _heat_map(tallies: list[Tally]) -> Table | None:
    cells = {(each.row, each.column): _heat(each) for each in tallies}
    columns = list(dict.fromkeys(each.column for each in tallies))
    rows = [
        row(feature, *(cells.get((feature, column), TableCell("not tried", "muted")) for column in columns))
        for feature in dict.fromkeys(each.row for each in tallies)
    ]
    return Table(["Feature", *columns], rows, grid=True, page_only=True) if rows else None


def _heat(tally: Tally) -> TableCell:
    hint = f"{tally.passed} passed, {tally.regressed} regressed, {tally.invalid} failed on the baseline"
    if tally.regressed:
        text = f"{tally.regressed} of {tally.regressed + tally.passed} broke"
        return TableCell(text, "unknown" if tally.passed else "bad", hint=hint)
    if tally.passed:
        return TableCell(f"{tally.passed} passed", "good", hint=hint)
    return TableCell("invalid" if tally.invalid else "no pass", "muted", hint=hint)
