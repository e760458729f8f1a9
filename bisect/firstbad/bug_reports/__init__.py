"""Bug reports and notebooks as input. None of their code is run here."""

from pathlib import Path

from firstbad.bug_reports.loading import load
from firstbad.bug_reports.reader import BugReport, ExportsOf, WheelOf, parse
from firstbad.model.profile import Profiles

__all__ = ["BugReport", "is_notebook", "load", "parse", "read"]


def is_notebook(source: str) -> bool:
    return source.lower().endswith(".ipynb") and "://" not in source


def read(
    source: str,
    profiles: Profiles,
    package: str | None,
    exports_of: ExportsOf | None,
    wheel_of: WheelOf | None = None,
    text: str | None = None,
) -> BugReport:
    """`text` is the source's, where that has been loaded already."""
    if is_notebook(source):
        from firstbad.bug_reports import notebook  # nbformat takes a while to load

        return notebook.read(Path(source), profiles, package)
    return parse(text or load(source), profiles, package, exports_of, wheel_of)
