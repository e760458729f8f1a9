"""Makes sure that it is the build, and not the port, that turns the verdict between two trials."""

from dataclasses import replace

from firstbad.inquiry.port_check import PortCheck, only_in
from firstbad.inquiry.question import Question
from firstbad.inquiry.tester import Tester
from firstbad.model.experiment import Trial


def check_port(good: Trial, bad: Trial, question: Question, tester: Tester) -> PortCheck | None:
    """None where both ran the same text."""
    if good.experiment.script.text == bad.experiment.script.text:
        return None
    for guest, host in ((good, bad), (bad, good)):
        crossed = replace(host.experiment, script=guest.experiment.script, may_repair=False, port_rounds=0)
        witness = tester.test(crossed, question, "cross-check")
        verdict = question.verdict(witness)
        if verdict == question.verdict(host):
            return PortCheck(good, bad, witness)
        if verdict != "unknown":
            return PortCheck(good, bad, witness, only_in(good, bad) or only_in(bad, good))
    return PortCheck(good, bad)
