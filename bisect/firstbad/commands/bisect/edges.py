"""What porting means for a bisection's edges: those that it may have made, and those that it cannot get past."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.no_answer import (
    NoAnswer,
)
from firstbad.analysis.port_checks import PortCheck, check_port, describe_check
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.finding import OtherFailure, StageRecord, Step, StretchRecord
from firstbad.judging.same_bug import FailureGroups
from firstbad.model.build import Build
from firstbad.model.events import Note
from firstbad.model.records import Absence, Verdict
from firstbad.model.run import Run
from firstbad.runner.runner import Runner
from firstbad.search.edges import NEWER, OLDER, Edge, Stretch
from firstbad.search.sampling import all_stretches

_WEIGHTIEST_FIRST: tuple[Verdict, ...] = ("bad", "good", "unknown")


@dataclass(frozen=True)
class StageEdge:
    stage: Stage
    edge: Edge

    @property
    def is_closed(self) -> bool:
        """Whether a good build lies beyond it."""
        return self.edge.good is not None

    @property
    def is_break(self) -> bool:
        return self.edge.good is not None and self.edge.good < self.edge.bad

    @property
    def bad(self) -> Build:
        return self.stage.builds[self.edge.bad]

    @property
    def good(self) -> Build | None:
        return None if self.edge.good is None else self.stage.builds[self.edge.good]

    @property
    def untested(self) -> list[Build]:
        return [self.stage.builds[index] for index in self.edge.span()]

    @property
    def ends(self) -> tuple[int, int]:
        """The older and the newer side of a closed edge."""
        assert self.edge.good is not None
        return min(self.edge.good, self.edge.bad), max(self.edge.good, self.edge.bad)

    @property
    def older(self) -> BuildRuns:
        return self.stage.by_build[self.ends[0]]

    @property
    def newer(self) -> BuildRuns:
        return self.stage.by_build[self.ends[1]]

    @property
    def builds(self) -> tuple[Build, Build]:
        return self.older.build, self.newer.build

    def runs(self) -> tuple[Run, Run]:
        """Of its two sides, which a search that ran out of budget may have yet to test."""
        older, newer = self.ends
        return self.stage.run(older), self.stage.run(newer)


def stage_of(stage: Stage, positions: Mapping[Run, int], is_flaky: bool) -> StageRecord:
    """With a flaky bug, a few passes between two bad builds do not make a build good."""
    bad = [index for index, on_build in enumerate(stage.by_build) if on_build.showing(stage.criterion)]
    unsure = stage.by_build[bad[0] : bad[-1]] if is_flaky and bad else []
    steps = []
    for on_build in stage.by_build:
        build, seen = on_build.build, {stage.criterion.verdict(run) for run in on_build.runs}
        if on_build in unsure and seen:
            seen = (seen - {"good"}) | {"unknown"}
        step = Step(
            build=build.label,
            date=build.made.date().isoformat() if build.made else None,
            yanked=build.yanked,
            verdict=next((verdict for verdict in _WEIGHTIEST_FIRST if verdict in seen), None),
            runs=[positions[run] for run in on_build.runs],
        )
        steps.append(step)
    return StageRecord(title=stage.title, steps=steps)


def stretch_of(stage: Stage, stretch: Stretch) -> StretchRecord:
    keys = edge_labels(StageEdge(stage, stretch.introduced), StageEdge(stage, stretch.fixed))
    run = len(set(stretch.span()) & set(stage.tested()))
    return StretchRecord.model_validate({**keys, "builds": len(stretch.span()), "run": run})


def other_failures(stages: Iterable[Stage]) -> list[OtherFailure]:
    groups, builds = FailureGroups(), defaultdict(list)
    for stage in stages:
        for run in stage.tested().values():
            if run.outcome.signature and stage.criterion.verdict(run) == "unknown":
                builds[groups.add(run.outcome.signature)].append(run.build.label)
    return [OtherFailure(signature=groups.signatures[group], builds=labels) for group, labels in builds.items()]


def edge_keys(introduced: StageEdge, fixed: StageEdge) -> dict[str, Build | None]:
    began_before_range = not introduced.is_closed and introduced.edge.bad == 0
    return {
        "last_good": introduced.good,
        "first_bad": None if began_before_range else introduced.bad,
        "last_bad": fixed.bad,
        "first_fixed": fixed.good,
    }


def edge_labels(introduced: StageEdge, fixed: StageEdge) -> dict[str, str | None]:
    return {key: build.label if build else None for key, build in edge_keys(introduced, fixed).items()}


def check_edge(stage_edge: StageEdge, runner: Runner) -> PortCheck | None:
    stage, edge = stage_edge.stage, stage_edge.edge
    if edge.good is None:
        return None
    return check_port(stage.run(edge.good), stage.run(edge.bad), stage.criterion, runner)


def without_false_edges(
    stage: Stage, anchor: int, stretches: list[Stretch], runner: Runner, note: Note
) -> list[Stretch]:
    """Where a rewrite turns the verdict by itself, no run with it counts, and the edges are sought again."""
    while True:
        checks = (
            check_edge(StageEdge(stage, edge), runner) for each in stretches for edge in (each.fixed, each.introduced)
        )
        refuted = next((each for each in checks if each and each.at_fault), None)
        if not refuted:
            return stretches
        note(describe_check(refuted))
        stage.judge_by(replace(stage.criterion, distrusted=(*stage.criterion.distrusted, *refuted.at_fault)))
        if stage.criterion.verdict(stage.run(anchor)) != "bad":
            raise NoAnswer(
                f"No answer: the failure on {stage.builds[anchor]} comes from the port of the script, "
                "and not from the build.",
                "Name a build that shows the bug with --bad, or pass --no-rewrite.",
            )
        stretches = stage.follow(partial(all_stretches, anchor=anchor))


def check_other_edge(stage_edge: StageEdge) -> PortCheck | None:
    """For an edge in a value or a rate, which one more run would not settle."""
    if not stage_edge.is_closed:
        return None
    old, new = stage_edge.runs()
    good, bad = (old, new) if stage_edge.is_break else (new, old)
    return None if good.spec.script.text == bad.spec.script.text else PortCheck(good, bad)


def failure_beyond(stage_edge: StageEdge) -> Run | None:
    """The nearest later build that fails in another way, where no later one passes."""
    stage = stage_edge.stage
    later = (run for index, run in stage.tested().items() if index > stage_edge.edge.bad)
    failed = (run for run in later if run.outcome.failed or stage.criterion.other_error_in(run))
    return None if stage_edge.is_closed else next(failed, None)


def absence_beyond(stage_edge: StageEdge, step: int) -> Absence | None:
    """What the nearest builds beyond an open edge lack, if they were run and that is what stopped them."""
    stage, kind = stage_edge.stage, "removed" if step == NEWER else "not-yet"
    if stage_edge.is_closed:
        return None
    beyond = range(stage_edge.edge.bad + step, -1 if step == OLDER else len(stage), step)
    absences = [(stage.builds[index], stage.by_build[index].absence) for index in beyond]
    for build, absence in absences:
        if absence and absence.kind == kind:
            is_adjacent = build is absences[0][0]
            return absence.model_copy(update={"release": absence.release or (build.label if is_adjacent else None)})
    return None
