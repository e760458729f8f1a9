"""What a user may ask for. Values are checked here, once, whether they were typed or saved in a script."""

import difflib
import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import InvalidName, canonicalize_name
from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)
from pydantic_core import ErrorDetails

from firstbad.errors import InputError

OLDEST_PYTHON = 6


def today() -> date:
    return datetime.now(UTC).date()


def parse_day(value: object) -> date:
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    try:
        return today() if str(value).lower() == "today" else date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("write a date as 2023-06-21, or `today`") from None


def check_python(value: str) -> str:
    match = re.fullmatch(r"(?:python ?)?(3\.(\d+)(?:\.\d+)?)", value.strip().lower())
    if not match or int(match[2]) < OLDEST_PYTHON:
        raise ValueError(f"give a Python version from 3.{OLDEST_PYTHON} on, such as 3.10")
    return match[1]


def _check_requirement(value: str) -> str:
    try:
        return str(Requirement(value))
    except InvalidRequirement:
        raise ValueError("write a requirement as pip takes it, such as numpy<2") from None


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
    try:
        matches_nothing_at_all = re.search(value, "")
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"it is not a regular expression ({error}); escape special characters") from None
    if matches_nothing_at_all:
        raise ValueError("it matches every run; give text that only the bug prints")
    return value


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


def _text(value: object) -> object:
    if isinstance(value, float):
        raise ValueError("put it in quotes: as a number, 3.10 would be read as 3.1")
    return str(value) if type(value) is int else value


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _parse_axes(value: object) -> object:
    """A table, or strings as --axis takes them, into name -> values."""
    if isinstance(value, str | list):
        found = [re.fullmatch(r"\s*([\w.-]+)\s*(?:==?|(?=[<>~!]))(.*)", str(each), re.S) for each in _listed(value)]
        if not all(found):
            raise ValueError("write an axis as NAME=V1,V2, such as ray=2.4.0,2.5.1")
        pairs = [(each[1], each[2]) for each in found if each]
    elif isinstance(value, dict):
        variables = value["env"] if isinstance(value.get("env"), dict) else {}
        pairs = [(name, each) for name, each in value.items() if each is not variables]
        pairs += [(f"env.{name}", each) for name, each in variables.items()]
    else:
        return value
    axes: dict[str, list[object]] = {}
    for name, values in pairs:
        key = f"env.{_check_variable(name[4:])}" if name.startswith("env.") else _check_name(name)
        # A comma before an operator continues a specifier, as in ">=2.4,<2.8".
        items = re.split(",(?![<>=~!])" if key[:4] != "env." else ",", values) if isinstance(values, str) else values
        if not isinstance(items, list) or not items or (key[:4] != "env." and "" in items):
            raise ValueError(f"give the axis {name} a list of values")
        axes[key] = [*axes.get(key, []), *(item.strip() if isinstance(item, str) else item for item in items)]
    return axes


Text = Annotated[str, BeforeValidator(_text), Field(pattern=r"^[^\x00]*$")]
Day = Annotated[date, BeforeValidator(parse_day)]
Python = Annotated[Text, AfterValidator(check_python)]
Requirements = Annotated[list[Annotated[str, AfterValidator(_check_requirement)]], BeforeValidator(_listed)]
Size = Annotated[int, BeforeValidator(_parse_size), Field(ge=0)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Pattern = Annotated[str, AfterValidator(_check_pattern)]
Axes = Annotated[dict[str, list[Text]], BeforeValidator(_parse_axes)]


class Strict(BaseModel):
    """A table that users type: keys are spelt with dashes, and an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        validate_by_name=True,
        alias_generator=lambda name: name.rstrip("_").replace("_", "-"),
    )


class Settings(Strict):
    """The options that describe a repro, and so may stand in its `[tool.firstbad]` table."""

    format: Literal[1] = 1
    package: Annotated[str, AfterValidator(_check_name)] | None = None
    range: Annotated[str, AfterValidator(_check_range)] | None = None
    pre: bool = False
    nightlies: bool = False
    good: Text | None = None
    bad: Text | None = None
    reported: Text | None = None
    expect: Pattern | None = None
    any_failure: bool = False
    with_: Requirements = []
    without: Annotated[list[Annotated[str, AfterValidator(_check_name)]], BeforeValidator(_listed)] = []
    python: Python | None = None
    prefer_python: Python | None = None
    as_of: Day | None = None
    repair: bool = True
    installer: Literal["uv", "pip"] = "uv"
    env: dict[Annotated[str, AfterValidator(_check_variable)], Text] = {}
    args: list[Text] = []
    files: Annotated[list[str], BeforeValidator(_listed)] = []
    timeout: Seconds = 300
    pass_after: Seconds | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    watch: Annotated[list[Annotated[str, AfterValidator(_check_watch)]], BeforeValidator(_listed)] = []
    rtol: Tolerance | None = None
    atol: Tolerance | None = None
    axes: Annotated[Axes, Field(validation_alias=AliasChoices("axes", "axis"))] = {}
    cover: Literal["full", "pairwise"] = "full"
    flaky: bool = False
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    budget: Annotated[int, Field(ge=2)] | None = None
    metric: Annotated[str, AfterValidator(_check_watch)] | None = None


class Options(Settings):
    """Every option. Those added here are about the user's machine, so a script cannot set them."""

    index_url: str | None = None
    nightly_url: str | None = None
    commits: str | None = None
    base: str | None = None
    profile: list[Path] = []
    network: bool = False
    wheels_only: bool = False
    sandbox: Literal["auto", "bubblewrap", "unshare", "none"] = "auto"
    memory_limit: Size | None = None
    process_limit: Annotated[int, Field(ge=1)] = 512
    jobs: Annotated[int, Field(ge=1)] | None = None
    cluster: str | None = None
    shard: Annotated[str, AfterValidator(_check_shard)] | None = None
    quick: bool = False
    hints: bool = True
    fresh: bool = False
    offline: bool = False
    cache_dir: Path | None = None
    cache_limit: Size | None = None

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set}

    def over(self, settings: Settings) -> Self:
        """These options on top of a script's settings. Requirements, variables and axes add up."""
        merged = {name: getattr(settings, name) for name in settings.model_fields_set} | self.given()
        if self.with_ and settings.with_:
            merged["with_"] = settings.with_ + self.with_
        for name in ("env", "axes"):
            if getattr(self, name) and getattr(settings, name):
                merged[name] = getattr(settings, name) | getattr(self, name)
        return self.model_copy(update=merged)


Table = TypeVar("Table", bound=Strict)


def validate(model: type[Table], data: Mapping[str, Any], where: str, prefix: str = "") -> Table:
    """`data` as a `model`, or one error that lists every mistake."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = dict.fromkeys(_describe(model, problem, prefix) for problem in error.errors())
        raise InputError(f"In {where}: " + "; ".join(problems) + ".") from None


def _describe(model: type[Strict], problem: ErrorDetails, prefix: str) -> str:
    path = [str(part) for part in problem["loc"] if isinstance(part, str) and "[" not in part]
    key = ".".join(path).rstrip("_").replace("_", "-")
    if problem["type"] != "extra_forbidden":
        reason = problem["msg"].removeprefix("Value error, ")
        return f"{prefix}{key} cannot be {problem['input']!r}: {reason[0].lower()}{reason[1:]}"
    if model is Settings and key.replace("-", "_") in Options.model_fields:
        return f"a script may not set `{key}`: remove it, and pass --{key} yourself if you trust the script"
    known = [field.alias or name for name, field in model.model_fields.items()]
    close = difflib.get_close_matches(key, known, n=1)
    remedy = f"did you mean `{close[0]}`?" if close else f"the settings are {', '.join(known)}"
    return f"`{key}` is not a setting ({remedy})"
