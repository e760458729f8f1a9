"""Infers a script's dependencies from its imports, and which of them is the package under test."""

import ast
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from firstbad.model.profile import FallbackFramework, Profile, Profiles
from firstbad.model.python import STDLIB_MODULES, parse_leniently
from firstbad.model.repro import Repro

_MAY_BE_A_PACKAGE = re.compile(r"[A-Za-z0-9](\w*[A-Za-z0-9])?", re.ASCII)


class Frameworks:
    """Chooses the frameworks, such as Torch for RLlib, that a script needs but does not import.

    `modules` are those that the script imports, and `written_for` is the release that it names, if any, and `env` holds
    the variables that it is given.
    """

    def __init__(
        self,
        source: str,
        modules: Collection[str],
        profiles: Profiles,
        written_for: Version | None,
        env: Mapping[str, str],
    ) -> None:
        self._env = env
        self._code = re.sub(r"(?m)^\s*#.*", "", source)
        self._modules = modules
        self._profiles = profiles
        self._written_for = written_for

    def added_to(self, requirements: Sequence[str]) -> list[str]:
        """Return the requirements, plus the frameworks that the profiles' rules add for this script."""
        found = list(requirements)
        for rule in (rule for profile in self._profiles.all() for rule in profile.frameworks):
            is_excepted = rule.unless and re.search(rule.unless, self._code)
            if self._uses(rule.module, found) and re.search(rule.matches, self._code) and not is_excepted:
                found += rule.add
        if backend := self._chosen_backend(found):
            return [*found, *backend]
        fallback = self._fallback_rule(found)
        return [*found, *fallback.add] if fallback and not fallback.only_at_need else found

    def kept_in_reserve(self, requirements: Sequence[str]) -> tuple[str, ...]:
        """Return the default frameworks that are installed only if a run turns out to need them."""
        fallback = self._fallback_rule(requirements)
        return tuple(fallback.add) if fallback and fallback.only_at_need else ()

    def _chosen_backend(self, requirements: Sequence[str]) -> list[str]:
        """Return the packages of the backend that the script or its variables choose, such as Torch for Keras."""
        for profile in self._profiles.for_installed(map(requirement_name, requirements)):
            if profile.backends and (chosen := profile.backends.chosen_by(self._code, self._env)):
                return profile.backends.packages[chosen]
        return []

    def _fallback_rule(self, requirements: Sequence[str]) -> FallbackFramework | None:
        """Return the rule that gives the script a default framework, unless it already requires a framework."""
        if any(self._profiles.get(Requirement(each).name).is_framework for each in requirements):
            return None
        profiles = self._profiles.all()
        plain = [
            FallbackFramework(module=name, add=add) for each in profiles for name, add in each.default_framework.items()
        ]
        rules = [*plain, *(rule for each in profiles for rule in each.fallbacks)]
        return next(
            (rule for rule in rules if self._uses(rule.module, requirements) and self._rule_applies(rule)), None
        )

    def _rule_applies(self, rule: FallbackFramework) -> bool:
        version = self._written_for
        matches_version = version is not None and SpecifierSet(rule.written_for).contains(version, prereleases=True)
        return (matches_version or not rule.written_for) and bool(re.search(rule.matches, self._code))

    def _uses(self, wanted: str, requirements: Sequence[str]) -> bool:
        """Whether the script imports the module `wanted`, or requires the extra that provides it."""
        by_extra = self._profiles.imports.get(wanted) in requirements
        return by_extra or any(module == wanted or module.startswith(f"{wanted}.") for module in self._modules)


def infer_package(repro: Repro, profiles: Profiles) -> str | None:
    """Return the package that a repro is about, or None if that is unclear.

    Without --package, several shortlists of its dependencies are tried in turn. The first with a single name decides.
    """
    if repro.settings.package:
        return profiles.package_name(repro.settings.package)
    names = repro.own_packages or [Requirement(each).name for each in repro.requirements]
    own = list(dict.fromkeys(map(profiles.package_name, names)))
    helpers = {Requirement(each).name for each in profiles.imports.values()}
    described = {
        profile.name: profile
        for profile in profiles.all()
        if not profile.is_only_for_reports and not (profile.name in helpers and _comes_with_a_framework(profile))
    }
    backends = {name for name, profile in described.items() if profile.is_framework}
    shortlists = (
        own,
        [name for name in own if _has_chosen_backend(profiles.get(name), repro) and described.keys() & own <= backends],
        [name for name in own if name in described and not described[name].is_framework],
        [name for name in own if name in described or name not in helpers],
        [name for name in own if not any(each.specifier for each in repro.requirements_on(name))],
    )
    return next((shortlist[0] for shortlist in shortlists if len(shortlist) == 1), None)


def _comes_with_a_framework(profile: Profile) -> bool:
    """Whether a package is usually part of a framework, as Keras is. It is then no sign of a script's subject."""
    only_names_nightlies = profile.model_fields_set <= {"format", "name", "nightly"} and profile.nightly.distributions
    return bool(profile.runs_on or only_names_nightlies)


def _has_chosen_backend(profile: Profile, repro: Repro) -> bool:
    """Whether the repro chooses a backend for this package, or varies it. The script is then about the package."""
    backends, settings = profile.backends, repro.settings
    if not backends:
        return False
    return f"env.{backends.variable}" in settings.axes or bool(backends.chosen_by(repro.script.code, settings.env))


@dataclass
class ScriptRequirements:
    """A script's requirements, those of them that were guessed from an import's name, and notes for the user."""

    requirements: list[str]
    guessed: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def requirement_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def infer_requirements(
    trees: Sequence[ast.Module],
    frameworks: Frameworks,
    local: set[str],
    profiles: Profiles,
    given: set[str],
    may_guess: bool = True,
) -> ScriptRequirements:
    """Infer requirements from the imports in `trees`.

    `local` are the top-level modules that are copied with the script, and `given` the packages that the user named.
    """
    found = [pair for each in trees for pair in _imports(each) if pair[0].split(".")[0] not in STDLIB_MODULES | local]
    found += [
        (module, True)
        for each in trees
        for module in modules_reached(each, profiles)
        if module.split(".")[0] not in local
    ]
    needed = {module.split(".")[0] for module, optional in found if not optional}
    needs = ScriptRequirements([])
    for module, _ in found:
        top = module.split(".")[0]
        if top not in needed:
            continue
        if known := profiles.requirement_for_module(module):
            needs.requirements.append(known)
        elif (may_guess or canonicalize_name(top) in given) and _MAY_BE_A_PACKAGE.fullmatch(top):
            needs.requirements.append(canonicalize_name(top))
            needs.guessed |= {canonicalize_name(top)} - given
    needs.requirements = list(dict.fromkeys(frameworks.added_to(needs.requirements)))
    _add_notes(needs, sorted({module.split(".")[0] for module, _ in found} - needed))
    return needs


def _add_notes(needs: ScriptRequirements, optional: list[str]) -> None:
    if needs.requirements:
        needs.notes.append(
            f"The script lists no dependencies, so these were inferred from it: {', '.join(needs.requirements)}."
        )
    if needs.guessed:
        needs.notes.append(
            f"Guessed from an import's name alone: {', '.join(sorted(needs.guessed))}. "
            "List the script's dependencies if that is the wrong package."
        )
    if optional:
        needs.notes.append(f"Not installed, since the script can do without: {', '.join(optional)}.")


def _imports(node: ast.AST, optional: bool = False) -> Iterator[tuple[str, bool]]:
    """Yield each imported module, and whether the script catches the failure of that import."""
    if isinstance(node, ast.Import):
        yield from ((alias.name, optional) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield from ((f"{node.module}.{alias.name}", optional) for alias in node.names)
    elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
        yield from (pair for child in node.orelse for pair in _imports(child, optional))
    elif not isinstance(node, ast.expr):
        guarded = node.body if isinstance(node, ast.Try) and _catches_import_error(node) else []
        for child in ast.iter_child_nodes(node):
            yield from _imports(child, optional or child in guarded)


def _catches_import_error(node: ast.Try) -> bool:
    caught = (ast.unparse(handler.type) for handler in node.handlers if handler.type)
    only_imports = all(isinstance(each, ast.Import | ast.ImportFrom | ast.Assign) for each in node.body)
    return only_imports and any(re.search("ImportError|ModuleNotFoundError", names) for names in caught)


def import_lines(source: str) -> ast.Module:
    """Parse only the import lines, for a script that cannot be parsed as a whole."""
    body = [node for line in re.findall(r"(?m)^(?:import|from) .*", source) for node in parse_leniently(line).body]
    return ast.Module(body=body, type_ignores=[])


def modules_imported(tree: ast.Module, relative: bool = False) -> list[str]:
    """Return each import's dotted name, which may end in an attribute. `relative` adds those that start with dots."""
    names = [module for module, _ in _imports(tree)]
    if relative:
        statements = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level)
        for node in statements:
            names += ["." * node.level + ".".join(filter(None, [node.module, alias.name])) for alias in node.names]
    return list(dict.fromkeys(names))


def modules_reached(tree: ast.Module, profiles: Profiles) -> list[str]:
    """Return the profiles' submodules that the script reaches as attributes, as `ray.data` in `ray.data.range(2)`."""
    packages = {}  # by the names that `import` binds them to
    for statement in (node for node in ast.walk(tree) if isinstance(node, ast.Import)):
        for alias in statement.names:
            top = alias.name.partition(".")[0]
            packages[alias.asname or top] = alias.name if alias.asname else top
    reached = []
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.Attribute)):
        parts, start = [node.attr], node.value
        while isinstance(start, ast.Attribute):
            parts, start = [start.attr, *parts], start.value
        if isinstance(start, ast.Name) and start.id in packages:
            reached.append(".".join([packages[start.id], *parts]))
    return [module for module in dict.fromkeys(reached) if module in profiles.imports]
