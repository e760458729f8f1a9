"""Finds the edges of the bug that a report describes, and checks that the runs show it to be a bug."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import timedelta
from functools import partial

from firstbad.analysis.no_answer import ADD_A_CHECK, NoAnswer, describe_behaviour, describe_no_symptom
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.edges import StageEdge
from firstbad.commands.bisect.finding import Change
from firstbad.judging.agreement import DisagreementBug
from firstbad.judging.quoted_errors import is_scripts_own_check
from firstbad.judging.symptoms import JudgedByOutput, MissingErrorBug, MissingWarningBug, WrongOutputBug, WrongStatement
from firstbad.model.build import Build
from firstbad.model.options import Settings
from firstbad.model.profile import Profile
from firstbad.model.records import Difference
from firstbad.model.run import Run
from firstbad.search import edges
from firstbad.search.edges import Edge, History, Stretch, Verdicts

MAKE_IT_A_VERDICT = "Nothing says which output is right. Add an assert to the script, and the answer is a verdict."
_LONGEST_VALUE = 2000
_UNRELATED_AFTER = timedelta(days=2 * 365)
_SOON = timedelta(days=365)
_MOST_LATER_CHANGES = 3
_HANG_MARGIN = 4  # a hang is a bug only if some build passes this many times faster than the timeout


def stretch_around(stage: Stage, seen_at: int, settings: Settings) -> Stretch:
    """Find the bad builds around `seen_at`, for a bug that a report describes.

    At first any other output counts as good. Once some build prints what the report expects, only that does.
    """
    search, bug = partial(edges.stretch_around, seen_at=seen_at), stage.criterion.bug
    if is_a_guess(stage):
        _check_changes_soon(stage, seen_at, settings)
    stretch: Stretch = stage.run_search(search)
    if not isinstance(bug, JudgedByOutput) or (isinstance(bug, WrongOutputBug) and not bug.may_be_expected):
        return stretch
    if stretch.fixed.good is not None and not bug.is_right_in(stage.run(stretch.fixed.good).outcome):
        stage.run(stage.newest)
    if any(bug.is_right_in(run.outcome) for index, run in stage.tested().items() if index > seen_at):
        stage.judge_by(replace(stage.criterion, bug=replace(bug, is_strict=True)))
        stretch = stage.run_search(search)
    return stretch


def check_is_a_bug(stage: Stage, seen_at: int, stretch: Stretch, settings: Settings, profile: Profile) -> None:
    """Raise NoAnswer if the reported behaviour may be intended.

    Code may be meant to fail or print as it does. So if no build does better, the report must leave no doubt.
    """
    if is_a_guess(stage):
        _check_guess(stage, seen_at, stretch, settings)
        return
    bug, shown = stage.criterion.bug, stage.run(seen_at)
    passing = [stage.run(edge.good).outcome for edge in (stretch.introduced, stretch.fixed) if edge.good is not None]
    failure, is_doubtful = shown.outcome.signature, stage.criterion.is_doubtful
    if isinstance(bug, WrongOutputBug):
        is_sure = is_certainly_seen(stage) and bool(passing or (bug.is_known_to_be_wrong and not is_doubtful))
        if is_sure and (late := _late_change(StageEdge(stage, stretch.fixed), settings)):
            raise NoAnswer(
                f"No answer: {shown.build} prints what the report shows. That changes only in {late.label}, "
                "years after the report, and no release was seen to do what it asks for",
                ADD_A_CHECK,
            )
    elif shown.outcome.status == "timeout":
        was_idle = shown.outcome.reason.endswith("idle")
        is_sure = any(was_idle or each.seconds < settings.timeout / _HANG_MARGIN for each in passing)
    elif isinstance(bug, MissingErrorBug) and not bug.error and stretch.fixed.good is not None:
        # Any error counts, so a late one may have another reason.
        is_sure = _is_soon_after_the_report(stage.builds[stretch.fixed.good], settings)
    elif isinstance(bug, DisagreementBug | MissingErrorBug | MissingWarningBug) or is_doubtful:
        is_sure = bool(passing)
    elif failure and not passing and profile.is_test_runner and is_scripts_own_check(failure):
        is_sure = False  # a report about a test runner has a failing test in order to show what the runner then does
    elif failure and not passing:
        is_raised_in_package = any(not frame.file.startswith("<") for frame in failure.frames)
        is_sure = is_raised_in_package or failure.type == "AssertionError"
    else:
        is_sure = True
    if not is_sure or (stretch.fixed.good is None and _came_after_the_report(stage, stretch, settings)):
        oldest, newest = stage.builds[stretch.introduced.bad], stage.builds[stretch.fixed.bad]
        raise NoAnswer(
            f"No answer: {oldest.package} behaves as reported from {oldest.label} to {newest.label}, but no tested "
            "release gave a better result, so this may be intended behaviour. "
            f"On {shown.build.label}, the script {describe_behaviour(shown)}",
            ADD_A_CHECK,
        )


def _came_after_the_report(stage: Stage, stretch: Stretch, settings: Settings) -> bool:
    """Whether no release had this behaviour when a report about a release was filed, so that it may be the remedy."""
    made, stated = stage.builds[stretch.introduced.bad].created_at, settings.reported or settings.bad or ""
    is_of_a_nightly = not stated.replace(".", "0").isdigit() and bool(stated)
    return bool(made and settings.filed and made.date() > settings.filed and not is_of_a_nightly)


def _is_soon_after_the_report(build: Build, settings: Settings) -> bool:
    return not (build.created_at and settings.filed and build.created_at.date() - settings.filed > _SOON)


def is_a_guess(stage: Stage) -> bool:
    """Whether the report shows no symptom, so that all that its script prints is followed."""
    return isinstance(stage.criterion.bug, WrongOutputBug) and stage.criterion.bug.is_a_guess


def needs_a_better_release(stage: Stage, seen_at: int) -> bool:
    """Whether what a build did counts as the bug only once another does better. A busy script may only be slow."""
    outcome = stage.run(seen_at).outcome
    return stage.criterion.is_doubtful or (outcome.status == "timeout" and not outcome.reason.endswith("idle"))


def _check_changes_soon(stage: Stage, seen_at: int, settings: Settings) -> None:
    """Raise NoAnswer unless the output changes within the year after the report. A later change says nothing."""
    if not settings.filed:
        return
    soon = [index for index, build in enumerate(stage.builds) if _is_soon_after_the_report(build, settings)]
    last = max([seen_at, *soon])

    def edge_within_the_year(history: History, verdicts: Verdicts) -> Edge | int | None:
        found = edges.nearest_edge(history, verdicts, seen_at, edges.NEWER)
        return None if isinstance(found, int) and found > last else found

    if stage.criterion.verdict(stage.run(last)) == "bad":
        raise _no_symptom(stage.run(seen_at), f"That is still so in {stage.builds[last].label}", settings)
    if not stage.run_search(edge_within_the_year):
        raise _no_symptom(
            stage.run(seen_at), f"No release up to {stage.builds[last].label} was seen to differ", settings
        )


def _check_guess(stage: Stage, seen_at: int, stretch: Stretch, settings: Settings) -> None:
    """Raise NoAnswer unless, for a report that shows no symptom, some output changes soon after it."""
    fixed, shown = StageEdge(stage, stretch.fixed), stage.run(seen_at)
    if fixed.good and _is_soon_after_the_report(fixed.good, settings):
        return
    later = f"That changes only in {fixed.good.label}" if fixed.good else "No later release was seen to differ"
    raise _no_symptom(shown, later, settings)


def _no_symptom(shown: Run, later: str, settings: Settings) -> NoAnswer:
    return NoAnswer(
        *describe_no_symptom(settings, f"On {shown.build}, the script {describe_behaviour(shown)}. {later}")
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
        yield _change(old, new, (each for each in bug.statements if each.has_changed_in(good.outcome)))


def later_changes(fixed: StageEdge) -> list[Change]:
    """For a report that shows no symptom, find where the outputs change that are still the same at the fix."""
    stage, start = fixed.stage, fixed.edge.good
    bug = stage.criterion.bug
    if not isinstance(bug, WrongOutputBug) or not bug.is_a_guess or start is None:
        return []
    changes: list[Change] = []
    for statement in bug.statements:
        alone = WrongOutputBug([statement])
        verdicts = [alone.verdict(stage.run(index).outcome) for index in (start, stage.newest)]
        if verdicts == ["bad", "good"] and len(changes) < _MOST_LATER_CHANGES:
            edge = stage.boundary_from(start, edges.NEWER, partial(_is_unchanged, alone))
            assert edge.beyond is not None
            changes.append(_change(stage.run(edge.last), stage.run(edge.beyond), [statement]))
    return changes


def _is_unchanged(bug: WrongOutputBug, run: Run) -> bool | None:
    verdict = bug.verdict(run.outcome)
    return None if verdict == "unknown" else verdict == "bad"


def _change(old: Run, new: Run, statements: Iterable[WrongStatement]) -> Change:
    differences = []
    for statement in statements:
        left, right = ((statement.output_in(each.outcome) or str(each.outcome)).strip() for each in (old, new))
        name = statement.printed.statement
        differences.append(Difference(name=name, left=left[:_LONGEST_VALUE], right=right[:_LONGEST_VALUE]))
    return Change(before=old.build.label, after=new.build.label, differences=differences)
