"""Cells that are repaired, and cells that must be left as they are."""

import pytest

import firstbad
from indexes import sdist
from users import BAD, CALL, GOOD, edges

pytestmark = pytest.mark.shared_environments


def test_a_forgotten_dependency_is_added_and_listed(user, index):
    index.publish("helper", "1")
    index.publish("helper", "2", day=100)
    index.history("demo", [GOOD, "import helper\n" + GOOD, "import helper\n" + BAD])
    finding = user.bisect(quick=True)
    assert edges(finding)[:2] == ("1.1", "1.2")
    assert (
        "demo 1.1: added helper (guessed from the import's name), which is imported but not declared" in finding.repairs
    )
    assert {run.versions.get("helper") for run in finding.runs} == {None, "1"}


@pytest.mark.parametrize("given", [{}, {"bad": "1.1"}, {"expect": "No module named"}])
def test_a_forgotten_dependency_can_be_the_bug(user, index, given):
    index.publish("helper", "1")
    index.history("demo", [GOOD, "import helper\n" + GOOD])
    finding = user.bisect(quick=True, **given)
    assert (finding.first_bad, finding.signature.type, finding.repairs) == ("1.1", "ModuleNotFoundError", [])


ASKS_FOR_HELPER = "try:\n    import helper\nexcept ImportError:\n    {}\n"
REQUESTS = [
    "assert False, 'Helper must be installed! Run `pip install helper`.'",
    "raise ImportError('helper is needed: pip install -U \"helper>=1\"')",
]


@pytest.mark.parametrize("request_", REQUESTS)
def test_an_optional_package_that_the_error_asks_for_is_added_and_is_not_the_bug(user, index, request_):
    index.publish("helper", "1")
    asks = ASKS_FOR_HELPER.format(request_)
    index.history("demo", [GOOD, asks + GOOD, asks + BAD, asks + GOOD])
    finding = user.bisect(quick=True)
    assert (finding.last_good, finding.first_bad, finding.first_fixed) == ("1.1", "1.2", "1.3")
    added = "helper>=1" if ">=" in request_ else "helper"
    assert f"demo 1.1: added {added}, which the error says to install" in finding.repairs


def test_the_script_cannot_ask_for_a_package_by_raising(user, index):
    index.publish("helper", "1")
    index.history("demo", [GOOD])
    run = user.run(ASKS_FOR_HELPER.format(REQUESTS[0]))
    assert (run.outcome, run.repairs) == ("fail", [])


def test_what_is_absent_on_purpose_is_never_added(user, index):
    index.publish("torch", "1")
    index.publish("helper", "1")
    index.history("demo", ["import torch", "import helper", GOOD])
    runs = [user.run(CALL, "1.0"), user.run(CALL, "1.1", without=["helper"]), user.run("import helper", "1.2")]
    assert [(run.outcome, list(run.versions)) for run in runs] == [("fail", ["demo"])] * 3


def test_a_wheel_is_taken_where_an_sdist_does_not_build(user, index):
    index.publish("helper", "1")
    index.upload("helper", *sdist("helper", "2", "", "raise SystemExit('no compiler')"))
    index.publish("demo", "1.0", GOOD, requires=["helper"])
    run = user.run(CALL)
    assert (run.versions["helper"], run.repairs) == ("1", ["took a wheel of helper, whose sdist does not build"])


def test_the_neighbouring_day_repairs_a_late_or_broken_dependency(user, index):
    index.publish("late", "1", day=5)
    index.publish("demo", "1.0", GOOD, requires=["late"])
    assert user.run(CALL).repairs == ["took dependencies as of 2024-03-16 instead of 2024-03-02"]
    assert user.run(CALL, repair=False).outcome == "unbuildable"
    index.publish("helper", "1", "raise RuntimeError('broken upload')", day=30)
    index.publish("helper", "2", day=35)
    index.publish("demo", "1.1", "import helper\n" + BAD, day=30, requires=["helper"])
    run = user.run(CALL, "1.1", expect="melted")
    assert (run.verdict, run.versions["helper"]) == ("bad", "2")


def test_profiles_pair_companions_and_take_the_cpu_build(user, index):
    for name in ("tensorflow", "tensorflow-cpu"):
        index.publish(name, "2.6.1", files={"tensorflow/__init__.py": "import keras"}, requires=["keras"])
    index.publish("keras", "2.6.0")
    index.publish("keras", "2.7.0", "raise RuntimeError('registered twice')")
    index.history("demo", [GOOD])
    run = firstbad.run(
        user.script("import tensorflow", ["demo", "tensorflow"]), "1.0", user.options(package="demo")
    ).runs[0]
    assert run.versions == {"demo": "1.0", "keras": "2.6.0", "tensorflow-cpu": "2.6.1"}
    assert run.repairs == ["made related packages compatible: keras<2.7"]


@pytest.mark.parametrize(
    ("error", "outcomes"), [("Descriptors cannot be created directly", ["fail", "pass"]), ("unrelated", ["fail"])]
)
def test_a_pairing_with_a_symptom_is_tried_only_for_that_failure(user, index, error, outcomes):
    index.publish("protobuf", "3.20.3")
    index.publish("protobuf", "4.21.0", f"raise TypeError({error!r})")
    index.publish("tensorboardx", "2.5", "import protobuf", requires=["protobuf"])
    index.publish("ray", "1.0", "import tensorboardx", requires=["tensorboardx"])
    finding = firstbad.run(user.script("import ray", ["ray"]), "1.0", user.options())
    assert sorted(run.outcome for run in finding.runs if run.purpose != "control") == outcomes


def test_a_stored_install_failure_leads_to_the_same_repair(user, index):
    index.publish("helper", "1")
    index.upload("helper", *sdist("helper", "2", "", "raise SystemExit('no compiler')"))
    index.publish("demo", "1.0", GOOD, requires=["helper"])
    first, second = user.run(CALL), user.run(CALL)
    assert (second.cached, second.repairs) == (True, first.repairs)
