"""Decides whether two texts show the same value, though printed differently or copied into a bug report."""

import ast
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from firstbad.model.options import Symptom
from firstbad.model.python import parse_leniently

_LONGEST_LITERAL = 5000
_MOST_LINES, _LONGEST_LABEL = 100, 80
_SHORTEST_WITH_DOTS = 12  # a shorter quote with "..." in it would match almost anything
# Details of how a value is printed that releases change and reporters leave out.
_COSMETIC_DIFFERENCES = [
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
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")
_ELISION = re.compile(r"\.\.\.|…")

_UNORDERED = re.compile(r"(?<=\{)[^{}]*(?=\})|(?<=\[)'[^][]*'(?=\])")  # a list of strings is often made from a set
_TOKEN = re.compile(r"[\w.]*\w|\S", re.ASCII)
_TWO_WORDS = re.compile(r"(?<![\w.])[^\W\d_][^\W\d_A-Z]*,? [^\W\d_A-Z]+\b(?![(=\[.])|[\u3040-\u9fff]{3}")
_SHORTEST_IN_A_SENTENCE = 8

# How well a passage shows an output: as all that it holds, as some of its lines, or within a line.
EXACT, SOME_LINES, WITHIN_A_LINE = 3, 2, 1

Normaliser = Callable[[str], str]


def normalise_keeping_spaces(text: str) -> str:
    """Mask addresses, and drop the blank lines and outer whitespace that a quote in a bug report loses."""
    return "\n".join(line for line in _ADDRESS.sub("0x0", text).strip().splitlines() if line.strip())


def normalise_line_ends(text: str) -> str:
    """Mask addresses, and drop the whitespace around the text and at the end of each line."""
    return "\n".join(line.rstrip() for line in _ADDRESS.sub("0x0", text).strip().splitlines())


@lru_cache(maxsize=4096)
def normalise_value(text: str) -> str:
    """Return a printed value in a standard form, ignoring whitespace and the order of sets, keys and terms."""
    return "".join(_sort_unordered_parts(_without_cosmetics(text)).split())


def normalise_ignoring_order(text: str) -> str:
    """Do as `normalise_value` does, and also sort the items in braces and in lists of strings."""
    return _UNORDERED.sub(lambda items: ",".join(sorted(items[0].split(","))), normalise_value(text))


def choose_normaliser(wrong: Sequence[str], right: Sequence[str], order_counts: bool) -> Normaliser:
    """Return the most lenient normaliser that keeps the wrong and the right outputs apart."""
    pairs = [(one, other) for one in wrong for other in right if normalise_line_ends(one) != normalise_line_ends(other)]
    lenient: list[Normaliser] = [normalise_value] if order_counts else [normalise_ignoring_order, normalise_value]
    apart = (each for each in lenient if all(each(one) != each(other) for one, other in pairs))
    return next(apart, normalise_line_ends)


def has_words(text: str) -> bool:
    """Whether a text reads as words, and not as a value."""
    return bool(_TWO_WORDS.search(re.sub(r"""'[^']*'|"[^"]*"|<[^<>]*>""", "", text[:_LONGEST_LITERAL])))


def likeness(passage: Symptom, output: str, normalise: Normaliser = normalise_ignoring_order) -> int:
    """Return how well a passage of a report shows this output, from EXACT down to 0 for not at all."""
    quote, is_output = passage.seen, passage.kind == "output"
    # A comment may have a label such as "Out:" before the output, and a remark after it.
    forms = [quote, re.split(r"[:>] ", quote, maxsplit=1)[-1].partition(" #")[0]] if "\n" not in quote else [quote]
    if any(matches_quote(each, output, normalise) for each in (forms if is_output else forms[:1])):
        return EXACT
    if normalise not in (normalise_value, normalise_ignoring_order):
        return 0
    if has_lines(quote, output) or (is_output and has_value(output, quote)):
        return SOME_LINES
    if is_output and f"{quote}." == _without_cosmetics(output):  # a reporter may write 0 for 0.0
        return WITHIN_A_LINE
    if is_output or "\n" in output.strip():
        return 0
    pieces = quote.split("`")
    if any(matches_quote(code, output, normalise) for code in pieces[1::2]):
        return WITHIN_A_LINE
    # A short value stands in many a sentence by chance.
    is_telling = passage.statement or len(output.strip()) >= _SHORTEST_IN_A_SENTENCE
    return WITHIN_A_LINE if is_telling and _as_tokens(output) in _as_tokens("`".join(pieces[::2])) else 0


def _as_tokens(text: str) -> str:
    return f" {' '.join(_TOKEN.findall(_without_cosmetics(text)))} "


def matches_quote(quote: str, output: str, normalise: Normaliser = normalise_ignoring_order) -> bool:
    """Whether a report's `quote` matches `output`.

    It may have lost or gained quotation marks, or use "..." for a part.
    """
    pairs = [(one, other) for one in _with_unquoted(quote) for other in _with_unquoted(output)]
    return any(
        (one.strip() and _is_same(normalise(one), normalise(other))) or _matches_with_ellipsis(one, other)
        for one, other in pairs
    )


def _is_same(quote: str, output: str) -> bool:
    """Whether two texts are equal, but that the reporter's own module may stand where the script has `__main__`."""
    before, is_in_main, _ = output.partition("__main__")
    names = (quote[len(before) : len(before) + size] for size in range(1, _LONGEST_LABEL) if is_in_main)
    return quote == output or any(
        name.replace(".", "_").isidentifier() and quote == output.replace("__main__", name) for name in names
    )


def has_lines(text: str, part: str) -> bool:
    """Whether the lines of `part` appear consecutively in `text`."""
    lines, wanted = (
        "".join(f"\n{normalise_ignoring_order(line)}" for line in each.splitlines() if line.strip())
        for each in (text, part)
    )
    return bool(wanted) and f"{wanted}\n" in f"{lines}\n"


def has_value(output: str, quote: str) -> bool:
    """Whether `quote` is some lines of `output`, or ends one of them, as 42 does in "result: 42"."""
    if matches_quote(quote, output) or has_lines(output, quote):
        return True
    lines = output.splitlines()[-_MOST_LINES:]
    endings = (line[start.end() :] for line in lines for start in re.finditer(r"^|[:=>] *| +", line[:_LONGEST_LABEL]))
    return any(matches_quote(quote, ending) for ending in endings)


@lru_cache(maxsize=4096)
def _with_unquoted(text: str) -> list[str]:
    """Return the text and, if it is a string literal, also the string that it stands for."""
    literal = _parse_expression(text.strip())
    is_string = isinstance(literal, ast.Constant) and isinstance(literal.value, str)
    return [text, str(literal.value)] if is_string and isinstance(literal, ast.Constant) else [text]


@lru_cache(maxsize=4096)
def _without_cosmetics(text: str) -> str:
    text = _ADDRESS.sub("0x0", text).strip()
    for pattern, replacement in _COSMETIC_DIFFERENCES:
        text = pattern.sub(replacement, text)
    return text


def _matches_with_ellipsis(quote: str, output: str) -> bool:
    """Whether `quote` contains "..." and matches `output`, where the dots stand for any text."""
    quote, output = ("".join(_without_cosmetics(each).split()) for each in (quote, output))
    first, *middle = _ELISION.split(quote)
    if not middle or len(quote) < _SHORTEST_WITH_DOTS:
        return False
    *middle, last = middle
    if not output.startswith(first):
        return False
    position = len(first)
    for part in middle:
        if (found := output.find(part, position)) < 0:
            return False
        position = found + len(part)
    return output[position:].endswith(last)


def _parse_expression(text: str) -> ast.expr | None:
    body = parse_leniently(text).body if len(text) <= _LONGEST_LITERAL else []
    return body[0].value if len(body) == 1 and isinstance(body[0], ast.Expr) else None


def _sort_unordered_parts(text: str) -> str:
    expression = _parse_expression(text)
    try:
        return ast.unparse(_SortUnordered().visit(expression)) if expression else text
    except RecursionError:
        return text


class _SortUnordered(ast.NodeTransformer):
    """Sorts whatever has no order of its own: members, keys, terms and factors."""

    def visit_Set(self, node: ast.Set) -> ast.AST:
        return ast.Set(sorted(map(self.visit, node.elts), key=ast.unparse))

    def visit_Dict(self, node: ast.Dict) -> ast.AST:
        pairs = sorted(
            zip(node.keys, node.values, strict=True), key=lambda pair: (pair[0] and ast.unparse(pair[0])) or ""
        )
        return ast.Dict([key for key, _ in pairs], [self.visit(value) for _, value in pairs])

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.Mult):
            return ast.Call(ast.Name("Mult"), sorted(map(self.visit, _factors(node)), key=ast.unparse), [])
        if isinstance(node.op, ast.Add | ast.Sub):
            added, subtracted = _terms(node)
            in_order = [
                sorted(map(self.visit, added), key=ast.unparse),
                sorted(map(self.visit, subtracted), key=_subtracted_term_sort_key),
            ]
            return ast.Call(ast.Name("Sum"), [ast.List(each) for each in in_order], [])
        return self.generic_visit(node)


def _factors(product: ast.expr) -> list[ast.expr]:
    if isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult):
        return [*_factors(product.left), product.right]
    return [product]


def _terms(total: ast.expr) -> tuple[list[ast.expr], list[ast.expr]]:
    """Split a sum into the terms that are added and the terms that are subtracted."""
    if isinstance(total, ast.BinOp) and isinstance(total.op, ast.Add | ast.Sub):
        added, subtracted = _terms(total.left)
        (added if isinstance(total.op, ast.Add) else subtracted).append(total.right)
        return added, subtracted
    unsigned = _without_its_minus(total)
    return ([], [unsigned]) if unsigned else ([total], [])


def _without_its_minus(term: ast.expr) -> ast.expr | None:
    """Return a negative term without its sign, or None if it has none. Python binds the minus of `-2*x` to the 2."""
    if isinstance(term, ast.UnaryOp) and isinstance(term.op, ast.USub):
        return term.operand
    if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult | ast.Div):
        left = _without_its_minus(term.left)
        return left and ast.BinOp(left, term.op, term.right)
    return None


def _subtracted_term_sort_key(term: ast.expr) -> str:
    """Return a sort key under which bare words and numbers keep their order.

    Their minus may be a hyphen, as in a date.
    """
    return "" if isinstance(term, ast.Name | ast.Constant) else ast.unparse(term)
