"""Decides whether a failure needs a port, and which profile rules apply. It needs no wheel and no parser."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from packaging.version import Version

from firstbad.model.ports import PortRule
from firstbad.model.profile import Profiles
from firstbad.model.run import Run
from firstbad.porting import notices

R = TypeVar("R", bound=PortRule)


def lacks_a_name(run: Run, profiles: Profiles) -> bool:
    """Whether the run failed because a module or name that the script uses is missing or deprecated."""
    if run.outcome.status != "fail" or not run.lock:
        return False
    fault, failure = run.outcome.setup_fault, run.failure
    lacks_submodule = re.match(r"No module named '?\w+\.|.* module specification for", failure.message)
    by_script = all(frame.file.startswith("<") for frame in failure.frames)
    if (fault and fault.kind == "name") or (lacks_submodule and by_script) or notices.notice_in_error(failure.message):
        return True
    tables = [profile.ports for profile in profiles.for_installed(run.lock.pins)]
    return any(re.search(pattern, str(failure)) for each in tables for pattern in (*each.missing, *each.gone))


def calls_for_a_port(run: Run, profiles: Profiles) -> bool:
    """Whether rewriting the script for this build's API might get past the run's failure."""
    script = run.spec.script
    if run.outcome.status != "fail" or not run.cell.builds or script.test is not None or script.is_control:
        return False
    if lacks_a_name(run, profiles):
        return True
    tables = [profile.ports for profile in profiles.for_installed(run.resolved_lock.pins)]
    if any(re.search(pattern, str(run.failure)) for each in tables for pattern in each.outdated):
        return True
    rules = [rule for each in tables for rule in (*each.names, *each.words, *each.lines, *each.adapters)]
    return bool(applicable_rules([rule for rule in rules if rule.symptom], run, installed_versions(run, profiles)))


def installed_versions(run: Run, profiles: Profiles) -> dict[str, Version]:
    """Return the base version of each package that the run installed from an index."""
    pins = run.resolved_lock.pins.items()
    return {
        profiles.package_name(name): Version(Version(pin.version).base_version) for name, pin in pins if not pin.url
    }


def applicable_rules(rules: Sequence[R], run: Run, versions: Mapping[str, Version]) -> list[R]:
    """Return the rules that match the run's script, its failure and the installed versions."""
    code, failure = run.spec.script.unported.code, str(run.failure)
    return [
        rule
        for rule in rules
        if rule.matches_script(code) and re.search(rule.symptom, failure) and rule.matches_versions(versions)
    ]


def removed_feature(run: Run, profiles: Profiles) -> str | None:
    """Return the removed feature that the run's error names, if a profile recognises that error."""
    patterns = (pattern for profile in profiles.for_installed(run.resolved_lock.pins) for pattern in profile.ports.gone)
    return next((found[1] for pattern in patterns if (found := re.search(pattern, str(run.failure)))), None)
