"""Compares error messages by their words, ignoring the words that any error might use."""

import re

_COMMON = frozenset(
    """an are argument at attribute be been by call callable can cannot could did do does error exception
    expected failed for found from got had has have in index instead into invalid is it list module must name
    named no nonetype not object of on or out range should than that the this to tuple type unable valid value
    was were when while with""".split()  # noqa: SIM905
)
MISSING_NAME = re.compile(
    r"cannot import name|No module named|has no attribute|unexpected keyword argument|positional argument"
)
_BACKTICKED = re.compile(r"`[A-Za-z_][^`]*`")
_QUOTED_CODE = re.compile(r"(?<!\w)'(?=[^']*[=(])[^']{30,}'")  # what follows long quoted code is detail, and is ignored
_POSITION = re.compile(r'(?:in "[^"]*", )?line \d+,? column \d+')  # a parser adds this to every error
_IDENTIFIER = re.compile(r"\b[a-z]+_\w+")
_DEPRECATED = re.compile(r"(\w+)(?:\((?:(\w+)=)?[^()]*\))?\W* (?:has been|is) deprecated")


def distinctive_words(message: str) -> set[str]:
    """Return the distinctive words of a message, in the singular."""
    return {word.removesuffix("s") for word in _all_words(message) - _COMMON}


def _all_words(message: str) -> set[str]:
    sentence = _POSITION.sub("", _QUOTED_CODE.split(message)[0] or message)
    return set(re.findall(r"\b[a-z_]\w+", re.sub(r"<\w+>|n't", " ", sentence.lower())))


def is_nearly_equal(one: str, other: str) -> bool:
    ours, theirs = distinctive_words(one), distinctive_words(other)
    return (
        _shared_fraction(ours, theirs) >= 0.8 if ours and theirs else _without_numbers(one) == _without_numbers(other)
    )


def is_rewording(one: str, other: str) -> bool:
    """Whether two messages share most of their words, or one only adds detail to the other."""
    ours, theirs = distinctive_words(one), distinctive_words(other)
    if not ours or not theirs:
        return _without_numbers(one) == _without_numbers(other)
    if _shared_fraction(ours, theirs) > 0.5:
        return True
    if min(len(ours), len(theirs)) == 1:  # one shared word is too little, so compare the common words too
        ours, theirs = _all_words(one), _all_words(other)
    return len(ours & theirs) / min(len(ours), len(theirs)) >= 0.75


def differs_in_one_word(one: str, other: str) -> bool:
    ours, theirs = distinctive_words(one), distinctive_words(other)
    return len(ours - theirs) == len(theirs - ours) == 1


def is_about_other_names(one: str, other: str) -> bool:
    """Whether two messages are the same sentence about different names, such as two deprecation notices."""
    ours, theirs = _DEPRECATED.search(one), _DEPRECATED.search(other)
    if ours and theirs:
        return ours[1] != theirs[1] or bool(ours[2] and theirs[2] and ours[2] != theirs[2])
    names, other_names = (set(_BACKTICKED.findall(message)) for message in (one, other))
    if names and other_names and names.isdisjoint(other_names):
        return True
    return any(name.sub("", one) == name.sub("", other) and one != other for name in (_BACKTICKED, _IDENTIFIER))


def quoted_names(message: str) -> list[str]:
    return re.findall(r"'([A-Za-z_][\w.]*)'", message)


def _shared_fraction(ours: set[str], theirs: set[str]) -> float:
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def _without_numbers(message: str) -> str:
    return re.sub(r"\d+(?:\.\d+)*", "0", message)
