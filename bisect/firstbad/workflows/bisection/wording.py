"""A bisection's answer, in one sentence."""

import re

from firstbad.model.findings import BisectFinding, Cause
from firstbad.workflows.bisection.bounds import Bound


def edges_sentence(package: str, came: Bound, went: Bound, backports: list[str]) -> str:
    first, last = _name(came, came.edge.bad), _name(went, went.edge.bad)
    is_newest = went.edge.good is None and went.edge.bad == len(went.line) - 1
    bad = f"bad in {first}{'' if is_newest else ' only'}" if first == last else f"bad from {first} to {last}"
    if came.edge.good is not None:
        opening = f"{package} is good in {_name(came, came.edge.good)}, {bad}"
    elif came.edge.bad == 0:
        opening = f"It never worked in this range: {package} is {bad.removesuffix(' only')}"
    else:
        opening = f"It never worked, as no earlier release passes: {package} is {bad.removesuffix(' only')}"
    if went.edge.good is not None:
        closing = f", fixed in {_name(went, went.edge.good)}"
        closing += f" (backported to {', '.join(backports)})" if backports else ""
    elif is_newest:
        closing = ", and not fixed"
    else:
        closing = "; no fix was seen, as later builds cannot be judged"
    gaps = [
        f"it {verb} somewhere in {_span(each)}"
        for verb, each in (("broke", came), ("was fixed", went))
        if each.untested
    ]
    return f"{opening}{closing}{'; ' if gaps else ''}{' and '.join(gaps)}."


def _span(bound: Bound) -> str:
    return f"{_short(bound.untested[0])} to {_name(bound, bound.ends[1])}"


def _name(bound: Bound, index: int) -> str:
    build = bound.line.builds[index]
    return _short(build.label) + (" (yanked)" if build.yanked else "")


def _short(label: str) -> str:
    return label[:10] if re.fullmatch(r"[0-9a-f]{40}", label) else label


def culprit(cause: Cause) -> str:
    if not cause.package:
        return f"something among {len(cause.changes)} changes"
    name = "Python" if cause.package == "python" else cause.package
    return f"{name} {cause.version}" if cause.version else f"the absence of {name}"


def headline(finding: BisectFinding, sentence: str, cause_is_of_fix: bool) -> str:
    sentence = sentence.removesuffix(".")
    if effect := finding.effect:
        size = f"{effect.size:.2f} times" if effect.scale == "ratio" else f"by {effect.size:+.3g}"
        sentence += f"; {effect.metric} changes {size} (95% interval {effect.low:.3g} to {effect.high:.3g})"
    if len(finding.changes) > 1:
        sentence += f"; the value changes in {', '.join(change.after for change in finding.changes)}"
    if finding.failure_rate is not None:
        sentence += f"; flaky, failing {finding.failure_rate:.0%} of runs (confidence {finding.confidence or 0:.1%})"
    cause = finding.cause
    if not cause or cause.kind == "package":
        return f"{sentence}."
    sentence = sentence.replace("It never", "it never", 1)
    what = "The fix comes from" if cause_is_of_fix else "The cause is"
    if cause.kind == "interaction":
        return f"{what} an interaction with {culprit(cause)}: {sentence}."
    return f"{what} {culprit(cause)}, not {finding.package}: {sentence}."
