"""One engine serves many requests. Cancellation, time limits and sources of packages belong to each request."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import firstbad
from firstbad.engine.request import open_engine, open_request
from firstbad.model.errors import InputError
from users import BAD, CALL, GOOD, report_of

ENDLESS = "import time\ndef work():\n    time.sleep(1000)\n"


def run_on(engine, options, script, version, listener=None):
    """The outcome's status, or None if the time ran out."""
    with open_request(options, listener, engine) as request, request.deadline.enforce(firstbad.Finding(command="")):
        repro = request.loader.load(script)
        cell = request.planner(repro).cell(request.finder("demo").find(version))
        return request.runner.run(repro.spec(cell)).outcome.status
    return None


def test_a_request_that_runs_out_of_time_stops_no_other(user, index):
    index.history("demo", [ENDLESS, BAD])
    script, events = user.script(), []
    with open_engine(user.options()) as engine, ThreadPoolExecutor(2) as pool:
        stopped = pool.submit(run_on, engine, user.options(time_limit=0.5), script, "1.0")
        beside = pool.submit(run_on, engine, user.options(), script, "1.1", events.append)
        assert (stopped.result(), beside.result()) == (None, "fail")
        assert run_on(engine, user.options(fresh=True), script, "1.1") == "fail"
    assert {event.build for event in events} == {"demo 1.1"}


def test_a_scripts_own_index_reaches_no_other_request(user, index, outside):
    index.history("demo", [GOOD])
    outside.history("demo", [GOOD, BAD])
    own = user.folder / "own.py"
    own.write_text(
        f'# /// script\n# dependencies = ["demo"]\n# [[tool.uv.index]]\n# url = "{outside.url}"\n# ///\n{CALL}'
    )
    with open_engine(user.options()) as engine:
        assert run_on(engine, user.options(), own, "1.1") == "fail"
        with pytest.raises(InputError, match=r"1\.1"):
            run_on(engine, user.options(), user.script(), "1.1")


def test_an_engine_sees_a_new_release_once_it_forgets(user, index):
    index.history("demo", [GOOD])
    with open_engine(user.options()) as engine:
        assert run_on(engine, user.options(), user.script(), "latest") == "pass"
        index.publish("demo", "1.1", BAD, day=3)
        engine.forget()
        assert run_on(engine, user.options(), user.script(), "latest") == "fail"


def test_a_triage_asks_the_index_about_a_package_once(user, index):
    index.history("demo", [GOOD, BAD])
    for name in ("a.md", "b.md"):
        (user.folder / name).write_text(report_of())
    firstbad.triage(["a.md", "b.md"], user.options(package="demo", quick=True))
    assert index.requests.count(("GET", "/simple/demo/")) == 1
