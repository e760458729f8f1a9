"""From a bug report to a script with its settings filled in. Nothing in the report is run."""

import re
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from packaging.utils import canonicalize_name
from packaging.version import Version

from firstbad import bug_reports
from firstbad.analysis.release_contents import Insides
from firstbad.bug_reports import is_notebook
from firstbad.bug_reports.readings import Reading
from firstbad.bug_reports.script import line_numbers
from firstbad.engine.request import Request
from firstbad.index.contents import Contents
from firstbad.model.errors import InputError, MachineError
from firstbad.model.options import Symptom
from firstbad.model.outcome import Signature
from firstbad.model.python import OLDEST_PYTHON, parse_leniently
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.model.script import Script
from firstbad.output.blocks import Section, TableCell, bullets, facts, row, section, table
from firstbad.output.finding import Finding
from firstbad.output.parts import runs_table, signature_cell
from firstbad.repro.imports import modules_imported, name_of, subject_of
from firstbad.repro.loading import block_of, read_block, without_block

_PATTERN_LENGTH = 90
_HANG = 30.0  # seconds


class ImportFinding(Finding):
    command: Literal["import"] = "import"
    package: str | None = None
    versions: dict[str, str] = {}
    python: str | None = None
    filed: str | None = None
    signature: Signature | None = None
    script: str | None = None
    missing: list[str] = []  # why there is no runnable script

    def sections(self, width: int) -> list[Section]:
        return [
            section(
                "From the report",
                facts(
                    ("Package", self.package),
                    ("Python", self.python),
                    ("Failure", signature_cell(self.signature)),
                    ("Script", TableCell(self.script or "", code=True)),
                ),
                table(["Package", "Version"], (row(*pin) for pin in self.versions.items())),
            ),
            section("Missing", bullets(self.missing)),
            section("Runs", runs_table(self)),
        ]


class ReportScripts:
    """`finding` has what the report says, and `scripts` a script for each reading, with the notes on it."""

    def __init__(self, source: str, request: Request, *, for_saving: bool) -> None:
        self._request = request
        self._given = given = request.loader.given
        self._for_saving = for_saving
        self.trouble: MachineError | None = None  # why `import` had to do without a package's files
        self._insides = Insides(
            request.engine.catalogue,
            Contents(request.engine.wheels, request.engine.cache.store),
            request.archives,
            given.filed,
            self._on_trouble,
        )
        self._name = redact(source)
        self.folder = Path(source).parent if is_notebook(source) else None
        exports = self._insides.exports if request.options.rewrite else None
        wheel, text = self._insides.wheel, request.untrusted_reports.get(source)
        self.report = report = bug_reports.read(source, request.profiles, given.package, exports, wheel, text)
        self._filed = given.filed or report.filed
        self.finding = ImportFinding(
            repro=self._name,
            package=report.package,
            versions=report.versions,
            python=report.python,
            filed=self._filed.isoformat() if self._filed else None,
            signature=report.signature,
            missing=list(report.missing),
            notes=list(report.notes),
        )
        self.scripts = self._scripts()

    def _on_trouble(self, package: str, error: MachineError) -> None:
        """Stop the command, as a report that is read without the package's files may seem to have no script.

        `import` goes on, since its script is for the user to edit, and so does any command under --offline.
        """
        if not self._request.engine.options.offline:
            if not self._for_saving:
                raise error
            self.trouble = self.trouble or error
        self._request.note(f"The files of {package} could not be read: {error.message}")

    def _scripts(self) -> list[tuple[Script, list[str]]]:
        usable: list[tuple[Reading, Repro]] = []
        obstacles = []
        for reading in self.report.readings:
            try:
                usable.append((reading, self._loaded(reading)))
            except InputError as error:
                obstacles.append(error.message)
        if not usable:
            self.finding.missing += obstacles[:1]
            return []
        package = self.finding.package = self.finding.package or self._only_package(usable[0][1])
        # Code that does not use the package is there for comparison, unless it is all that there is.
        usable = [each for each in usable if each[1].required(package or "")] or usable
        numbers = range(1, len(usable) + 1) if len(usable) > 1 else [None]
        return [self._script(*each, number) for each, number in zip(usable, numbers, strict=True)]

    def _loaded(self, reading: Reading) -> Repro:
        """It is an example's own text that says what it needs, and that is saved for editing."""
        version = self.report.versions.get(self.report.package or "")
        script = Script(self._name, _without_index_secrets(reading.example or reading.source))
        repro = self._verified(self._request.loader.read(script, self.folder, version))
        is_by_name = reading.example and not self._for_saving
        return replace(repro, script=Script(self._name, reading.source)) if is_by_name else repro

    def _only_package(self, repro: Repro) -> str | None:
        """The report as a whole named none, but a script's own settings or pins may."""
        has_block = repro.script.text != without_block(repro.script.text)
        return subject_of(repro, self._request.profiles) if has_block else None

    def _verified(self, repro: Repro) -> Repro:
        """A module's name is taken for a distribution's only once that is seen to hold the module."""
        package = self.report.package
        # `import` asks no index about a script that only uses its own package.
        doubtful = sorted(repro.guessed - ({package} if self._for_saving else set()))
        if not doubtful:
            return repro
        owners = {name: self._owner(name, repro) for name in doubtful}
        kept = tuple(dict.fromkeys(owners.get(each, each) for each in repro.requirements))
        note = f"The report lists no dependencies, so these were inferred from its code: {', '.join(kept)}."
        return replace(repro, requirements=kept, notes=(note,))

    def _owner(self, name: str, repro: Repro) -> str:
        """The distribution that holds what the script imports under that name."""
        imported = modules_imported(parse_leniently(repro.script.text))
        modules = [module for module in imported if canonicalize_name(module.partition(".")[0]) == name]
        for candidate in filter(None, [self.report.package, *map(name_of, repro.settings.with_), name]):
            if self._holds(candidate, modules, self.report.versions.get(candidate)):
                return candidate
        raise InputError(
            f"The code imports {modules[0].rpartition('.')[0] or modules[0]}, and no package named {name} holds that: "
            "it is the reporter's own, or comes with a package of another name, which --with can give."
        )

    def _holds(self, distribution: str, modules: list[str], version: str | None) -> bool:
        inside = self._insides.of(distribution, version, self._filed)
        if inside is None:
            return canonicalize_name(modules[0].partition(".")[0]) == distribution
        # The last part of each may be a name within a module.
        return any(inside.provides(module.rpartition(".")[0] or module) for module in modules)

    def _script(self, reading: Reading, repro: Repro, number: int | None) -> tuple[Script, list[str]]:
        block = read_block(repro.script.text, repro.name)
        table: dict[str, Any] = {"requires-python": block.requires_python} if block.requires_python else {}
        table |= {
            "dependencies": list(repro.requirements),
            "tool": block.tool
            | {"firstbad": self._settings(reading, repro) | block.tool.get("firstbad", {}) | self._typed()},
        }
        header, code = block_of(table) + "\n", without_block(repro.script.text).strip("\n") + "\n"
        written = (0,) * header.count("\n") + line_numbers(code, self.report.lines)
        script = Script(
            self._name,
            header + code,
            written_lines=written,
            rewrites=tuple(reading.rewrites),
            prose=self.report.description,
            reading=number,
        )
        is_mute = self._for_saving and reading.symptoms == [Symptom(kind="output")]
        advice = ["The report quotes no error and no output: add an assertion, or give --expect."] if is_mute else []
        return script, [*advice, *reading.notes, *repro.notes, *self._on_versions(repro)]

    def _settings(self, reading: Reading, repro: Repro) -> dict[str, Any]:
        report, package = self.report, self.finding.package
        settings: dict[str, Any] = {"format": 1, "package": package, "filed": self._filed}
        if version := report.versions.get(package or ""):
            # A development version names no build, but it says where to look first.
            settings["bad" if self._for_saving and not Version(version).is_prerelease else "reported"] = version
        elif commit := report.commits.get(package or ""):
            settings["reported"] = f"commit:{commit}"
        settings |= {"reported-with": self._listed(), "args": reading.arguments}
        kinds = {symptom.kind for symptom in reading.symptoms}
        if report.signature and "error" in kinds:
            settings["expect"] = pattern_for(report.signature)
        if "warning" in kinds:
            settings["env"] = {"PYTHONWARNINGS": "default"}  # a script hides some that a test or a notebook shows
        is_heavy = any(each.memory_gb for each in self._request.profiles.active(map(name_of, repro.requirements)))
        if "hang" in kinds and not is_heavy:
            settings["timeout"] = _HANG
        if (found := re.match(r"3\.(\d+)", report.python or "")) and int(found[1]) >= OLDEST_PYTHON:
            settings["prefer-python"] = found[0]
        # Where the report quotes nothing, a build that the user calls bad says better what the bug is.
        if not self._given.bad or any(each.seen or each.expected for each in reading.symptoms):
            settings["symptoms"] = [each.model_dump(exclude_defaults=True, by_alias=True) for each in reading.symptoms]
        return {key: value for key, value in settings.items() if value}

    def _typed(self) -> dict[str, Any]:
        """A saved script keeps the settings that `import` was given. These three have gone into it already."""
        typed = set(self._given.given()) - {"package", "with_", "filed"} if self._for_saving else set()
        return self._given.model_dump(mode="json", by_alias=True, include=typed, exclude_none=True)

    def _listed(self) -> list[str]:
        """A development version is on no index."""
        others = {name: text for name, text in self.report.versions.items() if name != self.finding.package}
        return [f"{name}=={version}" for name, version in others.items() if not Version(version).is_devrelease]

    def _on_versions(self, repro: Repro) -> list[str]:
        versions, package = self.report.versions, self.finding.package
        names = (name for name in map(name_of, repro.requirements) if name in versions and name != package)
        others = ", ".join(f"{name}=={versions[name]}" for name in names)
        notes = [f"The report has {others}; --as-reported uses that."] if others else []
        if good := self.report.good_versions.get(package or ""):
            notes.append(f"The report says that {package} {good} works.")
        return notes


def _without_index_secrets(code: str) -> str:
    """Other addresses stay whole: their credentials may be what the script is about."""
    return re.sub(r"https?://[^\s'\"]+/simple\b", lambda found: redact(found[0]), code)


def pattern_for(signature: Signature) -> str | None:
    """A regular expression for the start of the message, which leaves its numbers and paths open."""
    start = re.split(r"<\w+>|0x…|['\"(]?[\w.~-]*[/\\]", signature.message)[0]
    start = textwrap.shorten(start, _PATTERN_LENGTH, placeholder="").strip(" (")
    if len(start) < 3:
        return None
    literal = re.sub(r"\d+", r"\\d+", re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", start))
    return literal if len(start) > 30 else f"{signature.type}.*{literal}"
