"""Whether two signatures are one bug, which may be reworded or move a few frames between releases.

Where in doubt the answer is no. That makes a build `unknown`, which the finding shows as a gap, whereas a
wrong yes moves an edge and shows nothing.
"""

import builtins
import operator

from firstbad.judging import messages, places
from firstbad.model.outcome import Signature

# For these, the quoted name is the error; the sentence around it is the interpreter's.
_SUBJECT = {"AttributeError": -1, "TypeError": -1, "KeyError": 0, "NameError": 0, "ImportError": 0}


def same_bug(one: Signature, other: Signature) -> bool:
    if _alike(one, other):
        return not _chains_differ(one, other)
    ours, theirs = _link_like(other, within=one), _link_like(one, within=other)
    if ours and theirs:
        return True  # one chain, to which `raise ... from` was added
    return bool(ours and _stands_for(one, ours)) or bool(theirs and _stands_for(other, theirs))


class FailureGroups:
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
    return next((link for link in within.related if messages.words(link.message) and _alike(wanted, link)), None)


def _stands_for(root: Signature, link: Signature) -> bool:
    """An error raised while handling another is a bug of its own, unless it passes that one on."""
    return link.is_consequence or _quotes(root, link)


def _quotes(root: Signature, link: Signature) -> bool:
    return bool(link.message) and link.message.strip("'\"") in root.message


def _chains_differ(one: Signature, other: Signature) -> bool:
    """One `except` may answer any error with the same words, and an error with no words says little by itself."""
    ours, theirs = _telling_links(one), _telling_links(other)
    says_the_same = messages.is_rewording if one.message else operator.eq
    agree = (_kind(a) == _kind(b) and says_the_same(a.message, b.message) for a in ours for b in theirs)
    return bool(ours and theirs) and not any(agree)


def _telling_links(signature: Signature) -> list[Signature]:
    """Not those that were handled far away, such as a miss in a cache."""
    if not signature.message:
        return [link for link in signature.related if link.is_consequence]
    handled = [link for link in signature.related if not link.is_consequence]
    is_answer = handled and (_quotes(signature, handled[0]) or _is_raised_in_handler(signature, handled[0]))
    return handled if is_answer else []


def _is_raised_in_handler(signature: Signature, handled: Signature) -> bool:
    """A handled error's frames begin where it was caught."""
    if not signature.frames or not handled.frames:
        return False
    caught, raised = handled.frames[0], signature.frames[-1]
    return (caught.file, caught.function) == (raised.file, raised.function)


def _alike(one: Signature, other: Signature) -> bool:
    ours, theirs = one.message, other.message
    if _subjects_differ(one, other) or messages.is_about_other_names(ours, theirs):
        return False
    if _kind(one) != _kind(other):
        return _got_its_own_class(one, other)
    if one.type == "Signal":
        return ours == theirs
    if one.type == "SystemExit":
        return ours == theirs and not places.reached_differently(one, other)
    if one.type == "Timeout":
        return True
    is_named = one.type == "AttributeError" and messages.quoted_names(ours) and messages.quoted_names(theirs)
    if is_named and places.near(one, other):
        return True  # the same attribute, on a class that may have been renamed
    if places.is_in_script(one) and places.is_in_script(other):
        return _same_check(one, other)
    if places.same_function(one, other):
        return messages.is_rewording(ours, theirs)
    if messages.differs_in_one_word(ours, theirs):
        return False  # two functions that fill in one sentence
    if places.near(one, other):
        return messages.is_rewording(ours, theirs)
    return bool(messages.words(ours)) and messages.is_nearly_equal(ours, theirs) and places.may_have_moved(one, other)


def _got_its_own_class(one: Signature, other: Signature) -> bool:
    """As when a parser's ValueError becomes its ParserError."""
    if (
        hasattr(builtins, one.type) == hasattr(builtins, other.type)
        or places.is_unknown(one)
        or places.is_in_script(one)
    ):
        return False
    is_telling = min(len(messages.words(each.message)) for each in (one, other)) > 1
    return is_telling and places.same_function(one, other) and messages.is_rewording(one.message, other.message)


def _same_check(one: Signature, other: Signature) -> bool:
    """For two that the script raised itself. One line in a helper may serve many checks."""
    if one.frames[-1].line != other.frames[-1].line:
        return False
    if places.reached_differently(one, other):
        return bool(one.message) and one.message == other.message
    return one.type == "AssertionError" or messages.is_rewording(one.message, other.message)


def _kind(signature: Signature) -> str:
    return "ImportError" if signature.type == "ModuleNotFoundError" else signature.type.lstrip("_")


def _subjects_differ(one: Signature, other: Signature) -> bool:
    position = _SUBJECT.get(_kind(one))
    ours, theirs = messages.quoted_names(one.message), messages.quoted_names(other.message)
    if position is None or not ours or not theirs:
        return False
    return ours[position] not in theirs and theirs[position] not in ours
