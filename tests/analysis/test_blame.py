"""The cause of an edge: the package, a dependency or the interpreter."""

from collections import Counter

import pytest

from users import BAD, GOOD, cause_of

pytestmark = pytest.mark.shared_environments

USES = "from helper import work\n"


def test_a_dependency_is_blamed_down_to_its_release(user, index):
    index.publish("demo", "1.0", USES, day=0, requires=["helper", "bystander"])
    index.publish("demo", "1.1", USES, day=30, requires=["helper", "bystander"])
    for number, code in enumerate([GOOD, GOOD, BAD, BAD]):
        index.publish("helper", f"2.{number}", code, day=5 * number)
        index.publish("bystander", f"3.{number}", day=5 * number)
    finding = user.bisect()
    assert (finding.first_bad, *cause_of(finding)) == ("1.1", "dependency", "helper", "2.2")
    assert finding.summary.startswith("The cause is helper 2.2, not demo")
    assert user.bisect(quick=True).cause is None


def test_blaming_the_package_costs_two_more_runs(user, index):
    index.history("demo", [GOOD, BAD], requires=["helper"])
    index.publish("helper", "1")
    index.publish("helper", "2", day=3)
    finding = user.bisect()
    assert cause_of(finding) == ("package", "demo", "1.1")
    assert [run.purpose for run in finding.runs if run.purpose not in ("test", "repeat", "patch")] == [
        "cross-check"
    ] * 2


def repeats(finding):
    return Counter(run.build for run in finding.runs if run.purpose == "repeat")


def test_a_cross_check_that_agrees_stands_for_a_repeat(user, index):
    index.history("demo", [GOOD, BAD], requires=["helper"])
    index.publish("helper", "1")
    index.publish("helper", "2", day=3)
    assert repeats(user.bisect()) == {"1.0": 2, "1.1": 2}


def test_a_cross_check_that_turns_the_verdict_stands_for_none(user, index):
    index.history("demo", [USES, USES], requires=["helper"])
    index.publish("helper", "1", GOOD)
    index.publish("helper", "2", BAD, day=3)
    assert repeats(user.bisect()) == {"1.0": 3, "1.1": 3}


def test_interaction(user, index):
    index.history(
        "demo", [GOOD, "import helper\ndef work():\n    assert not helper.NEW, 'clash'\n"], requires=["helper"]
    )
    index.publish("helper", "1", "NEW = False")
    index.publish("helper", "2", "NEW = True", day=3)
    assert cause_of(user.bisect()) == ("interaction", "helper", "2")


def test_the_interpreter(user, index, all_pythons):
    minors = sorted({each.minor for each in user.pythons().installed})
    if len(minors) < 2:
        pytest.skip("needs two Pythons")
    old, new = minors[-2:]
    code = f"import sys\ndef work():\n    assert sys.version_info[1] == {old}, 'new Python'\n"
    index.publish("demo", "1.0", code, day=-4000, requires_python=f">=3.{old}")
    index.publish("demo", "1.1", code, day=0, requires_python=f">=3.{new}")
    finding = user.bisect()
    assert finding.cause.kind == "python"
    assert finding.cause.version.startswith(f"3.{new}.")
