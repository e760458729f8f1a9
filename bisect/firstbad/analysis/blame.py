"""Repairs, changes of a lock, and what is to blame."""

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
from firstbad.model.cell import (
    Cell,
)
from firstbad.model.lock import Changes, describe_changes
from firstbad.model.records import Cause, CauseKind, Purpose, Verdict
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.runner.runner import Runner
from firstbad.search import edges
from firstbad.search.edges import OLDER, History
from firstbad.search.reduce import reduce

_DOUBT = 0.01  # that a flaky bug hides from every run of a cell
_MOST_CANDIDATES = 4
_MOST_CLUES = 2
_BUDGET = 60  # environments to try while reducing; packages that only work in step can take hundreds


class Ruling(NamedTuple):
    like_new: bool | None  # None if it is like neither side
    run: Run


Predicate = Callable[[Cell, Purpose], Ruling]


def by_verdict(
    repro: Repro, runner: Runner, criterion: BugCriterion, newer: Verdict, failure_rate: float | None = None
) -> Predicate:
    """`newer` is the newer side's verdict. With a flaky bug, a cell is good only after enough passes."""
    passes = 1
    if failure_rate:
        passes = math.ceil(math.log(_DOUBT) / math.log(1 - min(max(failure_rate, 0.1), 0.9)))

    def rule_on(cell: Cell, purpose: Purpose) -> Ruling:
        run = runner.run(repro.spec(cell, may_repair=False), criterion, purpose)
        verdict = criterion.verdict(run)
        for _ in range(passes - 1):
            if verdict == "good":
                verdict = criterion.verdict(runner.repeat(run, purpose))
        return Ruling(None if verdict == "unknown" else verdict == newer, run)

    return rule_on


def by_presence(repro: Repro, runner: Runner, criterion: BugCriterion) -> Predicate:
    """A cell is like the older side once the bug is gone, even if it then fails in another way."""

    def rule_on(cell: Cell, purpose: Purpose) -> Ruling:
        run = runner.run(repro.spec(cell, may_repair=False), purpose=purpose)
        return Ruling(criterion.verdict(run) == "bad" if run.outcome.ran else None, run)

    return rule_on


class Blame:
    def __init__(self, request: Request, repro: Repro, predicate: Predicate) -> None:
        self._predicate = predicate
        self._mixer = MixedEnvironments(repro.requirements, request.profiles)
        self._catalogue = request.engine.catalogue
        self._profiles = request.profiles
        self._note = request.note

    def cross_check(self, old: Run, new: Run) -> Cause | None:
        """Run each build in the other's environment, and follow up where the environment matters."""
        itself = partial(_cause, "package", new.build.package, (old.build.label, new.build.label), {})
        if not (crossed := self._mixer.crossed(old, new)):
            return itself("Nothing else differs between the two environments.")
        world_suffices, old_moved = self._predicate(crossed[0], "cross-check")
        build_suffices, new_moved = self._predicate(crossed[1], "cross-check")
        forced = self._mixer.changes(old, new_moved) if new_moved.lock else {}
        if world_suffices and (not build_suffices or forced):
            cause = self.narrow(old, old_moved)
            if not build_suffices or cause.package in forced:
                return cause
        if build_suffices is False:
            cause = self.narrow(new_moved, new)
            if world_suffices is False:
                return cause.model_copy(update={"kind": "interaction", "explanation": f"It takes {new.build} as well."})
            return cause
        if build_suffices or world_suffices is False:
            return itself(_explain_cross_check(build_suffices, world_suffices, list(forced)))
        self._note(f"{new.build} and {old.build} cannot be judged in each other's environment, so the cause is open.")
        return None

    def narrow(self, base: Run, target: Run, budget: int = _BUDGET) -> Cause:
        """Two runs of one build that behave differently: the smallest change that does it, to the release."""
        changed = list(self._mixer.changes(base, target))
        runs = {frozenset(changed): target}

        def suffice(names: frozenset[str]) -> bool | None:
            if len(runs) > budget:
                return None
            like_new, runs[names] = self._predicate(self._mixer.blend(base, target, names), "reduce")
            return like_new

        clues = self._named_by(target, changed)[:_MOST_CLUES] if len(changed) > 1 else []
        core = next(([name] for name in clues if suffice(frozenset([name]))), None) or reduce(changed, suffice)
        smallest = runs[frozenset(core)]
        moved = self._mixer.changes(base, smallest)
        if len(core) > 1 and len(runs) > budget:
            why = f"These {len(moved)} changes do it; the search for a smaller set was given up."
            return _cause("interaction", None, (None, None), moved, why)
        name, versions = self._single_out(base, smallest, core)
        if len(core) > 1:
            return _cause("interaction", name, versions, moved, f"It takes {' and '.join(core)} together.")
        return _cause("python" if name == "python" else "dependency", name, versions, moved)

    def follow_clue(self, base: Run, target: Run) -> Cause | None:
        """Take a package that `target`'s failure names back through its releases, the rest staying as far as it can."""
        changes = self._mixer.changes(base, target)
        on_both_sides = [name for name in self._named_by(target, changes) if all(changes[name])]
        for name in on_both_sides[:_MOST_CLUES]:
            moved = self._bisect_releases(name, base, target)
            if name in moved:
                return _cause("dependency", name, moved[name], moved)
        return None

    def _single_out(self, base: Run, smallest: Run, core: list[str]) -> tuple[str, tuple[str | None, str | None]]:
        """An upgrade can drag others along. Blame the one whose own releases, all else equal, make the difference."""
        moved = self._mixer.changes(base, smallest)
        likeliest_first = dict.fromkeys([*self._named_by(smallest, moved), *core, *moved])
        candidates = [name for name in likeliest_first if name != "python" and name in moved and all(moved[name])]
        fallback, versions = core[0], moved.get(core[0], (None, None))
        for name in candidates[:_MOST_CANDIDATES]:
            at_its_edge = self._bisect_releases(name, base, smallest)
            if set(at_its_edge) == {name}:
                return name, at_its_edge[name]
            if name == fallback:
                versions = at_its_edge.get(name, versions)
        return fallback, versions

    def _bisect_releases(self, name: str, base: Run, target: Run) -> Changes:
        """What changes between the two releases of `name` at which the behaviour turns; nothing, if it never does."""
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
        """From `old` to `new`, even where that is a downgrade."""
        try:
            low, high = sorted(map(Version, (old, new)))
        except InvalidVersion:
            return [old, new]
        inner = [
            release.version
            for release in self._catalogue.releases(name) or []
            if low < release.number < high and (high.is_prerelease or not release.number.is_prerelease)
        ]
        if Version(old) != low:
            inner.reverse()
        return [old, *inner, new]

    def _named_by(self, run: Run, names: Iterable[str]) -> list[str]:
        """Those of `names` that the run's failure mentions, or was raised in. They are worth trying first."""
        if not (signature := run.outcome.signature):
            return []
        raised_in = [frame.file.partition("/")[0] for frame in signature.frames[-1:]]
        words = [*re.findall(r"\w+", signature.message), *raised_in]
        mentioned = {canonicalize_name(self._profiles.provider(word) or word) for word in words}
        return [name for name in names if self._profiles.package_of(name) in mentioned]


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


def _explain_cross_check(build_suffices: bool | None, world_suffices: bool | None, forced: list[str]) -> str:
    facts = []
    if build_suffices:
        facts.append("the newer build does the same in the older one's environment")
    if world_suffices is False:
        facts.append("the newer environment alone changes nothing")
    sentence = f"Cross-checked: {', and '.join(facts)}."
    if forced:
        sentence += f" Its own requirements also move {', '.join(forced)}."
    return sentence
