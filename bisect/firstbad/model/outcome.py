"""What one run did."""

import math
from typing import Annotated, Literal, NamedTuple

from pydantic import ConfigDict, Field, JsonValue

from firstbad.model.record import Record

SCRIPT = "<repro>"  # the file of a frame in the script itself
_KINDS = {"b": "bool", "i": "int", "u": "uint", "f": "float", "c": "complex"}


class Frame(Record):
    file: str  # relative to site-packages, or "<repro>" for the script itself
    line: int
    function: str


class Signature(Record):
    """A failure's root cause, free of whatever varies between runs."""

    type: str
    message: str
    frames: list[Frame] = []  # innermost last
    related: list["Signature"] = []  # the other exceptions of its chain, without those that only wrap another
    is_consequence: bool = False  # for a related exception: it was raised from the root cause, and not before it

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type


FaultKind = Literal[
    "network",
    "file",
    "argument",
    "variable",
    "input",  # from the keyboard
    "typo",  # a name that the script never defines
    "name",  # a name that the package lacks: misspelled, or not added yet
    "package",
    "gpu",
    "cluster",
    "compiler",  # for C++, with Python's headers
    "environment",  # the profile's known-good script fails there too
    "sandbox",  # Landlock refused what namespaces would have allowed in private
]


class SetupFault(Record):
    """Something that the script or its environment lacks, and that is not the package's fault."""

    kind: FaultKind
    subject: str = ""  # the file, variable, name or package
    # A certain fault is the bug only if the user says so. Any other can be, if some build passes with the same set-up.
    is_certain: bool = False


Status = Literal["pass", "fail", "timeout", "crash", "unbuildable", "skip"]


class WatchedValue(Record):
    """One value within a watched global variable. It is "opaque" if it could not be turned into data."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    kind: Literal["scalar", "array", "text", "opaque"]
    value: bool | int | float | str | None = None
    blob: Annotated[str, Field(pattern=r"^[\w-]*$")] = ""
    shape: list[Annotated[int, Field(ge=0)]] = []
    dtype: Annotated[str, Field(pattern=r"^([<>|]?(b1|[iu][1248]|f(2|4|8|16)|c(8|16|32)))?$")] = ""
    typed: bool = True  # False for a list of Python numbers, which has no dtype of its own

    @classmethod
    def unreadable(cls) -> "WatchedValue":
        return cls(kind="opaque", value="unreadable")

    @property
    def size(self) -> int:
        """Return the size of an array in bytes."""
        return math.prod(self.shape) * int(self.dtype.lstrip("<>|")[1:] or -1)

    @property
    def type_name(self) -> str | None:
        """Return the name of the dtype, such as "float32", or None if the value has none."""
        code = self.dtype.lstrip("<>|")
        if not code or not self.typed:
            return None
        return _KINDS[code[0]] + ("" if code[0] == "b" else str(8 * int(code[1:])))

    @property
    def number(self) -> float | None:
        return self.value if self.kind == "scalar" and isinstance(self.value, int | float) else None

    def summary(self) -> JsonValue:
        """Return a short form for a finding: an array's type and shape, or the value itself."""
        if self.kind == "array":
            return f"{self.type_name or 'list'}{self.shape}"
        if isinstance(self.value, float) and not math.isfinite(self.value):
            return str(self.value)
        return self.value[:200] if isinstance(self.value, str) else self.value


class StatementOutput(NamedTuple):
    """Everything that one statement of the script printed."""

    statement: str
    line: int  # the statement's first line in the user's file
    text: str
    alternatives: tuple[int, ...] = ()  # the lines of the statements that run in its place, as under an `else`


class Outcome(Record):
    status: Status
    signature: Signature | None = None
    reason: str = ""
    seconds: float = 0
    peak_memory: int = 0
    stdout: str = ""
    left_out: str = ""  # a checksum of the middle of `stdout`, where that was too long to keep
    log: str = ""
    traceback: str = ""
    values: dict[str, WatchedValue] = {}
    tests: list[str] = []
    cases: dict[str, "Outcome"] | None = None  # the outcome of each test; None unless the test runner finished
    finished: dict[str, "Outcome"] = {}  # if it did not finish: the outcome of each test that had ended by then
    helpers_used: list[
        str
    ] = []  # the checkout's helpers inside the package that were imported, as the build lacks them
    skipped_on_import: bool = False  # as by pytest.importorskip
    executed: list[str] | None = None  # "file:first line:name" for each function that ran
    executed_by: dict[int, list[str]] = {}  # the same, by the script's line; -1 is an import, 0 another process
    lines: list[int] = []  # if requested: the lines of the script that ran
    operands: list[str] = []  # if requested: the values of some expressions when the script failed
    writes: list[tuple[int, str]] = []  # if requested: the output in pieces, each with the line that printed it
    matched: str | None = None  # the job's `expect`, if the output matched it
    limits: str | None = None  # a hash of the job's limits, if one of them cut the run or its output short
    steps: int | None = None  # how many lines it printed, or wrote to the profiles' progress files
    ended_early: bool = False  # it was stopped as a pass, well past the point where the bug shows
    isolation: str = ""
    is_partial: bool = False  # its environment lacked optional parts, none of which the run touched
    preambles: list[str] = []  # the profiles' `preambles` patterns that match its log
    guarded: list[str] | None = None  # absent optional modules that the failing line uses; None if not looked for
    has_attribute: bool = False  # the build defines the attribute that the script missed on some object
    # The runner adds the fields below to each outcome. They are not stored.
    versions: dict[str, str] = Field(default={}, exclude=True)  # of the packages, and of "python"
    background_errors: list[Signature] = Field(
        default=[], exclude=True
    )  # errors that ended a thread, task or child of a pass
    printed: list[StatementOutput] = Field(default=[], exclude=True)  # `writes`, by statement
    setup_fault: SetupFault | None = Field(default=None, exclude=True)

    @property
    def failed(self) -> bool:
        return self.status in ("fail", "timeout", "crash")

    @property
    def ran(self) -> bool:
        return self.failed or self.status == "pass"

    @property
    def is_blocked_by_setup(self) -> bool:
        """Whether the script certainly failed because of its set-up, and not because of the build."""
        return bool(self.setup_fault and self.setup_fault.is_certain)

    @property
    def is_informative(self) -> bool:
        """Whether the outcome says anything about the build: the script ran, and its set-up did not stop it."""
        return self.ran and not self.is_blocked_by_setup

    def __str__(self) -> str:
        return str(self.signature or (f"{self.status}: {self.reason}" if self.reason else self.status))
