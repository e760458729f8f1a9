"""Loads a repro: the script, its PEP 723 block, and the files that it needs."""

import ast
import re
import sys
import textwrap
import tomllib
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import tomli_w
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from firstbad.model.checks import Requirements
from firstbad.model.errors import InputError
from firstbad.model.indexes import DeclaredSources
from firstbad.model.options import RunLimits, Settings, StrictTable, validate
from firstbad.model.profile import Profiles
from firstbad.model.python import OLDEST_PYTHON
from firstbad.model.repro import Repro
from firstbad.model.script import EVERY_TEST, WITH_UNITTEST, Header, Script, block_lines
from firstbad.repro import imports, uv_settings
from firstbad.repro.imports import Frameworks
from firstbad.repro.project_copy import ProjectCopy
from firstbad.repro.projects import find_project
from firstbad.repro.script_files import (
    CollectedFiles,
    gather_for_script,
    installed_modules,
    only_certain_imports,
    read_file,
)
from firstbad.repro.syntax import how_to_run, is_named_as_tests
from firstbad.textfiles import decode, read_bytes

SCRIPT_LIMIT = 2 * 2**20
_CODING = re.compile(r"\A((?:.*\n)?[ \t]*#.*?coding[:=][ \t]*)(?P<encoding>[-\w.]+)")


class Block(StrictTable):
    """A script's PEP 723 block."""

    dependencies: Requirements | None = None
    requires_python: str = ""
    tool: dict[str, Any] = {}


class Loader:
    """Loads scripts as repros. `given` are the command line's settings, which override those of each script.

    `adopt` is called with the package sources that a script or its project names.
    """

    def __init__(
        self,
        given: Settings,
        allowance: RunLimits,
        profiles: Profiles,
        adopt: Callable[[DeclaredSources], None] = lambda _: None,
    ) -> None:
        self._adopt = adopt
        self.given = given
        self._allowance = allowance
        self._profiles = profiles
        self._read = cache(read_file)  # the files of a suite share one copy of their folder

    def load(self, path: Path, test: str | None = None) -> Repro:
        """Load the script at `path`. For a file of tests, `test` selects one; by default all are run."""
        if path.suffix.lower() == ".ipynb":  # its JSON would pass as a script that does nothing
            raise InputError(f"{path} is a notebook.", f"Make a script of it with `firstbad import {path}`.")
        source = read_source(path)
        test = how_to_run(source, path) if test is None else test
        if test == WITH_UNITTEST and is_named_as_tests(path) and find_project(path):
            test = EVERY_TEST  # it may depend on the project's conftest.py, or be part of a package
        return self.read(Script(str(path), source, test=test), path.parent)

    def read(self, script: Script, folder: Path | None = None, written_for: str | None = None) -> Repro:
        """Make a repro from a script's text, working out its settings, files and requirements.

        `folder` is where the script's files are, if it has any. `written_for` is the version that its bug report names.
        """
        block = read_block(script.text, script.name)
        own_settings = self._settings_in(block, script.name)
        settings = self.given.merged_over(own_settings)
        requires_python = _parse_requires_python(block.requires_python, script.name)
        tree = _parse_script(script.text, script.name, requires_python, settings.python)
        runner = [] if script.test in (None, WITH_UNITTEST) else ["pytest"]
        gathered = self._gather(tree, script, folder, settings, block)
        trees = [tree, *gathered.trees]
        if gathered.is_in_package:
            trees = list(map(only_certain_imports, trees))
        modules = [module for each in trees for module in imports.modules_imported(each)]
        modules += [module for each in trees for module in imports.modules_reached(each, self._profiles)]
        release = _parse_version(written_for or own_settings.reported or own_settings.bad)
        frameworks = Frameworks(script.text, modules, self._profiles, release, settings.env)
        if block.dependencies is None:
            named = [*filter(None, [settings.package]), *settings.with_, *runner]
            given = set(map(imports.requirement_name, [*named, *gathered.declared]))
            needs = imports.infer_requirements(
                trees, frameworks, gathered.local, self._profiles, given, not gathered.is_all_declared
            )
            requirements = [*needs.requirements, *gathered.declared]
            requires_python &= _parse_requires_python(gathered.requires_python, f"the project of {script.name}")
        else:
            needs, requirements = imports.ScriptRequirements(block.dependencies), block.dependencies
        requirements = self._apply_sources(requirements, block, script.name, folder, bool(gathered.place))
        header = Header(own_settings, _merge_requirements(requirements, [*own_settings.with_, *runner]))
        if gathered.place and gathered.place.file != Path(script.name).name:
            folder = None  # a file that turns out to be missing is looked for only beside a script
        is_inferred = block.dependencies is None or settings.is_from_report
        return Repro(
            script=replace(script, files=gathered.files, location=gathered.place, folder=folder, header=header),
            settings=settings,
            run_limits=self._allowance,
            requirements=_merge_requirements(requirements, [*settings.with_, *runner]),
            requires_python=requires_python & SpecifierSet(f">=3.{_oldest_python_minor(script.text)}"),
            notes=(*needs.notes, *gathered.notes),
            guessed=frozenset(needs.guessed),
            own_packages=tuple(dict.fromkeys(map(imports.requirement_name, needs.requirements))),
            imported=gathered.imported,
            is_inferred=is_inferred,
            fallback_frameworks=frameworks.kept_in_reserve([*requirements, *settings.with_]) if is_inferred else (),
        )

    def _apply_sources(
        self, requirements: list[str], block: Block, name: str, folder: Path | None, is_test: bool
    ) -> list[str]:
        """Adopt the package sources of the script and its project, and add their direct URLs to the requirements.

        As in uv, a script that lists its own dependencies ignores the project around it, unless it is one of its tests.
        """
        stated = []
        if "uv" in block.tool:
            stated.append(uv_settings.sources_in(uv_settings.parse_settings(block.tool["uv"], name), name, folder))
        if folder and (is_test or block.dependencies is None):
            stated += uv_settings.project_sources(folder.resolve())
        addresses: dict[str, str] = {}
        for sources in stated:
            self._adopt(sources)
            addresses = sources.addresses | addresses
        addresses.pop(canonicalize_name(self.given.package or ""), None)
        return [_with_address(each, addresses) for each in requirements]

    def _gather(
        self, tree: ast.Module, script: Script, folder: Path | None, settings: Settings, block: Block
    ) -> CollectedFiles:
        """Collect the files that the script needs, from its project if it is a test, or else from its folder."""
        if not folder:
            if settings.files:
                raise InputError(
                    "`files` is set, but a pasted script has no folder to find them in.", "Save the script to a file."
                )
            return CollectedFiles()
        path = folder / Path(script.name).name
        varied = [axis for axis in settings.axes if axis != "python" and not axis.startswith("env.")]
        wanted = [*filter(None, [settings.package]), *varied, *(block.dependencies or ()), *settings.with_]
        if script.test not in (None, WITH_UNITTEST) and (project := find_project(path, script.text)):
            return ProjectCopy(project, settings, wanted, self._profiles).gather(tree, self._read)
        installed = installed_modules([tree], folder, wanted, self._profiles)
        return gather_for_script(tree, path, settings, installed)

    def _settings_in(self, block: Block, name: str) -> Settings:
        table = block.tool.get("firstbad", {})
        if not isinstance(table, dict):
            raise InputError(f"In {name}: tool.firstbad is not a table.", "Put the settings under [tool.firstbad].")
        # A script may state that it needs the network, but only if the user has allowed that with --network.
        table = {key: value for key, value in table.items() if key != "network" or value != self._allowance.network}
        return validate(Settings, table, f"the settings of {name}")


def read_source(path: Path) -> str:
    data = read_bytes(path, "script", SCRIPT_LIMIT)
    header = _CODING.match(data.decode("latin-1"))
    source = decode(data, header["encoding"]) if header else decode(data)
    return _CODING.sub(r"\1utf-8", source)  # the script is written out as UTF-8 for a run


def read_block(source: str, name: str) -> Block:
    lines = source.split("\n")
    numbers = block_lines(lines, name)
    # Blank lines stand in for the code above, so that TOML errors carry the script's own line numbers.
    text = "\n" * numbers.start + "\n".join(lines[number][2:] for number in numbers) + "\n"
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The script block of {name} is not valid TOML: {error}.", "Fix that line.") from None
    return validate(Block, table, f"the script block of {name}")


def format_block(table: dict[str, Any]) -> str:
    """Write `table` as a PEP 723 block."""
    comment = textwrap.indent(tomli_w.dumps(table), "# ", lambda _: True).replace("# \n", "#\n")
    return f"# /// script\n{comment}# ///\n"


def without_block(source: str) -> str:
    lines = source.split("\n")
    inner = block_lines(lines, "the script")
    return "\n".join(lines[: inner.start - 1] + lines[inner.stop + 1 :]) if inner.start else source


def _with_address(text: str, addresses: dict[str, str]) -> str:
    """Rewrite a requirement as `name @ address`, if `addresses` has one for it."""
    requirement = Requirement(text)
    if requirement.url or not (address := addresses.get(canonicalize_name(requirement.name))):
        return text
    requirement.url, requirement.specifier = address.replace(" ", "%20"), SpecifierSet()
    return str(requirement)


def _parse_version(build: str | None) -> Version | None:
    try:
        return Version(build or "")
    except InvalidVersion:
        return None


def _parse_requires_python(text: str, name: str) -> SpecifierSet:
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        raise InputError(f"In {name}: requires-python cannot be {text!r}.", "Write it like '>=3.9'.") from None


def _quiet_parse(source: str, minor: int | None = None) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(source, feature_version=(3, minor) if minor else None)


def _parse_script(source: str, name: str, requires_python: SpecifierSet, python: str | None) -> ast.Module:
    """Parse a script, or raise InputError. If it is meant for a newer Python than this one, parse only its imports."""
    try:
        tree = _quiet_parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        ours = sys.version_info.minor
        older = (f"3.{minor}.99" for minor in range(OLDEST_PYTHON, ours + 1))
        if (python and int(python.split(".")[1]) > ours) or not any(requires_python.filter(older)):
            return imports.import_lines(source)  # it may use newer syntax than this Python can parse
        where = f"line {error.lineno}: {error.msg}" if isinstance(error, SyntaxError) and error.lineno else str(error)
        raise InputError(
            f"{name} is not valid Python ({where}).",
            f"Fix the script, or pass --python if it needs a Python newer than 3.{ours}.",
        ) from None
    if not tree.body:
        raise InputError(f"{name} holds no code.", "Give a script that shows the bug.")
    return tree


def _oldest_python_minor(source: str) -> int:
    """Return the x of the oldest Python 3.x whose syntax accepts the source."""
    for minor in range(OLDEST_PYTHON, sys.version_info.minor + 1):
        try:
            _quiet_parse(source, minor)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
        # The parser lets f"{x=}" through at any version.
        return max(minor, 8) if re.search(r"""\bf["'].*\{[\w.\[\]()]+ ?= ?[}:!]""", source) else minor
    return sys.version_info.minor + 1


def _merge_requirements(own: list[str], added: list[str]) -> tuple[str, ...]:
    """Merge the requirements for each package. A version in `added` replaces that in `own`; extras add up."""
    combined: dict[tuple[str, str], Requirement] = {}
    for position, text in enumerate([*own, *added]):
        requirement = Requirement(text)
        requirement.name = canonicalize_name(requirement.name)
        key = requirement.name, str(requirement.marker)
        if earlier := combined.get(key):
            requirement.extras |= earlier.extras
            if not requirement.url and (position < len(own) or not requirement.specifier):
                requirement.specifier &= earlier.specifier
        combined[key] = requirement
    return tuple(map(str, combined.values()))
