"""Compares the output and watched values of two runs, ignoring whatever differed between two runs of one build."""

import difflib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from packaging.version import Version

from firstbad.judging import values
from firstbad.judging.noise import mask_varying, strip_decoration
from firstbad.judging.output_pattern import OutputPattern
from firstbad.judging.same_bug import same_bug
from firstbad.judging.values import ArrayReader, Tolerance
from firstbad.model.outcome import Outcome, Signature, WatchedValue
from firstbad.model.records import Difference

_FIGURE = re.compile(
    r"(-?\d+(?:(?:\.\d+)+|\.(?![\w.]))?(?:e[-+]?\d+)?"
    r"(?:\.?(?:a|b|rc|post|dev)\d+)*(?:\+[a-z]\w*)?)"  # what a version may have after its number
)
_OWN_PYTHON = re.compile(r"(?<=>/lib/python3)\.\d+|(?<=\.cpython-3)\d+m?(?=-)")  # in the paths that we chose
_ABOUT_VERSIONS = re.compile(r"(?i)version|release")
_WARNING = re.compile(r"(?m)^\S.*?:\d+: (\w*Warning: .*)")
_CLOCKS = re.compile(r"(?i)\b(timestamp|date|pid)$")
_DIFF_LINES = 60
_MOST_EXTRA_RUNS = 4


class Comparer:
    def __init__(self, tolerance: Tolerance, read: ArrayReader, script: str) -> None:
        self.noisy_values: set[str] = set()
        self._tolerance = tolerance
        self._read = read
        self._asks_for_versions = bool(_ABOUT_VERSIONS.search(script))
        self._masked_values: set[str] = set()  # texts in which only an address, a time or the like varies
        self._noisy_warnings: set[str] = set()
        self._noisy_errors: list[Signature] = []
        self._versions: set[str] = set()  # the packages whose own versions were printed
        self._repeats: dict[str, list[Outcome]] = defaultdict(list)  # by what the first run printed
        self._patterns: dict[str, OutputPattern] = {}
        self._middle_varies = False

    def learn_noise(self, one: Outcome, again: Outcome) -> None:
        """Record as noise whatever differs between two runs of the same build."""
        self._learn_values(one, again)
        self._noisy_warnings |= set(map(mask_varying, _logged_warnings(one) ^ _logged_warnings(again)))
        self._noisy_errors += [
            *self._background_errors_only_in(one, again),
            *self._background_errors_only_in(again, one),
        ]
        self._middle_varies |= one.left_out != again.left_out
        self._repeats[one.stdout].append(again)
        self._patterns[one.stdout] = OutputPattern(
            _output_lines(one), [_output_lines(each) for each in self._repeats[one.stdout]]
        )

    def mark_noisy(self, paths: Iterable[str]) -> None:
        """Record these watched values as noise."""
        self.noisy_values.update(paths)

    def describe_noise(self) -> list[str]:
        """Describe everything that comparisons ignore as noise."""
        noise = [
            *sorted(self.noisy_values),
            *(f"addresses, ids and times in {path}" for path in sorted(self._masked_values - self.noisy_values)),
            *(each for pattern in self._patterns.values() for each in pattern.noise()),
            *(f"warning {each!r}" for each in sorted(self._noisy_warnings)),
            *(f"background error {each}" for each in self._noisy_errors),
            *(f"the version of {package}" for package in sorted(self._versions)),
        ]
        if self._middle_varies:
            noise.append("the middle of the output, which is too long to keep")
        return list(dict.fromkeys(noise))

    def has_nothing_to_compare(self, baseline: Outcome) -> bool:
        """Whether all the watched values of `baseline`, or else all its output, is noise or cannot be compared."""
        if baseline.values:
            return all(path in self.noisy_values or leaf.kind == "opaque" for path, leaf in baseline.values.items())
        return self._output_pattern(baseline).is_all_noise

    def value_differences(self, left: Outcome, right: Outcome) -> list[Difference]:
        """Return the differences between the watched values of two runs, without noise."""
        found = values.compare(
            self._masked_watched_values(left), self._masked_watched_values(right), self._tolerance, self._read
        )
        return [each for each in found if each.name not in self.noisy_values]

    def output_differences(self, left: Outcome, right: Outcome) -> list[Difference]:
        """Return the first difference in the output of `right` that the noise of `left` does not explain."""
        if mismatch := self._output_pattern(left).mismatch(
            _output_lines(right), partial(self._are_equivalent, left, right)
        ):
            diff = list(difflib.unified_diff(mismatch.ours, mismatch.theirs, lineterm="", n=2))[2 : 2 + _DIFF_LINES]
            ours, theirs = mismatch.our_line[:200], mismatch.their_line[:200]
            return [Difference(name="output", left=ours, right=theirs, detail="\n".join(diff))]
        if left.left_out != right.left_out and not self._middle_varies:
            ours, theirs = (f"checksum {each.left_out or 'none'}" for each in (left, right))
            return [
                Difference(name="output", left=ours, right=theirs, detail="in the middle, which is too long to keep")
            ]
        return []

    def learn_more_noise(self, left: Outcome, rights: Sequence[Outcome], again: Callable[[], Outcome]) -> None:
        """Rerun the left build with `again` to learn more noise, while the differing lines look like known noise.

        A line that appears a varying number of times can appear equally often in a few runs by chance.
        """
        for _ in range(_MOST_EXTRA_RUNS):
            differences = [each for right in rights for each in self.output_differences(left, right)]
            lines = [str(line) for each in differences for line in (each.left, each.right) if line]
            patterns = self._patterns.values()
            if not lines or not any(pattern.resembles_noise(line) for line in lines for pattern in patterns):
                return
            self.learn_noise(left, again())

    def all_differences(self, left: Outcome, right: Outcome) -> Iterator[Difference]:
        """Yield every difference between two runs: status, error, values, output, warnings and background errors."""
        if left.status != right.status:
            yield Difference(name="outcome", left=left.status, right=right.status)
        ours, theirs = left.signature, right.signature
        if not (same_bug(ours, theirs) if ours and theirs else ours == theirs):
            yield Difference(name="signature", left=str(ours or "none"), right=str(theirs or "none"))
        yield from self.value_differences(left, right)
        yield from self.output_differences(left, right)
        only_left, only_right = self._warnings_only_in(left, right), self._warnings_only_in(right, left)
        if only_left or only_right:
            yield Difference(name="warnings", left=only_left or "none", right=only_right or "none")
        if left.status == right.status:
            yield from self._compare_background_errors(left, right)

    def _compare_background_errors(self, left: Outcome, right: Outcome) -> Iterator[Difference]:
        ours, theirs = self._background_errors_only_in(left, right), self._background_errors_only_in(right, left)
        if ours or theirs:
            one, other = (str(errors[0]) if errors else "none" for errors in (ours, theirs))
            yield Difference(name="background errors", left=one, right=other)

    def _learn_values(self, one: Outcome, again: Outcome) -> None:
        """Record as noise the watched values that differ between two runs of the same build."""
        for difference in values.compare(one.values, again.values, self._tolerance, self._read):
            ours, theirs = one.values.get(difference.name), again.values.get(difference.name)
            if ours and theirs and ours.kind == theirs.kind == "text" and _masked(ours) == _masked(theirs):
                self._masked_values.add(difference.name)
            else:
                self.noisy_values.add(difference.name)
        for difference in values.compare(_scalars(one), _scalars(again), Tolerance(0, 0), self._read):
            if _CLOCKS.search(difference.name):  # these numbers are so large that the tolerance can hide a change
                self.noisy_values.add(difference.name)

    def _masked_watched_values(self, outcome: Outcome) -> dict[str, WatchedValue]:
        return {path: _masked(leaf) if path in self._masked_values else leaf for path, leaf in outcome.values.items()}

    def _output_pattern(self, outcome: Outcome) -> OutputPattern:
        return self._patterns.get(outcome.stdout) or OutputPattern(_output_lines(outcome))

    def _warnings_only_in(self, outcome: Outcome, other: Outcome) -> str:
        only = (
            each
            for each in _logged_warnings(outcome) - _logged_warnings(other)
            if mask_varying(each) not in self._noisy_warnings
        )
        return "; ".join(sorted(only))[:1000]

    def _background_errors_only_in(self, outcome: Outcome, other: Outcome) -> list[Signature]:
        known = [*other.background_errors, *self._noisy_errors]
        return [error for error in outcome.background_errors if not any(same_bug(error, each) for each in known)]

    def _are_equivalent(self, left: Outcome, right: Outcome, one: str, other: str) -> bool:
        """Whether two texts are equal, apart from numbers within tolerance and each run's own version of a package."""
        if one == other:
            return True
        ours, theirs = _FIGURE.split(one), _FIGURE.split(other)
        if ours[::2] != theirs[::2]:
            return False
        # A version such as 1.0 could as well be a result, unless the script or the line says what it is.
        speaks_of_versions = self._asks_for_versions or _ABOUT_VERSIONS.search(one)
        packages = set()
        for our_figure, their_figure in zip(ours[1::2], theirs[1::2], strict=True):
            if self._are_close(our_figure, their_figure):
                continue
            owners = _packages_with_version(our_figure, left) & _packages_with_version(their_figure, right)
            if not owners or not (speaks_of_versions or our_figure.count(".") > 1):
                return False
            packages |= owners
        self._versions |= packages
        return True

    def _are_close(self, one: str, other: str) -> bool:
        """Whether two printed numbers are equal within the tolerance."""
        if one == other:
            return True
        try:
            left, right = _number(one), _number(other)
        except ValueError:
            return False
        differs_in_format_only = left == right and not (isinstance(left, float) or isinstance(right, float))  # 03 and 3
        return abs(left) != math.inf and not differs_in_format_only and self._tolerance.are_close(left, right)


def _output_lines(outcome: Outcome) -> list[str]:
    return [line.rstrip() for line in _OWN_PYTHON.sub("", strip_decoration(outcome.stdout)).splitlines()]


def _packages_with_version(figure: str, outcome: Outcome) -> set[str]:
    """Return the packages whose version in this run was `figure`."""
    number = _public_version(figure.removeprefix("-"))
    return {package for package, version in outcome.versions.items() if number and _public_version(version) == number}


def _public_version(version: str) -> Version | None:
    try:
        return Version(Version(version).public)
    except ValueError:
        return None


def _masked(leaf: WatchedValue) -> WatchedValue:
    """Return a text value with its addresses, ids, times and paths replaced by placeholders."""
    return leaf.model_copy(update={"value": mask_varying(str(leaf.value))}) if leaf.kind == "text" else leaf


def _scalars(outcome: Outcome) -> dict[str, WatchedValue]:
    return {path: leaf for path, leaf in outcome.values.items() if leaf.kind == "scalar"}


def _number(text: str) -> float:
    return int(text) if re.fullmatch(r"-?\d{1,300}", text) else float(text)


def _logged_warnings(outcome: Outcome) -> set[str]:
    lines = (line[:1000] for line in strip_decoration(outcome.log).splitlines() if "Warning: " in line)
    return {_OWN_PYTHON.sub("", found[1]) for found in map(_WARNING.match, lines) if found}
