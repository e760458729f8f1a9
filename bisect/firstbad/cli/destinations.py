"""The files that a command's output flags name: checking them before the work, and writing them after it."""

import errno
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from firstbad.cache.files import write_atomically
from firstbad.cache.folder import Cache
from firstbad.cli.table import COMMANDS
from firstbad.commands import finding_class
from firstbad.model.errors import InputError, MachineError
from firstbad.model.options import Options
from firstbad.model.redaction import redact
from firstbad.output.finding import Finding
from firstbad.output.formats import render
from firstbad.textfiles.overwrites import reserve_output

Arguments = Mapping[str, Any]

_FILE_FLAGS = {
    "markdown": "--markdown",
    "html": "--html",
    "junit": "--junit",
    "save_ported": "--save-ported",
    "patch": "--patch",
}


def reserve_outputs(command: str, arguments: Arguments, options: Options) -> None:
    """Refuse an output that cannot be written, and reserve the others so that no input may be one of them."""
    for key, flag in _FILE_FLAGS.items():
        if key in arguments:
            _reserve(Path(arguments[key]), flag, is_folder=False)
    if "output" in arguments:
        is_folder = any(flag.metavar == "FOLDER" for flag in COMMANDS[command].flags if "--output" in flag.name)
        _reserve(Path(arguments["output"]), "-o", is_folder=is_folder)
    if "results" in arguments:
        _reserve(Path(arguments["results"]), "--results", is_folder=True)
        kind = finding_class(command) or Finding
        repro = redact(arguments.get("repro") or arguments.get("source") or "")
        package = options.package if "package" in kind.model_fields else None
        stem = _file_stem(repro, package, command, options.shard)
        _reserve_results(arguments, stem, kind.expected_comment_names(arguments))


def save_finding(finding: Finding, arguments: Arguments, options: Options) -> Path:
    """Write the finding as JSON, and in each format that a flag asks for. Return the path of the JSON file."""
    folder = Path(arguments["results"]) if "results" in arguments else Cache(options.cache_dir).root / "findings"
    stem = _file_stem(finding.repro, getattr(finding, "package", ""), finding.command, getattr(finding, "shard", None))
    json_path = folder / f"{stem}.json"
    earlier = (each.resolve() for each in (options.since, options.durations) if each)
    if "results" not in arguments and json_path.resolve() in earlier:  # the cache's last finding is an input
        json_path = folder / f"{stem}.next.json"
    texts = finding.comment_files() if "results" in arguments else {}

    # Some names are known only now. Check them all before any file is written.
    if "results" in arguments:
        _reserve_results(arguments, stem, texts)
    for path in finding.written_files():
        reserve_output(path, "-o")
    if "results" not in arguments:
        reserve_output(json_path, "the finding in the cache")

    write_file(json_path, render(finding, "json"))
    if "results" in arguments:
        write_file(folder / f"{stem}.md", render(finding))
    for name, text in texts.items():
        write_file(_comment_path(folder, name), text)
    for format in ("markdown", "html", "junit"):
        if format in arguments:
            write_file(Path(arguments[format]), render(finding, format))
    return json_path


def write_file(path: Path, text: str) -> None:
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_text(text, "utf-8")
        else:
            write_atomically(path.resolve(), text.encode("utf-8", "replace"))
    except OSError as error:
        kind = MachineError if error.errno == errno.ENOSPC else InputError
        hint = "The runs are stored, so repeating the command is quick."
        raise kind(f"Cannot write {path}: {error.strerror}.", hint) from None


def _comment_path(results: Path, name: str) -> Path:
    return results / "comments" / f"{name}.md"


def _reserve_results(arguments: Arguments, stem: str, comment_stems: Iterable[str]) -> None:
    """Reserve the files in the --results folder: the finding as JSON and as Markdown, and each comment."""
    folder = Path(arguments["results"])
    report = folder / f"{stem}.md"
    _reserve(folder / f"{stem}.json", "--results", is_folder=False)
    # --markdown may name the same file, since it writes the same text.
    if "markdown" not in arguments or os.path.realpath(arguments["markdown"]) != os.path.realpath(report):
        _reserve(report, "--results", is_folder=False)
    for name in comment_stems:
        _reserve(_comment_path(folder, name), "--results", is_folder=False)


def _reserve(path: Path, flag: str, *, is_folder: bool) -> None:
    """Reserve an output, after checking that no file stands where it needs a folder, or the reverse."""
    nearest = next(each for each in (path, *Path(os.path.realpath(path)).parents) if os.path.exists(each))
    if nearest.is_dir() != (is_folder or nearest != path):
        kind = "folder" if is_folder or flag == "--results" else "file"
        raise InputError(f"Cannot write to {path}.", f"Give {flag} a {kind}.")
    reserve_output(path, flag, is_folder=is_folder)


def _file_stem(repro: str, package: str | None, command: str, shard: str | None) -> str:
    """Return the name under which a finding is saved, without a suffix, such as `repro.matrix.1of4`."""
    subject = Path(repro.partition("::")[0]).stem or package or ""
    name = ".".join(filter(None, [subject[:100], command, (shard or "").replace("/", "of")]))
    return re.sub(r"[^\w.-]+", "_", name).lstrip(".-")
