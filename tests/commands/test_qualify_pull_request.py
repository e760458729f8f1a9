"""`qualify --pull-request`: a checkout against its last release, with a proved patch for each regression."""

import os
import shutil
import subprocess
import sys

import pytest

import firstbad
from actions import run_action_step
from firstbad import InputError
from firstbad.commands.qualify.defaults import Question, with_defaults
from indexes import republish
from qualifications import kinds
from repositories import PYTHON, Repo, demo

RELEASED = """\
def area(side):
    return side * side


def name():
    return "demo"


def log():
    return "old"
"""
TESTS = """\
import demo


def test_area():
    assert demo.area(3) == 9


def test_ratio():
    assert 10 // demo.area(1) == 10 and {16: 0}[demo.area(4)] == 0


def test_name():
    assert demo.name() == "demo"


def test_log():
    assert demo.log()
"""


def sources(code):
    files = demo(code)
    return files | {"pyproject.toml": files["pyproject.toml"] + '[project]\nname = "demo"\nversion = "0.0"\n'}


def release(repo, index, version, code=RELEASED):
    repo.commit(f"Release {version}", {"demo.py": code}, tag=f"v{version}")
    index.publish("demo", version, files={"demo.py": code}, day=repo.day + 0.1)


@pytest.fixture
def repo(user, index, monkeypatch):
    repo = Repo(user.folder / "checkout")
    repo.commit("Start", sources(RELEASED) | {"tests/test_demo.py": TESTS})
    release(repo, index, "1.0")
    monkeypatch.chdir(repo.path)
    return repo


def check(user, **given):
    republish(user.index, "pytest")
    return firstbad.qualify(options=user.options(pull_request=True, python=PYTHON, jobs=1, **given))


def chosen(user, **given):
    return with_defaults(Question(user.options(pull_request=True, **given), [], None, None), False, None)


@pytest.mark.long
def test_a_change_that_breaks_nothing_is_green(user, repo):
    repo.commit("Reword the log", {"demo.py": RELEASED.replace("old", "new")})
    finding = check(user)
    assert (finding.exit_status, finding.decision().text, len(finding.passing)) == (0, "Go", 4)


@pytest.mark.long
def test_each_regression_comes_with_its_patch_and_commit(user, repo, tmp_path):
    code = RELEASED.replace("old", "new").replace("side * side", "side + side")
    repo.commit("Speed up area (#7)", {"demo.py": code})
    repo.commit("Shout (#8)", {"demo.py": code.replace('"demo"', '"DEMO"')})
    before = repo.snapshot()
    finding = check(user)
    assert repo.snapshot() == before
    assert finding.exit_status == 1
    patches = {entry.repro.partition("::")[2]: finding.cause_of(entry).patch for entry in finding.regressions}
    assert {test: (patch.functions, patch.commits[0].pull) for test, patch in patches.items()} == {
        "test_area": (["demo.py:area"], 7),
        "test_ratio": (["demo.py:area"], 7),  # it fails in another way, and the same patch mends it
        "test_name": (["demo.py:name"], 8),
    }
    assert [finding.runs[cause.proof].replaced_files for cause in finding.causes] == [["demo.py"]] * 2
    assert finding.summary.endswith("The causes are a change to area (#7); and a change to name (#8).")
    for format in ("text", "markdown", "html", "junit"):
        assert "+    return side * side" in firstbad.render(finding, format)
    for cause in finding.causes:
        subprocess.run(["patch", "-p1"], input=cause.patch.diff, text=True, check=True, capture_output=True)
    subprocess.run([sys.executable, "-m", "pytest", "-q", "tests"], check=True, capture_output=True)


@pytest.mark.long
def test_a_test_that_fails_only_after_another_does_not_get_an_unrelated_patch(user, repo):
    state = "\n\nSEEN = []\n\n\ndef count():\n    SEEN.clear()\n    SEEN.append(1)\n    return len(SEEN)\n"
    release(repo, user.index, "1.1", RELEASED + state)
    twice = "".join(f"\n\ndef test_count_{each}():\n    assert demo.count() == 1\n" for each in "ab")
    code = (RELEASED + state.replace("    SEEN.clear()\n", "")).replace('"demo"', '"DEMO"')
    repo.commit(
        "Change two things",
        {"demo.py": code, "tests/test_demo.py": TESTS, "tests/test_order.py": "import demo" + twice},
    )
    finding = check(user)
    functions = {entry.repro: finding.cause_of(entry).patch.functions for entry in finding.regressions}
    assert functions == {
        "tests/test_demo.py::test_name": ["demo.py:name"],
        "tests/test_order.py::test_count_b": ["demo.py:count"],
    }


@pytest.mark.long
def test_a_new_test_that_fails_is_red_without_a_patch(user, repo):
    repo.commit(
        "Add a test",
        {
            "tests/test_demo.py": TESTS
            + "\n\nif hasattr(demo, 'extra'):\n    def test_extra():\n        demo.extra()\n",
            "demo.py": RELEASED + "extra = None\n",
        },
    )
    finding = check(user)
    assert (kinds(finding)["tests/test_demo.py::test_extra"], finding.causes) == ("regressions", [])


@pytest.mark.long
@pytest.mark.skipif(not shutil.which("bwrap"), reason="the action needs bubblewrap")
def test_the_action_puts_the_patch_in_the_summary(user, repo, tmp_path):
    republish(user.index, "pytest")
    repo.commit("Shout (#8)", {"demo.py": RELEASED.replace('"demo"', '"DEMO"')})
    (tmp_path / "firstbad").symlink_to(sys.prefix)
    variables = {"UV_DEFAULT_INDEX": user.index.url, "FIRSTBAD_CACHE_DIR": str(user.cache)}
    done = run_action_step("check", repo.path, tmp_path, **(dict(os.environ) | variables))
    assert (done.returncode, done.stdout) == (1, ""), (tmp_path / "check" / "check.log").read_text()
    summary = (tmp_path / "summary.md").read_text()
    assert "**No-go**" in summary
    assert '-    return "DEMO"\n+    return "demo"' in summary
    assert firstbad.load(tmp_path / "check" / "finding.json").causes[0].patch.commits[0].pull == 8


def test_the_checkout_names_its_package_its_tests_and_its_release(user, repo):
    options, paths, baseline, candidate = chosen(user)
    assert (options.package, options.patches, options.repository) == ("demo", True, ".")
    assert (list(map(str, paths)), baseline, candidate) == (["tests"], "1.0", ".")
    assert not chosen(user, quick=True).options.patches


def test_a_branch_is_compared_with_the_release_that_it_follows(user, repo, index):
    repo.git("branch", "stable")
    for number in range(3):
        repo.commit(f"Work {number}")
    release(repo, index, "2.0")
    repo.git("checkout", "stable")
    release(repo, index, "1.0.1")
    repo.commit("Fix something")
    index.publish("demo", "1.0.2", day=repo.day + 5)  # after the last commit
    assert chosen(user).baseline == "1.0.1"
    repo.git("checkout", "main")
    assert chosen(user).baseline == "2.0"
    repo.commit("More work")
    repo.git("tag", "--delete", "v1.0", "v1.0.1", "v2.0")
    assert chosen(user).baseline == "2.0"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pyproject.toml": "[build-system]\n"}, "names a package"),
        ({"pyproject.toml": "[project]\nname = 'unknown'\n"}, "The index has no release of unknown"),
        ({"pyproject.toml": "[project]\nname = 'no name!'\n"}, "package cannot be"),
    ],
)
def test_a_checkout_that_cannot_be_compared_says_why(user, repo, change, message):
    repo.write(change)
    with pytest.raises(InputError, match=message):
        chosen(user)
