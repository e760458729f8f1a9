"""Puts questions about a generated history to the real commands, and holds their answers against its truth."""

import random
from dataclasses import dataclass, field
from itertools import groupby

import firstbad
from histories import BUG, GOOD, TWIN, UNKNOWN
from users import edges


@dataclass
class Audit:
    seed: int
    false_claims: list[str] = field(default_factory=list)
    is_exact: bool = False
    has_every_stretch: bool = False
    hides_a_pass: bool = False  # among builds that the finding says were not run
    summary: str = ""

    def claim(self, holds, what):
        if not holds:
            self.false_claims.append(what)


def audit(user, history):
    """A bisection, and then a confirmation or a diff."""
    chance, result = random.Random(f"questions {history.seed}"), Audit(history.seed)
    script = user.script(history.script(), [history.package], name=f"h{history.seed}/repro.py")
    script.with_name("table.csv").write_text("a,b\n")
    asked, bug = _question(chance, history)
    finding = firstbad.bisect(script, user.options(jobs=1, **asked))
    result.summary = f"{asked} {finding.summary}"
    _check_bisection(result, history, finding, bug, asked.get("bad"))
    if _failing(history) and history.plot.twin and chance.random() < 0.5:
        _check_confirmation(result, history, user, script, chance)
    else:
        _check_diff(result, history, user, script, chance)
    return result


def _failing(history):
    """An error that only ends a thread is the bug once it is known, but nobody would start from it."""
    releases = dict(zip(history.versions, history.releases, strict=True))
    return [version for version in history.having(BUG, TWIN) if not history.only_ends_a_thread(releases[version])]


def _question(chance, history):
    """The options, and the bug that they ask about by rule 3 of the docs."""
    failing, truths = _failing(history), history.truths
    if not failing:
        return {}, None
    if not history.plot.twin:
        bad, good = chance.choice(failing), history.having(GOOD)
        return ({"bad": bad, "good": chance.choice(good)}, BUG) if good else ({}, None)
    way = chance.choice(["bad", "expect", "bare"])
    if way == "bad":
        bad = chance.choice(failing)
        return {"bad": bad}, truths[bad]
    if way == "expect" and history.plot.expect and history.having(BUG):
        return {"expect": history.plot.expect}, BUG
    return {}, truths[failing[-1]]


def _true_stretches(history, bug):
    """The four edges of each, as a finding gives them."""
    judged = [(version, truth) for version, truth in history.truths.items() if truth in (bug, GOOD)]
    runs = [[version for version, _ in run] for _, run in groupby(judged, key=lambda pair: pair[1])]
    for before, run, after in zip([[None], *runs], runs, [*runs[1:], [None]], strict=False):
        if history.truths[run[0]] == bug:
            yield run, (before[-1], None if run[0] == history.versions[0] else run[0], run[-1], after[0])


def _check_bisection(result, history, finding, bug, bad):
    if finding.exit_status != 0:
        result.is_exact = result.has_every_stretch = bug is None
        return
    if not bad and "'undeclared'" in str(finding.signature):
        history, bug = history.about_its_forgotten_dependency(), None
    truths = history.truths
    # With no bug named, the finding says which it took. Taking another real one is inexact, but not false.
    taken = truths[finding.last_bad]
    result.claim(taken in (BUG, TWIN), f"{finding.last_bad} has a bug")
    result.claim(taken == bug or not bad, f"{finding.last_bad} has the bug of {bad}")
    for step in finding.stages[0].steps:
        if step.verdict in ("good", "bad"):
            wanted = GOOD if step.verdict == "good" else taken
            result.claim(truths[step.build] == wanted, f"{step.build} is {step.verdict}")
    ran, says_so = {run.build for run in finding.runs}, any(each.run < each.builds for each in finding.stretches)
    for stretch in (finding, *finding.stretches):
        _check_edges(result, history, stretch, taken, ran, says_so)
    if finding.cause:
        result.claim(finding.cause.kind == "package", f"the cause is {finding.cause.kind}")
    if taken == bug:
        true = list(_true_stretches(history, bug))
        due = next(keys for run, keys in reversed(true) if not bad or bad in run)
        found, real = {edges(each) for each in (finding, *finding.stretches)}, {keys for _, keys in true}
        result.is_exact, result.has_every_stretch = due in found and found <= real, found == real


def _series(version):
    return tuple(version.split(".")[:2])


def _check_edges(result, history, stretch, bug, ran, says_so):
    versions, truths = history.versions, list(history.truths.values())
    last_good, first_bad, last_bad, first_fixed = (each and versions.index(each) for each in edges(stretch))
    first_bad = first_bad or 0
    result.claim(truths[first_bad] == truths[last_bad] == bug, f"the ends of {edges(stretch)} are bad")
    # A stretch says how much of it was run, and stands for one run in each minor series.
    inside = range(first_bad, last_bad)
    hidden = [versions[number] for number in inside if truths[number] == GOOD]
    sampled = {_series(build) for build in ran}
    is_disclosed = all(version not in ran and _series(version) in sampled for version in hidden) and says_so
    result.claim(not hidden or is_disclosed, f"none is good within {edges(stretch)}")
    result.hides_a_pass |= bool(hidden)
    sides = (last_good, versions[:first_bad], "that was run"), (first_fixed, versions[last_bad:], "no fix was seen")
    for good, beyond, caveat in sides:
        passing = [] if good is not None else [version for version in beyond if history.truths[version] == GOOD]
        result.claim(good is None or truths[good] == GOOD, f"the good sides of {edges(stretch)}")
        result.claim(not passing or caveat in result.summary, f"none is good beyond {edges(stretch)}")
        result.hides_a_pass |= bool(passing)


def _check_confirmation(result, history, user, script, chance):
    truths, bad = history.truths, chance.choice(_failing(history))
    on = chance.choice([version for version in history.versions if version != bad])
    status = firstbad.confirm(script, on, user.options(jobs=1, bad=bad)).status
    allowed = {GOOD: "fixed", truths[bad]: "not-fixed"}.get(truths[on])
    result.claim(status in (allowed, "inconclusive"), f"the bug of {bad} is {status} on {on}")


def _check_diff(result, history, user, script, chance):
    candidates = [version for version in history.versions if history.truths[version] != UNKNOWN]
    left, right = chance.sample(candidates, 2)
    same = firstbad.diff(script, left, right, user.options(jobs=1)).same
    truths = {history.truths[left], history.truths[right]}
    if len(truths) == 2:
        result.claim(same is not True, f"{left} and {right} are the same")
    elif truths == {GOOD}:
        result.claim(same is not False, f"{left} and {right} differ")
