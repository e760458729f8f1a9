"""The workflows in the docs can run."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

DOCS = Path(__file__).parent.parent / "docs"


def test_every_workflow_in_the_docs_passes_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not installed")
    blocks = [block for page in DOCS.glob("*.md") for block in re.findall(r"(?s)```yaml\n(.*?)```", page.read_text())]
    workflows = [block for block in blocks if "runs-on" in block]
    assert workflows
    for workflow in [*workflows, (DOCS / "firstbad.yml").read_text()]:
        done = subprocess.run(["actionlint", "-"], input=workflow, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
