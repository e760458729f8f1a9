"""Renders a finding in any format, importing only the renderer that it needs."""

from importlib import import_module
from typing import Literal

from firstbad.output import saved, terminal
from firstbad.output.finding import Finding

Format = Literal["markdown", "html", "junit", "json", "text"]


def render(finding: Finding, format: Format = "markdown") -> str:
    if format == "json":
        return saved.dumps(finding)
    if format == "text":
        return terminal.render(finding, colour=False, width=10_000)
    text: str = import_module(f"firstbad.output.{format}").render(finding)
    return text
