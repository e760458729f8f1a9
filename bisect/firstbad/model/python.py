"""Facts and helpers that apply to every Python version that a script may run on."""

import ast
import sys
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

OLDEST_PYTHON = 6

# The standard library of any Python that a build may run on, not only of ours.
STDLIB_MODULES = frozenset(sys.stdlib_module_names) | frozenset(
    """__main__ aifc annotationlib asynchat asyncore audioop binhex cgi cgitb chunk compression crypt distutils
    dummy_threading formatter imghdr imp lib2to3 macpath mailcap msilib nis nntplib ossaudiodev parser pipes
    smtpd sndhdr spwd sunau symbol telnetlib test uu xdrlib""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Interpreter:
    version: str
    path: Path
    needs_libraries: bool = False  # whether it needs the libraries on the user's LD_LIBRARY_PATH

    @property
    def minor(self) -> int:
        return int(self.version.split(".")[1])

    @property
    def prefix(self) -> Path:
        return self.path.parent.parent

    def satisfies(self, request: str) -> bool:
        """Whether this is the requested version, given as "3.10" or "3.10.4"."""
        return f"{self.version}.".startswith(f"{request}.")


def parse_leniently(source: str | bytes) -> ast.Module:
    """Parse Python source without warnings. Return an empty module if it is not valid."""
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, ValueError, RecursionError):
        return ast.parse(source)
    return ast.Module(body=[], type_ignores=[])
