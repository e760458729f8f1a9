"""Finds what is to blame for a difference between two trials: the package, a dependency or the interpreter."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from firstbad.judging.bugs import Bug
from firstbad.model import tags
from firstbad.model.cell import Cell
from firstbad.model.findings import Cause, Purpose, Verdict
from firstbad.model.lock import Lock
from firstbad.repro.loading import Repro
from firstbad.search import edges
from firstbad.search.edges import History
from firstbad.search.reduce import reduce
from firstbad.workflows.lab import Trial
from firstbad.workflows.session import Session

# Runs a cell, and tells whether it behaves like the newer side: None if like neither.
Referee = Callable[[Cell, Purpose], tuple[bool | None, Trial]]

_MOST_CANDIDATES = 4
_DOUBT = 0.01


def referee_for(session: Session, repro: Repro, bug: Bug, newer: Verdict, failure_rate: float | None = None) -> Referee:
    """`newer` is the newer side's verdict. With a flaky bug, a cell is good only after enough passes."""
    passes = math.ceil(math.log(_DOUBT) / math.log(1 - min(max(failure_rate, 0.1), 0.9))) if failure_rate else 1

    def like_new(cell: Cell, purpose: Purpose) -> tuple[bool | None, Trial]:
        trial = session.lab.test(repro, cell, purpose=purpose, repair=False)
        verdict = bug.verdict(trial.outcome)
        for _ in range(passes - 1):
            if verdict == "good":
                verdict = bug.verdict(session.lab.again(trial, purpose).outcome)
        return (None if verdict == "unknown" else verdict == newer), trial

    return like_new


@dataclass(frozen=True)
class Blame:
    session: Session
    referee: Referee
    budget: int = 60  # environments to try while reducing; packages that only work in step can take hundreds

    def cross_check(self, old: Trial, new: Trial) -> Cause | None:
        """Run each build in the other's environment, and follow up where the environment matters."""
        build = new.cell.builds[0]
        itself = Cause(kind="package", package=build.package, version=build.label, last_good=old.cell.builds[0].label)
        if not self._changes(old, new):
            return itself.model_copy(update={"explanation": "Nothing else differs between the two environments."})
        world_suffices, old_moved = self.referee(self._transplant(old, new), "cross-check")
        build_suffices, new_moved = self.referee(self._transplant(new, old), "cross-check")
        forced = self._changes(old, new_moved) if new_moved.lock else {}
        if world_suffices and (not build_suffices or forced):
            cause = self.narrow(old, old_moved)
            if not build_suffices or cause.package in forced:
                return cause
        if build_suffices is False:
            cause = self.narrow(new_moved, new)
            if world_suffices is False:
                return cause.model_copy(update={"kind": "interaction", "explanation": f"It takes {build} as well."})
            return cause
        if build_suffices or world_suffices is False:
            return itself.model_copy(update={"explanation": _how_checked(build_suffices, world_suffices, forced)})
        self.session.note(
            f"{build} and {old.cell.builds[0]} cannot be judged in each other's environment, so the cause is open."
        )
        return None

    def narrow(self, base: Trial, target: Trial) -> Cause:
        """Two trials of one build that behave differently: the smallest change that does it, to the release."""
        trials = {frozenset(self._changes(base, target)): target}

        def flips(names: frozenset[str]) -> bool | None:
            if len(trials) > self.budget:
                return None
            answer, trials[names] = self.referee(self._blend(base, target, names), "reduce")
            return answer

        changes = list(self._changes(base, target))
        named = (name for name in self._named_by(target, changes)[:2] if len(changes) > 1)
        core = next(([name] for name in named if flips(frozenset([name]))), None) or reduce(changes, flips)
        smallest = trials[frozenset(core)]
        moved = self._changes(base, smallest)
        described = _listed(moved)
        if len(core) > 1 and len(trials) > self.budget:
            unfinished = f"These {len(moved)} changes do it; the search for a smaller set was given up."
            return Cause(kind="interaction", package=None, version=None, changes=described, explanation=unfinished)
        name, (before, after) = self._culprit(base, smallest, core)
        return Cause(
            kind="interaction" if len(core) > 1 else "python" if name == "python" else "dependency",
            package=name,
            version=after,
            last_good=before,
            changes=described,
            explanation=f"It takes {' and '.join(core)} together." if len(core) > 1 else "",
        )

    def follow_clue(self, base: Trial, target: Trial) -> Cause | None:
        """Take a package that `target`'s failure names back through its releases, the rest staying as far as it can."""
        changes = self._changes(base, target)
        for name in [name for name in self._named_by(target, changes) if all(changes[name])][:2]:
            found = self._bisect_releases(name, base, target)
            if found and name in (moved := self._changes(*found)):
                before, after = moved[name]
                return Cause(kind="dependency", package=name, version=after, last_good=before, changes=_listed(moved))
        return None

    def _culprit(self, base: Trial, smallest: Trial, core: list[str]) -> tuple[str, tuple[str | None, str | None]]:
        """An upgrade can drag others along. Blame the one whose own releases, all else equal, make the difference."""
        moved = self._changes(base, smallest)
        names = dict.fromkeys([*self._named_by(smallest, moved), *core, *moved])
        fallback = core[0], moved.get(core[0], (None, None))
        for name in [name for name in names if name != "python" and all(moved.get(name, [None]))][:_MOST_CANDIDATES]:
            found = self._bisect_releases(name, base, smallest)
            if found and set(self._changes(*found)) == {name}:
                return name, self._changes(*found)[name]
            if found and name == core[0]:
                fallback = name, self._changes(*found).get(name, fallback[1])
        return fallback

    def _bisect_releases(self, name: str, base: Trial, smallest: Trial) -> tuple[Trial, Trial] | None:
        versions = self._releases_between(name, *map(str, self._changes(base, smallest)[name]))
        last = len(versions) - 1
        trials, verdicts = {last: smallest}, dict[int, Verdict]({last: "bad"})
        while isinstance(step := edges.nearest_edge(History([None] * len(versions)), verdicts, last, -1), int):
            cell = self._blend(smallest, smallest, ())
            cell = replace(cell, label=f"{name} {versions[step]}", limits=(*cell.limits, f"{name}=={versions[step]}"))
            answer, trials[step] = self.referee(cell, "reduce")
            verdicts[step] = "unknown" if answer is None else "bad" if answer else "good"
        if step.good is not None and step.span():
            self.session.note(
                f"The releases of {name} between {versions[step.good]} and {versions[step.bad]} could not be judged."
            )
        return None if step.good is None else (trials[step.good], trials[step.bad])

    def _releases_between(self, name: str, old: str, new: str) -> list[str]:
        try:
            low, high = sorted(map(Version, (old, new)))
        except InvalidVersion:
            return [old, new]
        releases = self.session.machine.catalogue.releases(name) or []
        inner = [
            each
            for each in releases
            if low < each.number < high and (high.is_prerelease or not each.number.is_prerelease)
        ]
        return [old, *(each.version for each in (inner if Version(old) == low else reversed(inner))), new]

    def _changes(self, old: Trial, new: Trial) -> dict[str, tuple[str | None, str | None]]:
        """Between their locks, apart from the package under test."""
        changes = _lock(old).changes_to(_lock(new))
        return {name: change for name, change in changes.items() if not self._is_built(name, old.cell)}

    def _is_built(self, name: str, cell: Cell) -> bool:
        return self.session.machine.profiles.package_of(name) in {build.package for build in cell.builds}

    def _named_by(self, trial: Trial, names: Iterable[str]) -> list[str]:
        """Those of `names` that the trial's failure mentions, or was raised in. They are worth trying first."""
        signature, profiles = trial.outcome.signature, self.session.machine.profiles
        if not signature:
            return []
        words = re.findall(r"\w+", signature.message) + [
            frame.file.partition("/")[0] for frame in signature.frames[-1:]
        ]
        mentioned = {canonicalize_name(profiles.provider(word) or word) for word in words}
        return [name for name in names if profiles.package_of(name) in mentioned]

    def _transplant(self, guest: Trial, host: Trial) -> Cell:
        """`guest`'s build among `host`'s packages, as far as its own requirements allow."""
        cell = replace(self._blend(host, guest, ()), builds=guest.cell.builds)
        if tags.minor_of(cell.python) not in guest.cell.builds[0].pythons:
            cell = replace(cell, python=guest.cell.python)
        return replace(cell, label=f"{guest.cell.builds[0]} in the environment of {host.cell.builds[0]}")

    def _blend(self, base: Trial, target: Trial, names: Iterable[str]) -> Cell:
        """`base` with these packages as in `target`. All else stays as it is wherever that resolves."""
        names = sorted(names)
        ours, theirs = (self._free_pins(trial) for trial in (base, target))
        kept = {name: version for name, version in ours.items() if name not in names}
        changed = {name: theirs[name] for name in names if name in theirs}
        days = [trial.cell.as_of for trial in (base, target)]
        return replace(
            base.cell,
            label=f"{base.cell.label} with {_describe(names, changed)}" if names else base.cell.label,
            requirements=(*self._asked(base), *(name for name in kept | changed)),
            limits=tuple(f"{name}=={version}" for name, version in changed.items()),
            preferences=tuple(f"{name}=={version}" for name, version in (theirs | kept | changed).items()),
            python=(target if "python" in names else base).cell.python,
            as_of=max(filter(None, days)) if all(days) else None,
            complete=False,
            repairs=(),
        )

    def _asked(self, trial: Trial) -> tuple[str, ...]:
        """The script's requirements; a saved environment's pins would leave nothing to vary."""
        if trial.cell.builds or trial.cell.as_of:
            return trial.repro.requirements
        return tuple(Requirement(each).name for each in trial.repro.requirements if each in trial.cell.requirements)

    def _free_pins(self, trial: Trial) -> dict[str, str]:
        pins = _lock(trial).pins.items()
        return {
            name: pin.version for name, pin in pins if not (pin.wheel or pin.url or self._is_built(name, trial.cell))
        }


def _lock(trial: Trial) -> Lock:
    assert trial.lock, "only trials that ran are compared"
    return trial.lock


def _listed(changes: dict[str, tuple[str | None, str | None]]) -> list[str]:
    return [f"{name} {old or 'absent'} -> {new or 'absent'}" for name, (old, new) in changes.items()]


def _describe(names: list[str], changed: dict[str, str]) -> str:
    if len(names) > 2:
        return f"{len(names)} changes"
    return ", ".join(f"{name} {changed[name]}" if name in changed else f"{name} left free" for name in names)


def _how_checked(build_suffices: bool | None, world_suffices: bool | None, forced: Iterable[str]) -> str:
    facts = ["the newer build does the same in the older one's environment"] if build_suffices else []
    facts += ["the newer environment alone changes nothing"] if world_suffices is False else []
    sentence = f"Cross-checked: {', and '.join(facts)}."
    return f"{sentence} Its own requirements also move {', '.join(forced)}." if forced else sentence
