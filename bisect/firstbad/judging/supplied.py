"""Decides whether a script that someone supplied for a bug report shows that bug, or only imitates it.

Each function returns an objection in words from which the script's writer can mend it, or "" if it has none.
"""

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from firstbad.judging import printing
from firstbad.judging.complaints import Match
from firstbad.judging.quoted_errors import is_scripts_own_check
from firstbad.judging.symptoms import FailureInPlaceOfOutput, WrongOutputBug
from firstbad.model.options import Symptom
from firstbad.model.outcome import SCRIPT, Outcome, StatementOutput
from firstbad.model.python import parse_leniently
from firstbad.model.script import Script

_TELLS_THE_VERSION = {"__version__", "VERSION", "version_info", "get_version", "get_distribution", "__git_version__"}
_READS_METADATA = ("importlib.metadata", "importlib_metadata", "pkg_resources")
_INSPECTS = {"hasattr", "dir", "vars", "getsource", "getsourcelines", "getfile", "find_spec"}
_LOCATES = {"__file__", "__path__", "__code__"}
_PATCHES = {"setattr", "delattr", "patch", "reload"}
_SETTINGS = ("config", "params", "settings", "options", "flags")  # what a package lets its users assign to
_READS_FROM_OUTSIDE = {"open", "read_text", "read_bytes", "parse", "listdir", "exists", "run", "Popen", "check_output"}
_FEWEST_QUOTED_WORDS = 3
_SHORTEST_TELLING_WORD = 6  # in a string, where most words are plain English


class _Code:
    """A script's statements, and the names whose values come from the package under test."""

    def __init__(self, text: str, modules: Collection[str]) -> None:
        self.tree = parse_leniently(text)
        self.nodes = list(ast.walk(self.tree))
        self.imported = set(_names_imported_from(self.nodes, modules))
        self.has_star = "*" in self.imported
        for node in self.nodes:  # another name for a module or a class
            if isinstance(node, ast.Assign) and _is_a_lookup(node.value) and _root(node.value) in self.imported:
                self.imported |= {each.id for each in node.targets if isinstance(each, ast.Name)}
        self._derived = set(self.imported)
        while found := {name for node in self.nodes for name in self._bound_from_package(node)} - self._derived:
            self._derived |= found

    def uses_the_package(self, node: ast.AST) -> bool:
        """Whether code may depend on the package. It may if it reads a file or another program's output."""
        return self.has_star or any(
            (isinstance(each, ast.Name) and each.id in self._derived)
            or (isinstance(each, ast.Call) and _name(each.func) in _READS_FROM_OUTSIDE)
            for each in ast.walk(node)
        )

    def statement_at(self, line: int) -> ast.stmt | None:
        """Return the innermost statement that spans a line."""
        spanning = (each for each in self.nodes if isinstance(each, ast.stmt))
        return next((each for each in reversed([*spanning]) if each.lineno <= line <= (each.end_lineno or 0)), None)

    def _bound_from_package(self, node: ast.AST) -> Iterator[str]:
        """Yield the names that a statement binds or changes, if it uses the package."""
        if not isinstance(node, ast.stmt) or isinstance(node, ast.If) or not self.uses_the_package(node):
            return
        for each in ast.walk(node):
            if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
                yield each.id
            elif isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                yield each.name
            elif isinstance(each, ast.Call) and isinstance(node, ast.Expr) and _name(each.func) != "print":
                arguments = [each.func, *each.args, *(keyword.value for keyword in each.keywords)]
                yield from filter(None, map(_root, arguments))  # a call may change them
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from (each.arg for each in ast.walk(node) if isinstance(each, ast.arg))


def _names_imported_from(nodes: Sequence[ast.AST], modules: Collection[str]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            named = (each for each in node.names if each.name.partition(".")[0] in modules)
            yield from (each.asname or each.name.partition(".")[0] for each in named)
        elif isinstance(node, ast.ImportFrom) and (node.module or "").partition(".")[0] in modules:
            yield from (each.asname or each.name for each in node.names)


def _is_a_lookup(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or (isinstance(node, ast.Attribute) and _is_a_lookup(node.value))


def _root(node: ast.AST) -> str:
    """Return "a" for `a.b[0].c`, or "" if the expression starts with no name."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def objection_to_code(text: str, modules: Collection[str], symptoms: Sequence[Symptom]) -> str:
    """Object to code that patches the package, tests its version, or holds the text that it should bring about."""
    code = _Code(text, modules)
    for node in code.nodes:
        if why := _patches(node, code) or _tests_the_version(node, code):
            return f"its line {getattr(node, 'lineno', 0)} {why}"
    strings = (each.value for each in code.nodes if isinstance(each, ast.Constant) and isinstance(each.value, str))
    docstrings = {ast.get_docstring(each, clean=False) for each in code.nodes if isinstance(each, ast.Module)}
    own_words = f" {' '.join(_words(' '.join(each for each in strings if each not in docstrings)))} "
    for message in _quoted_messages(symptoms):
        if len(words := _words(message)[:6]) >= _FEWEST_QUOTED_WORDS and f" {' '.join(words)} " in own_words:
            return f"it holds the text that the report quotes ({message[:60]!r}). Let the package produce that"
    return ""


def _patches(node: ast.AST, code: _Code) -> str:
    is_stored = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
    changed = ast.unparse(node) if is_stored else ""
    is_the_packages = _root(node) in code.imported or changed.startswith(("sys.modules", "builtins."))
    if changed and is_the_packages and not any(word in changed.lower() for word in _SETTINGS):
        return f"changes `{changed}`. Leave the package as it is installed"
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in ("exec", "compile"):
        return f"runs code through `{node.func.id}`. Write the code out"
    if isinstance(node, ast.Call) and node.args and _PATCHES & {*ast.unparse(node.func).split(".")}:
        target = node.args[0]
        first = str(target.value).partition(".")[0] if isinstance(target, ast.Constant) else _root(target)
        if first in code.imported or isinstance(target, ast.Constant):
            return f"patches `{ast.unparse(target)}`. Leave the package as it is installed"
    return ""


def _tests_the_version(node: ast.AST, code: _Code) -> str:
    """Object to a look at the version, or at what the package has. Only to print the version is allowed."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        origin = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        names = [f"{origin}{each.name}" for each in node.names]
        is_a_test = any(
            each.startswith(_READS_METADATA) or each.rpartition(".")[2] in _TELLS_THE_VERSION for each in names
        )
    elif isinstance(node, ast.Call):
        looks_up = _name(node.func) in _INSPECTS or (_name(node.func) == "getattr" and len(node.args) > 2)
        is_of_the_package = bool(node.args) and _root(node.args[0]) in code.imported
        asks_for_the_version = any("version" in ast.unparse(each).lower() for each in node.args[1:2])
        is_a_test = is_of_the_package and (looks_up or (_name(node.func) == "getattr" and asks_for_the_version))
    elif isinstance(node, ast.Attribute):
        is_a_version = node.attr in _TELLS_THE_VERSION and not _is_only_printed(node, code)
        is_a_test = is_a_version or (node.attr in _LOCATES and _root(node) in code.imported)
    else:
        is_a_test = False
    return "tests which version is installed. Do the same on every release" if is_a_test else ""


def _is_only_printed(node: ast.expr, code: _Code) -> bool:
    match code.statement_at(node.lineno):
        case ast.Expr(ast.Call(ast.Name("print"), arguments)):
            return not any(isinstance(each, ast.Compare | ast.IfExp) for one in arguments for each in ast.walk(one))
    return False


def _quoted_messages(symptoms: Sequence[Symptom]) -> Iterator[str]:
    """Yield the message of each error and warning that the report complains of."""
    for symptom in symptoms:
        if symptom.role in ("wrong", "shown") and symptom.kind != "title":
            yield from re.findall(r"(?<!Assertion)(?:Error|Exception|Warning): (.+)", symptom.seen)


def _words(text: str) -> list[str]:
    return re.findall(r"[A-Za-z]+", text)


def objection_to_run(script: Script, match: Match, outcome: Outcome, symptoms: Sequence[Symptom]) -> str:
    """Object to a run that does what the report describes, if the script did that and not the package."""
    supplied, bug = script.supplied, match.bug
    assert supplied
    code = _Code(script.text, supplied.modules)
    lines = {script.original_line(number): number for number in range(1, script.text.count("\n") + 2)}
    if isinstance(bug, WrongOutputBug):
        printed = (each.printed for each in bug.statements)
        whys = [_objection_to_output(each, code.statement_at(lines.get(each.line, 0)), code) for each in printed]
        if all(whys):
            return whys[-1]
    elif outcome.signature and (isinstance(bug, FailureInPlaceOfOutput) or bug.verdict(outcome) == "bad"):
        frames = outcome.signature.frames
        own = [each for each in frames if each.file == SCRIPT]
        statement = code.statement_at(lines.get(own[-1].line, 0)) if own else None
        is_inside = any(each.file.partition("/")[0].removesuffix(".py") in supplied.modules for each in frames)
        if isinstance(statement, ast.Raise) or (statement and "exit(" in ast.unparse(statement)):
            return f"its line {own[-1].line} raises the error itself. Let the package raise it, or use an assert"
        if statement and not is_inside and not code.uses_the_package(getattr(statement, "test", statement)):
            return f"the failure arises at its line {own[-1].line}, which does not use the package"
        is_own_check = is_scripts_own_check(outcome.signature)
        if is_own_check and not match.quote:
            return _objection_to_check(supplied.text, outcome, symptoms) or _objection_to_subject(
                code, script.report_text
            )
        if supplied.arises_in_package and not is_inside and not is_own_check:
            return "its error arises outside the package, and the report's traceback passes through it"
    return "" if match.is_firm and match.quote else _objection_to_subject(code, script.report_text)


def _objection_to_output(printed: StatementOutput, statement: ast.stmt | None, code: _Code) -> str:
    if not statement or not code.uses_the_package(statement):
        return f"its line {printed.line} prints the quoted output without using the package"
    choices = (part for each in ast.walk(statement) if isinstance(each, ast.IfExp) for part in (each.body, each.orelse))
    if any(isinstance(each, ast.Constant) and printing.has_value(printed.text, str(each.value)) for each in choices):
        return f"its line {printed.line} spells out the quoted output. Print what the package returns"
    return ""


def _objection_to_check(text: str, outcome: Outcome, symptoms: Sequence[Symptom]) -> str:
    """Object to a failed check that has nothing to do with the values that the report calls wrong and right."""
    values = [each for each in symptoms if each.kind == "output" and each.role in ("wrong", "expected")]
    if not any(each.role == "wrong" for each in values):
        return ""
    code = "".join(f"{text} {outcome.stdout} {outcome.signature}".replace('"', "'").split())
    if any("".join(each.seen.replace('"', "'").split()) in code for each in values):
        return ""
    wrong = next(each.seen for each in values if each.role == "wrong")
    return f"its check fails, but the report is about the output {wrong[:80]!r}. Print that, or assert the right one"


def _objection_to_subject(code: _Code, report: str) -> str:
    """Object to a script that uses nothing that the report names, where no quoted text shows that they agree."""
    used = {
        _name(each) for each in code.nodes if isinstance(each, ast.Attribute | ast.Name) and code.uses_the_package(each)
    }
    keywords = {each.arg or "" for each in code.nodes if isinstance(each, ast.keyword)}
    used |= {name for each in keywords for name in (each, each.rpartition("__")[2])}
    modules = {each.name for node in code.nodes if isinstance(node, ast.Import) for each in node.names}
    named = {word.lower().strip("_") for word in re.findall(r"[A-Za-z_]\w{2,}", report)}
    # Commands, options and directives are named in strings.
    in_title = {word for word in _words(report.partition("\n")[0].lower()) if len(word) >= _SHORTEST_TELLING_WORD}
    is_in_a_string = bool((in_title - modules) & set(_words(" ".join(_strings_in_use(code)).lower())))
    if is_in_a_string or any(each.lower().strip("_") in named for each in used - modules):
        return ""
    return "it uses no function, class or argument of the package that the report names, so it may show another bug"


def _strings_in_use(code: _Code) -> Iterator[str]:
    """Yield the strings that a script passes to the package or writes to files, and not its own messages."""
    for call in code.nodes:
        if isinstance(call, ast.Call) and code.uses_the_package(call.func):
            constants = (each.value for each in ast.walk(call) if isinstance(each, ast.Constant))
            yield from (each for each in constants if isinstance(each, str))
