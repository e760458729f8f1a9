"""Puts a bisection's bug and answer into words, claiming nothing about releases that were not run."""

import textwrap
from collections.abc import Iterator, Sequence

from firstbad.analysis.blame import describe_cause
from firstbad.analysis.criterion_text import describe_contrast, describe_match, quoted
from firstbad.analysis.port_checks import describe_absence, mention_reporter_version
from firstbad.analysis.scope import Scope
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.edges import StageEdge, absence_beyond, both_edges, failure_beyond
from firstbad.commands.bisect.finding import BisectFinding
from firstbad.commands.bisect.reported import merely_changes
from firstbad.commands.bisect.search import SearchResult
from firstbad.judging.criterion import BugCriterion, ChosenBy
from firstbad.judging.symptoms import CrashBug, FailureInPlaceOfOutput, WrongOutputBug
from firstbad.model.build import Build
from firstbad.model.options import Settings
from firstbad.search.edges import NEWER, OLDER, Edge, Stretch

_CHOSEN: dict[ChosenBy, str] = {
    "open": "",
    "stated": "any failure",
    "bad failure": "the failure on --bad {build}",
    "bad output": "what --bad {build} prints",
    "newest failure": "the failure of the newest build, {build}",
    "hidden failure": "the failure of the newest build, {build}, before its repair",
    "fixed failure": "the most recent failure that a later build fixed, seen on {build}",
    "failure before removal": "the failure on {build}, since the newest build only lacks a name that the script uses",
    "seen failure": "a failure seen on {build}",
    "changed output": "the change of output between the ends",
    "changed value": "a change in {watched}",
    "shifted metric": "a shift in {metric}",
    "departure": "a difference from the good environment",
}
_FAILURE_LENGTH = 120
_DOUBTS = {
    "first_bad": "the break is doubtful, as the port changes there too",
    "first_fixed": "the fix is doubtful, as the port changes there too",
}


def headline(
    finding: BisectFinding,
    stage: Stage,
    found: SearchResult,
    introduced: StageEdge,
    fixed: StageEdge,
    scope: Scope,
    mention_newest: bool,
) -> str:
    """Return the bisection's answer as one sentence.

    `stage` holds the releases. `introduced` and `fixed` may lie among nightlies or commits. With `mention_newest`, the
    sentence says so if the newest release was not run.
    """
    if merely_changes(fixed) or merely_changes(introduced):
        span = _bad_span(introduced, fixed, stage, found.stretch)
        edges = _describe_changed_output(introduced, fixed, span, finding.backports)
    else:
        edges = describe_edges(stage, found, introduced, fixed, scope)
    values = _output_clauses(finding, fixed) if stage.criterion.rule == "described" else _measurement_clauses(finding)
    arrival = [describe_absence(absence)] if (absence := absence_beyond(introduced, OLDER)) else []
    doubts = [_DOUBTS[key] for key in finding.doubtful]
    doubts += _rarer_failure_clauses(stage, found.stretch) if found.is_flaky else []
    is_fixed = found.stretches[-1].fixed.good is not None
    newest = list(_newest_release_clause(stage, scope, mention_newest)) if is_fixed else []
    sentence = "; ".join([edges, *arrival, *doubts, *_other_stretch_clauses(finding, stage, found), *values, *newest])
    return mention_reporter_version(_with_cause(finding, sentence, introduced.is_closed), finding.decided_by)


def describe_edges(stage: Stage, found: SearchResult, introduced: StageEdge, fixed: StageEdge, scope: Scope) -> str:
    """Say where the bug starts and ends, such as "x is good in 1.0, bad from 1.1 to 1.3, fixed in 1.4"."""
    backports = [stage.builds[index].label for index in found.stretch.backports]
    sentence = _opening(introduced, fixed, stage, found) + _closing(fixed, scope.is_current, backports)
    return "; ".join([sentence, *_gap_clause(introduced, fixed)])


def _gap_clause(introduced: StageEdge | None, fixed: StageEdge | None) -> list[str]:
    """Return a clause about the edges that lie among builds which cannot be judged, if there are any."""
    gaps = [
        f"it {verb} somewhere in {stage_edge.untested[0].short_label} to {_name(stage_edge.newer.build)}"
        for verb, stage_edge in (("broke", introduced), ("was fixed", fixed))
        if stage_edge and stage_edge.untested
    ]
    return [" and ".join(gaps)] if gaps else []


def describe_edges_so_far(
    stage: Stage,
    seen_at: int,
    introduced: StageEdge | None,
    fixed: StageEdge | None,
    doubtful: Sequence[str],
    scope: Scope | None,
) -> str:
    """Say what a search had found when it was stopped. An edge that it had not settled is None.

    Given no `scope`, it says nothing of the newest release.
    """
    first_good = min((index for index in stage.indexes_with("good") if index > seen_at), default=len(stage))
    last_so_far = max([seen_at, *(index for index in stage.indexes_with("bad") if index < first_good)])
    first = introduced.bad if introduced else stage.builds[seen_at]
    last = fixed.bad if fixed else stage.builds[last_so_far]
    parts = [f"the bug shows in {first.package} {_name(first)}" + (f" and {_name(last)}" if first != last else "")]
    if introduced and introduced.good:
        parts.append(f"not in {_name(introduced.good)}")
    if fixed and fixed.good:
        parts.append(f"and it {'changed' if merely_changes(fixed) else 'is fixed'} in {_name(fixed.good)}")
    clauses = [", ".join(parts), *_gap_clause(introduced, fixed), *(_DOUBTS[key] for key in doubtful)]
    unsettled = [what for what, edge in (("where it came", introduced), ("whether it went", fixed)) if not edge]
    if unsettled:
        other = "" if fixed else _other_failure(StageEdge(stage, Edge(last_so_far, None)))
        clauses.append(f"{' and '.join(unsettled)} is not known{other}")
    if fixed and (latest := stage.indexes_with("bad")[-1]) > fixed.edge.bad:
        is_same_script = stage.run(latest).spec.script.text == stage.run(fixed.edge.bad).spec.script.text
        name = _name(stage.builds[latest])
        clauses.append(f"it shows again in {name}" if is_same_script else f"a port of the script fails in {name}")
    elif fixed and scope:
        clauses += _newest_release_clause(stage, scope, mention_not_run=True)
    return "; ".join(clauses)


def describe_criterion(criterion: BugCriterion, settings: Settings) -> str:
    """Say which bug was chosen and why, in the words that follow "Chosen as" in a finding."""
    if criterion.rule == "stated" and settings.expect:
        return f"whatever matches --expect {settings.expect!r}"
    if criterion.rule == "described":
        return describe_match(criterion, settings)
    build = criterion.shown_by.build.label if criterion.shown_by else ""
    chosen = _CHOSEN[criterion.rule].format(build=build, watched=", ".join(settings.watch), metric=settings.metric)
    return f"{chosen} ({describe_contrast(criterion.output_change)})" if criterion.output_change else chosen


def _with_cause(finding: BisectFinding, sentence: str, has_break: bool) -> str:
    """Finish the sentence, starting it with the cause if that is not the package under test alone."""
    cause = finding.cause
    if not cause or cause.kind == "package":
        return f"{sentence}."
    if not sentence.startswith(finding.package):
        sentence = sentence[0].lower() + sentence[1:]
    start = "The cause is" if has_break else "The fix comes from"
    if cause.kind == "interaction":
        return f"{start} an interaction with {describe_cause(cause)}: {sentence}."
    return f"{start} {describe_cause(cause)}, not {finding.package}: {sentence}."


def _newest_release_clause(stage: Stage, scope: Scope, mention_not_run: bool) -> Iterator[str]:
    """Yield a clause if the newest release was not run or could not be judged, to qualify a claim of a fix."""
    last = stage.by_build[-1]
    if not scope.is_current or not last.runs:
        if mention_not_run and scope.newest:
            yield f"the newest release, {scope.newest.label}, was not run"
        elif mention_not_run:
            yield f"nothing after {stage.builds[max(stage.tested())].short_label} was run"
    elif all(stage.criterion.verdict(run) == "unknown" for run in last.runs):
        kind = "build" if last.build.is_nightly else "release"
        why = f", as {describe_absence(last.absence)}" if last.absence else ""
        yield f"the newest {kind}, {last.build.short_label}, cannot be judged{why}"


def _other_stretch_clauses(finding: BisectFinding, stage: Stage, found: SearchResult) -> Iterator[str]:
    """Yield clauses about other rows of builds that have the same bug, before the main one and after it."""

    def describe(place: int) -> str:
        stretch = found.stretches[place]
        span = _bad_span(*both_edges(stage, stretch), stage, stretch)
        is_doubtful = bool(finding.stretches[place].doubtful)
        return f"{span} (which is doubtful, as the port changes there too)" if is_doubtful else span

    main = found.stretches.index(found.stretch)
    if earlier := range(main):
        yield f"it was also bad {' and '.join(map(describe, earlier))}"
    if later := range(main + 1, len(found.stretches)):
        start = "it may have come back" if "first_bad" in finding.stretches[later[0]].doubtful else "it came back"
        yield f"{start} {' and '.join(map(describe, later))}"


def _bad_span(introduced: StageEdge, fixed: StageEdge, stage: Stage, stretch: Stretch) -> str:
    """Say which builds are bad, such as "from 1.2 to 1.9 (of these 8, 3 were not run)"."""
    first, last = _name(introduced.bad), _name(fixed.bad)
    if first == last:
        return f"in {first}"
    size, unseen = len(stretch.span()), _not_seen_to_be_bad(stage, stretch)
    if unseen == {"not run": size - 2}:
        return f"in {first} and {last} (the {_were(size - 2, 'between them')} not run)"
    exceptions = " and ".join(f"{_were(number)} {what}" for what, number in unseen.items())
    return f"from {first} to {last}" + (f" (of these {size}, {exceptions})" if unseen else "")


def _not_seen_to_be_bad(stage: Stage, stretch: Stretch) -> dict[str, int]:
    """Count the builds of a stretch that did not show the bug, by the reason."""
    counts = {"not run": 0, "not judged": 0, "run without showing the bug": 0}
    for build_runs in (stage.by_build[index] for index in stretch.span()):
        verdicts = {stage.criterion.verdict(run) for run in build_runs.runs}
        if not verdicts:
            counts["not run"] += 1
        elif verdicts == {"unknown"}:
            counts["not judged"] += 1
        elif "bad" not in verdicts:
            counts["run without showing the bug"] += 1
    return {reason: number for reason, number in counts.items() if number}


def _were(number: int, where: str = "") -> str:
    """Return words such as "1 was" or "3 between them were"."""
    return " ".join(filter(None, [str(number), where, "was" if number == 1 else "were"]))


def _describe_changed_output(introduced: StageEdge, fixed: StageEdge, span: str, backports: Sequence[str]) -> str:
    """Say where an output changes, without calling either side good, since the right output is not known."""
    criterion = introduced.stage.criterion
    if isinstance(criterion.bug, FailureInPlaceOfOutput):
        does, other = "fails as reported", "gives another result"
    else:
        is_reported = isinstance(criterion.bug, WrongOutputBug) and not criterion.bug.is_a_guess
        does, other = "gives the reported output" if is_reported else "gives the same output", "another"
    sentence = f"{introduced.bad.package} {does} {span}"
    if introduced.good:
        sentence += f", and {other} in {_name(introduced.good)}"
    if not fixed.good:
        later = "no later release was seen to differ" if _is_bad_to_the_end(fixed) else "later builds cannot be judged"
        return f"{sentence}; {later}"
    backported = f" (and in {', '.join(backports)})" if backports else ""
    what = "that changed" if merely_changes(fixed) else "it is fixed"
    return f"{sentence}; {what} in {_name(fixed.good)}{backported}"


def _output_clauses(finding: BisectFinding, fixed: StageEdge) -> Iterator[str]:
    """Yield clauses about what the script prints on each side of an edge, and about flakiness."""
    bug = fixed.stage.criterion.bug
    if isinstance(bug, FailureInPlaceOfOutput) and merely_changes(fixed):
        printed = bug.new_output(fixed.newer.first.outcome)
        yield f"{_name(fixed.newer.build)} prints {quoted(printed)}, and the report expects {quoted(bug.expected)}"
    if isinstance(bug, CrashBug) and fixed.good and bug.raises_instead(fixed.newer.first.outcome):
        yield f"{_name(fixed.good)} raises {fixed.newer.first.failure.type} in place of the crash"
    at_the_fix = [place for place, each in enumerate(finding.changes) if each.after == finding.first_fixed]
    for change in finding.changes[next(iter(at_the_fix), -1) :]:
        before, after = quoted(change.differences[-1].left), quoted(change.differences[-1].right)
        if before != after:  # or they differ only beyond what fits
            yield f"{change.after} prints {after} in place of {before}"
    yield from _flakiness_clause(finding)


def _opening(introduced: StageEdge, fixed: StageEdge, stage: Stage, found: SearchResult) -> str:
    """Return the first part of the headline: the last good build, if there is one, and the bad builds."""
    package, bad = introduced.bad.package, f"bad {_bad_span(introduced, fixed, stage, found.stretch)}"
    if introduced.good:
        only = (
            " only"
            if _name(introduced.bad) == _name(fixed.bad) and not (found.others or _is_bad_to_the_end(fixed))
            else ""
        )
        return f"{package} is good in {_name(introduced.good)}, {bad}{only}"
    earlier = introduced.stage.by_build[: introduced.edge.bad]
    if any(build_runs.runs and build_runs.first.passed for build_runs in earlier):  # as with an output of a third kind
        return f"No earlier release was seen to be good, though some run to the end: {package} is {bad}"
    if not all(build_runs.runs for build_runs in earlier):
        return f"No earlier release that was run passes: {package} is {bad}"
    if _not_seen_to_be_bad(stage, found.stretch).keys() - {"not judged"}:
        return f"It was never seen to work{' before the fix' if fixed.good else ''}: {package} is {bad}"
    never = "Until the fix it never worked" if fixed.good else "It never worked"
    return f"{never}{', as no earlier release passes' if earlier else ' in this range'}: {package} is {bad}"


def _closing(fixed: StageEdge, is_current: bool, backports: Sequence[str]) -> str:
    """Return the last part of the headline: where the bug was fixed, or why no fix was seen."""
    if fixed.good:
        backported = f" (backported to {', '.join(backports)})" if backports else ""
        return f", fixed in {_name(fixed.good)}{backported}"
    if _is_bad_to_the_end(fixed) and is_current:
        return ", and not fixed"
    if _is_bad_to_the_end(fixed):
        return f"; it is still bad in {fixed.bad.short_label}, where the range ends"
    if absence := absence_beyond(fixed, NEWER):
        return f"; no fix was seen, and {describe_absence(absence)}"
    return f"; no fix was seen, as later builds cannot be judged{_other_failure(fixed)}"


def _other_failure(fixed: StageEdge) -> str:
    """Say in parentheses how a build after the last bad one fails, if one fails in another way."""
    if not (other := failure_beyond(fixed)):
        return ""
    error = fixed.stage.criterion.other_error_in(other) if other.passed else other.failure
    brief = textwrap.shorten(str(error), _FAILURE_LENGTH, placeholder=" ...")
    return f" ({other.build.short_label} fails in another way, with {brief})"


def _is_bad_to_the_end(fixed: StageEdge) -> bool:
    """Whether the last bad build is the newest in the range."""
    return fixed.edge.bad == fixed.stage.newest


def _measurement_clauses(finding: BisectFinding) -> Iterator[str]:
    """Yield clauses about the size of a metric's shift, the changes of a watched value, and flakiness."""
    if effect := finding.effect:
        size = f"{effect.size:.2f} times" if effect.scale == "ratio" else f"by {effect.size:+.3g}"
        yield f"{effect.metric} changes {size} (95% interval {effect.low:.3g} to {effect.high:.3g})"
    if len(finding.changes) > 1:
        yield f"the value changes in {', '.join(change.after for change in finding.changes)}"
    yield from _flakiness_clause(finding)


def _rarer_failure_clauses(stage: Stage, stretch: Stretch) -> Iterator[str]:
    """Say if the good side of a flaky bug's edge has shown the bug too."""
    for edge in (stretch.introduced, stretch.fixed):
        if edge.good is not None and (failures := stage.by_build[edge.good].showing(stage.criterion)):
            runs = len(stage.by_build[edge.good].runs)
            yield f"{_name(stage.builds[edge.good])} fails too, but only in {len(failures)} of {runs} runs"


def _flakiness_clause(finding: BisectFinding) -> Iterator[str]:
    if finding.failure_rate is not None:
        yield f"flaky, failing {finding.failure_rate:.0%} of runs (confidence {finding.confidence or 0:.1%})"


def _name(build: Build) -> str:
    return f"{build.short_label} (yanked)" if build.yanked else build.short_label
