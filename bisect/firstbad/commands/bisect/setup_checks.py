"""Keeps a bisection from blaming the package for the script's set-up."""

from firstbad.analysis.no_answer import NoAnswer, NotReproduced, SetupProblem, not_set_up
from firstbad.analysis.stage import Stage
from firstbad.model.run import Run
from firstbad.runner.setup_faults import is_raised_by_script
from firstbad.search.edges import Stretch

_ENOUGH = 3  # builds that the set-up stops, with none that it does not


def is_hopeless(stage: Stage) -> bool:
    ran = [run for run in stage.tested().values() if run.outcome.ran]
    return len(ran) >= _ENOUGH and all(run.outcome.is_blocked and _stops_every_build(run) for run in ran)


def check_setup(stage: Stage) -> None:
    """A failure that looks like set-up is a bug only if the same set-up does for some build."""
    if stage.having("good"):
        return
    shown_by = stage.criterion.shown_by
    if shown_by and shown_by.outcome.setup_fault:
        raise not_set_up(shown_by)
    if stopped := _newest_stopped(stage):  # it may be all that keeps the other builds from passing
        raise not_set_up(stopped)


def may_have_missed_a_pass(stage: Stage) -> bool:
    """`check_setup` would object, but only to what some build's own code needs, which another may do without."""
    stopped = None if stage.having("good") else _newest_stopped(stage)
    return stopped is not None and not is_raised_by_script(stopped.failure)


def check_not_too_old(stage: Stage, stretch: Stretch) -> None:
    """A name that older releases lack is no bug that was fixed."""
    shown_by = stage.criterion.shown_by
    fault = shown_by.outcome.setup_fault if shown_by else None
    was_never_there = fault and fault.kind == "name" and stretch.introduced.good is None
    if was_never_there and stage.criterion.rule == "fixed failure" and stretch.fixed.good is not None:
        last, passing = stage.run(stretch.fixed.bad), stage.builds[stretch.fixed.good]
        raise SetupProblem(
            f"The bug was not reproduced: the script passes on {passing}, and {last.build} is too old for it "
            f"({last.failure}).",
            f"If that failure is the bug, say so with --bad {last.build.spelling}.",
        )


def explained(no_answer: NoAnswer, stage: Stage) -> NoAnswer:
    """The set-up, where that is why a search came to nothing."""
    ran = [run for run in stage.tested().values() if run.outcome.ran]
    if isinstance(no_answer, SetupProblem) or not ran:
        return no_answer
    newest, fault = ran[-1], ran[-1].outcome.setup_fault
    none_passes = isinstance(no_answer, NotReproduced) and not stage.having("good")
    return not_set_up(newest) if fault and (fault.is_certain or none_passes) else no_answer


def _newest_stopped(stage: Stage) -> Run | None:
    return next(filter(_stops_every_build, map(stage.run, reversed(stage.having("unknown")))), None)


def _stops_every_build(run: Run) -> bool:
    """Whether the script itself lacks something, as against a build that lacks what the script uses."""
    fault = run.outcome.setup_fault
    if not fault or fault.kind in ("name", "package", "environment"):
        return False
    return fault.is_certain or is_raised_by_script(run.failure)
