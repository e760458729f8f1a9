"""The result of `drift`, and how it is shown."""

from typing import Literal

from firstbad.model.outcome import Signature
from firstbad.model.records import Cause
from firstbad.output import parts
from firstbad.output.blocks import Section, code, facts, section
from firstbad.output.finding import Finding


class DriftFinding(Finding):
    command: Literal["drift"] = "drift"
    good: str
    bad: str
    signature: Signature | None = None
    cause: Cause | None = None
    constraints: list[str] = []  # what restores the script, verified by a run
    lock_changes: dict[str, tuple[str | None, str | None]] = {}

    def sections(self, width: int) -> list[Section]:
        return [
            section(
                "Cause",
                facts(("Failure", parts.signature_cell(self.signature))),
                *parts.cause_blocks("Due to", self.cause),
            ),
            section("Constraints that restore the script", code("\n".join(self.constraints), "command")),
            section("Lock changes", parts.lock_changes_table(self.lock_changes, self.good, self.bad)),
            section("Runs", parts.runs_table(self)),
        ]
