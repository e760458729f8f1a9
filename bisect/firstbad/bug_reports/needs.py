"""Notes on what a report's script needs besides packages, such as files, arguments, a network or a GPU.

They are for the reader of an imported script. A run shows for itself what it lacks.
"""

import ast
from collections.abc import Iterator
from pathlib import PurePosixPath

from firstbad.model.python import parse_leniently
from firstbad.repro import syntax

_READS_A_FILE = ("open", "load", "read_", "imread", "from_file", "genfromtxt", "restore", "from_checkpoint")
_WRITES_A_FILE = ("save", "to_", "write", "dump")
_DATABASES = ("postgres", "mysql", "mariadb", "mssql", "oracle", "redis", "mongodb")
_LOCAL_HOSTS = ("://localhost", "://127.0.0.1", "://0.0.0.0")

# What a script needs, by pieces of its code.
_NEEDS = {
    "may need command-line arguments": ("sys.argv[1", "click.command", "typer.run", "typer.Typer", "required=True)"),
    "reads standard input": (" input(", "sys.stdin"),
    "downloads data": ("from_pretrained(", "load_dataset(", "load_data(", "hub.load(", "download=True", "trained=True"),
    "defines or starts a server, so the bug may need a request from a second process": (
        "run_simple(",
        "serve_forever(",
        "uvicorn.run(",
        "app.run(",
        ".route(",
    ),
    "has `import *`, so undefined names could not be detected": ("import *",),
    "prints a version, so its output differs on every release; remove that line to compare output": ("__version__",),
}
_LINKS = {
    "The report links to code kept elsewhere.": ("gist.github.com", "colab.research.google.com", "pastebin.com"),
    "The report has an attachment, which was not fetched.": ("/files/",),
    "The report points to a script kept elsewhere.": ("found here", "found [here", "available here", "available [here"),
}


def script_notes(script: str) -> list[str]:
    """Return a sentence for each thing that the script seems to need, or that may spoil its run."""
    found = [need for need, pieces in _NEEDS.items() if any(piece in script for piece in pieces)]
    return [f"The script {need}." for need in (*found, *_file_and_network_needs(parse_leniently(script)))]


def link_notes(text: str) -> list[str]:
    """Return a sentence for each sign that the report keeps its script in a link or an attachment."""
    return [sentence for sentence, pieces in _LINKS.items() if any(piece in text for piece in pieces)]


def _file_and_network_needs(tree: ast.Module) -> Iterator[str]:
    """Describe the input files and servers that the script needs, as phrases to follow "The script"."""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    written = {text for call in calls if _writes_a_file(call) for text in _string_arguments(call)}
    read = [text for call in calls if _name(call).startswith(_READS_A_FILE) for text in _string_arguments(call)[:1]]
    if files := [text for text in read if text not in written and _is_a_path(text)]:
        yield f"reads files that the report does not include: {', '.join(list(dict.fromkeys(files))[:5])}"
    strings = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str))
    addresses = [text[:200] for text in strings if "://" in text[:20] and " " not in text]
    remote = [address for address in addresses if not any(host in address for host in _LOCAL_HOSTS)]
    if any(address.startswith(_DATABASES) for address in addresses):
        yield "needs a database server"
    elif address := next((each for each in remote if each.startswith(("http", "s3", "gs", "ws"))), None):
        yield f"may need the network (--network): it names {address}"
    if len(remote) < len(addresses):
        yield "may need a server on this machine"


def _name(call: ast.Call) -> str:
    return syntax.dotted_name(call).rpartition(".")[2]


def _is_a_path(text: str) -> bool:
    return "://" not in text and "\n" not in text and ("/" in text or PurePosixPath(text).suffix[1:2].isalpha())


def _string_arguments(call: ast.Call) -> list[str]:
    values = [*call.args, *(keyword.value for keyword in call.keywords)]
    return [each.value[:200] for each in values if isinstance(each, ast.Constant) and isinstance(each.value, str)]


def _writes_a_file(call: ast.Call) -> bool:
    modes = [text for text in _string_arguments(call)[1:] if text.rstrip("bt+") in ("w", "a", "x")]
    return _name(call).startswith(_WRITES_A_FILE) or bool(modes)
