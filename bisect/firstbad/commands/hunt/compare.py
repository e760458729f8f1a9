"""Runs a generated program on the baseline and the candidate, and says how they differ. These runs only guide."""

import base64
import binascii
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from firstbad.commands.hunt.programs import Program
from firstbad.judging import places
from firstbad.judging.same_bug import same_bug
from firstbad.judging.values import Tolerance
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.run import Run, RunSpec
from firstbad.model.script import Script
from firstbad.runner.attempts import Attempts

# The globals that a program may leave.
OBSERVED = "observed"  # a dict of seeded numbers
PREMISE = "premise"  # where that differs, the two builds drew other random numbers
HANDED_ON = "handed_on"  # a file's content, in base64

_TIMES_AS_LONG, _SLACK = 10, 30.0  # beyond that, the candidate hangs
# Noise as large as the tolerance would now and then keep within it, so a steady number must do far better.
_STEADY_WITHIN = 0.01  # of the tolerance
_REPEATS_AMID_NOISE = 4  # where some of a program's numbers vary, the rest may agree by chance

Status = Literal["sound", "invalid", "differs"]


@dataclass(frozen=True)
class Divergence:
    program: Program
    script: Script  # fails on one side and passes on the other, with no comparison to help it
    signature: Signature
    is_fix: bool = False
    is_ported: bool = False  # the candidate gets that far only in a port
    is_changed_value: bool = False

    @property
    def is_vague(self) -> bool:
        """Whether its signature is that of a check, which many causes can set off."""
        return self.signature.type == "Timeout" or not self.signature.frames or places.is_in_script(self.signature)

    def is_like(self, other: "Divergence") -> bool:
        """One cause moves many numbers, and which comes first depends on the program."""
        if self.is_changed_value or other.is_changed_value:
            return self.is_changed_value == other.is_changed_value
        return self.is_fix == other.is_fix and self.is_shown_by(other.signature)

    def is_shown_by(self, failure: Signature) -> bool:
        """The lines of two programs do not match, so a check goes by its words."""
        if self.is_changed_value or (places.is_in_script(self.signature) and self.signature.type != "Timeout"):
            return str(self.signature) == str(failure)
        return self.signature == failure or same_bug(self.signature, failure)


@dataclass(frozen=True)
class Encounter:
    status: Status
    divergences: tuple[Divergence, ...] = ()
    refusal: str = ""  # what the baseline did with an invalid one
    is_incomparable: bool = False  # its seeded values had another start on each side


class ProgramComparer:
    """`baseline` and `candidate` are run specs whose script is to be replaced. `attempt` keeps no run."""

    def __init__(
        self,
        baseline: RunSpec,
        candidate: RunSpec,
        attempt: Callable[[RunSpec], Attempts],
        tolerance: Tolerance,
    ) -> None:
        self.baseline = baseline
        self.candidate = candidate
        self._attempt = attempt
        self._tolerance = tolerance

    def meet(self, program: Program) -> Encounter:
        """Compare the builds with the strictest form of the program that passes on the baseline."""
        encounter = self._meet_as_written(program)
        if encounter.status == "invalid" and program.lenient and not encounter.divergences:
            return self.meet(program.lenient)
        if encounter.divergences and program.plain:
            plain = self._meet_as_written(program.plain)
            if plain.divergences and plain.status == encounter.status:
                return plain
        return encounter

    def _meet_as_written(self, program: Program) -> Encounter:
        script = replace(self.baseline.script, text=program.text)
        old = self._on_baseline(script)
        if old.passed and program.hands_on and (content := _handed_on(old.outcome)):
            script = replace(script, files={program.hands_on: content})
            old = self._on_baseline(script)
        if old.passed:
            return self._against(program, old)
        return Encounter("invalid", self._fixes(program, old), str(old.outcome))

    def look_for(self, known: Divergence, program: Program) -> Divergence | None:
        """The side that is to fail runs first, which as a rule spares the other."""
        if _takes_both_sides(known, program):
            return next(filter(known.is_like, self.meet(program).divergences), None)
        failing, passing = self._as_written(known, program)
        failure = self._attempt(failing).kept.outcome.signature
        if failure and known.is_shown_by(failure) and self._attempt(passing).kept.passed:
            return Divergence(program, failing.script, failure, known.is_fix)
        return None

    def is_clear_of(self, known: Divergence, program: Program) -> bool:
        """A program that fails in another way is not: it may never have got as far."""
        if _takes_both_sides(known, program):
            return self.meet(program).status == "sound"
        failing, _ = self._as_written(known, program)
        return self._attempt(failing).kept.passed

    def _as_written(self, known: Divergence, program: Program) -> tuple[RunSpec, RunSpec]:
        """On the side that is to fail, and on the other."""
        script = replace(self.baseline.script, text=program.text)
        old, new = (replace(side, script=script, port_rounds=0) for side in (self.baseline, self.candidate))
        return (old, new) if known.is_fix else (new, old)

    def _fixes(self, program: Program, old: Run) -> tuple[Divergence, ...]:
        """What the baseline merely lacks is a new feature, and a hang would take too long to make sure of."""
        script, outcome = old.spec.script, old.outcome
        if not outcome.signature or outcome.setup_fault or outcome.status == "timeout":
            return ()
        new = self._attempt(replace(self.candidate, script=script, port_rounds=0)).kept
        return (Divergence(program, script, outcome.signature, is_fix=True),) if new.passed else ()

    def _against(self, program: Program, old: Run) -> Encounter:
        script, settings = old.spec.script, self.candidate.settings
        patience = min(settings.timeout, round(_TIMES_AS_LONG * old.outcome.seconds + _SLACK))
        attempts = self._attempt(replace(self.candidate, script=script, settings=replace(settings, timeout=patience)))
        found = [
            Divergence(program, script, run.failure, is_ported=bool(run.spec.script.port))
            for run in dict.fromkeys([attempts.unrepaired, attempts.kept])
            if run.outcome.failed and run.outcome.signature
        ]
        new = attempts.kept
        if not new.passed:
            return Encounter("differs", tuple(found))
        if _differing(old.outcome, new.outcome, PREMISE, self._tolerance):
            return Encounter("sound", tuple(found), is_incomparable=True)
        changed = self._changed_value(program, old, new)
        return Encounter("differs", (*found, changed)) if changed else Encounter("sound", tuple(found))

    def _changed_value(self, program: Program, old: Run, new: Run) -> Divergence | None:
        """The first that is steady on the baseline, with the assertion that makes a repro of the program."""
        changed = _differing(old.outcome, new.outcome, OBSERVED, self._tolerance)
        if not (changed and (steady := self._steady(changed, old))):
            return None
        script, path = old.spec.script, steady[0]
        expected = old.outcome.values[path].number or 0
        rtol, atol = self._tolerance.bounds(whole=False)
        value = f"{OBSERVED}[{path.removeprefix(f'{OBSERVED}.')!r}]" if path.startswith(f"{OBSERVED}.") else path
        complaint = f"{value} has changed"
        check = f"assert abs({value} - {expected!r}) <= {atol + rtol * abs(expected):.3g}, {complaint!r}\n"
        return Divergence(
            program,
            replace(script, text=script.text + check),
            Signature(type="AssertionError", message=complaint),
            is_ported=bool(new.spec.script.port),
            is_changed_value=True,
        )

    def _steady(self, paths: list[str], old: Run) -> list[str]:
        rtol, atol = self._tolerance.bounds(whole=False)
        strict = Tolerance(rtol * _STEADY_WITHIN, atol * _STEADY_WITHIN)
        for _ in range(_REPEATS_AMID_NOISE):
            again = self._on_baseline(old.spec.script).outcome
            varying = _differing(old.outcome, again, OBSERVED, strict)
            paths = [path for path in paths if path in again.values and path not in varying]
            if not paths or not varying:
                break
        return paths

    def _on_baseline(self, script: Script) -> Run:
        return self._attempt(replace(self.baseline, script=script)).kept


def _takes_both_sides(known: Divergence, program: Program) -> bool:
    return known.is_changed_value or known.is_ported or bool(program.hands_on)


def _differing(one: Outcome, other: Outcome, name: str, tolerance: Tolerance) -> list[str]:
    """Of the numbers that both have. A release is free to report more or fewer."""
    paths = [path for path in one.values if path.startswith(name) and path in other.values]
    numbers = {path: (one.values[path].number, other.values[path].number) for path in paths}
    return [
        path
        for path, (ours, theirs) in numbers.items()
        if ours is not None and theirs is not None and math.isfinite(ours)
        if not tolerance.admits(float(ours), float(theirs))
    ]


def _handed_on(outcome: Outcome) -> bytes:
    leaf = outcome.values.get(HANDED_ON)
    try:
        return base64.b64decode(str(leaf.value)) if leaf else b""
    except (binascii.Error, ValueError):
        return b""
