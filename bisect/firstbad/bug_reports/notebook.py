"""Reads a Jupyter notebook as a bug report: its cells are the script, and its saved outputs are the symptoms."""

import json
import re
import shlex
import warnings
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from packaging.requirements import Requirement

from firstbad.bug_reports import echoing, words
from firstbad.bug_reports.quotes import last_statement, quote, quotes_in_line
from firstbad.bug_reports.reader import BugReport
from firstbad.bug_reports.readings import Reading
from firstbad.bug_reports.symptoms import with_kinds_of_bug
from firstbad.bug_reports.transcripts import TIMING, is_for_the_prompt, shows_an_error
from firstbad.judging import signatures
from firstbad.judging.tracebacks import RaisedError
from firstbad.model.errors import InputError
from firstbad.model.options import Role, Symptom
from firstbad.model.outcome import Signature
from firstbad.model.profile import Profiles, merge_failure_patterns
from firstbad.model.records import Rewrite
from firstbad.repro import syntax
from firstbad.repro.loading import format_block
from firstbad.textfiles import read_text

_SIZE_LIMIT = 50 * 2**20  # pictures are stored in it
_MOST_ERRORS = 4
_INSTALL = re.compile(r"[%!] ?(?:uv |\{sys\.executable\} -m |python3? -m )?pip3? install (.+)")
_OPTION_WITH_VALUE = re.compile(
    r"-[rcefit]$|--(?:requirement|constraint|editable|find-links|(?:extra-)?index-url|target)$"
)
_RUN_PYTHON = ("%%time", "%%capture", "%%prun")


@dataclass(eq=False)
class _Cell:
    code: str
    outputs: list[dict[str, Any]]
    text_after: list[str] = field(default_factory=list)  # the text cells up to the next one of code


def read(path: Path, profiles: Profiles, package: str | None) -> BugReport:
    text = read_text(path, "notebook", _SIZE_LIMIT)
    notebook = _parse(text, path)
    cells = _cells(notebook)
    errors = {place: error for place, cell in enumerate(cells) if (error := _saved_error(cell, profiles))}
    quotes = [each for cell in cells for each in _quotes_in(cell)]
    is_fair = {place: _role(cells[place]) == "right" for place in errors}
    # An error that the notebook's author went past may have been meant, so the last is the likeliest.
    ends: list[int | None] = [*sorted(errors, key=lambda place: (is_fair[place], -place))[:_MOST_ERRORS]]
    if not errors or any(each.role == "wrong" and not shows_an_error(each.seen) for each in quotes):
        ends = [None, *ends] if all(is_fair.values()) else [*ends, None]
    has_a_symptom = bool(errors) or any(each.role == "wrong" for each in quotes)
    error = None if ends[0] is None else errors[ends[0]]
    symptoms = with_kinds_of_bug(quotes, "", str(error or "")) if has_a_symptom else []
    python = notebook["metadata"].get("language_info", {}).get("version")
    return BugReport(
        package=package,
        readings=[_reading(cells, errors.keys(), end, symptoms) for end in ends],
        python=str(python) if python else None,
        signature=error,
        symptoms=symptoms,
        lines=list(map(_decode_json_line, text.split("\n"))),
    )


def _reading(cells: list[_Cell], raised: Collection[int], end: int | None, symptoms: list[Symptom]) -> Reading:
    """Join the cells up to the one at `end`, or all of them, without the others that raised."""
    used = list(enumerate(cells if end is None else cells[: end + 1]))
    cut = [cell for place, cell in used if place in raised and place != end]
    rewrites = [Rewrite(old=cell.code, why="the cell raised another error") for cell in cut]
    source = "\n\n".join(filter(str.strip, (_source(cell, rewrites) for _, cell in used if cell not in cut))) + "\n"
    if requirements := [each for _, cell in used for each in _pip_requirements(cell.code)]:
        source += "\n" + format_block({"tool": {"firstbad": {"with": requirements}}})
    return Reading(source, symptoms, rewrites=rewrites)


def _source(cell: _Cell, rewrites: list[Rewrite]) -> str:
    has_value = any(output.get("output_type") == "execute_result" for output in cell.outputs)
    return echoing.echo_last_value(_without_magics(cell.code, rewrites), including_calls=has_value)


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


def _saved_error(cell: _Cell, profiles: Profiles) -> Signature | None:
    """Return the signature of the error that a cell raised. A KeyboardInterrupt is not an error."""
    for output in cell.outputs:
        if output.get("output_type") == "error" and output.get("ename") != "KeyboardInterrupt":
            raised = RaisedError(type=str(output.get("ename", "")), message=str(output.get("evalue", "")))
            return signatures.signature_from_exception(raised, "", merge_failure_patterns(profiles.all()))
    return None


def _without_magics(code: str, rewrites: list[Rewrite]) -> str:
    """Remove IPython's magics and shell commands from a cell, and add each removal to `rewrites`."""
    if syntax.parses(code):
        return code
    if code.startswith("%%") and not code.startswith(_RUN_PYTHON):
        rewrites.append(Rewrite(old=code, why="the cell is not Python"))
        return ""
    lines = []
    for line in code.split("\n"):
        typed = line.lstrip()
        margin = line.removesuffix(typed)
        if timing := TIMING.match(typed):
            line = margin + typed[timing.end() :]
        elif is_for_the_prompt(typed) and not typed.startswith(("% ", "!= ")):
            why = "its packages are installed beforehand" if _INSTALL.match(typed) else "it is an IPython command"
            rewrites.append(Rewrite(old=typed, why=why))
            line = f"{margin}pass" if margin else ""
        lines.append(line)
    return "\n".join(lines).strip("\n")


def _pip_requirements(code: str) -> Iterator[str]:
    """Yield the requirements in a cell's `pip install` lines. A notebook may not choose an index, URL or file."""
    for command in _INSTALL.finditer(code.replace("\\\n", " ")):
        typed: list[str] = []
        with suppress(ValueError):
            typed = shlex.split(re.split(r" (?:\d?>|[|&;])", command[1])[0], comments=True)
        for before, word in zip(["", *typed], typed, strict=False):
            with suppress(ValueError):
                if not _OPTION_WITH_VALUE.match(before) and not Requirement(word).url and not word.endswith(".whl"):
                    yield word


def _words_after(cell: _Cell) -> str:
    return "\n".join([cell.code.rpartition("\n")[2].partition("# ")[2], *cell.text_after]).strip()


def _role(cell: _Cell) -> Role | None:
    said = _words_after(cell)
    return "right" if words.ratings_in(said)[-1:] == ["good"] else words.role_after(said)


def _quotes_in(cell: _Cell) -> Iterator[Symptom]:
    """Yield a cell's saved outputs, and the sentences of the comment and the text cells after it."""
    for output in cell.outputs:
        statement = last_statement(_source(cell, [])) if output.get("output_type") == "execute_result" else ""
        error = f"{output['ename']}: {output.get('evalue', '')}" if "ename" in output else ""
        seen = str(error or output.get("text") or output.get("data", {}).get("text/plain", ""))
        if seen.strip() and not error.startswith("KeyboardInterrupt"):
            yield quote("text" if output.get("name") == "stderr" else "output", seen, _role(cell), statement)
    for sentence in words.sentences(_words_after(cell)):
        yield from quotes_in_line(sentence, None, is_sentence=True)


def _decode_json_line(line: str) -> str:
    """Decode one line of the notebook's JSON, where each line of a cell is a string on its own line."""
    with suppress(ValueError):
        if line.lstrip().startswith('"'):
            return str(json.loads(line.rstrip().removesuffix(",")))
    return ""
