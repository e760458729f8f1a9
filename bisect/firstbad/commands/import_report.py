"""`firstbad import`: turn a bug report into a repro with its settings filled in. Nothing in the report is run."""

import re
from pathlib import Path

from firstbad.analysis.prepare_script import chosen_readings
from firstbad.analysis.report_scripts import ImportFinding, ReportScripts
from firstbad.cache.files import write_atomically
from firstbad.engine.request import open_request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.errors import InputError
from firstbad.model.events import Listener
from firstbad.model.options import Options
from firstbad.textfiles.overwrites import preventing_overwrites, reserve_output


def import_report(
    source: str | Path,
    output: str | Path | None = None,
    options: Options | None = None,
    *,
    force: bool = False,
    listener: Listener | None = None,
) -> ImportFinding:
    """Write the script of a bug report to `output`.

    `source` is a saved report, "-" for standard input, or a GitHub issue's URL.
    """
    path = Path(output or _default_script_name(str(source)))
    with preventing_overwrites(), open_request(options, listener) as request:
        reserve_output(path, "-o")
        report = ReportScripts(str(source), request, for_saving=True)
        finding = report.finding
        if report.scripts:
            script, notes = chosen_readings(report.scripts, request.options.reading)[0]
            finding.notes += notes
            finding.rewrites = list(script.rewrites)
            if len(report.scripts) > 1 and not request.options.reading:
                finding.notes.append(
                    f"The report can be read in {len(report.scripts)} ways; --reading writes another. "
                    "Given the report itself, `bisect` tries them all."
                )
            finding.script = str(_write_script(path, script.text, force))
        finding.summary = _summarise_import(finding)
        if report.trouble:
            finding.summary += f" This may be incomplete: {report.trouble.message}"
            finding.exit_status = report.trouble.exit_status
        arguments = [str(source), "-o", str(output)] if output else [str(source)]
        return request.finish(finding, arguments, BugCriterion().verdict)


def _default_script_name(source: str) -> str:
    if number := re.search(r"://.*/(\d+)", source):
        return f"issue_{number[1]}.py"
    return "repro.py" if source == "-" else re.sub(r"\W+", "_", Path(source).stem) + "_repro.py"


def _write_script(path: Path, text: str, force: bool) -> Path:
    if path.is_dir():
        raise InputError(f"{path} is a folder.", "Give -o a file's name.")
    if path.exists() and path.read_bytes() not in (text.encode(), b"") and not force:
        raise InputError(f"{path} exists, with other content.", "Give another name with -o, or pass --force.")
    write_atomically(path, text.encode())
    return path


def _summarise_import(finding: ImportFinding) -> str:
    subject = (
        " ".join(filter(None, [finding.package, finding.versions.get(finding.package or "")])) or "no clear package"
    )
    about = f"The report is about {subject}" + (f", with {finding.signature.type}" if finding.signature else "")
    if finding.script:
        return f"{about}; read {finding.script}, then try `firstbad bisect {finding.script}`."
    return f"{about}, but it has no runnable script."
