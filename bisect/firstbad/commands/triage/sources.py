"""Finds the files in a folder that are reports to triage."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from firstbad.analysis.prepare_script import REPORT_SUFFIXES
from firstbad.model.redaction import redact
from firstbad.textfiles.overwrites import is_generated

_SUFFIXES = (*REPORT_SUFFIXES, ".ipynb")
_FILES_IN_A_NOTE = 10  # a longer note would be truncated in the terminal


@dataclass
class Reports:
    sources: list[str] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=dict)  # the files, by the reason for skipping them

    def notes(self) -> list[str]:
        return [
            redact(f"Skipped {why}: {', '.join(files[start : start + _FILES_IN_A_NOTE])}.")
            for why, files in self.skipped.items()
            for start in range(0, len(files), _FILES_IN_A_NOTE)
        ]


def find_reports(named: Iterable[str]) -> Reports:
    """Replace each folder with the reports in it. A file that is named itself is never skipped."""
    found, named = Reports(), list(named)
    for source in named:
        if "://" in source or not Path(source).is_dir():
            found.sources.append(source)
            continue
        for path in sorted(Path(source).rglob("*")):
            if path.is_dir() and not path.is_symlink():
                continue
            if not (why := _reason_to_skip(path)):
                found.sources.append(str(path))
            elif str(path) not in named:
                found.skipped.setdefault(why, []).append(str(path))
    found.sources = list(dict.fromkeys(found.sources))
    return found


def _reason_to_skip(path: Path) -> str:
    if not path.is_file():
        return "entries that are not regular files"
    if path.name.startswith("."):
        return "hidden files"
    if not path.name.lower().endswith(_SUFFIXES):
        return f"files whose names end in none of {' '.join(_SUFFIXES)}"
    return "firstbad's own output" if is_generated(path) else ""
