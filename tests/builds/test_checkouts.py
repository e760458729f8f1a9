"""Checkouts as builds: built from source, or for Ray laid over a wheel."""

import os

import pytest

import firstbad
from firstbad import InputError, MachineError
from indexes import project
from repositories import Bucket, Repo, demo, ray_files, ray_sources, ray_user
from users import BAD, CALL, GOOD


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "checkout")


def test_uncommitted_edits_are_built_and_the_checkout_is_not_written_to(user, repo):
    messy = "open('litter', 'w'); __import__('subprocess').run(['git', 'describe'], check=True)"
    repo.commit("Start", demo(BAD, messy), tag="v1.0")
    assert user.run(CALL, "checkout").outcome == "fail"
    repo.write({"demo.py": GOOD})
    os.utime(repo.path / "backend.py", (0, 0))  # git would like to refresh its index for this
    before = repo.snapshot()
    assert user.run(CALL, "checkout").outcome == "pass"
    assert user.run(CALL, "checkout").cached
    assert repo.snapshot() == before


def test_a_deleted_file_is_not_taken_for_an_empty_one(user, repo):
    repo.commit("Start", demo(GOOD, "open('needed')") | {"needed": "text"})
    repo.write({"needed": ""})
    assert user.run(CALL, "checkout").outcome == "pass"
    repo.write({"needed": None})
    run = user.run(CALL, "checkout", repair=False)
    assert run.outcome == "unbuildable"
    assert "needed" in run.reason


def test_a_folder_without_git_must_hold_the_right_project(user):
    (user.folder / "plain").mkdir()
    for name, text in project("demo", "1.0", GOOD).items():
        (user.folder / "plain" / name).write_text(text)
    assert user.run(CALL, "plain").outcome == "pass"
    with pytest.raises(InputError, match="builds demo, not other"):
        firstbad.run(user.script("import other", ["other"]), "plain", user.options())


@pytest.fixture
def bucket(index, repo):
    """Ray 2.9.0 has the bug, and is the repository's only commit."""
    sha = repo.commit("Start", ray_sources(BAD) | {"rllib/old.py": ""}, tag="ray-2.9.0")
    more = {"ray/rllib/old.py": "", "ray/made_by_bazel.py": ""}
    index.publish("ray", "2.9.0", files=ray_files(BAD, sha, more), day=repo.day)
    return Bucket(index)


def run_ray(user, on="checkout", **given):
    script, options = ray_user(user, **given)
    finding = firstbad.run(script, on, options)
    return finding.runs[0], "\n".join(finding.notes)


LAID_WELL = """
import importlib.util, ray, ray.made_by_bazel
from ray.rllib.new import work
assert not importlib.util.find_spec("ray.rllib.old")
assert len(ray.commit) == 40
"""


def test_overlay_takes_edited_new_and_deleted_files_and_leaves_the_checkout_alone(user, repo, bucket):
    repo.write({"rllib/__init__.py": LAID_WELL, "rllib/new.py": GOOD, "rllib/old.py": None})
    os.utime(repo.path / "src/core.cc", (0, 0))
    before = repo.snapshot()
    run, notes = run_ray(user)
    assert (run.outcome, run.versions) == ("pass", {"ray": "2.9.0"})
    assert "whose compiled code is the same" in notes
    assert repo.snapshot() == before


def test_overlay_says_when_compiled_code_differs(user, repo, bucket):
    repo.commit("Change the core", {"src/core.cc": "// changed"})
    repo.write({"python/ray/_raylet.pyx": "pass"})
    run, notes = run_ray(user)
    assert run.outcome == "fail"
    assert "Compiled code differs between the two, in python/ray/_raylet.pyx and 1 more" in notes


def test_overlay_prefers_the_wheel_of_an_ancestor_and_passes_over_a_misfiled_one(user, repo, bucket):
    built, misfiled = repo.commit("Change the core", {"src/core.cc": "// changed"}), repo.commit("Tidy")
    bucket.put(f"master/{built}", BAD, built)
    bucket.put(f"master/{misfiled}", BAD, "f" * 40)
    repo.write({"rllib/__init__.py": GOOD})
    run, notes = run_ray(user)
    assert (run.outcome, run.versions) == ("pass", {"ray": "3.0.0.dev0"})
    assert f"(commit {built[:10]}), whose compiled code is the same" in notes
    assert run_ray(user, base="2.9.0")[0].versions == {"ray": "2.9.0"}


def test_a_fork_that_lacks_the_nearest_releases_tag(user, index, repo, bucket):
    """That release also predates _version.py, and has a module that the fork has since deleted."""
    repo.day = 100
    repo.commit("Fix", {"rllib/__init__.py": "import ray.rllib.old", "rllib/old.py": None})
    files = {"ray/__init__.py": "", "ray/rllib/__init__.py": "", "ray/rllib/old.py": ""}
    index.publish("ray", "2.10.0", files=files, day=95)
    run, notes = run_ray(user, repair=False)
    assert (run.versions, run.signature.message) == ({"ray": "2.10.0"}, "No module named 'ray.rllib.old'")
    assert "compiled code was not compared" in notes


def test_overlay_of_a_commit_ignores_export_rules_and_never_goes_on_without_a_file(user, repo, bucket):
    repo.commit("Fix", {"rllib/__init__.py": GOOD, ".gitattributes": "rllib export-ignore"})
    assert run_ray(user, "commit:HEAD", commits="checkout")[0].outcome == "pass"
    repo.commit("Lose a file", {"rllib/lost.py": "lost = True"})
    blob = repo.git("rev-parse", "HEAD:rllib/lost.py")
    (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(MachineError, match="complete clone"):
        run_ray(user, "commit:HEAD", commits="checkout")


def test_a_base_must_be_a_wheel(user, bucket):
    with pytest.raises(InputError, match="is not a wheel"):
        run_ray(user, base="checkout")
