"""Reads what a few words say of the output or the version beside them. The words themselves are in words.toml."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import resources
from typing import Literal

from firstbad.model.options import Role

Rating = Literal["good", "bad"]  # whether words say that something works or fails

_WORDS: dict[str, str] = tomllib.loads((resources.files(__package__) / "words.toml").read_text("utf-8"))
_VALUE = re.compile(
    r"""`+(?P<code>[^`\n]{1,500})\n?`+|(?P<plain>(?<!\w)b?'[^'\n]{0,300}'(?!\w)|"[^"\n]{0,300}\""""
    r"|(?<![\w.-])-?\d{1,30}+(?:\.\d{1,30}+)?(?!\.?\w)|\b(?:True|False|None|nan)\b)",
    re.ASCII,
)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|(?<=[\u3002\uff01\uff1f])")
_LETTERS = "a-z\u00e0-\u04ff"  # Latin, Greek and Cyrillic
_OF_FAILURE = ("wrong", "fails", "raises", "crashes", "hangs")
_REACH = 60  # how many characters away a word may be from what it speaks of
_CLOSE, _MOST_WORDS_BETWEEN = 16, 4


@cache
def _kind_by_word(kinds: tuple[str, ...]) -> dict[str, str]:
    """Map the words of these kinds to their kind. A word that has several gets the first."""
    return {word.strip(): kind for kind in reversed(kinds) for word in _WORDS[kind].split(",")}


@cache
def _pattern(kinds: tuple[str, ...]) -> re.Pattern[str]:
    """Compile a pattern for the words of these kinds, the longest first. For a starred word, `stem` is its start."""

    def any_of(words: Iterable[str]) -> str:
        return "|".join(re.escape(word.rstrip("*")) for word in sorted(words, key=len, reverse=True)) or "(?!)"

    spaced = [word for word in _kind_by_word(kinds) if word.upper() != word]
    unspaced = any_of(word for word in _kind_by_word(kinds) if word not in spaced)  # Chinese and Japanese
    whole = any_of(word for word in spaced if not word.endswith("*"))
    stems = any_of(word for word in spaced if word.endswith("*"))
    return re.compile(f"(?<![{_LETTERS}_.])(?:{whole}|(?P<stem>{stems})[{_LETTERS}]*)(?![{_LETTERS}_(])|{unspaced}")


def _find(text: str, *kinds: str) -> list[tuple[str, int, int]]:
    """Return the kind, start and end of each word of these kinds in `text`. Quoted code is passed over."""
    plain = _VALUE.sub(lambda value: " " * len(value[0]) if value["code"] else value[0], text).replace("\u2019", "'")
    kind_of, found = _kind_by_word(kinds), _pattern(kinds).finditer(plain.lower())
    return [(kind_of[f"{each['stem']}*" if each["stem"] else each[0]], each.start(), each.end()) for each in found]


def mentions(text: str, *kinds: str) -> bool:
    return bool(_find(text, *kinds))


def compares_results(text: str) -> bool:
    return any(kind == "differs" for kind, _, _ in _find(text, "differs", "idioms"))


def sentences(text: str) -> list[str]:
    return [each.strip() for each in _SENTENCE_END.split(text) if each.strip()]


def _judgements(text: str) -> list[Role]:
    """Return what each phrase of `text` says. A negation turns the next word around, as in "does not fail"."""
    found: list[Role] = []
    denied_until = hoped_until = -1
    for kind, start, end in _find(text, "negation", "expected", "right", *_OF_FAILURE):
        if kind == "negation":
            denied_until = end + _CLOSE
            continue
        is_denied, denied_until = start <= denied_until, -1
        if kind == "expected":
            found.append("wrong" if is_denied else "expected")
            hoped_until = end + 2 * _CLOSE
        elif start > hoped_until:  # "should work" does not say that it works
            found.append("right" if (kind == "right") != is_denied else "wrong")
    return found


def ratings_in(text: str) -> list[Rating]:
    """Return "good" or "bad" for each phrase in `text` that says that something works or fails."""
    return ["good" if each == "right" else "bad" for each in _judgements(text) if each != "expected"]


def overall_rating(text: str) -> Rating | None:
    """Whether `text` says that something works ("good") or fails ("bad"), or None if it says neither.

    One word of failure outweighs the rest, unless the text ends by denying a failure or says that a downgrade helps.
    """
    found = ratings_in(text)
    if found[-1:] == ["good"] and mentions(text, "negation"):
        return "good"
    if mentions(text, "downgrade") and mentions(text, "remedy"):
        return "bad" if mentions(text, "negation") else "good"
    return ("bad" if "bad" in found else "good") if found else None


def role_before(words: str) -> Role | None:
    """Return what the words that lead up to an output say of it. Only what follows the last "but" counts."""
    sentence = "".join(sentences(words[-5 * _REACH :])[-1:])
    turns = _find(sentence, "turn", "opposite")
    said = _judgements(sentence[turns[-1][2] :] if turns else sentence)
    if not said:
        return "wrong" if turns else None
    if "expected" in said:
        return "wrong" if said[-1] == "wrong" else "expected"
    return "right" if said[-1] == "right" and overall_rating(sentence) == "good" else "wrong"


def role_after(words: str) -> Role | None:
    """Return what the words that follow an output say of it. To ask for something else is to call it wrong."""
    said = _judgements(words[: 5 * _REACH])
    if not said:
        return None
    return "right" if set(said) == {"right"} and not mentions(words, "turn") else "wrong"


def wants_an_error(sentence: str) -> bool:
    """Whether a sentence says that the code should raise an error, and not that it should stop doing so."""
    for _, _, end in _find(sentence, "expected"):
        next_words = " ".join(sentence[end : end + 2 * _CLOSE].split()[:2])
        following = _find(next_words, "negation", "turn", "right", "raises", "fails", "refuses")
        if following and following[0][0] in ("raises", "fails", "refuses"):
            return True
    return False


def quoted_values(sentence: str) -> Iterator[tuple[str, Role]]:
    """Yield the outputs that a sentence quotes, each with its role, as in "prints `1`, and should print `2`"."""
    values = list(_VALUE.finditer(sentence))
    previous: Role = "shown"
    for number, value in enumerate(values):
        before = sentence[values[number - 1].end() if number else 0 : value.start()][-_REACH:]
        after = sentence[value.end() : values[number + 1].start() if number + 1 < len(values) else None]
        if value["plain"] and value["plain"][-1].isdigit() and _counts_something(after):
            continue
        if role := _role_of_value(before, after, previous):
            previous = role
            yield value["code"] or value["plain"], role


def _counts_something(after: str) -> bool:
    """Whether a number is followed by a noun, as in "4 times", and so is no output."""
    word = after.lstrip().partition(" ")[0]
    return word[:1].isalpha() and not mentions(after[:_CLOSE], "turn", "opposite", "link")


def _role_of_value(before: str, after: str, previous: Role) -> Role | None:
    """Return a quoted value's role by the words around it, or None if they do not say that it is an output."""
    closely = before[-_CLOSE:]
    if mentions(closely, "opposite"):
        return "wrong" if previous == "expected" else "expected"
    if role_before(" ".join(before.split()[-_MOST_WORDS_BETWEEN:])) == "expected":
        return "expected"
    if after.startswith((" is ", " was ")) and (said := _judgements(after[:_CLOSE])):
        return "wrong" if said[0] == "wrong" else "expected"
    gives = _find(closely, "gives")
    if not gives or len(closely[gives[-1][2] :].split()) > 1 or closely[gives[-1][2] :].startswith(","):
        return None
    said_of_it = role_before(before) or role_after(after)
    return "shown" if said_of_it in (None, "expected") else said_of_it
