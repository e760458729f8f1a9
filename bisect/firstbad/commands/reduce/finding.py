"""The result of `reduce`, and how it is shown."""

from typing import Literal

from firstbad.model.outcome import Signature
from firstbad.model.record import Record
from firstbad.model.records import RunRecord
from firstbad.model.sentences import count_noun
from firstbad.output.blocks import Section, TableCell, code, facts, row, section, table
from firstbad.output.finding import Finding
from firstbad.output.parts import existing_runs, runs_table, signature_cell


class ScriptSize(Record):
    """The size of a script's code. Comments, blank lines and the settings block do not count."""

    lines: int
    tokens: int


class NeededSetting(Record):
    """A setting without which the reduced script does not show the bug."""

    setting: str  # as it is written
    run: int  # the run without it, as an index into the finding's runs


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
    needs: list[NeededSetting] = []
    idle_settings: int = 0  # how many of the original script's settings the bug does not need
    tried: int = 0  # all runs, including those of the search, which are not listed
    warm: int = 0  # how many of those were warm

    badge_words = ("Reduced", "Failed")

    def sections(self, width: int) -> list[Section]:
        sizes = [
            f"{count_noun(each.lines, 'line')}, {each.tokens:,} tokens" if each else ""
            for each in (self.before, self.after)
        ]
        needs = ((need.setting, run) for need in self.needs for run in existing_runs(self, need.run))
        rows = (row(TableCell(setting, code=True), _outcome_cell(self.runs[run], run)) for setting, run in needs)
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


def _outcome_cell(run: RunRecord, index: int) -> TableCell:
    """Show how a run ended: still running, its failure, or "passes"."""
    if run.outcome == "timeout":
        return TableCell(f"still running {run.reason}", runs=(index,))
    return TableCell(str(run.signature or "passes"), code=bool(run.signature), runs=(index,), clip=True)
