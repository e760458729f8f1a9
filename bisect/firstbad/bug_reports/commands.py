"""Makes scripts for reports that say to run one of the package's programs or examples."""

import configparser
import json
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from firstbad.bug_reports import files
from firstbad.bug_reports.document import Block
from firstbad.bug_reports.readings import Reading, ReportedProblem, with_files, with_variables
from firstbad.bug_reports.snippets import FROM_PROSE, Snippet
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
# A program at the start of a line, after a prompt or a backtick, with its arguments. `python -m` names one too.
_COMMAND = re.compile(
    r"(?m)(?:^[ \t]*(?:[^\n$%`]{0,80}[$%] |[!>] ?)?|`)(?:\w{1,60}=\S{1,200} ){0,8}"
    r"(?P<python>python[\d.]{0,5} -m )?(?P<program>[a-z][\w.-]{1,60})(?P<rest> [^\n`]{1,2000}|(?=$))"
)
_MOST_COMMANDS = 4


class ReportedWheel(NamedTuple):
    """The files in the wheel of the release that a report is about."""

    paths: Collection[str]
    text: Callable[[str], str]
    entry_points: Callable[[], str]


class _Command(NamedTuple):
    words: list[str]
    entry: str  # "module:function", or only a module to be run as by `python -m`


class Commands:
    """Finds such commands in a report. `programs` maps names to "module:function". `wheel` is called only if needed."""

    def __init__(
        self, package: str, programs: Mapping[str, str], wheel: Callable[[], ReportedWheel | None], may_edit: bool
    ) -> None:
        self._package = package
        self._programs = programs
        self._wheel = wheel
        self._may_edit = may_edit

    def with_readings(
        self, blocks: Sequence[Block], snippets: Sequence[Snippet], complaint: ReportedProblem, scripts: list[Reading]
    ) -> list[Reading]:
        """Add readings for the report's commands to those of its `scripts`.

        A command comes first if it runs the report's files, or if the description has no script.
        """
        text = "\n".join(block.text for block in blocks).replace("\\\n", " ")
        has_a_script = bool(scripts) and any(not each.post and each.edit != FROM_PROSE for each in snippets)
        examples = [] if has_a_script else list(self._example_readings(text, complaint.symptoms))[:1]
        programs = self._program_readings(text, _files_in(blocks, snippets), complaint.symptoms)
        found = with_variables(examples + programs, complaint.env)
        return scripts + found if has_a_script and not any(each.rewrites for each in found) else found + scripts

    def _example_readings(self, text: str, symptoms: list[Symptom]) -> Iterator[Reading]:
        for found in (*_RUNS_A_MODULE.finditer(text), *_RUNS_A_FILE.finditer(text)):
            given = found["path"] if found.re is _RUNS_A_FILE else found["path"].replace(".", "/") + ".py"
            path, wheel = self._find_example(given), self._wheel()
            if path and wheel:
                yield self._example_reading(path, wheel.text(path), found["rest"], symptoms)

    def _example_reading(self, path: str, code: str, rest: str, symptoms: list[Symptom]) -> Reading:
        """Make the reading that runs one example. `rest` is the text after its path in the report."""
        arguments = _split_arguments(rest) if rest.lstrip().startswith("-") else []
        notes = [f"The report says to run {path}, which is taken from the package's wheel."]
        if setting := _SETTING.search(rest):
            from firstbad.bug_reports.example_settings import with_setting  # imported late, because it loads libcst

            change = f'"{setting["key"]}": {setting["value"]}'
            if self._may_edit and (edited := with_setting(code, setting["key"], setting["value"])):
                return Reading(
                    edited, symptoms, notes, [Rewrite(new=change, why="the report says to set it")], arguments
                )
            notes.append(f"The report's {change} was not applied. Use `firstbad import` to save and edit the example.")
        source = f'import runpy\n\nrunpy.run_module("{module_for_path(path)}", run_name="__main__", alter_sys=True)\n'
        return Reading(source, symptoms, notes, [], arguments, example=code)

    def _program_readings(self, text: str, given: dict[str, str], symptoms: list[Symptom]) -> list[Reading]:
        """Return a script for each command that runs one of the package's programs, and one that runs them all."""
        found = (self._command(each) for each in _COMMAND.finditer(text))
        commands = list({shlex.join(each.words): each for each in found if each}.values())[:_MOST_COMMANDS]
        steps = [[each] for each in commands] + ([commands] if len(commands) > 1 else [])
        return [self._program_reading(each, given, symptoms) for each in steps]

    def _command(self, found: re.Match[str]) -> _Command | None:
        """Return the command, if it runs a program of the package and is no sentence such as "ray is slow"."""
        program, arguments = found["program"], _split_arguments(found["rest"])
        has_prompt = any(prompt in found.string[found.start() : found.start("program")] for prompt in "$%!")
        is_own = program in self._programs or program[:3] == self._package[:3]
        is_typed = any(each.startswith("-") or "/" in each or files.file_name("", each) for each in arguments)
        if not (has_prompt or (is_own and is_typed)) or "example" in program or program.startswith(("pip", "python")):
            return None
        if found["python"]:
            wheel, path = self._wheel(), program.replace(".", "/")
            is_a_module = wheel and any(each in wheel.paths for each in (f"{path}.py", f"{path}/__main__.py"))
            return _Command([program, *arguments], program) if is_a_module else None
        entry = self._programs.get(program) or self._entry_points.get(program)
        return _Command([program, *arguments], entry.partition("[")[0].strip()) if entry else None

    @cached_property
    def _entry_points(self) -> dict[str, str]:
        """The programs that the reported release installs."""
        wheel, parser = self._wheel(), configparser.ConfigParser(interpolation=None)
        with suppress(configparser.Error):
            parser.read_string(wheel.entry_points() if wheel else "")
            return dict(parser.items("console_scripts"))
        return {}

    def _program_reading(self, commands: list[_Command], given: dict[str, str], symptoms: list[Symptom]) -> Reading:
        """Make the script for some commands. The last runs in the script's process, so that its errors are seen."""
        *earlier, last = commands
        module, _, function = last.entry.partition(":")
        package = module.partition(".")[0]
        lines = [f"subprocess.run({self._as_list(each, package)})" for each in earlier]
        lines.append(f"sys.argv = {self._as_list(last._replace(entry=':'), package)}")
        lines.append(f"sys.exit({function}())" if function else f'runpy.run_module({module!r}, run_name="__main__")')
        used = [each for each in ("json", "os", "runpy", "subprocess", "sys") if f"{each}." in "".join(lines)]
        imports = [f"import {each}" for each in (*used, package)]
        imports += [f"from {module} import {function.partition('.')[0]}"] if function else []
        notes = [f"The script is the report's `{last.words[0]}` command."]
        wanted = [
            word for each in commands for word in each.words if word.endswith(".py") and files.file_name("", word)
        ]
        named = {path: text for path, text in given.items() if path}
        if "" in given:
            named |= dict.fromkeys([each for each in wanted if each not in named][:1], given[""])
        return with_files(Reading("\n".join([*imports, "", *lines, ""]), symptoms, notes), named)

    def _as_list(self, command: _Command, package: str) -> str:
        start = [] if ":" in command.entry else ["sys.executable", '"-m"']
        words = [*start, *(self._argument_code(word, package) for word in command.words)]
        return "[\n" + "".join(f"    {word},\n" for word in words) + "]"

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


def _files_in(blocks: Sequence[Block], snippets: Sequence[Snippet]) -> dict[str, str]:
    """Return the report's files by their names. Its first block of Python with no name is under ""."""
    fenced = [(block.text, block.intro) for block in blocks if block.fenced and block.section != "expected"]
    given = {files.file_name(text, intro): text for text, intro in reversed(fenced) if not _is_a_command(text)}
    given.pop("", None)
    code = (each for each in snippets if each.edit != FROM_PROSE and not each.exchanges)
    return given | {files.file_name(each.raw, each.intro): each.raw for each in reversed(list(code))}


def _is_a_command(text: str) -> bool:
    return text.lstrip().startswith(("$", "Traceback"))


def _split_arguments(line: str) -> list[str]:
    """Split a command's arguments, stopping at a closing backtick, a pipe, a redirection or a comment."""
    lexer = shlex.shlex(line.partition("`")[0], posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(takewhile(lambda word: not word.lstrip("012").startswith(tuple("|&;<>#")), lexer))
    except ValueError:
        return []
    split = (word.split("=", 1) if word.startswith("--") else [word] for word in words)
    return [part for each in split for part in each]
