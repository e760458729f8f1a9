"""Watched values, from their capture to their comparison."""

import tracemalloc

import numpy as np
import pytest

from firstbad.cache.store import Arrays
from firstbad.execution.inside.values import capture
from firstbad.judging import values
from firstbad.judging.values import Tolerance
from firstbad.model.outcome import WatchedValue


def differences(folder, left, right, **tolerance):
    sides = []
    for side, value in (("l", left), ("r", right)):
        (folder / side).mkdir()
        leaves = {path: WatchedValue(**leaf) for path, leaf in capture(["x"], {"x": value}, str(folder / side)).items()}
        for leaf in (each for each in leaves.values() if each.blob):
            leaf.blob = (folder / side / leaf.blob).rename(folder / f"{side}-{leaf.blob}").name
        sides.append(leaves)
    return list(values.compare(*sides, Tolerance(**tolerance), Arrays(folder).slices))


NAN = float("nan")

CYCLE = {"a": 1}
CYCLE["self"] = CYCLE


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (NAN, NAN, []),
        (np.array([1.0, NAN, np.inf]), np.array([1.0 + 1e-9, NAN, np.inf]), []),
        ([[1.0, 2.0], [3.0, 4.0]], np.array([[1, 2], [3, 4]], "f4"), []),
        (np.arange(6).reshape(2, 3).T, np.array([[0, 3], [1, 4], [2, 5]]), []),
        (CYCLE, CYCLE, []),
        ({1, 2}, {2, 1}, []),
        (10**9, 10**9 + 1, [("x", "off by 1")]),
        (1.0, NAN, [("x", "off by nan")]),
        (np.array([2**60]), np.array([2**60 + 1]), [("x", "1 of 1 elements differ")]),
        ({"a": [1, {"b": "u"}]}, {"a": [1, {"b": "v"}]}, [("x.a[1].b", "differs")]),
        ({"a": 1, "b": 2}, {"a": 1}, [("x.b", "only one side has it")]),
        (np.zeros((2, 3)), np.zeros((3, 2)), [("x", "shape [2, 3] became [3, 2]")]),
        (np.zeros(2, "f4"), np.zeros(2, "f8"), [("x", "dtype float32 became float64")]),
        (np.eye(2), np.eye(2) * [1, 3], [("x", "1 of 4 elements differ, most at [1, 1], by 2")]),
    ],
)
def test_values(tmp_path, left, right, expected):
    found = differences(tmp_path, left, right)
    assert [each.name for each in found] == [name for name, _ in expected]
    assert all(each.detail.startswith(detail) for each, (_, detail) in zip(found, expected, strict=True))


def test_a_100_mb_array_compares_in_bounded_memory(tmp_path):
    left = np.zeros(25_000_000, "f4")
    right = left.copy()
    right[-1] = 0.25
    tracemalloc.start()
    [found] = differences(tmp_path, left, right)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.max_error, found.shape, found.dtype) == (0.25, [25_000_000], "float32")
    assert peak < 30 * 2**20
