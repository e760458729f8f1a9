"""The commands. A small one is the file `NAME.py`; a large one is the folder `NAME/`, which starts at `command.py`."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import get_args

from firstbad.output import saved
from firstbad.output.finding import Finding


def load(path: str | Path) -> Finding:
    """Read a finding that a command saved as JSON."""
    return saved.load(Path(path), finding_class)


def command_function(name: str) -> Callable[..., Finding]:
    """Import the function `name` from `NAME.py` or `NAME/command.py`."""
    module = import_module(f"{__name__}.{name}")
    if hasattr(module, "__path__"):
        module = import_module(f"{module.__name__}.command")
    function: Callable[..., Finding] = getattr(module, name)
    return function


def finding_class(command: str) -> type[Finding] | None:
    """Return the class of a command's findings, importing no other command. None if there is no such command."""
    name = f"{__name__}.{'import_report' if command == 'import' else command}"
    spec = find_spec(name) if command.isidentifier() else None
    if spec:
        import_module(f"{name}.finding" if spec.submodule_search_locations else name)
    classes = [each for parent in Finding.__subclasses__() for each in (parent, *parent.__subclasses__())]
    return next((each for each in classes if command in get_args(each.model_fields["command"].annotation)), None)
