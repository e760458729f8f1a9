"""Complete bisections, against an index on loopback."""

import pytest

from firstbad import InputError
from indexes import wheel
from users import BAD, GOOD, OTHER, edges

pytestmark = pytest.mark.shared_environments


def test_regression_that_is_not_fixed(user, index):
    index.history("demo", [GOOD] * 3 + [BAD] * 3)
    finding = user.bisect()
    assert edges(finding) == ("1.2", "1.3", "1.5", None)
    assert (finding.signature.type, finding.signature.message) == ("ValueError", "the widget melted")
    assert finding.summary == "demo is good in 1.2, bad from 1.3 to 1.5, and not fixed."
    assert (finding.cause.kind, finding.cause.package, finding.cause.version) == ("package", "demo", "1.3")
    assert [(each.edge, each.functions) for each in finding.patches] == [("break", ["demo/__init__.py:work"])]


TWO_CHECKS = {
    "exit": "import demo, sys\nif not demo.size:\n    sys.exit(1)\nif not demo.colour:\n    sys.exit(1)\n",
    "helper": (
        "import demo\ndef check(holds, what):\n    assert holds, what\n"
        "check(demo.size, 'size')\ncheck(demo.colour, 'colour')\n"
    ),
}


@pytest.mark.parametrize("kind", TWO_CHECKS)
def test_an_earlier_bug_that_trips_another_check_does_not_move_the_edge(user, index, kind):
    good, no_size, no_colour = "size = colour = 1", "size, colour = 0, 1", "size, colour = 1, 0"
    index.history("demo", [good, no_size, no_size, no_colour, no_colour])
    finding = user.bisect(user.script(TWO_CHECKS[kind]), quick=True)
    assert (finding.last_good, finding.first_bad, finding.untested) == ("1.0", "1.3", ["1.1", "1.2"])


def test_both_ends_pass(user, index):
    index.history("demo", [GOOD] * 2 + [BAD] * 2 + [GOOD] * 5)
    assert edges(user.bisect(quick=True)) == ("1.1", "1.2", "1.3", "1.4")


def test_missing_api_in_old_releases_is_not_taken_for_the_bug(user, index):
    index.history("demo", [""] * 4 + [GOOD, BAD] + [GOOD] * 4)
    finding = user.bisect(quick=True, hints=False)
    assert edges(finding) == edges(user.bisect(quick=True, fresh=True)) == ("1.4", "1.5", "1.5", "1.6")
    assert [other.signature.type for other in finding.other_failures] == ["AttributeError"]


def test_a_regression_after_another_failure_does_not_have_every_later_release_run(user, index):
    index.history("demo", [OTHER, GOOD] + [BAD] * 9 + [GOOD] * 9)
    finding = user.bisect(quick=True)
    assert edges(finding) == ("1.1", "1.2", "1.10", "1.11")
    assert len(finding.runs) <= 10


def test_the_most_recent_of_two_fixed_failures_is_the_bug(user, index):
    index.history("demo", [GOOD, OTHER, OTHER, OTHER, OTHER, GOOD, GOOD, BAD, GOOD])
    assert edges(user.bisect()) == ("1.6", "1.7", "1.7", "1.8")


def test_never_worked_and_no_fix_seen(user, index):
    index.history("demo", [OTHER, BAD, BAD, OTHER])
    finding = user.bisect(bad="1.1", quick=True)
    assert edges(finding) == (None, "1.1", "1.2", None)
    assert "never worked" in finding.summary
    assert "no fix was seen" in finding.summary


def test_another_failure_beside_the_edge_makes_a_span(user, index):
    index.history("demo", [GOOD, GOOD, OTHER, None, BAD, BAD])
    finding = user.bisect(quick=True)
    assert (*edges(finding), finding.untested) == ("1.1", "1.4", "1.5", None, ["1.2", "1.3"])
    assert "somewhere in 1.2 to 1.4" in finding.summary
    assert edges(user.bisect(quick=True, any_failure=True))[:2] == ("1.1", "1.2")


def test_a_script_can_skip_a_build(user, index):
    index.history("demo", [GOOD, "import sys; sys.exit(125)", BAD])
    finding = user.bisect(quick=True)
    assert finding.untested == ["1.1"]
    assert {run.build: run.outcome for run in finding.runs}["1.1"] == "skip"


@pytest.mark.parametrize("given", [{}, {"bad": "1.0"}, {"expect": "melted"}])
@pytest.mark.long_after(2)
def test_backported_fix(user, index, given):
    days = {"1.0": 0, "1.1": 5, "1.2": 40, "1.3": 50, "2.0": 10, "2.1": 20, "2.2": 30, "2.3": 35}
    for version, day in days.items():
        index.publish("demo", version, BAD if day < 30 else GOOD, day=day)
    finding = user.bisect(quick=True, **given)
    assert (*edges(finding), finding.backports) == (None, None, "2.1", "2.2", ["1.2"])


def test_yanked_releases_are_tested_and_prereleases_need_asking(user, index):
    index.publish("demo", "1.0", GOOD)
    index.publish("demo", "1.1rc1", BAD, day=1)
    index.publish("demo", "1.1", BAD, day=2, yanked=True)
    index.publish("demo", "1.2", BAD, day=3)
    finding = user.bisect(quick=True)
    assert finding.first_bad == "1.1"
    assert [run.build for run in finding.runs if run.yanked] == ["1.1"]
    assert user.bisect(quick=True, pre=True).first_bad == "1.1rc1"


def test_hang_and_crash_are_outcomes(user, index):
    hang = "import time\ndef work():\n    time.sleep(600)\n"
    crash = "import os\ndef work():\n    os.abort()\n"
    index.history("demo", [GOOD, crash, GOOD, hang])
    hung = user.bisect(quick=True, timeout=3)
    assert (hung.first_bad, hung.signature.type, hung.signature.frames[-1].function) == ("1.3", "Timeout", "work")
    crashed = user.bisect(quick=True, range="<=1.1")
    assert (crashed.first_bad, crashed.signature.message) == ("1.1", "SIGABRT")
    assert sorted(run.outcome for run in crashed.runs) == ["crash", "pass"]


def test_change_of_output_between_the_ends(user, index):
    for number in range(5):
        index.publish("demo", f"1.{number}.0", f"VERSION = '1.{number}.0'\nANSWER = {1 + (number > 2)}", day=number)
    code = "import demo, random\nprint(demo.VERSION)\nprint('took', random.random())\nprint('answer', demo.ANSWER)"
    assert edges(user.bisect(user.script(code), quick=True)) == ("1.2.0", "1.3.0", "1.4.0", None)


@pytest.mark.parametrize("given", [{}, {"bad": "1.1"}])
def test_a_change_in_the_logging_under_a_script_that_asserts_is_no_bug(user, index, given):
    index.history("demo", ["print('starting up')\n" + GOOD, "print('ready for work')\n" + GOOD])
    finding = user.bisect(user.script("import demo\nassert demo.work() == 1"), quick=True, **given)
    assert (finding.exit_status, finding.first_bad) == (3, None)


def test_expect_does_not_match_the_source_that_a_traceback_quotes(user, index):
    index.history("demo", [OTHER, GOOD, "def work():\n    return 0\n"])
    finding = user.bisect(user.script("import demo\nassert demo.work(), 'lost it'"), expect="lost it", quick=True)
    assert {run.build: run.verdict for run in finding.runs} == {"1.0": "unknown", "1.1": "good", "1.2": "bad"}


def test_not_reproduced(user, index):
    index.history("demo", [GOOD] * 3)
    finding = user.bisect()
    assert (finding.exit_status, edges(finding)) == (3, (None,) * 4)
    assert "not reproduced" in finding.summary


def test_good_that_fails(user, index):
    index.history("demo", [GOOD, BAD, BAD])
    finding = user.bisect(good="1.1")
    assert finding.exit_status == 3
    assert finding.summary.startswith("--good 1.1 is not good: ValueError")


def test_good_after_bad_looks_for_the_fix(user, index):
    index.history("demo", [BAD, BAD, BAD, GOOD, GOOD, OTHER])
    assert edges(user.bisect(bad="1.1", good="1.4", quick=True)) == (None, None, "1.2", "1.3")


def test_newest_releases_cannot_be_built(user, index):
    index.history("demo", [GOOD, GOOD, BAD, None, None])
    assert edges(user.bisect(quick=True)) == ("1.1", "1.2", "1.2", None)


@pytest.mark.long
def test_64_releases_take_at_most_16_runs_and_12_samples(user, index):
    index.history("demo", [GOOD] * 41 + [BAD] * 23)
    finding = user.bisect()
    assert finding.first_bad == "1.41"
    assert sum(run.purpose != "patch" for run in finding.runs) <= 16 + 12


@pytest.mark.long
def test_128_releases_with_50_unbuildable_take_at_most_36_runs(user, index):
    index.history("demo", [GOOD] * 40 + [None] * 50 + [BAD] * 38)
    finding = user.bisect()
    assert (finding.last_good, finding.first_bad, len(finding.untested)) == ("1.39", "1.90", 50)
    assert sum(run.purpose != "patch" for run in finding.runs) <= 36


def test_same_command_answers_from_the_store(user, index):
    index.history("demo", [GOOD] * 2 + [BAD] * 2 + [GOOD])
    first, second = user.bisect(), user.bisect()
    assert edges(first) == edges(second)
    assert [run.cached for run in second.runs] == [True] * len(first.runs)
    assert not any(run.cached for run in user.bisect(fresh=True).runs)


def test_the_store_is_keyed_by_what_can_change_an_outcome(user, index):
    index.history("demo", [GOOD])
    code = "import os, time\ntime.sleep(float(os.environ.get('NAP', 0)))\n"
    assert not user.run(code).cached
    assert user.run(code, timeout=100).cached
    assert not user.run(code + "pass\n").cached
    assert user.run(code, env={"NAP": "1.5"}, timeout=0.5).outcome == "timeout"
    assert user.run(code, env={"NAP": "1.5"}, timeout=60).outcome == "pass"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"range": ">9"}, "No release of demo is in the range"),
        ({"bad": "7.7"}, "demo has no version 7.7"),
        ({"package": "nothing"}, "no package named nothing"),
        ({"good": "1.0", "bad": "1.0"}, "both 1.0"),
        ({"range": ">=1.1", "good": "1.0"}, "outside the range"),
        ({"bad": "yesterday"}, "is not a build"),
    ],
)
def test_bad_input(user, index, given, message):
    index.history("demo", [GOOD, BAD])
    with pytest.raises(InputError, match=message) as caught:
        user.bisect(**given)
    assert caught.value.hint


def test_two_wheels_of_a_package_that_is_on_no_index(user):
    good, bad = (wheel("demo", version, {"demo.py": code}) for version, code in (("1", GOOD), ("2", BAD)))
    for name, data in (good, bad):
        (user.folder / name).write_bytes(data)
    assert edges(user.bisect(good=good[0], bad=bad[0], quick=True)) == (good[0], bad[0], bad[0], None)


def test_a_range_that_ends_early_does_not_say_that_the_bug_is_not_fixed(user, index):
    index.history("demo", [GOOD, BAD, BAD, GOOD])
    summary = user.bisect(range="<=1.2", quick=True).summary
    assert summary == "demo is good in 1.0, bad from 1.1 to 1.2; it is still bad in 1.2, where the range ends."


def test_a_bug_that_was_fixed_did_not_fail_for_ever(user, index):
    index.history("demo", [BAD, BAD, GOOD])
    summary = user.bisect(quick=True).summary
    assert summary == "Until the fix it never worked in this range: demo is bad from 1.0 to 1.1, fixed in 1.2."


def test_an_output_that_begins_to_vary_is_a_change(user, index):
    index.history("demo", [GOOD, GOOD, "import os\ndef work():\n    return hash(os.urandom(8))"])
    finding = user.bisect(user.script("import demo\nprint('made', abs(demo.work() or 0))"), quick=True)
    assert (finding.last_good, finding.first_bad) == ("1.1", "1.2")
