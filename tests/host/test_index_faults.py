"""A failing index is retried, or ends the command. Only a file that was published corrupt is a gap."""

import threading
from dataclasses import replace

import pytest

from firstbad import MachineError
from indexes import Reply, wheel
from users import BAD, CALL, GOOD, edges

TARGETS = {
    "page": lambda path: path == "/simple/demo/",
    "dependency's page": lambda path: path == "/simple/helper/",
    "metadata": lambda path: path.endswith(".metadata") and "helper" in path,
    "file": lambda path: path.endswith(".whl"),
}


def silence(reply):
    threading.Event().wait(5)
    return Reply(504)


def cut_off(reply):
    headers = reply.headers | {"Content-Length": str(len(reply.body))}
    return replace(reply, body=reply.body[: len(reply.body) // 2], headers=headers)


FAULTS = {
    "slow": silence,
    "rate-limited": lambda reply: Reply(429, headers={"Retry-After": "0"}),
    "failing": lambda reply: Reply(503),
    "cut off": cut_off,
    "garbled": lambda reply: replace(reply, body=b"\xff" * len(reply.body)),
}


@pytest.fixture
def demo(index):
    index.publish("helper", "1.0")
    index.publish("demo", "1.0", "import helper\n" + GOOD, requires=["helper"])


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")


def assert_nothing_is_stored(user):
    assert not [path for path in user.cache.glob("store/*/*") if path.name in ("outcomes", "refusals")]


@pytest.mark.usefixtures("demo", "impatient")
@pytest.mark.parametrize(
    "target",
    ["page", "file", *(pytest.param(each, marks=pytest.mark.long) for each in ("dependency's page", "metadata"))],
)
@pytest.mark.long_after(1)
def test_an_index_fault_is_never_a_result(user, index, monkeypatch, target):
    for name, fault in FAULTS.items():
        with monkeypatch.context() as patch:
            patch.setenv("UV_HTTP_TIMEOUT", "1" if name == "slow" else "60")
            index.fault = lambda path, reply, fault=fault: fault(reply) if TARGETS[target](path) else reply
            with pytest.raises(MachineError) as caught:
                pytest.fail(f"{name}: {user.run(CALL)}")
        assert caught.value.hint
        assert_nothing_is_stored(user)
    index.fault = lambda path, reply: reply
    assert user.run(CALL).outcome == "pass"


@pytest.mark.usefixtures("demo")
@pytest.mark.parametrize("name", ["rate-limited", "cut off"])
@pytest.mark.long_after(1)
def test_a_brief_index_fault_is_retried(user, index, name):
    index.fault = lambda path, reply: FAULTS[name](reply) if index.requests.count(("GET", path)) == 1 else reply
    assert user.run(CALL).outcome == "pass"


@pytest.mark.usefixtures("demo", "impatient")
@pytest.mark.parametrize("html", [False, True])
@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        ("import helper\n" + GOOD.replace("1", "2"), r"(?i)hash"),
        # Where the index lists sizes, uv may stop at the size before it comes to the hash.
        (BAD, r"A download is damaged: .*(Hash|Size) mismatch"),
    ],
    ids=["same size", "other size"],
)
def test_a_file_with_another_hash_is_never_run(user, index, html, code, complaint):
    index.html = html
    _, other = wheel("demo", "1.0", {"demo/__init__.py": code}, requires=["helper"])
    index.static["/files/demo-1.0-py3-none-any.whl"] = other
    with pytest.raises(MachineError, match=complaint):
        user.run(CALL)
    assert_nothing_is_stored(user)
    index.static.clear()
    assert user.run(CALL).outcome == "pass"


@pytest.mark.usefixtures("impatient")
def test_an_index_that_is_down(user, index):
    index.close()
    result = user.type("bisect", user.script())
    assert result.status == 4
    assert f"Cannot reach {index.url}demo/" in result.stderr


def _scrambled():
    data = wheel("demo", "1.1", {"demo/__init__.py": BAD})[1]
    return data.replace(b"melted", b"MELTED")


FAULTY_WHEELS = {
    "wrong checksum inside": _scrambled,
    "no zip": lambda: b"not a zip" * 100,
    "another version": lambda: wheel("demo", "7.0", {"demo/__init__.py": BAD})[1],
    "broken entry point": lambda: wheel(
        "demo", "1.1", {"demo/__init__.py": BAD, "demo-1.1.dist-info/entry_points.txt": "[console_scripts]\nx = !\n"}
    )[1],
}


@pytest.mark.parametrize("kind", FAULTY_WHEELS)
@pytest.mark.long_after(2)
def test_a_wheel_that_is_faulty_as_published_is_a_gap(user, index, kind):
    index.html = kind == "no zip"  # such pages offer no metadata, which an index could not take from this file
    index.publish("demo", "1.0", GOOD)
    index.upload("demo", "demo-1.1-py3-none-any.whl", FAULTY_WHEELS[kind](), day=1)
    index.publish("demo", "1.2", BAD, day=2)
    finding = user.bisect(quick=True, repair=False)
    assert (*edges(finding), finding.untested) == ("1.0", "1.2", "1.2", None, ["1.1"])
    assert {run.build: run.outcome for run in finding.runs}["1.1"] == "unbuildable"


def test_offline_with_a_warm_cache(user, index):
    index.history("demo", [GOOD, None, BAD])
    answer = edges(user.bisect(quick=True, repair=False))
    index.requests.clear()
    stored, fresh = (user.bisect(quick=True, repair=False, offline=True, fresh=each) for each in (False, True))
    assert edges(stored) == edges(fresh) == answer == ("1.0", "1.2", "1.2", None)
    assert all(run.cached for run in stored.runs)
    assert not any(run.cached for run in fresh.runs if run.outcome != "unbuildable")
    assert not index.requests


def test_offline_with_a_cold_cache(user, index):
    index.history("demo", [GOOD, BAD])
    with pytest.raises(MachineError, match=r"not in the cache\. Run once without --offline"):
        user.bisect(offline=True)
    user.run(CALL)
    with pytest.raises(MachineError, match="Run once without --offline"):
        user.bisect(offline=True)
    assert user.bisect(quick=True).first_bad == "1.1"
