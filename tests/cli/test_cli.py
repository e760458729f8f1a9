"""The command as it is typed: streams, exit statuses and the contract's keys."""

import inspect
import json
import os
import pty
import shlex
import subprocess
import sys

import pytest

import firstbad
from firstbad.cli.parser import build_parser
from firstbad.cli.table import COMMANDS
from firstbad.commands import finding_class
from users import BAD, GOOD, OTHER

pytestmark = pytest.mark.shared_environments

REPORT = """\
# work() melts the widget

```python
import demo

open({marker!r}, "w").close() if False else demo.work()
```

```
Traceback (most recent call last):
  File "/home/u/env/lib/python3.11/site-packages/demo/__init__.py", line 2, in work
    raise ValueError('the widget melted')
ValueError: the widget melted
```

Environment:

- Python version: 3.11.2
- demo version: 1.1
"""


def test_bisect_json_has_the_contracts_keys_and_feeds_report(user, index):
    index.history("demo", [GOOD, BAD])
    result = user.type("bisect", user.script().name, "--json", "--quick", "--results", "out")
    finding = result.json
    assert (result.status, finding["schema"], finding["command"], finding["first_bad"]) == (0, 1, "bisect", "1.1")
    keys = "package signature last_good first_bad last_bad first_fixed untested confidence cause suspects"
    assert set(keys.split()) <= set(finding)
    assert {"versions", "python", "outcome", "verdict", "signature", "seconds", "cached"} <= set(finding["runs"][0])
    assert "\x1b" not in result.stderr
    assert str(user.folder) not in json.dumps(finding)
    markdown = user.type("report", "out/repro.bisect.json", "--format", "markdown").stdout
    assert "firstbad bisect repro.py --quick" in markdown
    assert markdown == (user.folder / "out/repro.bisect.md").read_text()
    assert (
        "pip install --no-deps -- demo==1.1" in user.type("report", "out/repro.bisect.json", "--rebuild", "1.1").stdout
    )
    repeated = user.type(*shlex.split(finding["runs"][0]["repeat"])[1:], "--json").json
    assert repeated["runs"][0]["lock"] == finding["runs"][0]["lock"]


def test_run_exits_as_git_bisect_wants(user, index):
    index.history("demo", [GOOD, BAD, None, OTHER])
    script = user.script()
    assert [user.type("run", script, "--on", on).status for on in ("1.0", "1.1", "1.2")] == [0, 1, 125]
    assert user.type("run", script, "--on", "1.3", "--expect", "melted").status == 125


def test_report_can_gate_on_shards(user, index):
    index.history("demo", [GOOD, BAD])
    user.script(name="suite/a.py"), user.script("import demo", name="suite/b.py")
    words = "qualify suite --package demo --baseline 1.0 --candidate 1.1 --quick --results out --shard"
    assert [user.type(*words.split(), shard).status for shard in ("1/2", "2/2")] == [1, 0]
    shards = sorted((user.folder / "out").glob("*.json"))
    assert [user.type("report", "--check", *each).status for each in (shards, shards[1:])] == [1, 2]


def test_shell(user, index):
    index.history("demo", [GOOD])
    result = user.type(
        "shell", user.script(), "--on", "1.0", stdin="python -c 'import demo; print(demo.work())'\nexit 5\n"
    )
    assert (result.status, result.stdout) == (5, "1\n")


def test_a_terminal_gets_live_progress_and_then_the_answer(user, index):
    index.history("demo", [GOOD, BAD])
    ours, theirs = pty.openpty()
    screen = b""
    with user.start("bisect", user.script(), "--quick", stdout=theirs, stderr=theirs, env={"TERM": "xterm"}):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
            while True:
                screen += terminal.read(4096)
    assert b"\x1b[?25l" in screen
    assert screen.index(b"demo is good in 1.0") < screen.index(b"Verdict")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bisect missing.py", "There is no script at missing.py"),
        ("bisect repro.py --timeout soon", "--timeout cannot be 'soon'"),
        ("bisect repro.py --rnage 1", "unrecognized arguments"),
        ("bisect repro.py --with nothing", "the index has no package of that name"),
        ("matrix repro.py --axis python=2.7", "from 3.6 on"),
        ("drift repro.py --good 2024-13-01", "neither a file nor a date"),
        ("report repro.py", "JSON"),
    ],
)
def test_bad_input_is_status_2_with_the_cause(user, index, words, message):
    index.history("demo", [GOOD])
    user.script()
    result = user.type(*words.split())
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr


def test_help_loads_none_of_the_engine():
    code = "import sys, firstbad.cli as c; c.build_parser(); print({'pydantic', 'requests', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("name", [name for name, command in COMMANDS.items() if command.has_finding])
def test_every_flag_reaches_a_parameter_or_an_option(name):
    parameters = inspect.signature(getattr(firstbad, COMMANDS[name].function or name)).parameters
    [parsers] = [action.choices for action in build_parser()._actions if isinstance(action.choices, dict)]
    handled_by_the_cli = {"help", "json", "results", "markdown", "html", "junit", "save_ported"}
    parsed = {action.dest for action in parsers[name]._actions}
    assert parsed - {*parameters, *firstbad.Options.model_fields, *handled_by_the_cli} == set()
    assert finding_class(name)


def test_import_writes_a_repro_that_bisects_and_runs_nothing(user, index):
    index.history("demo", [GOOD, BAD, OTHER])
    marker = user.folder / "ran"
    report = REPORT.format(marker=str(marker)).replace(" if False else", ";")
    finding = user.type("import", "-", "-o", "mine.py", "--json", stdin=report).json
    assert (finding["package"], finding["versions"], finding["python"]) == ("demo", {"demo": "1.1"}, "3.11.2")
    assert (finding["script"], finding["signature"]["message"]) == ("mine.py", "the widget melted")
    assert '# bad = "1.1"\n' in (user.folder / "mine.py").read_text()
    assert (marker.exists(), index.requests) == (False, [])
    (user.folder / "report.md").write_text(REPORT.format(marker="x"))
    assert "exists, with other content" in user.type("import", "report.md", "-o", "mine.py").stderr
    bisected = user.bisect("report.md", quick=True)
    assert bisected.first_bad == "1.1"
    assert (bisected.signature.frames[0].file, bisected.signature.frames[0].line) == ("<repro>", 6)


def test_import_without_a_script_gives_the_rest(user):
    (user.folder / "report.md").write_text("# demo crashes\n\n" + REPORT[REPORT.index("```\nTraceback") :])
    finding = user.type("import", "report.md", "--json").json
    assert (finding["script"], finding["package"], finding["signature"]["type"]) == (None, "demo", "ValueError")
    assert finding["missing"]
    assert user.type("bisect", "report.md").status == 2
