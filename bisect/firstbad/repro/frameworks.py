"""The frameworks that a script needs without importing them."""

import re
from collections.abc import Collection, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from firstbad.model.profile import Fallback, Profiles


class Frameworks:
    """`modules` are those that the script imports, and `written_for` the release that it names, if any."""

    def __init__(self, source: str, modules: Collection[str], profiles: Profiles, written_for: Version | None) -> None:
        self._code = re.sub(r"(?m)^\s*#.*", "", source)
        self._modules = modules
        self._profiles = profiles
        self._written_for = written_for

    def added_to(self, requirements: Sequence[str]) -> list[str]:
        found = list(requirements)
        for rule in (rule for profile in self._profiles.all() for rule in profile.frameworks):
            is_excepted = rule.unless and re.search(rule.unless, self._code)
            if self._uses(rule.module, found) and re.search(rule.matches, self._code) and not is_excepted:
                found += rule.add
        fallback = self._fallback(found)
        return [*found, *fallback.add] if fallback and not fallback.only_at_need else found

    def spares(self, requirements: Sequence[str]) -> tuple[str, ...]:
        fallback = self._fallback(requirements)
        return tuple(fallback.add) if fallback and fallback.only_at_need else ()

    def _fallback(self, requirements: Sequence[str]) -> Fallback | None:
        if any(self._profiles.of(Requirement(each).name).is_framework for each in requirements):
            return None
        profiles = self._profiles.all()
        plain = [Fallback(module=name, add=add) for each in profiles for name, add in each.default_framework.items()]
        rules = [*plain, *(rule for each in profiles for rule in each.fallbacks)]
        return next((rule for rule in rules if self._uses(rule.module, requirements) and self._fits(rule)), None)

    def _fits(self, rule: Fallback) -> bool:
        version = self._written_for
        is_of_its_time = version is not None and SpecifierSet(rule.written_for).contains(version, prereleases=True)
        return (is_of_its_time or not rule.written_for) and bool(re.search(rule.matches, self._code))

    def _uses(self, wanted: str, requirements: Sequence[str]) -> bool:
        by_extra = self._profiles.provider(wanted) in requirements
        return by_extra or any(module == wanted or module.startswith(f"{wanted}.") for module in self._modules)
