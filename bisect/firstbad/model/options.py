"""The options that a user may give. They are validated here, once, whether typed or saved in a script."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from firstbad.model.checks import (
    Axes,
    Day,
    DependencyTarget,
    Expectation,
    Global,
    Globals,
    Globs,
    Margin,
    Name,
    Names,
    Pins,
    Python,
    Range,
    Requirements,
    Seconds,
    Shard,
    Size,
    Text,
    Variable,
)
from firstbad.model.errors import InputError


class StrictTable(BaseModel):
    """The base of every table that users type. Keys are written with dashes, and an unknown key is an error."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        validate_by_name=True,
        alias_generator=lambda name: name.rstrip("_").replace("_", "-"),
    )

    def explicit_values(self) -> dict[str, Any]:
        """Return the values that were set explicitly, without the defaults."""
        return {name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set}


Table = TypeVar("Table", bound=StrictTable)


# What a report says of a passage: that it is the bug, nothing, that it is a control, or that it was wanted instead.
Role = Literal["wrong", "shown", "right", "expected"]


class Symptom(StrictTable):
    """One thing that a report says goes wrong, or one of its passages, in which a run's output is looked for."""

    kind: Literal["error", "output", "warning", "hang", "crash", "disagreement", "title", "text"]
    seen: Text = ""  # the error's line, the output, the warning or the passage
    role: Role = "wrong"
    expected: Text = ""  # the output that would be right
    should_raise: bool = False  # the right behaviour is to raise an error
    spaces_count: bool = False  # the report is about whitespace, which is otherwise ignored
    order_counts: bool = False  # the report is about the order of items, which is otherwise ignored
    intermittent: bool = False  # the report says that it happens only in some runs
    from_script: bool = False  # the error must come from a check in the script, and not from within a package
    statement: Text = ""  # the statement that prints it; empty for any statement


class Settings(StrictTable):
    """The options that describe a repro. Only these may appear in a script's `[tool.firstbad]` table."""

    format: Literal[1] = 1
    package: Name | None = None
    range: Range | None = None
    pre: bool = False
    nightlies: bool = False
    good: Text | None = None
    bad: Text | None = None
    reported: Text | None = None
    reported_with: Pins = []
    as_reported: bool = False
    filed: Day | None = None
    symptoms: list[Symptom] = []
    expect: Expectation | None = None
    any_failure: bool = False
    with_: Requirements = []
    without: Names = []
    python: Python | None = None
    prefer_python: Python | None = None
    as_of: Day | None = None
    repair: bool = True
    installer: Literal["uv", "pip"] = "uv"
    env: dict[Variable, Text] = {}
    args: list[Text] = []
    files: Globs = []
    timeout: Seconds = 300.0
    pass_after: Seconds | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    watch: Globals = []
    rtol: Margin | None = None
    atol: Margin | None = None
    axes: Annotated[Axes, Field(validation_alias=AliasChoices("axes", "axis"))] = {}
    cover: Literal["full", "pairwise"] = "full"
    flaky: bool = False
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    budget: Annotated[int, Field(ge=2)] | None = None
    metric: Global | None = None

    @property
    def is_from_report(self) -> bool:
        """Whether a report says what the bug is, and no option asks for another kind of search."""
        return bool(self.symptoms) and not (self.any_failure or self.watch or self.metric)

    @property
    def may_be_flaky(self) -> bool:
        """Whether the user or the report says that the bug shows only in some runs."""
        return self.flaky or any(symptom.intermittent for symptom in self.symptoms)

    def merged_over(self, lower: "Settings") -> Self:
        """Return `lower` overridden by these settings. Requirements, variables and axes are combined."""
        merged = lower.explicit_values() | self.explicit_values()
        if self.with_ and lower.with_:
            merged["with_"] = lower.with_ + self.with_
        if self.env and lower.env:
            merged["env"] = lower.env | self.env
        if self.axes and lower.axes:
            merged["axes"] = lower.axes | self.axes
        return self.model_copy(update=merged)


class BuildOptions(StrictTable):
    """The options that say where builds and profiles come from."""

    index_url: str | None = None
    nightly_url: str | None = None
    commits: str | None = None
    base: str | None = None
    profile: list[Path] = []
    wheels_only: bool = False


class RunLimits(StrictTable):
    """The options that say what a run may use."""

    network: bool = False
    gpu: bool = False
    full_install: bool = False
    memory_limit: Size | None = None
    process_limit: Annotated[int, Field(ge=1)] = 512


class HostOptions(StrictTable):
    """The options for how this machine does the work. They change no result, so `repeat` commands leave them out."""

    sandbox: Literal["auto", "bubblewrap", "unshare", "landlock", "none"] = "auto"
    jobs: Annotated[int, Field(ge=1)] | None = None
    cluster: str | None = None
    fresh: bool = False
    offline: bool = False
    cache_dir: Path | None = None
    cache_limit: Size | None = None


class Options(HostOptions, RunLimits, BuildOptions, Settings):
    """Every option, as the command line and the API take them."""

    # How much of the work a command does.
    shard: Shard | None = None
    quick: bool = False
    hints: bool = True
    time_limit: Seconds | None = None
    repository: Text | None = None  # where a patch's commits are looked up; "none" for nowhere
    # Where a suite's tests come from, and how they are run.
    tests_from: Text | None = None  # a release, a git revision or an sdist, in place of the files on disk
    durations: Path | None = None  # an earlier finding, by whose times the shards are balanced
    cold: bool = False  # never fork a file's run from a process that has already imported the package
    # What a qualification compares, and how it explains what it finds.
    since: Path | None = None
    pull_request: bool = False
    patches: bool = False
    dependencies: DependencyTarget | None = None
    # How a bug report is made into a script, and whether any script may be changed.
    script: Path | None = None  # to run in place of the report's own
    rewrite: bool = True
    reading: Annotated[int, Field(ge=1)] | None = None
    # The changes that repairs and cross-checks make to a cell, so that `firstbad run` can repeat the same one.
    constraint: Requirements = []
    prefer: Pins = []
    only_binary: Names = []
    port_rounds: Annotated[int, Field(ge=0)] | None = None

    def subset(self, kind: type[Table]) -> Table:
        """Return the explicitly set options that belong to the smaller table `kind`."""
        given = {name: value for name, value in self.explicit_values().items() if name in kind.model_fields}
        return kind.model_construct(**given)


def validate(model: type[Table], data: Mapping[str, Any], where: str, prefix: str = "") -> Table:
    """Parse `data` as a `model`, or raise one error that lists every mistake."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = dict.fromkeys(_describe_problem(model, problem, prefix) for problem in error.errors())
        raise InputError(f"In {where}: " + "; ".join(problems) + ".") from None


def _describe_problem(model: type[StrictTable], problem: ErrorDetails, prefix: str) -> str:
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
