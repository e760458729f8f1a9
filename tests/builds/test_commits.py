"""Bisections that go on from releases to commits, in real repositories."""

import pytest

import firstbad
from firstbad import InputError, MachineError
from repositories import Bucket, Repo, demo, ray_files, ray_sources, ray_user
from users import BAD, CALL, GOOD, edges

pytestmark = pytest.mark.shared_environments


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "clone")


def release(index, repo, version, *picks):
    """Cut from main, as Ray's are: the tag is on a branch, after its cherry-picks. Gives those."""
    repo.git("switch", "--create", f"releases/{version}")
    picked = [repo.land("cherry-pick", pick) for pick in picks]
    repo.commit(f"Release {version}", tag=f"v{version}")
    index.publish("demo", version, (repo.path / "demo.py").read_text(), day=repo.day)
    repo.git("switch", "main")
    return picked


def test_both_edges_with_tags_off_the_main_line_and_a_merge(user, index, repo):
    repo.commit("Start", demo(GOOD))
    release(index, repo, "1.0")
    good, broke = repo.commit("Tidy"), repo.commit('Revert "Cool the widget (#7)" (#12)', {"demo.py": BAD})
    release(index, repo, "1.1")
    repo.git("switch", "--create", "topic")
    repo.commit("Mend the widget", {"demo.py": GOOD})
    repo.git("switch", "main")
    bad = repo.commit("Document")
    fixed = repo.land("merge", "--no-ff", "topic", "--message", "Merge pull request #15 from someone/topic")
    release(index, repo, "1.2")
    before = repo.snapshot()
    finding = user.bisect(commits="clone")
    assert edges(finding) == (good, broke, bad, fixed)
    assert list(finding.releases.values()) == ["1.0", "1.1", "1.1", "1.2"]
    assert (
        finding.summary == f"demo is good in {good[:10]}, bad from {broke[:10]} to {bad[:10]}, fixed in {fixed[:10]}."
    )
    first = finding.commits["first_bad"]
    assert (first.subject, first.date[:10]) == ('Revert "Cool the widget (#7)" (#12)', "2024-02-24")
    assert [commit.pull_request for commit in finding.commits.values()] == [None, 12, None, 15]
    assert (finding.cause.version, finding.fix_cause.version) == (broke, fixed)
    assert [(each.edge, each.functions, each.commits[0].pull) for each in finding.patches] == [
        ("break", ["demo.py:work"], 12),
        ("fix", ["demo.py:work"], 15),
    ]
    assert repo.snapshot() == before


@pytest.mark.long
def test_a_bug_that_was_cherry_picked_into_a_release_and_fixed_on_main(user, index, repo):
    repo.commit("Start", demo(GOOD))
    release(index, repo, "1.0")
    cut = repo.commit("Tidy")
    repo.git("switch", "--create", "ahead")
    broke = repo.commit("Heat the widget (#3)", {"demo.py": BAD})
    repo.git("switch", "main")
    [picked] = release(index, repo, "1.1", broke)
    repo.git("merge", "--ff-only", "ahead")
    fixed = repo.commit("Cool the widget (#4)", {"demo.py": GOOD})
    release(index, repo, "1.2")
    finding = user.bisect(commits="clone", quick=True)
    assert edges(finding) == (cut, picked, broke, fixed)
    assert finding.commits["first_bad"].pull_request == 3


def test_commits_that_do_not_build_make_a_span(user, index, repo):
    good = repo.commit("Start", demo(GOOD))
    release(index, repo, "1.0")
    broken = repo.commit("Break the build", demo(BAD, "raise SystemExit('no compiler')"))
    bad = repo.commit("Mend the build", demo(BAD))
    release(index, repo, "1.1")
    finding = user.bisect(commits="clone", quick=True, repair=False)
    assert (finding.last_good, finding.first_bad, finding.untested) == (good, bad, [broken])
    assert f"it broke somewhere in {broken[:10]} to {bad[:10]}" in finding.summary
    assert "no compiler" in next(run.reason for run in finding.runs if run.build == broken)


@pytest.mark.parametrize(("tag", "note"), [("v1.1", "do not show the edge"), (None, "has no tag for 1.1")])
def test_the_releases_stand_where_commits_cannot_tell(user, index, repo, tag, note):
    repo.commit("Start", demo(GOOD), tag="v1.0")
    repo.commit("Release with a slip of packaging", tag=tag)
    index.history("demo", [GOOD, BAD])
    finding = user.bisect(commits="clone", quick=True)
    assert (finding.last_good, finding.first_bad, finding.commits) == ("1.0", "1.1", {})
    assert any(note in each for each in finding.notes)


def test_between_two_commits_of_a_repository_given_by_address(user, repo):
    repo.commit("Start", demo(BAD))
    bad, fixed, last = repo.commit("Tidy"), repo.commit("Fix", {"demo.py": GOOD}), repo.commit("Document")
    finding = user.bisect(commits=repo.path.as_uri(), bad="commit:main~3", good=f"commit:{last[:8]}", quick=True)
    assert edges(finding) == (None, None, bad, fixed)


def test_a_nightly_is_found_among_commits_by_its_day(user, index, repo):
    good = repo.commit("Start", demo(GOOD), tag="v1.0")
    bad = repo.commit("Break", {"demo.py": BAD})
    repo.day = 20
    repo.commit("Fix", {"demo.py": GOOD})
    index.publish("demo", "1.0", GOOD)
    index.publish("demo", "1.1.dev1", BAD, day=3)
    assert edges(user.bisect(commits="clone", nightlies=True, quick=True))[:2] == (good, bad)


def test_bad_input(user, index, repo):
    index.history("demo", [GOOD])
    repo.commit("Start", demo(GOOD))
    release(index, repo, "1.1")
    repo.commit("Go on")
    with pytest.raises(InputError, match="is not a git repository"):
        user.bisect(commits="nowhere")
    with pytest.raises(InputError, match="has no commit"):
        user.run(CALL, "commit:--all", commits="clone")
    with pytest.raises(InputError, match="descends from the other"):
        user.bisect(commits="clone", good="commit:v1.1", bad="commit:main")


def release_ray(index, repo, version, more=None):
    repo.git("switch", "--create", f"releases/{version}")
    code = (repo.path / "rllib/__init__.py").read_text()
    stamp = {"python/ray/_version.py": ray_sources(code, version)["python/ray/_version.py"]}
    sha = repo.commit(f"Release {version}", stamp, tag=f"ray-{version}")
    index.publish("ray", version, files=ray_files(code, sha, more), day=repo.day)
    repo.git("switch", "main")
    return sha


def bisect_ray(user, **given):
    return firstbad.bisect(*ray_user(user, commits="clone", quick=True, **given))


def test_ray_takes_a_commits_own_wheel_and_overlays_the_holes(user, index, repo):
    bucket = Bucket(index)
    start = repo.commit("Start", ray_sources(GOOD))
    release_ray(index, repo, "2.9.0")
    good, bad = repo.commit("Tidy"), repo.commit("Break (#8)", {"rllib/__init__.py": BAD})
    repo.commit("Document")
    tag = release_ray(index, repo, "2.10.0")
    bucket.put(f"master/{good}", GOOD, good)
    bucket.put(f"releases/2.10.0/{tag}", BAD, tag, version="2.10.0")
    bucket.busy = [good]
    with pytest.raises(MachineError, match="503"):
        bisect_ray(user)
    bucket.busy = []
    finding = bisect_ray(user)
    assert edges(finding)[:2] == (good, bad)
    origins = {run.build: run.wheels.get("ray") for run in finding.runs}
    assert origins[good].startswith(f"{bucket.url}master/{good}/")
    assert origins[tag].startswith(f"{bucket.url}releases/2.10.0/{tag}/")
    assert "laid over ray-2.9.0" in origins[start]
    [note] = [note for note in finding.notes if "laid over" in note]
    assert bad[:10] in note


@pytest.mark.parametrize("given", [{}, {"good": "commit:main~6", "bad": "commit:main"}], ids=["releases", "commits"])
def test_a_bug_in_compiled_code_is_not_blamed_on_the_commit_where_the_base_changes(user, index, repo, given):
    Bucket(index)
    repo.commit("Start", ray_sources("from ray.compiled import work"))
    release_ray(index, repo, "2.9.0", {"ray/compiled.py": GOOD})
    good = repo.commit("Tidy")
    culprit = repo.commit("Break the core", {"src/core.cc": "// broken"})
    later = [repo.commit(subject) for subject in ("Document", "Format", "Rename", "Spell")]
    release_ray(index, repo, "2.10.0", {"ray/compiled.py": BAD})
    finding = bisect_ray(user, repair=False, **given)
    assert finding.last_good == good
    assert culprit in [*finding.untested, finding.first_bad]
    assert finding.first_bad in later


def test_rays_nightly_of_a_day_is_that_days_last_commit(user, index, repo):
    bucket = Bucket(index)
    repo.commit("Start", ray_sources(BAD))
    fixed = repo.commit("Fix", {"rllib/__init__.py": GOOD})
    repo.commit("Break again", {"rllib/__init__.py": BAD})
    bucket.put(f"master/{fixed}", GOOD, fixed)
    script, options = ray_user(user, commits="clone")
    [run] = firstbad.run(script, "nightly:2024-03-03", options).runs
    assert (run.build, run.outcome, run.as_of) == (fixed, "pass", "2024-03-04")
    with pytest.raises(InputError, match="no commit as old as"):
        firstbad.run(script, "nightly:2020-01-01", options)


def test_two_commits_of_ray_cannot_be_searched_without_the_repository(user, index):
    bucket, good, bad = Bucket(index), "1" * 40, "2" * 40
    for sha in (good, bad):
        bucket.put(f"master/{sha}", GOOD, sha)
    with pytest.raises(InputError, match="--commits REPO"):
        firstbad.bisect(*ray_user(user, good=f"commit:{good}", bad=f"commit:{bad}"))


def test_a_reports_commit_is_a_place_between_releases(user, index, repo):
    repo.commit("Start", demo(GOOD))
    release(index, repo, "1.0")
    broke = repo.commit("Break", {"demo.py": BAD})
    release(index, repo, "1.1")
    repo.commit("Mend", {"demo.py": GOOD})
    release(index, repo, "1.2")
    report = f"```python\n{CALL}```\nValueError: the widget melted\n\ndemo version: commit {broke}\n"
    (user.folder / "report.md").write_text(report)
    finding = user.bisect("report.md", commits="clone", quick=True)
    assert [run.build for run in finding.runs[:2]] == ["1.0", "1.1"]
    assert finding.first_bad == broke
