"""`firstbad import`: from a bug report to a repro with its settings filled in. Nothing in the report is run."""

import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

from packaging.requirements import Requirement
from packaging.version import Version

from firstbad.host.files import write_atomically
from firstbad.judging import signatures
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.findings import ImportFinding
from firstbad.model.options import Options
from firstbad.model.profile import Profiles, failures_of
from firstbad.model.python import OLDEST_PYTHON
from firstbad.model.redaction import redact
from firstbad.model.signature import Signature
from firstbad.repro import loading as script
from firstbad.repro.loading import Repro
from firstbad.repro.subject import subject_of
from firstbad.workflows.session import Session, open_session

if TYPE_CHECKING:
    from firstbad.issues import Report

_REPORT_SUFFIXES = (".txt", ".md", ".markdown", ".rst", ".json", ".html", ".log")
_PATTERN_LENGTH = 90


def import_report(
    source: str | Path,
    output: str | Path | None = None,
    options: Options | None = None,
    *,
    force: bool = False,
    listener: Listener | None = None,
) -> ImportFinding:
    """`source` is a saved report, "-" for standard input, or a GitHub issue's address."""
    with open_session(options, listener) as session:
        finding, text = _read(session, str(source))
        if text is not None:
            finding.script = str(_write(Path(output or _default_name(str(source))), text, force))
        finding.summary = _summary(finding)
        return session.finish(finding, [str(source), *(["-o", str(output)] if output else [])])


def load_script_or_report(session: Session, source: str) -> Repro:
    if source != "-" and "://" not in source and not source.lower().endswith(_REPORT_SUFFIXES):
        return session.load(source)
    finding, text = _read(session, source)
    if text is None:
        raise InputError(
            f"The report {redact(source)} has no runnable script. {' '.join(finding.missing)}",
            "Write one; `firstbad import` gives the rest of what the report says.",
        )
    for note in finding.notes:
        session.note(note)
    machine = session.machine
    return session.admit(script.from_source(text, redact(source), machine.options, machine.profiles, None))


def _read(session: Session, source: str) -> tuple[ImportFinding, str | None]:
    from firstbad import issues as reports

    options, profiles = session.machine.options, session.machine.profiles
    report = reports.parse(reports.load(source), profiles)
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
            repro = script.from_source(
                _without_index_secrets(report.script), "the report's script", options, profiles, None
            )
        except InputError as error:
            finding.missing.append(error.message)
    finding.package = options.package or _package(report, repro, finding.signature, profiles)
    if not repro:
        return finding, None
    finding.notes += repro.notes
    return finding, _with_settings(repro, report, finding)


def _without_index_secrets(code: str) -> str:
    """Other addresses stay whole: their credentials may be what the script is about."""
    return re.sub(r"https?://[^\s'\"]+/simple\b", lambda found: redact(found[0]), code)


def _package(report: "Report", repro: Repro | None, signature: Signature | None, profiles: Profiles) -> str | None:
    project = report.distribution
    if project and (not repro or project in (*repro.own, *report.versions)):
        return project
    if repro and (subject := subject_of(repro, profiles)):
        return subject
    stated = [name for name in report.versions if not repro or name in repro.own]
    raised_in = (frame.file.partition("/")[0].lower() for frame in (signature.frames if signature else ()))
    return next((name for name in raised_in if name in stated), stated[0] if len(stated) == 1 else None)


def _with_settings(repro: Repro, report: "Report", finding: ImportFinding) -> str:
    import tomli_w

    package, settings = finding.package, dict[str, Any](format=1)
    settings |= {"package": package} if package else {}
    if version := report.versions.get(package or ""):
        # A development version names no build, but it says where to look first.
        settings["reported" if Version(version).is_devrelease else "bad"] = version
    if finding.signature and (pattern := pattern_for(finding.signature)):
        settings["expect"] = pattern
    if (found := re.match(r"3\.(\d+)", report.python or "")) and int(found[1]) >= OLDEST_PYTHON:
        settings["prefer-python"] = found[0]
    block = script.read_block(repro.source, repro.name)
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
    return f"# /// script\n{comment}# ///\n\n{script.without_block(repro.source).strip(chr(10))}\n"


def pattern_for(signature: Signature) -> str | None:
    """A regular expression for the start of the message, which leaves its numbers and paths open."""
    start = re.split(r"<\w+>|0x…|['\"(]?[\w.~-]*[/\\]", signature.message)[0]
    start = textwrap.shorten(start, _PATTERN_LENGTH, placeholder="").strip(" (")
    if len(start) < 3:
        return None
    literal = re.sub(r"\d+", r"\\d+", re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", start))
    return literal if len(start) > 30 else f"{signature.type}.*{literal}"


def _default_name(source: str) -> str:
    if number := re.search(r"://.*/(\d+)", source):
        return f"issue_{number[1]}.py"
    return "repro.py" if source == "-" else re.sub(r"\W+", "_", Path(source).stem) + "_repro.py"


def _write(path: Path, text: str, force: bool) -> Path:
    if path.is_dir():
        raise InputError(f"{path} is a folder.", "Give -o a file's name.")
    if path.exists() and path.read_bytes() not in (text.encode(), b"") and not force:
        raise InputError(f"{path} exists, with other content.", "Give another name with -o, or pass --force.")
    write_atomically(path, text.encode())
    return path


def _summary(finding: ImportFinding) -> str:
    subject = (
        " ".join(filter(None, [finding.package, finding.versions.get(finding.package or "")])) or "no clear package"
    )
    about = f"The report is about {subject}" + (f", with {finding.signature.type}" if finding.signature else "")
    if finding.script:
        return f"{about}; read {finding.script}, then try `firstbad bisect {finding.script}`."
    return f"{about}, but it has no runnable script."
