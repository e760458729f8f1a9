"""Whether two failures were raised in one place, which may move a few frames between releases."""

import re

from firstbad.model.outcome import SCRIPT, Frame, Signature

_NEAR = 3
_ONLY_RAISES = re.compile(r"_?(reraise|raise_|raise_from\w*|raise_with_traceback)")
_MADE_UP = ("<unknown>", "<template>")  # a template engine puts such a frame in place of the real ones


def is_in_script(signature: Signature) -> bool:
    return bool(signature.frames) and signature.frames[-1].file == SCRIPT


def is_unknown(signature: Signature) -> bool:
    """As for a report that gives the message alone."""
    return not signature.frames or signature.frames[-1].file in _MADE_UP


def same_function(one: Signature, other: Signature) -> bool:
    return _last_places(one)[-1:] == _last_places(other)[-1:]


def near(one: Signature, other: Signature) -> bool:
    """Whether either was raised in one of the other's last few functions."""
    ours, theirs = _last_places(one), _last_places(other)
    if not ours or not theirs:
        return not ours and not theirs
    return ours[-1] in theirs or theirs[-1] in ours


def may_have_moved(one: Signature, other: Signature) -> bool:
    """Whether nothing speaks against one place, though the frames do not show it."""
    ours, theirs = (_script_lines(each)[-1:] for each in (one, other))
    if ours and theirs and ours != theirs:
        return False
    if any(is_unknown(each) or is_in_script(each) for each in (one, other)):
        return True  # compiled code has no frames, and TensorFlow hides its own
    # The function's name may have grown, as from `parse` to `_parse_version`.
    name, other_name = (set(re.findall(r"[^_]+", each.frames[-1].function)) for each in (one, other))
    return name < other_name or other_name < name


def reached_differently(one: Signature, other: Signature) -> bool:
    """Whether each came through a line of the script that the other did not. A traceback may lack its outer frames."""
    ours, theirs = set(_script_lines(one)), set(_script_lines(other))
    return bool(ours - theirs and theirs - ours)


def _script_lines(signature: Signature) -> list[int]:
    return [frame.line for frame in signature.frames if frame.file == SCRIPT]


def _last_places(signature: Signature) -> list[str]:
    telling = [frame for frame in signature.frames if not _ONLY_RAISES.fullmatch(frame.function)]
    return [_place(frame) for frame in telling[-_NEAR:]]


def _place(frame: Frame) -> str:
    if frame.file == SCRIPT:
        return f"line {frame.line}"
    if frame.function.startswith("<"):
        return frame.file
    if frame.function in ("__init__", "__call__", "__new__"):  # nearly every class has these
        return f"{frame.function} of {frame.file.rpartition('/')[2].lstrip('_')}"
    return frame.function.lstrip("_")
