"""A finding in the format of one's choice."""

import re
from collections import Counter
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
    names = comment_names([each.source for each in finding.issues])
    alone = (finding.model_copy(update={"issues": [each]}) for each in finding.issues)
    return dict(zip(names, map(render, alone), strict=True))


def comment_names(sources: list[str]) -> list[str]:
    """Return a file name, without a suffix, for the comment on each report. No two are the same."""
    stems = [re.sub(r"[^\w.-]+", "_", PurePosixPath(each).stem[:100]).lstrip(".-") or "report" for each in sources]
    counts = Counter(stems)
    taken, names = set(stems), []
    for place, stem in enumerate(stems, 1):
        name = stem
        while counts[stem] > 1 and name in taken:
            name += f"_{place}"
        taken.add(name)
        names.append(name)
    return names
