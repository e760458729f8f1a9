"""Whether two texts are one value, printed in two ways or copied into a report."""

import ast
import re
from collections.abc import Callable

from firstbad.judging.noise import steady
from firstbad.model.python import parse_leniently

_LONGEST_LITERAL = 5000
# What releases change in a value's looks, and reporters leave out.
_TRIMMINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\b(?:np|numpy)\.(?:u?int|float|complex|str|bool)\w*\(([^()]*)\)", r"\1"),
        (r"\b(?:np|numpy)\.(True|False)_", r"\1"),
        (r"\bu(['\"])", r"\1"),
        (r"(?<=\d)L\b", ""),
        (r"<class '([\w.]+)'>", r"\1"),
        (r"<(?:\w+\.)+(\w+ object at)", r"<\1"),  # a class may move to another module
        (r"(?<=\d)\.0*(?![\w.])", "."),
        (r"(\.\d{8})\d+", r"\1"),
        (r"\b([A-Z]\w+)\(\)", r"\1"),
        (r'"', "'"),
    )
]
_ELISION = re.compile(r"\.\.\.|…")

Form = Callable[[str], str]


def as_printed(text: str) -> str:
    return "\n".join(line.rstrip() for line in steady(text).strip().splitlines())


def as_value(text: str) -> str:
    """Without spaces, the order of sets and keys, and the like."""
    text = steady(text).replace("0x…", "0x").strip()
    for pattern, replacement in _TRIMMINGS:
        text = pattern.sub(replacement, text)
    return "".join(_in_order(text).split())


def form_that_tells(wrong: str, right: str) -> Form:
    """The bug may lie in the very spaces or digits that are otherwise passed over."""
    return as_printed if right and as_value(wrong) == as_value(right) else as_value


def is_quoted(quote: str, output: str, form: Form = as_value) -> bool:
    """Whether a report's `quote` is of `output`. It may have lost or gained quotation marks, or have dots in it."""
    return any(_fits(form(one), form(other)) for one in _spellings(quote) for other in _spellings(output))


def has_lines(text: str, part: str) -> bool:
    """Whether `part` is some of the lines of `text`, in a row."""
    whole, wanted = (
        "".join(f"\n{as_value(line)}" for line in each.splitlines() if line.strip()) for each in (text, part)
    )
    return bool(wanted) and f"{wanted}\n" in f"{whole}\n"


def _spellings(text: str) -> list[str]:
    """With what a string's repr stands for."""
    literal = _expression(text.strip())
    is_string = isinstance(literal, ast.Constant) and isinstance(literal.value, str)
    return [text, str(literal.value)] if is_string and isinstance(literal, ast.Constant) else [text]


def _fits(quote: str, output: str) -> bool:
    first, *middle = _ELISION.split(quote)
    if not middle or len(quote) < 12:  # dots, and little else, would fit anything
        return bool(quote) and quote == output
    *middle, last = middle
    if not output.startswith(first):
        return False
    position = len(first)
    for part in middle:
        if (found := output.find(part, position)) < 0:
            return False
        position = found + len(part)
    return output[position:].endswith(last)


def _expression(text: str) -> ast.expr | None:
    body = parse_leniently(text).body if len(text) <= _LONGEST_LITERAL else []
    return body[0].value if len(body) == 1 and isinstance(body[0], ast.Expr) else None


def _in_order(text: str) -> str:
    match _expression(text):
        case ast.Set(elts=members):
            return "{" + ",".join(sorted(map(ast.unparse, members))) + "}"
        case ast.Dict(keys=keys, values=values) if all(keys):
            pairs = (f"{ast.unparse(key)}:{ast.unparse(value)}" for key, value in zip(keys, values, strict=True) if key)
            return "{" + ",".join(sorted(pairs)) + "}"
    return text
