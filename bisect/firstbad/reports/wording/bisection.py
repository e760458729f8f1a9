"""A bisection's answer, in one sentence."""

import textwrap
from collections.abc import Iterator, Sequence

from firstbad.inquiry.bisection.bisection import Found
from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.bisection.flaky import Disagreement
from firstbad.inquiry.bisection.ported import absence_beyond, failure_beyond
from firstbad.inquiry.bisection.reported import merely_changes
from firstbad.inquiry.line import Line
from firstbad.model.build import Build
from firstbad.model.findings import BisectFinding
from firstbad.reports.wording.changes import name_of
from firstbad.reports.wording.described import quoted
from firstbad.reports.wording.ports import as_reported, doubt_on, of_absence
from firstbad.search.edges import NEWER, OLDER

_FAILURE_LENGTH = 120
_DOUBTS = {"first_bad": "the break", "first_fixed": "the fix"}


def of_edges(came: Bound, went: Bound, is_current: bool, backports: Sequence[str] = (), recurs: bool = False) -> str:
    """`is_current` says that the search went as far as the package's newest release."""
    sentence = _opening(came, went, recurs) + _closing(went, is_current, backports)
    gaps = [
        f"it {verb} somewhere in {bound.untested[0].short_label} to {_name(bound.newer.build)}"
        for verb, bound in (("broke", came), ("was fixed", went))
        if bound.untested
    ]
    return f"{sentence}; {' and '.join(gaps)}" if gaps else sentence


def headline(finding: BisectFinding, came: Bound, went: Bound, is_current: bool, returns: list[str]) -> str:
    answer = _answer(finding, came, went, is_current, returns)
    return as_reported(answer, finding.decided_by)


def _answer(finding: BisectFinding, came: Bound, went: Bound, is_current: bool, returns: list[str]) -> str:
    edges = of_edges(came, went, is_current, finding.backports, recurs=bool(returns))
    if merely_changes(went) or merely_changes(came):
        edges = _of_output(came, went, finding.backports)
    values = _values(finding) if came.line.question.rule == "described" else _measurements(finding)
    arrival = [of_absence(absence)] if (absence := absence_beyond(came, OLDER)) else []
    doubts = [doubt_on(_DOUBTS[key]) for key in finding.doubtful]
    sentence = "; ".join([edges, *arrival, *doubts, *returns, *values])
    cause = finding.cause
    if not cause or cause.kind == "package":
        return f"{sentence}."
    if not came.is_closed:  # otherwise it begins with the name of the package
        sentence = sentence[0].lower() + sentence[1:]
    lead = "The cause is" if came.is_closed else "The fix comes from"
    if cause.kind == "interaction":
        return f"{lead} an interaction with {name_of(cause)}: {sentence}."
    return f"{lead} {name_of(cause)}, not {finding.package}: {sentence}."


def of_edges_so_far(seen: Build, came: Bound | None, went: Bound | None) -> str:
    """Of a search that was cut short. An edge that it had not settled is None."""
    first, last = (bound.bad if bound else seen for bound in (came, went))
    parts = [f"the bug shows in {seen.package} {_name(first)}" + (f" and {_name(last)}" if first != last else "")]
    if came and came.good:
        parts.append(f"not in {_name(came.good)}")
    if went and went.good:
        parts.append(f"and it {'changed' if merely_changes(went) else 'is fixed'} in {_name(went.good)}")
    unsettled = [what for what, bound in (("where it came", came), ("whether it went", went)) if not bound]
    return ", ".join(parts) + (f"; {' and '.join(unsettled)} is not known" if unsettled else "")


def of_returns(line: Line, found: Found) -> list[str]:
    """The stretches of the same bug before the one whose edges are given, and after it."""
    place = found.windows.index(found.window)
    leads = {"it was also bad": found.windows[:place], "it came back": found.windows[place + 1 :]}
    return [
        f"{lead} {' and '.join(_during(line.builds[each.came.bad], line.builds[each.went.bad]) for each in windows)}"
        for lead, windows in leads.items()
        if windows
    ]


def of_disagreement(disagreement: Disagreement) -> str:
    return f"{disagreement.build} was {disagreement.first} in one run and {disagreement.later} in another"


def _of_output(came: Bound, went: Bound, backports: Sequence[str]) -> str:
    """Where some edge is only a change, nothing is called good."""
    sentence = f"{came.bad.package} gives the reported output {_during(came.bad, went.bad)}"
    if came.good:
        sentence += f", and another in {_name(came.good)}"
    if not went.good:
        return sentence + (
            "; no later release was seen to differ" if _lasts(went) else "; later builds cannot be judged"
        )
    backported = f" (and in {', '.join(backports)})" if backports else ""
    return f"{sentence}; {'that changed' if merely_changes(went) else 'it is fixed'} in {_name(went.good)}{backported}"


def _values(finding: BisectFinding) -> Iterator[str]:
    for change in finding.changes[-1:]:
        before, after = quoted(change.differences[-1].left), quoted(change.differences[-1].right)
        if before != after:  # or they differ only beyond what fits
            yield f"{change.after} prints {after} in place of {before}"


def _opening(came: Bound, went: Bound, recurs: bool) -> str:
    package, bad = came.bad.package, f"bad {_during(came.bad, went.bad)}"
    if came.good:
        only = " only" if _name(came.bad) == _name(went.bad) and not (recurs or _lasts(went)) else ""
        return f"{package} is good in {_name(came.good)}, {bad}{only}"
    never = "Until the fix it never worked" if went.good else "It never worked"
    if came.edge.bad == 0:
        return f"{never} in this range: {package} is {bad}"
    earlier = came.line.specimens[: came.edge.bad]
    if any(specimen.trials and specimen.first.passed for specimen in earlier):  # as with an output of a third kind
        return f"No earlier release was seen to be good, though some run to the end: {package} is {bad}"
    if all(specimen.trials for specimen in earlier):
        return f"{never}, as no earlier release passes: {package} is {bad}"
    if absence_beyond(came, OLDER):
        return f"{never}, as no earlier release that was run passes: {package} is {bad}"
    return f"No earlier release that was run passes: {package} is {bad}"


def _during(first: Build, last: Build) -> str:
    return f"in {_name(first)}" if _name(first) == _name(last) else f"from {_name(first)} to {_name(last)}"


def _closing(went: Bound, is_current: bool, backports: Sequence[str]) -> str:
    if went.good:
        backported = f" (backported to {', '.join(backports)})" if backports else ""
        return f", fixed in {_name(went.good)}{backported}"
    if _lasts(went):
        return ", and not fixed" if is_current else f"; it is still bad in {went.bad.short_label}, where the range ends"
    if absence := absence_beyond(went, NEWER):
        return f"; no fix was seen, and {of_absence(absence)}"
    other = failure_beyond(went)
    instead = f" ({other.build.short_label} fails otherwise, with {_brief(str(other.failure))})" if other else ""
    return f"; no fix was seen, as later builds cannot be judged{instead}"


def _brief(failure: str) -> str:
    return textwrap.shorten(failure, _FAILURE_LENGTH, placeholder=" ...")


def _lasts(went: Bound) -> bool:
    return went.edge.bad == went.line.newest


def _measurements(finding: BisectFinding) -> Iterator[str]:
    if effect := finding.effect:
        size = f"{effect.size:.2f} times" if effect.scale == "ratio" else f"by {effect.size:+.3g}"
        yield f"{effect.metric} changes {size} (95% interval {effect.low:.3g} to {effect.high:.3g})"
    if len(finding.changes) > 1:
        yield f"the value changes in {', '.join(change.after for change in finding.changes)}"
    if finding.failure_rate is not None:
        yield f"flaky, failing {finding.failure_rate:.0%} of runs (confidence {finding.confidence or 0:.1%})"


def _name(build: Build) -> str:
    return f"{build.short_label} (yanked)" if build.yanked else build.short_label
