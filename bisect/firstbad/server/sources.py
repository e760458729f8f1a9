"""Reads and searches the Python files of a release, from its wheel."""

import re

from firstbad.engine.request import Request
from firstbad.index.archives import Archive
from firstbad.model.errors import InputError

MOST_LINES, _MOST_HITS, _MOST_FILES, _LONGEST_LINE = 300, 40, 100, 200


def read(request: Request, package: str, build: str, path: str, start: int) -> str:
    """Return some numbered lines of a file, or else the files under that path."""
    archive = _archive(request, package, build)
    if path in archive.files:
        lines = list(enumerate(archive.text(path).splitlines(), 1))[start - 1 :]
        more = [f"(and {len(lines) - MOST_LINES} more lines)"] if len(lines) > MOST_LINES else []
        return "\n".join([*(f"{number}: {line[:_LONGEST_LINE]}" for number, line in lines[:MOST_LINES]), *more])
    folder = f"{path.rstrip('/')}/".lstrip("/")
    inside = {
        "".join(each.removeprefix(folder).partition("/")[:2]) for each in archive.files if each.startswith(folder)
    }
    if not inside:
        raise InputError(f"The wheel has no Python file or folder {path!r}.", 'Give "" to list its top level.')
    return "\n".join(folder + each for each in sorted(inside)[:_MOST_FILES])


def search(request: Request, package: str, build: str, text: str, under: str) -> str:
    """Return the lines that hold `text`, each after its file and its number."""
    archive = _archive(request, package, build)
    paths = archive.search(re.escape(text), (each for each in archive.files if each.startswith(under)))
    lines = ((path, *each) for path in paths for each in enumerate(archive.text(path).splitlines(), 1))
    hits = [f"{path}:{number}: {line.strip()[:_LONGEST_LINE]}" for path, number, line in lines if text in line]
    more = [f"(and {len(hits) - _MOST_HITS} more; narrow `under`)"] if len(hits) > _MOST_HITS else []
    return "\n".join([*hits[:_MOST_HITS], *more]) or "(no line holds that text)"


def _archive(request: Request, package: str, build: str) -> Archive:
    found = request.finder(package).find(build)
    if not (archive := request.archives.for_release(found.release) if found.release else None):
        raise InputError(
            f"{found} has no wheel on the index.", "Give another release; a checkout you can read yourself."
        )
    return archive
