"""`diff`, and the bisection of a watched value."""

import pytest

import firstbad
from firstbad import InputError
from users import BAD, GOOD, edges

pytestmark = pytest.mark.shared_environments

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


def test_a_change_in_the_middle_of_long_output(user, index):
    index.history("demo", ["MARK = 'a'", "MARK = 'b'", "MARK = 'a'"])
    script = user.script("import demo\nfor n in range(9000):\n    print(demo.MARK if n == 3000 else 'x', 'y' * 100)")
    changed, same = (firstbad.diff(script, "1.0", right, user.options(quick=True)) for right in ("1.1", "1.2"))
    assert (changed.same, same.same) == (False, True)
    assert "in the middle" in changed.differences[0].detail


@pytest.mark.parametrize(("last_line", "watch"), [("", ["token"]), ("print(token)", [])])
def test_with_nothing_left_to_compare_there_is_no_answer(user, index, last_line, watch):
    index.history("demo", [GOOD, GOOD])
    script = user.script(f"import demo, os\ntoken = os.urandom(8).hex()\n{last_line}")
    finding = firstbad.diff(script, "1.0", "1.1", user.options(watch=watch))
    assert (finding.same, finding.exit_status) == (None, 3)


def test_a_printed_two_part_version_is_no_bug(user, index):
    for number in range(3):
        index.publish("demo", f"1.{number}", f"__version__ = '1.{number}'", day=number)
    script = user.script("import demo\nprint(demo.__version__)")
    assert user.bisect(script, quick=True).exit_status == 3
    assert firstbad.diff(script, "1.0", "1.2", user.options()).set_aside == ["the version of demo"]


def test_an_error_that_only_ends_a_thread_is_a_difference(user, index):
    in_thread = "import threading\ndef work():\n    threading.Thread(target=lambda: 1 / 0).start()"
    index.history("demo", [GOOD, in_thread])
    (difference,) = firstbad.diff(user.script(), "1.0", "1.1", user.options()).differences
    assert (difference.name, difference.right) == ("background errors", "ZeroDivisionError: division by zero")
