"""Notices where it is the day's dependencies, and no build, that break a script."""

from dataclasses import replace

from firstbad.inquiry.question import Question
from firstbad.inquiry.remarks import Drifted, Remarks
from firstbad.inquiry.specimen import Specimen
from firstbad.inquiry.tester import Tester
from firstbad.model.days import today


def try_another_day(specimen: Specimen, question: Question, tester: Tester, remark: Remarks) -> None:
    """A build that passes on its own day is run as of today; one that fails on a later day, as of its own."""
    first, own_day = specimen.first, specimen.build.world
    verdict, day = question.verdict(first), first.cell.as_of
    if not day or not own_day:
        return
    if verdict == "good" and day < today() and specimen.experiment.cell.day_may_move:
        other_day = today()
    elif verdict == "bad" and day > own_day and not specimen.experiment.cell.day_may_move:
        other_day = own_day
    else:
        return
    cell = replace(first.cell, label=f"{first.cell.label} as of {other_day}", as_of=other_day)
    other = tester.test(replace(first.experiment, cell=cell, may_repair=False), question, "cross-check")
    if {verdict, question.verdict(other)} == {"good", "bad"}:
        good_day, bad_day = sorted([day, other_day])
        remark(Drifted(first.experiment.script.title, specimen.build, good_day, bad_day))
