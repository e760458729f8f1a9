"""Trouble with the machine or the index is status 4 in every command."""

import signal
from pathlib import Path

import pytest

import firstbad
from firstbad.cli import main
from indexes import Reply
from users import BAD, GOOD, report_of

BUILDS = "--package demo --baseline 1.0 --candidate 1.1"
COMMANDS = [
    "bisect repro.py",
    "bisect bug.md",
    "run repro.py --on 1.1",
    "shell repro.py --on 1.1 -c true",
    "matrix repro.py --axis demo=1.0,1.1",
    "diff repro.py 1.0 1.1",
    "confirm repro.py --bad 1.1 --on 1.0",
    f"qualify repro.py {BUILDS}",
    "drift repro.py --good 2024-03-02",
    "reduce repro.py",
    f"hunt {BUILDS} --space space.toml",
    "triage bug.md",
    "import partial.md",
    "triage partial.md",
    "admit --event event.json -o issues --package demo",
    "doctor",
]


@pytest.fixture(autouse=True)
def _inputs(user, index, outside, monkeypatch):
    index.history("demo", [GOOD, BAD])
    user.script()
    Path("bug.md").write_text(report_of())
    Path("partial.md").write_text(report_of(code="work()"))  # its import is looked up in the package's files
    Path("event.json").write_text('{"repository": {"full_name": "acme/demo"}}')
    Path("space.toml").write_text(
        'template = "import demo\\n$call"\n[factors.call]\nvalues = [{ name = "work", code.call = "demo.work()" }]'
    )
    variables = {"UV_DEFAULT_INDEX": index.url, "FIRSTBAD_CACHE_DIR": str(user.cache), "UV_HTTP_RETRIES": "0"}
    for name, value in (variables | {"GITHUB_API_URL": outside.base, "GITHUB_TOKEN": "not-a-token"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("firstbad.installers.tools._PAUSE", 0)


def fail(index, part=""):
    index.fault = lambda path, reply: Reply(503) if part in path else reply


@pytest.mark.parametrize("line", COMMANDS)
def test_an_index_that_is_down(index, capsys, line):
    fail(index)
    assert main(line.split()) == 4
    assert "503" in "".join(capsys.readouterr())


@pytest.mark.parametrize("line", [each for each in COMMANDS if not each.startswith(("admit", "doctor"))])
def test_an_index_that_fails_midway(index, capsys, line):
    fail(index, "demo-1.1")
    assert main(line.split()) == 4
    assert "503" in "".join(capsys.readouterr())


def test_a_triage_delivers_the_answers_that_it_found(user, index):
    index.history("other", [GOOD, BAD])
    Path("other.md").write_text(report_of().replace("demo", "other"))
    fail(index, "other")
    finding = firstbad.triage(["other.md", "bug.md"], user.options(quick=True))
    assert (finding.exit_status, [each.status for each in finding.issues]) == (4, ["inconclusive", "regression"])
    assert ("503" in finding.issues[0].trouble, finding.issues[1].trouble) == (True, None)


def test_trouble_after_a_reports_first_status(user, index):
    fail(index, "demo-1.0")
    finding = firstbad.triage(["bug.md"], user.options(quick=True))
    assert (finding.exit_status, finding.issues[0].status) == (4, "still-broken")
    assert "503" in finding.issues[0].trouble


def test_a_python_that_cannot_be_fetched_is_trouble_if_it_costs_the_answer(user, index, outside, monkeypatch):
    outside.fault = lambda path, reply: Reply(403)
    monkeypatch.setenv("FIRSTBAD_CONDA_CHANNEL", f"{outside.base}/channel")
    index.history("legacy", [BAD, BAD], requires_python="==3.7.*")
    Path("bug.md").write_text(report_of().replace("demo", "legacy"))
    finding = firstbad.triage(["bug.md"], user.options(package="legacy", quick=True))
    assert (finding.exit_status, "Cannot fetch Python" in finding.issues[0].trouble) == (4, True)
    assert firstbad.bisect("bug.md", user.options(package="legacy", quick=True)).exit_status == 4
