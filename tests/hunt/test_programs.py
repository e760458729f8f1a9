"""Writing out the programs of a space."""

import ast

import pytest

from firstbad.commands.hunt.programs import Programs, relevance_to_changes
from firstbad.model.errors import InputError
from firstbad.model.space import Space
from firstbad.profiles import load_profiles, load_space
from firstbad.repro import syntax

RLLIB = load_profiles().get("ray").space
TODAY = {"ray": "2.61.0", "torch": "2.9.0"}


def fill_template(template, **code):
    space = Space.model_validate(
        {"template": template, "factors": {"only": {"values": [{"name": "one", "code": code}]}}}
    )
    return Programs(space, {}).at((0,)).text


def test_slots():
    template = "if True:\n    $body\n    f($empty)\nprint('$HOME')"
    assert (
        fill_template(template, body="a = 1\ng($list)\n", list="x\ny", empty="")
        == "if True:\n    a = 1\n    g(x, y)\nprint('$HOME')\n"
    )


def test_a_slot_within_itself_is_refused():
    with pytest.raises(InputError, match="contains its own slot"):
        fill_template("$body", body="f($body)")


@pytest.mark.parametrize("release", ["2.3.1", "2.7.2", "2.9.3", "2.24.0", "2.39.0", "2.61.0", "3.0.0.dev0"])
def test_each_of_rllibs_values_gives_a_script_with_no_undefined_name(release):
    programs = Programs(load_space(RLLIB, None), {"ray": release, "torch": "2.0", "tensorflow": "2.12"})
    for choice in programs.choices:
        point = programs.table.complete(dict([choice]))
        if point or release == TODAY["ray"]:  # some values need today's stack
            assert not syntax.names(ast.parse(programs.at(point).text)).undefined, programs.label(choice)


@pytest.mark.parametrize(
    ("versions", "empty_factor"), [({"ray": "1.13.0", "torch": "1.0"}, "algorithm"), ({"ray": "2.61.0"}, "framework")]
)
def test_a_space_that_does_not_fit_the_baseline_has_no_program(versions, empty_factor):
    programs = Programs(RLLIB, versions)
    assert (programs.empty_factor, programs.table.complete({})) == (empty_factor, ())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_users_file_extends_the_space(tmp_path, encoding):
    path = tmp_path / "space.toml"
    path.write_text(
        "[[factors.model.values]]\r\nname = 'relu'\r\ncode.model = 'fcnet_activation=\"relu\"'\r\n",
        encoding,
        newline="",
    )
    programs = Programs(load_space(RLLIB, path), TODAY)
    choice = next(each for each in programs.choices if programs.label(each) == "model=relu")
    assert 'fcnet_hiddens=[8], fcnet_activation="relu"' in programs.at(programs.table.complete(dict([choice]))).text


def test_a_users_file_can_replace_the_space(tmp_path):
    (tmp_path / "space.toml").write_text("replace = true")
    assert load_space(RLLIB, tmp_path / "space.toml").factors == {}


def test_values_are_relevant_where_their_words_changed():
    programs = Programs(RLLIB, TODAY)
    changed = {
        "ray/rllib/algorithms/dqn/loss.py": ("a", "b"),
        "ray/rllib/x.py": ("free_log_std = 1", "free_log_std = 2"),
    }
    assert set(map(programs.label, relevance_to_changes(programs.choices, changed))) == {
        "algorithm=DQN",
        "model=free log std",
    }
