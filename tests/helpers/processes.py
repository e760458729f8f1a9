"""Scripts that keep running, and functions that find their processes."""

import os
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

import firstbad
from firstbad.sandbox.sandbox import Sandbox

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


def need(sandbox):
    try:
        if sandbox != "none" and not Sandbox(sandbox).isolates:
            pytest.skip("No sandbox works on this machine.")
    except firstbad.MachineError as error:
        pytest.skip(error.message)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def processes_in(cache):
    """Return the sandboxes, installers and scripts of a cache, which all have its path among their arguments."""
    return [each for each in psutil.process_iter(["cmdline"]) if f"{cache}/" in " ".join(each.info["cmdline"] or ())]


def waiting_script(command):
    """Return the process of a WAITING script, once it has started to wait."""

    def find():
        assert command.poll() is None, command.communicate()
        with suppress(psutil.Error):
            for each in psutil.Process(command.pid).children(recursive=True):
                if os.path.exists(f"/proc/{each.pid}/cwd/waiting"):
                    return each
        return None

    return wait_for(find)


def release(script):
    open(f"/proc/{script.pid}/cwd/go", "w").close()


def in_mount_namespace(setup, argv, user, **variables):
    """Run `argv` after the shell commands in `setup`, whose mounts nothing else sees."""
    if os.getuid() or subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("only root can make the mounts that this needs")
    script = "\n".join(["set -e", *setup, 'exec "$@"'])
    env = os.environ | {"UV_DEFAULT_INDEX": user.index.url, "FIRSTBAD_CACHE_DIR": str(user.cache)} | variables
    argv = ["unshare", "--mount", "sh", "-c", script, "-", *map(str, argv)]
    return subprocess.run(argv, env=env, input="typed by the user", capture_output=True, text=True, timeout=600)
