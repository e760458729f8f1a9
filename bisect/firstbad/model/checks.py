"""The types of the values that users type. Each is validated when it is read."""

import re
from datetime import date
from typing import Annotated, Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name
from pydantic import AfterValidator, BeforeValidator, Field

from firstbad.model.days import parse_day, today
from firstbad.model.python import OLDEST_PYTHON

# Python 3.10 and later add "Did you mean", mostly only when printing. The optional backslash is for an escaped copy.
_SUGGESTION = re.compile(
    r"(has no attribute '\w+'|is not defined|cannot import name .*?|unexpected keyword argument '\w+')"
    r"\\?\. Did you (?:mean|forget).*"
)


def without_suggestion(message: str) -> str:
    """Remove the "Did you mean ...?" that Python appends to an error message."""
    return _SUGGESTION.sub(r"\1", message)


def expect_patterns(expect: str) -> list[str]:
    """Return the regular expressions to try for an --expect value: itself, if it is valid, and its escaped text."""
    text = without_suggestion(expect)
    return [re.escape(text)] if _why_unusable_as_pattern(text) else [text, re.escape(text)]


def _why_unusable_as_pattern(text: str) -> str | None:
    try:
        matches_empty_text = re.search(text, "")
    except (re.error, RecursionError, OverflowError) as error:
        return f"it is not a regular expression ({error}); escape special characters"
    return "it matches every run; give text that only the bug prints" if matches_empty_text else None


def check_python(value: str) -> str:
    match = re.fullmatch(r"(?:python ?)?(3\.(\d+)(?:\.\d+)?)", value.strip().lower())
    if not match or int(match[2]) < OLDEST_PYTHON:
        raise ValueError(f"give a Python version from 3.{OLDEST_PYTHON} on, such as 3.10")
    return match[1]


def _check_requirement(value: str) -> str:
    try:
        return str(Requirement(value))
    except InvalidRequirement:
        raise ValueError("write a requirement in pip's syntax, such as numpy<2") from None


def _check_pin(value: str) -> str:
    if not re.fullmatch(r"[\w.-]+==[\w.!+]+", value):
        raise ValueError("write a name and its version, such as numpy==1.26.4")
    return value


def _check_name(value: str) -> str:
    try:
        return canonicalize_name(value, validate=True)
    except InvalidName:
        raise ValueError("give a package's name alone, such as ray") from None


def _check_range(value: str) -> str:
    ends = re.fullmatch(r"\s*(\d[\w.]*?)\s*(?:\.\.|-|\u2013)\s*(\d[\w.]*)\s*", value)
    try:
        return str(SpecifierSet(f">={ends[1]},<={ends[2]}" if ends else value))
    except InvalidSpecifier:
        raise ValueError("write a version specifier, such as '>=2.3,<2.10'") from None


def _check_pattern(value: str) -> str:
    if problem := _why_unusable_as_pattern(value):
        raise ValueError(problem)
    return value


def _check_expectation(value: str) -> str:
    """Validate an --expect value.

    Several words are accepted as a pasted message; anything else must be a valid regex.
    """
    is_message = re.search(r"\w:? \S*\w", value)
    return value if is_message and not re.fullmatch(r"\|.*|.*[^|]\|", value) else _check_pattern(value)


def _check_variable(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", value):
        raise ValueError("a variable's name is letters, digits and underscores")
    return value


def _check_watch(value: str) -> str:
    if not all(part.isidentifier() for part in value.split(".")):
        raise ValueError("give the name of a global of the script, such as loss or result.reward")
    return value


def _check_shard(value: str) -> str:
    match = re.fullmatch(r"(\d+)/(\d+)", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("write it as I/N, with I from 1 to N")
    return value


def _parse_size(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmgt]?)i?b?", value.strip().lower())
    if not match:
        raise ValueError("write a size as 500MB or 20GB")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def _to_text(value: object) -> object:
    if isinstance(value, float):
        raise ValueError("put it in quotes: as a number, 3.10 would be read as 3.1")
    return str(value) if type(value) is int else value


def _to_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _parse_axes(value: object) -> object:
    """Turn a TOML table, or strings in the form that --axis takes, into a mapping from each axis to its values."""
    if isinstance(value, str | list):
        pairs = [_split_axis(str(each)) for each in _to_list(value)]
    elif isinstance(value, dict):
        variables = value["env"] if isinstance(value.get("env"), dict) else {}
        pairs = [(name, each) for name, each in value.items() if each is not variables]
        pairs += [(f"env.{name}", each) for name, each in variables.items()]
    else:
        return value
    axes: dict[str, list[object]] = {}
    for name, values in pairs:
        is_variable = name.startswith("env.")
        key = f"env.{_check_variable(name.removeprefix('env.'))}" if is_variable else _check_name(name)
        # A comma before an operator continues a specifier, as in ">=2.4,<2.8".
        separator = "," if is_variable else ",(?![<>=~!])"
        items = re.split(separator, values) if isinstance(values, str) else values
        if not isinstance(items, list) or not items or (not is_variable and "" in items):
            raise ValueError(f"give the axis {name} a list of values")
        axes.setdefault(key, []).extend(item.strip() if isinstance(item, str) else item for item in items)
    return axes


def _split_axis(text: str) -> tuple[str, object]:
    found = re.fullmatch(r"\s*([\w.-]+)\s*(?:==?|(?=[<>~!]))(.*)", text, re.S)
    if not found:
        raise ValueError("write an axis as NAME=V1,V2, such as ray=2.4.0,2.5.1")
    return found[1], found[2]


def _check_dependency_target(value: object) -> str:
    if value in ("newest", "pre", "nightly"):
        return str(value)
    try:
        day = parse_day(value)
    except ValueError:
        raise ValueError("give `newest`, `pre`, `nightly`, or a date such as 2025-11-20") from None
    if day > today():
        raise ValueError("that day is in the future")
    return day.isoformat()


Text = Annotated[str, BeforeValidator(_to_text), Field(pattern=r"^[^\x00]*$")]
Day = Annotated[date, BeforeValidator(parse_day)]
DependencyTarget = Annotated[str, BeforeValidator(_check_dependency_target)]
Python = Annotated[Text, AfterValidator(check_python)]
Requirements = Annotated[list[Annotated[str, AfterValidator(_check_requirement)]], BeforeValidator(_to_list)]
Size = Annotated[int, BeforeValidator(_parse_size), Field(ge=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Margin = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Pattern = Annotated[str, AfterValidator(_check_pattern)]
Expectation = Annotated[str, AfterValidator(_check_expectation)]
Axes = Annotated[dict[str, list[Text]], BeforeValidator(_parse_axes)]
Name = Annotated[str, AfterValidator(_check_name)]
Names = Annotated[list[Name], BeforeValidator(_to_list)]
Pins = Annotated[list[Annotated[str, AfterValidator(_check_pin)]], BeforeValidator(_to_list)]
Range = Annotated[str, AfterValidator(_check_range)]
Variable = Annotated[str, AfterValidator(_check_variable)]
Globs = Annotated[list[str], BeforeValidator(_to_list)]
Global = Annotated[str, AfterValidator(_check_watch)]
Globals = Annotated[list[Global], BeforeValidator(_to_list)]
Shard = Annotated[str, AfterValidator(_check_shard)]
