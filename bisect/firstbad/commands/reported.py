"""Starts from a report: the builds on which to look for its bug, and the reading under which it shows."""

from collections.abc import Sequence

from firstbad.commands.context import Context
from firstbad.inquiry.origin import places_of
from firstbad.inquiry.remarks import SeenNearby
from firstbad.inquiry.report_sighting import ReportSighting
from firstbad.inquiry.scope import Scope
from firstbad.model.errors import InputError
from firstbad.model.repro import Repro
from firstbad.sources.finder import Finder


def sighting_for(context: Context, readings: Sequence[Repro], scope: Scope) -> ReportSighting:
    return ReportSighting(readings, scope.title, scope.builds, context.lines, context.ledger)


def sight(context: Context, sighting: ReportSighting, scope: Scope, finder: Finder) -> int:
    """The place of a build that shows the bug. Raises NoAnswer where there is none."""
    places = _places(context, sighting.chosen.repro, scope, finder)
    anchor = sighting.find(places)
    if places and anchor != places[0]:
        context.note(SeenNearby(scope.builds[places[0]], scope.builds[anchor]))
    return anchor


def _places(context: Context, repro: Repro, scope: Scope, finder: Finder) -> list[int]:
    settings = repro.settings
    stated, filed = settings.bad or settings.reported, settings.filed
    if scope.bad is not None:
        nearby = [] if context.loader.given.bad else places_of(scope.builds, stated, filed)
        return list(dict.fromkeys([scope.bad, *nearby]))
    if stated and stated.startswith("commit:") and finder.has_repository:
        try:
            made = finder.find(stated).made
            filed = made.date() if made else filed
        except InputError:
            context.note(f"The repository does not have the report's {stated}.")
    if not stated and scope.reported is not None:  # the script pins it, or there is only the day
        stated = scope.builds[scope.reported].label
    return places_of(scope.builds, stated, filed)
