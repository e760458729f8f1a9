"""Commands and runs that are killed or interrupted."""

import os
import random
import signal
import time

import psutil
import pytest

from processes import WAITING, need, processes_in, release, wait_for, waiting_script
from users import BAD, CALL, GOOD


def test_kill_9_at_random_moments_loses_no_finished_run(user, index):
    index.history("demo", [GOOD, GOOD, BAD, BAD, GOOD])
    words, chance, finished = ("bisect", user.script(), "--quick", "--json"), random.Random(1), set()
    for _ in range(4):
        with user.start(*words) as command:
            command.stderr.readline()
            time.sleep(chance.uniform(0, 1.5))
            command.kill()
        wait_for(lambda: not processes_in(user.cache))
        assert finished <= (finished := set(user.cache.glob("store/*/outcomes/*/[!.]*")))
    finding = user.type(*words).json
    assert [finding[key] for key in ("last_good", "first_bad", "first_fixed")] == ["1.1", "1.2", "1.4"]
    assert sum(run["cached"] for run in finding["runs"]) == len(finished)
    assert not list(user.cache.glob("scratch/*"))


@pytest.mark.parametrize(
    ("number", "sandbox", "status"),
    [
        (signal.SIGINT, "auto", 130),
        (signal.SIGTERM, "none", 130),
        (signal.SIGKILL, "auto", -9),
        (signal.SIGKILL, "landlock", -9),
    ],
)
def test_a_command_that_is_stopped_takes_its_run_along(user, index, number, sandbox, status):
    need(sandbox)
    index.history("demo", [GOOD])
    with user.start("run", user.script(WAITING), "--on", "1.0", "--sandbox", sandbox) as command:
        waiting_script(command)
        command.send_signal(number)
        stderr = command.communicate()[1]
    assert command.returncode == status
    assert "Traceback" not in stderr
    assert not list(user.cache.glob("store/*/outcomes/*/*"))
    wait_for(lambda: not processes_in(user.cache))


@pytest.mark.parametrize(
    ("victim", "number", "sandbox"),
    [("script", signal.SIGKILL, "auto"), ("script", signal.SIGINT, "auto"), ("keeper", signal.SIGKILL, "none")],
)
def test_a_run_that_is_killed_from_outside_is_made_again(user, index, victim, number, sandbox):
    index.history("demo", [GOOD])
    with user.start("run", user.script(WAITING), "--on", "1.0", "--sandbox", sandbox) as command:
        first = waiting_script(command)
        # The first run's daemon outlives it for a moment, and must not be taken for the second run.
        os.unlink(f"/proc/{first.pid}/cwd/waiting")
        (first if victim == "script" else first.parent()).send_signal(number)
        wait_for(lambda: not first.is_running() or first.status() == psutil.STATUS_ZOMBIE)
        release(waiting_script(command))
        stdout, stderr = command.communicate()
    assert command.returncode == 0, stdout + stderr
    assert not processes_in(user.cache)


def test_a_script_that_kills_itself_is_a_crash(user, index):
    index.history("demo", [GOOD])
    run = user.run(CALL + "import os\nos.kill(os.getpid(), 9)\n")
    assert (run.outcome, run.signature.message) == ("crash", "SIGKILL")
