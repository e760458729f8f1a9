"""What import-linter cannot see."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent.parent / "bisect"
# These need no import, or only that of pathlib, which the model has for the paths among its values.
INPUT_AND_OUTPUT = {
    "open",
    "print",
    "input",
    "read_text",
    "read_bytes",
    "write_text",
    "write_bytes",
    "exists",
    "fromfile",
}


def test_the_source_root_is_no_package():
    """With an __init__.py it would shadow the standard library's bisect, which `random` imports."""
    assert not (SOURCE / "__init__.py").exists()


@pytest.mark.parametrize("layer", ["model", "judging", "search"])
def test_the_lowest_layers_touch_no_file(layer):
    trees = [ast.parse(path.read_text()) for path in (SOURCE / "firstbad" / layer).glob("*.py")]
    called = {ast.unparse(node.func) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call)}
    assert called
    assert {name for name in called if name.rpartition(".")[2] in INPUT_AND_OUTPUT} == set()
