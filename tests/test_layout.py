"""What import-linter cannot see."""

from pathlib import Path


def test_the_source_root_is_no_package():
    """With an __init__.py it would shadow the standard library's bisect, which `random` imports."""
    assert not (Path(__file__).parent.parent / "bisect" / "__init__.py").exists()
