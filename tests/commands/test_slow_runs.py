"""Where runs are slow, a bisection leaves out those that seldom tell anything."""

import pytest

from firstbad.analysis import stage
from users import BAD, GOOD, edges

pytestmark = pytest.mark.shared_environments
VERSIONS = ["1.0.0", "1.1.0", "1.1.1", "1.1.2", "1.2.0", "1.2.1", "1.2.2", "1.3.0", "1.3.1", "1.4.0", "1.4.1"]


@pytest.fixture(autouse=True)
def _every_run_is_slow(monkeypatch):
    monkeypatch.setattr(stage, "_SLOW_RUN", 0)


def publish(index, good):
    for day, version in enumerate(VERSIONS):
        index.publish("demo", version, GOOD if version in good else BAD, day=day)


def test_the_answer_is_the_same_with_fewer_runs(user, index):
    publish(index, {"1.0.0", "1.4.0", "1.4.1"})
    index.publish("helper", "1.0")
    index.publish("helper", "2.0", day=10)
    finding = user.bisect(user.script(dependencies=["demo", "helper"]), package="demo")
    assert edges(finding) == ("1.0.0", "1.1.0", "1.3.1", "1.4.0")
    not_run = [step.build for step in finding.stages[0].steps if not step.runs]
    assert not_run
    assert not {"1.1.2", "1.2.2"} & set(not_run)
    assert f"of these 8, {len(not_run)} were not run" in finding.summary
    # The fix changes the environment too, so its bad side is traced in the cross-check and not repeated.
    purposes = [run.purpose for run in finding.runs if run.build == "1.3.1" and run.purpose != "patch"]
    assert purposes == ["test", "cross-check"]
    assert [(each.edge, each.functions) for each in finding.patches] == [
        (edge, ["demo/__init__.py:work"]) for edge in ("break", "fix")
    ]


def test_a_fix_that_was_backported_within_a_series_is_still_seen(user, index):
    publish(index, {"1.0.0", "1.1.2", "1.4.0", "1.4.1"})
    stretches = [(each.first_bad, each.first_fixed) for each in user.bisect().stretches]
    assert stretches == [("1.1.0", "1.1.2"), ("1.2.0", "1.4.0")]
