"""Runs a control, a script that is known to be good, to tell a broken environment from a bug in the build."""

from collections.abc import Callable
from dataclasses import replace

from firstbad.judging.same_bug import same_bug
from firstbad.model.build import MISFIT_REASON, InexactOverlay
from firstbad.model.outcome import SCRIPT, Outcome, SetupFault, Signature
from firstbad.model.profile import Profile, Profiles
from firstbad.model.python import parse_leniently
from firstbad.model.run import Run, RunSpec
from firstbad.repro.imports import modules_imported, modules_reached
from firstbad.runner.jobs import control_spec

_PURE_PYTHON_ERRORS = ("NameError", "UnboundLocalError", "SyntaxError", "IndentationError")


def skip_if_overlay_at_fault(
    outcome: Outcome, overlay: InexactOverlay, run_control: Callable[[], Outcome | None]
) -> Outcome:
    """Turn a failure into a skip if it may come from copying a checkout's Python files over a mismatched wheel.

    The same is done for each of the outcome's tests. `run_control` runs the profile's known-good script, if it has one.
    """
    if outcome.cases:
        cases = {name: skip_if_overlay_at_fault(case, overlay, run_control) for name, case in outcome.cases.items()}
        outcome = outcome.model_copy(update={"cases": cases})
    failure = outcome.signature
    if not failure or failure.type in _PURE_PYTHON_ERRORS:
        return outcome
    if not overlay.involves_base(failure) and not _control_fails_too(outcome, failure, run_control):
        return outcome
    reason = (
        f"{MISFIT_REASON} the compiled and generated code of {overlay.base}, which they were copied over "
        f"({failure}). Build a wheel from these sources, then test that wheel or pass it as --base"
    )
    return outcome.model_copy(update={"status": "skip", "signature": None, "setup_fault": None, "reason": reason})


def _control_fails_too(outcome: Outcome, failure: Signature, run_control: Callable[[], Outcome | None]) -> bool:
    """Whether the known-good script fails in this environment as the user's script did.

    A mismatch with a compiled program does not show in the traceback, but it breaks even the simplest use of the
    package.
    """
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


class Controls:
    def __init__(self, first_run: Callable[[RunSpec], Run], profiles: Profiles) -> None:
        self._first_run = first_run
        self._profiles = profiles
        self._with_faults: dict[Run, Run] = {}

    def check(self, run: Run) -> Run | None:
        """If a release failed at import or start-up, run the known-good script there and return that run.

        If it fails in the same way, `with_environment_fault` marks the user's run from then on.
        """
        spec = self._control_for(run)
        if not spec:
            return None
        control = self._first_run(spec)
        if control.outcome.signature and same_bug(control.failure, run.failure) and run not in self._with_faults:
            fault = SetupFault(kind="environment", is_certain=True)
            self._with_faults[run] = replace(run, outcome=run.outcome.model_copy(update={"setup_fault": fault}))
        return control

    def with_environment_fault(self, run: Run) -> Run:
        """Return the run, marked with a set-up fault if the known-good script failed there in the same way."""
        return self._with_faults.get(run, run)

    def _control_for(self, run: Run) -> RunSpec | None:
        """Return the spec of the known-good script to check this failure with, or None if no check is needed."""
        # A nightly or a commit may well fail to import. A release that does so everywhere would have been withdrawn.
        if not run.outcome.signature or not run.cell.builds or not run.build.release or run.build.is_nightly:
            return None
        profile, fault = self._profiles.get(run.build.package), run.outcome.setup_fault
        # A missing package needs no control to explain it, and an absent framework can be the true cause.
        if not _fails_at_import_or_start_up(run, profile) or (fault and (fault.is_certain or fault.kind == "package")):
            return None
        tree = parse_leniently(run.spec.script.text)
        imported = [*modules_imported(tree), *modules_reached(tree, self._profiles)]
        used = [name for name in profile.controls if any(f"{each}.".startswith(f"{name}.") for each in imported)]
        if not used:
            return None
        module = max(used, key=len)
        return control_spec(module, profile.controls[module], run.spec)


def _fails_at_import_or_start_up(run: Run, profile: Profile) -> bool:
    installed = (frame for frame in run.failure.frames if not frame.file.startswith("<"))
    return any(frame.function in ("<module>", *profile.start_up) for frame in installed)
