"""Decides which failure is the bug, and finds a build that shows it."""

from collections.abc import Callable
from dataclasses import dataclass

from firstbad.envs import healing
from firstbad.judging import bugs
from firstbad.judging.bugs import Behaviour, Failure
from firstbad.model.signature import Signature
from firstbad.search import edges
from firstbad.search.edges import History, Verdicts
from firstbad.workflows.bisection.line import Line

# With some answer in hand, this many runs are spent on looking for a better one.
_PATIENCE = 32
# In a range this short, every release after a failure is run, to be sure that it is the most recent.
_SHORT_RANGE = 24


class NoAnswer(Exception):
    def __init__(self, summary: str, remedy: str = "") -> None:
        super().__init__(summary)
        self.summary = summary
        self.remedy = remedy


@dataclass(frozen=True)
class Marks:
    """The builds that the user pointed at, by their place in the line."""

    good: int | None = None
    bad: int | None = None
    reported: int | None = None


@dataclass(frozen=True)
class Sighting:
    anchor: int  # a build that shows the bug, by which the line is judging from now on
    how: str


def identify(line: Line, marks: Marks) -> Sighting:
    options = line.repro.options
    if stated := bugs.stated(options.expect, options.any_failure):
        line.judge_by(stated)
    check_good(line, marks)
    if marks.bad is not None:
        return _from_bad(line, marks, marks.bad)
    if marks.reported is not None and options.hints:
        line[marks.reported]
    return _from_search(line) if stated else _unprompted(line)


def check_good(line: Line, marks: Marks) -> None:
    if marks.good is not None and line.verdict(trial := line[marks.good]) != "good":
        what = "its output matches --expect" if trial.outcome.status == "pass" else trial.outcome
        raise NoAnswer(
            f"--good {line.label(marks.good)} is not good: {what}",
            "Give a --good build on which the script passes, or leave it out to have one found.",
        )


def _stated(line: Line) -> str:
    return f"whatever matches --expect {line.repro.options.expect!r}" if line.repro.options.expect else "any failure"


def _from_bad(line: Line, marks: Marks, bad: int) -> Sighting:
    trial, name = line[bad], f"--bad {line.label(bad)}"
    if line.bug and line.verdict(trial) == "bad":
        return Sighting(bad, _stated(line))
    if not line.bug:
        for shown in filter(None, (trial, trial.unrepaired)):
            if shown.outcome.signature:
                return _by_failure(line, bad, shown.outcome.signature, f"the failure on {name}")
        references = [marks.good] if marks.good is not None else [0, len(line) - 1]
        for reference in references if trial.outcome.status == "pass" else ():
            if sighting := _by_output(line, reference, bad, f"what {name} prints"):
                return sighting
    if not trial.outcome.ran:
        raise NoAnswer(f"{name} cannot be tested: {trial.outcome.reason}", "Give another build, or another --python.")
    result = "the script passes" if trial.outcome.status == "pass" else f"it fails otherwise ({trial.outcome})"
    raise NoAnswer(
        f"The bug was not reproduced on {name}: {result}.",
        "Match the reporter's environment with --python, --with or --as-of; or pass --flaky if it comes and goes.",
    )


def _by_failure(line: Line, anchor: int, signature: Signature, how: str) -> Sighting:
    line.judge_by(Failure(signature))
    return Sighting(anchor, how)


def _by_output(line: Line, good: int, bad: int, how: str) -> Sighting | None:
    comparer = line.session.comparer(line.repro, [build.label for build in line.builds])
    before, after = line[good].outcome, line[bad].outcome
    if before.status != "pass" or not comparer.printed(before, after):
        return None
    for index in (good, bad):
        comparer.learn(line[index].outcome, line.again(index).outcome)
    differences = comparer.printed(before, after)
    if not differences:
        return None
    line.judge_by(
        Behaviour(lambda seen: not comparer.printed(after, seen), lambda seen: not comparer.printed(before, seen))
    )
    return Sighting(bad, f"{how} ({differences[0].right!r} in place of {differences[0].left!r})")


def _explore(line: Line, until: Callable[[Verdicts], bool]) -> None:
    budget = line.repro.options.budget or len(line)

    def ask(history: History, verdicts: Verdicts) -> int | None:
        done = until(verdicts) or len(verdicts) >= budget
        return None if done else edges.explore(history, verdicts)

    line.follow(ask)


def _from_search(line: Line) -> Sighting:
    line[len(line) - 1]
    _explore(line, lambda verdicts: "bad" in verdicts.values())
    bad = [index for index, verdict in line.verdicts().items() if verdict == "bad"]
    if not bad:
        raise not_reproduced(line)
    return Sighting(max(bad), _stated(line))


def _unprompted(line: Line) -> Sighting:
    """Until a bug is chosen, the line calls every failure bad."""
    newest = _newest_judged(line)
    trial = line[newest]
    if trial.outcome.signature:
        return _by_failure(
            line, newest, trial.outcome.signature, f"the failure of the newest build, {line.label(newest)}"
        )
    _hunt(line, newest)
    cured = max((index for index, verdict in line.verdicts().items() if verdict == "bad"), default=None)
    hidden = trial.unrepaired and trial.unrepaired.outcome.signature
    if hidden and (cured is None or _forgotten_dependency_is_the_bug(line, newest, hidden, cured)):
        how = f"the failure of the newest build, {line.label(newest)}, before its repair"
        return _by_failure(line, newest, hidden, how)
    if cured is not None and (signature := line[cured].outcome.signature):
        if any(index not in line.samples for index in range(cured, newest)):
            line.session.note(
                "Not every later build was run, so a more recent, short-lived bug could have been missed. "
                "If this one is not yours, say which is with --expect or --bad."
            )
        return _by_failure(
            line,
            cured,
            signature,
            f"the most recent failure that a later build cured, seen on {line.label(cured)}",
        )
    oldest = min(index for index, verdict in line.verdicts().items() if verdict == "good")
    if sighting := _by_output(line, oldest, newest, "the change of output between the ends"):
        return sighting
    raise not_reproduced(line)


def _newest_judged(line: Line) -> int:
    _explore(line, lambda verdicts: len(line) - 1 in verdicts and set(verdicts.values()) != {"unknown"})

    def judged() -> Verdicts:
        return {index: "unknown" if each == "unknown" else "bad" for index, each in line.verdicts().items()}

    if "bad" not in judged().values():
        raise not_reproduced(line)
    start = max(index for index, verdict in judged().items() if verdict == "bad")
    return line.follow(lambda history, verdicts: edges.nearest_edge(history, verdicts, start, 1), judged).bad


def _hunt(line: Line, newest: int) -> None:
    """Look for a failure that has a pass on both sides.

    One with no pass before it is often only the script being too new for the build, so the search goes on.
    """
    comparer = line.session.comparer(line.repro, [build.label for build in line.builds])

    def enough(verdicts: Verdicts) -> bool:
        passed = [index for index, verdict in verdicts.items() if verdict == "good"]
        failed = [index for index, verdict in verdicts.items() if verdict == "bad"]
        if failed and max(failed) > min(passed):
            return True
        tried = [line[index].outcome for index in (min(passed), newest) if index in line.samples]
        return len(verdicts) >= _PATIENCE and bool(failed or comparer.printed(tried[0], tried[-1]))

    def ask(history: History, verdicts: Verdicts) -> int | None:
        latest = max((index for index, verdict in verdicts.items() if verdict == "bad"), default=0)
        thorough = len(line) <= _SHORT_RANGE and not line.repro.options.quick
        if (enough(verdicts) and not thorough) or len(verdicts) >= (line.repro.options.budget or len(line)):
            return _last_failure(history, verdicts, latest)
        for probe in (_last_failure(history, verdicts, latest), _pass_before(line, history, latest)):
            if probe is not None:
                return probe
        return edges.explore(history, verdicts, latest)

    line.follow(ask)


def _last_failure(history: History, verdicts: Verdicts, latest: int) -> int | None:
    """The failure that a later build cured is the one just before the passes begin."""
    if verdicts.get(latest) != "bad":
        return None
    edge = edges.nearest_edge(history, verdicts, latest, 1)
    return edge if isinstance(edge, int) else None


def _pass_before(line: Line, history: History, latest: int) -> int | None:
    """A build that may show the failure on `latest` to be a regression, which would spare running all later ones."""
    signature = line[latest].outcome.signature if latest in line.samples else None
    if not signature:
        return None
    verdicts = {index: Failure(signature).verdict(line[index].outcome) for index in line.samples}
    edge = edges.nearest_edge(history, verdicts, latest, -1)
    # Beyond another failure lie, as a rule, only builds that are too old for the script.
    floor = max((index for index, verdict in verdicts.items() if index < latest and verdict == "unknown"), default=-1)
    return edge if isinstance(edge, int) and edge > floor else None


def _forgotten_dependency_is_the_bug(line: Line, newest: int, hidden: Signature, cured: int) -> bool:
    """So it is if earlier builds passed with no repair, and the only rival never worked at all."""
    lock = line[newest].lock
    passed = {index: line[index] for index, verdict in line.verdicts().items() if verdict == "good"}
    is_new = any(not trial.unrepaired for trial in passed.values())
    return bool(lock and is_new and cured < min(passed) and not healing.is_routine(line.session.machine, lock, hidden))


def not_reproduced(line: Line) -> NoAnswer:
    outcomes = [line[index].outcome for index in sorted(line.samples)]
    name = line.builds[0].package
    if not any(outcome.ran for outcome in outcomes):
        return NoAnswer(
            f"No build of {name} could be tested: {outcomes[-1].reason}",
            "Check the script's requirements, --python and --range.",
        )
    count = f"{len(outcomes)} build{'s' if len(outcomes) > 1 else ''} of {name}"
    if line.repro.options.expect:
        return NoAnswer(
            f"The bug was not reproduced: nothing matched --expect on {count}.",
            "Check the pattern against the runs listed, or widen --range.",
        )
    return NoAnswer(
        f"The bug was not reproduced: no failure was seen on {count}.",
        "If the bug raises nothing, add an assert, --expect or --watch; if it comes and goes, pass --flaky.",
    )
