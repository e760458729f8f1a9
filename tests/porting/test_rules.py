"""The parts of a port that need no run."""

import re

import pytest

from firstbad.model.errors import InputError
from firstbad.model.ports import ScriptWord
from firstbad.model.script import Script
from firstbad.porting import notices, wheel_api
from firstbad.porting.adapters import add_adapter
from firstbad.porting.gpus import rewrite_for_cpu
from firstbad.porting.word_changes import WordChange, replace_word
from firstbad.profiles import load_profiles

PORTS = load_profiles().get("ray").ports


def run_adapted(code, *names):
    script = Script("repro.py", code)
    for name in names:
        script = add_adapter(script, next(each for each in PORTS.adapters if each.name == name))
    exec(script.text, space := {})
    return space


@pytest.mark.parametrize(
    ("message", "old", "new"),
    [
        ("`config.a_b` has been deprecated. Use `config['c']` instead.", "a_b", "c"),
        ("`Config.x(a=..)` has been deprecated. Use `Config.y(b=..)` instead.", "x(a=)", "y(b=)"),
        ("The 'size' argument was renamed to 'width'.", "size", "width"),
        ("`Algo.act` has been deprecated. Use `Algo.act_once()` instead.", "act", "act_once"),
    ],
)
def test_a_notice_names_a_word_and_its_successor(message, old, new):
    assert tuple(map(str, notices.word_replacement(notices.notice_in_error(message)))) == (old, new)


def test_a_notice_that_gives_advice_is_no_rename():
    assert notices.notice_in_error("`horizon` has been deprecated.") is None
    assert (
        notices.word_replacement(notices.notice_in_error("`a` has been deprecated. Use `a wrapper of yours` instead."))
        is None
    )


def test_a_rule_replaces_whole_parts_of_a_name():
    assert wheel_api.rename_prefix("a.ppo.PPOTrainer.train", "a.{x}.{y}Trainer", "b.{x}.{y}") == "b.ppo.PPO.train"
    assert wheel_api.rename_prefix("gymnasium.Env", "gym", "gymnasium") is None


@pytest.mark.parametrize(
    ("old", "new", "before", "after"),
    [
        ("'a'", ["'b'"], "x = {'a': a}  # 'a'", "x = {'b': a}  # 'a'"),
        ("f(a)", ["f(b)"], "x.f(a=1).g(a=2)", "x.f(b=1).g(a=2)"),
        ("f(a)", ["g(b)", "h(c)"], "x.f(a=1, k=2)", "x.f(k=2).g(b=1).h(c=1)"),
        ("f()", ["g()"], "x.f().f", "x.g().f"),
    ],
)
def test_a_word_changes_only_where_it_counts(old, new, before, after):
    change = WordChange(ScriptWord.parse(old), list(map(ScriptWord.parse, new)), "")
    assert replace_word(before, change).replace(", )", ")") == after


def test_gpus_are_turned_off_however_they_are_asked_for():
    before = (
        'f(num_gpus=2, use_gpu=True)\nc = {"num_gpus": n, "gpu": 0}\nc["num_gpus_per_worker"] = 0.5\nc.num_gpus = 1\n'
    )
    after = (
        'f(num_gpus=0, use_gpu=False)\nc = {"num_gpus": 0, "gpu": 0}\nc["num_gpus_per_worker"] = 0\nc.num_gpus = 0\n'
    )
    script = rewrite_for_cpu(Script("repro.py", before), PORTS.gpu_settings)
    assert (script.text, len(script.rewrites)) == (after, 5)


def test_an_old_environment_gives_rllib_the_new_shapes_and_its_script_the_old_ones():
    code = """
class Env: pass
class Mine(Env):
    def reset(self): return 7
    def step(self, action): return 8, 1.0, True, {}
seen = Mine().reset(), Mine().step(0)
"""
    space = run_adapted(code, "with_gymnasium_api", "in_gym_shape")
    assert space["seen"] == (7, (8, 1.0, True, {}))
    assert (space["Mine"]().reset(seed=1), space["Mine"]().step(0)) == ((7, {}), (8, 1.0, True, False, {}))


def test_a_new_environment_gives_rllib_the_old_shapes_and_its_script_the_new_ones():
    code = """
class Env:
    def reset(self): raise NotImplementedError
class Mine(Env):
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 7, {}
    def step(self, action): return 8, 1.0, False, True, {}
seen = Mine().reset(seed=1), Mine().step(0)
"""
    space = run_adapted(code, "with_gym_api", "in_gymnasium_shape")
    assert space["seen"] == ((7, {}), (8, 1.0, True, False, {}))
    assert (space["Mine"]().reset(), space["Mine"]().step(0)) == (7, (8, 1.0, True, {}))


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        ('[[ports.words]]\nold = ["a b"]\nnew = [".c"]', "write it as 'key'"),
        ('[[ports.words]]\nold = [".a"]\nnew = [".c"]\nsince = "soon"', "since"),
        ('[[ports.adapters]]\ncode = "x = 1"', "one function"),
        ('[[ports.adapters]]\ncode = "def f(:"', "not valid Python"),
        ('[ports]\ngone = ["no group"]', "one group"),
    ],
)
def test_an_invalid_rule_is_refused(tmp_path, rule, complaint):
    (tmp_path / "demo.toml").write_text(rule)
    with pytest.raises(InputError, match=complaint):
        load_profiles([tmp_path / "demo.toml"])


@pytest.mark.parametrize(
    ("line", "ported"),
    [
        ("tf = try_import_tf()", "tf = try_import_tf()[0]"),
        ("tf1, tf, tfv = try_import_tf()", "tf1 = tf = try_import_tf(); tfv = 1"),
    ],
)
def test_try_import_tf_is_ported_in_both_directions(line, ported):
    assert {re.sub(rule.old, rule.new, line) for rule in PORTS.lines} == {line, ported}
