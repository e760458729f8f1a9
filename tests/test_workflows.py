"""The workflows in the docs can run, and the action's steps stop when they should."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from actions import run_action_step
from repositories import Repo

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
        "firstbad-check.yml": ["pull_request"],
    }


def run_step(step, folder, status=0, sudo="true", **variables):
    """Run a step of the action as the runner would, with stand-ins for sudo and for a firstbad that exits `status`."""
    command = folder / "firstbad" / "bin" / "firstbad"
    command.parent.mkdir(parents=True)
    command.write_text(f"#!/bin/sh\nprintf '%s\\n' \"$@\" >'{folder}/ran'\necho '# error' >&2\nexit {status}\n")
    command.chmod(0o755)
    return run_action_step(step, folder, folder, sudo, **variables).returncode, (folder / "ran").exists()


@pytest.mark.parametrize("step", ["triage", "check"])
def test_a_failed_apt_get_update_stops_the_step(tmp_path, step):
    assert run_step(step, tmp_path, sudo="[[ $2 != update ]]") == (1, False)


@pytest.mark.parametrize("status", [0, 1, 2, 3])
def test_the_check_is_green_only_on_a_pass_and_says_why_it_did_not_finish(tmp_path, status):
    assert run_step("check", tmp_path, status) == (status, True)
    assert (tmp_path / "summary.md").read_text() == "The check did not finish:\n\n    # error\n"


def test_the_inputs_of_the_check_stay_text(tmp_path):
    run_step("check", tmp_path, PATHS="my tests/*\n--network\n", REQUIREMENTS="a>=1; $(touch x)\n")
    assert (tmp_path / "ran").read_text().splitlines()[-4:] == [
        "--with=a>=1; $(touch x)",
        "--",
        "my tests/*",
        "--network",
    ]


def test_the_check_refuses_an_event_that_has_secrets(tmp_path):
    assert run_step("check", tmp_path, GITHUB_EVENT_NAME="pull_request_target") == (2, False)


def test_the_check_refuses_a_checkout_that_holds_a_token(tmp_path):
    repo = Repo(tmp_path / "checkout")
    repo.git("config", "http.https://github.com/.extraheader", "AUTHORIZATION: basic made-up")
    assert run_step("check", repo.path) == (2, False)


def test_the_workflow_of_the_check_has_no_permission_token_or_secret():
    workflow = re.sub(r"#.*", "", (DOCS / "firstbad-check.yml").read_text())
    assert re.findall(r"permissions:.*|token|secrets", workflow) == ["permissions: {}"]


@pytest.mark.parametrize(("status", "of_the_step"), [(0, 0), (3, 0), (2, 2), (4, 4)])
def test_trouble_fails_the_triage_step(tmp_path, status, of_the_step):
    assert run_step("triage", tmp_path, status) == (of_the_step, True)


def test_nothing_is_posted_without_a_finding(tmp_path):
    assert run_step("post", tmp_path) == (0, False)
