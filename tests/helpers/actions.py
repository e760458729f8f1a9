"""Runs the shell of action.yml as GitHub's runner would."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

ACTION = Path(__file__).parents[2] / "action.yml"


def run_action_step(step, workspace, temporary, sudo="true", **variables):
    """Run every part of the action that is meant for `step`, apart from the installation. `sudo` stands in for sudo."""
    parts = re.findall(rf"(?s)if: [^\n]*inputs\.step == '{step}'.*?run: \|\n(.*?)(?:\n\n|\Z)", ACTION.read_text())
    script = "\n".join([f"sudo() {{ {sudo}; }}", *map(textwrap.dedent, parts)])
    runner = {"RUNNER_TEMP": str(temporary), "GITHUB_STEP_SUMMARY": str(temporary / "summary.md")}
    env = {"PATH": os.defpath, "GITHUB_EVENT_NAME": "pull_request", "TIME_LIMIT": "1500"} | variables | runner
    argv = ["bash", "-e", "-o", "pipefail", "-c", script]
    return subprocess.run(argv, cwd=workspace, env=env, capture_output=True, text=True)
