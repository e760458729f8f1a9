"""The edges of the bug that a report describes, and whether the runs bear out that it is one."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import ChangedLongAfter, NoAnswer, NothingToCompare
from firstbad.judging.symptoms import Followed, JudgedByOutput
from firstbad.model.build import Build
from firstbad.model.findings import Change, Difference
from firstbad.model.options import Settings
from firstbad.search import edges
from firstbad.search.edges import Window

_LONGEST_VALUE = 2000
_UNRELATED_AFTER = timedelta(days=2 * 365)
_HANG_MARGIN = 4  # a run that takes longer than this part of the timeout may only have been a little quicker


def window_around(line: Line, anchor: int) -> Window:
    """At first any other output counts as good. Once a build prints what was expected, only that does."""
    search = partial(edges.window, anchor=anchor)
    window: Window = line.follow(search)
    bug = line.question.bug
    if not isinstance(bug, JudgedByOutput) or (isinstance(bug, Followed) and not bug.has_wish):
        return window
    if window.went.good is not None and not bug.is_right_in(line.test(window.went.good).outcome):
        line.test(line.newest)
    if any(bug.is_right_in(trial.outcome) for index, trial in line.tested().items() if index > anchor):
        line.judge_by(replace(line.question, bug=replace(bug, is_strict=True)))
        window = line.follow(search)
    return window


def check_borne_out(line: Line, anchor: int, window: Window, settings: Settings) -> None:
    """Code may be meant to fail or print as it does. Where no build differs, the report must leave no doubt."""
    bug, shown = line.question.bug, line.test(anchor)
    passing = [line.test(edge.good).outcome for edge in (window.came, window.went) if edge.good is not None]
    failure = shown.outcome.signature
    if isinstance(bug, Followed):
        is_sure = is_certainly_seen(line) and bool(passing or bug.has_wish)
        if is_sure and (late := _late_change(Bound(line, window.went), settings)):
            raise NoAnswer(ChangedLongAfter(shown, late))
    elif shown.outcome.status == "timeout":
        is_sure = any(each.seconds < settings.timeout / _HANG_MARGIN for each in passing)
    elif failure and not passing:
        is_named = any(each.seen or each.kind == "crash" for each in settings.symptoms) or bool(settings.expect)
        is_the_packages = any(not frame.file.startswith("<") for frame in failure.frames)
        is_sure = is_named and (is_the_packages or failure.type == "AssertionError")
    else:
        is_sure = True
    if not is_sure:
        raise NoAnswer(NothingToCompare(shown, line.builds[window.came.bad], line.builds[window.went.bad]))


def _late_change(went: Bound, settings: Settings) -> Build | None:
    """Over the years most outputs change, for reasons that have nothing to do with any one report."""
    made = went.good.made if went.good and merely_changes(went) else None
    return went.good if made and settings.filed and made.date() - settings.filed > _UNRELATED_AFTER else None


def is_certainly_seen(line: Line) -> bool:
    """Not so where the report only says what it wanted, and no build has yet been seen to give that."""
    bug = line.question.bug
    return (
        not isinstance(bug, Followed)
        or bug.is_quoted
        or any(bug.is_right_in(each.outcome) for each in line.tested().values())
    )


def merely_changes(bound: Bound) -> bool:
    """Whether the output beyond the edge is only another one, and not the one that the reporter expected."""
    question, good = bound.line.question, bound.edge.good
    if good is None or not (isinstance(question.bug, JudgedByOutput) or question.contrast):
        return False
    return not any(map(question.is_right, bound.line.specimens[good].trials))


def changes_at(*bounds: Bound) -> Iterator[Change]:
    """The outputs on both sides of each edge."""
    for bound in bounds:
        bug = bound.line.question.bug
        if not isinstance(bug, Followed) or not bound.is_closed:
            continue
        old, new = bound.trials()
        good = old if bound.is_break else new
        differences = []
        for trace in (each for each in bug.traces if each.has_changed_in(good.outcome)):
            left, right = ((trace.value_in(each.outcome) or str(each.outcome)).strip() for each in (old, new))
            name = trace.printed.statement
            differences.append(Difference(name=name, left=left[:_LONGEST_VALUE], right=right[:_LONGEST_VALUE]))
        yield Change(before=old.build.label, after=new.build.label, differences=differences)
