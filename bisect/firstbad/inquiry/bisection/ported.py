"""What porting means for a bisection's edges: those that it may have made, and those that it cannot get past."""

from dataclasses import replace
from functools import partial

from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import MadeByPort, NoAnswer
from firstbad.inquiry.port_check import PortCheck
from firstbad.inquiry.ports import check_port
from firstbad.inquiry.remarks import Remarks
from firstbad.inquiry.tester import Tester
from firstbad.model.experiment import Trial
from firstbad.model.findings import Absence
from firstbad.search import stretches
from firstbad.search.edges import NEWER, OLDER, Window


def check_edge(bound: Bound, tester: Tester) -> PortCheck | None:
    line, edge = bound.line, bound.edge
    if edge.good is None:
        return None
    return check_port(line.test(edge.good), line.test(edge.bad), line.question, tester)


def without_false_edges(
    line: Line, anchor: int, windows: list[Window], tester: Tester, remark: Remarks
) -> list[Window]:
    """Where a rewrite turns the verdict by itself, no run with it counts, and the edges are sought again."""
    while True:
        checks = (check_edge(Bound(line, edge), tester) for each in windows for edge in (each.went, each.came))
        refuted = next((each for each in checks if each and each.at_fault), None)
        if not refuted:
            return windows
        remark(refuted)
        line.judge_by(replace(line.question, distrusted=(*line.question.distrusted, *refuted.at_fault)))
        if line.question.verdict(line.test(anchor)) != "bad":
            raise NoAnswer(MadeByPort(line.test(anchor)))
        windows = line.follow(partial(stretches.stretches, anchor=anchor))


def last_in_same_form(line: Line, start: int) -> int:
    """Find the newest build that runs the same form of the script as `start`.

    If the bug was fixed and a later port brings the error back, this is the build that passes.
    """
    text = line.test(start).experiment.script.text
    if all(trial.experiment.script.text == text for index, trial in line.tested().items() if index > start):
        return max(line.tested())

    def has_same_form(trial: Trial) -> bool | None:
        return trial.experiment.script.text == text if trial.outcome.tells else None

    return line.boundary_from(start, NEWER, has_same_form).last


def check_other_edge(bound: Bound) -> PortCheck | None:
    """For an edge in a value or a rate, which one more run would not settle."""
    if not bound.is_closed:
        return None
    old, new = bound.trials()
    good, bad = (old, new) if bound.is_break else (new, old)
    return None if good.experiment.script.text == bad.experiment.script.text else PortCheck(good, bad)


def failure_beyond(bound: Bound) -> Trial | None:
    """The nearest later build that fails in another way, where no later one passes."""
    line = bound.line
    later = (trial for index, trial in line.tested().items() if index > bound.edge.bad)
    failed = (trial for trial in later if trial.outcome.failed or line.question.other_error_in(trial))
    return None if bound.is_closed else next(failed, None)


def absence_beyond(bound: Bound, step: int) -> Absence | None:
    """What the nearest builds beyond an open edge lack, if they were run and that is what stopped them."""
    line, kind = bound.line, "removed" if step == NEWER else "not-yet"
    if bound.is_closed:
        return None
    beyond = range(bound.edge.bad + step, -1 if step == OLDER else len(line), step)
    absences = [(line.builds[index], line.specimens[index].absence) for index in beyond]
    for build, absence in absences:
        if absence and absence.kind == kind:
            is_adjacent = build is absences[0][0]
            return absence.model_copy(update={"release": absence.release or (build.label if is_adjacent else None)})
    return None
