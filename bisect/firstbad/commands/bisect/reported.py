"""Finds the edges of the bug that a report describes, and checks that the runs show it to be a bug."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from firstbad.analysis.no_answer import ADD_A_CHECK, NoAnswer, describe_behaviour
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.edges import StageEdge
from firstbad.commands.bisect.finding import Change
from firstbad.judging.symptoms import JudgedByOutput, WrongOutputBug
from firstbad.model.build import Build
from firstbad.model.options import Settings
from firstbad.model.records import Difference
from firstbad.search import edges
from firstbad.search.edges import Stretch

_LONGEST_VALUE = 2000
_UNRELATED_AFTER = timedelta(days=2 * 365)
_HANG_MARGIN = 4  # a hang is a bug only if some build passes this many times faster than the timeout


def stretch_around(stage: Stage, seen_at: int) -> Stretch:
    """Find the bad builds around `seen_at`, for a bug that a report describes.

    At first any other output counts as good. Once some build prints what the report expects, only that does.
    """
    search = partial(edges.stretch_around, seen_at=seen_at)
    stretch: Stretch = stage.run_search(search)
    bug = stage.criterion.bug
    if not isinstance(bug, JudgedByOutput) or (isinstance(bug, WrongOutputBug) and not bug.has_expected_output):
        return stretch
    if stretch.fixed.good is not None and not bug.is_right_in(stage.run(stretch.fixed.good).outcome):
        stage.run(stage.newest)
    if any(bug.is_right_in(run.outcome) for index, run in stage.tested().items() if index > seen_at):
        stage.judge_by(replace(stage.criterion, bug=replace(bug, is_strict=True)))
        stretch = stage.run_search(search)
    return stretch


def check_is_a_bug(stage: Stage, seen_at: int, stretch: Stretch, settings: Settings) -> None:
    """Raise NoAnswer if the reported behaviour may be intended.

    Code may be meant to fail or print as it does. So if no build does better, the report must leave no doubt.
    """
    bug, shown = stage.criterion.bug, stage.run(seen_at)
    passing = [stage.run(edge.good).outcome for edge in (stretch.introduced, stretch.fixed) if edge.good is not None]
    failure = shown.outcome.signature
    if isinstance(bug, WrongOutputBug):
        is_sure = is_certainly_seen(stage) and bool(passing or bug.has_expected_output)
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
        is_raised_in_package = any(not frame.file.startswith("<") for frame in failure.frames)
        is_sure = is_named and (is_raised_in_package or failure.type == "AssertionError")
    else:
        is_sure = True
    if not is_sure:
        oldest, newest = stage.builds[stretch.introduced.bad], stage.builds[stretch.fixed.bad]
        raise NoAnswer(
            f"No answer: {oldest.package} behaves as reported from {oldest.label} to {newest.label}, but no tested "
            "release gave a better result, so this may be intended behaviour. "
            f"On {shown.build.label}, the script {describe_behaviour(shown)}",
            ADD_A_CHECK,
        )


def _late_change(fixed: StageEdge, settings: Settings) -> Build | None:
    """Return the build in which the output changed, if that was too long after the report to be related to it."""
    made = fixed.good.created_at if fixed.good and merely_changes(fixed) else None
    return fixed.good if made and settings.filed and made.date() - settings.filed > _UNRELATED_AFTER else None


def is_certainly_seen(stage: Stage) -> bool:
    """Whether the runs surely show the reported bug.

    They do not if the report gives only the expected output, and no build has printed that yet.
    """
    bug = stage.criterion.bug
    return (
        not isinstance(bug, WrongOutputBug)
        or bug.is_quoted
        or any(bug.is_right_in(each.outcome) for each in stage.tested().values())
    )


def merely_changes(stage_edge: StageEdge) -> bool:
    """Whether the output on the good side of an edge is only different, and not what the reporter expected."""
    criterion, good = stage_edge.stage.criterion, stage_edge.edge.good
    if good is None or not (isinstance(criterion.bug, JudgedByOutput) or criterion.output_change):
        return False
    return not any(map(criterion.is_right, stage_edge.stage.by_build[good].runs))


def changes_at(*stage_edges: StageEdge) -> Iterator[Change]:
    """Yield what the script prints on both sides of each edge, for a bug that is a wrong output."""
    for stage_edge in stage_edges:
        bug = stage_edge.stage.criterion.bug
        if not isinstance(bug, WrongOutputBug) or not stage_edge.is_closed:
            continue
        old, new = stage_edge.runs()
        good = old if stage_edge.is_break else new
        differences = []
        for trace in (each for each in bug.statements if each.has_changed_in(good.outcome)):
            left, right = ((trace.output_in(each.outcome) or str(each.outcome)).strip() for each in (old, new))
            name = trace.printed.statement
            differences.append(Difference(name=name, left=left[:_LONGEST_VALUE], right=right[:_LONGEST_VALUE]))
        yield Change(before=old.build.label, after=new.build.label, differences=differences)
