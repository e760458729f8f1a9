"""The edges of the bug that a report describes, and whether the runs bear out that it is one."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from firstbad.analysis.no_answer import (
    ADD_A_CHECK,
    NoAnswer,
    describe_behaviour,
)
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.edges import StageEdge
from firstbad.commands.bisect.finding import Change
from firstbad.judging.symptoms import Followed, JudgedByOutput
from firstbad.model.build import Build
from firstbad.model.options import Settings
from firstbad.model.records import Difference
from firstbad.search import edges
from firstbad.search.edges import Stretch

_LONGEST_VALUE = 2000
_UNRELATED_AFTER = timedelta(days=2 * 365)
_HANG_MARGIN = 4  # a run that takes longer than this part of the timeout may only have been a little quicker


def stretch_around(stage: Stage, anchor: int) -> Stretch:
    """At first any other output counts as good. Once a build prints what was expected, only that does."""
    search = partial(edges.stretch_around, anchor=anchor)
    stretch: Stretch = stage.follow(search)
    bug = stage.criterion.bug
    if not isinstance(bug, JudgedByOutput) or (isinstance(bug, Followed) and not bug.has_wish):
        return stretch
    if stretch.fixed.good is not None and not bug.is_right_in(stage.run(stretch.fixed.good).outcome):
        stage.run(stage.newest)
    if any(bug.is_right_in(run.outcome) for index, run in stage.tested().items() if index > anchor):
        stage.judge_by(replace(stage.criterion, bug=replace(bug, is_strict=True)))
        stretch = stage.follow(search)
    return stretch


def check_borne_out(stage: Stage, anchor: int, stretch: Stretch, settings: Settings) -> None:
    """Code may be meant to fail or print as it does. Where no build differs, the report must leave no doubt."""
    bug, shown = stage.criterion.bug, stage.run(anchor)
    passing = [stage.run(edge.good).outcome for edge in (stretch.introduced, stretch.fixed) if edge.good is not None]
    failure = shown.outcome.signature
    if isinstance(bug, Followed):
        is_sure = is_certainly_seen(stage) and bool(passing or bug.has_wish)
        if is_sure and (late := _late_change(StageEdge(stage, stretch.fixed), settings)):
            raise NoAnswer(
                f"No answer: {shown.build} prints what the report shows. That changes only in {late.label}, "
                "years after the report, and no release was seen to do what it asks for",
                ADD_A_CHECK,
            )
    elif shown.outcome.status == "timeout":
        is_sure = any(each.seconds < settings.timeout / _HANG_MARGIN for each in passing)
    elif failure and not passing:
        is_named = any(each.seen or each.kind == "crash" for each in settings.symptoms) or bool(settings.expect)
        is_the_packages = any(not frame.file.startswith("<") for frame in failure.frames)
        is_sure = is_named and (is_the_packages or failure.type == "AssertionError")
    else:
        is_sure = True
    if not is_sure:
        oldest, newest = stage.builds[stretch.introduced.bad], stage.builds[stretch.fixed.bad]
        raise NoAnswer(
            f"No answer: {oldest.package} does as reported from {oldest.label} to {newest.label}, but no release was "
            "seen to do better, so that may be as it is meant. "
            f"On {shown.build.label}, the script {describe_behaviour(shown)}",
            ADD_A_CHECK,
        )


def _late_change(fixed: StageEdge, settings: Settings) -> Build | None:
    """Over the years most outputs change, for reasons that have nothing to do with any one report."""
    made = fixed.good.made if fixed.good and merely_changes(fixed) else None
    return fixed.good if made and settings.filed and made.date() - settings.filed > _UNRELATED_AFTER else None


def is_certainly_seen(stage: Stage) -> bool:
    """Not so where the report only says what it wanted, and no build has yet been seen to give that."""
    bug = stage.criterion.bug
    return (
        not isinstance(bug, Followed)
        or bug.is_quoted
        or any(bug.is_right_in(each.outcome) for each in stage.tested().values())
    )


def merely_changes(stage_edge: StageEdge) -> bool:
    """Whether the output beyond the edge is only another one, and not the one that the reporter expected."""
    criterion, good = stage_edge.stage.criterion, stage_edge.edge.good
    if good is None or not (isinstance(criterion.bug, JudgedByOutput) or criterion.contrast):
        return False
    return not any(map(criterion.is_right, stage_edge.stage.by_build[good].runs))


def changes_at(*stage_edges: StageEdge) -> Iterator[Change]:
    """The outputs on both sides of each edge."""
    for stage_edge in stage_edges:
        bug = stage_edge.stage.criterion.bug
        if not isinstance(bug, Followed) or not stage_edge.is_closed:
            continue
        old, new = stage_edge.runs()
        good = old if stage_edge.is_break else new
        differences = []
        for trace in (each for each in bug.traces if each.has_changed_in(good.outcome)):
            left, right = ((trace.value_in(each.outcome) or str(each.outcome)).strip() for each in (old, new))
            name = trace.printed.statement
            differences.append(Difference(name=name, left=left[:_LONGEST_VALUE], right=right[:_LONGEST_VALUE]))
        yield Change(before=old.build.label, after=new.build.label, differences=differences)
