"""Finds what causes two runs to differ: the package under test, a dependency, or the Python version."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from firstbad.analysis.mixed_environments import MixedEnvironments
from firstbad.engine.request import Request
from firstbad.judging.criterion import BugCriterion
from firstbad.model.cell import Cell
from firstbad.model.lock import Changes, describe_changes
from firstbad.model.records import Cause, CauseKind, Purpose, Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.runner.runner import Runner
from firstbad.search import edges
from firstbad.search.edges import OLDER, History
from firstbad.search.reduce import reduce

_MISS_CHANCE = 0.01  # the accepted chance that a flaky bug shows in no run of a cell
_MOST_CANDIDATES = 4
_MOST_MENTIONED = 2
_BUDGET = 60  # environments to try while reducing; packages that only work in step can take hundreds


class SideResult(NamedTuple):
    like_new: bool | None  # whether the run acts like the newer side; None if it is like neither
    run: Run


Predicate = Callable[[Cell, Purpose], SideResult]


def passes_to_be_good(failure_rate: float | None) -> int:
    """Return how many passes in a row show that a bug is absent. That is one unless the bug is flaky."""
    if not failure_rate:
        return 1
    return math.ceil(math.log(_MISS_CHANCE) / math.log(1 - min(max(failure_rate, 0.1), 0.9)))


def verdict_predicate(
    repro: Repro, runner: Runner, criterion: BugCriterion, newer: Verdict, failure_rate: float | None = None
) -> Predicate:
    """Make a predicate that runs a cell and says whether its verdict is `newer`, the verdict of the newer side.

    With a flaky bug, a cell is good only after enough passes.
    """
    passes = passes_to_be_good(failure_rate)

    def which_side(cell: Cell, purpose: Purpose) -> SideResult:
        run = runner.run(repro.spec(cell, may_repair=False), criterion, purpose)
        runs = runner.repeat_until([run], lambda runs: criterion.verdict(runs[-1]) != "good", passes, purpose)
        verdict = criterion.verdict(runs[-1])
        return SideResult(None if verdict == "unknown" else verdict == newer, run)

    return which_side


def presence_predicate(repro: Repro, runner: Runner, criterion: BugCriterion) -> Predicate:
    """Make a predicate that runs a cell and says whether it shows the bug. Another failure counts as no."""

    def which_side(cell: Cell, purpose: Purpose) -> SideResult:
        run = runner.run(repro.spec(cell, may_repair=False), purpose=purpose)
        return SideResult(criterion.verdict(run) == "bad" if run.outcome.ran else None, run)

    return which_side


class CauseFinder:
    """Finds the cause of a difference between two runs, by trying environments that mix theirs.

    `predicate` runs the script in such an environment, and says whether it acts like the newer run.
    """

    def __init__(self, request: Request, repro: Repro, predicate: Predicate) -> None:
        self._predicate = predicate
        self._mixer = MixedEnvironments(repro.requirements, request.profiles)
        self._catalogue = request.engine.catalogue
        self._profiles = request.profiles
        self._note = request.note

    def cross_check(self, old: Run, new: Run) -> Cause | None:
        """Find why `old` and `new` differ, by running each one's build in the other's environment."""
        package_is_cause = partial(_cause, "package", new.build.package, (old.build.label, new.build.label), {})
        if not (crossed := self._mixer.crossed(old, new)):
            return package_is_cause("Nothing else differs between the two environments.")
        environment_suffices, old_moved = self._predicate(crossed[0], "cross-check")
        build_suffices, new_moved = self._predicate(crossed[1], "cross-check")
        forced = self._mixer.changes(old, new_moved) if new_moved.lock else {}
        if environment_suffices and (not build_suffices or forced):
            cause = self.narrow(old, old_moved)
            if not build_suffices or cause.package in forced:
                return cause
        if build_suffices is False:
            cause = self.narrow(new_moved, new)
            if environment_suffices is False:
                return cause.model_copy(update={"kind": "interaction", "explanation": f"It also needs {new.build}."})
            return cause
        if build_suffices or environment_suffices is False:
            return package_is_cause(_explain_cross_check(build_suffices, environment_suffices, list(forced)))
        self._note(
            f"{new.build} and {old.build} cannot be judged in each other's environment, so the cause is unknown."
        )
        return None

    def narrow(self, base: Run, target: Run, budget: int = _BUDGET) -> Cause:
        """Find the package, and its release, that makes two runs of one build behave differently."""
        changed = list(self._mixer.changes(base, target))
        runs = {frozenset(changed): target}

        def is_enough(names: frozenset[str]) -> bool | None:
            if len(runs) > budget:
                return None
            like_new, runs[names] = self._predicate(self._mixer.mix(base, target, names), "reduce")
            return like_new

        mentioned = self._mentioned_in_failure(target, changed)[:_MOST_MENTIONED] if len(changed) > 1 else []
        needed = next(([name] for name in mentioned if is_enough(frozenset([name]))), None) or reduce(
            changed, is_enough
        )
        smallest = runs[frozenset(needed)]
        moved = self._mixer.changes(base, smallest)
        if len(needed) > 1 and len(runs) > budget:
            why = f"These {len(moved)} changes together cause it. The search for a smaller set reached its limit."
            return _cause("interaction", None, (None, None), moved, why)
        name, versions = self._single_out(base, smallest, needed)
        if len(needed) > 1:
            return _cause("interaction", name, versions, moved, f"It needs {' and '.join(needed)} together.")
        return _cause("python" if name == "python" else "dependency", name, versions, moved)

    def blame_mentioned_package(self, base: Run, target: Run) -> Cause | None:
        """Bisect the releases of a package that `target`'s failure mentions. Return it as the cause if it matters."""
        changes = self._mixer.changes(base, target)
        on_both_sides = [name for name in self._mentioned_in_failure(target, changes) if all(changes[name])]
        for name in on_both_sides[:_MOST_MENTIONED]:
            moved = self._bisect_releases(name, base, target)
            if name in moved:
                return _cause("dependency", name, moved[name], moved)
        return None

    def _single_out(self, base: Run, smallest: Run, needed: list[str]) -> tuple[str, tuple[str | None, str | None]]:
        """Return the package to blame among those that changed, with its last good and first bad versions.

        An upgrade can pull in others, so prefer the package whose own releases make the difference alone.
        """
        moved = self._mixer.changes(base, smallest)
        likeliest_first = dict.fromkeys([*self._mentioned_in_failure(smallest, moved), *needed, *moved])
        candidates = [name for name in likeliest_first if name != "python" and name in moved and all(moved[name])]
        fallback, versions = needed[0], moved.get(needed[0], (None, None))
        for name in candidates[:_MOST_CANDIDATES]:
            at_its_edge = self._bisect_releases(name, base, smallest)
            if set(at_its_edge) == {name}:
                return name, at_its_edge[name]
            if name == fallback:
                versions = at_its_edge.get(name, versions)
        return fallback, versions

    def _bisect_releases(self, name: str, base: Run, target: Run) -> Changes:
        """Bisect the releases of `name`, and return what changes where the behaviour does. Empty if it never does."""
        old, new = self._mixer.changes(base, target)[name]
        versions = self._releases_between(name, str(old), str(new))
        history, last = History([None] * len(versions)), len(versions) - 1
        runs = {last: target}
        like_new: dict[int, bool | None] = {last: True}
        while isinstance(found := edges.boundary(history, like_new, last, OLDER), int):
            cell = self._mixer.with_release(target, name, versions[found])
            like_new[found], runs[found] = self._predicate(cell, "reduce")
        if found.beyond is None:
            return {}
        if found.last - found.beyond > 1:
            first, second = versions[found.beyond], versions[found.last]
            self._note(f"The releases of {name} between {first} and {second} could not be judged.")
        return self._mixer.changes(runs[found.beyond], runs[found.last])

    def _releases_between(self, name: str, old: str, new: str) -> list[str]:
        """List the versions of a package from `old` to `new`, in descending order if that is a downgrade."""
        try:
            low, high = sorted(map(Version, (old, new)))
        except InvalidVersion:
            return [old, new]
        inner = [
            release.version
            for release in self._catalogue.releases(name) or []
            if low < release.parsed_version < high and (high.is_prerelease or not release.parsed_version.is_prerelease)
        ]
        if Version(old) != low:
            inner.reverse()
        return [old, *inner, new]

    def _mentioned_in_failure(self, run: Run, names: Iterable[str]) -> list[str]:
        """Return those of `names` that the run's error message mentions, or that raised the error."""
        if not (signature := run.outcome.signature):
            return []
        raised_in = [frame.file.partition("/")[0] for frame in signature.frames[-1:]]
        words = [*re.findall(r"\w+", signature.message), *raised_in]
        mentioned = {canonicalize_name(self._profiles.requirement_for_module(word) or word) for word in words}
        return [name for name in names if self._profiles.package_name(name) in mentioned]


def describe_cause(cause: Cause) -> str:
    if not cause.package:
        return f"something among {len(cause.changes)} changes"
    name = "Python" if cause.package == "python" else cause.package
    return f"{name} {cause.version}" if cause.version else f"the absence of {name}"


def _cause(
    kind: CauseKind, package: str | None, versions: tuple[str | None, str | None], changes: Changes, why: str = ""
) -> Cause:
    old, new = versions
    return Cause(
        kind=kind, package=package, version=new, last_good=old, changes=describe_changes(changes), explanation=why
    )


def _explain_cross_check(build_suffices: bool | None, environment_suffices: bool | None, forced: list[str]) -> str:
    """Say what running each build in the other's environment showed. `forced` are packages that it upgraded."""
    facts = []
    if build_suffices:
        facts.append("the newer build does the same in the older one's environment")
    if environment_suffices is False:
        facts.append("the newer environment alone changes nothing")
    sentence = f"Cross-checked: {', and '.join(facts)}."
    if forced:
        sentence += f" Its own requirements also change the version of {', '.join(forced)}."
    return sentence
