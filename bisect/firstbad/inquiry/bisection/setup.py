"""Keeps a bisection from blaming the package for the script's set-up."""

from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import DeadEnd, NoAnswer, NotReproduced, NotSetUp, TooOld
from firstbad.lab.setup_faults import is_raised_by_script
from firstbad.model.experiment import Trial
from firstbad.search.edges import Window

_ENOUGH = 3  # builds that the set-up stops, with none that it does not


def is_hopeless(line: Line) -> bool:
    ran = [trial for trial in line.tested().values() if trial.outcome.ran]
    return len(ran) >= _ENOUGH and all(trial.outcome.is_blocked and _stops_every_build(trial) for trial in ran)


def check_setup(line: Line) -> None:
    """A failure that looks like set-up is a bug only if the same set-up does for some build."""
    if line.having("good"):
        return
    shown_by = line.question.shown_by
    if shown_by and (fault := shown_by.outcome.setup_fault):
        raise NoAnswer(NotSetUp(shown_by, fault))
    if stopped := _newest_stopped(line):  # it may be all that keeps the other builds from passing
        raise NoAnswer(stopped)


def may_have_missed_a_pass(line: Line) -> bool:
    """`check_setup` would object, but only to what some build's own code needs, which another may do without."""
    stopped = None if line.having("good") else _newest_stopped(line)
    return stopped is not None and not is_raised_by_script(stopped.trial.failure)


def check_not_too_old(line: Line, window: Window) -> None:
    """A name that older releases lack is no bug that was fixed."""
    shown_by = line.question.shown_by
    fault = shown_by.outcome.setup_fault if shown_by else None
    was_never_there = fault and fault.kind == "name" and window.came.good is None
    if was_never_there and line.question.rule == "fixed failure" and window.went.good is not None:
        raise NoAnswer(TooOld(line.test(window.went.bad), line.builds[window.went.good]))


def explained(dead_end: DeadEnd, line: Line) -> DeadEnd:
    """The set-up, where that is why a search came to nothing."""
    ran = [trial for trial in line.tested().values() if trial.outcome.ran]
    if isinstance(dead_end, NotSetUp | TooOld) or not ran:
        return dead_end
    newest, fault = ran[-1], ran[-1].outcome.setup_fault
    none_passes = isinstance(dead_end, NotReproduced) and not line.having("good")
    return NotSetUp(newest, fault) if fault and (fault.is_certain or none_passes) else dead_end


def _newest_stopped(line: Line) -> NotSetUp | None:
    for index in reversed(line.having("unknown")):
        trial = line.test(index)
        if (fault := trial.outcome.setup_fault) and _stops_every_build(trial):
            return NotSetUp(trial, fault)
    return None


def _stops_every_build(trial: Trial) -> bool:
    """Whether the script itself lacks something, as against a build that lacks what the script uses."""
    fault = trial.outcome.setup_fault
    if not fault or fault.kind in ("name", "package", "environment"):
        return False
    return fault.is_certain or is_raised_by_script(trial.failure)
