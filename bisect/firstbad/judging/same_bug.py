"""Decides whether two signatures are the same bug, which may be reworded or move a few frames between releases.

When in doubt, the answer is no. That makes a build `unknown`, which the finding shows as a gap, whereas a wrong yes
would silently blame the wrong build.
"""

import builtins
import operator

from firstbad.judging import messages, places
from firstbad.model.outcome import Signature

# For these errors, one of the quoted names identifies the bug. The sentence around it is Python's own.
_SUBJECT_POSITION = {"AttributeError": -1, "TypeError": -1, "KeyError": 0, "NameError": 0, "ImportError": 0}


def same_bug(one: Signature, other: Signature) -> bool:
    """Whether two failures are the same bug, judging by their types, messages, locations and chained exceptions."""
    if _is_same_exception(one, other):
        return not _chains_differ(one, other)
    ours, theirs = _matching_related_error(other, within=one), _matching_related_error(one, within=other)
    if ours and theirs:
        return True  # the same chain of exceptions, to which `raise ... from` was added
    return bool(ours and _is_same_problem(one, ours)) or bool(theirs and _is_same_problem(other, theirs))


class FailureGroups:
    """Numbers signatures, giving those of one bug the same number."""

    def __init__(self) -> None:
        self.signatures: list[Signature] = []

    def add(self, signature: Signature) -> int:
        """Return the number of the signature's group, starting a new group if no known failure is the same bug."""
        for number, known in enumerate(self.signatures):
            if known == signature or same_bug(known, signature):
                return number
        self.signatures.append(signature)
        return len(self.signatures) - 1


def _matching_related_error(wanted: Signature, within: Signature) -> Signature | None:
    """Return the exception in the chain of `within` that matches `wanted`, if there is one."""
    return next(
        (
            link
            for link in within.related
            if messages.distinctive_words(link.message) and _is_same_exception(wanted, link)
        ),
        None,
    )


def _is_same_problem(root: Signature, link: Signature) -> bool:
    """Whether `link`, from the exception chain of `root`, was raised from it or is quoted by it.

    Otherwise, an error that was raised while handling another is a separate bug.
    """
    return link.is_consequence or _quotes_message(root, link)


def _quotes_message(root: Signature, link: Signature) -> bool:
    return bool(link.message) and link.message.strip("'\"") in root.message


def _chains_differ(one: Signature, other: Signature) -> bool:
    """Whether two similar errors have different exceptions in their chains, and so are different bugs.

    One `except` clause may raise the same message for any error, and an error with no message says little alone.
    """
    ours, theirs = _relevant_related_errors(one), _relevant_related_errors(other)
    says_the_same = messages.is_rewording if one.message else operator.eq
    agree = (_error_type(a) == _error_type(b) and says_the_same(a.message, b.message) for a in ours for b in theirs)
    return bool(ours and theirs) and not any(agree)


def _relevant_related_errors(signature: Signature) -> list[Signature]:
    """Return the chained exceptions that help to identify a failure, without unrelated ones such as a cache miss."""
    if not signature.message:
        return [link for link in signature.related if link.is_consequence]
    handled = [link for link in signature.related if not link.is_consequence]
    is_response = handled and (_quotes_message(signature, handled[0]) or _is_raised_in_handler(signature, handled[0]))
    return handled if is_response else []


def _is_raised_in_handler(signature: Signature, handled: Signature) -> bool:
    """Whether the failure was raised in the function that caught `handled`, which is the first frame of `handled`."""
    if not signature.frames or not handled.frames:
        return False
    caught, raised = handled.frames[0], signature.frames[-1]
    return (caught.file, caught.function) == (raised.file, raised.function)


def _is_same_exception(one: Signature, other: Signature) -> bool:
    """Whether two exceptions match by type, message and location, ignoring the exceptions chained to them."""
    ours, theirs = one.message, other.message
    if _subjects_differ(one, other) or messages.is_about_other_names(ours, theirs):
        return False
    if _error_type(one) != _error_type(other):
        return _only_class_changed(one, other)
    if one.type == "Signal":
        return ours == theirs
    if one.type == "SystemExit":
        return ours == theirs and not places.reached_differently(one, other)
    if one.type == "Timeout":
        return True
    is_named = one.type == "AttributeError" and messages.quoted_names(ours) and messages.quoted_names(theirs)
    if is_named and places.raised_nearby(one, other):
        return True  # the same attribute, on a class that may have been renamed
    if places.is_in_script(one) and places.is_in_script(other):
        return _is_same_script_check(one, other)
    if places.same_function(one, other):
        return messages.is_rewording(ours, theirs)
    if messages.differs_in_one_word(ours, theirs):
        return False  # two different functions that use the same message template
    if places.raised_nearby(one, other):
        return messages.is_rewording(ours, theirs)
    return (
        bool(messages.distinctive_words(ours))
        and messages.is_nearly_equal(ours, theirs)
        and places.may_have_moved(one, other)
    )


def _only_class_changed(one: Signature, other: Signature) -> bool:
    """Whether a built-in exception was replaced by a custom one, as when a parser's ValueError becomes ParserError."""
    if (
        hasattr(builtins, one.type) == hasattr(builtins, other.type)
        or places.is_unknown(one)
        or places.is_in_script(one)
    ):
        return False
    has_enough_words = min(len(messages.distinctive_words(each.message)) for each in (one, other)) > 1
    return has_enough_words and places.same_function(one, other) and messages.is_rewording(one.message, other.message)


def _is_same_script_check(one: Signature, other: Signature) -> bool:
    """Whether two failures that the script raised itself come from the same check. A helper's line may serve many."""
    if one.frames[-1].line != other.frames[-1].line:
        return False
    if places.reached_differently(one, other):
        return bool(one.message) and one.message == other.message
    return one.type == "AssertionError" or messages.is_rewording(one.message, other.message)


def _error_type(signature: Signature) -> str:
    return "ImportError" if signature.type == "ModuleNotFoundError" else signature.type.lstrip("_")


def _subjects_differ(one: Signature, other: Signature) -> bool:
    """Whether two errors such as AttributeError or KeyError are about different names."""
    position = _SUBJECT_POSITION.get(_error_type(one))
    ours, theirs = messages.quoted_names(one.message), messages.quoted_names(other.message)
    if position is None or not ours or not theirs:
        return False
    return ours[position] not in theirs and theirs[position] not in ours
