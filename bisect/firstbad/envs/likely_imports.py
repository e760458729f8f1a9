"""Predicts which installed modules a script will import, so that they can be compiled on all cores before it runs."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

# Only unindented statements, since the others may never run. Parsing each file would take as long as compiling it.
_IMPORT = re.compile(r"\n(?:from +([\w.]+) +)?import +(\([^)]*\)|[^\n#;]*)")
_COMMENT_OR_ALIAS = re.compile(r"#.*|\sas\s+\w+")
_START = 2**17  # characters of each file that are read


def follow_imports(site_packages: Path, modules: Iterable[str]) -> list[str]:
    """Return the files in `site_packages` that importing `modules` loads, as far as their text shows."""
    folder, seen, files = str(site_packages), set[str](), []
    pending = list(modules)
    while pending:
        name = pending.pop()
        if name in seen or not all(map(str.isidentifier, name.split("."))):
            continue
        seen.add(name)
        parent, stem = name.rpartition(".")[0], name.replace(".", "/")
        pending.append(parent)
        for file, package in ((f"{stem}/__init__.py", name), (f"{stem}.py", parent)):
            if os.path.isfile(f"{folder}/{file}"):
                files.append(file)
                with open(f"{folder}/{file}", encoding="utf-8", errors="replace") as source:
                    pending += imports_in(source.read(_START), package)
    return files


def imports_in(text: str, package: str = "") -> Iterator[str]:
    """Yield the absolute names that a module of `package` imports. Many are attributes, and not modules."""
    for origin, listed in _IMPORT.findall(f"\n{text}"):
        names = re.findall(r"\w[\w.]*", _COMMENT_OR_ALIAS.sub("", listed))
        if dots := len(origin) - len(origin.lstrip(".")):
            origin = f"{package.rsplit('.', dots - 1)[0]}.{origin[dots:]}".strip(".")
        yield origin
        yield from (f"{origin}.{name}" if origin else name for name in names)
