"""A finding as a JSON file."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from firstbad.model.errors import InputError
from firstbad.output.finding import SCHEMA, Finding
from firstbad.output.text import escape_workflow_commands, one_line
from firstbad.textfiles import decode
from firstbad.textfiles.overwrites import record_input

_REMEDY = "Give a file that a firstbad command wrote with --json or --results."
_NON_FINITE = ("NaN", "Infinity", "-Infinity")


def dumps(finding: Finding) -> str:
    """Write the finding as strict JSON, in ASCII. Non-finite numbers become strings, such as "NaN"."""
    return (
        escape_workflow_commands(
            json.dumps(_to_strict_json(finding.model_dump()), indent=2, allow_nan=False), "\\u005b"
        )
        + "\n"
    )


def load(path: Path, finding_class: Callable[[str], type[Finding] | None]) -> Finding:
    """Read and validate a saved finding. `finding_class` gives the class for a command's name."""
    data = _read_json(path)
    _check_schema(path, data)
    if not (kind := finding_class(str(data.get("command")))):
        command = one_line(repr(data.get("command")), 100)
        raise InputError(f"{path} is not a valid finding: command: {command} is not one of firstbad's.", _REMEDY)
    try:
        finding = kind.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{path} is not a valid finding: {_describe_first_error(error)}.", _REMEDY) from None
    # Pydantic reads "NaN" back wherever it expects a float; watched values have no declared type.
    for run in finding.runs:
        run.values = _restore_non_finite(run.values)
    return finding


def _to_strict_json(value: Any) -> Any:
    """Replace what strict JSON cannot hold: lone surrogates by escapes, and non-finite floats by strings."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_to_strict_json(key): _to_strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_strict_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def _restore_non_finite(value: Any) -> Any:
    """Turn the strings "NaN", "Infinity" and "-Infinity" back into floats, at any depth."""
    if isinstance(value, dict):
        return {key: _restore_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_restore_non_finite(item) for item in value]
    return float(value) if value in _NON_FINITE else value


def _read_json(path: Path) -> Any:
    record_input(path)
    try:
        return json.loads(decode(path.read_bytes()))
    except FileNotFoundError:
        raise InputError(f"There is no finding at {path}.", _REMEDY) from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", _REMEDY) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}.", _REMEDY) from None


def _check_schema(path: Path, data: Any) -> None:
    if not isinstance(data, dict) or not isinstance(data.get("schema"), int):
        raise InputError(f"{path} is not a finding: it has no `schema` number.", _REMEDY)
    if data["schema"] > SCHEMA:
        raise InputError(
            f"{path} has schema {data['schema']}, and this firstbad reads up to {SCHEMA}.",
            "Upgrade firstbad to read it.",
        )


def _describe_first_error(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return one_line(f"{where}: {problem['msg']}", 300)
