"""What identifies a failure."""

from firstbad.model.record import Record

SCRIPT = "<repro>"  # the file of a frame in the script itself


class Frame(Record):
    file: str  # relative to site-packages, or "<repro>" for the script itself
    line: int
    function: str


class Signature(Record):
    """A failure's root cause, free of whatever varies between runs."""

    type: str
    message: str
    frames: list[Frame] = []  # innermost last
    related: list["Signature"] = []  # the other exceptions of its chain, less the wrappers
    is_consequence: bool = False  # of a related one: it was raised from the root cause, and not before it

    def __str__(self) -> str:
        return f"{self.type}: {self.message}" if self.message else self.type
