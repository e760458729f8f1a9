"""Takes an error out of the text that a framework wraps around it, as Keras does with a layer's name and stack."""

import re
from collections.abc import Sequence

from firstbad.judging.noise import plain
from firstbad.judging.tracebacks import Raised
from firstbad.model.signature import Frame

# Either `File "x.py", line 3, in call  *` or `x.py:3 call  *`.
_QUOTED_FRAME = re.compile(r'(?m)^ +(?:File "?)?([^"\n]+?\.py)(?:"?, line |:)(\d{1,9})(?:,? in)? (\S+)')
_BLANK_LINE = re.compile(r"(?m)^[ \t]+$")
_DEEPEST = 50  # layers within layers


def without_preambles(raised: Raised, preambles: Sequence[str]) -> Raised:
    """A preamble's frames continue the traceback, and its group `type` is the type of the error behind it."""
    for _ in range(_DEEPEST):
        message = _BLANK_LINE.sub("", plain(raised.message)).lstrip()
        found = next(filter(None, (re.match(pattern, message) for pattern in preambles)), None)
        if not found:
            break
        quoted = _QUOTED_FRAME.findall(found[0])
        frames = [Frame(file=file, line=int(line), function=function) for file, line, function in quoted]
        behind = {
            "type": found.groupdict().get("type") or raised.type,
            "message": message[found.end() :],
            "frames": [*raised.frames, *frames],
        }
        raised = raised.model_copy(update=behind)
    return raised
