"""Reads deprecation notices: those that a build raises, and those in its source."""

import re
from typing import NamedTuple

from firstbad.model.ports import ScriptWord

_PHRASE = r"""`[^`\n]{1,200}`|'[^'\n]{1,200}'|"[^"\n]{1,200}"|[\w./:]{1,200}(?:\(\))?"""
_RAISED = re.compile(
    rf"""(?x) (?<![\w./:])(?P<old>{_PHRASE}) \s (?:(?:argument|parameter|keyword|option|method|function)\s)?
    (?:has\sbeen|have\sbeen|is|was)\s (?:now\s)?
    (?: (?:renamed|moved)\sto\s | (?:replaced|superseded)\s(?:by|with)\s
      | (?:deprecated|removed|no\slonger\s\w+) [^\n]{{0,120}}? (?:\b[Uu]se|in\sfavou?r\sof)\s (?:the\s)? )
    (?P<new>{_PHRASE})"""
)
_IN_SOURCE = re.compile(
    r"""\bnew=\(?\s*["'](?P<argument>[^"'\n]{1,200})["']"""
    r"""|(?:\b[Uu]se|renamed to|moved to|in favou?r of) [`'"]{0,2}(?P<sentence>[\w./:]{1,200})"""
)
_KEY = re.compile(r"""config(?:\.|\[['"])(\w+)(?:['"]\])?""")
_KEYWORD = re.compile(r"(?:[\w.]+\.)?(\w+)\((\w+)=[^,=]*\)")
_VALUE = re.compile(r"""[\w.]+\(['"]([^'"]+)['"]\)""")
_DOTTED = re.compile(r"([A-Za-z_][\w.]*?)\.?(?:\([\w., ]*\))?")


class RenameNotice(NamedTuple):
    old: str
    new: str


def notice_in_error(message: str) -> RenameNotice | None:
    """Return the old and new names in an error message such as "`a` is deprecated, use `b`"."""
    found = _RAISED.search(message)
    return RenameNotice(_unquoted(found["old"]), _unquoted(found["new"])) if found else None


def replacements_in_source(code: str) -> list[str]:
    """Return the dotted names that a deprecation notice in `code` says to use instead."""
    if not re.search("(?i)deprecat|renamed|moved", code):
        return []
    phrases = (each["argument"] or each["sentence"] for each in _IN_SOURCE.finditer(code))
    return [name for name in map(dotted_name, phrases) if name]


def dotted_name(phrase: str) -> str | None:
    """Return the dotted name that a phrase such as "a.b()" or "a/b.py::name" stands for, if any."""
    found = _DOTTED.fullmatch(re.sub(r"(?:\.py)?::|/", ".", phrase))
    return found[1] if found else None


def word_replacement(notice: RenameNotice) -> tuple[ScriptWord, ScriptWord] | None:
    """Return the old word and its replacement, or None if the notice asks for more than changing one word."""
    old, new = notice
    if (was := _KEYWORD.fullmatch(old)) and (now := _KEYWORD.fullmatch(new)):
        return ScriptWord(method=was[1], keyword=was[2]), ScriptWord(method=now[1], keyword=now[2])
    if (was := _VALUE.fullmatch(old)) and (now := _VALUE.fullmatch(new)):
        return ScriptWord(key=was[1]), ScriptWord(key=now[1])
    names = [found[1] if (found := _KEY.fullmatch(each)) else dotted_name(each) for each in notice]
    if not names[0] or not names[1] or "/" in old + new:
        return None
    (old_owner, _, old_word), (new_owner, _, new_word) = (name.rpartition(".") for name in (names[0], names[1]))
    if old_word == new_word or (old_owner and new_owner and old_owner != new_owner):
        return None
    if old_owner:
        return ScriptWord(attribute=old_word), ScriptWord(attribute=new_word)
    return ScriptWord(old_word, old_word, keyword=old_word), ScriptWord(new_word, new_word, keyword=new_word)


def _unquoted(phrase: str) -> str:
    return phrase[1:-1] if phrase[0] in "`'\"" else phrase.rstrip(".:")
