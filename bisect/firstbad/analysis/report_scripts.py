"""Turns a bug report into scripts with their settings filled in. Nothing in the report is run."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cache
from itertools import dropwhile
from pathlib import Path
from typing import Any, Literal

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from firstbad import bug_reports
from firstbad.analysis.scope import likely_builds, too_old
from firstbad.analysis.supplied_scripts import usable_settings
from firstbad.bug_reports import is_notebook, packages
from firstbad.bug_reports.commands import ReportedWheel
from firstbad.bug_reports.readings import Reading, with_variables
from firstbad.bug_reports.script import original_line_numbers
from firstbad.engine.request import Request
from firstbad.index.contents import Contents, ReleaseModules
from firstbad.judging.complaints import ReportedBug
from firstbad.judging.quoted_errors import pattern_for
from firstbad.model.build import Build, Release
from firstbad.model.errors import InputError, MachineError
from firstbad.model.options import Symptom
from firstbad.model.outcome import Signature
from firstbad.model.python import OLDEST_PYTHON, parse_leniently
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.model.script import Script, Supplied, block_lines
from firstbad.output.blocks import Section, TableCell, bullets, facts, row, section, table
from firstbad.output.finding import Finding
from firstbad.output.parts import runs_table, signature_cell
from firstbad.repro.exports import Exports
from firstbad.repro.imports import infer_package, modules_imported, requirement_name
from firstbad.repro.loading import format_block, read_block, read_source, without_block
from firstbad.repro.syntax import how_to_run, imported_modules

_HANG_TIMEOUT = 30.0  # seconds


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
    """Reads a bug report. `finding` has what it says, and `scripts` has a script and notes for each way to read it."""

    def __init__(self, source: str, request: Request, *, for_saving: bool) -> None:
        self._request = request
        self._given = given = request.loader.given
        self._for_saving = for_saving
        self.trouble: MachineError | None = None  # why `import` had to do without a package's files
        self._releases = _ReleaseContents(request, self._on_unreadable_package)
        self._name = redact(source)
        self.folder = Path(source).parent if is_notebook(source) else None
        exports = self._releases.exports if request.options.rewrite else None
        wheel, text = self._releases.wheel, request.untrusted_reports.get(source)
        self.report = report = bug_reports.read(source, request.profiles, given.package, exports, wheel, text)
        self._supplied = self._supplied_text()
        if self._supplied:
            readings = with_variables([Reading(self._supplied, report.symptoms or [Symptom(kind="title")])], report.env)
            self.report = report = replace(report, readings=readings, missing=[])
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

    def _supplied_text(self) -> str:
        """Return the script of --script, or else that of a maintainer's comment, or ""."""
        if not (path := self._request.options.script):
            return self.report.requested_script
        self.folder = path.parent
        if not (text := read_source(path)).strip():
            raise InputError(f"{path} is empty.", "Give --script a Python script that shows the report's bug.")
        return text

    def _as_supplied(self, script: Script, code: str, repro: Repro) -> Script:
        """Mark a script as supplied. If it is a file, its line numbers are those of that file."""
        package, path = self.finding.package or "", self._request.options.script
        vocabulary = packages.vocabulary("", package, self._request.profiles)
        listing = self._releases.listing(package, self.report.versions.get(package), self._filed) if package else None
        trees = map(parse_leniently, [code, *(data.decode(errors="replace") for data in repro.script.files.values())])
        imported = {name for tree in trees for name in imported_modules(tree)}
        modules = {
            name
            for name in imported
            if vocabulary.distribution(name) == package or (listing and listing.provides(name))
        }
        frames = self.report.signature.frames if self.report.signature else []
        is_inside = any(module in frame.file.split("/")[:-1] for frame in frames for module in modules)
        supplied = Supplied(
            redact(str(path or "in a comment")), self._supplied, frozenset(modules), is_inside, bool(path)
        )
        if not path:
            return replace(script, supplied=supplied)
        header = (0,) * (script.text.count("\n") - code.count("\n"))
        return replace(script, supplied=supplied, original_lines=header + _line_numbers_in(code, self._supplied))

    def _on_unreadable_package(self, package: str, error: MachineError) -> None:
        """Stop the command when a package's files cannot be read, since the report may then seem to have no script.

        `import` goes on, since its script is for the user to edit, and so does any command under --offline.
        """
        if not self._request.engine.options.offline:
            if not self._for_saving:
                raise error
            self.trouble = self.trouble or error
        self._request.note(f"The files of {package} could not be read: {error.message}")

    def _scripts(self) -> list[tuple[Script, list[str]]]:
        """Make a script for each usable reading. If there is none, record why in the finding."""
        usable: list[tuple[Reading, Repro]] = []
        errors = []
        for reading in self.report.readings:
            try:
                usable.append((reading, self._loaded(reading)))
            except InputError as error:
                if self._request.options.script:
                    raise
                errors.append(error.message)
        if not usable:
            self.finding.missing += errors[:1]
            return []
        package = self.finding.package = self.finding.package or self._package_from_block(usable[0][1])
        # Code that does not use the package is there for comparison, unless it is all that there is.
        usable = [each for each in usable if each[1].requirements_on(package or "")] or usable
        numbers = range(1, len(usable) + 1) if len(usable) > 1 else [None]
        return [self._script(*each, number) for each, number in zip(usable, numbers, strict=True)]

    def _loaded(self, reading: Reading) -> Repro:
        """Load one reading as a repro.

        If the report only names one of the package's examples, the example's text gives the requirements. That text is
        also what `import` saves.
        """
        version = self.report.versions.get(self.report.package or "")
        name = str(self._request.options.script or self._name)  # for the errors in it
        # As a string, the code imports none of the reporter's modules, and the profiles' patterns still see it.
        imports = reading.imports and f"{reading.imports}{reading.source!r}\n"
        script = Script(name, _without_index_secrets(imports or reading.example or reading.source))
        repro = self._with_checked_requirements(self._request.loader.read(script, self.folder, version))
        is_by_name = reading.imports or (reading.example and not self._for_saving)
        return replace(repro, script=Script(self._name, reading.source)) if is_by_name else repro

    def _package_from_block(self, repro: Repro) -> str | None:
        """Return the package that the script's own settings block points to, for a report that names none."""
        has_block = repro.script.text != without_block(repro.script.text)
        return infer_package(repro, self._request.profiles) if has_block else None

    def _with_checked_requirements(self, repro: Repro) -> Repro:
        """Replace each requirement that was guessed from an import with the distribution that has that module."""
        package = self.report.package
        # `import` asks no index about a script that only uses its own package.
        guessed = sorted(repro.guessed - ({package} if self._for_saving else set()))
        if not guessed:
            return repro
        owners = {name: self._distribution_for(name, repro) for name in guessed}
        kept = tuple(dict.fromkeys(owners.get(each, each) for each in repro.requirements))
        note = f"The report lists no dependencies, so these were inferred from its code: {', '.join(kept)}."
        return replace(repro, requirements=kept, notes=(note,))

    def _distribution_for(self, name: str, repro: Repro) -> str:
        """Return the distribution that has the modules which the script imports under `name`. Raises if none does."""
        imported = modules_imported(parse_leniently(repro.script.text))
        modules = [module for module in imported if canonicalize_name(module.partition(".")[0]) == name]
        for candidate in filter(None, [self.report.package, *map(requirement_name, repro.settings.with_), name]):
            if self._has_any_module(candidate, modules, self.report.versions.get(candidate)):
                return candidate
        raise InputError(
            f"The code imports {modules[0].rpartition('.')[0] or modules[0]}, and no package named {name} holds that: "
            "it is the reporter's own module, or part of a package with another name. Add that package with --with."
        )

    def _has_any_module(self, distribution: str, modules: list[str], version: str | None) -> bool:
        """Whether a distribution has any of these modules. If its files cannot be read, guess from its name."""
        inside = self._releases.listing(distribution, version, self._filed)
        if inside is None:
            return canonicalize_name(modules[0].partition(".")[0]) == distribution
        # The last part of each may be a name within a module.
        return any(inside.provides(module.rpartition(".")[0] or module) for module in modules)

    def _script(self, reading: Reading, repro: Repro, number: int | None) -> tuple[Script, list[str]]:
        """Put a settings block on top of a reading's code. Return that script, and the notes about it."""
        block = read_block(repro.script.text, repro.name)
        own, ignored = block.tool.get("firstbad", {}), list[str]()
        if self._supplied:
            own, ignored = usable_settings(own)
        table: dict[str, Any] = {"requires-python": block.requires_python} if block.requires_python else {}
        table |= {
            "dependencies": list(repro.requirements),
            "tool": block.tool | {"firstbad": self._settings(reading, repro) | own | self._given_settings()},
        }
        header, code = format_block(table) + "\n", without_block(repro.script.text).strip("\n") + "\n"
        written = (0,) * header.count("\n") + original_line_numbers(code, self.report.lines)
        script = Script(
            self._name,
            header + code,
            test=how_to_run(code, Path("repro.py")),
            original_lines=written,
            rewrites=tuple(reading.rewrites),
            report_text=self.report.description,
            reading=number,
        )
        script = self._as_supplied(script, code, repro) if self._supplied else script
        quotes_nothing = self._for_saving and not ReportedBug(reading.symptoms).shows_a_symptom
        advice = (
            ["The report quotes no error and no output: add an assertion, or give --expect."] if quotes_nothing else []
        )
        return script, [*advice, *ignored, *reading.notes, *repro.notes, *self._version_notes(repro)]

    def _settings(self, reading: Reading, repro: Repro) -> dict[str, Any]:
        """Return the `[tool.firstbad]` settings that follow from what the report says."""
        report, package = self.report, self.finding.package
        settings: dict[str, Any] = {"format": 1, "package": package, "filed": self._filed}
        if version := report.versions.get(package or ""):
            # A development version names no build, but it says where to look first.
            settings["bad" if self._for_saving and not Version(version).is_prerelease else "reported"] = version
        elif commit := report.commits.get(package or ""):
            settings["reported"] = f"commit:{commit}"
        settings |= {"reported-with": self._reported_pins(), "args": reading.arguments, "env": reading.env}
        kinds = {symptom.kind for symptom in reading.symptoms}
        if report.signature and "error" in kinds:
            settings["expect"] = pattern_for(str(report.signature))
        if "warning" in kinds and any("Warning: " in each.seen for each in reading.symptoms):
            # A script hides some that a test or a notebook shows.
            settings["env"] = reading.env | {"PYTHONWARNINGS": "default"}
        is_heavy = any(
            each.memory_gb for each in self._request.profiles.for_installed(map(requirement_name, repro.requirements))
        )
        if "hang" in kinds and not is_heavy:
            settings["timeout"] = _HANG_TIMEOUT
        if (found := re.match(r"3\.(\d+)", report.python or "")) and int(found[1]) >= OLDEST_PYTHON:
            settings["prefer-python"] = found[0]
        # If the report quotes nothing, what the --bad build does is a better guide to the bug.
        if self._supplied or not self._given.bad or ReportedBug(reading.symptoms).quotes_a_symptom:
            settings["symptoms"] = [each.model_dump(exclude_defaults=True, by_alias=True) for each in reading.symptoms]
        return {key: value for key, value in settings.items() if value}

    def _given_settings(self) -> dict[str, Any]:
        """Return the command-line settings that `import` saves in the script, less three that it has used."""
        typed = set(self._given.explicit_values()) - {"package", "with_", "filed"} if self._for_saving else set()
        return self._given.model_dump(mode="json", by_alias=True, include=typed, exclude_none=True)

    def _reported_pins(self) -> list[str]:
        """Return pins for the other packages that the report lists, except development versions, which no index has."""
        others = {name: text for name, text in self.report.versions.items() if name != self.finding.package}
        return [f"{name}=={version}" for name, version in others.items() if not Version(version).is_devrelease]

    def _version_notes(self, repro: Repro) -> list[str]:
        """Return notes on the versions of dependencies that the report lists, and on a version that it says works."""
        versions, package = self.report.versions, self.finding.package
        names = (name for name in map(requirement_name, repro.requirements) if name in versions and name != package)
        others = ", ".join(f"{name}=={versions[name]}" for name in names)
        notes = [f"The report has {others}; --as-reported uses that."] if others else []
        if good := self.report.good_versions.get(package or ""):
            notes.append(f"The report says that {package} {good} works.")
        return notes


def _line_numbers_in(code: str, written: str) -> tuple[int, ...]:
    """For each line of a supplied script's code, return its number in the file, which may have a settings block."""
    lines = written.split("\n")
    block = block_lines(lines, "the script")
    numbers = [number + 1 for number in range(len(lines)) if not (block and block.start - 1 <= number <= block.stop)]
    return tuple(dropwhile(lambda number: not lines[number - 1], numbers))[: code.count("\n")]


def _without_index_secrets(code: str) -> str:
    """Remove credentials from package index URLs. Other URLs keep theirs, as the bug may be about them."""
    return re.sub(r"https?://[^\s'\"]+/simple\b", lambda found: redact(found[0]), code)


class _ReleaseContents:
    """Looks inside the release that a bug report points to.

    `on_error` is called when a package's files cannot be read. Unless it raises, the report is read without them.
    """

    def __init__(self, request: Request, on_error: Callable[[str, MachineError], None]) -> None:
        self._request = request
        self._contents = Contents(request.engine.wheels, request.engine.cache.store)
        self._on_error = on_error
        self.listing = cache(self._listing)  # every reading of a report asks about the same releases
        self.wheel = cache(self._wheel)

    def exports(self, package: str, version: str | None, filed: date | None) -> Exports:
        listing = self.listing(package, version, filed)
        return listing.exports if listing else {}

    def _listing(self, package: str, version: str | None, filed: date | None) -> ReleaseModules | None:
        """Return the modules and exported names of the release, or None if they cannot be read."""
        try:
            release = self._release(package, version, filed)
            return self._contents.read(release) if release else ReleaseModules(modules=[], exports={})
        except MachineError as error:
            self._on_error(package, error)
            return None

    def _wheel(self, package: str, version: str | None, filed: date | None) -> ReportedWheel | None:
        try:
            release = self._release(package, version, filed)
            archive = self._request.archives.for_release(release) if release else None
            return ReportedWheel(archive.files, archive.text, archive.entry_points) if archive else None
        except MachineError as error:
            self._on_error(package, error)
            return None

    def _release(self, package: str, version: str | None, filed: date | None) -> Release | None:
        """Choose the release that a report's version or date points to, or else the newest. --filed overrides."""
        releases = self._request.engine.catalogue.matching(package, SpecifierSet(), None)
        builds = [Build.from_release(package, each) for each in releases]
        if not builds:
            return None
        builds = builds[len(too_old(builds)) :]
        likely = likely_builds(builds, version, self._request.loader.given.filed or filed)
        return builds[likely[0] if likely else -1].release
