"""Whether a failure calls for a port, and by which of the profiles' rules. This takes no wheel and no parser."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from packaging.version import Version

from firstbad.model.ports import Ports, Rule
from firstbad.model.profile import Profiles
from firstbad.model.run import Run
from firstbad.porting import notices

R = TypeVar("R", bound=Rule)


def lacks_a_name(run: Run, profiles: Profiles) -> bool:
    if run.outcome.status != "fail" or not run.lock:
        return False
    fault, failure = run.outcome.setup_fault, run.failure
    is_of_module = re.match(r"No module named '?\w+\.|.* module specification for", failure.message)
    by_script = all(frame.file.startswith("<") for frame in failure.frames)
    if (fault and fault.kind == "name") or (is_of_module and by_script) or notices.raised_in(failure.message):
        return True
    tables = [profile.ports for profile in profiles.active(run.lock.pins)]
    return any(re.search(pattern, str(failure)) for each in tables for pattern in (*each.missing, *each.gone))


def calls_for_a_port(run: Run, profiles: Profiles) -> bool:
    script = run.spec.script
    if run.outcome.status != "fail" or not run.cell.builds or script.test is not None or script.is_control:
        return False
    if lacks_a_name(run, profiles):
        return True
    tables = [profile.ports for profile in profiles.active(run.ran_in.pins)]
    if any(re.search(pattern, str(run.failure)) for each in tables for pattern in each.outdated):
        return True
    rules = [rule for each in tables for rule in _rules_of(each)]
    return bool(applicable([rule for rule in rules if rule.symptom], run, versions_in(run, profiles)))


def versions_in(run: Run, profiles: Profiles) -> dict[str, Version]:
    pins = run.ran_in.pins.items()
    return {profiles.package_of(name): Version(Version(pin.version).base_version) for name, pin in pins if not pin.url}


def applicable(rules: Sequence[R], run: Run, versions: Mapping[str, Version]) -> list[R]:
    return [rule for rule in rules if _fits(rule, run) and rule.holds_for(versions)]


def gone_by_its_error(run: Run, profiles: Profiles) -> str | None:
    patterns = (pattern for profile in profiles.active(run.ran_in.pins) for pattern in profile.ports.gone)
    return next((found[1] for pattern in patterns if (found := re.search(pattern, str(run.failure)))), None)


def _rules_of(ports: Ports) -> list[Rule]:
    return [*ports.names, *ports.words, *ports.adapters]


def _fits(rule: Rule, run: Run) -> bool:
    return rule.suits(run.spec.script.unported.code) and bool(re.search(rule.symptom, str(run.failure)))
