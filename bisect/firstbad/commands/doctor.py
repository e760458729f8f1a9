"""`firstbad doctor`: is this machine ready?"""

from firstbad.commands.context import open_context
from firstbad.inquiry.question import Question
from firstbad.model.errors import MachineError
from firstbad.model.events import Listener
from firstbad.model.findings import DoctorFinding
from firstbad.model.options import Options


def doctor(options: Options | None = None, *, listener: Listener | None = None) -> DoctorFinding:
    """The sandbox, indexes, interpreters and free disk, with the remedy for each lack."""
    with open_context(options, listener) as context:
        finding = DoctorFinding(checks=context.checkup().checks(), summary="This machine is ready.")
        broken, limited = (
            ", ".join(dict.fromkeys(each.subject for each in finding.checks if each.status == status))
            for status in ("broken", "limited")
        )
        if broken:
            finding.summary, finding.exit_status = f"This machine is not ready: {broken}.", MachineError.exit_status
        elif limited:
            finding.summary = f"This machine is ready, with limits: {limited}."
        return context.finish(finding, [], Question().verdict)
