"""What every command's answer has. Each command adds its own keys, and says how they are shown."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from pydantic import Field

from firstbad.model.record import Record
from firstbad.model.records import Cost, Rewrite, RunRecord, SuppliedScript
from firstbad.output.blocks import JunitCase, Report, Section, TableCell

SCHEMA = 1


class Finding(Record):
    schema_version: int = Field(default=SCHEMA, alias="schema")
    command: str
    summary: str = ""  # the answer, in one sentence
    exit_status: int = 0
    complete: bool = True  # False where --time-limit or an interrupt cut the work short
    repro: str = ""
    notes: list[str] = []  # assumptions, limits and remedies that the reader should know
    repairs: list[str] = []
    rewrites: list[Rewrite] = []
    supplied: SuppliedScript | None = None
    ports: list[str] = []  # the text of each ported script that ran
    isolation: str = ""  # "bubblewrap", "unshare", "landlock" or "none"
    gpus: list[str] = []  # those that the runs had, under --gpu
    cost: Cost = Cost()
    repeat: str = ""  # the command that gives this finding again
    created: str = ""
    firstbad: str = ""
    runs: list[RunRecord] = []

    badge_words: ClassVar[tuple[str, str] | None] = None  # for the exit statuses 0 and 1
    is_about_a_bug: ClassVar[bool] = True  # if so, the command line says how to get a comment for the bug's thread

    def sections(self, width: int) -> list[Section]:
        """Lay out the command's own keys. `width` is the room for a grid, in characters."""
        return []

    def badge(self) -> TableCell:
        """Give the answer in a word or two."""
        if not self.complete:
            return TableCell("Incomplete", "unknown")
        if self.exit_status > 1:
            return TableCell("No answer", "unknown")
        if self.exit_status:
            return TableCell(self.badge_words[1] if self.badge_words else "Failed", "bad")
        return TableCell(self.badge_words[0], "good") if self.badge_words else TableCell("Answered")

    def decision(self) -> TableCell | None:
        """Say "Go" or "No-go", if the finding is meant to decide a release. The HTML page opens with that."""
        return None

    def comment(self) -> Report | None:
        """Lay the finding out as a comment for a bug's thread, if it is one. Markdown then uses this form."""
        return None

    def junit_cases(self) -> list[JunitCase]:
        """List the finding's checks for JUnit. With none, the answer itself is the one case."""
        return []

    def generated_script(self) -> str:
        """Return the script that ran, if firstbad made it from a bug report."""
        return ""

    def written_files(self) -> list[Path]:
        """List the files that the command itself wrote into its -o folder, so that no other output replaces one."""
        return []

    def comment_files(self) -> dict[str, str]:
        """Return the Markdown comments that --results saves, by file name without a suffix."""
        return {}

    @classmethod
    def expected_comment_names(cls, arguments: Mapping[str, Any]) -> list[str]:
        """Predict the names of `comment_files` from the parsed command line, to refuse a clash before the work."""
        return []
