"""Reading a script: its block, its settings and its imports."""

import codecs

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstbad import InputError, Options
from firstbad.model.options import RunLimits, Settings
from firstbad.model.script import Script
from firstbad.profiles import load_profiles
from firstbad.repro.imports import infer_package
from firstbad.repro.loading import Loader, read_source

PROFILES = load_profiles()
CLEAN = '# /// script\n# dependencies = ["Demo>=1"]\n#\n# [tool.firstbad]\n# expect = "café"\n# ///\nimport demo\n'


def loader(**options):
    given = Options(**options)
    return Loader(given.subset(Settings), given.subset(RunLimits), PROFILES)


def read(source, **options):
    return loader(**options).read(Script("r.py", source))


def with_settings(*lines):
    return "# /// script\n# [tool.firstbad]\n" + "".join(f"# {line}\n" for line in lines) + "# ///\nimport demo\n"


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"),
        CLEAN.encode("cp1252"),
    ],
)
def test_saved_forms_read_as_the_clean_one(tmp_path, data):
    (tmp_path / "r.py").write_bytes(data)
    repro = loader().load(tmp_path / "r.py")
    assert (repro.script.text, repro.requirements, repro.settings.expect) == (CLEAN, ("demo>=1",), "café")


@pytest.mark.parametrize(("declared", "saved"), [("koi8-r", "koi8-r"), ("koi8-r", "utf-8"), ("no-such", "utf-8")])
def test_a_declared_encoding_counts_unless_the_file_is_utf_8(tmp_path, declared, saved):
    (tmp_path / "r.py").write_bytes(f"# coding: {declared}\nprint('жук')\n".encode(saved))
    assert read_source(tmp_path / "r.py") == "# coding: utf-8\nprint('жук')\n"


def test_command_line_wins_and_requirements_add_up():
    source = with_settings("timeout = 5", 'with = ["a[x]==1", "b"]', 'env = {A = "1", B = "1"}')
    repro = read(source, timeout=9, with_=["A==2"], env={"B": "2"})
    assert (repro.settings.timeout, repro.settings.env) == (9, {"A": "1", "B": "2"})
    assert repro.requirements == ("demo", "a[x]==2", "b")


def test_changing_a_setting_keeps_stored_outcomes():
    assert read(with_settings('range = ">1"')).script.code == read(with_settings('range = ">2"')).script.code


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (with_settings('rnage = ">1"'), "`rnage` is not a setting \\(did you mean `range`"),
        (with_settings("python = 3.10"), "put it in quotes"),
        (with_settings('expect = "("', "timeout = -1"), "not a regular expression.*timeout cannot be -1"),
        (with_settings("network = true"), "may not set `network`"),
        (with_settings('index-url = "http://127.0.0.1/"'), "may not set `index-url`"),
        (with_settings("format = 2"), "format cannot be 2"),
        (with_settings("range = "), "not valid TOML.*line 3"),
        (with_settings('files = ["../secret"]'), "a pasted script has no folder to find them in"),
        (CLEAN + "\n" + CLEAN, "second `# /// script` block at line 9"),
        ("# /// script\n# dependecies = []\n# ///\npass", "did you mean `dependencies`"),
        ('# /// script\n# dependencies = ["a"]\nimport a', "never closed"),
        ("def (:\n", "not valid Python \\(line 1"),
        ("# nothing\n", "holds no code"),
    ],
)
def test_mistakes_are_named(source, message):
    with pytest.raises(InputError, match=message):
        read(source)


@pytest.mark.parametrize(
    ("source", "requirements", "package"),
    [
        ("import os, yaml", ["pyyaml"], "pyyaml"),
        ("import numpy, mylib", ["mylib", "numpy"], "mylib"),
        ("import one, two", ["one", "two"], None),
        ("from ray import tune", ["ray[tune]"], "ray"),
        ("import ray.rllib", ["ray[rllib]"], "ray"),
        ("import ray.rllib\nc.build().train()", ["ray[rllib]", "tensorflow"], "ray"),
        (
            "# /// script\n# [tool.firstbad]\n# bad = '2.9'\n# ///\nimport ray.rllib\nc.build().train()",
            ["ray[rllib]", "torch"],
            "ray",
        ),
        ("from ray import tune\ntune.run_experiments({'a': {'run': 'ARS'}})", ["ray[rllib,tune]", "tensorflow"], "ray"),
        ("import ray.rllib\nc.framework('torch')", ["ray[rllib]", "torch"], "ray"),
        (
            "import ray.rllib\nc.framework(framework='tf2')",
            ["ray[rllib]", "tensorflow", "tensorflow-probability"],
            "ray",
        ),
        ("from ray import tune\ntune.run('A2C', config={'use_pytorch': True})", ["ray[rllib,tune]", "torch"], "ray"),
        ("import torch\ntry:\n    import extra\nexcept ImportError:\n    pass", ["torch"], "torch"),
    ],
)
def test_imports_give_the_requirements(source, requirements, package):
    repro = read(source)
    assert (sorted(repro.requirements), infer_package(repro, PROFILES)) == (requirements, package)


def test_a_guess_is_said():
    assert "Guessed from an import's name alone: mylib." in " ".join(read("import numpy, mylib").notes)


def test_modules_beside_the_script_travel_with_it_and_are_never_installed(tmp_path):
    (tmp_path / "r.py").write_text("import helper")
    (tmp_path / "helper.py").write_text("import demo")
    repro = loader().load(tmp_path / "r.py")
    assert (list(repro.script.files), repro.requirements) == (["helper.py"], ("demo",))


def test_new_syntax_rules_out_old_pythons():
    assert list(read("print(x := 1)").requires_python.filter(["3.7", "3.8"])) == ["3.8"]


KEYS = st.sampled_from([field.alias or name for name, field in Options.model_fields.items()])
VALUES = st.sampled_from(
    ['"x"', '""', "1", "-1.5", "nan", "true", "[]", '["a", 1]', "{a = [1]}", "{env = 1}", "2020-01-01", '"a="']
)
LINES = st.builds("{} = {}".format, KEYS, VALUES) | st.text(max_size=12)


@settings(derandomize=True, database=None, max_examples=400, deadline=None)
@given(st.lists(LINES, max_size=3))
def test_any_settings_are_read_or_refused(lines):
    try:
        outcome = read(with_settings(*lines)).requirements
    except InputError as error:
        outcome = error.message
    assert outcome
