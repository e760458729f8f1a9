"""Notes on what a report's script needs besides packages, such as files, arguments, a network or a GPU."""

import ast
import re
from collections.abc import Iterator

from firstbad.repro import syntax

_READS_FILE = re.compile(r"(?:^|\.)(?:open|load\w*|read_\w+|imread|from_file|genfromtxt|restore|from_checkpoint)$")
_WRITES_FILE = re.compile(r"(?:^|\.)(?:save\w*|to_\w+|write\w*|dump)$")
_PATH = re.compile(r"[\w./\\:~ -]*(?:\.[A-Za-z]\w{0,8}|/[\w.-]*)")
_LOCAL = re.compile(r"://(?:localhost|127\.0\.0\.1|0\.0\.0\.0)")

_NEED_PATTERNS = (
    (r"\bsys\.argv\[1|\b(?:click|typer)\.(?:command|group|run|Typer)\b", "may need command-line arguments"),
    (r"""\.add_argument\(\s*+["']\w|\.add_argument\([^()]{0,200}required=True""", "needs command-line arguments"),
    (r"(?<![\w.])input\(|\bsys\.stdin\b", "reads standard input"),
    (r"\b(?:from_pretrained|load_dataset|load_data|hub\.load)\(|\b(?:download|pretrained)=True", "downloads data"),
    (r"""["'](?:postgres|mysql|mariadb|mssql|oracle|redis|mongodb)[\w+]{0,20}://""", "needs a database server"),
    (
        r"\b(?:run_simple|serve_forever|uvicorn\.run|app\.run|run_app)\(|\.route\(",
        "defines or starts a server, so the bug may need a request from a second process",
    ),
    (r"""\.cuda\(\)|["']cuda(?::\d)?["']|num_gpus["']?\s?[=:]\s?[1-9]""", "may need a GPU"),
    (r"\bimport \*", "has `import *`, so undefined names could not be detected"),
    (
        r"\bprint\([^\n]{0,100}__version__",
        "prints a version, so its output differs on every release; remove that line to compare output",
    ),
)
_LINKS = (
    (r"gist\.github\.com|colab\.research\.google\.com|pastebin\.com", "The report links to code kept elsewhere."),
    (r"/(?:user-attachments/)?files/\d+/", "The report has an attachment, which was not fetched."),
    (
        r"\b(?:script|repro\w{0,12}|notebook|code)\b[^\n.]{0,60}\b(?:found|available|is) \[?here\b",
        "The report points to a script kept elsewhere.",
    ),
)


def script_notes(script: str) -> list[str]:
    """Return a sentence for each thing that the script seems to need, or that may spoil its run."""
    tree = syntax.parse(script)
    found = [need for pattern, need in _NEED_PATTERNS if re.search(pattern, script)]
    if isinstance(tree, ast.Module):
        found += _file_and_network_needs([node for node in ast.walk(tree) if isinstance(node, ast.Call)], script)
    return [f"The script {need}." for need in found]


def link_notes(text: str) -> list[str]:
    """Return a sentence for each sign that the report keeps its script in a link or an attachment."""
    return [sentence for pattern, sentence in _LINKS if re.search(pattern, text, re.I)]


def _file_and_network_needs(calls: list[ast.Call], script: str) -> Iterator[str]:
    """Describe the input files and servers that the script needs, as phrases to follow "The script"."""
    written = {text for call in calls if _writes_a_file(call) for text in _string_arguments(call)}
    read = [
        text for call in calls if _READS_FILE.search(syntax.dotted_name(call)) for text in _string_arguments(call)[:1]
    ]
    if files := [text for text in read if text not in written and "://" not in text and _PATH.fullmatch(text)]:
        yield f"reads files that the report does not include: {', '.join(list(dict.fromkeys(files))[:5])}"
    addresses = re.findall(r"""["']((?:https?|s3|gs|wss?)://[^\s"']{1,200})""", script)
    if remote := [address for address in addresses if not _LOCAL.search(address)]:
        yield f"may need the network (--network): it names {remote[0]}"
    if any(map(_LOCAL.search, addresses)):
        yield "may need a server on this machine"


def _string_arguments(call: ast.Call) -> list[str]:
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    return [each.value[:200] for each in values if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def _writes_a_file(call: ast.Call) -> bool:
    modes = (text for text in _string_arguments(call)[1:] if re.fullmatch(r"[wax][bt+]{0,2}", text))
    return bool(_WRITES_FILE.search(syntax.dotted_name(call))) or any(modes)
