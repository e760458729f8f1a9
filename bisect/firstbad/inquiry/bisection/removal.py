"""Looks for the script's real bug where the newest builds only lack a name that it uses."""

from firstbad.inquiry.line import Line
from firstbad.inquiry.question import Question
from firstbad.lab.setup_faults import is_raised_by_script
from firstbad.model.experiment import Trial
from firstbad.model.findings import Verdict
from firstbad.model.python import parse_leniently
from firstbad.search import edges
from firstbad.search.edges import OLDER, History

_MOST_RUNS = 8  # spent on looking for a bug that was fixed before the removal, in a long range or with --quick


def lacks_a_name(trial: Trial) -> bool:
    """Whether the script failed on a module or a name that its build does not have."""
    fault = trial.outcome.setup_fault
    return bool(fault and (fault.kind == "name" or (fault.kind == "package" and is_raised_by_script(trial.failure))))


def failure_before_removal(line: Line, newest: int, is_thorough: bool) -> int | None:
    """Find an older build that has the name and fails all the same. With None, the removal itself is the bug.

    That is the last build with the name, if it fails. If it passes, and the removal kept part of the script from
    running, it is the latest failure that has a pass before it.
    """
    last = _last_with_the_name(line, newest)
    if last is None or _is_real_failure(line.test(last)):
        return last
    if _failed_at_its_end(line.test(newest)):
        return None
    history = History([build.made for build in line.builds[: last + 1]])
    for _ in range(len(line) if is_thorough else _MOST_RUNS):
        if _latest_regression(line, last) is not None:
            break
        verdicts = {index: _verdict(trial) for index, trial in line.tested().items() if index <= last}
        if (probe := edges.explore(history, verdicts)) is None:
            break
        line.test(probe)
    return _latest_regression(line, last)


def _last_with_the_name(line: Line, start: int) -> int | None:
    """Several names may have been removed, one after the other."""
    removal = Question.of_failure(line.test(start), "newest failure")
    last = line.boundary_from(start, OLDER, lambda trial: _shows(removal, trial)).beyond
    return _last_with_the_name(line, last) if last is not None and lacks_a_name(line.test(last)) else last


def _shows(question: Question, trial: Trial) -> bool | None:
    return question.verdict(trial) == "bad" if trial.outcome.tells else None


def _latest_regression(line: Line, last: int) -> int | None:
    tested = line.tested()
    first_pass = min((index for index, trial in tested.items() if trial.passed), default=last)
    failed = (index for index, trial in tested.items() if first_pass < index < last and _is_real_failure(trial))
    return max(failed, default=None)


def _is_real_failure(trial: Trial) -> bool:
    return trial.outcome.signature is not None and trial.outcome.setup_fault is None


def _verdict(trial: Trial) -> Verdict:
    return "good" if trial.passed else "bad" if _is_real_failure(trial) else "unknown"


def _failed_at_its_end(trial: Trial) -> bool:
    """Whether the failure is in the script's last statement, so that the missing name may be the script's point."""
    script = trial.experiment.script.unported
    body = parse_leniently(script.text).body
    lines = [frame.line for frame in trial.failure.frames if frame.function == "<module>"]
    return bool(body and lines) and lines[0] >= script.written_line(body[-1].lineno)
