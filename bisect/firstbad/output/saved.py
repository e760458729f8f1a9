"""A finding as a JSON file."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from firstbad.model.errors import InputError
from firstbad.output.finding import SCHEMA, Finding
from firstbad.output.text import disarmed, one_line
from firstbad.textfiles import decode
from firstbad.textfiles.overwrites import record_input

_REMEDY = "Give a file that a firstbad command wrote with --json or --results."
_NON_FINITE = ("NaN", "Infinity", "-Infinity")


def dumps(finding: Finding) -> str:
    """Strict JSON, in ASCII. It has no non-finite numbers, so those are written as strings, such as "NaN"."""
    return disarmed(json.dumps(_strict(finding.model_dump()), indent=2, allow_nan=False), "\\u005b") + "\n"


def load(path: Path, finding_class: Callable[[str], type[Finding] | None]) -> Finding:
    data = _read_json(path)
    _check_schema(path, data)
    if not (kind := finding_class(str(data.get("command")))):
        command = one_line(repr(data.get("command")), 100)
        raise InputError(f"{path} is not a valid finding: command: {command} is not one of firstbad's.", _REMEDY)
    try:
        finding = kind.model_validate(data)
    except ValidationError as error:
        raise InputError(f"{path} is not a valid finding: {_first_problem(error)}.", _REMEDY) from None
    # Pydantic reads "NaN" back wherever it expects a float; watched values have no declared type.
    for run in finding.runs:
        run.values = _revive(run.values)
    return finding


def _strict(value: Any) -> Any:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if isinstance(value, dict):
        return {_strict(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    return value


def _revive(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _revive(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_revive(item) for item in value]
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


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    return one_line(f"{where}: {problem['msg']}", 300)
