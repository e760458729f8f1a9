"""The errors that end a command without a finding. Each names its cause and, as `hint`, the remedy."""

from dataclasses import dataclass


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
    """An option, a setting or a file is wrong, and the user can correct it."""

    exit_status = 2


class MachineError(FirstbadError):
    """The machine or a package index failed. That says nothing about a build, so it is never stored."""

    exit_status = 4


@dataclass(frozen=True)
class InstallProblem:
    """Says why an environment could not be installed. Repairs use these fields, and never parse the message."""

    sdist: str | None = None  # the package whose sdist did not build
    wrong_python: bool = False  # a build has no file for the cell's interpreter
    is_stalled: bool = False  # the installer took too long


class Unbuildable(FirstbadError):
    """A cell's environment cannot be resolved or installed. The runner records this as an outcome."""

    exit_status = 3

    def __init__(
        self, message: str, hint: str = "", stored: bool = False, install_problem: InstallProblem | None = None
    ) -> None:
        super().__init__(message, hint)
        self.stored = stored  # an earlier command found this out
        self.install_problem = install_problem or InstallProblem()


class InstallerStalled(Unbuildable):
    """An installer took too long. The machine may be at fault, so this is neither stored nor repaired."""

    def __init__(self, message: str) -> None:
        super().__init__(message, install_problem=InstallProblem(is_stalled=True))


class Cancelled(Exception):
    """The command that asked for this work has ended."""
