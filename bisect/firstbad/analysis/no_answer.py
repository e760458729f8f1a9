"""The reasons why a search can end with no answer, each with what the user can try next."""

from collections.abc import Collection, Mapping

from firstbad.analysis.criterion_text import describe_symptom, has_no_symptom, quoted
from firstbad.bug_reports import words
from firstbad.judging.noise import strip_decoration
from firstbad.model.build import is_development_version
from firstbad.model.needs import Need
from firstbad.model.options import Settings
from firstbad.model.repro import Repro
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence, count_noun
from firstbad.runner.setup_faults import describe_fault, remedy_for

MATCH_THE_REPORTER = (
    "Match the reporter's environment with --python, --with or --as-of; or pass --flaky if the bug comes and goes."
)
ADD_A_CHECK = "Add an assert to the script, or give the wrong output with --expect."
_LACKED_BY_THIS_MACHINE = ("file", "network", "gpu", "cluster", "compiler")  # kinds of set-up fault
_COST_BY_METRIC = {"memory": "the use of memory", "time": "speed"}
_LONG_WAIT = 60  # seconds
_REMEDY_BY_PERMISSION = {
    "gpu": "Run the same command with --gpu on a machine that has one.",
    "network": "Pass --network if you trust the script.",
    None: "If the bug can show without that, give a script that does so with --script.",
}


class NoAnswer(Exception):
    def __init__(self, summary: str, remedy: str = "") -> None:
        super().__init__(summary)
        self.summary = as_sentence(summary)
        self.remedy = remedy


class SetupProblem(NoAnswer):
    """The script fails because of its set-up, and not because of the package."""


class CannotRunHere(NoAnswer):
    """The bug takes something that runs do not get, such as a GPU or the reporter's files."""


class NotSeen(NoAnswer):
    """The bug did not show where it was looked for."""


class NotReproduced(NotSeen):
    """No build in the range fails."""


class NotAsDescribed(NotSeen):
    """No build that was tried does what the report says."""


def not_set_up(run: Run) -> SetupProblem:
    """Make the error that says that a run failed because of the script's set-up."""
    fault = run.outcome.setup_fault
    assert fault
    summary = f"No answer: on {run.build}, {describe_fault(fault)}. It fails with {run.failure}"
    return SetupProblem(summary, remedy_for(fault))


def check_can_run(readings: Collection[Repro], is_bad_given: bool) -> None:
    """Raise CannotRunHere if every script of a bug report certainly needs something that runs do not get.

    A user who names a bad build is trusted to know better.
    """
    needs = [next((need for need in each.script.needs if need.is_certain), None) for each in readings]
    if needs[0] and all(needs) and not is_bad_given and all(each.settings.is_from_report for each in readings):
        remedy = f"{_REMEDY_BY_PERMISSION[needs[0].met_by]} To try all the same, name a release with --bad."
        raise CannotRunHere(f"Cannot be run here: the bug needs {_describe_need(needs[0])}", remedy)


def cannot_run_here(run: Run) -> CannotRunHere | None:
    """Return the error for a run that did not show the bug, if something that it lacked may be the reason."""
    fault, needs = run.outcome.setup_fault, run.spec.script.needs
    if fault and _is_stopped_by_this_machine(run):
        summary = f"Cannot be run here: {describe_fault(fault)}. On {run.build}, it fails with {run.failure}"
        return CannotRunHere(summary, remedy_for(fault))
    if fault or not needs or not run.outcome.ran:
        return None
    return CannotRunHere(
        f"Cannot be run here: the bug may need {_describe_need(needs[0])}. A run without that says nothing about it. "
        f"On {run.build}, the script {describe_behaviour(run)}",
        _REMEDY_BY_PERMISSION[needs[0].met_by],
    )


def _is_stopped_by_this_machine(run: Run) -> bool:
    fault = run.outcome.setup_fault
    return fault is not None and fault.kind in _LACKED_BY_THIS_MACHINE


def _describe_need(need: Need) -> str:
    return f"{need.what} ({need.sign})"


def no_build_would_get_further(runs: Collection[Run]) -> bool:
    """Whether a script's runs so far, none of which shows the bug, make it pointless to try it on more builds."""
    ran = [run for run in runs if run.outcome.ran]
    if not ran or any(run.passed for run in ran):
        return False
    faults = [run.outcome.setup_fault for run in ran]
    if all(
        each and each.kind != "environment" and (each.is_certain or each.kind in ("file", "gpu")) for each in faults
    ):
        return True
    has_waited_enough = len(ran) > 1 or ran[0].outcome.seconds >= _LONG_WAIT
    return has_waited_enough and all(run.outcome.status == "timeout" for run in ran)


def not_on_bad(run: Run) -> NoAnswer:
    """Make the error that says that the build named with --bad does not show the bug."""
    name = f"--bad {run.build.label}"
    if run.passed and (lacking := cannot_run_here(run)):
        return lacking
    if not run.outcome.ran:
        return NotSeen(f"{name} cannot be tested: {run.outcome.reason}", "Give another build, or another --python.")
    result = "the script passes" if run.passed else f"it fails in another way ({run.outcome})"
    return NotSeen(f"The bug was not reproduced on {name}: {result}.", MATCH_THE_REPORTER)


def not_as_described(runs: Mapping[int, Run], start: int | None, settings: Settings) -> NoAnswer:
    """Make the error that says that no run did what the bug report describes, and what the script did instead.

    `runs` are keyed by their build's index, and `start` is the index of the build that the report names.
    """
    ran = {index: run for index, run in runs.items() if run.outcome.ran}
    if not ran:
        run = runs[max(runs)]
        summary = f"No build of {run.build.package} could be tested: {run.outcome.reason}"
        return NotAsDescribed(summary, MATCH_THE_REPORTER)
    passed = {index: run for index, run in ran.items() if run.passed}
    telling = passed or {index: run for index, run in ran.items() if _is_stopped_by_this_machine(run)} or ran
    run = telling[start if start in telling else max(telling)]
    seen = f"On {run.build}, the script {describe_behaviour(run)}"
    lacking = cannot_run_here(run)
    if has_no_symptom(settings) and not (lacking and run.outcome.setup_fault):
        first = run if start is None else ran.get(start, run)
        seen = f"On {first.build}, the script {describe_behaviour(first)}"
        return NotAsDescribed(*describe_no_symptom(settings, seen))
    if lacking:
        return lacking
    if not passed:
        return _never_got_there(run, seen)
    builds = f"{count_noun(len(passed), 'build')} of {run.build.package}"
    summary = as_sentence(f"The bug was not reproduced: {describe_symptom(settings)} was not seen on {builds}. {seen}")
    if start in ran and start not in passed:
        summary = as_sentence(f"{summary} On {ran[start].build.label}, it {describe_behaviour(ran[start])}")
    if is_development_version(settings.reported) and len(ran) > 1:
        summary += f" The report is about {settings.reported}, so the bug may never have been in a release."
    return NotAsDescribed(summary, MATCH_THE_REPORTER)


def describe_no_symptom(settings: Settings, seen: str) -> tuple[str, str]:
    """Return the summary and the remedy for a report that gives nothing by which to judge a run.

    `seen` says what the script did.
    """
    title = next((each.seen for each in settings.symptoms if each.kind == "title"), "")
    for metric, cost in _COST_BY_METRIC.items():
        if words.mentions(title, metric):
            summary = f"No answer: the report is about {cost}, which this search does not measure. {seen}"
            return summary, f"Pass --metric {metric}. The script must come to an end for that."
    return f"No answer: the report quotes no error and no output. {seen}", ADD_A_CHECK


def _never_got_there(run: Run, seen: str) -> NotAsDescribed:
    """Make the error for a script that ran to its end on no build, and so cannot show that the bug is absent."""
    if fault := run.outcome.setup_fault:
        summary = f"No answer: the script did not get as far as the bug, as {describe_fault(fault)}. {seen}"
        return NotAsDescribed(summary, remedy_for(fault))
    if run.outcome.status == "timeout":
        summary = f"No answer: the script did not get to its end, or as far as the bug, in time. {seen}"
        return NotAsDescribed(summary, "Make the script do less, or raise --timeout.")
    summary = f"No answer: the script fails in another way, so it may be that it did not get as far as the bug. {seen}"
    return NotAsDescribed(summary, f"If that failure is the bug, say so with --expect. {MATCH_THE_REPORTER}")


def describe_runs_so_far(runs: Collection[Run]) -> str:
    """Say what a report's script did, for a search that was stopped before it had settled what the bug is."""
    ran = [run for run in runs if run.outcome.ran]
    return f"there is no answer yet. On {ran[-1].build}, the script {describe_behaviour(ran[-1])}" if ran else ""


def describe_behaviour(run: Run) -> str:
    """Return the words that follow "the script", such as "passes and prints `3`"."""
    outcome = run.outcome
    if outcome.status == "timeout":
        return f"is stopped {outcome.reason}"
    if not run.passed:
        return f"fails with {outcome}"
    last = strip_decoration(outcome.printed[-1].text if outcome.printed else outcome.stdout)
    return f"passes and prints {quoted(last)}" if last.strip() else "passes"
