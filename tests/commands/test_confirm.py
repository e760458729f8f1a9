"""`confirm`: the bug must show on one build before a pass on another means anything."""

import pytest

import firstbad
from firstbad import InputError
from indexes import Reply
from users import BAD, GOOD, OTHER

pytestmark = pytest.mark.shared_environments


def confirm(user, on="1.1", script=None, **given):
    return firstbad.confirm(script or user.script(), on, user.options(**{"bad": "1.0"} | given))


@pytest.mark.parametrize(
    ("codes", "given", "status", "exit_status", "words"),
    [
        ([BAD, GOOD], {}, "fixed", 0, "the script passes on demo 1.1"),
        ([BAD, BAD], {}, "not-fixed", 1, "and on demo 1.1 too"),
        ([BAD, OTHER], {}, "inconclusive", 3, "fails in another way (TypeError: an unrelated slip)"),
        ([BAD, None], {}, "inconclusive", 3, "cannot be judged"),
        ([GOOD, GOOD], {}, "not-reproduced", 3, "on demo 1.0 the script passes"),
        ([OTHER, GOOD], {"expect": "melted"}, "not-reproduced", 3, "fails in another way (TypeError"),
        ([None, GOOD], {}, "not-reproduced", 3, "demo 1.0 cannot be tested"),
    ],
)
def test_statuses(user, index, codes, given, status, exit_status, words):
    index.history("demo", codes)
    finding = confirm(user, quick=True, repair=False, **given)
    assert (finding.status, finding.exit_status) == (status, exit_status)
    assert words in finding.summary
    assert [run.build for run in finding.runs] == (["1.0"] if status == "not-reproduced" else ["1.0", "1.1"])


def test_the_command_tries_the_latest_nightly(user, index):
    index.publish("demo", "1.0", BAD)
    index.publish("demo", "1.1.dev1", GOOD, day=1)
    index.publish("demo", "1.1.dev2", BAD, day=2)
    result = user.type("confirm", user.script(), "--bad", "1.0", "--json")
    assert (result.status, result.json["status"], result.json["on"]) == (1, "not-fixed", "1.1.dev2")


def test_markdown_is_a_comment_that_shows_the_other_failure(user, index):
    index.history("demo", [BAD, OTHER])
    comment = firstbad.render(confirm(user), "markdown")
    assert comment.startswith("**Inconclusive: the bug shows on demo 1.0")
    instead, _, bug = comment.partition("<summary>What happened instead on 1.1")[2].partition("<summary>The bug")
    assert "an unrelated slip" in instead
    assert "the widget melted" in bug
    assert "--on 1.1" in bug


def test_the_bad_build_defaults_to_the_reported_one(user, index):
    index.history("demo", [BAD, BAD])
    assert confirm(user, script=user.script(settings='reported = "1.0"'), bad=None).bad == "1.0"
    with pytest.raises(InputError, match="--bad"):
        confirm(user, bad=None)


@pytest.mark.parametrize(("module", "status"), [("helper", "fixed"), ("pkg_resources", "not-reproduced")])
def test_an_undeclared_dependency_is_the_bug_unless_it_is_routinely_omitted(user, index, module, status):
    index.publish("helper", "1.0")
    index.publish("setuptools", "1.0", files={"pkg_resources.py": ""})
    index.history("demo", [f"import {module}\n{GOOD}", GOOD])
    assert confirm(user, quick=True).status == status


def failing_on(index, turns):
    """Code that fails on the turns marked "x", counted by the loopback server since a run can keep nothing."""
    marks = iter(turns)
    index.fault = lambda path, reply: Reply(200, next(marks, ".").encode()) if path == "/turn" else reply
    return f"""
import socket
def work():
    with socket.create_connection(("127.0.0.1", {index.base.rpartition(":")[2]})) as server:
        server.sendall(b"GET /turn HTTP/1.0\\r\\n\\r\\n")
        if server.makefile().read().endswith("x"):
            raise ValueError('the widget melted')
"""


def test_one_lucky_pass_does_not_fix_a_flaky_bug(user, index):
    seen_at_last, lucky, samples, again = ".x", ".", "x." * 6, "..x"
    code = failing_on(index, seen_at_last + lucky + samples + again)
    index.history("demo", [code, code])
    finding = confirm(user, flaky=True, quick=True, network=True)
    assert finding.status == "not-fixed"
    assert [run.verdict for run in finding.runs if run.build == "1.1"] == ["good", "good", "good", "bad"]


def test_a_bug_that_does_not_repeat_takes_more_passes(user, index):
    index.history("demo", [failing_on(index, "x." + "x" * 11), GOOD])
    finding = confirm(user, network=True)
    assert finding.status == "fixed"
    assert [run.verdict for run in finding.runs if run.build == "1.1"] == ["good"] * 6
    assert any("a fix takes 6 passes in a row" in note for note in finding.notes)


MELT = "def melt():\n    raise ValueError('the widget melted')\n"
MOVED = {
    "thread": "import threading\ndef work():\n    threading.Thread(target=melt).start()",
    "task": (
        "import asyncio\nasync def task():\n    melt()\n"
        "async def main():\n    asyncio.ensure_future(task())\n    await asyncio.sleep(0.01)\n"
        "def work():\n    asyncio.run(main())"
    ),
    "process": "import multiprocessing\ndef work():\n    multiprocessing.Process(target=melt).start()",
    "program": (
        "import subprocess, sys\ndef work():\n    subprocess.run([sys.executable, '-c', 'import demo; demo.melt()'])"
    ),
}


@pytest.mark.parametrize("place", MOVED)
def test_an_error_that_only_moved_out_of_sight_is_not_fixed(user, index, place):
    index.history("demo", [MELT + "work = melt", MELT + MOVED[place]])
    finding = confirm(user, quick=True)
    assert finding.status == "not-fixed"
    assert finding.summary.endswith("where a thread, task or child process died of ValueError: the widget melted.")
    assert firstbad.run(user.script(), "1.1", user.options(bad="1.0")).exit_status == 1


@pytest.mark.parametrize(
    "fix",
    [
        "import traceback\ndef work():\n    try: melt()\n    except ValueError: traceback.print_exc()",
        "import threading\ndef work():\n    threading.Thread(target=lambda: 1 / 0).start()",
    ],
)
def test_a_handled_error_or_another_in_a_thread_leaves_a_fix_a_fix(user, index, fix):
    index.history("demo", [MELT + "work = melt", MELT + fix])
    assert confirm(user, quick=True).status == "fixed"


@pytest.mark.parametrize(
    ("requirement", "status", "opening"),
    [("helper", "not-fixed", "Not fixed in demo: "), ("helper>=2", "fixed", "Fixed with the help of helper 2: ")],
)
def test_a_dependency_that_took_the_bug_away_is_named(user, index, requirement, status, opening):
    index.publish("helper", "1", BAD)
    index.publish("helper", "2", GOOD, day=5)
    index.publish("demo", "1.0", "from helper import work", requires=["helper"])
    index.publish("demo", "1.1", "from helper import work", day=9, requires=[requirement])
    finding = confirm(user)
    assert (finding.status, finding.cause.package, finding.cause.version) == (status, "helper", "2")
    assert finding.summary.startswith(opening)
    assert "helper 2" in finding.summary
    assert "may lie in what else changed: helper 1 -> 2." in confirm(user, quick=True).notes[0]


def test_a_real_fix_stands_beside_a_dependency_that_changed(user, index):
    index.publish("helper", "1")
    index.publish("helper", "2", day=3)
    index.history("demo", [BAD, GOOD], requires=["helper"])
    finding = confirm(user)
    assert (finding.status, finding.cause.kind) == ("fixed", "package")
    assert finding.summary == "Fixed: the bug shows on demo 1.0, and the script passes on demo 1.1."


def test_another_error_that_ends_a_thread_in_the_same_code_is_no_fix(user, index):
    check = "def check():\n    raise {}\n"
    in_thread = "import threading\ndef work():\n    threading.Thread(target=check).start()\n"
    index.history(
        "demo", ["def work():\n    check()\n" + check.format("KeyError(1)"), in_thread + check.format("OSError")]
    )
    assert firstbad.confirm(user.script(), "1.1", user.options(bad="1.0")).status == "inconclusive"
