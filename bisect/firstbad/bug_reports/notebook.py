"""Reads a Jupyter notebook as a bug report: its cells are the script, and its saved outputs are the symptoms."""

import json
import re
import shlex
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from packaging.requirements import Requirement

from firstbad.bug_reports import echoing, prose
from firstbad.bug_reports.reader import BugReport
from firstbad.bug_reports.readings import Reading
from firstbad.bug_reports.symptoms import failure_symptoms, last_statement
from firstbad.bug_reports.transcripts import TIMING
from firstbad.judging import signatures
from firstbad.judging.tracebacks import RaisedError
from firstbad.model.errors import InputError
from firstbad.model.options import Symptom
from firstbad.model.outcome import Signature
from firstbad.model.profile import Profiles, merge_failure_patterns
from firstbad.model.records import Rewrite
from firstbad.repro import syntax
from firstbad.repro.loading import format_block
from firstbad.textfiles import read_text

_SIZE_LIMIT = 50 * 2**20  # pictures are stored in it
_INSTALL = re.compile(r"[%!] ?(?:uv |\{sys\.executable\} -m |python3? -m )?pip3? install (.+)")
_OPTION_WITH_VALUE = re.compile(
    r"-[rcefit]$|--(?:requirement|constraint|editable|find-links|(?:extra-)?index-url|target)$"
)
_MAGIC = re.compile(r"[%!?]|[\w.]+\?\??$")
_RUNS_PYTHON = re.compile(r"%%(?:time|timeit|capture|prun)\b")


@dataclass
class _Cell:
    code: str
    outputs: list[dict[str, Any]]
    text_after: list[str] = field(default_factory=list)  # the text cells up to the next one of code


def read(path: Path, profiles: Profiles, package: str | None) -> BugReport:
    text = read_text(path, "notebook", _SIZE_LIMIT)
    notebook = _parse(text, path)
    cells, error = _cells_until_error(_cells(notebook), profiles)
    rewrites: list[Rewrite] = []
    sources = [
        echoing.echo_last_value(_without_magics(cell.code, rewrites), including_calls=_has_value(cell))
        for cell in cells
    ]
    requirements = [each for cell in cells for each in _pip_requirements(cell.code)]
    symptoms = [Symptom(kind="error", seen=str(error))] if error else list(_wrong_outputs(cells, sources))
    source = "\n\n".join(filter(str.strip, sources)) + "\n"
    if requirements:
        source += "\n" + format_block({"tool": {"firstbad": {"with": requirements}}})
    python = notebook["metadata"].get("language_info", {}).get("version")
    return BugReport(
        package=package,
        readings=[Reading(source, symptoms, rewrites=rewrites)],
        python=str(python) if python else None,
        signature=error,
        lines=list(map(_decode_json_line, text.split("\n"))),
    )


def _parse(text: str, path: Path) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)  # type: ignore[no-untyped-call]
        language = notebook["metadata"].get("kernelspec", {}).get("language", "python")
        _cells(notebook)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook: {str(error)[:200]}", "Save it again from Jupyter.") from None
    if not str(language).lower().startswith("python"):
        raise InputError(f"{path} is a notebook in {language}.", "Give a Python notebook.")
    return notebook


def _cells(notebook: Any) -> list[_Cell]:
    cells: list[_Cell] = []
    for cell in notebook["cells"]:
        source = cell["source"].replace("\r\n", "\n").rstrip()
        if cell["cell_type"] == "code" and source:
            cells.append(_Cell(source, [dict(output) for output in cell.get("outputs", [])]))
        elif cell["cell_type"] == "markdown" and cells:
            cells[-1].text_after.append(source)
    return cells


def _cells_until_error(cells: list[_Cell], profiles: Profiles) -> tuple[list[_Cell], Signature | None]:
    """Return the cells up to the first saved error, and its signature. A KeyboardInterrupt is not an error."""
    for place, cell in enumerate(cells):
        for output in cell.outputs:
            if output.get("output_type") == "error" and output.get("ename") != "KeyboardInterrupt":
                raised = RaisedError(type=str(output.get("ename", "")), message=str(output.get("evalue", "")))
                return cells[: place + 1], signatures.signature_from_exception(
                    raised, "", merge_failure_patterns(profiles.all())
                )
    return cells, None


def _without_magics(code: str, rewrites: list[Rewrite]) -> str:
    """Remove IPython's magics and shell commands from a cell, and add each removal to `rewrites`."""
    if syntax.parses(code):
        return code
    if code.startswith("%%") and not _RUNS_PYTHON.match(code):
        rewrites.append(Rewrite(old=code, why="the cell is not Python"))
        return ""
    lines = []
    for line in code.split("\n"):
        typed = line.lstrip()
        margin = line.removesuffix(typed)
        if timing := TIMING.match(typed):
            line = margin + typed[timing.end() :]
        elif _MAGIC.match(typed) and not typed.startswith(("% ", "!= ")):
            why = "its packages are installed beforehand" if _INSTALL.match(typed) else "it is an IPython command"
            rewrites.append(Rewrite(old=typed, why=why))
            line = f"{margin}pass" if margin else ""
        lines.append(line)
    return "\n".join(lines).strip("\n")


def _pip_requirements(code: str) -> Iterator[str]:
    """Yield the requirements in a cell's `pip install` lines. A notebook may not choose an index, URL or file."""
    for command in _INSTALL.finditer(code.replace("\\\n", " ")):
        words: list[str] = []
        with suppress(ValueError):
            words = shlex.split(re.split(r" (?:\d?>|[|&;])", command[1])[0], comments=True)
        for before, word in zip(["", *words], words, strict=False):
            with suppress(ValueError):
                if not _OPTION_WITH_VALUE.match(before) and not Requirement(word).url and not word.endswith(".whl"):
                    yield word


def _has_value(cell: _Cell) -> bool:
    return any(output.get("output_type") == "execute_result" for output in cell.outputs)


def _wrong_outputs(cells: list[_Cell], sources: list[str]) -> Iterator[Symptom]:
    """Yield a symptom for each saved output that a nearby comment or text cell says is wrong."""
    for cell, source in zip(cells, sources, strict=True):
        text = "\n".join([*cell.text_after, *re.findall(r"# (.*)", source.rpartition("\n")[2])])
        expected = [value for value, mark in prose.quoted_values(text) if mark == "expected"]
        if not expected and prose.mark_from_words(text) != "wrong":
            continue
        for output in cell.outputs:
            if output.get("name") == "stderr":
                yield from (
                    each
                    for each in failure_symptoms(f"{text}\n{output.get('text')}", wants_an_error=False)
                    if each.kind == "warning"
                )
            elif seen := str(output.get("text") or output.get("data", {}).get("text/plain", "")).strip():
                statement = last_statement(source) if output.get("output_type") == "execute_result" else ""
                yield Symptom(kind="output", seen=seen, expected=next(iter(expected), ""), statement=statement)


def _decode_json_line(line: str) -> str:
    """Decode one line of the notebook's JSON, where each line of a cell is a string on its own line."""
    with suppress(ValueError):
        if line.lstrip().startswith('"'):
            return str(json.loads(line.rstrip().removesuffix(",")))
    return ""
