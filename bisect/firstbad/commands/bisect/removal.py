"""Looks for the script's real bug where the newest builds only lack a name that it uses."""

from firstbad.analysis.stage import Stage
from firstbad.judging.criterion import BugCriterion
from firstbad.model.python import parse_leniently
from firstbad.model.records import Verdict
from firstbad.model.run import Run
from firstbad.runner.setup_faults import is_raised_by_script
from firstbad.search import edges
from firstbad.search.edges import OLDER, History

_MOST_RUNS = 8  # spent on looking for a bug that was fixed before the removal, in a long range or with --quick


def lacks_a_name(run: Run) -> bool:
    """Whether the script failed on a module or a name that its build does not have."""
    fault = run.outcome.setup_fault
    return bool(fault and (fault.kind == "name" or (fault.kind == "package" and is_raised_by_script(run.failure))))


def failure_before_removal(stage: Stage, newest: int, is_thorough: bool) -> int | None:
    """Find an older build that has the name and fails all the same. With None, the removal itself is the bug.

    That is the last build with the name, if it fails. If it passes, and the removal kept part of the script from
    running, it is the latest failure that has a pass before it.
    """
    last = _last_with_the_name(stage, newest)
    if last is None or _is_real_failure(stage.run(last)):
        return last
    if _failed_at_its_end(stage.run(newest)):
        return None
    history = History([build.made for build in stage.builds[: last + 1]])
    for _ in range(len(stage) if is_thorough else _MOST_RUNS):
        if _latest_regression(stage, last) is not None:
            break
        verdicts = {index: _verdict(run) for index, run in stage.tested().items() if index <= last}
        if (probe := edges.explore(history, verdicts)) is None:
            break
        stage.run(probe)
    return _latest_regression(stage, last)


def _last_with_the_name(stage: Stage, start: int) -> int | None:
    """Several names may have been removed, one after the other."""
    removal = BugCriterion.of_failure(stage.run(start), "newest failure")
    last = stage.boundary_from(start, OLDER, lambda run: _shows(removal, run)).beyond
    return _last_with_the_name(stage, last) if last is not None and lacks_a_name(stage.run(last)) else last


def _shows(criterion: BugCriterion, run: Run) -> bool | None:
    return criterion.verdict(run) == "bad" if run.outcome.tells else None


def _latest_regression(stage: Stage, last: int) -> int | None:
    tested = stage.tested()
    first_pass = min((index for index, run in tested.items() if run.passed), default=last)
    failed = (index for index, run in tested.items() if first_pass < index < last and _is_real_failure(run))
    return max(failed, default=None)


def _is_real_failure(run: Run) -> bool:
    return run.outcome.signature is not None and run.outcome.setup_fault is None


def _verdict(run: Run) -> Verdict:
    return "good" if run.passed else "bad" if _is_real_failure(run) else "unknown"


def _failed_at_its_end(run: Run) -> bool:
    """Whether the failure is in the script's last statement, so that the missing name may be the script's point."""
    script = run.spec.script.unported
    body = parse_leniently(script.text).body
    lines = [frame.line for frame in run.failure.frames if frame.function == "<module>"]
    return bool(body and lines) and lines[0] >= script.written_line(body[-1].lineno)
