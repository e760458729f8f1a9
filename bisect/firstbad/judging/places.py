"""Decides whether two failures were raised in the same place, which may move a few frames between releases."""

import re

from firstbad.model.outcome import SCRIPT, Frame, Signature

_NEARBY_FRAMES = 3
_ONLY_RAISES = re.compile(r"_?(reraise|raise_|raise_from\w*|raise_with_traceback)")
_FAKE_FILES = ("<unknown>", "<template>")  # a template engine puts such a frame in place of the real ones


def is_in_script(signature: Signature) -> bool:
    return bool(signature.frames) and signature.frames[-1].file == SCRIPT


def is_unknown(signature: Signature) -> bool:
    """Whether the signature does not say where it was raised, as when a bug report quotes only the message."""
    return not signature.frames or signature.frames[-1].file in _FAKE_FILES


def same_function(one: Signature, other: Signature) -> bool:
    """Whether both failures were raised in the same function."""
    return _last_frame_labels(one)[-1:] == _last_frame_labels(other)[-1:]


def raised_nearby(one: Signature, other: Signature) -> bool:
    """Whether either failure was raised in one of the last few functions of the other's traceback."""
    ours, theirs = _last_frame_labels(one), _last_frame_labels(other)
    if not ours or not theirs:
        return not ours and not theirs
    return ours[-1] in theirs or theirs[-1] in ours


def may_have_moved(one: Signature, other: Signature) -> bool:
    """Whether two failures could come from the same code, although their tracebacks end in different functions."""
    ours, theirs = (_script_lines(each)[-1:] for each in (one, other))
    if ours and theirs and ours != theirs:
        return False
    if any(is_unknown(each) or is_in_script(each) for each in (one, other)):
        return True  # compiled code has no frames, and TensorFlow hides its own
    # The function's name may have grown, as from `parse` to `_parse_version`.
    name, other_name = (set(re.findall(r"[^_]+", each.frames[-1].function)) for each in (one, other))
    return name < other_name or other_name < name


def reached_differently(one: Signature, other: Signature) -> bool:
    """Whether each failure came through a line of the script that the other did not.

    One extra line alone proves nothing, since a traceback may lack its outer frames.
    """
    ours, theirs = set(_script_lines(one)), set(_script_lines(other))
    return bool(ours - theirs and theirs - ours)


def _script_lines(signature: Signature) -> list[int]:
    return [frame.line for frame in signature.frames if frame.file == SCRIPT]


def _last_frame_labels(signature: Signature) -> list[str]:
    meaningful = [frame for frame in signature.frames if not _ONLY_RAISES.fullmatch(frame.function)]
    return [_frame_label(frame) for frame in meaningful[-_NEARBY_FRAMES:]]


def _frame_label(frame: Frame) -> str:
    """Return a label for a frame that is likely to stay the same between releases."""
    if frame.file == SCRIPT:
        return f"line {frame.line}"
    if frame.function.startswith("<"):
        return frame.file
    if frame.function in ("__init__", "__call__", "__new__"):  # nearly every class has these
        return f"{frame.function} of {frame.file.rpartition('/')[2].lstrip('_')}"
    return frame.function.lstrip("_")
