"""Compares watched values. Arrays are read a slice at a time, so their size does not matter."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from firstbad.judging.noise import mask_varying
from firstbad.model.errors import InputError
from firstbad.model.outcome import Outcome, WatchedValue
from firstbad.model.records import Difference

if TYPE_CHECKING:
    from numpy.typing import NDArray


ArrayReader = Callable[[WatchedValue], Iterable["NDArray[Any]"]]  # gives an array in slices of one length


@dataclass(frozen=True)
class Tolerance:
    """How far two numbers may differ.

    Floats have a default tolerance; integers must be equal unless the user gave one.
    """

    rtol: float | None = None
    atol: float | None = None

    def bounds(self, whole: bool) -> tuple[float, float]:
        """Return the relative and the absolute tolerance, for integers if `whole` and otherwise for floats."""
        rtol, atol = (0.0, 0.0) if whole else (1e-5, 1e-8)
        return rtol if self.rtol is None else self.rtol, atol if self.atol is None else self.atol

    def are_close(self, left: float, right: float) -> bool:
        """Whether two numbers are equal within the tolerance. Two NaNs are equal."""
        if left == right or (left != left and right != right):
            return True
        rtol, atol = self.bounds(isinstance(left, int) and isinstance(right, int))
        return math.isfinite(left - right) and abs(left - right) <= atol + rtol * abs(left)


def compare(
    left: Mapping[str, WatchedValue], right: Mapping[str, WatchedValue], tolerance: Tolerance, read: ArrayReader
) -> Iterator[Difference]:
    """Yield a difference for each watched value that differs between two runs, or that only one of them has."""
    for path in {**left, **right}:
        one, other = left.get(path), right.get(path)
        if one is None or other is None:
            shown = ["absent" if leaf is None else str(leaf.summary()) for leaf in (one, other)]
            yield Difference(name=path, left=shown[0], right=shown[1], detail="only one side has it")
        elif difference := _compare_leaves(path, one, other, tolerance, read):
            yield difference


def _compare_leaves(
    path: str, one: WatchedValue, other: WatchedValue, tolerance: Tolerance, read: ArrayReader
) -> Difference | None:
    """Return how two watched values differ in shape, dtype or content, or None if they do not."""
    found = Difference(name=path, left=str(one.summary()), right=str(other.summary()), dtype=one.type_name)
    problems = []
    if one.kind == other.kind == "array":
        found.shape = one.shape
        if one.shape != other.shape:
            problems.append(f"shape {one.shape} became {other.shape}")
        elif (one.blob, one.dtype) != (other.blob, other.dtype):
            problems += _compare_arrays(found, one, other, tolerance, read)
    elif one.number is not None and other.number is not None:
        if not tolerance.are_close(one.number, other.number):
            error = abs(one.number - other.number)
            found.max_error = error if math.isfinite(error) else None
            problems.append(f"off by {error:.3g}")
    elif one.kind != other.kind or _comparable(one) != _comparable(other):
        problems.append("differs")
    if one.type_name and other.type_name and one.type_name != other.type_name:
        problems.append(f"dtype {one.type_name} became {other.type_name}")
    found.detail = "; ".join(problems)
    return found if problems else None


def _comparable(leaf: WatchedValue) -> object:
    """Return the value to compare. An opaque value is mostly a type and an address, so its address is masked."""
    return mask_varying(str(leaf.value)) if leaf.kind == "opaque" else leaf.value


def _compare_arrays(
    found: Difference, one: WatchedValue, other: WatchedValue, tolerance: Tolerance, read: ArrayReader
) -> list[str]:
    """Describe how two arrays of the same shape differ, and record their most different element in `found`."""
    import numpy as np

    whole = all(np.dtype(leaf.dtype).kind in "biu" for leaf in (one, other))
    rtol, atol = tolerance.bounds(whole)
    count, worst, place, offset = 0, -1.0, 0, 0
    for left, right in zip(read(one), read(other), strict=True):
        wide = np.result_type(left, right, np.float64)
        with np.errstate(all="ignore"):
            close = np.isclose(right.astype(wide), left.astype(wide), rtol, atol, equal_nan=True)
            errors = np.nan_to_num(np.abs(left.astype(wide) - right.astype(wide)), nan=np.inf, posinf=np.inf)
        wrong = left != right if whole and not (rtol or atol) else ~close
        count += int(wrong.sum())
        index = int(np.where(wrong, errors, -1).argmax())
        if wrong[index] and errors[index] > worst:
            worst, place = float(errors[index]), offset + index
            found.left, found.right = str(left[index]), str(right[index])
        offset += len(left)
    if not count:
        return []
    found.max_error = worst if math.isfinite(worst) else None
    where = [int(each) for each in np.unravel_index(place, one.shape)]
    return [f"{count} of {offset} elements differ, most at {where}, by {worst:.3g}"]


def require_values(names: Iterable[str], outcomes: list[Outcome]) -> None:
    """Raise an error if a watched name has no value in any of the outcomes."""
    paths = {path for outcome in outcomes for path in outcome.values}
    for name in names:
        if not any(path == name or path.startswith((f"{name}.", f"{name}[")) for path in paths):
            raise InputError(
                f"The script ends with no global named {name}.",
                "Check the spelling; a function's local variables cannot be watched.",
            )
