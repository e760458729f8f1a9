"""Commands and runs that are killed or interrupted."""

import os
import random
import signal
import time
from contextlib import suppress

import psutil
import pytest

from users import BAD, CALL, GOOD

DAEMON = """
import os, time
if not os.fork():
    os.setsid()
    if os.fork():
        os._exit(0)
    time.sleep(600)
os.wait()
"""
WAITING = DAEMON + "open('waiting', 'w').close()\nwhile not os.path.exists('go'):\n    time.sleep(0.02)\n"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def processes_in(cache):
    """Every sandbox, installer and script has the cache's path among its arguments."""
    return [each for each in psutil.process_iter(["cmdline"]) if f"{cache}/" in " ".join(each.info["cmdline"] or ())]


def waiting_script(command, besides=None):
    """The process of a WAITING script, once it waits."""

    def find():
        assert command.poll() is None, command.communicate()
        with suppress(psutil.Error):
            for each in psutil.Process(command.pid).children(recursive=True):
                if each != besides and os.path.exists(f"/proc/{each.pid}/cwd/waiting"):
                    return each
        return None

    return wait_for(find)


def release(script):
    open(f"/proc/{script.pid}/cwd/go", "w").close()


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
    [(signal.SIGINT, "auto", 130), (signal.SIGTERM, "none", 130), (signal.SIGKILL, "auto", -9)],
)
def test_a_command_that_is_stopped_takes_its_run_along(user, index, number, sandbox, status):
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
