"""Whether two error messages say one thing. Their words decide, less those that any error might use."""

import re

_COMMON = frozenset(
    """an are argument at attribute be been by call callable can cannot could did do does error exception
    expected failed for found from got had has have in index instead into invalid is it list module must name
    named no nonetype not object of on or out range should than that the this to tuple type unable valid value
    was were when while with""".split()  # noqa: SIM905
)
_BACKTICKED = re.compile(r"`[A-Za-z_][^`]*`")
_QUOTED_CODE = re.compile(r"(?<!\w)'(?=[^']*[=(])[^']{30,}'")  # from there on, details drown the sentence
_POSITION = re.compile(r'(?:in "[^"]*", )?line \d+,? column \d+')  # which a parser adds to its every error
_IDENTIFIER = re.compile(r"\b[a-z]+_\w+")
_DEPRECATED = re.compile(r"(\w+)(?:\((?:(\w+)=)?[^()]*\))?\W* (?:has been|is) deprecated")


def words(message: str) -> set[str]:
    return {word.removesuffix("s") for word in _all_words(message) - _COMMON}


def _all_words(message: str) -> set[str]:
    sentence = _POSITION.sub("", _QUOTED_CODE.split(message)[0] or message)
    return set(re.findall(r"\b[a-z_]\w+", re.sub(r"<\w+>|n't", " ", sentence.lower())))


def is_nearly_equal(one: str, other: str) -> bool:
    ours, theirs = words(one), words(other)
    return _shared(ours, theirs) >= 0.8 if ours and theirs else _numberless(one) == _numberless(other)


def is_rewording(one: str, other: str) -> bool:
    """Most words are shared, or one message only adds detail to the other."""
    ours, theirs = words(one), words(other)
    if not ours or not theirs:
        return _numberless(one) == _numberless(other)
    if _shared(ours, theirs) > 0.5:
        return True
    if min(len(ours), len(theirs)) == 1:  # two sentences may well name one thing
        ours, theirs = _all_words(one), _all_words(other)
    return len(ours & theirs) / min(len(ours), len(theirs)) >= 0.75


def differs_in_one_word(one: str, other: str) -> bool:
    ours, theirs = words(one), words(other)
    return len(ours - theirs) == len(theirs - ours) == 1


def is_about_other_names(one: str, other: str) -> bool:
    """Whether one sentence is said of different names, as by a helper that announces every deprecation."""
    ours, theirs = _DEPRECATED.search(one), _DEPRECATED.search(other)
    if ours and theirs:
        return ours[1] != theirs[1] or bool(ours[2] and theirs[2] and ours[2] != theirs[2])
    names, other_names = (set(_BACKTICKED.findall(message)) for message in (one, other))
    if names and other_names and names.isdisjoint(other_names):
        return True
    return any(name.sub("", one) == name.sub("", other) and one != other for name in (_BACKTICKED, _IDENTIFIER))


def quoted_names(message: str) -> list[str]:
    return re.findall(r"'([A-Za-z_][\w.]*)'", message)


def _shared(ours: set[str], theirs: set[str]) -> float:
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


def _numberless(message: str) -> str:
    return re.sub(r"\d+(?:\.\d+)*", "0", message)
