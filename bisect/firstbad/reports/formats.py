"""A finding in the format of one's choice."""

from importlib import import_module
from pathlib import PurePosixPath
from typing import Literal

from firstbad.model.findings import Finding, TriageFinding
from firstbad.reports import saved, terminal

Format = Literal["markdown", "html", "junit", "json", "text"]


def render(finding: Finding, format: Format = "markdown") -> str:
    if format == "json":
        return saved.dumps(finding)
    if format == "text":
        return terminal.render(finding, colour=False, width=10_000)
    text: str = import_module(f"firstbad.reports.{format}").render(finding)
    return text


def comments(finding: Finding) -> dict[str, str]:
    """For each report of a triage, by a short name."""
    if not isinstance(finding, TriageFinding):
        return {}
    stems = [PurePosixPath(each.source).stem[:100] for each in finding.issues]
    names = [f"{stem}_{place}" if stems.count(stem) > 1 else stem for place, stem in enumerate(stems, 1)]
    alone = (finding.model_copy(update={"issues": [each]}) for each in finding.issues)
    return dict(zip(names, map(render, alone), strict=True))
