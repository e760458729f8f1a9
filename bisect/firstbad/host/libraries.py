"""LD_LIBRARY_PATH, without which some interpreters do not start, such as those of actions/setup-python."""

import glob
import os
from pathlib import Path

VARIABLE = "LD_LIBRARY_PATH"


def folders() -> list[Path]:
    """Only those that hold a library, since a sandbox shows them."""
    named = os.environ.get(VARIABLE, "").split(os.pathsep)
    return [Path(each) for each in named if os.path.isabs(each) and glob.glob("lib*.so*", root_dir=each)]


def variables(needed: bool = True) -> dict[str, str]:
    return {VARIABLE: os.pathsep.join(map(str, folders()))} if needed and folders() else {}
