"""Joins a checkout's tests to the installed package that they live in, in every Python process of a run.

The run's copy of the checkout holds the tests and none of the package's own code. The import system is told to find a
test module as though it were installed with the package, and never to find the package itself in the checkout.
"""

import json
import os
import sys
from importlib import machinery
from typing import Any, Dict, List, Optional

HERE = os.path.dirname(os.path.abspath(__file__))
WORK = os.path.join(os.path.dirname(HERE), "work")
_LOADERS: Any = [
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
]

_folders: Dict[str, str] = {}  # each folder of the package in the checkout, and its place in site-packages
_stand_ins: List[str] = []
_helpers: List[str] = []


class FinderAbovePackage(machinery.FileFinder):
    """Finds modules in the checkout's folder that holds the package, except for the package itself."""

    def find_spec(self, fullname: str, target: Any = None) -> Optional[machinery.ModuleSpec]:
        if _folders.get(os.path.join(self.path, fullname)) == fullname:
            return None
        return super().find_spec(fullname, target)


class FinderWithTests(machinery.FileFinder):
    """Finds modules in a folder of the installed package, and tests in the same folder of the checkout."""

    def __init__(self, installed: str, checkout: str) -> None:
        super().__init__(installed, *_LOADERS)
        self._checkout = machinery.FileFinder(checkout, *_LOADERS)

    def find_spec(self, fullname: str, target: Any = None) -> Optional[machinery.ModuleSpec]:
        installed, test = super().find_spec(fullname, target), self._checkout.find_spec(fullname, target)
        if test is None or test.origin in _stand_ins:
            return installed
        is_only_a_folder = test.loader is None
        if installed is not None and (is_only_a_folder or test.origin in _helpers):
            return installed
        return test


def finder_for(entry: str) -> machinery.FileFinder:
    """Return the finder for an entry of an import path, or raise ImportError to leave it to the usual one."""
    path = os.path.abspath(entry)
    if any(os.path.dirname(folder) == path for folder in _folders):
        return FinderAbovePackage(path, *_LOADERS)
    installed = path.partition("/site-packages/")[2]
    for folder, place in sorted(_folders.items(), key=lambda item: -len(item[1])):
        checkout = folder + installed[len(place) :]
        if (installed + "/").startswith(place + "/") and os.path.isdir(checkout):
            return FinderWithTests(path, checkout)
    raise ImportError


def install() -> None:
    """Read the run's layout, and make imports follow it. A forked run does so again, since its files are new."""
    with open(os.path.join(HERE, "package.json"), encoding="utf-8") as file:
        layout = json.load(file)
    _folders.clear()
    _folders.update({os.path.join(WORK, folder): place for folder, place in layout["folders"]})
    _stand_ins[:] = [os.path.join(WORK, folder, "__init__.py") for folder in layout["packages"]]
    _helpers[:] = [os.path.join(WORK, name) for name in layout["helpers"]]
    if finder_for not in sys.path_hooks:
        sys.path_hooks.insert(0, finder_for)
    sys.path_importer_cache.clear()


def imported_from_elsewhere() -> Optional[str]:
    """Return the path from which the package was imported, unless that is in the run's environment."""
    environment = os.path.realpath(sys.prefix) + "/"
    for name in {place.partition("/")[0] for place in _folders.values()}:
        file = file_of(sys.modules.get(name))
        if file and not (file.startswith(sys.prefix + "/") or os.path.realpath(file).startswith(environment)):
            return file
    return None


def helpers_used() -> List[str]:
    """Return the helpers that were imported from the checkout."""
    files = set(map(file_of, list(sys.modules.values())))
    return [os.path.relpath(path, WORK) for path in _helpers if path in files]


def file_of(module: object) -> Optional[str]:
    if not issubclass(type(module), type(sys)):
        return None
    file = object.__getattribute__(module, "__dict__").get("__file__")  # asking a lazy module would load it
    return file if isinstance(file, str) else None
