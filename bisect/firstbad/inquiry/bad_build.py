"""What a named build shows, for the commands that have no line of builds around it."""

from collections.abc import Sequence
from dataclasses import replace

from firstbad.inquiry.choosing import Chooser, References
from firstbad.inquiry.line import Lines
from firstbad.inquiry.question import Question
from firstbad.inquiry.scope import scope_around
from firstbad.inquiry.specimen import Specimen
from firstbad.model.build import Build
from firstbad.model.repro import Repro
from firstbad.sources.finder import Finder


def question_of(
    bad: Specimen, others: Sequence[Build], repro: Repro, finder: Finder, lines: Lines, chooser: Chooser
) -> Question | None:
    """The question that a bisection with the same `--bad` would put. `others` are the builds to be judged by it."""

    def references() -> References:
        good = finder.find(repro.settings.good) if repro.settings.good else None
        scope = scope_around(repro, finder, good, bad.build)
        python = bad.experiment.cell.python
        found = scope.references(lambda index: lines.specimens([scope.builds[index]], python)[0])
        return replace(found, versions=[*found.versions, *(build.label for build in others)])

    return chooser.of_bad_build(bad, references)
