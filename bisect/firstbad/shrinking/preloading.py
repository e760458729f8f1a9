"""The imports of a script that can be made ahead of it."""

import ast
import re

from firstbad.model.python import parse_leniently

_STEERS_IMPORTS = re.compile(r"\b(environ|putenv|sys\.(path|modules|meta_path)|warnings\.)")


def early_imports(code: str) -> tuple[str, ...]:
    """One statement for each module. They end where the script may change how the rest are imported."""
    imports = []
    for statement in parse_leniently(code).body:
        if isinstance(statement, ast.Import):
            imports += [f"import {alias.name}" for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and not statement.level:
            imports.append(ast.unparse(statement))
        elif _STEERS_IMPORTS.search(ast.unparse(statement)):
            break
    return tuple(imports)
