"""Each run's `repeat` command makes exactly that run again."""

import json
import random
import shlex
import sys
from dataclasses import fields

import pytest

import firstbad
from firstbad.cli.dispatch import execute
from firstbad.cli.parser import build_parser
from firstbad.model.run import RunSettings
from indexes import wheel
from users import BAD, GOOD

pytestmark = pytest.mark.shared_environments

SCRIPT = "import random, demo\n\nloss = random.random()\ndemo.work()\n"
# For each setting of a run: a value for the script, if it may set one, and another for the command line.
SETTINGS = {
    "installer": ('"uv"', "uv"),
    "args": ('["own"]', ["-x", "two words"]),
    "files": ('["good.txt"]', ["*.txt"]),
    "watch": ('["random"]', ["loss"]),
    "seed": ("7", 0),
    "network": (None, True),
    "timeout": ("100", 300),
    "pass_after": ("200", 123.4567891),
    "expect": ('"widget"', "the (widget|gadget) melted"),
    "memory_limit": (None, "3GB"),
    "process_limit": (None, 99),
}
COMMANDS = {
    "bisect": lambda script, options: firstbad.bisect(script, options()),
    "no repair": lambda script, options: firstbad.run(script, "1.1", options(repair=False)),
    "confirm": lambda script, options: firstbad.confirm(script, "1.1", options(bad="1.2")),
    "diff": lambda script, options: firstbad.diff(script, "1.0", "1.1,env.MODE=absent,extra=absent", options()),
    "matrix": lambda script, options: firstbad.matrix(
        script, options(axes=["demo=1.0,1.3", "extra=era,extra-9-py3-none-any.whl"])
    ),
    "drift": lambda script, options: firstbad.drift(script, "2024-03-02", "2024-03-08", options()),
    "saved drift": lambda script, options: firstbad.drift(script, "good.txt", "bad.txt", options()),
    "qualify": lambda script, options: firstbad.qualify([script], "1.0", "1.2", options(package="demo"), bisect=True),
}


@pytest.fixture
def releases(user, index):
    """1.1 takes a repair, 1.2 comes with a new dependency to cross-check, and 1.3 cannot be installed."""
    index.history("demo", [GOOD, "import helper\n" + GOOD, BAD], requires=["dep"])
    index.publish("demo", "1.3", day=9, requires=["no-such-package"])
    for name, version, day in (
        ("helper", "1", 0),
        ("dep", "1", 0),
        ("dep", "2", 5),
        ("extra", "1", 0),
        ("extra", "2", 0),
    ):
        index.publish(name, version, day=day)
    # A pin would be exempt from the cut-off, and let these late files into the lock.
    for name, version in (("helper", "1"), ("dep", "1"), ("dep", "2")):
        index.publish(name, version, day=100, tag="py2.py3-none-any")
    for name, data in (
        wheel("extra", "9", {"extra.py": ""}),
        ("good.txt", b"demo==1.0\ndep==1"),
        ("bad.txt", b"demo==1.2"),
    ):
        (user.folder / name).write_bytes(data)


@pytest.fixture
def type_in(user, capsys):
    def repeat(command):
        words = [*shlex.split(command)[1:], "--json", "--cache-dir", str(user.cache)]
        execute(build_parser().parse_args(words))
        return json.loads(capsys.readouterr().out)

    return repeat


def test_every_setting_of_a_run_is_tried_here():
    # tests/host/test_gpu.py and tests/envs/test_partial.py cover the next two; no option sets the last.
    assert {*SETTINGS, "gpu", "full_install", "replaced"} == {each.name for each in fields(RunSettings)}


@pytest.mark.usefixtures("releases")
@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.long)])
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.long_after(3)
def test_the_command_of_each_run_repeats_that_run(user, type_in, command, seed):
    chance = random.Random(f"{command} {seed}")
    own = [f"{name} = {value}" for name, (value, _) in SETTINGS.items() if value and chance.random() < 0.4]
    given = {name: value for name, (_, value) in SETTINGS.items() if chance.random() < 0.5}
    table = "\n".join([*own, 'package = "demo"', 'bad = "1.2"', 'env = {MODE = "a"}'])
    script = user.script(SCRIPT, ["demo", "extra<2"], table)
    finding = COMMANDS[command](script, lambda **more: user.options(**given, **more))
    stored = set(user.cache.glob("store/v1/outcomes/*/*"))
    assert finding.runs
    for run in {run.repeat: run for run in finding.runs if run.purpose != "patch"}.values():
        [again] = type_in(run.repeat)["runs"]
        assert (again["lock"], again["outcome"], again["env"]) == (run.lock, run.outcome, run.env), run.repeat
        assert flags_of_a_run(again["repeat"]) == flags_of_a_run(run.repeat)
        assert_has_limits(run.repeat, given)
    # An outcome is found again only under its own key, so any other run would have added one.
    assert set(user.cache.glob("store/v1/outcomes/*/*")) == stored


def flags_of_a_run(command):
    parsed = vars(build_parser().parse_args(shlex.split(command)[1:]))
    return {name: value for name, value in parsed.items() if name in SETTINGS}


def assert_has_limits(command, given):
    """Limits are not part of the store's key, so they need a check of their own."""
    repeated = firstbad.Options(**flags_of_a_run(command))
    asked = firstbad.Options(**given)
    for name in {"timeout", "pass_after", "expect", "memory_limit", "process_limit"} & set(given):
        assert getattr(repeated, name) == getattr(asked, name)


@pytest.mark.usefixtures("releases")
def test_a_plain_run_gets_a_short_command(user):
    run = firstbad.diff(user.script().name, "1.0", "1.2", user.options()).runs[0]
    assert run.repeat == (
        f"firstbad run repro.py --package demo --on 1.0 --python 3.{sys.version_info.minor} --as-of 2024-03-02 "
        f"--no-repair --seed 0 --index-url {user.index.url}"
    )


def test_a_cell_that_no_options_can_ask_for_gets_no_command(user, index):
    index.history("demo", [GOOD, BAD], requires=["dep<2"])
    index.publish("dep", "2")
    for name, version in (("good.txt", "1.0"), ("bad.txt", "1.1")):
        (user.folder / name).write_text(f"demo=={version}\ndep==2\n")
    finding = firstbad.drift(user.script(), "good.txt", "bad.txt", user.options(quick=True))
    assert [run.repeat for run in finding.runs if run.outcome == "pass"] == [""]
