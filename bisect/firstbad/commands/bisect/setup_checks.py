"""Keeps a bisection from blaming the package for the script's set-up."""

from firstbad.analysis.no_answer import NoAnswer, NotReproduced, SetupProblem, not_set_up
from firstbad.analysis.stage import Stage
from firstbad.model.run import Run
from firstbad.runner.setup_faults import is_raised_by_script
from firstbad.search.edges import Stretch

_ENOUGH = 3  # builds that fail on the set-up, after which the search gives up


def setup_blocks_every_build(stage: Stage) -> bool:
    """Whether several builds were run, and all failed on something that the script itself lacks."""
    ran = [run for run in stage.tested().values() if run.outcome.ran]
    return len(ran) >= _ENOUGH and all(run.outcome.is_blocked_by_setup and _stops_every_build(run) for run in ran)


def check_setup(stage: Stage) -> None:
    """Raise SetupProblem if no build passes and the script's set-up may be the reason."""
    if stage.indexes_with("good"):
        return
    shown_by = stage.criterion.shown_by
    if shown_by and shown_by.outcome.setup_fault:
        raise not_set_up(shown_by)
    if blocked := _newest_blocked_run(stage):  # it may be all that keeps the other builds from passing
        raise not_set_up(blocked)


def may_have_missed_a_pass(stage: Stage) -> bool:
    """Whether no build has passed and one failed on set-up inside the package, so that another build may pass."""
    blocked = None if stage.indexes_with("good") else _newest_blocked_run(stage)
    return blocked is not None and not is_raised_by_script(blocked.failure)


def check_not_too_old(stage: Stage, stretch: Stretch) -> None:
    """Raise SetupProblem if the "fixed" failure is only that older releases lack a name which the script uses."""
    shown_by = stage.criterion.shown_by
    fault = shown_by.outcome.setup_fault if shown_by else None
    was_never_there = fault and fault.kind == "name" and stretch.introduced.good is None
    if was_never_there and stage.criterion.rule == "fixed failure" and stretch.fixed.good is not None:
        last, passing = stage.run(stretch.fixed.bad), stage.builds[stretch.fixed.good]
        raise SetupProblem(
            f"The bug was not reproduced: the script passes on {passing}, and {last.build} is too old for it "
            f"({last.failure}).",
            f"If that failure is the bug, say so with --bad {last.build.cli_name}.",
        )


def blame_setup_if_likely(no_answer: NoAnswer, stage: Stage) -> NoAnswer:
    """Return a SetupProblem if the script's set-up is why the search found nothing, and else `no_answer` itself."""
    ran = [run for run in stage.tested().values() if run.outcome.ran]
    if isinstance(no_answer, SetupProblem) or not ran:
        return no_answer
    newest, fault = ran[-1], ran[-1].outcome.setup_fault
    none_passes = isinstance(no_answer, NotReproduced) and not stage.indexes_with("good")
    return not_set_up(newest) if fault and (fault.is_certain or none_passes) else no_answer


def _newest_blocked_run(stage: Stage) -> Run | None:
    """Return the newest run that cannot be judged because the script itself lacks something."""
    return next(filter(_stops_every_build, map(stage.run, reversed(stage.indexes_with("unknown")))), None)


def _stops_every_build(run: Run) -> bool:
    """Whether the run failed on something that no build would supply, such as a missing file or argument."""
    fault = run.outcome.setup_fault
    if not fault or fault.kind in ("name", "package", "environment"):
        return False
    return fault.is_certain or is_raised_by_script(run.failure)
