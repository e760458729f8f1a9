"""Bisects a watched value: every place in the range where it changes."""

from firstbad.judging.bugs import Behaviour
from firstbad.judging.outputs import Comparer
from firstbad.model.errors import InputError
from firstbad.model.findings import Change
from firstbad.model.outcome import Outcome
from firstbad.search import edges
from firstbad.search.edges import Edge, History, Verdicts, Window
from firstbad.workflows.bisection.identify import Marks, NoAnswer, check_good, not_reproduced
from firstbad.workflows.bisection.line import Line

_SHOWN = 20


def search(line: Line, marks: Marks) -> tuple[Window, list[Change]]:
    """The window is that of the value on --bad if it is given, else of the first departure from the oldest."""
    check_good(line, marks)
    if marks.bad is not None:
        line[marks.bad]
    comparer = line.session.comparer(line.repro, [])
    first = _baseline(line, comparer)

    def varies(_: History, known: Verdicts) -> bool:
        return any(comparer.watched(line[first].outcome, line[each].outcome) for each in _valued(line))

    line.follow(lambda history, known: None if varies(history, known) else edges.explore(history, known))
    steps = _steps(line, comparer, first)
    if aside := comparer.set_aside():
        line.session.note(f"Set aside, since it differs between two runs of one build: {', '.join(aside[:_SHOWN])}.")
    if not steps:
        names = ", ".join(line.repro.options.watch)
        raise NoAnswer(
            f"{names} is the same, within tolerance, on all {len(_valued(line))} builds that could be compared.",
            "Tighten --rtol and --atol, or widen --range.",
        )
    changes = [
        Change(
            before=line.builds[old].label,
            after=line.builds[new].label,
            differences=comparer.watched(line[old].outcome, line[new].outcome)[:_SHOWN],
        )
        for old, new in steps
    ]
    return _window(line, comparer, steps, marks), changes


def _valued(line: Line) -> list[int]:
    return [index for index in sorted(line.samples) if line[index].outcome.status == "pass"]


def _baseline(line: Line, comparer: Comparer) -> int:
    """The oldest build that passes, run twice to learn what varies by itself."""
    line[0], line[len(line) - 1]
    line.follow(lambda history, known: None if "good" in known.values() else edges.explore(history, known))
    if not _valued(line):
        failure = line[len(line) - 1].outcome
        raise (
            NoAnswer(f"No build passes, so no value can be compared: {failure}")
            if failure.ran
            else not_reproduced(line)
        )

    def passing() -> Verdicts:
        return {index: "bad" if index in _valued(line) else "unknown" for index in line.samples}

    start = _valued(line)[0]
    first = line.follow(lambda history, known: edges.nearest_edge(history, known, start, -1), passing).bad
    require_values(line.repro.options.watch, [line[index].outcome for index in _valued(line)])
    comparer.learn(line[first].outcome, line.again(first).outcome)
    return first


def require_values(names: list[str], outcomes: list[Outcome]) -> None:
    paths = {path for outcome in outcomes for path in outcome.values}
    for name in names:
        if not any(path == name or path.startswith((f"{name}.", f"{name}[")) for path in paths):
            raise InputError(
                f"The script ends with no global named {name}.",
                "Check the spelling; a function's local variables cannot be watched.",
            )


def _steps(line: Line, comparer: Comparer, start: int) -> list[tuple[int, int]]:
    steps: list[tuple[int, int]] = []
    while True:

        def likeness(start: int = start) -> Verdicts:
            valued = {index: comparer.watched(line[start].outcome, line[index].outcome) for index in _valued(line)}
            return {i: "unknown" if i not in valued else "good" if valued[i] else "bad" for i in line.samples}

        edge = line.follow(lambda history, known, start=start: edges.nearest_edge(history, known, start, 1), likeness)  # type: ignore[misc]
        if edge.good is None:
            return steps
        noisy = len(comparer.noisy_values)
        if not line.repro.options.quick:  # a later build may be noisy where the baseline was not
            comparer.learn(line[edge.good].outcome, line.again(edge.good).outcome)
        if len(comparer.noisy_values) == noisy:
            steps.append((edge.bad, edge.good))
            start = edge.good


def _window(line: Line, comparer: Comparer, steps: list[tuple[int, int]], marks: Marks) -> Window:
    leading = [step for step in steps if marks.bad is not None and step[1] <= marks.bad]
    old, new = leading[-1] if leading else steps[0]
    if marks.bad is not None and not leading:  # --bad has the oldest value, so what is sought is its fix
        line.judge_by(_departure(comparer, line[new].outcome))
        return Window(Edge(_valued(line)[0], None), Edge(old, new))
    line.judge_by(_departure(comparer, line[old].outcome))
    back = next((step for step in steps if step[0] >= new and line.verdict(line[step[1]]) == "good"), None)
    return Window(Edge(new, old), Edge(*back) if back else Edge(_valued(line)[-1], None))


def _departure(comparer: Comparer, good: Outcome) -> Behaviour:
    return Behaviour(lambda seen: bool(comparer.watched(good, seen)), lambda _: True)
