"""What a run's ending means, and the world that it runs in."""

import sys
from pathlib import Path

import pytest

import firstbad
from indexes import sdist
from users import BAD, CALL, GOOD, edges

CHILD = "import subprocess, sys\nsubprocess.run([sys.executable, '-c', '{}[\"deep\"]'], check=%s)\n"
FOR_EVER = "import time\ntime.sleep(600)\n"
TRIAL = "import traceback\nprint('ERROR Trial task failed')\n"
TRIAL += "try:\n    1 / 0\nexcept Exception:\n    traceback.print_exc()\n"
HERE = f"3.{sys.version_info.minor}"


@pytest.mark.parametrize(
    ("code", "outcome", "signature"),
    [
        (CHILD % True, "fail", "KeyError: 'deep'"),
        (CHILD % False, "pass", "None"),
        (TRIAL, "pass", "None"),
        ("import sys\nsys.exit('no good')", "fail", "SystemExit: no good"),
        ("import os\nos._exit(3)", "fail", "SystemExit: exit status 3"),
        ("import multiprocessing as m\nm.Pool(1).apply(int, ['x'])", "fail", "ValueError: invalid literal"),
        ("raise ValueError('\\udc80 odd')", "fail", "ValueError: ? odd"),
    ],
)
def test_endings(user, index, code, outcome, signature):
    index.history("demo", [GOOD])
    run = user.run(code)
    assert run.outcome == outcome
    assert str(run.signature).startswith(signature)


def test_a_failed_trial_is_a_failure_though_the_script_exits_0(user, index):
    index.publish("ray", "1.0")
    code = TRIAL + "print('ERROR tune.py:1 -- Trials did not complete: [t]')\n"
    finding = firstbad.run(user.script(code, ["ray"]), "1.0", user.options())
    assert (finding.exit_status, finding.runs[0].signature.type) == (1, "ZeroDivisionError")


def test_a_script_that_never_ends(user, index):
    index.history("demo", [GOOD])
    shown = user.run("print('loss is nan')\n" + FOR_EVER, expect="loss is nan")
    assert (shown.verdict, shown.reason) == ("bad", "stopped once its output matched --expect")
    assert user.run(FOR_EVER, expect="loss is nan", pass_after=0.5).verdict == "good"


def test_dependencies_are_of_the_day_after_the_upload_unless_pinned(user, index):
    index.publish("demo", "1.0", GOOD, day=10, requires=["helper"])
    for version, day in {"1": 0, "2": 11.4, "3": 11.6}.items():
        index.publish("helper", version, day=day)
    assert user.run(CALL).versions == {"demo": "1.0", "helper": "2"}
    assert user.run(CALL, as_of="today").versions["helper"] == "3"
    assert user.run(CALL, with_=["helper==3"]).versions["helper"] == "3"


def test_one_interpreter_serves_as_much_of_a_range_as_it_can(user, index, all_pythons):
    index.publish("demo", "1.0", GOOD, day=900)
    index.publish("demo", "1.1", BAD, day=901, requires_python=f"=={HERE}.*")
    assert {run.python.rpartition(".")[0] for run in user.bisect(quick=True).runs} == {HERE}


def test_a_python_that_the_build_does_not_support_is_a_gap(user, index):
    index.publish("demo", "1.0", GOOD, requires_python=">=3.8")
    run = user.run(CALL, python="3.7")
    assert run.outcome == "unbuildable"
    assert "does not support Python 3.7" in run.reason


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


def test_the_neighbouring_day_mends_a_late_or_broken_dependency(user, index):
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
    assert run.repairs == ["paired its companions: keras<2.7"]


def test_seeding_imports_nothing_and_reaches_what_the_script_imports(user, index):
    index.history("demo", [GOOD])
    index.publish("torch", "1", "SEED = None\ndef manual_seed(seed):\n    global SEED\n    SEED = seed\n")
    code = "import sys, random\nassert 'torch' not in sys.modules\nimport torch\nseen = [torch.SEED, random.random()]\n"
    run = user.run(code + "seed, drawn = seen", with_=["torch"], seed=7, watch=["seed", "drawn"])
    assert run.values == {"seed": 7, "drawn": 0.32383276483316237}


def test_the_source_root_is_no_package():
    """With an __init__.py it would shadow the standard library's bisect, which `random` imports."""
    assert not (Path(__file__).parent.parent / "bisect" / "__init__.py").exists()
