"""Finds what is to blame for a difference between two trials: the package, a dependency or the interpreter."""

import re
from collections.abc import Iterable
from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from firstbad.host.index import Catalogue
from firstbad.inquiry.blends import Blends
from firstbad.inquiry.culprits import (
    CrossChecked,
    Culprit,
    GivenUp,
    NothingElseDiffers,
    TakesTheBuildToo,
    TakesTogether,
)
from firstbad.inquiry.referees import Referee
from firstbad.inquiry.remarks import CauseIsOpen, ReleasesUnjudged, Remarks
from firstbad.model.experiment import Trial
from firstbad.model.lock import Changes
from firstbad.model.profile import Profiles
from firstbad.search import edges
from firstbad.search.edges import OLDER, History
from firstbad.search.reduce import reduce

_MOST_CANDIDATES = 4
_MOST_CLUES = 2
_BUDGET = 60  # environments to try while reducing; packages that only work in step can take hundreds


class Blame:
    def __init__(
        self, referee: Referee, blends: Blends, catalogue: Catalogue, profiles: Profiles, remark: Remarks
    ) -> None:
        self._referee = referee
        self._blends = blends
        self._catalogue = catalogue
        self._profiles = profiles
        self._remark = remark

    def cross_check(self, old: Trial, new: Trial) -> Culprit | None:
        """Run each build in the other's environment, and follow up where the environment matters."""
        itself = Culprit("package", new.build.package, old.build.label, new.build.label)
        if not (crossed := self._blends.crossed(old, new)):
            return replace(itself, grounds=NothingElseDiffers())
        world_suffices, old_moved = self._referee(crossed[0], "cross-check")
        build_suffices, new_moved = self._referee(crossed[1], "cross-check")
        forced = self._blends.changes(old, new_moved) if new_moved.lock else {}
        if world_suffices and (not build_suffices or forced):
            culprit = self.narrow(old, old_moved)
            if not build_suffices or culprit.package in forced:
                return culprit
        if build_suffices is False:
            culprit = self.narrow(new_moved, new)
            if world_suffices is False:
                return replace(culprit, kind="interaction", grounds=TakesTheBuildToo(new.build))
            return culprit
        if build_suffices or world_suffices is False:
            return replace(itself, grounds=CrossChecked(build_suffices, world_suffices, list(forced)))
        self._remark(CauseIsOpen(old.build, new.build))
        return None

    def narrow(self, base: Trial, target: Trial, budget: int = _BUDGET) -> Culprit:
        """Two trials of one build that behave differently: the smallest change that does it, to the release."""
        changed = list(self._blends.changes(base, target))
        trials = {frozenset(changed): target}

        def suffice(names: frozenset[str]) -> bool | None:
            if len(trials) > budget:
                return None
            like_new, trials[names] = self._referee(self._blends.blend(base, target, names), "reduce")
            return like_new

        clues = self._named_by(target, changed)[:_MOST_CLUES] if len(changed) > 1 else []
        core = next(([name] for name in clues if suffice(frozenset([name]))), None) or reduce(changed, suffice)
        smallest = trials[frozenset(core)]
        moved = self._blends.changes(base, smallest)
        if len(core) > 1 and len(trials) > budget:
            return Culprit("interaction", None, changes=moved, grounds=GivenUp())
        name, (old, new) = self._single_out(base, smallest, core)
        if len(core) > 1:
            return Culprit("interaction", name, old, new, moved, TakesTogether(core))
        return Culprit("python" if name == "python" else "dependency", name, old, new, moved)

    def follow_clue(self, base: Trial, target: Trial) -> Culprit | None:
        """Take a package that `target`'s failure names back through its releases, the rest staying as far as it can."""
        changes = self._blends.changes(base, target)
        on_both_sides = [name for name in self._named_by(target, changes) if all(changes[name])]
        for name in on_both_sides[:_MOST_CLUES]:
            moved = self._bisect_releases(name, base, target)
            if name in moved:
                old, new = moved[name]
                return Culprit("dependency", name, old, new, moved)
        return None

    def _single_out(self, base: Trial, smallest: Trial, core: list[str]) -> tuple[str, tuple[str | None, str | None]]:
        """An upgrade can drag others along. Blame the one whose own releases, all else equal, make the difference."""
        moved = self._blends.changes(base, smallest)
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

    def _bisect_releases(self, name: str, base: Trial, target: Trial) -> Changes:
        """What changes between the two releases of `name` at which the behaviour turns; nothing, if it never does."""
        old, new = self._blends.changes(base, target)[name]
        versions = self._releases_between(name, str(old), str(new))
        history, last = History([None] * len(versions)), len(versions) - 1
        trials = {last: target}
        like_new: dict[int, bool | None] = {last: True}
        while isinstance(found := edges.boundary(history, like_new, last, OLDER), int):
            cell = self._blends.with_release(target, name, versions[found])
            like_new[found], trials[found] = self._referee(cell, "reduce")
        if found.beyond is None:
            return {}
        if found.last - found.beyond > 1:
            self._remark(ReleasesUnjudged(name, versions[found.beyond], versions[found.last]))
        return self._blends.changes(trials[found.beyond], trials[found.last])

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

    def _named_by(self, trial: Trial, names: Iterable[str]) -> list[str]:
        """Those of `names` that the trial's failure mentions, or was raised in. They are worth trying first."""
        if not (signature := trial.outcome.signature):
            return []
        raised_in = [frame.file.partition("/")[0] for frame in signature.frames[-1:]]
        words = [*re.findall(r"\w+", signature.message), *raised_in]
        mentioned = {canonicalize_name(self._profiles.provider(word) or word) for word in words}
        return [name for name in names if self._profiles.package_of(name) in mentioned]
