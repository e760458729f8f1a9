"""The lines of a bisection, as its finding records them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.line import Line
from firstbad.judging.likeness import Groups
from firstbad.model.build import Build
from firstbad.model.experiment import Trial
from firstbad.model.findings import OtherFailure, Stage, Step, Stretch, Verdict
from firstbad.search.edges import Window

_WEIGHTIEST_FIRST: tuple[Verdict, ...] = ("bad", "good", "unknown")


def stage_of(line: Line, positions: Mapping[Trial, int], is_flaky: bool) -> Stage:
    """With a flaky bug, a few passes between two bad builds do not make a build good."""
    bad = [index for index, specimen in enumerate(line.specimens) if specimen.showing(line.question)]
    unsure = line.specimens[bad[0] : bad[-1]] if is_flaky and bad else []
    steps = []
    for specimen in line.specimens:
        build, seen = specimen.build, {line.question.verdict(trial) for trial in specimen.trials}
        if specimen in unsure and seen:
            seen = (seen - {"good"}) | {"unknown"}
        step = Step(
            build=build.label,
            date=build.made.date().isoformat() if build.made else None,
            yanked=build.yanked,
            verdict=next((verdict for verdict in _WEIGHTIEST_FIRST if verdict in seen), None),
            runs=[positions[trial] for trial in specimen.trials],
        )
        steps.append(step)
    return Stage(title=line.title, steps=steps)


def stretch_of(line: Line, window: Window) -> Stretch:
    keys = edge_labels(Bound(line, window.came), Bound(line, window.went))
    run = len(set(window.span()) & set(line.tested()))
    return Stretch.model_validate({**keys, "builds": len(window.span()), "run": run})


def other_failures(lines: Iterable[Line]) -> list[OtherFailure]:
    groups, builds = Groups(), defaultdict(list)
    for line in lines:
        for trial in line.tested().values():
            if trial.outcome.signature and line.question.verdict(trial) == "unknown":
                builds[groups.add(trial.outcome.signature)].append(trial.build.label)
    return [OtherFailure(signature=groups.signatures[group], builds=labels) for group, labels in builds.items()]


def edge_keys(came: Bound, went: Bound) -> dict[str, Build | None]:
    began_before_range = not came.is_closed and came.edge.bad == 0
    return {
        "last_good": came.good,
        "first_bad": None if began_before_range else came.bad,
        "last_bad": went.bad,
        "first_fixed": went.good,
    }


def edge_labels(came: Bound, went: Bound) -> dict[str, str | None]:
    return {key: build.label if build else None for key, build in edge_keys(came, went).items()}
