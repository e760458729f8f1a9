"""Sets aside the failures of a checkout that may come from the base wheel which it is laid over."""

from collections.abc import Callable

from firstbad.judging.likeness import same_bug
from firstbad.model.build import InexactOverlay
from firstbad.model.outcome import Outcome
from firstbad.model.signature import SCRIPT, Signature

_SLIPS = ("NameError", "UnboundLocalError", "SyntaxError", "IndentationError")  # no compiled code could mend these


def skip_if_misfit(outcome: Outcome, overlay: InexactOverlay, run_control: Callable[[], Outcome | None]) -> Outcome:
    """Turn the outcome, and that of each of its tests, into a skip where the overlay may have caused the failure.

    `run_control` runs a script that is known to be good in the same environment, if the profile has one.
    """
    if outcome.cases:
        cases = {name: skip_if_misfit(case, overlay, run_control) for name, case in outcome.cases.items()}
        outcome = outcome.model_copy(update={"cases": cases})
    failure = outcome.signature
    if not failure or failure.type in _SLIPS:
        return outcome
    if not overlay.involves_base(failure) and not _stops_control_too(outcome, failure, run_control):
        return outcome
    reason = (
        f"its Python files may not fit the compiled and generated code of {overlay.base}, which they are laid over "
        f"({failure}). Build a wheel from these sources, and test that or give it with --base"
    )
    return outcome.model_copy(update={"status": "skip", "signature": None, "setup_fault": None, "reason": reason})


def _stops_control_too(outcome: Outcome, failure: Signature, run_control: Callable[[], Outcome | None]) -> bool:
    """A misfit with a compiled program leaves no frame in it, but then even the simplest use of the package fails."""
    lacks_package = outcome.setup_fault is not None and outcome.setup_fault.kind == "package"  # a repair can add it
    if outcome.status == "fail" and (lacks_package or _is_raised_by_import(failure)):
        return False
    control = run_control()
    if not control or not control.signature:
        return False
    return outcome.status != "fail" or same_bug(failure, control.signature)


def _is_raised_by_import(failure: Signature) -> bool:
    is_import_error = failure.type in ("ImportError", "ModuleNotFoundError")
    return is_import_error or any(frame.function == "<module>" and frame.file != SCRIPT for frame in failure.frames)
