"""Time-outs that a busy machine can cause: a package's own, and that of --timeout."""

import itertools
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import psutil
import pytest

import firstbad
from firstbad import MachineError
from indexes import Reply
from users import CALL, GOOD

# It keeps its core busy, and times out when the test's server says so. As with Ray Serve, only the log says why.
SLOW_TO_START = """
import time, urllib.request
def work():
    if urllib.request.urlopen("{base}/load").read() == b"high":
        end = time.monotonic() + 0.3
        while time.monotonic() < end:
            pass
        print("Didn't receive ready check response for proxy 7f after 5.0s.")
        raise RuntimeError("The actor died")
"""

SPINNING = "while True:\n    pass\n"


@pytest.fixture
def one_core():
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    yield
    os.sched_setaffinity(0, cores)


@contextmanager
def other_work():
    """Keep four processes spinning. Each has its own session, since Linux divides a core between sessions first."""
    with ExitStack() as running:
        for _ in range(4):
            process = subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True)
            running.callback(running.enter_context(process).kill)
        yield


def publish(index, loads):
    index.history("demo", [SLOW_TO_START.format(base=index.base)])
    index.fault = lambda path, reply: Reply(200, next(loads)) if path == "/load" else reply


def test_a_start_up_that_timed_out_is_run_again(user, index):
    publish(index, iter([b"high", b"low"]))
    assert user.run(CALL, network=True).outcome == "pass"


def test_timeouts_on_a_busy_machine_end_the_command_and_are_not_stored(user, index, one_core):
    publish(index, itertools.chain([b"high"] * 3, [b"low"]))
    with pytest.raises(MachineError, match="timed out on a busy machine"):
        user.run(CALL, network=True)
    run = user.run(CALL, network=True)
    assert (run.outcome, run.cached) == ("pass", False)


def test_a_run_that_other_work_starved_has_no_outcome_but_a_hang_has(user, index, one_core):
    index.history("demo", [GOOD])
    hang = "import time\ntime.sleep(600)\n"
    assert user.run(CALL).outcome == "pass"  # installs the environment while the core is free
    with other_work():
        with pytest.raises(MachineError, match="waiting for a core"):
            user.run(SPINNING, timeout=1)
        assert user.run(hang, timeout=4).outcome == "timeout"
    assert user.run(hang, timeout=4).cached


def test_an_endless_loop_that_had_most_of_a_core_is_a_timeout(user, index):
    index.history("demo", [GOOD])
    try:
        run = user.run(SPINNING, timeout=1)
    except MachineError:
        if psutil.cpu_percent(0.5) < 80:
            raise
        pytest.skip("This machine is too busy to give the loop most of a core.")
    assert run.outcome == "timeout"
    assert user.run(SPINNING, timeout=1).cached


def test_a_timeout_that_was_stored_before_a_profile_knew_of_it_is_not_reused(user, index):
    index.history("demo", [SLOW_TO_START.format(base=index.base).replace("Didn't receive", "No")])
    loads = iter([b"high", b"low"])
    index.fault = lambda path, reply: Reply(200, next(loads)) if path == "/load" else reply
    assert user.run(CALL, network=True).outcome == "fail"
    (user.folder / "demo.toml").write_text("[failures]\ntimeout-lines = ['No ready check response']\n")
    assert user.run(CALL, network=True, profile=[user.folder / "demo.toml"]).outcome == "pass"


def test_an_assertion_within_the_package_is_not_the_one_that_a_reports_script_makes(user, index):
    index.history("demo", ["def work():\n    assert False, 'no proxy yet'\n", "def work():\n    return 404\n"])
    report = user.folder / "bug.md"
    report.write_text("# A route answers 404\n\ndemo 1.0\n\n```python\nimport demo\nassert demo.work() == 200\n```\n")
    assert [firstbad.run(report, on, user.options()).exit_status for on in ("1.0", "1.1")] == [125, 1]
