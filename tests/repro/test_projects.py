"""What a file of tests takes from the project around it."""

from pathlib import Path

import pytest

from firstbad import InputError
from firstbad.model.options import RunLimits, Settings
from firstbad.profiles import load_profiles
from firstbad.repro.loading import Loader

TEST = "import helper_of_nobody\ndef test_it(): pass"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(name, files):
        for each, text in {name: TEST, ".git/HEAD": "", **files}.items():
            Path(each).parent.mkdir(parents=True, exist_ok=True)
            Path(each).write_text(text)
        return Loader(Settings(package="demo"), RunLimits(), load_profiles([])).load(Path(name))

    return load


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pytest.ini", ""),
        ("tox.ini", "[pytest]"),
        ("setup.cfg", "\ufeff[tool:pytest]\r\naddopts = -k '%s'\r\n"),
        ("pyproject.toml", "[tool.pytest]"),
        ("pytest.toml", "[pytest]"),
        (".pytest.ini", ""),
        (".pytest.toml", ""),
    ],
)
def test_each_kind_of_configuration_comes_along(load, name, text):
    script = load("a/b/test_it.py", {name: text, "a/conftest.py": "", "other/test_no.py": "", "a/b/.env": ""}).script
    assert (script.location.file, set(script.files)) == ("a/b/test_it.py", {name, "a/conftest.py", "a/b/test_it.py"})


@pytest.mark.parametrize("first", range(4))
def test_configuration_files_are_tried_in_pytests_order(load, first):
    names = ["pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "tox.ini"][first:]
    script = load("tests/test_it.py", dict.fromkeys(names, "[pytest]")).script
    assert set(script.files) == {names[0], "tests/test_it.py"}


def test_a_hidden_configuration_that_links_to_another_file_is_left_behind(load):
    Path(".env").write_text("[secrets]")
    Path(".pytest.ini").symlink_to(".env")
    assert set(load("tests/test_it.py", {}).script.files) == {"tests/test_it.py"}


@pytest.mark.parametrize("name", ["test_it.py", "repros/test_it.py"])
def test_a_repro_that_was_saved_into_a_checkout_stands_alone(load, name):
    settings = "[project]\ndependencies = ['heavy']\n[tool.pytest.ini_options]\ntestpaths = ['tests']"
    repro = load(name, {"pyproject.toml": settings})
    assert (repro.script.location, repro.requirements) == (None, ("helper-of-nobody", "pytest"))


def test_what_a_project_declares_takes_the_place_of_guesses(load):
    settings = """
[project]
name = "shop"
dependencies = ["demo>=1"]
optional-dependencies = { yaml = ["PyYAML"], docs = ["sphinx"] }
[dependency-groups]
base = ["pytest<9"]
tests = ["Shop[yaml]", { include-group = "base" }]
"""
    assert load("tests/test_it.py", {"pyproject.toml": settings}).requirements == ("demo>=1", "pyyaml", "pytest<9")


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("pyproject.toml", "[project", "not valid TOML"),
        ("pyproject.toml", "[project]\ndependencies = ['two words']", "cannot be read"),
        ("pyproject.toml", "project = 1", "cannot be read"),
        ("pytest.ini", "[pytest]\ntestpaths = 'tests", "`testpaths` cannot be read"),
        ("pytest.ini", "addopts = -q", "not a valid INI file"),
    ],
)
def test_a_broken_project_file_is_named(load, name, text, complaint):
    with pytest.raises(InputError, match=complaint):
        load("tests/test_it.py", {name: text})
