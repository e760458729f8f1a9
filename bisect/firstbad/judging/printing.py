"""Whether two texts are one value, printed in two ways or copied into a report."""

import ast
import re
from collections.abc import Callable

from firstbad.model.python import parse_leniently

_LONGEST_LITERAL = 5000
_MOST_LINES, _LONGEST_LABEL = 100, 80
_SHORTEST_WITH_DOTS = 12  # dots, and little else, would fit anything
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
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]{6,}")
_ELISION = re.compile(r"\.\.\.|…")

Form = Callable[[str], str]


def with_every_space(text: str) -> str:
    """But for those at its two ends and its blank lines, which a report's quote does not keep."""
    return "\n".join(line for line in _ADDRESS.sub("0x0", text).strip().splitlines() if line.strip())


def as_printed(text: str) -> str:
    return "\n".join(line.rstrip() for line in _ADDRESS.sub("0x0", text).strip().splitlines())


def as_value(text: str) -> str:
    """Without spaces, the order of sets, keys and terms, and the like."""
    return "".join(_in_order(_trimmed(text)).split())


def form_that_tells(wrong: str, right: str) -> Form:
    """The bug may lie in the very spaces or digits that are otherwise passed over."""
    return as_printed if right and as_value(wrong) == as_value(right) else as_value


def is_quoted(quote: str, output: str, form: Form = as_value) -> bool:
    """Whether a report's `quote` is of `output`. It may have lost or gained quotation marks, or have dots in it."""
    pairs = [(one, other) for one in _spellings(quote) for other in _spellings(output)]
    return any((one.strip() and form(one) == form(other)) or _fits_but_for_dots(one, other) for one, other in pairs)


def has_lines(text: str, part: str) -> bool:
    """Whether `part` is some of the lines of `text`, in a row."""
    whole, wanted = (
        "".join(f"\n{as_value(line)}" for line in each.splitlines() if line.strip()) for each in (text, part)
    )
    return bool(wanted) and f"{wanted}\n" in f"{whole}\n"


def has_value(output: str, quote: str) -> bool:
    """Whether `quote` is some lines of `output`, or ends one of them, as 42 does in "result: 42"."""
    if is_quoted(quote, output) or has_lines(output, quote):
        return True
    lines = output.splitlines()[-_MOST_LINES:]
    endings = (line[start.end() :] for line in lines for start in re.finditer(r"^|[:=>] *| +", line[:_LONGEST_LABEL]))
    return any(is_quoted(quote, ending) for ending in endings)


def _spellings(text: str) -> list[str]:
    """With what a string's repr stands for."""
    literal = _expression(text.strip())
    is_string = isinstance(literal, ast.Constant) and isinstance(literal.value, str)
    return [text, str(literal.value)] if is_string and isinstance(literal, ast.Constant) else [text]


def _trimmed(text: str) -> str:
    text = _ADDRESS.sub("0x0", text).strip()
    for pattern, replacement in _TRIMMINGS:
        text = pattern.sub(replacement, text)
    return text


def _fits_but_for_dots(quote: str, output: str) -> bool:
    quote, output = ("".join(_trimmed(each).split()) for each in (quote, output))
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


def _expression(text: str) -> ast.expr | None:
    body = parse_leniently(text).body if len(text) <= _LONGEST_LITERAL else []
    return body[0].value if len(body) == 1 and isinstance(body[0], ast.Expr) else None


def _in_order(text: str) -> str:
    expression = _expression(text)
    try:
        return ast.unparse(_Ordering().visit(expression)) if expression else text
    except RecursionError:
        return text


class _Ordering(ast.NodeTransformer):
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
                sorted(map(self.visit, subtracted), key=_place_after_a_minus),
            ]
            return ast.Call(ast.Name("Sum"), [ast.List(each) for each in in_order], [])
        return self.generic_visit(node)


def _factors(product: ast.expr) -> list[ast.expr]:
    if isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult):
        return [*_factors(product.left), product.right]
    return [product]


def _terms(total: ast.expr) -> tuple[list[ast.expr], list[ast.expr]]:
    """Those that are added, and those that are subtracted."""
    if isinstance(total, ast.BinOp) and isinstance(total.op, ast.Add | ast.Sub):
        added, subtracted = _terms(total.left)
        (added if isinstance(total.op, ast.Add) else subtracted).append(total.right)
        return added, subtracted
    unsigned = _without_its_minus(total)
    return ([], [unsigned]) if unsigned else ([total], [])


def _without_its_minus(term: ast.expr) -> ast.expr | None:
    """Python binds the minus of `-2*x` to the 2 alone."""
    if isinstance(term, ast.UnaryOp) and isinstance(term.op, ast.USub):
        return term.operand
    if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult | ast.Div):
        left = _without_its_minus(term.left)
        return left and ast.BinOp(left, term.op, term.right)
    return None


def _place_after_a_minus(term: ast.expr) -> str:
    """Bare words and numbers keep their order, since their minus may be a hyphen, as in a date."""
    return "" if isinstance(term, ast.Name | ast.Constant) else ast.unparse(term)
