"""From a bug report to a script with its settings filled in. Nothing in the report is run."""

import re
import textwrap
from typing import Any

import tomli_w
from packaging.requirements import Requirement
from packaging.version import Version

from firstbad import issues
from firstbad.issues.reader import BugReport
from firstbad.judging import signatures
from firstbad.model.errors import InputError
from firstbad.model.findings import ImportFinding
from firstbad.model.profile import Profiles, failures_of
from firstbad.model.python import OLDEST_PYTHON
from firstbad.model.redaction import redact
from firstbad.model.repro import Repro
from firstbad.model.script import Script
from firstbad.model.signature import Signature
from firstbad.repro.loading import Loader, read_block, without_block
from firstbad.repro.subject import subject_of

_PATTERN_LENGTH = 90


def read_report(source: str, loader: Loader, profiles: Profiles) -> tuple[ImportFinding, Script | None]:
    report = issues.parse(issues.load(source), profiles)
    finding = ImportFinding(
        repro=redact(source),
        versions=report.versions,
        python=report.python,
        signature=signatures.of_report(redact(report.traceback or ""), failures_of(profiles.all())),
        missing=list(report.missing),
        notes=list(report.notes),
    )
    repro = None
    if report.script:
        try:
            repro = loader.read(Script("the report's script", _without_index_secrets(report.script)))
        except InputError as error:
            finding.missing.append(error.message)
    finding.package = loader.given.package or _package(report, repro, finding.signature, profiles)
    if not repro:
        return finding, None
    finding.notes += repro.notes
    return finding, repro.script.rewritten(_with_settings(repro, report, finding))


def _without_index_secrets(code: str) -> str:
    """Other addresses stay whole: their credentials may be what the script is about."""
    return re.sub(r"https?://[^\s'\"]+/simple\b", lambda found: redact(found[0]), code)


def _package(report: BugReport, repro: Repro | None, signature: Signature | None, profiles: Profiles) -> str | None:
    project = report.distribution
    if project and (not repro or project in (*repro.own, *report.versions)):
        return project
    if repro and (subject := subject_of(repro, profiles)):
        return subject
    stated = [name for name in report.versions if not repro or name in repro.own]
    raised_in = (frame.file.partition("/")[0].lower() for frame in (signature.frames if signature else ()))
    return next((name for name in raised_in if name in stated), stated[0] if len(stated) == 1 else None)


def _with_settings(repro: Repro, report: BugReport, finding: ImportFinding) -> str:
    package, settings = finding.package, dict[str, Any](format=1)
    if package:
        settings["package"] = package
    if version := report.versions.get(package or ""):
        # A development version names no build, but it says where to look first.
        settings["reported" if Version(version).is_devrelease else "bad"] = version
    if finding.signature and (pattern := pattern_for(finding.signature)):
        settings["expect"] = pattern
    if (found := re.match(r"3\.(\d+)", report.python or "")) and int(found[1]) >= OLDEST_PYTHON:
        settings["prefer-python"] = found[0]
    block = read_block(repro.script.text, repro.name)
    table: dict[str, Any] = {"requires-python": block.requires_python} if block.requires_python else {}
    table |= {
        "dependencies": list(repro.requirements),
        "tool": {"firstbad": settings | block.tool.get("firstbad", {})},
    }
    others = [
        f"{name}=={report.versions[name]}"
        for name in (Requirement(each).name for each in repro.requirements)
        if name in report.versions and name != package
    ]
    if others:
        finding.notes.append(f"The report has {', '.join(others)}; pin that if the bug needs it.")
    if good := report.good_versions.get(package or ""):
        finding.notes.append(f"The report says that {package} {good} works; `--good {good}` would shorten the search.")
    comment = textwrap.indent(tomli_w.dumps(table), "# ", lambda _: True).replace("# \n", "#\n")
    return f"# /// script\n{comment}# ///\n\n{without_block(repro.script.text).strip(chr(10))}\n"


def pattern_for(signature: Signature) -> str | None:
    """A regular expression for the start of the message, which leaves its numbers and paths open."""
    start = re.split(r"<\w+>|0x…|['\"(]?[\w.~-]*[/\\]", signature.message)[0]
    start = textwrap.shorten(start, _PATTERN_LENGTH, placeholder="").strip(" (")
    if len(start) < 3:
        return None
    literal = re.sub(r"\d+", r"\\d+", re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", start))
    return literal if len(start) > 30 else f"{signature.type}.*{literal}"
