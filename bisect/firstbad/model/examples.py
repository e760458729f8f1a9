"""What a profile says about the examples that a package's wheel ships."""

from firstbad.model.checks import Pattern, Requirements
from firstbad.model.options import StrictTable
from firstbad.model.ports import Code


class ExampleFramework(StrictTable):
    """A framework on which some of the examples can run."""

    add: Requirements
    matches: Pattern = ""  # matches the text of an example that can use it
    preload: list[str] = []  # import statements that its warm runs share


class ExampleRule(StrictTable):
    """What the examples need whose path or text `matches`."""

    matches: Pattern
    add: Requirements = []
    args: list[str] = []
    skip: str = ""  # why they cannot run here


class Examples(StrictTable):
    folders: list[str] = []  # in the wheel; an example that has moved is looked for in all of them
    runnable: Pattern = r"""(?m)^if __name__ == ["']__main__["']"""  # matches the text of a file that is an example
    requires: Requirements = []  # if empty, an example's requirements are inferred from its imports
    preload: list[str] = []  # import statements that all warm runs share
    # The code that runs the file at the path `EXAMPLE`, and a few words on how it cuts the example short.
    launcher: Code = 'runpy.run_path(EXAMPLE, run_name="__main__")'
    cut: str = ""
    variable: str = ""  # the environment variable that tells the launcher which of `frameworks` to use
    frameworks: dict[str, ExampleFramework] = {}  # the first is the default
    rules: list[ExampleRule] = []
