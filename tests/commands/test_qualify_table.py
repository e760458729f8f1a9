"""The project's own [tool.firstbad.qualify] table."""

import pytest

import firstbad
from firstbad import InputError
from firstbad.commands.qualify.finding import Entry
from firstbad.commands.qualify.suite import KnownFailure
from qualifications import kinds, qualify
from users import GOOD

PROJECT = """
[tool.firstbad.qualify]
paths = ["suite"]
package = "Demo"
baseline = "previous"
candidate = "latest"
axes = { dep = ["1.0", "absent"], env.MODE = ["a", "b"] }
known = [{ repro = "a.py", axes = { dep = ["1.0"], env.MODE = ["b"] }, reason = "mode b is going away" }]
"""


def test_the_matrix_and_known_failures_come_from_the_project(user, index):
    index.publish("dep", "1.0")
    index.history("demo", [GOOD, "import os\ndef work():\n    assert os.environ['MODE'] == 'a'"])
    user.script(name="suite/a.py")
    (user.folder / "pyproject.toml").write_text(PROJECT)
    finding = firstbad.qualify(options=user.options(quick=True))
    assert kinds(finding) == {
        "a.py 1.0 a": "passing",
        "a.py 1.0 b": "known",
        "a.py absent a": "passing",
        "a.py absent b": "regressions",
    }
    assert finding.known[0].reason == "mode b is going away"
    assert ["dep" in finding.runs[entry.candidate].versions for entry in finding.passing] == [True, False]
    narrowed = firstbad.qualify(options=user.options(quick=True, package="demo", axes=["dep=1.0"]))
    assert (narrowed.exit_status, len(narrowed.known), len(narrowed.passing)) == (0, 1, 1)
    with pytest.raises(InputError, match="needs PATH, --baseline, --candidate"):
        firstbad.qualify(options=user.options(package="dep"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[tool", "not valid TOML"),
        ("[tool]\nfirstbad = 1", "not a table"),
        ("[[tool.firstbad.qualify]]", "not a table"),
        ("[tool.firstbad]\npaths = []", "has no `paths`"),
        ("[tool.firstbad.qualify]\nbaselin = '1'", "did you mean `baseline`"),
        ("[tool.firstbad.qualify]\nbaseline = 2.10", "in quotes"),
        ("[tool.firstbad.qualify]\npackage = 'demo>1'", "name alone"),
        ("[tool.firstbad.qualify]\naxes.python = [3.10]", "in quotes"),
        ("[tool.firstbad.qualify]\naxes.python = []", "list of values"),
        ("[tool.firstbad.qualify]\nknown = [{ repro = 'a.py' }]", "known.reason"),
        ("[tool.firstbad.qualify]\nknown = [{ repro = 'a.py', reason = ' ' }]", "known.reason"),
    ],
)
def test_a_bad_project_file(user, text, complaint):
    (user.folder / "pyproject.toml").write_text(text)
    with pytest.raises(InputError, match=complaint):
        qualify(user)


@pytest.mark.parametrize(
    ("pattern", "covers"),
    [
        *[(each, True) for each in ("suite/test_a.py", "./suite/*", "test_a.py::test_b", "test_a.py::test_b[1-x]")],
        *[(each, False) for each in ("a.py", "test_a.py::test", "test_a.py::test_b[2-x]", "other/test_a.py")],
    ],
)
def test_what_a_known_failure_covers(pattern, covers):
    assert KnownFailure(repro=pattern, reason="why").covers(Entry(repro="suite/test_a.py::test_b[1-x]")) == covers


def test_the_projects_matrix_is_for_its_own_paths(user, index):
    index.history("demo", [GOOD, GOOD])
    user.script(name="suite/a.py"), user.script(name="other/b.py")
    table = 'paths = ["suite"]\npackage = "demo"\naxes = { "env.MODE" = ["x"] }'
    (user.folder / "pyproject.toml").write_text(f"[tool.firstbad.qualify]\n{table}")
    findings = [firstbad.qualify([path], "1.0", "1.1", user.options()) for path in ("suite/a.py", "other")]
    assert [each.axes for each in findings] == [{"env.MODE": ["x"]}, {}]
