"""Causes, drift, and bugs that are flaky or only a number."""

import sys

import pytest

import firstbad
from firstbad.judging import suspects
from users import BAD, CALL, GOOD, OTHER, edges

USES = "from helper import work\n"


def cause_of(finding):
    return finding.cause.kind, finding.cause.package, finding.cause.version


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
    assert [run.purpose for run in finding.runs if run.purpose not in ("test", "repeat")] == ["cross-check"] * 2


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


def test_comments_and_formatting_make_no_suspect():
    old = b"def f(x):\n    return (x+1)\n\nclass A:\n    def g(self):\n        return 1\n__version__ = '1'\n"
    new = b'def f(x: int):\n    """Doc."""\n    return x + 1  # one\n'
    new += b'class A:\n    def g(self):\n        return 2\n__version__ = "2"\n'
    [found] = suspects.rank({"m.py": (old, new)}, True, None, [[], ["m.py:5:g"]], "")
    assert (found.function, found.reason) == ("A.g", "ran in the failing run")
    assert "-    return 1\n+    return 2" in found.diff


@pytest.fixture
def drifting(index):
    index.publish("demo", "1.0", USES + "import second\n", requires=["helper", "second"])
    index.publish("second", "1")
    for number, code in enumerate([GOOD, GOOD, BAD, BAD]):
        index.publish("helper", f"2.{number}", code, day=10 * number)


def test_drift_between_dates(user, drifting):
    finding = firstbad.drift(user.script(), "2024-03-02", "today", user.options(quick=True))
    assert (*cause_of(finding), finding.constraints) == ("dependency", "helper", "2.2", ["helper<2.2"])
    assert finding.summary == "The cause is helper 2.2 (2.1 is good); helper<2.2 restores the script."


def test_drift_between_saved_environments(user, drifting):
    (user.folder / "good.txt").write_bytes("Demo==1.0\r\nHELPER==2.0  # then\r\nsecond==1\r\n".encode("utf-16"))
    (user.folder / "bad.txt").write_text("-e ./app\ndemo==1.0\nhelper==2.3\nsecond==1\n")
    finding = firstbad.drift(user.script(), "good.txt", "bad.txt", user.options(quick=True))
    assert (*cause_of(finding), finding.constraints) == ("dependency", "helper", "2.2", ["helper<2.2"])


def test_drift_with_one_failure_behind_another_from_a_baseline_that_fails(user, index):
    index.publish("demo", "1.0", "import first, second\n" + OTHER, requires=["first", "second"])
    for name in ("first", "second"):
        index.publish(name, "1")
        index.publish(name, "2", f"raise ImportError('{name}')", day=9)
    finding = firstbad.drift(user.script(), "2024-03-02", "today", user.options(quick=True))
    assert (finding.exit_status, finding.constraints) == (0, ["first<2", "second<2"])


def test_no_drift(user, drifting):
    finding = firstbad.drift(user.script(), "2024-03-02", "2024-03-12", user.options())
    assert (finding.exit_status, finding.cause) == (3, None)


def dice(index):
    """Lets a script fail on every other run, by asking the test's own server."""
    turns = iter(range(10**6))
    index.fault = lambda path, reply: type(reply)(200, b"%d" % (next(turns) % 2)) if path == "/dice" else reply
    check = f"assert urlopen('{index.base}/dice').read() == b'1', 'unlucky'"
    return f"from urllib.request import urlopen\ndef work():\n    {check}\n"


@pytest.mark.parametrize("flaky", [True, False])
def test_a_flaky_bug_is_found_with_or_without_the_flag(user, index, flaky):
    index.history("demo", [GOOD] * 2 + [dice(index)] * 2)
    finding = user.bisect(flaky=flaky, network=True)
    assert edges(finding) == ("1.1", "1.2", "1.3", None)
    assert 0.95 <= finding.confidence < 1
    assert flaky or any("is flaky" in note for note in finding.notes)
    again = user.bisect(flaky=flaky, network=True)
    stored = list((user.cache / "store").glob("*/outcomes/*/*"))
    assert len(stored) == len(finding.runs) + sum(not run.cached for run in again.runs)
    assert len(again.runs) <= len(stored)


def test_a_flaky_search_that_runs_out_of_budget_gives_a_span(user, index):
    index.history("demo", [GOOD] * 3 + [dice(index)] * 3)
    finding = user.bisect(flaky=True, network=True, budget=5, quick=True)
    assert finding.confidence < 0.95
    assert "1.3" in finding.credible_span


def test_metric_finds_a_shift_in_a_watched_number(user, index):
    index.history("demo", ["LEVEL = 10", "LEVEL = 10", "LEVEL = 4"])
    script = user.script("import demo, random\nreward = demo.LEVEL + random.random()")
    finding = user.bisect(script, metric="reward")
    assert (finding.first_bad, finding.cause.kind) == ("1.2", "package")
    assert -7 < finding.effect.low <= finding.effect.high < -5


def test_metric_says_when_the_ends_do_not_differ(user, index):
    index.history("demo", [GOOD, GOOD])
    finding = user.bisect(user.script(CALL + "size = 3"), metric="size")
    assert (finding.exit_status, finding.first_bad) == (3, None)
    assert "do not differ" in finding.summary


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is counted differently")
def test_metric_finds_memory_growth(user, index):
    index.history("demo", [GOOD, "def work():\n    return b'x' * 60_000_000\n"])
    finding = user.bisect(metric="memory", quick=True)
    assert finding.first_bad == "1.1"
    assert finding.effect.low > 2
