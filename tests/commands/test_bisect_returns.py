"""A bug that goes and comes back."""

import threading

import pytest

from firstbad.sandbox.machine import cores
from users import BAD, GOOD, OTHER, edges

pytestmark = pytest.mark.shared_environments

RETURNING = [GOOD] * 3 + [BAD] * 6 + [GOOD] * 4 + [BAD] * 3


@pytest.mark.parametrize(
    ("given", "summary"),
    [
        ({}, "demo is good in 1.12, bad from 1.13 to 1.15, and not fixed; it was also bad from 1.3 to 1.8."),
        ({"bad": "1.5"}, "demo is good in 1.2, bad from 1.3 to 1.8, fixed in 1.9; it came back from 1.13 to 1.15."),
    ],
)
@pytest.mark.long_after(1)
def test_each_stretch_is_reported(user, index, given, summary):
    index.history("demo", RETURNING)
    finding = user.bisect(**given)
    assert finding.summary == summary
    assert [edges(each) for each in finding.stretches] == [("1.2", "1.3", "1.8", "1.9"), ("1.12", "1.13", "1.15", None)]


@pytest.mark.long
def test_the_finding_says_how_much_of_a_span_was_run(user, index):
    for patch in range(22):
        index.publish("demo", f"1.0.{patch}", BAD if patch else GOOD, day=patch)
    finding = user.bisect()
    (stretch,) = finding.stretches
    assert (stretch.builds, stretch.run < 21) == (21, True)
    assert f"bad from 1.0.1 to 1.0.21 (of these 21, {21 - stretch.run} were not run)" in finding.summary


def test_another_failure_inside_a_span_is_counted(user, index):
    index.history("demo", [GOOD, BAD, OTHER, BAD])
    assert "bad from 1.1 to 1.3 (of these 3, 1 was not judged)" in user.bisect().summary


@pytest.mark.long
def test_a_pass_among_earlier_failures_of_another_kind_is_found(user, index):
    index.history("demo", [*[OTHER] * 8, GOOD, *[OTHER] * 5, BAD])
    assert user.bisect(quick=True, hints=False).summary.startswith("No earlier release that was run passes: demo is")
    assert user.bisect(hints=False).last_good == "1.8"


def test_an_earlier_release_that_prints_something_else_is_not_said_to_fail(user, index):
    index.history("demo", [f"answer = {word!r}" for word in ("other", "wrong", "right")])
    finding = user.bisect(user.script("import demo\nprint(demo.answer)"), bad="1.1", good="1.2", quick=True)
    assert finding.summary.startswith("No earlier release was seen to be good, though some run to the end: demo is bad")


def test_a_return_behind_a_newest_build_that_cannot_be_judged(user, index):
    index.history("demo", [GOOD, BAD, GOOD, GOOD, GOOD, BAD, OTHER])
    assert [each.first_bad for each in user.bisect(bad="1.1").stretches] == ["1.1", "1.5"]


@pytest.mark.long
def test_runs_side_by_side_give_the_finding_that_runs_in_turn_do(user, index):
    index.history("demo", [GOOD, *[BAD] * 5, GOOD])
    together, in_turn = (user.bisect(jobs=jobs, hints=False, fresh=True) for jobs in (None, 1))
    assert [(run.build, run.purpose, run.cached) for run in together.runs] == [
        (run.build, run.purpose, run.cached) for run in in_turn.runs
    ]
    before_the_patch = [run for run in together.runs if run.purpose != "patch"]
    assert (len(before_the_patch), edges(together)) == (15, ("1.0", "1.1", "1.5", "1.6"))


@pytest.mark.skipif(cores() < 2, reason="needs two cores")
def test_a_spare_core_runs_a_build_that_may_be_wanted_next(user, index):
    both_run = threading.Event()
    gate = threading.Barrier(2, action=both_run.set, timeout=120)

    def hold_until_another_comes(path, reply):
        if path == "/gate" and not both_run.is_set():
            gate.wait()
        return reply

    index.static["/gate"], index.fault = b"", hold_until_another_comes
    held = f"from urllib.request import urlopen\nurlopen('{index.base}/gate')\n"
    index.history("demo", [GOOD + held] * 3 + [BAD + held, BAD])
    finding = user.bisect(hints=False, network=True)
    assert both_run.is_set()
    assert edges(finding) == ("1.2", "1.3", "1.4", None)
