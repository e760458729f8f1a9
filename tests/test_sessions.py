"""Another project's noxfile, run by the real nox."""

import json
import os
import subprocess
import sys

import pytest

from users import BAD, GOOD

NOXFILE = """
import nox
import firstbad.sessions

firstbad.sessions.register({})

@nox.session(venv_backend="none")
def own(session):
    session.log("the project's own session")
"""
PROJECT = """
[tool.firstbad.qualify]
paths = ["suite"]
package = "demo"
baseline = "1.0"
candidate = "latest"
axes = { dep = ["absent", ">=1,<2"], env.MODE = ["a", "b"] }
"""


@pytest.fixture
def nox(user):
    (user.folder / "noxfile.py").write_text(NOXFILE.format(""))
    (user.folder / "pyproject.toml").write_text(PROJECT)

    def run(*words, cwd=user.folder):
        env = os.environ | {"UV_DEFAULT_INDEX": user.index.url, "FIRSTBAD_CACHE_DIR": str(user.cache)}
        argv = [sys.executable, "-m", "nox", *words]
        return subprocess.run(argv, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)

    return run


def listed(nox):
    return [line[2:].partition(" -> ")[0] for line in nox("-l").stdout.splitlines() if line.startswith(("- ", "* "))]


def test_listing_shows_each_cell_and_asks_no_index(nox, index):
    cells = [f"qualify-cell(dep={dep}, env.MODE={mode})" for dep in ("absent", ">=1,<2") for mode in "ab"]
    assert listed(nox) == [
        "bisect",
        "matrix",
        "diff",
        "confirm",
        "qualify",
        "drift",
        "reduce",
        "hunt",
        "triage",
        "post",
        "import",
        *cells,
        "own",
    ]
    assert index.requests == []


def test_names_commands_and_axes_can_be_chosen(nox, user):
    (user.folder / "noxfile.py").write_text(NOXFILE.format("'fb-', commands=['qualify'], axes={'python': ['3.10']}"))
    assert listed(nox) == ["fb-qualify", "fb-qualify-cell(python=3.10)", "own"]


def test_a_bad_matrix_spares_the_projects_own_sessions(nox, user):
    (user.folder / "pyproject.toml").write_text("[tool.firstbad.qualify]\naxes.python = [3.10]")
    default = nox()
    assert default.returncode == 0
    assert "the project's own session" in default.stderr
    assert "put it in quotes" in default.stderr
    assert nox("-s", "qualify").returncode == 2


def test_a_cell_runs_alone_and_its_status_comes_through(nox, user, index):
    index.publish("dep", "1.0")
    index.history("demo", [GOOD, "import os\ndef work():\n    assert os.environ['MODE'] == 'a'"])
    user.script(name="suite/a.py")
    passed = nox("-s", "qualify-cell(dep=>=1,<2, env.MODE=a)", "--", "--json")
    assert (passed.returncode, json.loads(passed.stdout)["axes"]) == (0, {"dep": ["1.0"], "env.MODE": ["a"]})
    failed = nox("-s", "qualify-cell(dep=absent, env.MODE=b)", "--", "--quick")
    assert failed.returncode == 1
    assert "1 regression" in failed.stdout


def test_typed_paths_start_from_the_users_folder(nox, user, index):
    index.history("demo", [BAD])
    script = user.script("raise SystemExit(125)", name="elsewhere/skips.py")
    done = nox("-f", "../noxfile.py", "-s", "matrix", "--", "skips.py", "--axis", "demo=1.0", cwd=script.parent)
    assert done.returncode == 3
    assert "No cell could be judged" in done.stdout
