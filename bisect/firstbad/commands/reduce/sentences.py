"""What a reduction came to."""

from collections.abc import Iterator

from firstbad.commands.reduce.finding import ReduceFinding
from firstbad.commands.reduce.original import Subject
from firstbad.commands.reduce.search import Reduction
from firstbad.engine.deadline import RESUME
from firstbad.model.redaction import redact
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence, count
from firstbad.output.text import one_line

_SETTING_LENGTH = 60


def headline(finding: ReduceFinding, reduction: Reduction) -> str:
    result = of_result(finding, reduction.proof.on_bad)
    if reduction.ran_out_of_time:
        return f"Incomplete, as the time limit was near: {result}."
    needs = [one_line(redact(each), _SETTING_LENGTH) for each in reduction.needs]
    idle = count(finding.idle_settings, "setting") + (" does" if finding.idle_settings == 1 else " do")
    others = "the other " + idle.removeprefix("1 ")
    clauses = [
        *([f"It needs {_joined(needs)}"] if needs else []),
        *([f"{others if needs else idle} not matter"] if finding.idle_settings else []),
    ]
    if not finding.good:  # the runs show only what this failure needs, and it may no longer be the bug
        clauses = [f"That result needs {_joined(needs)}"] if needs else []
    return " ".join(map(as_sentence, filter(None, [result[0].upper() + result[1:], "; ".join(clauses)])))


def of_result(finding: ReduceFinding, on_bad: Run) -> str:
    assert finding.before
    assert finding.after
    size = f"down from {finding.before.lines} to {count(finding.after.lines, 'line')}"
    if finding.before.lines == finding.after.lines:
        size = f"still {count(finding.after.lines, 'line')} long"
    if finding.good:
        return f"the script is {size}, and shows the same bug on {on_bad.build}, and not on {finding.good}"
    if finding.before == finding.after:
        return f"the script is {size}, as nothing could be removed without changing its result on {on_bad.build}"
    return (
        f"the script is {size}, but may no longer show the bug: its result on {on_bad.build} is the same, "
        "but there is no good build to show that this result is still wrong"
    )


def good_is_not_good(run: Run) -> str:
    what = "does as the bad build does" if run.passed else f"does not pass ({run.outcome})"
    return f"Nothing was reduced: on {run.build}, which is given as good, the script {what}."


def never_again(run: Run) -> str:
    return f"Not reproduced: the bug showed once on {run.build}, and in no later run."


def notes_on(subject: Subject, reduction: Reduction) -> Iterator[str]:
    if reduction.ran_out_of_time:
        yield RESUME
    if subject.tries > 1:
        yield f"The bug is flaky. A script was kept if it showed the bug twice in {subject.tries_to_show_twice} runs."
    if reduction.guide_misled:
        yield "A cheaper run disagreed with a cold one, so the search went on with cold runs alone."
    if not subject.good:
        yield (
            "No good build was run. A cut can make the failure correct behaviour, as when it removes the line that "
            "adds a key. Give --good a build on which the original script passes."
        )
    if files := subject.bad.spec.script.files:
        yield f"The files beside the script were not reduced, and have to go with it: {', '.join(sorted(files)[:8])}."


def _joined(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
