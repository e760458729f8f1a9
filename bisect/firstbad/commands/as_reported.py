"""A second try at a bug that does not show in the world of its build's day: with the versions that its report lists."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from firstbad.commands.context import Context
from firstbad.inquiry.no_answer import NoAnswer
from firstbad.inquiry.question import Question
from firstbad.inquiry.referees import by_verdict
from firstbad.inquiry.remarks import OnlyAsReported
from firstbad.model.experiment import Trial
from firstbad.model.findings import Cause
from firstbad.model.repro import Repro
from firstbad.reports.wording.changes import cause_of


def is_worth_a_try(repro: Repro, trials: Sequence[Trial]) -> bool:
    """So it is if some run had another version of a package than the report lists."""
    listed = dict(each.split("==") for each in repro.settings.reported_with)
    installed = (pair for trial in trials if trial.lock for pair in trial.lock.versions.items())
    return not repro.settings.as_reported and any(listed.get(name, had) != had for name, had in installed)


@contextmanager
def second_try(context: Context) -> Iterator[None]:
    """A build has one verdict, so the trials of whichever try does not stand count as cross-checks."""
    ledger, earlier = context.ledger, context.ledger.trials
    try:
        yield
    except NoAnswer:
        ledger.demote(set(ledger.trials) - set(earlier))
        raise
    ledger.demote(earlier)


def deciding_dependency(context: Context, repro: Repro, question: Question, bad: Trial) -> Cause | None:
    """`bad` shows the bug with the reporter's versions. None if its build cannot be judged without them."""
    context.note(OnlyAsReported(bad))
    referee = by_verdict(repro, context.tester, question, newer="bad")
    is_bad, of_its_day = referee(replace(bad.cell, listed=()), "cross-check")
    return cause_of(context.blame(repro, referee).narrow(of_its_day, bad)) if is_bad is False else None
