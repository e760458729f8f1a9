"""Where within a framework a bug arises."""

import shlex

import pytest

from users import BAD, GOOD, report_of

pytestmark = pytest.mark.shared_environments

COMPILER = '''
[compiler]
module = "demo"
matches = 'demo\\.work'
variable = "DEMO_STAGE"
stages = { parse = "the parser", lower = "lowering", emit = "the emitter" }
code = """
import os, demo
demo.LAST = os.environ["DEMO_STAGE"]
"""
'''


@pytest.mark.long
def test_the_first_stage_of_the_compiler_that_shows_the_bug_is_named(user, index):
    melts = "LAST = 'emit'\ndef work():\n    if LAST != 'parse':\n        raise ValueError('the widget melted')\n"
    index.history("demo", [melts, GOOD])
    (user.folder / "demo.toml").write_text(COMPILER)
    finding = user.bisect(profile=[user.folder / "demo.toml"])
    assert (finding.first_fixed, finding.compiler_stage) == ("1.1", "lowering")
    staged = [run for run in finding.runs if "DEMO_STAGE" in run.env]
    assert [(run.env["DEMO_STAGE"], run.verdict) for run in staged] == [("parse", "good"), ("lower", "bad")]
    assert user.type(*shlex.split(staged[0].repeat)[1:]).status == 0


def test_an_error_in_a_package_that_the_framework_brings_along_is_said_to_be_there(user, index):
    index.publish("layers", "1.0", BAD)
    index.publish("demo", "1.0", "from layers import work", requires=["layers"])
    index.publish("demo", "1.1", GOOD, day=1)
    (user.folder / "layers.toml").write_text("runs-on = 'demo'\nimports = { layers = 'layers' }")
    finding = user.bisect(quick=True, profile=[user.folder / "layers.toml"])
    assert any(note.startswith("The error is raised in layers 1.0") for note in finding.notes)


def test_a_bisection_that_cannot_get_anywhere_stops_at_once(user, index):
    index.history("demo", [GOOD, BAD, GOOD])
    report = user.folder / "report.md"
    report.write_text(report_of().replace("It melts", "[Windows] It melts"))
    finding = user.bisect(report, package="demo")
    assert (finding.exit_status, finding.runs, finding.summary[:18]) == (3, [], "Cannot be run here")
    report.write_text(report_of("import demo\nopen('mine.csv')\ndemo.work()"))
    assert [run.build for run in user.bisect(report, package="demo").runs] == ["1.1"]
