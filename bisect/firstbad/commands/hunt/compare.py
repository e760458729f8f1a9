"""Runs a generated program on the baseline and the candidate, and says how they differ.

These runs are warm and are not kept. A difference is reported only after confirm.py has repeated it in cold runs.
"""

import base64
import math
from dataclasses import dataclass, replace
from typing import Literal

from firstbad.commands.hunt.programs import Program
from firstbad.judging import places
from firstbad.judging.same_bug import same_bug
from firstbad.judging.values import Tolerance
from firstbad.model.outcome import Outcome, Signature
from firstbad.model.run import Run, RunSpec
from firstbad.model.script import Script
from firstbad.runner.runner import Runner

# The global variables that are read from a program after it has run.
OBSERVED = "observed"  # a dict of seeded numbers
PREMISE = "premise"  # if this differs, the two builds drew different random numbers from the seed
HANDED_ON = "handed_on"  # the content, in base64, of a file that the candidate gets from the baseline

_TIMES_AS_LONG, _SLACK = 10, 30.0  # the candidate's timeout, from the baseline's time, in seconds
# Noise as large as the tolerance sometimes stays within it, so a number counts as stable only within a far smaller one.
_STABLE_WITHIN = 0.01  # of the tolerance
_REPEATS_AMID_NOISE = 4  # where some of a program's numbers vary, the rest may agree by chance

Status = Literal["passed", "invalid", "differs"]  # passed on both builds; failed on the baseline; neither of those


@dataclass(frozen=True)
class BuildDifference:
    """One way in which a program behaves differently on the baseline and the candidate."""

    program: Program
    script: Script  # fails on one side and passes on the other, by its own assertions alone
    signature: Signature
    is_fix: bool = False
    is_ported: bool = False  # the candidate gets that far only once the script is ported
    is_changed_value: bool = False

    def is_like(self, other: "BuildDifference") -> bool:
        """Whether two differences may have one cause. All changed values may, since one cause moves many numbers."""
        if self.is_changed_value or other.is_changed_value:
            return self.is_changed_value == other.is_changed_value
        return self.is_fix == other.is_fix and self.is_shown_by(other.signature)

    def is_shown_by(self, failure: Signature) -> bool:
        """Whether a failure is this difference. A script's own checks match by message, since their lines vary."""
        if self.is_changed_value or (places.is_in_script(self.signature) and self.signature.type != "Timeout"):
            return str(self.signature) == str(failure)
        return self.signature == failure or same_bug(self.signature, failure)


@dataclass(frozen=True)
class Comparison:
    """The result of running one program on both builds."""

    status: Status
    differences: tuple[BuildDifference, ...] = ()
    baseline_failure: str = ""  # how an invalid program failed on the baseline
    has_other_random_numbers: bool = False  # so its values were not compared


class ProgramComparer:
    """Runs programs on two builds, each given as a run spec whose script is to be replaced."""

    def __init__(
        self,
        baseline: RunSpec,
        candidate: RunSpec,
        runner: Runner,
        tolerance: Tolerance,
    ) -> None:
        self.baseline = baseline
        self.candidate = candidate
        self._attempt = runner.run_and_forget
        self._tolerance = tolerance

    def compare(self, program: Program) -> Comparison:
        """Compare the builds with the strictest form of the program that passes on the baseline."""
        comparison = self._compare_one_form(program)
        if comparison.status == "invalid" and program.lenient and not comparison.differences:
            return self.compare(program.lenient)
        if comparison.differences and program.plain:
            plain = self._compare_one_form(program.plain)
            if plain.differences and plain.status == comparison.status:
                return plain
        return comparison

    def _compare_one_form(self, program: Program) -> Comparison:
        """Compare the builds with exactly this text, and none of the program's other forms."""
        script = replace(self.baseline.script, text=program.text)
        old = self._on_baseline(script)
        if old.passed and program.hands_on and (content := _file_for_candidate(old.outcome)):
            script = replace(script, files={program.hands_on: content})
            old = self._on_baseline(script)
        if old.passed:
            return self._compare_with_candidate(program, old)
        return Comparison("invalid", self._fixes(program, old), str(old.outcome))

    def look_for(self, known: BuildDifference, program: Program) -> BuildDifference | None:
        """Return the known difference as another program shows it, or None if it does not.

        The build that should fail runs first, which usually saves running the other.
        """
        if _needs_full_comparison(known, program):
            return next(filter(known.is_like, self.compare(program).differences), None)
        failing, passing = self._failing_and_passing_specs(known, program)
        failure = self._attempt(failing).kept.outcome.signature
        if failure and known.is_shown_by(failure) and self._attempt(passing).kept.passed:
            return BuildDifference(program, failing.script, failure, known.is_fix)
        return None

    def passes_despite(self, known: BuildDifference, program: Program) -> bool:
        """Whether a program passes where the known difference would make it fail. Another error may hide it."""
        if _needs_full_comparison(known, program):
            return self.compare(program).status == "passed"
        failing, _ = self._failing_and_passing_specs(known, program)
        return self._attempt(failing).kept.passed

    def _failing_and_passing_specs(self, known: BuildDifference, program: Program) -> tuple[RunSpec, RunSpec]:
        """Return specs to run the program unchanged: on the build where `known` saw a failure, then on the other."""
        script = replace(self.baseline.script, text=program.text)
        old, new = (replace(side, script=script, port_rounds=0) for side in (self.baseline, self.candidate))
        return (old, new) if known.is_fix else (new, old)

    def _fixes(self, program: Program, old: Run) -> tuple[BuildDifference, ...]:
        """Given a failure on the baseline, return it as a fix if the candidate passes.

        A set-up fault is left out, since it points to a new feature. So is a hang, which takes too long to confirm.
        """
        script, outcome = old.spec.script, old.outcome
        if not outcome.signature or outcome.setup_fault or outcome.status == "timeout":
            return ()
        new = self._attempt(replace(self.candidate, script=script, port_rounds=0)).kept
        return (BuildDifference(program, script, outcome.signature, is_fix=True),) if new.passed else ()

    def _compare_with_candidate(self, program: Program, old: Run) -> Comparison:
        """Run a program on the candidate, and compare that with its passing run `old` on the baseline."""
        script, settings = old.spec.script, self.candidate.settings
        timeout = min(settings.timeout, round(_TIMES_AS_LONG * old.outcome.seconds + _SLACK))
        attempts = self._attempt(replace(self.candidate, script=script, settings=replace(settings, timeout=timeout)))
        found = [
            BuildDifference(program, script, run.failure, is_ported=bool(run.spec.script.port))
            for run in dict.fromkeys([attempts.unrepaired, attempts.kept])
            if run.outcome.failed and run.outcome.signature
        ]
        new = attempts.kept
        if not new.passed:
            return Comparison("differs", tuple(found))
        if _differing_numbers(old.outcome, new.outcome, PREMISE, self._tolerance):
            return Comparison("passed", tuple(found), has_other_random_numbers=True)
        changed = self._changed_value(program, old, new)
        return Comparison("differs", (*found, changed)) if changed else Comparison("passed", tuple(found))

    def _changed_value(self, program: Program, old: Run, new: Run) -> BuildDifference | None:
        """Find the first observed number that changed and is stable on the baseline, and add an assertion for it."""
        changed = _differing_numbers(old.outcome, new.outcome, OBSERVED, self._tolerance)
        if not (changed and (stable := self._stable_paths(changed, old))):
            return None
        script, path = old.spec.script, stable[0]
        expected = old.outcome.values[path].number or 0
        rtol, atol = self._tolerance.bounds(whole=False)
        value = f"{OBSERVED}[{path.removeprefix(f'{OBSERVED}.')!r}]" if path.startswith(f"{OBSERVED}.") else path
        message = f"{value} has changed"
        check = f"assert abs({value} - {expected!r}) <= {atol + rtol * abs(expected):.3g}, {message!r}\n"
        return BuildDifference(
            program,
            replace(script, text=script.text + check),
            Signature(type="AssertionError", message=message),
            is_ported=bool(new.spec.script.port),
            is_changed_value=True,
        )

    def _stable_paths(self, paths: list[str], old: Run) -> list[str]:
        """Keep those of the paths whose numbers stay the same when the baseline runs the script again."""
        rtol, atol = self._tolerance.bounds(whole=False)
        strict = Tolerance(rtol * _STABLE_WITHIN, atol * _STABLE_WITHIN)
        for _ in range(_REPEATS_AMID_NOISE):
            again = self._on_baseline(old.spec.script).outcome
            varying = _differing_numbers(old.outcome, again, OBSERVED, strict)
            paths = [path for path in paths if path in again.values and path not in varying]
            if not paths or not varying:
                break
        return paths

    def _on_baseline(self, script: Script) -> Run:
        return self._attempt(replace(self.baseline, script=script)).kept


def _needs_full_comparison(known: BuildDifference, program: Program) -> bool:
    """Whether one plain run on each build is too little to look for the known difference in this program."""
    return known.is_changed_value or known.is_ported or bool(program.hands_on)


def _differing_numbers(one: Outcome, other: Outcome, name: str, tolerance: Tolerance) -> list[str]:
    """Return the paths of the numbers under the variable `name` that both outcomes have, and that differ."""
    paths = [path for path in one.values if path.startswith(name) and path in other.values]
    numbers = {path: (one.values[path].number, other.values[path].number) for path in paths}
    return [
        path
        for path, (ours, theirs) in numbers.items()
        if ours is not None and theirs is not None and math.isfinite(ours)
        if not tolerance.are_close(float(ours), float(theirs))
    ]


def is_vague(signature: Signature) -> bool:
    """Whether many causes could give this signature: it is a timeout, has no frames, or comes from the script."""
    return signature.type == "Timeout" or not signature.frames or places.is_in_script(signature)


def _file_for_candidate(outcome: Outcome) -> bytes:
    """Return the content of the file that a run left in its `handed_on` variable, or nothing."""
    leaf = outcome.values.get(HANDED_ON)
    try:
        return base64.b64decode(str(leaf.value)) if leaf else b""
    except ValueError:
        return b""
