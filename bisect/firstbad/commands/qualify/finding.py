"""The result of `qualify`: its decision, the order of its sections, and its JUnit cases."""

from dataclasses import replace
from typing import Literal

from firstbad.commands.qualify import tables
from firstbad.commands.qualify.regression_groups import group_regressions, group_sections, members_table, name_cause
from firstbad.commands.qualify.results import PASSES, Qualification, misfit_entries, unchecked_entries
from firstbad.commands.qualify.results import Entry as Entry
from firstbad.commands.qualify.results import can_pass as can_pass
from firstbad.output.blocks import JunitCase, JunitResult, Section, TableCell, folded, section
from firstbad.output.parts import case_name, junit_case, run_at


class QualifyFinding(Qualification):
    command: Literal["qualify"] = "qualify"

    badge_words = ("No regression", "Regression")

    def decision(self) -> TableCell:
        """Say "Go" only if the whole qualification passed. A shard that passes speaks for no other."""
        if self.exit_status or not self.complete:
            return TableCell("No-go", "bad" if self.regressions else "unknown")
        return TableCell("Wait for the other shards", "unknown") if self.shard else TableCell("Go", "good")

    def sections(self, width: int) -> list[Section]:
        groups = group_regressions(self)
        lists = ("fixes", "new_tests", "still_failing", "flaky", "known", "untested", "not_reached")
        return [
            tables.totals_section(self),
            *tables.since_sections(self),
            *group_sections(self, groups),
            section("Results by cell", tables.axes_grid(self)),
            section("Not tested", *tables.not_tested_blocks(self)),
            section("Regressions", members_table(self, groups)),
            *(tables.list_section(self, kind) for kind in lists),
            folded("Dependencies that moved", tables.upgrades_table(self)),
            section("Every repro, by cell", tables.repros_grid(self)),
        ]

    def junit_cases(self) -> list[JunitCase]:
        unchecked = set(map(id, [*unchecked_entries(self), *misfit_entries(self)]))
        return [self._junit_case(kind, entry, id(entry) in unchecked) for kind, entry in self.entries()]

    def _junit_case(self, kind: str, entry: Entry, is_unchecked: bool) -> JunitCase:
        results: dict[str, JunitResult] = dict.fromkeys(PASSES, "passed")
        results |= {"regressions": "failure", "not_reached": "error"}
        result: JunitResult = "error" if is_unchecked else results.get(kind, "skipped")
        cause = self.cause_of(entry)
        details = [
            entry.reason,
            str(entry.signature or ""),
            f"first bad build {entry.first_bad}" if entry.first_bad else "",
            f"the cause is {name_cause(cause)}" if cause and cause.proof is not None else "",
        ]
        message = ": ".join(filter(None, [tables.result_word(kind, entry), "; ".join(filter(None, details))]))
        case = junit_case(case_name(entry.repro, entry.axes), result, message, run_at(self, entry.candidate))
        case = case if entry.seconds is None else replace(case, seconds=entry.seconds)
        return replace(case, text=f"{case.text}\n\n{cause.patch.diff}") if cause and cause.patch else case
