"""The settings block that makes a reduced script show its bug with no options."""

from collections.abc import Set
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from firstbad.model import tags
from firstbad.model.build import Build
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.repro.imports import requirement_name
from firstbad.repro.loading import format_block, read_block

# `with` becomes part of the requirements, and the others matter only to other commands.
_LEFT_OUT = {"with_", "reported", "filed", "axes", "cover", "budget", "confidence", "any_failure"}


def pinned_requirements(repro: Repro, bad: Run, without: Set[str]) -> list[str]:
    """Return the script's requirements, less those in `without`, with the package pinned to its bad release.

    A bisection starts from that pin, and other tools install it.
    """
    declared = {requirement_name(each) for each in repro.requirements}
    added = [requirement_name(each) for each in bad.cell.requirements if requirement_name(each) not in declared]
    wanted = dict.fromkeys([*repro.requirements, *added])
    if bad.build.package not in map(requirement_name, wanted):
        wanted[bad.build.package] = None
    return [_pin_if_under_test(each, bad.build) for each in wanted if requirement_name(each) not in without]


def settings_block(repro: Repro, requirements: list[str], bad: Run, good: Run | None) -> str:
    """Return the PEP 723 block for a reduced script: its requirements, its settings, and the bad and good builds."""
    own = read_block(repro.script.text, repro.name)
    is_printed = bad.spec.by_line and not bad.outcome.traceback
    left_out = _LEFT_OUT | ({"symptoms"} if bad.outcome.failed and not is_printed else set())
    given = repro.settings.model_dump(mode="json", by_alias=True, exclude=left_out, exclude_defaults=True)
    settings: dict[str, Any] = {"format": 1, "package": bad.build.package, **given, "bad": bad.build.cli_name}
    if good:
        settings["good"] = good.build.cli_name
    if not repro.settings.python:
        settings["prefer-python"] = f"3.{tags.minor_version(bad.cell.python)}"
    python = {"requires-python": own.requires_python} if own.requires_python else {}
    return format_block({**python, "dependencies": requirements, "tool": own.tool | {"firstbad": settings}})


def _pin_if_under_test(text: str, build: Build) -> str:
    """Pin a requirement to the build's version, if it names that build's package and the build is a release."""
    requirement = Requirement(text)
    if requirement_name(text) == build.distribution and build.release and not build.get_wheel:
        requirement.url, requirement.specifier = None, SpecifierSet(f"=={build.parsed_version}")
    return str(requirement)
