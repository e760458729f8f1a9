"""Makes scripts for reports that say to run one of the package's examples or command-line programs."""

import json
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import takewhile
from typing import NamedTuple

import libcst as cst
from libcst import matchers as m

from firstbad.bug_reports.readings import Reading
from firstbad.model.options import Symptom
from firstbad.model.records import Rewrite
from firstbad.repro.exports import module_for_path

_RUNS_A_FILE = re.compile(
    r"""(?ix) \b(?:python[\d.]{0,5}|run|running|ran|execute|executing)\b [^\n/]{0,40}? [\s`("']
    (?P<path>[\w./:~-]{1,300}\.py)\b (?P<rest>[^\n]{0,500})"""
)
_RUNS_A_MODULE = re.compile(r"\bpython[\d.]{0,5} -m (?P<path>[\w.]{1,200})(?P<rest>[^\n]{0,500})")
_SETTING = re.compile(
    r"""\b(?:add(?:ing)?|set(?:ting)?|with)\s[`"']{0,2}(?P<key>\w+)["']?\s?[:=]\s?"""
    r"""(?P<value>True|False|None|-?\d+(?:\.\d+)?|"[\w.-]*"|'[\w.-]*')"""
)
_SHELL_SYNTAX = re.compile(r"[|&;<>#]|\d>")
_CONFIG = m.Name("config")


def with_setting(code: str, key: str, value: str) -> str | None:
    """Set a key in the code's `config` dict. Return None unless there is exactly one such dict."""
    try:
        module = cst.parse_module(code)
    except cst.ParserSyntaxError:
        return None
    holder = m.Arg(m.Dict(), _CONFIG) | m.Assign([m.AssignTarget(_CONFIG)], m.Dict()) | _entry("config", m.Dict())
    holders = m.findall(module, holder)
    if len(holders) != 1:
        return None
    [config] = (child for child in holders[0].children if isinstance(child, cst.Dict))
    others = [each for each in config.elements if not m.matches(each, _entry(key, m.DoNotCare()))]
    comma = others[0].comma if len(others) > 1 else cst.MaybeSentinel.DEFAULT  # to copy its whitespace
    added = cst.DictElement(cst.SimpleString(f'"{key}"'), cst.parse_expression(value), comma)
    return cst.ensure_type(module.with_deep_changes(config, elements=[added, *others]), cst.Module).code


def _entry(key: str, value: m.Dict | m.DoNotCareSentinel) -> m.DictElement:
    return m.DictElement(m.SimpleString(f'"{key}"') | m.SimpleString(f"'{key}'"), value)


class ReportedWheel(NamedTuple):
    """The files in the wheel of the release that a report is about."""

    paths: Collection[str]
    text: Callable[[str], str]


class Examples:
    """Finds such commands in a report. `programs` maps names to "module:function". `wheel` is called only if needed."""

    def __init__(self, programs: Mapping[str, str], wheel: Callable[[], ReportedWheel | None], may_edit: bool) -> None:
        self._programs = programs
        self._wheel = wheel
        self._may_edit = may_edit

    def readings(self, text: str, symptoms: list[Symptom]) -> list[Reading]:
        """Return at most one reading that runs an example file, and one that runs a program."""
        text = re.sub(r"\\\n\s*", " ", text)
        kinds = (self._example_readings(text, symptoms), self._program_readings(text, symptoms))
        return [reading for each in kinds if (reading := next(each, None))]

    def _example_readings(self, text: str, symptoms: list[Symptom]) -> Iterator[Reading]:
        for found in (*_RUNS_A_MODULE.finditer(text), *_RUNS_A_FILE.finditer(text)):
            given = found["path"] if found.re is _RUNS_A_FILE else found["path"].replace(".", "/") + ".py"
            path, wheel = self._find_example(given), self._wheel()
            if path and wheel:
                yield self._example_reading(path, wheel.text(path), found["rest"], symptoms)

    def _example_reading(self, path: str, code: str, rest: str, symptoms: list[Symptom]) -> Reading:
        """Make the reading that runs one example. `rest` is the text after its path in the report."""
        arguments = _split_arguments(rest) if re.match(r" +-", rest) else []
        notes = [f"The report says to run {path}, which is taken from the package's wheel."]
        if setting := _SETTING.search(rest):
            change = f'"{setting["key"]}": {setting["value"]}'
            if self._may_edit and (edited := with_setting(code, setting["key"], setting["value"])):
                return Reading(
                    edited, symptoms, notes, [Rewrite(new=change, why="the report says to set it")], arguments
                )
            notes.append(f"The report's {change} was not applied. Use `firstbad import` to save and edit the example.")
        source = f'import runpy\n\nrunpy.run_module("{module_for_path(path)}", run_name="__main__", alter_sys=True)\n'
        return Reading(source, symptoms, notes, [], arguments, example=code)

    def _program_readings(self, text: str, symptoms: list[Symptom]) -> Iterator[Reading]:
        """Yield a script for each command line in `text` that runs one of the package's programs."""
        for program, entry in self._programs.items():
            for found in re.finditer(
                rf"(?<![\w/.\[-]){re.escape(program)}( [a-z]+(?: [\w./-]+)? +-[^\n]{{1,2000}})", text
            ):
                module, _, function = entry.partition(":")
                package = module.partition(".")[0]
                words = [self._argument_code(word, package) for word in [program, *_split_arguments(found[1])]]
                imports = [each for each in ("json", "os") if any(word.startswith(f"{each}.") for word in words)]
                lines = [*(f"import {each}" for each in (*imports, "sys", package)), f"from {module} import {function}"]
                lines += ["", "sys.argv = [", *(f"    {word}," for word in words), "]", f"{function}()", ""]
                yield Reading("\n".join(lines), symptoms, [f"The script is the report's `{program}` command."])

    def _argument_code(self, word: str, package: str) -> str:
        """Return Python code for one command-line argument. JSON becomes a dict, so that a port can see its keys."""
        try:
            if word.startswith("{"):
                return f"json.dumps({json.loads(word)!r})"
        except (ValueError, RecursionError):
            return repr(word)
        if word.endswith((".py", ".yaml", ".yml")) and (path := self._find_example(word)):
            return f"os.path.join(os.path.dirname({package}.__file__), {path.partition('/')[2]!r})"
        return repr(word)

    def _find_example(self, given: str) -> str | None:
        """Return the wheel's one example whose path ends like `given`, which may be a URL or a path in a checkout."""
        wheel, parts = self._wheel(), given.split("/")
        examples = [path for path in wheel.paths if "example" in path.rpartition("/")[0]] if wheel else []
        # A file in some other folder is probably the reporter's own, so its name alone must not match.
        shortest = 1 if len(parts) == 1 or "example" in given else 2
        for length in range(len(parts), shortest - 1, -1):
            if alike := [path for path in examples if path.split("/")[-length:] == parts[-length:]]:
                return alike[0] if len(alike) == 1 else None
        return None


def _split_arguments(line: str) -> list[str]:
    """Split a command's arguments, stopping at a closing backtick, a pipe, a redirection or a comment."""
    lexer = shlex.shlex(line.partition("`")[0], posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(takewhile(lambda word: not _SHELL_SYNTAX.match(word), lexer))
    except ValueError:
        return []
    split = (word.split("=", 1) if re.match(r"--[\w-]+=", word) else [word] for word in words)
    return [part for each in split for part in each]
