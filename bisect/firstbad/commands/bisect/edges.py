"""The edges that a bisection found, and checks that porting the script did not cause them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from firstbad.analysis.build_runs import BuildRuns
from firstbad.analysis.no_answer import NoAnswer
from firstbad.analysis.port_checks import PortCheck, check_port, describe_check
from firstbad.analysis.stage import Stage
from firstbad.commands.bisect.finding import OtherFailure, StageRecord, Step, StretchRecord
from firstbad.engine.request import Request
from firstbad.judging.same_bug import FailureGroups
from firstbad.model.build import Build
from firstbad.model.records import MissingName, Verdict
from firstbad.model.run import Run
from firstbad.runner.runner import Runner
from firstbad.search.edges import NEWER, OLDER, Edge, Stretch
from firstbad.search.sampling import all_stretches

_VERDICT_PRECEDENCE: tuple[Verdict, ...] = ("bad", "good", "unknown")


@dataclass(frozen=True)
class StageEdge:
    """A place where the bug starts or ends, with the stage whose builds it lies between."""

    stage: Stage
    edge: Edge

    @property
    def is_closed(self) -> bool:
        """Whether the edge has a good build on its other side."""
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
        """The indexes of the older and the newer build. The edge must have a good side."""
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
        """Return the runs of the older and the newer build, running either if the search had no budget left for it."""
        older, newer = self.ends
        return self.stage.run(older), self.stage.run(newer)


def both_edges(stage: Stage, stretch: Stretch) -> tuple[StageEdge, StageEdge]:
    """Return the edge where a stretch of bad builds starts, and the one where it ends."""
    return StageEdge(stage, stretch.introduced), StageEdge(stage, stretch.fixed)


def stage_record(stage: Stage, positions: Mapping[Run, int], is_flaky: bool) -> StageRecord:
    """Record each build's verdict and runs for the finding.

    With a flaky bug, a build between two bad ones is not called good after only a few passes.
    """
    bad = [index for index, build_runs in enumerate(stage.by_build) if build_runs.showing(stage.criterion)]
    unsure = stage.by_build[bad[0] : bad[-1]] if is_flaky and bad else []
    steps = []
    for build_runs in stage.by_build:
        build, seen = build_runs.build, {stage.criterion.verdict(run) for run in build_runs.runs}
        if build_runs in unsure and seen:
            seen = (seen - {"good"}) | {"unknown"}
        step = Step(
            build=build.label,
            date=build.created_at.date().isoformat() if build.created_at else None,
            yanked=build.yanked,
            verdict=next((verdict for verdict in _VERDICT_PRECEDENCE if verdict in seen), None),
            runs=[positions[run] for run in build_runs.runs],
        )
        steps.append(step)
    return StageRecord(title=stage.title, steps=steps)


def stretch_record(stage: Stage, stretch: Stretch) -> StretchRecord:
    keys = edge_labels(*both_edges(stage, stretch))
    run = len(set(stretch.span()) & set(stage.tested()))
    return StretchRecord.model_validate({**keys, "builds": len(stretch.span()), "run": run})


def other_failures(stages: Iterable[Stage]) -> list[OtherFailure]:
    """Group the failures that are not the bug, each with the builds on which it was seen."""
    groups, builds = FailureGroups(), defaultdict(list)
    for stage in stages:
        for run in stage.tested().values():
            if run.outcome.signature and stage.criterion.verdict(run) == "unknown":
                builds[groups.add(run.outcome.signature)].append(run.build.label)
    return [OtherFailure(signature=groups.signatures[group], builds=labels) for group, labels in builds.items()]


def edge_keys(introduced: StageEdge, fixed: StageEdge) -> dict[str, Build | None]:
    """Return the builds on both sides of both edges, under the keys that the finding uses."""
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
    """Check whether porting the script explains an edge. None if it has no good side, or both ran one script."""
    stage, edge = stage_edge.stage, stage_edge.edge
    if edge.good is None:
        return None
    return check_port(stage.run(edge.good), stage.run(edge.bad), stage.criterion, runner)


def without_false_edges(request: Request, stage: Stage, seen_at: int, stretches: list[Stretch]) -> list[Stretch]:
    """Search again while some edge is caused by a rewrite of the script, ignoring the runs with that rewrite."""
    while True:
        checks = (
            check_edge(StageEdge(stage, edge), request.runner)
            for each in stretches
            for edge in (each.fixed, each.introduced)
        )
        caused_by_port = next((each for each in checks if each and each.at_fault), None)
        if not caused_by_port:
            return stretches
        request.note(describe_check(caused_by_port))
        stage.judge_by(replace(stage.criterion, distrusted=(*stage.criterion.distrusted, *caused_by_port.at_fault)))
        if stage.criterion.verdict(stage.run(seen_at)) != "bad":
            raise NoAnswer(
                f"No answer: the failure on {stage.builds[seen_at]} comes from porting the script, "
                "and not from the build.",
                "Name a build that shows the bug with --bad, or pass --no-rewrite.",
            )
        stretches = stage.run_search(partial(all_stretches, seen_at=seen_at))


def check_edge_without_runs(stage_edge: StageEdge) -> PortCheck | None:
    """Mark an edge as doubtful if its two sides ran differently ported scripts, without running anything more.

    This is for an edge in a value or a failure rate, which one more run would not settle.
    """
    if not stage_edge.is_closed:
        return None
    old, new = stage_edge.runs()
    good, bad = (old, new) if stage_edge.is_break else (new, old)
    return None if good.spec.script.text == bad.spec.script.text else PortCheck(good, bad)


def failure_beyond(stage_edge: StageEdge) -> Run | None:
    """Return the first run after the last bad build that fails in another way, if no later build passes."""
    stage = stage_edge.stage
    later = (run for index, run in stage.tested().items() if index > stage_edge.edge.bad)
    failed = (run for run in later if run.outcome.failed or stage.criterion.other_error_in(run))
    return None if stage_edge.is_closed else next(failed, None)


def absence_beyond(stage_edge: StageEdge, step: int) -> MissingName | None:
    """Return the name that the script uses and the builds beyond this edge lack, if the edge has no good side."""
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
