"""Shows the bug on one build, for the commands that go on from there."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from firstbad.commands.as_reported import deciding_dependency, is_worth_a_try, second_try
from firstbad.commands.context import Context
from firstbad.commands.reported import sight, sighting_for
from firstbad.inquiry.bad_build import question_of
from firstbad.inquiry.no_answer import NoAnswer, NotOnBad
from firstbad.inquiry.question import Question
from firstbad.inquiry.scope import scope_of
from firstbad.inquiry.specimen import Specimen
from firstbad.model.build import Build
from firstbad.model.findings import Cause
from firstbad.model.repro import Repro
from firstbad.sources.finder import Finder


class Start(NamedTuple):
    repro: Repro
    bad: Specimen
    others: list[Specimen]  # planned beside it, and not yet run
    question: Question | None  # None where `bad` shows no bug
    decided_by: Cause | None = None


def start_on_bad(context: Context, readings: list[Repro], finder: Finder, others: Sequence[Build]) -> Start:
    """In the world of the build's day; or in the reporter's, if the bug shows only there."""
    start_from = _from_report if readings[0].settings.is_from_report else _from_script
    first = start_from(context, readings, finder, others)
    if first.question or not is_worth_a_try(first.repro, context.ledger.trials):
        return first
    with suppress(NoAnswer):
        with second_try(context):
            second = start_from(context, [each.as_reported() for each in readings], finder, others)
            if not second.question:
                raise NoAnswer(NotOnBad(second.bad.first))
        return second._replace(decided_by=deciding_dependency(context, second.repro, second.question, second.bad.first))
    return first


def _from_script(context: Context, readings: list[Repro], finder: Finder, others: Sequence[Build]) -> Start:
    repro, lines = readings[0], context.lines(readings[0])
    bad, *planned = lines.specimens([finder.find(repro.settings.bad or repro.settings.reported or ""), *others])
    return Start(repro, bad, planned, question_of(bad, repro, finder, lines, context.chooser(repro)))


def _from_report(context: Context, readings: list[Repro], finder: Finder, others: Sequence[Build]) -> Start:
    scope = scope_of(readings[0], finder, context.note)
    sighting = sighting_for(context, readings, scope)
    try:
        place, is_seen = sight(context, sighting, scope, finder), True
    except NoAnswer:
        tested = sighting.chosen.line.tested()
        place, is_seen = scope.reported if scope.reported in tested else max(tested), False
    repro, lines, line = sighting.chosen
    bad = line.specimens[place]
    planned = lines.specimens(others, bad.experiment.cell.python) if others else []
    return Start(repro, bad, planned, line.question if is_seen else None)
