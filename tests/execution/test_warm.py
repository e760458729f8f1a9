"""Runs that are forked from one process must not see each other."""

from contextlib import contextmanager
from dataclasses import replace

import pytest

from firstbad.activity import thread_pool
from firstbad.engine.request import open_request
from processes import DAEMON, need, processes_in

MARKED = "import os, random\nLOADED_BY = os.getpid()\nstate = []\n"
IS_WARM = "import demo, os\nprint(demo.LOADED_BY != os.getpid())\n"


@contextmanager
def warm_runs(user, **given):
    with open_request(user.options(**given), None) as request:
        repro = request.loader.load(user.script())
        cell = request.planner(repro).cell(request.finder("demo").find("1.0"))

        def run(code, **settings):
            spec, script = repro.with_settings(**settings).spec(cell), replace(repro.script, text=code)
            return request.runner.run_and_forget(
                replace(spec, script=script, warm=("import demo",), may_repair=False)
            ).kept.outcome

        yield run


@pytest.mark.parametrize("sandbox", ["bubblewrap", "unshare", "landlock"])
def test_nothing_of_one_script_is_left_for_the_next(user, index, sandbox):
    need(sandbox)
    index.history("demo", [MARKED])
    places = "places = ['left', os.path.expanduser('~/left'), os.environ['TMPDIR'] + '/left']\n"
    litter = "demo.state.append(1)\nfor place in places:\n    os.makedirs(place + '/deep')\n"
    siblings = "open(f'/proc/{os.getppid()}/task/{os.getppid()}/children').read().split()"
    with warm_runs(user, sandbox=sandbox) as run:
        assert run(IS_WARM + places + litter + DAEMON).stdout == "True\n"
        after = run(f"{IS_WARM}{places}print(demo.state, any(map(os.path.exists, places)), len({siblings}))")
    assert after.stdout == "True\n[] False 1\n"
    assert processes_in(user.cache) == []


@pytest.mark.parametrize("python", ["3.6", None])
def test_every_ending_is_reported_as_for_a_cold_run(user, index, python, request):
    if python:
        request.getfixturevalue("all_pythons")
        if not user.pythons().find_local(python):
            pytest.skip(f"Python {python} is not on this machine")
    index.history("demo", [MARKED])
    with warm_runs(user, python=python) as run:
        assert str(run("raise KeyError('x')")) == "KeyError: 'x'"
        assert str(run("import sys\nsys.exit('no')")) == "SystemExit: no"
        assert str(run("import os\nos.abort()")) == "Signal: SIGABRT"
        assert run("import atexit\natexit.register(print, 'bye')").stdout == "bye\n"
        hung = run("import time\ntime.sleep(60)", timeout=1)
        assert (hung.status, hung.signature.frames[-1].line) == ("timeout", 2)
        draws = {run(f"import random\nprint(random.random())  # {number}").stdout for number in range(2)}
        assert len(draws) == 2
        assert run(IS_WARM).stdout == "True\n"


def test_a_fork_does_not_wait_for_its_server_s_threads(user, index):
    index.history("demo", [f"{MARKED}import atexit, time\natexit.register(time.sleep, 600)"])
    with warm_runs(user) as run:
        assert run(IS_WARM, timeout=20).status == "pass"


def test_the_memory_limit_holds(user, index):
    index.history("demo", [MARKED])
    with warm_runs(user, memory_limit="100MB") as run:
        assert run("import time\nx = b'.' * 200_000_000\ntime.sleep(60)").signature.type == "MemoryLimit"
        assert run(IS_WARM).stdout == "True\n"


def test_a_script_that_ends_its_server_runs_cold(user, index):
    index.history("demo", [MARKED])
    with warm_runs(user) as run:
        assert run(f"{IS_WARM}if demo.LOADED_BY != os.getpid():\n    os.kill(os.getppid(), 9)").stdout == "False\n"
        assert run(IS_WARM).stdout == "True\n"


def test_a_failing_import_is_the_script_s_own_failure(user, index):
    index.history("demo", ["raise ValueError('on import')"])
    with warm_runs(user) as run:
        assert str(run("import demo")) == "ValueError: on import"


def test_runs_side_by_side_keep_to_their_own_folders(user, index):
    index.history("demo", [MARKED])
    code = "import time\nprint({0}, file=open('mine', 'w'), end='')\ntime.sleep(0.3)\nprint(open('mine').read())"
    with warm_runs(user) as run, thread_pool(2) as pool:
        assert [each.stdout for each in pool.map(run, map(code.format, range(4)))] == ["0\n", "1\n", "2\n", "3\n"]


def test_a_warm_outcome_never_stands_for_a_cold_one(user, index):
    index.history("demo", [MARKED])
    text = user.script(IS_WARM).read_text()
    with warm_runs(user) as run:
        assert run(text).stdout == "True\n"
    assert user.run(IS_WARM).log == "False\n"


def test_a_profile_s_service_is_started_once_and_shared(user, index):
    index.history("demo", [MARKED])
    (user.folder / "demo.toml").write_text(
        'name = "demo"\n[service]\nunless = "alone"\nenv = { SHARED = "served" }\n'
        """start = "import os; print(os.getpid(), file=open(os.environ['TMPDIR'] + '/served', 'a'), flush=True)"\n"""
    )
    asking = "import os\nos.kill(int(open(os.environ['TMPDIR'] + '/' + os.environ['SHARED']).read()), 0)  # "
    with warm_runs(user, profile=[user.folder / "demo.toml"]) as run:
        assert [str(run(asking + word)) for word in ("one", "two", "alone")] == ["pass", "pass", "KeyError: 'SHARED'"]
