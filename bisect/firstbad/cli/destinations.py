"""The files that a command's output flags name."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from firstbad.commands.hunt.finding import HuntFinding
from firstbad.commands.triage.finding import TriageFinding, comment_names
from firstbad.model.errors import InputError
from firstbad.model.options import Options
from firstbad.model.redaction import redact
from firstbad.output.finding import Finding
from firstbad.textfiles.overwrites import reserve_output

Arguments = Mapping[str, Any]

_FILE_FLAGS = {"markdown": "--markdown", "html": "--html", "junit": "--junit", "save_ported": "--save-ported"}


def reserve_before_work(command: str, arguments: Arguments, options: Options) -> None:
    """Refuse an output that cannot be written, and reserve the others so that no input may be one of them."""
    for key, flag in _FILE_FLAGS.items():
        if key in arguments:
            _reserve(Path(arguments[key]), flag, is_folder=False)
    if "output" in arguments:
        _reserve(Path(arguments["output"]), "-o", is_folder=command in ("hunt", "admit"))
    if "results" not in arguments:
        return
    _reserve(Path(arguments["results"]), "--results", is_folder=True)
    repro = redact(arguments.get("repro") or arguments.get("source") or "")
    package = options.package if command in ("hunt", "qualify") else None
    sources = _triage_sources(arguments) if command == "triage" else []
    _reserve_results(arguments, _stem(repro, package, command, options.shard), sources)


def reserve_after_work(finding: Finding, arguments: Arguments) -> None:
    """Check the names that only the finding tells, before any file is written."""
    if "results" in arguments:
        sources = [each.source for each in finding.issues] if isinstance(finding, TriageFinding) else []
        _reserve_results(arguments, results_stem(finding), sources)
    if isinstance(finding, HuntFinding):
        for script in (Path(each.output) for each in finding.regressions if each.output):
            reserve_output(script, "-o")
            reserve_output(script.with_suffix(".md"), "-o")


def results_stem(finding: Finding) -> str:
    """Return the name under which the finding is saved, without a suffix."""
    return _stem(finding.repro, getattr(finding, "package", ""), finding.command, getattr(finding, "shard", None))


def comment_path(results: Path, name: str) -> Path:
    return results / "comments" / f"{name}.md"


def _reserve_results(arguments: Arguments, stem: str, sources: Iterable[str]) -> None:
    folder = Path(arguments["results"])
    report = folder / f"{stem}.md"
    _reserve(folder / f"{stem}.json", "--results", is_folder=False)
    # --markdown may name the same file, since it writes the same text.
    if "markdown" not in arguments or os.path.realpath(arguments["markdown"]) != os.path.realpath(report):
        _reserve(report, "--results", is_folder=False)
    for name in comment_names(list(sources)):
        _reserve(comment_path(folder, name), "--results", is_folder=False)


def _triage_sources(arguments: Arguments) -> list[str]:
    from firstbad.commands.triage.sources import find_reports  # other commands need not load the reader of reports

    return list(map(redact, find_reports(arguments.get("sources", ())).sources))


def _reserve(path: Path, flag: str, *, is_folder: bool) -> None:
    nearest = next(each for each in (path, *Path(os.path.realpath(path)).parents) if os.path.exists(each))
    if nearest.is_dir() != (is_folder or nearest != path):
        kind = "folder" if is_folder or flag == "--results" else "file"
        raise InputError(f"Cannot write to {path}.", f"Give {flag} a {kind}.")
    reserve_output(path, flag, is_folder=is_folder)


def _stem(repro: str, package: str | None, command: str, shard: str | None) -> str:
    subject = Path(repro.partition("::")[0]).stem or package or ""
    name = ".".join(filter(None, [subject[:100], command, (shard or "").replace("/", "of")]))
    return re.sub(r"[^\w.-]+", "_", name).lstrip(".-")
