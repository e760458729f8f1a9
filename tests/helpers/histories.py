"""Seeded package histories whose truth is known, because it is built in.

One package carries several histories, each in a module of its own, so that they share their environments.
"""

import random
from collections import Counter
from dataclasses import dataclass, field, replace

import plots
from indexes import Reply
from plots import NOISES, OBSTACLES, PLOTS, REMOVED, REPAIRABLE, TOO_OLD, Plot

GOOD, BUG, TWIN, UNKNOWN = "good", "bug", "twin", "unknown"
FAILURE_RATE = 0.4  # of a flaky bug


@dataclass
class Release:
    truth: str = GOOD  # TWIN is a second bug, which looks like the first
    obstacle: str = ""  # why the truth is UNKNOWN
    repairable: str = ""  # a fault of set-up, behind which the truth lies
    is_reworded: bool = False
    port: str = ""  # "harmless" or "misleading", for a release that has renamed a keyword of the script's


@dataclass
class History:
    seed: int
    package: str
    versions: list[str]
    plot: Plot
    noise: str
    reads_data: bool
    releases: list[Release] = field(default_factory=list)
    twist: str = ""  # "flaky", "removal" or "port"

    @property
    def truths(self):
        return {version: release.truth for version, release in zip(self.versions, self.releases, strict=True)}

    def having(self, *truths):
        return [version for version, truth in self.truths.items() if truth in truths]

    def only_ends_a_thread(self, release):
        return release.truth == BUG and release.is_reworded and "threading" in self.plot.reworded

    def about_its_forgotten_dependency(self):
        """The truth for a finding that takes that for the bug, as it is one too."""

        def truth(release):
            if release.repairable == "undeclared":
                return BUG
            if release.truth != BUG:
                return release.truth
            return GOOD if self.only_ends_a_thread(release) else TWIN

        return replace(self, releases=[replace(release, truth=truth(release)) for release in self.releases])

    def about_its_removal(self):
        """The truth for a finding that takes the removal of the script's module for the bug."""
        return self._about(lambda release: release.obstacle == REMOVED)

    def about_its_rename(self):
        return self._about(lambda release: release.port and release.truth != UNKNOWN)

    def _about(self, has_it):
        truths = (BUG if has_it(each) else TWIN if each.truth == BUG else each.truth for each in self.releases)
        return replace(self, releases=[Release(truth) for truth in truths])

    def misleading(self):
        """The releases that are good, and on which the ported script fails as if it had the bug."""
        return [
            version for version, each in zip(self.versions, self.releases, strict=True) if each.port == "misleading"
        ]

    def module(self, number, server):
        release = self.releases[number]
        if release.obstacle == TOO_OLD:
            return ""
        before = OBSTACLES.get(release.obstacle) or REPAIRABLE.get(release.repairable) or "pass"
        bug = self.plot.reworded if release.is_reworded else self.plot.bug
        body = {BUG: bug, TWIN: self.plot.twin}.get(release.truth, self.plot.good)
        if self.twist == "flaky" and release.truth == BUG:
            body = self.plot.good + plots.FLAKY.format(bug=bug, url=f"{server}/dice/{self.seed}/{number}")
        if self.twist == "port":
            body += "\n" + (plots.AFTER_PORT if release.port else plots.BEFORE_PORT)
            body += plots.MISLEADING_PORT.format(bug=bug) if release.port == "misleading" else ""
        return f"def prepare():\n    {before}\n\n{body}\n"

    def script(self, with_data=True):
        data = "open('table.csv').read()\n" if self.reads_data and with_data else ""
        imports = f"import {self.package}\nfrom {self.package} import h{self.seed} as lib\n"
        calls = "lib.prepare()\n" + (f"{plots.PORTED_CALL}\n" if self.twist == "port" else "")
        return f"{imports}{data}{self.noise.format(package=self.package)}\n{calls}{self.plot.script}\n"


def publish(index, seeds):
    """Puts one package on the index, and gives its history for each seed."""
    chance, package = random.Random(f"package {seeds[0]}"), f"saga{seeds[0]}"
    versions = _versions(chance)
    gaps = {number for _ in range(chance.randint(0, 2)) for number in _stretch(chance, len(versions), longest=2)}
    histories = [_history(seed, package, versions, gaps) for seed in seeds]
    for number, version in enumerate(versions):
        present = [each for each in histories if each.releases[number].obstacle != REMOVED]
        files = {f"{package}/h{each.seed}.py": each.module(number, index.base) for each in present}
        files[f"{package}/__init__.py"] = f"__version__ = {version!r}\n"
        requires = ["no-such-package"] if number in gaps else []
        index.publish(package, version, files=files, day=3 * number, requires=requires)
    for name in {"undeclared", "optional"} - set(index.projects):
        index.publish(name, "1.0")
    index.fault = _dice()
    return histories


def _dice():
    """The server's answers to a flaky release, which are seeded by the release and the number of the call."""
    calls = Counter()

    def answer(path, reply):
        if not path.startswith("/dice/"):
            return reply
        calls[path] += 1
        return Reply(200, b"%d" % (random.Random(f"{path} {calls[path]}").random() < FAILURE_RATE))

    return answer


def _versions(chance):
    versions, minor, patch = [], 0, 0
    for _ in range(chance.randint(8, 24)):
        versions.append(f"1.{minor}.{patch}" if patch else f"1.{minor}")
        minor, patch = (minor, patch + 1) if chance.random() < 0.4 else (minor + 1, 0)
    return versions


def _stretch(chance, count, longest):
    start = chance.randrange(count)
    return range(start, min(count, start + chance.randint(1, longest)))


def _history(seed, package, versions, gaps):
    chance, count = random.Random(seed), len(versions)
    history = History(seed, package, versions, chance.choice(PLOTS), chance.choice(NOISES), chance.random() < 0.25)
    releases = history.releases = [Release() for _ in versions]
    is_healthy = chance.random() < 0.1
    if not is_healthy:
        _add_bugs(chance, releases, has_twin=bool(history.plot.twin))
    if chance.random() < 0.3:
        # Where nothing else fails, a dependency that was forgotten is the bug.
        repairable = "optional" if is_healthy or not history.plot.twin else chance.choice(sorted(REPAIRABLE))
        for number in _stretch(chance, count, longest=4):
            releases[number].repairable = repairable
    blocked = dict.fromkeys(gaps, "uninstallable")
    if chance.random() < 0.3:
        blocked |= dict.fromkeys(_stretch(chance, count, longest=2), chance.choice(sorted(OBSTACLES)))
    if chance.random() < 0.25:
        blocked |= dict.fromkeys(range(chance.randint(1, 3)), TOO_OLD)
    for number, obstacle in blocked.items():
        releases[number] = Release(UNKNOWN, obstacle)
    if not history.having(BUG, TWIN):
        for release in releases:
            release.repairable = release.repairable and "optional"
    if history.having(BUG) and history.plot.expect:
        _add_twist(random.Random(f"twist {seed}"), history)
    return history


def _add_twist(chance, history):
    releases, first_bug = history.releases, history.versions.index(history.having(BUG)[0])
    later = range(first_bug + 1, len(releases))
    history.twist = chance.choice(["", "flaky", "removal", "port"] if later else ["", "flaky"])
    if history.twist == "removal":
        start = chance.choice(later)
        releases[start:] = [Release(UNKNOWN, REMOVED) for _ in releases[start:]]
    if history.twist == "port":
        start = chance.choice(later)
        is_misleading = releases[start - 1].truth == GOOD and chance.random() < 0.7
        for release in releases[start:]:
            release.port = "misleading" if is_misleading else "harmless"
            release.truth = GOOD if is_misleading and release.truth != UNKNOWN else release.truth


def _add_bugs(chance, releases, has_twin):
    count = len(releases)
    # Two edges make a bug that is fixed, three one that comes back, and so on.
    edges = sorted(chance.sample(range(count), chance.choice([1, 1, 2, 2, 2, 3, 3, 4])))
    reworded_from = chance.randrange(count) if chance.random() < 0.5 else count
    for number, release in enumerate(releases):
        if sum(edge <= number for edge in edges) % 2:
            release.truth, release.is_reworded = BUG, number >= reworded_from
    if has_twin and chance.random() < 0.6:
        # Beside an edge is where mistaking it for the bug would do harm.
        start = max(0, chance.choice(edges) - chance.randint(0, 3))
        for release in releases[start : start + chance.randint(1, 3)]:
            release.truth = TWIN
