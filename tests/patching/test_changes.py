"""Splitting the difference between two builds, and putting parts of it together again."""

import random
import subprocess
from contextlib import suppress
from textwrap import dedent

import pytest

from firstbad.commands.bisect.patch.commits import repository_in
from firstbad.patching.changes import Changes
from firstbad.patching.diffs import DoesNotApply, apply_elsewhere, unified_diff
from firstbad.patching.hunks import join_hunks, replacements_for, split_into_hunks
from firstbad.patching.needs import Needs
from firstbad.search.ranked import GrowingSearch


def changes_of(bad, good, **others):
    files = {"p/m.py": (bad, good)} | {f"p/{name}.py": pair for name, pair in others.items()}
    return Changes({file: tuple(text and dedent(text) for text in pair) for file, pair in files.items()})


def with_needs(changes, name):
    """The files after the change to one function, with all that it is thought to need."""
    everything = [change for file in changes.sources for change in changes.in_file(file)]
    chosen = [each for each in changes.in_file("p/m.py") if each.name == name]
    return changes.apply(Needs(changes, everything).with_likely(chosen))


def test_comments_annotations_and_the_version_are_no_changes():
    good = '"""Doc."""\n__version__ = "2"\ndef f(x: int) -> int:\n    return x + 1  # one\n'
    assert changes_of("__version__ = '1'\ndef f(x):\n    return (x+1)\n", good).in_file("p/m.py") == []


def test_a_change_brings_its_helper_its_import_and_a_new_module_and_nothing_else():
    changes = changes_of(
        "from os import sep\ndef f():\n    return 1\ndef g():\n    return sep\n",
        "from os import getcwd, pardir\nfrom .new.deep import two\ndef helper():\n    return two, pardir\n"
        "def f():\n    return helper()\ndef g():\n    return getcwd()\n",
        **{"new/deep": (None, "from p.old import two\n"), "new/__init__": (None, "")},
        old=("one = 1\n", "one = 0\ntwo = 2\n"),
    )
    assert with_needs(changes, "f") == {
        "p/m.py": "from os import pardir\nfrom .new.deep import two\n\n\ndef helper():\n    return two, pardir\n"
        "from os import sep\ndef f():\n    return helper()\ndef g():\n    return sep\n",
        "p/new/__init__.py": "\n",
        "p/new/deep.py": "from p.old import two\n",
        "p/old.py": "one = 1\ntwo = 2\n",
    }


def test_a_method_brings_the_attribute_and_the_parameter_that_it_uses():
    bad = "class A:\n  def __init__(self):\n    pass\n  def f(self):\n    return g(1)\n  def h(self):\n    return 1\n"
    good = bad.replace("pass", "self.size = 2").replace("g(1)", "g(1, self.size)").replace("return 1", "return 2")
    changes = changes_of(bad, good.replace("\n  ", "\n    "), n=("def g(a):\n    pass\n", "def g(a, b):\n    pass\n"))
    expected = {"p/m.py": good.replace("return 2", "return 1"), "p/n.py": "def g(a, b):\n    pass\n"}
    assert with_needs(changes, "A.f") == expected


def test_a_new_attribute_is_never_read_without_the_code_that_sets_it():
    bad = "class A:\n  def __init__(self):\n    self.all = 1\n  def f(self):\n    return self.all\n"
    good = bad.replace("self.all", "self.parts") + "\n  @property\n  def all(self):\n    return self.parts\n"
    changes = changes_of(bad, good)
    reader = [each for each in changes.in_file("p/m.py") if each.name == "A.f"]
    assert changes.apply(Needs(changes).with_certain(reader)) == {"p/m.py": good}


def test_functions_of_one_name_are_told_apart_by_their_decorators():
    def module(*cases):
        return "".join(f"@on({kind})\ndef _(x):\n    return {value}\n" for kind, value in cases)

    changes = changes_of(module(("int", 1), ("str", 2)), module(("set", 0), ("int", 1), ("str", 3)))
    assert [(each.old, each.new.strip()) for each in changes.in_file("p/m.py")] == [
        ("", module(("set", 0)).strip()),
        (module(("str", 2)), module(("str", 3)).strip()),
    ]


def test_a_class_that_was_renamed_is_changed_under_its_old_name():
    body = "".join(f"  def {name}(self):\n    return {name!r}\n" for name in "abcd")
    changes = changes_of(f"class Old:\n{body}", f"class New:\n{body.replace(repr('b'), '2')}class Old(New):\n  pass\n")
    assert with_needs(changes, "Old.b") == {"p/m.py": f"class Old:\n{body.replace(repr('b'), '2')}"}


def test_an_import_that_moved_takes_the_place_of_the_old_one():
    changes = changes_of("from a import X, Y\nz = X\n", "from a import Y\nfrom b import X\nz = X\n")
    removal = [each for each in changes.in_file("p/m.py") if each.is_removal]
    assert changes.apply(Needs(changes).with_certain(removal)) == {
        "p/m.py": "from a import Y\nfrom b import X\nz = X\n"
    }


def test_hunks_leave_out_comments_and_never_use_a_variable_that_is_not_set():
    bad = "def f():\n    # old\n    one()\n    two()\n    return 1\n"
    [change] = changes_of(bad, "def f():\n    # new\n    one()\n    x = 2\n    two()\n    return x\n").in_file("p/m.py")
    sets, uses = split_into_hunks(change)
    assert join_hunks([uses]) is None
    assert join_hunks([sets, uses])[0].new == "def f():\n    # old\n    one()\n    x = 2\n    two()\n    return x\n"


def test_code_that_moved_is_not_merely_deleted():
    bad = "def f():\n    load(task)\n    one()\n    two()\n    end(1)\n"
    good = "def f():\n    one()\n    if ready:\n        load(task)\n    two()\n    end(2)\n"
    deletes, adds, unrelated = hunks = split_into_hunks(changes_of(bad, good).in_file("p/m.py")[0])
    assert (replacements_for([deletes], hunks), replacements_for([unrelated], hunks)) == ([adds], [])


@pytest.mark.parametrize(
    ("old", "new"),
    [("a\nb", "a\nc"), ("a\r\nb\r\n", "a\r\nc\r\n"), ("a\n\f\nb\n", "a\n\f\né\n"), (None, "a\n"), ("", "a\n")],
)
def test_the_patch_program_takes_the_diff(tmp_path, old, new):
    if old is not None:
        (tmp_path / "m.py").write_bytes(old.encode())
    subprocess.run(["patch", "-p1"], input=unified_diff("m.py", old, new).encode(), cwd=tmp_path, check=True)
    assert (tmp_path / "m.py").read_bytes() == new.encode()


def test_a_diff_is_said_to_apply_elsewhere_only_with_the_result_that_the_patch_program_gives(tmp_path):
    chance, applied = random.Random(0), 0

    def edited(lines, word):
        lines = list(lines)
        for _ in range(2):
            start = chance.randrange(len(lines) + 1)
            lines[start : start + chance.randrange(2)] = [f"{word} {start}\n"] * chance.randrange(3)
        return "".join(lines)

    lines = [f"{number}\n" for number in range(16)]
    for _ in range(150):
        old, new, other = "".join(lines), edited(lines, "fix"), edited(lines, "other")
        with suppress(DoesNotApply):
            ours, applied = apply_elsewhere(old, new, other), applied + 1
            (tmp_path / "m.py").write_text(other)
            diff = unified_diff("m.py", old, new).encode()
            subprocess.run(["patch", "-p1", "--force", "--silent"], input=diff, cwd=tmp_path, check=True)
            assert (tmp_path / "m.py").read_text() == ours
    assert 60 < applied < 150


@pytest.mark.parametrize("seed", range(20))
def test_the_search_finds_exactly_what_is_needed_among_changes_that_spoil_a_run(seed):
    chance = random.Random(seed)
    picked = chance.sample(range(200), 6)
    needed, spoilers = set(picked[: 1 + seed % 3]), set(picked[3:])
    search = GrowingSearch(lambda some: None if spoilers & set(some) else needed <= set(some))
    assert set(search.add(range(200))) == needed


@pytest.mark.parametrize(
    ("metadata", "address"),
    [
        ("Home-page: http://github.com/a/demo.git", "https://github.com/a/demo"),
        ("Download-URL: https://github.com/a/b/tags", "https://github.com/a/b"),
        (
            "Project-URL: Chat, https://github.com/a/talk\nProject-URL: Source, https://gitlab.com/a/b",
            "https://gitlab.com/a/b",
        ),
        ("Project-URL: Funding, https://github.com/sponsors/a\n\nSee https://github.com/x/y", None),
        ("Name: demo\n\nLike https://github.com/x/y, but at https://github.com/a/demo", "https://github.com/a/demo"),
        ("Project-URL: Source, https://github.com.example.invalid/a/demo", None),
    ],
)
def test_the_repository_is_read_from_the_metadata(metadata, address):
    assert repository_in(metadata, "demo") == address
