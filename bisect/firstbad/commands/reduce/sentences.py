"""The summary and the notes of a `reduce` finding."""

from collections.abc import Iterator

from firstbad.commands.reduce.finding import ReduceFinding
from firstbad.commands.reduce.search import Reduction
from firstbad.engine.deadline import HOW_TO_RESUME
from firstbad.model.redaction import redact
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence, count_noun
from firstbad.output.text import one_line

_SETTING_LENGTH = 60


def headline(finding: ReduceFinding, reduction: Reduction) -> str:
    """Say how far the script shrank, and which of its settings the bug needs."""
    result = describe_result(finding, reduction.verified.on_bad)
    if reduction.ran_out_of_time:
        return f"Incomplete, as the time limit was near: {result}."
    needs = [one_line(redact(each), _SETTING_LENGTH) for each in reduction.needs]
    idle = count_noun(finding.idle_settings, "setting") + (" does" if finding.idle_settings == 1 else " do")
    others = "the other " + idle.removeprefix("1 ")
    clauses = [
        *([f"It needs {_join_with_and(needs)}"] if needs else []),
        *([f"{others if needs else idle} not matter"] if finding.idle_settings else []),
    ]
    if not finding.good:  # the runs show only what this failure needs, and it may no longer be the bug
        clauses = [f"That result needs {_join_with_and(needs)}"] if needs else []
    return " ".join(map(as_sentence, filter(None, [result[0].upper() + result[1:], "; ".join(clauses)])))


def describe_result(finding: ReduceFinding, on_bad: Run) -> str:
    """Return a clause that says how much smaller the script is, and on which builds it was checked."""
    assert finding.before
    assert finding.after
    size = f"down from {finding.before.lines} to {count_noun(finding.after.lines, 'line')}"
    if finding.before.lines == finding.after.lines:
        size = f"still {count_noun(finding.after.lines, 'line')} long"
    if finding.good:
        return f"the script is {size}, and shows the same bug on {on_bad.build}, and not on {finding.good}"
    if finding.before == finding.after:
        return f"the script is {size}, as nothing could be removed without changing its result on {on_bad.build}"
    return (
        f"the script is {size}, but may no longer show the bug: its result on {on_bad.build} is the same, "
        "but there is no good build to show that this result is still wrong"
    )


def describe_failing_good_build(run: Run) -> str:
    what = "behaves as it does on the bad build" if run.passed else f"does not pass ({run.outcome})"
    return f"Nothing was reduced: on {run.build}, which was given as the good build, the script {what}."


def notes(reduction: Reduction) -> Iterator[str]:
    original = reduction.original
    if reduction.ran_out_of_time:
        yield HOW_TO_RESUME
    if original.tries > 1:
        yield f"The bug is flaky. A script was kept if it showed the bug twice in {original.tries_to_show_twice} runs."
    if reduction.cheap_run_disagreed:
        yield "A faster kind of run disagreed with a cold run (in a fresh process), so the search used cold runs alone."
    if not original.good:
        yield (
            "No good build was run. A cut can make the failure correct behaviour, as when it removes the line that "
            "adds a key. Give --good a build on which the original script passes."
        )
    if files := original.bad.spec.script.files:
        yield f"The files beside the script were not reduced, and must be kept with it: {', '.join(sorted(files)[:8])}."


def _join_with_and(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
