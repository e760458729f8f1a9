"""A hunt's answer, its progress, and the note beside each thing that it found."""

from collections.abc import Iterator

from firstbad.commands.hunt.finding import HuntFinding, Pairs
from firstbad.commands.hunt.sweep import Catch, Sweep
from firstbad.judging.announcements import Notice
from firstbad.model.lock import Changes, describe_changes
from firstbad.model.run import Run
from firstbad.model.sentences import as_sentence, count, first_few

_NOTICES: dict[Notice, str] = {
    "deprecated": "the baseline had deprecated it",
    "retired": "the candidate says that it is gone",
    "refused": "the candidate refuses it with a new check",
    "documented": "the candidate's own example has changed",
}
_CHANGES_SHOWN = 6


def of_hunt(finding: HuntFinding) -> str:
    sides = f"{finding.package} {finding.candidate} against {finding.baseline}"
    sides += f" (shard {finding.shard})" if finding.shard else ""
    if not finding.valid and not finding.fixes:
        why = f"none of {count(finding.tried, 'program')} passes on the baseline" if finding.tried else "no program ran"
        return f"Nothing could be tested for {sides}: {why}."
    found = [
        count(len(finding.regressions), "regression") if finding.regressions else "no regression",
        count(len(finding.announced), "announced change") if finding.announced else "",
        count(len(finding.fixes), "fix", "fixes") if finding.fixes else "",
    ]
    share = f", which cover {_share(finding.pairs)} of the pairs" if finding.pairs.total else ""
    cut = "" if finding.complete else " The hunt was cut short."
    return f"{sides} shows {', '.join(filter(None, found))} in {count(finding.tried, 'program')}{share}.{cut}"


def of_progress(sweep: Sweep, pairs: Pairs) -> str:
    share = f"{_share(pairs)} of the pairs covered, " if pairs.total else ""
    return f"{count(sweep.counts.total(), 'program')} tried, {share}{count(len(sweep.leads.all), 'lead')}."


def of_confirmed(catch: Catch) -> str:
    kind = "A fix" if catch.divergence.is_fix else "An announced change" if catch.notice else "A regression"
    return f"{kind}: {catch.bad.outcome}"


def of_catch(catch: Catch) -> str:
    return "; ".join(_remarks_on(catch))


def of_other_changes(changes: Changes) -> str:
    listed = first_few(describe_changes(changes), _CHANGES_SHOWN)
    return f"These could not be held equal on the two sides, and may be to blame too: {listed}."


def of_unbuildable(run: Run) -> str:
    return as_sentence(f"{run.build} cannot be installed: {run.outcome.reason}")


def notes_on(finding: HuntFinding, sweep: Sweep) -> Iterator[str]:
    if not finding.tried and finding.complete:
        yield f"{finding.package} has no examples in its docstrings that can be run. --space describes programs to try."
    if finding.tried and not finding.valid:
        yield f"The first program ended with {sweep.refusal}. --with and --python change its set-up."
    if finding.unconfirmed:
        left = count(finding.unconfirmed, "further difference")
        yield f"Left out: {left} that did not come again in every run, or that there was no time to confirm."
    if sweep.incomparable:
        programs = count(sweep.incomparable, "program")
        yield f"In {programs} the two builds draw other random numbers from one seed, so no values were compared."


def _remarks_on(catch: Catch) -> Iterator[str]:
    if catch.notice:
        yield _NOTICES[catch.notice]
    if catch.divergence.is_changed_value:
        yield "nothing is raised, but a seeded number that is steady on the baseline differs, which may be meant"
    if files := catch.divergence.script.files:
        yield f"it needs the {', '.join(files)} that a run on the baseline leaves"
    if catch.divergence.is_ported:
        yield "the candidate gets that far only once the script is ported"
    if catch.unjudged_from:
        yield f"it may date from {catch.unjudged_from.label}, which cannot be judged"
    if not catch.is_followed:
        yield "there was no time to follow it up"


def _share(pairs: Pairs) -> str:
    """Of those that can pass. It is rounded down, so that 100% means all."""
    possible = pairs.total - pairs.ruled_out
    return f"{100 * pairs.covered // possible if possible else 0}%"
