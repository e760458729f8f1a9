"""What a named build shows, for the commands that have no line of builds around it."""

from firstbad.inquiry.choosing import Chooser, References
from firstbad.inquiry.line import Lines
from firstbad.inquiry.question import Question
from firstbad.inquiry.scope import scope_around
from firstbad.inquiry.specimen import Specimen
from firstbad.model.repro import Repro
from firstbad.sources.finder import Finder


def question_of(bad: Specimen, repro: Repro, finder: Finder, lines: Lines, chooser: Chooser) -> Question | None:
    """The question that a bisection with the same `--bad` would put."""

    def references() -> References:
        good = finder.find(repro.settings.good) if repro.settings.good else None
        scope = scope_around(repro, finder, good, bad.build)
        python = bad.experiment.cell.python
        return scope.references(lambda index: lines.specimens([scope.builds[index]], python)[0])

    return chooser.of_bad_build(bad, references)
