"""Naming the commits that made a patch's lines, in real repositories."""

import pytest

from firstbad.builds.git import Repository
from firstbad.builds.history import History
from firstbad.builds.remote_history import open_remote_history
from firstbad.cache.folder import Cache
from firstbad.commands.bisect.patch.line_origins import commits_that_made
from firstbad.model.errors import MachineError
from firstbad.patching.changes import Changes
from repositories import Repo

OLD = "def work(x):\n    prepare(x)\n    x = x + 1\n    return finish(x, 'old')\n"
GUARDED = OLD.replace("    x = x + 1\n", "    if x is None:\n        return default_value(x)\n    x = x + 1\n")
TAGS = "refs/tags/v1", "refs/tags/v2"


@pytest.fixture
def repo(tmp_path):
    repo = Repo(tmp_path / "repo")
    repo.commit("Begin", {"src/demo/core.py": OLD, "tests/core.py": OLD, "big.txt": "unrelated"}, tag="v1")
    return repo


def named(repo, new, is_break=False, history=None):
    history = history or History(Repository(repo.path), *TAGS)
    changes = Changes({"demo/core.py": (new, OLD) if is_break else (OLD, new)}).in_file("demo/core.py")
    return [(each.subject, history.pull_request(each)) for each in commits_that_made(history, changes, is_break, {})]


@pytest.mark.parametrize("is_break", [False, True])
def test_reformatting_and_moves_are_passed_over(repo, is_break):
    repo.commit("Move it away", {"src/demo/core.py": "other = 1\n", "src/demo/temporary.py": OLD})
    repo.commit("Guard against None (#7)", {"src/demo/temporary.py": GUARDED})
    tidy = GUARDED.replace("'", '"').replace("default_value(x)", "default_value(\n            x,\n        )")
    repo.commit("Reformat (#8)", {"src/demo/temporary.py": tidy})
    repo.commit("Move it back", {"src/demo/temporary.py": None, "src/demo/core.py": tidy}, tag="v2")
    assert named(repo, tidy, is_break) == [("Guard against None (#7)", 7)]


def test_a_removed_line_is_traced_to_the_merge_of_its_pull_request(repo):
    fixed = OLD.replace("    x = x + 1\n", "")
    repo.git("checkout", "-b", "side")
    repo.commit("Do not add one", {"src/demo/core.py": fixed})
    repo.git("checkout", "main")
    repo.commit("Something else (#11)", {"big.txt": "more"})
    repo.land("merge", "--no-ff", "side", "-m", "Merge pull request #12 from someone/side", tag="v2")
    assert named(repo, fixed) == [("Do not add one", 12)]


def test_a_line_that_only_moved_within_its_function_is_traced(repo):
    swapped = OLD.replace("    prepare(x)\n    x = x + 1\n", "    x = x + 1\n    prepare(x)\n")
    repo.commit("Prepare later (#7)", {"src/demo/core.py": swapped})
    repo.commit("Add a constant (#8)", {"src/demo/core.py": swapped + "LIMIT = 1\n"}, tag="v2")
    assert named(repo, swapped, is_break=True) == [("Prepare later (#7)", 7)]


def test_the_commit_that_wrote_a_line_comes_before_one_that_reworded_it(repo):
    repo.commit("Guard (#1)", {"src/demo/core.py": GUARDED})
    renamed = GUARDED.replace("default_value", "default_values")
    repo.commit("Rename (#2)", {"src/demo/core.py": renamed}, tag="v2")
    assert named(repo, renamed) == [("Guard (#1)", 1), ("Rename (#2)", 2)]


def test_from_an_address_only_the_traced_file_is_fetched_and_it_is_kept(repo, tmp_path):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.commit("Guard (#1)", {"src/demo/core.py": GUARDED, "big.txt": "more"}, tag="v2")
    cache, url = Cache(tmp_path / "cache"), repo.path.as_uri()
    for offline in (False, True):
        with open_remote_history(url, lambda _: TAGS, cache, offline) as history:
            assert named(repo, GUARDED, history=history) == [("Guard (#1)", 1)]
    [clone] = cache.repositories.iterdir()
    kinds = Repository(clone).text("cat-file", "--batch-all-objects", "--batch-check=%(objecttype)").split()
    assert kinds.count("blob") == 2
    assert url not in (clone / "config").read_text()
    with (
        pytest.raises(MachineError, match="cannot fetch"),
        open_remote_history(f"{url}-x", lambda _: TAGS, cache, False),
    ):
        pass
