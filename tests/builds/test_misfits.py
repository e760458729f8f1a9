"""A checkout that is laid over a wheel whose compiled or generated code does not fit it."""

import pytest

import firstbad
from repositories import Bucket, Repo, ray_files, ray_sources, ray_user
from users import BAD, GOOD

# Only the wheel has these. The first stands for an extension module.
BUILT = {
    "ray/_raylet.py": "class Worker: pass\ndef connect(address): return Worker()\n",
    "ray/core/generated/common_pb2.py": "",
}
CORE_CHANGE = {"python/ray/_raylet.pyx": "def reconnect(): pass\n"}
NEEDS_NEW_CORE = "from ray._raylet import reconnect\n" + GOOD
STARTS = "from ray._version import commit\ndef init(**options):\n    raise OSError('the raylet exited')\n"
MISFITS = {
    "a name that is not compiled in": {"rllib/__init__.py": NEEDS_NEW_CORE},
    "a module that is not generated": {"rllib/__init__.py": "from ray.core.generated import events_pb2"},
    "other arguments": {"rllib/__init__.py": "from .. import _raylet\ndef work():\n    _raylet.connect(1, 2)"},
    "a new method": {"rllib/__init__.py": "import ray._raylet as r\nw = r.connect(1)\ndef work():\n    w.reconnect()"},
    "a program that does not start": {
        "python/ray/__init__.py": STARTS,
        "rllib/__init__.py": "from ray import init as work",
    },
}


@pytest.fixture
def repo(user, index):
    """Ray 2.9.0 works, and is the repository's only commit."""
    repo = Repo(user.folder / "checkout")
    sha = repo.commit("Start", ray_sources(GOOD), tag="ray-2.9.0")
    index.publish("ray", "2.9.0", files=ray_files(GOOD, sha, BUILT), day=repo.day)
    Bucket(index)
    return repo


def run_checkout(user):
    script, options = ray_user(user)
    return firstbad.run(script, "checkout", options)


@pytest.mark.parametrize("edits", MISFITS.values(), ids=MISFITS)
def test_a_misfit_cannot_be_judged(user, repo, edits):
    repo.write(CORE_CHANGE | edits)
    finding = run_checkout(user)
    assert (finding.exit_status, finding.runs[0].verdict) == (125, "unknown")
    assert "may not fit the compiled and generated code of ray-2.9.0" in finding.summary
    assert "--base" in finding.summary


@pytest.mark.parametrize(
    "edits",
    [
        {"rllib/__init__.py": NEEDS_NEW_CORE},  # its own build would lack the name too
        CORE_CHANGE | {"python/ray/__init__.py": "import ray._raylet\nraise ValueError('the widget melted')"},
    ],
    ids=["the same compiled code", "a bug at import"],
)
def test_a_bug_of_the_checkout_itself_is_bad(user, repo, edits):
    repo.write(edits)
    assert run_checkout(user).exit_status == 1


def test_a_misfit_is_no_regression_and_no_difference(user, repo):
    repo.write(CORE_CHANGE | {"rllib/__init__.py": NEEDS_NEW_CORE})
    script, options = ray_user(user)
    compared = firstbad.diff(script, "2.9.0", "checkout", options)
    assert (compared.exit_status, "may not fit" in compared.summary) == (3, True)
    qualified = firstbad.qualify([script], "2.9.0", "checkout", ray_user(user, package="ray")[1])
    assert (qualified.exit_status, qualified.regressions) == (3, [])
    assert "may not fit" in qualified.untested[0].reason


@pytest.mark.parametrize(("ending", "status"), [("", 3), ("raise ValueError('an old bug')", 0)])
def test_a_qualification_does_not_pass_while_a_misfit_could_hide_a_regression(user, repo, ending, status):
    repo.write(CORE_CHANGE | {"rllib/__init__.py": NEEDS_NEW_CORE})
    _, options = ray_user(user, package="ray")
    (user.folder / "fits.py").write_text("import ray")
    (user.folder / "misfits.py").write_text(f"import ray.rllib\n{ending}")
    finding = firstbad.qualify([user.folder / "fits.py", user.folder / "misfits.py"], "2.9.0", "checkout", options)
    assert (finding.exit_status, len(finding.passing), len(finding.untested)) == (status, 1, 1)
    assert ("may not fit" in finding.summary and "--base" in finding.summary) == bool(status)
    assert ("<error" in firstbad.render(finding, "junit")) == bool(status)


@pytest.mark.parametrize(("candidate", "status"), [(BAD, 3), (GOOD, 0)])
def test_a_baseline_that_does_not_fit_could_hide_a_regression_too(user, index, repo, candidate, status):
    index.publish("ray", "2.10.0", files=ray_files(candidate, "0" * 40), day=repo.day + 1)
    repo.write(CORE_CHANGE | {"rllib/__init__.py": NEEDS_NEW_CORE})
    script, options = ray_user(user, package="ray")
    (user.folder / "fits.py").write_text("import ray")
    assert firstbad.qualify([user.folder / "fits.py", script], "checkout", "2.10.0", options).exit_status == status


def test_a_misfit_does_not_show_that_a_bug_is_still_there(user, index, repo):
    index.publish("ray", "2.8.0", files=ray_files(BAD, "0" * 40), day=0)
    repo.write(CORE_CHANGE | {"rllib/__init__.py": NEEDS_NEW_CORE})
    script, options = ray_user(user, bad="2.8.0", any_failure=True, quick=True)
    finding = firstbad.confirm(script, "checkout", options)
    assert (finding.status, "may not fit" in finding.summary) == ("inconclusive", True)


def test_a_commit_that_does_not_fit_is_a_gap_and_not_the_first_bad_one(user, repo):
    good = repo.commit("Tidy")
    misfit = repo.commit("Extend the core", CORE_CHANGE | {"rllib/__init__.py": NEEDS_NEW_CORE})
    bad = repo.commit("Break", {"python/ray/_raylet.pyx": None, "rllib/__init__.py": BAD})
    ends = {"good": f"commit:{good}", "bad": f"commit:{bad}"}
    finding = firstbad.bisect(*ray_user(user, commits="checkout", quick=True, any_failure=True, **ends))
    assert (finding.last_good, finding.untested, finding.first_bad) == (good, [misfit], bad)
