"""matrix, diff and watched values."""

import sys
import tracemalloc

import numpy as np
import pytest

import firstbad
from firstbad import InputError
from firstbad.host.arrays import Arrays
from firstbad.judging import values
from firstbad.judging.values import Tolerance
from firstbad.model.outcome import Leaf
from firstbad.running.inside.values import capture
from users import BAD, GOOD, OTHER, edges

HERE = f"3.{sys.version_info.minor}"
NEEDS_EXTRA = "import importlib.util\ndef work():\n    assert importlib.util.find_spec('extra'), 'no stub'\n"


def test_matrix_names_the_factors(user, index):
    index.history("demo", [GOOD, NEEDS_EXTRA, GOOD])
    index.publish("extra", "1", day=50)
    finding = firstbad.matrix(user.script(), user.options(axes=["demo=1.0,1.1,latest", "extra=absent,1"]))
    assert [run.axes for run in finding.runs if run.verdict == "bad"] == [{"demo": "1.1", "extra": "absent"}]
    assert finding.factors == ["demo", "extra"]
    assert finding.summary == "The script fails when demo is 1.1 and extra is absent."


def test_matrix_keeps_another_failure_apart(user, index):
    index.history("demo", [OTHER, GOOD, BAD])
    finding = firstbad.matrix(user.script(settings='axes = {demo = ">=1.0,<2"}'), user.options())
    assert [run.verdict for run in finding.runs] == ["unknown", "good", "bad"]
    assert [group.type for group in finding.groups] == ["ValueError", "TypeError"]


def test_dry_run_finds_impossible_cells_and_downloads_nothing(user, index):
    index.publish("demo", "1.0.0", GOOD)
    index.publish("demo", "1.0.1", GOOD, requires=["helper"])
    index.publish("demo", "1.1.0", GOOD, requires_python="<3.8")
    index.publish("helper", "1")
    axes = ["demo=minors", f"python={HERE}", "helper=era,absent"]
    finding = firstbad.matrix(user.script(), user.options(axes=axes), dry_run=True)
    assert [cell.status for cell in finding.cells] == ["planned", "impossible", "impossible", "impossible"]
    assert "cannot be absent" in finding.cells[1].reason
    assert f"does not support Python {HERE}" in finding.cells[2].reason
    assert (sorted(finding.downloads), index.downloads(), finding.runs) == (["demo==1.0.1", "helper==1"], [], [])


def test_pairwise_runs_fewer_cells_and_still_explains(user, index):
    index.history("demo", [GOOD])
    script = user.script("import os\nassert (os.environ['A'], os.environ['C']) != ('1', '2')")
    axes = [f"env.{name}=0,1,2" for name in "ABCD"]
    finding = firstbad.matrix(script, user.options(axes=axes, cover="pairwise"))
    assert finding.factors == ["env.A", "env.C"]
    assert len(finding.cells) < 30


def test_too_large_a_matrix_is_refused(user, index):
    index.history("demo", [GOOD])
    axes = [f"env.{name}=0,1,2,3,4,5,6,7,8,9" for name in "ABCDEFGH"]
    with pytest.raises(InputError, match="100,000,000 cells"):
        firstbad.matrix(user.script(), user.options(axes=axes))


NOISY = """
import os, random, time, uuid, demo
result = {"loss": demo.LOSS, "drawn": random.random(), "id": os.urandom(4).hex(), "mode": os.environ.get("MODE")}
print("took", time.perf_counter(), "at", object(), uuid.uuid4())
"""


def test_diff_seeds_and_sets_noise_aside(user, index):
    index.history("demo", ["LOSS = 0.5", "LOSS = 0.500001", "LOSS = 0.6\nimport warnings; warnings.warn('new')"])
    script, options = user.script(NOISY), user.options(watch=["result"])
    same = firstbad.diff(script, "1.0", "1.1", options)
    assert (same.same, same.exit_status, same.set_aside[0]) == (True, 0, "result.id")
    assert same.lock_changes == {"demo": ("1.0", "1.1")}
    other = firstbad.diff(script, "1.0", "1.2,env.MODE=x", options)
    assert (other.exit_status, [each.name for each in other.differences]) == (
        1,
        ["result.loss", "result.mode", "warnings"],
    )
    assert other.differences[0].max_error == pytest.approx(0.1)
    assert not firstbad.diff(script, "1.0", "1.1", user.options(watch=["result"], rtol=0, atol=0)).same
    with pytest.raises(InputError, match="no global named reslut"):
        firstbad.diff(script, "1.0", "1.1", user.options(watch=["reslut"]))


def test_diff_of_outcomes(user, index):
    index.history("demo", [GOOD, BAD, None])
    assert [each.name for each in firstbad.diff(user.script(), "1.0", "1.1", user.options()).differences] == [
        "outcome",
        "signature",
    ]
    assert firstbad.diff(user.script(), "1.0", "1.2", user.options()).exit_status == 3


def test_bisect_lists_each_change_of_a_watched_value(user, index):
    index.history("demo", [f"LOSS = {loss}" for loss in (1, 1, 2, 2, 2, 3)])
    finding = user.bisect(user.script(NOISY), watch=["result"], quick=True)
    assert [(change.before, change.after) for change in finding.changes] == [("1.1", "1.2"), ("1.4", "1.5")]
    assert edges(finding) == ("1.1", "1.2", "1.5", None)


def differences(folder, left, right, **tolerance):
    sides = []
    for side, value in (("l", left), ("r", right)):
        (folder / side).mkdir()
        leaves = {path: Leaf(**leaf) for path, leaf in capture(["x"], {"x": value}, str(folder / side)).items()}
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
