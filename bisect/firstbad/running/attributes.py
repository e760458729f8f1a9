"""Tells an object that lost an attribute from a build that never had it."""

import re
from collections.abc import Iterable
from pathlib import Path

from firstbad.model.signature import SCRIPT, Signature


def is_defined_in(failure: Signature | None, sources: Iterable[Path]) -> bool:
    """Whether the attribute that the script missed on an object is one that these files define."""
    if not failure or not failure.frames or failure.frames[-1].file != SCRIPT:
        return False
    missing = re.match(r"'(?!NoneType)\w+' object has no attribute '(\w+)'", failure.message)
    if not missing:
        return False
    definition = re.compile(rf"\bdef {missing[1]}\(|\bself\.{missing[1]}(?::[^=\n]+)? ?=[^=]".encode())
    return any(definition.search(path.read_bytes()) for path in sources if path.is_file())
