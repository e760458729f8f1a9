"""The answer so far, of a command that runs out of time or is interrupted."""

import json
import signal
from datetime import timedelta

import pytest

import firstbad
from firstbad.installers import tools
from indexes import START, sdist
from processes import WAITING, waiting_script
from users import BAD, CALL, GOOD, OTHER, edges

ENDLESS = "import time\ndef work():\n    time.sleep(1000)\n"
REPORT = f"```python\n{CALL}```\nValueError: the widget melted\n\ndemo version: 1.1\n"


def test_an_interrupt_gives_the_edge_that_is_known_in_every_format(user, index):
    index.history("demo", [WAITING, BAD, GOOD])
    (user.folder / "report.md").write_text(REPORT)
    files = ["--markdown", "a.md", "--html", "a.html", "--junit", "a.xml"]
    with user.start("bisect", "report.md", "--json", *files) as command:
        waiting_script(command)
        command.send_signal(signal.SIGINT)
        finding = json.loads(command.communicate()[0])
    assert (command.returncode, finding["complete"]) == (130, False)
    assert (finding["last_good"], finding["first_bad"], finding["first_fixed"]) == (None, None, "1.2")
    assert "fixed in 1.2; where it came is not known" in finding["summary"]
    assert all("Incomplete" in (user.folder / name).read_text() for name in files[1::2])


def test_an_interrupt_with_no_edge_says_how_far_the_bug_was_seen_and_what_came_next(user, index):
    index.history("demo", [WAITING, BAD, BAD, OTHER])
    (user.folder / "report.md").write_text(REPORT)
    with user.start("bisect", "report.md", "--json", "--jobs", "1", "--quick") as command:
        waiting_script(command)
        command.send_signal(signal.SIGINT)
        summary = json.loads(command.communicate()[0])["summary"]
    assert "the bug shows in demo 1.1 and 1.2; " in summary
    assert "is not known (1.3 fails in another way, with TypeError: an unrelated slip)" in summary


def test_a_time_limit_with_no_edge_claims_none(user, index):
    index.history("demo", [GOOD, BAD, ENDLESS])
    (user.folder / "report.md").write_text(REPORT)
    firstbad.run("report.md", "1.1", user.options())
    finding = user.bisect("report.md", time_limit=3)
    assert (finding.complete, finding.exit_status, edges(finding)) == (False, 3, (None,) * 4)
    assert "not fixed" not in finding.summary


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("run repro.py --on 1.1", 125),
        ("confirm repro.py --bad 1.0 --on 1.1", 3),
        ("diff repro.py 1.0 1.1", 3),
        ("matrix repro.py --axis demo=1.0,1.1", 3),
        ("qualify repro.py --package demo --baseline 1.0 --candidate 1.1", 3),
        ("drift repro.py --good today", 3),
    ],
)
@pytest.mark.long_after(2)
def test_every_command_obeys_the_time_limit(user, index, words, status):
    index.history("demo", [BAD, ENDLESS])
    user.script()
    result = user.type(*words.split(), "--time-limit", "1.5", "--json", "--junit", "a.xml")
    assert (result.status, result.json["complete"]) == (status, False)
    assert "--time-limit 1.5 ran out" in result.json["summary"]
    assert "Incomplete" in (user.folder / "a.xml").read_text()


def test_a_resolution_that_stalls_is_a_gap_and_is_not_stored(user, index, monkeypatch):
    monkeypatch.setitem(tools._LONGEST, "resolving", 3)
    index.upload("demo", *sdist("demo", "1.0", GOOD, before_build="import time; time.sleep(1000)"))
    [run] = firstbad.run(user.script(), "1.0", user.options()).runs
    assert (run.outcome, run.reason) == ("unbuildable", "It was still resolving after 3 s, and was given up.")
    assert not list(user.cache.glob("store/*/refusals/*/*"))


def test_a_change_years_after_the_report_is_no_answer_at_the_time_limit_either(user, index):
    for number, code in enumerate([ENDLESS, *(f"def work():\n    return {value}\n" for value in (71, 72))]):
        index.publish("demo", f"1.{number}", code, day=(0, 1, 900)[number])
    code = "```python\nimport demo\nprint(demo.work())\n```\nIt prints the wrong number:\n```\n71\n```\n"
    (user.folder / "report.md").write_text(f"{code}demo version: 1.1\n")
    settings = {"package": "demo", "filed": START.date() + timedelta(days=2)}
    user.bisect("report.md", quick=True, range=">=1.1", **settings)
    finding = user.bisect("report.md", quick=True, time_limit=3, **settings)
    assert (finding.complete, finding.exit_status, finding.first_fixed) == (False, 3, None)
    assert "years after the report" in finding.summary


def test_a_slow_script_is_not_said_to_show_a_hang_before_some_release_ends_it(user, index):
    index.history("demo", ["def work():\n    while True:\n        pass\n"] * 12)
    (user.folder / "report.md").write_text("# It hangs\n```python\nimport demo\ndemo.work()\n```\ndemo version: 1.0\n")
    firstbad.run("report.md", "1.0", user.options(package="demo", timeout=2))
    finding = user.bisect("report.md", package="demo", timeout=2, time_limit=3)
    assert "no answer yet. On demo 1.0, the script is stopped after 2 s" in finding.summary
