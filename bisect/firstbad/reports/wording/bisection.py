"""A bisection's answer, in one sentence. It says which releases were not run, and claims nothing for them."""

import textwrap
from collections.abc import Iterator, Sequence

from firstbad.inquiry.bisection.bisection import Found
from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.bisection.flaky import Disagreement
from firstbad.inquiry.bisection.ported import absence_beyond, failure_beyond
from firstbad.inquiry.bisection.reported import merely_changes
from firstbad.inquiry.line import Line
from firstbad.inquiry.scope import Scope
from firstbad.judging.symptoms import FailureInPlaceOfOutput
from firstbad.model.build import Build
from firstbad.model.findings import BisectFinding
from firstbad.reports.wording.changes import name_of
from firstbad.reports.wording.described import quoted
from firstbad.reports.wording.ports import as_reported, doubt_on, of_absence
from firstbad.search.edges import NEWER, OLDER, Window

_FAILURE_LENGTH = 120
_DOUBTS = {"first_bad": "the break", "first_fixed": "the fix"}


def headline(
    finding: BisectFinding, line: Line, found: Found, came: Bound, went: Bound, scope: Scope, tells_of_newest: bool
) -> str:
    """`line` is that of the releases. `came` and `went` may lie on finer ones, of nightlies or commits."""
    if merely_changes(went) or merely_changes(came):
        edges = _describe_changed_output(came, went, _bad_span(came, went, line, found.window), finding.backports)
    else:
        edges = describe_edges(line, found, came, went, scope)
    values = _values(finding, went) if line.question.rule == "described" else _measurements(finding)
    arrival = [of_absence(absence)] if (absence := absence_beyond(came, OLDER)) else []
    doubts = [doubt_on(_DOUBTS[key]) for key in finding.doubtful]
    is_fixed = found.windows[-1].went.good is not None
    newest = list(_on_newest(line, scope, tells_of_newest)) if is_fixed else []
    sentence = "; ".join([edges, *arrival, *doubts, *_other_stretches(finding, line, found), *values, *newest])
    return as_reported(_with_cause(finding, sentence, came.is_closed), finding.decided_by)


def describe_edges(line: Line, found: Found, came: Bound, went: Bound, scope: Scope) -> str:
    backports = [line.builds[index].label for index in found.window.backports]
    sentence = _opening(came, went, line, found) + _closing(went, scope.is_current, backports)
    gaps = [
        f"it {verb} somewhere in {bound.untested[0].short_label} to {_name(bound.newer.build)}"
        for verb, bound in (("broke", came), ("was fixed", went))
        if bound.untested
    ]
    return f"{sentence}; {' and '.join(gaps)}" if gaps else sentence


def describe_edges_so_far(
    line: Line, anchor: int, came: Bound | None, went: Bound | None, doubtful: Sequence[str], scope: Scope | None
) -> str:
    """The answer of a search that was cut short. An edge that it had not settled is None.

    Given no `scope`, it says nothing of the newest release.
    """
    first, last = (bound.bad if bound else line.builds[anchor] for bound in (came, went))
    parts = [f"the bug shows in {first.package} {_name(first)}" + (f" and {_name(last)}" if first != last else "")]
    if came and came.good:
        parts.append(f"not in {_name(came.good)}")
    if went and went.good:
        parts.append(f"and it {'changed' if merely_changes(went) else 'is fixed'} in {_name(went.good)}")
    clauses = [", ".join(parts), *(doubt_on(_DOUBTS[key]) for key in doubtful)]
    if unsettled := [what for what, bound in (("where it came", came), ("whether it went", went)) if not bound]:
        clauses.append(f"{' and '.join(unsettled)} is not known")
    if went and (latest := line.having("bad")[-1]) > went.edge.bad:
        clauses.append(f"it shows again in {_name(line.builds[latest])}")
    elif went and scope:
        clauses += _on_newest(line, scope, tells_if_not_run=True)
    return "; ".join(clauses)


def of_disagreement(disagreement: Disagreement) -> str:
    return f"{disagreement.build} was {disagreement.first} in one run and {disagreement.later} in another"


def _with_cause(finding: BisectFinding, sentence: str, has_break: bool) -> str:
    cause = finding.cause
    if not cause or cause.kind == "package":
        return f"{sentence}."
    if not sentence.startswith(finding.package):
        sentence = sentence[0].lower() + sentence[1:]
    lead = "The cause is" if has_break else "The fix comes from"
    if cause.kind == "interaction":
        return f"{lead} an interaction with {name_of(cause)}: {sentence}."
    return f"{lead} {name_of(cause)}, not {finding.package}: {sentence}."


def _on_newest(line: Line, scope: Scope, tells_if_not_run: bool) -> Iterator[str]:
    """After a fix: that the newest release was not run, or could not be judged. Nothing if it passes."""
    last = line.specimens[-1]
    if not scope.is_current or not last.trials:
        if tells_if_not_run and scope.newest:
            yield f"the newest release, {scope.newest.label}, was not run"
        elif tells_if_not_run:
            yield f"nothing after {line.builds[max(line.tested())].short_label} was run"
    elif all(line.question.verdict(trial) == "unknown" for trial in last.trials):
        kind = "build" if last.build.is_nightly else "release"
        why = f", as {of_absence(last.absence)}" if last.absence else ""
        yield f"the newest {kind}, {last.build.short_label}, cannot be judged{why}"


def _other_stretches(finding: BisectFinding, line: Line, found: Found) -> Iterator[str]:
    """The stretches of the same bug before the one whose edges are given, and after it."""

    def describe(place: int) -> str:
        window = found.windows[place]
        span = _bad_span(Bound(line, window.came), Bound(line, window.went), line, window)
        is_doubtful = bool(finding.stretches[place].doubtful)
        return f"{span} (which is doubtful, as the port changes there too)" if is_doubtful else span

    main = found.windows.index(found.window)
    if earlier := range(main):
        yield f"it was also bad {' and '.join(map(describe, earlier))}"
    if later := range(main + 1, len(found.windows)):
        lead = "it may have come back" if "first_bad" in finding.stretches[later[0]].doubtful else "it came back"
        yield f"{lead} {' and '.join(map(describe, later))}"


def _bad_span(came: Bound, went: Bound, line: Line, window: Window) -> str:
    """Such as "from 1.2 to 1.9 (of these 8, 3 were not run)"."""
    first, last = _name(came.bad), _name(went.bad)
    if first == last:
        return f"in {first}"
    size, unseen = len(window.span()), _not_seen_to_be_bad(line, window)
    if unseen == {"not run": size - 2}:
        return f"in {first} and {last} (the {_were(size - 2, 'between them')} not run)"
    exceptions = " and ".join(f"{_were(number)} {what}" for what, number in unseen.items())
    return f"from {first} to {last}" + (f" (of these {size}, {exceptions})" if unseen else "")


def _not_seen_to_be_bad(line: Line, window: Window) -> dict[str, int]:
    """Count the builds of a stretch that did not show the bug, by the reason."""
    counts = {"not run": 0, "not judged": 0, "run without showing the bug": 0}
    for specimen in (line.specimens[index] for index in window.span()):
        verdicts = {line.question.verdict(trial) for trial in specimen.trials}
        if not verdicts:
            counts["not run"] += 1
        elif verdicts == {"unknown"}:
            counts["not judged"] += 1
        elif "bad" not in verdicts:
            counts["run without showing the bug"] += 1
    return {reason: number for reason, number in counts.items() if number}


def _were(number: int, where: str = "") -> str:
    return " ".join(filter(None, [str(number), where, "was" if number == 1 else "were"]))


def _describe_changed_output(came: Bound, went: Bound, span: str, backports: Sequence[str]) -> str:
    """Where some edge is only a change, nothing is called good."""
    question = came.line.question
    if isinstance(question.bug, FailureInPlaceOfOutput):
        does, other = "fails as reported", "gives another result"
    else:
        does, other = "gives the same output" if question.contrast else "gives the reported output", "another"
    sentence = f"{came.bad.package} {does} {span}"
    if came.good:
        sentence += f", and {other} in {_name(came.good)}"
    if not went.good:
        return sentence + (
            "; no later release was seen to differ" if _lasts(went) else "; later builds cannot be judged"
        )
    backported = f" (and in {', '.join(backports)})" if backports else ""
    return f"{sentence}; {'that changed' if merely_changes(went) else 'it is fixed'} in {_name(went.good)}{backported}"


def _values(finding: BisectFinding, went: Bound) -> Iterator[str]:
    bug = went.line.question.bug
    if isinstance(bug, FailureInPlaceOfOutput) and merely_changes(went):
        printed = bug.new_output(went.newer.first.outcome)
        yield f"{_name(went.newer.build)} prints {quoted(printed)}, and the report expects {quoted(bug.expected)}"
    for change in finding.changes[-1:]:
        before, after = quoted(change.differences[-1].left), quoted(change.differences[-1].right)
        if before != after:  # or they differ only beyond what fits
            yield f"{change.after} prints {after} in place of {before}"
    yield from _flakiness(finding)


def _opening(came: Bound, went: Bound, line: Line, found: Found) -> str:
    package, bad = came.bad.package, f"bad {_bad_span(came, went, line, found.window)}"
    if came.good:
        only = " only" if _name(came.bad) == _name(went.bad) and not (found.others or _lasts(went)) else ""
        return f"{package} is good in {_name(came.good)}, {bad}{only}"
    earlier = came.line.specimens[: came.edge.bad]
    if any(specimen.trials and specimen.first.passed for specimen in earlier):  # as with an output of a third kind
        return f"No earlier release was seen to be good, though some run to the end: {package} is {bad}"
    if not all(specimen.trials for specimen in earlier):
        return f"No earlier release that was run passes: {package} is {bad}"
    if _not_seen_to_be_bad(line, found.window).keys() - {"not judged"}:
        return f"It was never seen to work{' before the fix' if went.good else ''}: {package} is {bad}"
    never = "Until the fix it never worked" if went.good else "It never worked"
    return f"{never}{', as no earlier release passes' if earlier else ' in this range'}: {package} is {bad}"


def _closing(went: Bound, is_current: bool, backports: Sequence[str]) -> str:
    if went.good:
        backported = f" (backported to {', '.join(backports)})" if backports else ""
        return f", fixed in {_name(went.good)}{backported}"
    if _lasts(went):
        return ", and not fixed" if is_current else f"; it is still bad in {went.bad.short_label}, where the range ends"
    if absence := absence_beyond(went, NEWER):
        return f"; no fix was seen, and {of_absence(absence)}"
    return f"; no fix was seen, as later builds cannot be judged{_other_failure(went)}"


def _other_failure(went: Bound) -> str:
    if not (other := failure_beyond(went)):
        return ""
    error = went.line.question.other_error_in(other) if other.passed else other.failure
    brief = textwrap.shorten(str(error), _FAILURE_LENGTH, placeholder=" ...")
    return f" ({other.build.short_label} fails otherwise, with {brief})"


def _lasts(went: Bound) -> bool:
    return went.edge.bad == went.line.newest


def _measurements(finding: BisectFinding) -> Iterator[str]:
    if effect := finding.effect:
        size = f"{effect.size:.2f} times" if effect.scale == "ratio" else f"by {effect.size:+.3g}"
        yield f"{effect.metric} changes {size} (95% interval {effect.low:.3g} to {effect.high:.3g})"
    if len(finding.changes) > 1:
        yield f"the value changes in {', '.join(change.after for change in finding.changes)}"
    yield from _flakiness(finding)


def _flakiness(finding: BisectFinding) -> Iterator[str]:
    if finding.failure_rate is not None:
        yield f"flaky, failing {finding.failure_rate:.0%} of runs (confidence {finding.confidence or 0:.1%})"


def _name(build: Build) -> str:
    return f"{build.short_label} (yanked)" if build.yanked else build.short_label
