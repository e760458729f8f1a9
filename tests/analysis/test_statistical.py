"""Bugs that are flaky, or only a number."""

import itertools
import sys
from collections import defaultdict

import pytest

from firstbad.analysis.build_runs import passes_needed
from indexes import Reply
from users import CALL, GOOD, dice, edges

pytestmark = pytest.mark.shared_environments


@pytest.mark.parametrize("flaky", [True, False])
@pytest.mark.long_after(1)
def test_a_flaky_bug_is_found_with_or_without_the_flag(user, index, flaky):
    index.history("demo", [GOOD] * 2 + [dice(index)] * 2)
    finding = user.bisect(flaky=flaky, network=True)
    assert edges(finding) == ("1.1", "1.2", "1.3", None)
    assert 0.95 <= finding.confidence < 1
    assert flaky or any("is flaky" in note for note in finding.notes)
    assert [patch.functions for patch in finding.patches] == [["demo/__init__.py:work"]]
    again = user.bisect(flaky=flaky, network=True)
    stored = list((user.cache / "store").glob("*/outcomes/*/*"))
    assert len(stored) == len(finding.runs) + sum(not run.cached for run in again.runs)
    assert len(again.runs) <= len(stored)


def test_a_flaky_search_calls_no_release_bad_that_cannot_be_installed(user, index):
    index.history("demo", [None, dice(index), dice(index), None])
    finding = user.bisect(flaky=True, network=True, quick=True, bad="1.1")
    assert edges(finding) == (None, "1.1", "1.2", None)
    assert "not fixed" not in finding.summary


@pytest.mark.parametrize(("later", "last_good"), [("FF.", "1.0"), (".", "1.1")], ids=["lucky at first", "rare"])
@pytest.mark.long_after(1)
def test_a_flaky_search_weighs_the_failures_of_a_release_that_mostly_passed(user, index, later, last_good):
    index.history("demo", [GOOD, dice(index), dice(index)])
    marks = iter([itertools.cycle("FF."), itertools.chain("F...F" + "." * 13, itertools.cycle(later))])  # 1.2, then 1.1
    turns = defaultdict(lambda: next(marks))
    index.fault = lambda path, reply: Reply(200, b"%d" % (next(turns[path]) == ".")) if "/dice/" in path else reply
    finding = user.bisect(flaky=True, network=True, quick=True, bad="1.2", jobs=1)
    assert finding.last_good == last_good
    assert ("1.1 fails too, but only in 2 of" in finding.summary) == (last_good == "1.1")


def test_a_release_that_has_failed_needs_more_passes():
    assert [passes_needed(8, 12, 0.975, own_failures) for own_failures in (0, 2)] == [12, 20]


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
