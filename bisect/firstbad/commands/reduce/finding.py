"""The result of `reduce`, and how it is shown."""

from typing import Literal

from firstbad.model.outcome import Signature
from firstbad.model.record import Record
from firstbad.model.records import RunRecord
from firstbad.model.sentences import count
from firstbad.output.blocks import Section, TableCell, code, facts, row, section, table
from firstbad.output.finding import Finding
from firstbad.output.parts import evidence, runs_table, signature_cell


class ScriptSize(Record):
    """Of its code: comments, blank lines and the settings block do not count."""

    lines: int
    tokens: int


class Need(Record):
    """A setting without which the reduced script does not show the bug."""

    setting: str  # as it is written
    run: int  # without it: an index into the finding's runs


class ReduceFinding(Finding):
    command: Literal["reduce"] = "reduce"
    package: str
    bad: str = ""
    good: str | None = None
    signature: Signature | None = None
    script: str = ""  # the text, with its settings block; empty where the bug does not show
    output: str | None = None  # the file that it was written to
    requirements: list[str] = []
    before: ScriptSize | None = None
    after: ScriptSize | None = None
    needs: list[Need] = []
    idle_settings: int = 0  # how many of the first script's the bug shows without
    tried: int = 0  # all runs, with those that only guided the search and are not listed
    warm: int = 0  # of those

    badge_words = ("Reduced", "Failed")

    def sections(self, width: int) -> list[Section]:
        sizes = [
            f"{count(each.lines, 'line')}, {each.tokens:,} tokens" if each else "" for each in (self.before, self.after)
        ]
        needs = ((need.setting, run) for need in self.needs for run in evidence(self, need.run))
        rows = (row(TableCell(setting, code=True), _instead(self.runs[run], run)) for setting, run in needs)
        return [
            section("The reduced script", code(self.script, "python")),
            section(
                "The reduction",
                facts(
                    ("Failure", signature_cell(self.signature)),
                    *zip(("Before", "After"), sizes, strict=True),
                    ("Runs", f"{self.tried:,}" + (f", of which {self.warm:,} warm" if self.warm else "")),
                    ("Written to", TableCell(self.output or "", code=True)),
                ),
            ),
            section("What the bug needs", table(["Setting", "Without it"], rows)),
            section("Runs", None if self.script else runs_table(self)),
        ]


def _instead(run: RunRecord, index: int) -> TableCell:
    if run.outcome == "timeout":
        return TableCell(f"still running {run.reason}", runs=(index,))
    return TableCell(str(run.signature or "passes"), code=bool(run.signature), runs=(index,), clip=True)
