"""Whether two signatures are one bug, which may be reworded or move a few frames between releases.

Where in doubt the answer is no. That makes a build `unknown`, which the finding shows as a gap, whereas a
wrong yes moves an edge and shows nothing.
"""

import re

from firstbad.model.signature import SCRIPT, Frame, Signature

# Words that any error might use say nothing about which error it is.
_COMMON = frozenset(
    """an are argument at attribute be been by call callable can cannot could did do does error exception
    expected failed for found from got had has have in index instead into is it list module must name named
    no nonetype not object of on or out range should than that the this to tuple type unable value was were
    when while with""".split()  # noqa: SIM905
)
# For these, the quoted name is the error; the sentence around it is the interpreter's.
_SUBJECT = {"AttributeError": -1, "TypeError": -1, "KeyError": 0, "NameError": 0, "ImportError": 0}
_BACKTICKED = re.compile(r"`[A-Za-z_][^`]*`")
_DEPRECATED = re.compile(r"(\w+)(?:\([^()]*\))?\W* (?:has been|is) deprecated")
_NEAR = 3


def same_bug(one: Signature, other: Signature) -> bool:
    if _alike(one, other):
        return not _handle_different_errors(one, other)
    ours, theirs = _link_like(other, within=one), _link_like(one, within=other)
    if ours and theirs:
        return True  # one chain, to which `raise ... from` was added
    return bool(ours and _stands_for(one, ours)) or bool(theirs and _stands_for(other, theirs))


class Groups:
    """Numbers signatures, giving those of one bug the same number."""

    def __init__(self) -> None:
        self.signatures: list[Signature] = []

    def add(self, signature: Signature) -> int:
        for number, known in enumerate(self.signatures):
            if known == signature or same_bug(known, signature):
                return number
        self.signatures.append(signature)
        return len(self.signatures) - 1


def _link_like(wanted: Signature, within: Signature) -> Signature | None:
    return next((link for link in within.related if _words(link.message) and _alike(wanted, link)), None)


def _stands_for(root: Signature, link: Signature) -> bool:
    """An error raised while handling another is a bug of its own, unless it passes that one on."""
    return link.is_consequence or link.message.strip("'\"") in root.message


def _handle_different_errors(one: Signature, other: Signature) -> bool:
    """One `except` may answer any error with the same words."""
    ours, theirs = _handled(one), _handled(other)
    return bool(ours and theirs and not _alike(ours, theirs))


def _handled(signature: Signature) -> Signature | None:
    """The error in whose `except` block this one was raised. A handled error's frames begin where it was caught."""
    link = next((each for each in signature.related if not each.is_consequence), None)
    if not link or not link.frames or not signature.frames:
        return None
    caught, raised = link.frames[0], signature.frames[-1]
    return link if (caught.file, caught.function) == (raised.file, raised.function) else None


def _alike(one: Signature, other: Signature) -> bool:
    if _kind(one) != _kind(other) or _subjects_differ(one, other) or _code_names_differ(one, other):
        return False
    if one.type == "Signal":
        return one.message == other.message
    if one.type == "SystemExit":
        return one.message == other.message and not _reached_differently(one, other)
    if one.type == "Timeout":
        return True
    if _raised_by_script(one) and _raised_by_script(other):
        return _same_check(one, other)
    if one.type == "AttributeError" and _near(one, other) and _quoted(one) and _quoted(other):
        return True  # the same attribute, on a class that may have been renamed
    ours, theirs = _words(one.message), _words(other.message)
    if not ours or not theirs:
        return _numberless(one.message) == _numberless(other.message) and _near(one, other)
    if 2 * len(ours & theirs) / (len(ours) + len(theirs)) >= 0.8:
        return _near(one, other) or (_was_renamed(one, other) and not _reached_differently(one, other))
    return _near(one, other) and _overlap(one, other) > 0.5


def _same_check(one: Signature, other: Signature) -> bool:
    """For two that the script raised itself. One line in a helper may serve many checks."""
    if one.frames[-1].line != other.frames[-1].line:
        return False
    if _reached_differently(one, other):
        return bool(one.message) and one.message == other.message
    return one.type == "AssertionError" or _overlap(one, other) > 0.5


def _reached_differently(one: Signature, other: Signature) -> bool:
    """Whether each came through a line of the script that the other did not. A traceback may lack its outer frames."""
    ours, theirs = ({frame.line for frame in each.frames if frame.file == SCRIPT} for each in (one, other))
    return bool(ours - theirs and theirs - ours)


def _kind(signature: Signature) -> str:
    return "ImportError" if signature.type == "ModuleNotFoundError" else signature.type


def _subjects_differ(one: Signature, other: Signature) -> bool:
    position = _SUBJECT.get(_kind(one))
    names = [_quoted(one), _quoted(other)]
    if position is None or not all(names):
        return False
    return names[0][position] not in names[1] and names[1][position] not in names[0]


def _code_names_differ(one: Signature, other: Signature) -> bool:
    """Whether one sentence is said of different names, as by a helper that announces every deprecation."""
    ours, theirs = (_DEPRECATED.search(each.message) for each in (one, other))
    if ours and theirs:
        return ours[1] != theirs[1]
    same_sentence = _BACKTICKED.sub("", one.message) == _BACKTICKED.sub("", other.message)
    return same_sentence and _BACKTICKED.findall(one.message) != _BACKTICKED.findall(other.message)


def _quoted(signature: Signature) -> list[str]:
    return re.findall(r"'([A-Za-z_][\w.]*)'", signature.message)


def _raised_by_script(signature: Signature) -> bool:
    return bool(signature.frames) and signature.frames[-1].file == SCRIPT


def _near(one: Signature, other: Signature) -> bool:
    """Whether either was raised in one of the other's last few functions."""
    ours, theirs = ([_place(frame) for frame in each.frames[-_NEAR:]] for each in (one, other))
    if not ours or not theirs:
        return not ours and not theirs
    return ours[-1] in theirs or theirs[-1] in ours


def _was_renamed(one: Signature, other: Signature) -> bool:
    """Whether the name of the function that raised has only grown, as from `parse` to `_parse_version`."""
    if not one.frames or not other.frames:
        return True  # a report may give the message alone
    ours, theirs = (set(re.findall(r"[^_]+", each.frames[-1].function)) for each in (one, other))
    return ours < theirs or theirs < ours


def _place(frame: Frame) -> str:
    if frame.file == SCRIPT:
        return f"line {frame.line}"
    if frame.function.startswith("<"):
        return frame.file
    if frame.function.endswith("__"):  # every class has these
        return f"{frame.function} of {frame.file.rpartition('/')[2].lstrip('_')}"
    return frame.function.lstrip("_")


def _overlap(one: Signature, other: Signature) -> float:
    ours, theirs = _words(one.message), _words(other.message)
    if not ours or not theirs:
        return float(_numberless(one.message) == _numberless(other.message))
    return len(ours & theirs) / min(len(ours), len(theirs))


def _words(message: str) -> set[str]:
    found = re.findall(r"\b[a-z_]\w*", re.sub(r"<\w+>|n't", " ", message.lower()))
    return {word.removesuffix("s") or word for word in found if word not in _COMMON}


def _numberless(message: str) -> str:
    return re.sub(r"\d+(?:\.\d+)*", "0", message)
