"""Turns each example in a package's docstrings into a script, without importing the package."""

import ast
import doctest
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from firstbad.commands.hunt.programs import Program
from firstbad.model.python import parse_leniently
from firstbad.repro import syntax
from firstbad.repro.exports import find_exports, module_for_path

_HAS_EXAMPLES = re.compile(r">>>|testcode::|code(?:-block)?:: *python|```python")
_TESTS_OR_VENDORED = re.compile(
    r"(?:^|/)(?:tests?|examples?|_?vendor(?:ed)?|externals?|thirdparty\w*)/|(?:^|/)(?:test_|conftest)"
)
_DIRECTIVE = re.compile(
    r"(?m)^( *)\.\. (?:testcode::|code(?:-block)?:: *python).*\n"
    r"(?P<options>(?: +:[\w-]+:.*\n)*)(?P<body>(?:\1 +.*\n|\n)+)"
)
_TEST_OUTPUT = re.compile(r"( *)\.\. testoutput::.*\n(?: +:hide:.*\n)?\n(?P<body>(?:\1 +.*\n|\n)+)")
_FENCE = re.compile(r"(?ms)^ *```python\n(?P<options>)(?P<body>.*?)^ *```")
_VARYING_OUTPUT = re.compile(r"\.\.\.|0x[0-9a-f]{4}|<BLANKLINE>|# (?:may vary|random)")
_DEPRECATED = re.compile(r"(?im)^(\.\. deprecated::|deprecated\b)")  # not indented, as for one parameter
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_CAPTURE_IMPORTS = "from contextlib import redirect_stdout\nfrom io import StringIO\nfrom sys import displayhook\n"


class Examples:
    """Finds the examples in `sources`, which maps installed paths to text. `aliases` has imports for names like np."""

    def __init__(self, sources: Mapping[str, str], aliases: Mapping[str, str]) -> None:
        self._sources = sources
        self._aliases = aliases
        self._exports = find_exports(sources)

    def programs(self, folder: str = "") -> Iterator[Program]:
        """Yield a program for each runnable example in the files under `folder`."""
        for path, text in sorted(self._sources.items()):
            if path.startswith(folder) and not _TESTS_OR_VENDORED.search(path) and _HAS_EXAMPLES.search(text):
                tree = parse_leniently(text)
                for name, docstring in _docstrings(tree, module_for_path(path)):
                    yield from self._docstring_program(name, docstring, module_for_path(path), tree)

    def has_lost_line(self, example: Program, line: int, paths: Iterable[str]) -> bool:
        """Whether the files at `paths` have their own version of another build's example, but without this line."""
        name = example.example.rpartition(".")[2]
        same_named = [each for path in paths for each in self._examples_named(path, name)]
        wanted = _lines_in_all_forms(example)[line - 1 : line]
        return bool(same_named and wanted) and all(wanted[0] not in _lines_in_all_forms(each) for each in same_named)

    def _examples_named(self, path: str, name: str) -> Iterator[Program]:
        """Yield the examples in a file that document a function, class or module of this name."""
        is_there = name in path or re.search(rf"(def|class) {name}\b", self._sources.get(path, ""))
        return (
            each
            for each in (self.programs(path) if is_there else ())
            if each.example.endswith(f".{name}") or each.example == name
        )

    def _docstring_program(self, name: str, docstring: str, module: str, tree: ast.Module) -> Iterator[Program]:
        """Yield a docstring's example as a program, with its more lenient forms. Yield nothing if it could not run."""
        sessions = _doctest_steps(docstring)
        steps = sessions or _code_blocks(docstring)
        lenient = "".join(_step_as_code(step, "") for step in steps)
        message = f"{name} does not give what its example shows" if sessions else ""
        strict = "".join(_step_as_code(step, message) for step in steps)
        parsed = syntax.parse(lenient)
        if isinstance(parsed, SyntaxError) or not parsed.body:
            return
        names = syntax.names(parsed)
        imports = [self._import_statement(each, module, tree) for each in sorted(names.undefined)]
        if all(imports) or names.star:
            head = "".join(f"{line}\n" for line in sorted(filter(None, imports), key=str.swapcase))
            is_deprecated = bool(_DEPRECATED.search(docstring))
            program = Program(f"{head}\n{lenient}".lstrip(), example=name, is_deprecated=is_deprecated)
            if strict != lenient:
                program = replace(program, text=f"{head}\n{strict}".lstrip(), lenient=program)
            plain = program
            for captured in dict.fromkeys(_forms_that_capture_output(steps, name, bool(sessions))):
                if captured not in (lenient, strict) and not isinstance(syntax.parse(captured), SyntaxError):
                    text = f"{_CAPTURE_IMPORTS}{head}\n{captured}"
                    program = replace(program, text=text, lenient=program, plain=plain)
            yield program

    def _import_statement(self, name: str, module: str, tree: ast.Module) -> str | None:
        """Return an import of a name from its most public module, since a private module may move at any time."""
        parts = module.split(".")
        if name == parts[0]:
            return f"import {name}"
        packages = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
        if package := next((each for each in packages if name in self._exports.get(each, ())), None):
            return f"from {package} import {name}"
        return _import_copied_from_module(name, tree, module in self._exports and module) or self._aliases.get(name)


def _lines_in_all_forms(example: Program) -> list[str]:
    """Return the lines of an example, less its name, followed by the lines of its more lenient forms."""
    own = example.text.replace(example.example, "").split("\n")
    return own + (_lines_in_all_forms(example.lenient) if example.lenient else [])


def _import_copied_from_module(name: str, tree: ast.Module, public_module: str | bool) -> str | None:
    """Return an import for a name that the docstring's own module imports, or None if there is no public one."""
    for node in tree.body:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if (alias.asname or alias.name) != name:
                continue
            if not isinstance(node, ast.ImportFrom):
                return f"import {ast.unparse(alias)}"
            if not node.level and not re.search(r"(^|\.)_", node.module or ""):
                return f"from {node.module} import {ast.unparse(alias)}"
            return f"from {public_module} import {name}" if public_module else None
    return None


def _docstrings(node: ast.Module | ast.ClassDef, name: str) -> Iterator[tuple[str, str]]:
    """Yield the dotted name and docstring of a module or class, and of each public definition in it."""
    yield name, ast.get_docstring(node) or ""
    for child in node.body:
        if isinstance(child, _DEFINITIONS) and not re.match(r"_(?!_\w+__$)", child.name):
            if isinstance(child, ast.ClassDef):
                yield from _docstrings(child, f"{name}.{child.name}")
            else:
                yield f"{name}.{child.name}", ast.get_docstring(child) or ""


def _doctest_steps(docstring: str) -> list[doctest.Example]:
    """Return the `>>>` steps of a docstring, less those marked to be skipped."""
    try:
        steps = doctest.DocTestParser().get_examples(re.sub(r"(?m)^ *```.*", "", docstring))
    except ValueError:  # bad indentation, or an option that only the package's own runner knows
        return []
    return [step for step in steps if not step.options.get(doctest.SKIP)]


def _code_blocks(docstring: str) -> list[doctest.Example]:
    """Return the Sphinx and Markdown code blocks of a docstring, each with its expected output."""
    found = [*_DIRECTIVE.finditer(docstring + "\n"), *_FENCE.finditer(docstring)]
    kept = (each for each in found if ":skipif: True" not in each["options"])
    return [doctest.Example(textwrap.dedent(each["body"]).strip(), _output_after(each)) for each in kept]


def _output_after(block: re.Match[str]) -> str:
    """Return the text of the `testoutput` directive that follows a block of code, if there is one."""
    output = _TEST_OUTPUT.match(block.string, block.end())
    return textwrap.dedent(output["body"]).strip() if output else ""


def _forms_that_capture_output(steps: list[doctest.Example], name: str, is_session: bool) -> Iterator[str]:
    """Yield the example with checks of all that it prints, the more lenient form first.

    The first form checks the steps that show an output. The second also checks that the other steps print nothing.
    """
    yield "".join(
        _step_with_print_check(step, name, is_session) if step.want else _step_as_code(step, "") for step in steps
    )
    if is_session:
        yield "".join(_step_with_print_check(step, name, is_session) for step in steps)


def _step_with_print_check(step: doctest.Example, name: str, is_session: bool) -> str:
    """Return a step with an assertion that it prints what the docstring shows, whichever code does the printing."""
    if step.exc_msg:
        return _step_as_code(step, f"{name} does not give what its example shows")
    tree = parse_leniently(step.source)
    only_defines = all(isinstance(node, (ast.Import, ast.ImportFrom, *_DEFINITIONS)) for node in tree.body)
    if _VARYING_OUTPUT.search(step.want) or (only_defines and not step.want):
        return step.source
    if is_session and step.want:  # docstrings often leave out a value that is of no interest
        _display_values(tree)
    code = ast.unparse(tree)
    message = f"{name} does not print what its example shows for: {step.source.splitlines()[0]}"
    return (
        f"with redirect_stdout(StringIO()) as _printed:\n{textwrap.indent(code, '    ')}\n"
        f"assert _printed.getvalue().split() == {step.want.split()!r}, {message!r}\n"
    )


def _display_values(node: ast.AST) -> None:
    """Make each expression statement print its value, as an interactive session does outside functions and classes."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Expr):
            child.value = ast.Call(ast.Name("displayhook"), [child.value], [])
        elif not isinstance(child, _DEFINITIONS):
            _display_values(child)


def _step_as_code(step: doctest.Example, message: str) -> str:
    """Return a step as code. Given a failure `message`, the code also asserts the result that the docstring shows."""
    if step.exc_msg:
        otherwise = f"else:\n    raise AssertionError({message!r})\n" if message else ""
        return f"try:\n{textwrap.indent(step.source, '    ')}except Exception:\n    pass\n{otherwise}"
    shown = _expression_for_output(step.source)
    if not (message and shown and step.want) or _VARYING_OUTPUT.search(step.want):
        return step.source
    if "\n" in step.want.strip():
        return f"assert {shown}.split() == {' '.join(step.want.split())!r}.split(), {message!r}\n"
    return f"assert {shown} == {step.want.strip()!r}, {message!r}\n"


def _expression_for_output(source: str) -> str | None:
    """Return an expression for the text that an interactive session prints for this statement, if there is one."""
    match parse_leniently(source).body:
        case [ast.Expr(ast.Call(func=ast.Name("print"), args=[printed], keywords=[]))]:
            return None if isinstance(printed, ast.Starred) else f"str({ast.unparse(printed)}).strip()"
        case [ast.Expr(ast.Call(func=ast.Name("print")))]:
            return None
        case [ast.Expr(value)]:
            return f"repr({ast.unparse(value)})"
    return None
