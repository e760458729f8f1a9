"""The ways a command ends without a finding. Each names its cause and, as `hint`, the remedy."""


class FirstbadError(Exception):
    """The base of every error that firstbad raises on purpose."""

    exit_status = 4

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}".strip()


class InputError(FirstbadError):
    """An option, a setting or a file is wrong, and the user can mend it."""

    exit_status = 2


class MachineError(FirstbadError):
    """Trouble with the machine or an index. It says nothing about a build, so it is never stored."""

    exit_status = 4


class Unbuildable(FirstbadError):
    """A cell has no environment. Workflows record this as an outcome."""

    exit_status = 3

    def __init__(self, message: str, hint: str = "", stored: bool = False) -> None:
        super().__init__(message, hint)
        self.stored = stored  # an earlier command found this out


class Cancelled(Exception):
    """The command that wanted this work is over."""
