"""What porting means for a bisection's edges: those that it may have made, and those that it cannot get past."""

from dataclasses import replace

from firstbad.inquiry.bisection.bounds import Bound
from firstbad.inquiry.line import Line
from firstbad.inquiry.no_answer import MadeByPort, NoAnswer
from firstbad.inquiry.port_check import PortCheck
from firstbad.inquiry.ports import check_port
from firstbad.inquiry.remarks import Remarks
from firstbad.inquiry.tester import Tester
from firstbad.model.experiment import Trial
from firstbad.model.findings import Absence
from firstbad.search import edges
from firstbad.search.edges import NEWER, OLDER, Window


def check_edge(bound: Bound, tester: Tester) -> PortCheck | None:
    line, edge = bound.line, bound.edge
    if edge.good is None:
        return None
    return check_port(line.test(edge.good), line.test(edge.bad), line.question, tester)


def without_false_edges(line: Line, anchor: int, window: Window, tester: Tester, remark: Remarks) -> Window:
    """Where a rewrite turns the verdict by itself, no run with it counts, and the edges are sought again."""
    while True:
        checks = (check_edge(Bound(line, edge), tester) for edge in (window.went, window.came))
        refuted = next((each for each in checks if each and each.at_fault), None)
        if not refuted:
            return window
        remark(refuted)
        line.judge_by(replace(line.question, distrusted=(*line.question.distrusted, *refuted.at_fault)))
        if line.question.verdict(line.test(anchor)) != "bad":
            raise NoAnswer(MadeByPort(line.test(anchor)))
        window = line.follow(lambda history, verdicts: edges.window(history, verdicts, anchor))


def check_other_edge(bound: Bound) -> PortCheck | None:
    """For an edge in a value or a rate, which one more run would not settle."""
    if not bound.is_closed:
        return None
    old, new = bound.trials()
    good, bad = (old, new) if bound.is_break else (new, old)
    return None if good.experiment.script.text == bad.experiment.script.text else PortCheck(good, bad)


def failure_beyond(bound: Bound) -> Trial | None:
    """The nearest later build that fails in another way, where no later one passes."""
    later = (trial for index, trial in bound.line.tested().items() if index > bound.edge.bad)
    return None if bound.is_closed else next((trial for trial in later if trial.outcome.failed), None)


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
