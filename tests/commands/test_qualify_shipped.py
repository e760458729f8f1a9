"""Qualifying with the examples that a wheel ships."""

import shlex

import pytest

from firstbad.model.errors import InputError
from qualifications import kinds, qualify
from users import BAD, GOOD


def example(code):
    return f"import demo, os, sys\nif __name__ == '__main__':\n    {code}\n"


SHARED = {
    "demo/examples/helper.py": "raise SystemExit('not an example')",
    "demo/examples/calls.py": example("demo.work()"),
}
OLD = SHARED | {
    "demo/__init__.py": GOOD,
    "demo/examples/moves.py": example("demo.old_name = 1"),
    "demo/examples/goes.py": example("pass"),
}
NEW = SHARED | {
    "demo/__init__.py": BAD,
    "demo/examples/deep/moves.py": example("pass"),
    "demo/examples/comes.py": example("pass"),
}
PROFILE = """
name = "demo"
[examples]
folders = ["demo/examples"]
requires = ["demo"]
variable = "ENGINE"
cut = "two steps"
launcher = "sys.argv += ['--steps=2']; runpy.run_path(EXAMPLE, run_name='__main__')"
frameworks = { steam = { add = [] }, wind = { add = ["sail"], matches = "wind" } }
rules = [{ matches = "download", skip = "it downloads its data" }]
"""


def test_each_build_runs_its_own_examples_and_a_moved_one_is_followed(user, index):
    index.publish("demo", "1.0", files=OLD)
    index.publish("demo", "1.1", files=NEW, day=3)
    finding = qualify(user, "shipped:demo/examples")
    assert {name.removeprefix("shipped:demo/examples/"): kind for name, kind in kinds(finding).items()} == {
        "calls.py": "regressions",
        "comes.py": "new_tests",
        "goes.py": "untested",
        "moves.py": "passing",
    }
    assert finding.untested[0].reason == "on demo 1.1: it does not ship the example"
    assert "The example demo/examples/moves.py has moved to demo/examples/deep/moves.py." in finding.notes
    for path, words in [
        ("shipped:", "does not know where"),
        ("shipped:demo/x", "no example"),
        ("shipped:..", "not a path"),
    ]:
        with pytest.raises(InputError, match=words):
            qualify(user, path)


@pytest.mark.long
def test_a_profile_cuts_the_examples_and_gives_each_its_frameworks(user, index):
    files = {
        "demo/examples/plain.py": example("assert sys.argv[1:] == ['--steps=2']"),
        "demo/examples/both.py": example("os.environ['ENGINE'] == 'wind' and __import__('sail') and demo.work()"),
        "demo/examples/data.py": example("download()"),
    }
    index.history("sail", [""])
    index.publish("demo", "1.0", files=files | {"demo/__init__.py": GOOD})
    index.publish("demo", "1.1", files=files | {"demo/__init__.py": BAD}, day=3)
    (user.folder / "demo.toml").write_text(PROFILE)
    finding = qualify(user, "shipped:", profile=[user.folder / "demo.toml"], axes=["env.ENGINE=steam,wind"])
    assert {name.removeprefix("shipped:demo/examples/"): kind for name, kind in kinds(finding).items()} == {
        "both.py wind": "regressions",
        "both.py steam": "passing",
        "plain.py steam": "passing",
        "data.py": "untested",
    }
    assert [each.new for each in finding.rewrites] == ["two steps"]
    run = finding.runs[finding.regressions[0].candidate]
    again = user.type(*shlex.split(run.repeat)[1:], "--json").json["runs"][0]
    assert (again["lock"], again["signature"]["message"]) == (run.lock, run.signature.message)
