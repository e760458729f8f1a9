"""Large suites: shared imports, files that are cut short, the order under a time limit, shards and memory."""

import gc
import json
import sys
import time
from pathlib import Path

import pytest

import firstbad
from firstbad.cache.store import Store
from firstbad.commands.merge import merge
from firstbad.commands.qualify.changed_code import ChangedCode
from firstbad.model.errors import InputError
from firstbad.model.outcome import Outcome
from firstbad.model.script import EVERY_TEST, ProjectLocation, Script
from firstbad.profiles import load_profiles
from firstbad.repro.shared_imports import shared_imports
from qualifications import kinds, qualify_tests, save

MARKED = "import os, time\nLOADED_BY, LOADED_AT = os.getpid(), time.time_ns()\n"
PASSES = "import heavy\ndef test_it():\n    pass\n"
THREE_FILES = {f"suite/test_{name}.py": f"{PASSES}# {name}" for name in "abc"}


@pytest.fixture
def heavy(tester):
    if "heavy" not in tester.index.projects:
        warns = "import warnings\nwarnings.warn('loaded', DeprecationWarning)\n"
        for day, (version, more) in enumerate([("1.0", ""), ("1.1", ""), ("1.2", warns)]):
            files = {
                "heavy/__init__.py": MARKED + more,
                "heavy/same.py": "def steady():\n    return 1\n",
                "heavy/moving.py": f"def shift():\n    return {day}\n",
            }
            tester.index.publish("heavy", version, files=files, day=3 * day)
    return lambda *paths, **given: qualify_tests(tester, *paths, package="heavy", **given)


def test_the_package_is_imported_once_for_each_environment(heavy):
    test = "import heavy, pytest\ndef test_it():\n    pytest.skip(str(heavy.LOADED_AT))\n"
    save({f"suite/test_{name}.py": f"{test}# {name}" for name in "abcd"})
    finding = heavy(jobs=2)
    assert len(finding.runs) == 8
    assert len({run.reason for run in finding.runs}) == 2


def test_that_holds_with_more_cells_than_fork_servers(heavy):
    test = "import heavy, pytest\ndef test_it():\n    pytest.skip(str(heavy.LOADED_AT))\n"
    save({f"suite/test_{name}.py": f"{test}# {name}" for name in "abc"})
    finding = heavy(jobs=2, axes={"env.MODE": list("vwxyz")})
    assert (len(finding.runs), len({run.reason for run in finding.runs})) == (30, 10)


@pytest.mark.long
def test_a_dependencys_late_import_is_kept_and_the_packages_own_is_not(tester):
    tester.index.publish("base", "1.0", files={"base/__init__.py": "", "base/late.py": MARKED})
    for day, version in enumerate(["1.0", "1.1"]):
        files = {"top/__init__.py": "import base", "top/late.py": MARKED}
        tester.index.publish("top", version, files=files, requires=["base"], day=3 * day)
    test = "import os, pytest, top.late, base.late\ndef test_it():\n"
    test += "    pytest.skip(str([each.late.LOADED_BY == os.getpid() for each in (top, base)]))"
    save({f"suite/test_{name}.py": f"{test}  # {name}" for name in "abc"})
    reasons = [entry.reason.partition(": ")[2] for entry in qualify_tests(tester, package="top").untested]
    assert reasons == ["[True, True]", "[True, False]", "[True, False]"]


@pytest.mark.long
def test_a_failure_that_only_a_fork_causes_hides_nothing(heavy):
    test = "import heavy.moving, os\ndef test_it():\n    assert heavy.LOADED_BY == os.getpid()\n"
    save(THREE_FILES | {"suite/test_a.py": test, "suite/test_b.py": f"{test}    assert heavy.moving.shift() == 0"})
    assert list(kinds(heavy()).values()) == ["regressions", "passing", "passing"]


@pytest.mark.long
def test_a_warning_at_import_is_still_an_error_where_pytest_is_told_so(heavy):
    save(THREE_FILES | {"suite/pytest.ini": "[pytest]\nfilterwarnings = error:::heavy"})
    assert set(kinds(heavy(candidate="1.2")).values()) == {"regressions"}


@pytest.mark.parametrize(
    ("files", "text", "wanted"),
    [
        ({}, "import os, numpy\nfrom ray.data import range", ["ray", "ray.data"]),
        ({"conftest.py": "try:\n    import torch\nexcept ImportError:\n    pass"}, "import ray", ["torch", "ray"]),
        ({"conftest.py": "import ray"}, "import torch", ["ray"]),
        ({"conftest.py": "import os\nos.environ['A'] = '1'"}, "import ray", []),
        ({"conftest.py": "def pytest_configure():\n    os.environ['A'] = '1'"}, "import ray", []),
        ({"tests/early.py": "import os\nos.environ['A'] = '1'"}, "import early\nimport ray", []),
        ({"pytest.ini": "[pytest]\nenv =\n  A=1"}, "import ray", []),
        ({"pytest.ini": "[pytest]\naddopts = -p no:cacheprovider"}, "import ray", ["ray"]),
        ({}, "import torch, os\nos.environ['A'] = '1'\nimport ray", ["torch"]),
    ],
)
def test_an_import_is_shared_only_if_nothing_before_it_could_change_it(files, text, wanted):
    data = {name: each.encode() for name, each in files.items()}
    script = Script("test_a.py", text, data, EVERY_TEST, ProjectLocation("tests/test_a.py", ".", "."))
    assert list(shared_imports(script, "ray", load_profiles())[1:]) == [f"import {each}" for each in wanted]


MANY = """
import os, pytest, heavy.moving

@pytest.mark.parametrize("number", range({count}))
def test_many(number):
    if number == 60 and heavy.moving.shift():
        {fault}
"""


@pytest.mark.long
@pytest.mark.parametrize("fault", ["assert False", "os.abort()", "__import__('time').sleep(600)"])
def test_one_bad_test_among_many_costs_few_runs(heavy, fault):
    save({"suite/test_many.py": MANY.format(count=150, fault=fault)})
    finding = heavy(timeout=15 if "sleep" in fault else 300)
    assert [entry.repro for entry in finding.regressions] == ["suite/test_many.py::test_many[60]"]
    assert len(finding.passing) == 149
    assert len(finding.runs) <= 6
    assert all(finding.runs[entry.candidate].outcome == "pass" for entry in finding.passing)


@pytest.mark.long
def test_a_regression_that_needs_an_earlier_test_is_kept(heavy):
    tests = "seen = []\ndef test_first():\n    seen.append(heavy.moving.shift())\n"
    tests += "def test_second():\n    assert not any(seen)"
    save({"suite/test_many.py": MANY.format(count=150, fault="pass") + tests})
    assert [entry.repro for entry in heavy(quick=False).regressions] == ["suite/test_many.py::test_second"]


@pytest.mark.long
def test_the_outcomes_of_finished_files_are_not_kept_in_memory(heavy, tester):
    save({f"suite/test_{number}.py": MANY.format(count=300, fault=f"return {number}") for number in range(6)})
    alive = []

    def count(event):
        if event.kind == "left":
            gc.collect()
            alive.append(sum(type(each) is Outcome for each in gc.get_objects()))

    options = tester.options(package="heavy", jobs=1, python="{}.{}".format(*sys.version_info))
    finding = firstbad.qualify("suite", "1.0", "1.1", options, listener=count)
    assert (len(finding.passing), len(finding.runs)) == (1800, 12)
    assert alive[-1] - alive[0] < 50


def test_files_are_ranked_by_how_directly_they_reach_changed_code(tmp_path):
    old, new = "def shift():\n    return 0\n", "def shift():\n    return 1\n"
    sources = {
        "moving": new,
        "caller": "from heavy.moving import shift\ndef use():\n    shift()",
        "same": "# Reworded.",
    }
    save({tmp_path / "heavy" / f"{name}.py": text for name, text in sources.items()})
    changed = {"heavy/moving.py": (old.encode(), new.encode()), "heavy/same.py": (b"", b"# Reworded.")}
    texts = {"direct": "from heavy.moving import shift", "through": "import heavy.caller", "apart": "import heavy.same"}
    scores = ChangedCode(changed, tmp_path).scores({name: Script(name, text) for name, text in texts.items()})
    assert scores["direct"] > scores["through"] > scores["apart"] == 0


@pytest.mark.long
def test_changed_code_goes_first_and_what_was_not_reached_is_listed(heavy, tester):
    waits = "import heavy.same, time\ndef test_it():\n    time.sleep(600)"
    finds = "from heavy.moving import shift\ndef test_it():\n    assert shift() == 0"
    save({"suite/test_a.py": waits, "suite/test_z.py": finds})
    options = tester.options(
        package="heavy", jobs=1, quick=True, time_limit=900, python="{}.{}".format(*sys.version_info)
    )

    def stop_after_one_file(event):
        if event.kind == "left":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        firstbad.qualify("suite", "1.0", "1.1", options, listener=stop_after_one_file)
    finding = caught.value.finding
    assert kinds(finding) == {"test_z.py::test_it": "regressions", "test_a.py": "not_reached"}
    assert "1 file not reached (suite/test_a.py)" in finding.summary
    assert "suite/test_a.py" in firstbad.render(finding, "markdown")


@pytest.mark.long
def test_a_killed_command_resumes_with_the_files_that_it_had_finished(heavy, tester):
    save({f"suite/test_{name}.py": f"{PASSES}# killed {name}" for name in "abcdef"})
    words = f"qualify suite --package heavy --baseline 1.0 --candidate 1.1 --jobs 1 --python 3.{sys.version_info[1]}"

    def count_stored():
        return len(list(Store(tester.cache / "store").list_files("outcomes")))

    before = count_stored()
    with tester.start(*words.split()) as process:
        while process.poll() is None and count_stored() < before + 4:
            time.sleep(0.02)
        process.kill()
    finding = heavy()
    assert len(finding.passing) == 6
    assert all(run.cached for run in finding.runs[:4])


@pytest.mark.long
def test_shards_are_balanced_by_an_earlier_finding_and_must_agree(heavy):
    save({f"suite/test_{name}.py": f"{PASSES}# {name}" for name in "abcd"})
    earlier = json.loads(firstbad.render(heavy(), "json"))

    def shard(number, times):
        for entry, seconds in zip(earlier["passing"], times, strict=True):
            entry["seconds"] = seconds
        Path("times.json").write_text(json.dumps(earlier))
        return heavy(shard=f"{number}/2", durations="times.json")

    first, second = (shard(number, [30, 100, 30, 30]) for number in (1, 2))
    assert (list(kinds(first)), len(second.passing)) == (["test_b.py::test_it"], 3)
    assert len(merge([first, second]).passing) == 4
    with pytest.raises(InputError, match="divided the suite in different ways"):
        merge([first, shard(2, [100, 30, 30, 30])])
