"""The workflows in the docs can run, and the action's steps stop when they should."""

import os
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"


def test_every_workflow_in_the_docs_passes_actionlint(tmp_path):
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    blocks = [block for page in DOCS.glob("*.md") for block in re.findall(r"(?s)```yaml\n(.*?)```", page.read_text())]
    examples = {f"example{number}.yml": block for number, block in enumerate(blocks) if "runs-on" in block}
    assert examples
    # In a repository, actionlint also checks a call from one workflow to another.
    folder = tmp_path / ".github" / "workflows"
    folder.mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    for name, text in (examples | {path.name: path.read_text() for path in DOCS.glob("*.yml")}).items():
        (folder / name).write_text(text)
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_schedule_has_a_workflow_of_its_own():
    """GitHub disables a whole workflow that has a schedule after 60 idle days."""
    triggers = {
        path.name: re.findall(r"(?m)^  (\w+):", re.search(r"(?ms)^on:\n.*?\n\n", path.read_text())[0])
        for path in DOCS.glob("*.yml")
    }
    assert triggers == {
        "firstbad.yml": ["issues", "issue_comment", "workflow_call"],
        "firstbad-schedule.yml": ["schedule"],
    }


def run_step(step, folder, status=0, sudo="true"):
    """Run a step of the action as the runner would, with stand-ins for sudo and for a firstbad that exits `status`."""
    pattern = rf"(?s)if: inputs\.step == '{step}'.*?run: \|\n(.*?)(?:\n\n|\Z)"
    script = textwrap.dedent(re.search(pattern, (ROOT / "action.yml").read_text())[1])
    command = folder / "firstbad" / "bin" / "firstbad"
    command.parent.mkdir(parents=True)
    command.write_text(f"#!/bin/sh\ntouch '{folder}/ran'\nexit {status}\n")
    command.chmod(0o755)
    argv = ["bash", "-e", "-o", "pipefail", "-c", f"sudo() {{ {sudo}; }}\n{script}"]
    done = subprocess.run(argv, env={"PATH": os.defpath, "RUNNER_TEMP": str(folder)}, capture_output=True)
    return done.returncode, (folder / "ran").exists()


def test_a_failed_apt_get_update_stops_the_step(tmp_path):
    assert run_step("triage", tmp_path, sudo="[[ $2 != update ]]") == (1, False)


@pytest.mark.parametrize(("status", "of_the_step"), [(0, 0), (3, 0), (2, 2), (4, 4)])
def test_trouble_fails_the_triage_step(tmp_path, status, of_the_step):
    assert run_step("triage", tmp_path, status) == (of_the_step, True)


def test_nothing_is_posted_without_a_finding(tmp_path):
    assert run_step("post", tmp_path) == (0, False)
