"""Puts questions about a generated history to the real commands, and holds their answers against its truth."""

import random
from dataclasses import dataclass, field, replace
from itertools import groupby

import firstbad
from claims import false_claims_in
from histories import BUG, GOOD, TWIN, UNKNOWN, Release
from users import edges


@dataclass
class Audit:
    seed: int
    false_claims: list[str] = field(default_factory=list)
    is_exact: bool = False
    has_every_stretch: bool = False
    hides_a_pass: bool = False  # among builds that the finding says were not run
    summary: str = ""
    kind: str = ""  # the twist of its history, and how it was asked

    def claim(self, holds, what):
        if not holds:
            self.false_claims.append(what)


def audit(user, history):
    """A bisection; then a confirmation, a diff or a triage. Some are quick, and some run out of time."""
    chance, result = random.Random(f"questions {history.seed}"), Audit(history.seed)
    script = user.script(history.script(), [history.package], name=f"h{history.seed}/repro.py")
    script.with_name("table.csv").write_text("a,b\n")
    asked, bug = _question(chance, history)
    effort = _effort(chance)
    flaky = {"flaky": True, "network": True} if history.twist == "flaky" else {}
    finding = firstbad.bisect(script, user.options(jobs=1, **asked | effort | flaky))
    result.summary, result.kind = f"{asked} {finding.summary}", " ".join([history.twist, *effort]).strip()
    _check_bisection(result, history, finding, bug, asked.get("bad"))
    if history.plot.expect and history.having(BUG) and (history.twist or chance.random() < 0.7):
        _check_triage(result, history, user, script, chance)
    elif _failing(history) and history.plot.twin and chance.random() < 0.5:
        _check_confirmation(result, history, user, script, chance)
    else:
        _check_diff(result, history, user, script, chance)
    if history.twist:
        _check_confirmation(result, history, user, script, chance, **flaky)
    return result


def _effort(chance):
    limit = {"time_limit": chance.uniform(0.5, 6)}
    return chance.choice([{}, {}, {"quick": True}, {"quick": True}, limit, {"quick": True, **limit}])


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
    shown = finding.last_bad or finding.first_bad
    if not shown:
        result.is_exact = result.has_every_stretch = bug is None
        return
    if not bad and "'undeclared'" in str(finding.signature):
        history, bug = history.about_its_forgotten_dependency(), None
    if not bad and f"'h{history.seed}'" in str(finding.signature):
        result.claim(not _was_seen_to_break(history, finding), "the removal is the bug")
        history, bug = history.about_its_removal(), None
    if not bad and "deprecated. Use `wait" in str(finding.signature):
        history, bug = history.about_its_rename(), None
    # With no bug named, the finding says which it took. Taking another real one is inexact, but not false.
    truths, misleading = history.truths, history.misleading()
    taken = BUG if shown in misleading else truths[shown]
    if history.twist == "flaky" and taken == TWIN:  # a release with only the flaky bug is good as to the steady one
        history = replace(history, releases=[Release(GOOD) if each.truth == BUG else each for each in history.releases])
        truths, bug = history.truths, None
    result.claim(taken in (BUG, TWIN), f"{shown} has a bug")
    result.claim(not bad or taken == (bug or TWIN), f"{shown} has the bug of {bad}")
    for step in finding.stages[0].steps:
        may_be_luck = history.twist == "flaky" and step.verdict == "good" and step.build not in edges(finding)
        if step.verdict in ("good", "bad") and not may_be_luck and step.build not in misleading:
            wanted = GOOD if step.verdict == "good" else taken
            result.claim(truths[step.build] == wanted, f"{step.build} is {step.verdict}")
    for stretch in (finding, *finding.stretches):
        _check_edges(result, history, stretch, taken)
    _check_words(result, history, finding, taken)
    if finding.cause:
        result.claim(finding.cause.kind == "package", f"the cause is {finding.cause.kind}")
    if taken == bug:
        true = list(_true_stretches(history, bug))
        due = next(keys for run, keys in reversed(true) if not bad or bad in run)
        sure = [each for each in (finding, *finding.stretches) if not each.doubtful]
        found, real = set(map(edges, sure)), {keys for _, keys in true}
        result.is_exact, result.has_every_stretch = due in found and found <= real, found == real


def _was_seen_to_break(history, finding):
    """Whether a release that has the script's module was seen to fail after one that passed."""
    truths = [history.truths[step.build] for step in finding.stages[0].steps if step.verdict]
    return GOOD in truths and BUG in truths[truths.index(GOOD) :] and finding.complete


def _check_edges(result, history, stretch, bug):
    last_good, first_bad, last_bad, first_fixed = edges(stretch)
    for version in filter(None, [first_bad, last_bad]):
        is_doubted = version in history.misleading() and getattr(stretch, "doubtful", False)
        result.claim(history.truths[version] == bug or is_doubted, f"the ends of {edges(stretch)} are bad")
    for version in filter(None, [last_good, first_fixed]):
        result.claim(history.truths[version] == GOOD, f"the good sides of {edges(stretch)}")
    if first_bad and last_bad:
        inside = history.versions[history.versions.index(first_bad) : history.versions.index(last_bad)]
        result.hides_a_pass |= any(history.truths[each] == GOOD for each in inside if each not in history.misleading())


def _check_words(result, history, finding, bug):
    """The headline, and the comment down to its folded parts."""
    ran = {run.build for run in finding.runs}
    comment = firstbad.render(finding).partition("<details>")[0].replace("\\", "")
    result.false_claims += false_claims_in(f"{finding.summary}\n{comment}", history, bug, ran)


def _check_triage(result, history, user, script, chance):
    reported, truths = chance.choice(history.having(BUG)), history.truths
    options = {"jobs": 1, "network": history.twist == "flaky", "package": history.package}
    is_reworded = history.releases[history.versions.index(reported)].is_reworded
    when = "This is intermittent." if history.twist == "flaky" else ""
    report = script.with_name("report.md")
    report.write_text(
        f"# It fails\n\n{history.package} version: {reported}\n\n```python\n{history.script(with_data=False)}```\n\n"
        f"{when}\n\n```\n{history.plot.error(is_reworded)}\n```\n"
    )
    effort = _effort(chance)
    finding = firstbad.triage([report], user.options(**options | effort))
    [issue], newest = finding.issues, truths[history.versions[-1]]
    result.kind += " triage"
    result.summary += f" | triage of {reported} {effort}: {issue.status}. {issue.summary}"
    is_true = {"fixed": newest != BUG, "regression": newest == BUG, "still-broken": newest == BUG, "inconclusive": True}
    result.claim(is_true.get(issue.status), f"its status is {issue.status}")
    result.claim(not issue.passes_on or truths[issue.passes_on] == GOOD, f"it passes on {issue.passes_on}")
    if issue.status != "inconclusive":
        _check_edges(result, history, issue, BUG)
    _check_words(result, history, finding, BUG)


def _check_confirmation(result, history, user, script, chance, **more):
    truths, bad = history.truths, chance.choice(_failing(history))
    on = chance.choice([version for version in history.versions if version != bad])
    finding = firstbad.confirm(script, on, user.options(jobs=1, bad=bad, **more))
    status = finding.status
    result.false_claims += false_claims_in(
        firstbad.render(finding).replace("\\", ""), history, truths[bad], {bad, on}, only_advice=True
    )
    allowed = {GOOD: "fixed", truths[bad]: "not-fixed"}.get(truths[on])
    if history.twist == "flaky" and (truths[bad], truths[on]) == (TWIN, BUG):
        allowed = "fixed"  # the steady bug is really gone there, and the flaky one lets most runs pass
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
