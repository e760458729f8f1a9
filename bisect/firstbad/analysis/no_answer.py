"""The reasons why a search can end with no answer, each with what the user can try next."""

from collections.abc import Mapping

from firstbad.analysis.criterion_text import describe_symptom, has_no_symptom, quoted
from firstbad.model.options import Settings
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence, count_noun
from firstbad.runner.setup_faults import describe_fault, remedy_for

MATCH_THE_REPORTER = (
    "Match the reporter's environment with --python, --with or --as-of; or pass --flaky if the bug comes and goes."
)
ADD_A_CHECK = "Add an assert to the script, or give the wrong output with --expect."


class NoAnswer(Exception):
    def __init__(self, summary: str, remedy: str = "") -> None:
        super().__init__(summary)
        self.summary = as_sentence(summary)
        self.remedy = remedy


class SetupProblem(NoAnswer):
    """The script fails because of its set-up, and not because of the package."""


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


def not_on_bad(run: Run) -> NotSeen:
    """Make the error that says that the build named with --bad does not show the bug."""
    name = f"--bad {run.build.label}"
    if not run.outcome.ran:
        return NotSeen(f"{name} cannot be tested: {run.outcome.reason}", "Give another build, or another --python.")
    result = "the script passes" if run.passed else f"it fails in another way ({run.outcome})"
    return NotSeen(f"The bug was not reproduced on {name}: {result}.", MATCH_THE_REPORTER)


def not_as_described(runs: Mapping[int, Run], start: int | None, settings: Settings) -> NotAsDescribed:
    """Make the error that says that no run did what the bug report describes, and what the script did instead.

    `runs` are keyed by their build's index, and `start` is the index of the build that the report names.
    """
    ran = {index: run for index, run in runs.items() if run.outcome.ran}
    if not ran:
        run = runs[max(runs)]
        summary = f"No build of {run.build.package} could be tested: {run.outcome.reason}"
        return NotAsDescribed(summary, MATCH_THE_REPORTER)
    run = ran[start if start in ran else max(ran)]
    seen = f"On {run.build}, the script {describe_behaviour(run)}"
    if has_no_symptom(settings):
        return NotAsDescribed(f"No answer: the report quotes no error and no output. {seen}", ADD_A_CHECK)
    builds = f"{count_noun(len(ran), 'build')} of {run.build.package}"
    summary = f"The bug was not reproduced: {describe_symptom(settings)} was not seen on {builds}. {seen}"
    if fault := run.outcome.setup_fault:
        return NotAsDescribed(summary, f"It may be that {describe_fault(fault)}. {remedy_for(fault)}")
    return NotAsDescribed(summary, MATCH_THE_REPORTER)


def describe_behaviour(run: Run) -> str:
    """Return the words that follow "the script", such as "passes and prints `3`"."""
    outcome = run.outcome
    if not run.passed:
        return f"fails with {outcome}"
    last = outcome.printed[-1].text if outcome.printed else outcome.stdout
    return f"passes and prints {quoted(last)}" if last.strip() else "passes"
