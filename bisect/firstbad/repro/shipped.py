"""Makes a repro of an example that a package's wheel ships. It is named as shipped:PATH/IN/WHEEL.

The repro is a short script that finds the example in the installed build and runs it. So each build runs its own copy,
and one script serves for every build.
"""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from firstbad.model.errors import InputError
from firstbad.model.examples import ExampleFramework, ExampleRule, Examples
from firstbad.model.profile import Profile
from firstbad.model.records import Rewrite
from firstbad.model.repro import Repro
from firstbad.model.script import Script
from firstbad.repro.loading import Loader, format_block

PREFIX = "shipped:"
NOT_SHIPPED = "it does not ship the example"

_FINDER = """\
import glob, os, runpy, sys, sysconfig

installed = sysconfig.get_paths()["purelib"]
found = [os.path.join(installed, {path!r})]
if not os.path.isfile(found[0]):  # it may have moved
    places = [os.path.join(installed, folder, "**", {name!r}) for folder in {folders!r}]
    found = sorted(set(path for place in places for path in glob.glob(place, recursive=True)))
if len(found) != 1:
    print({not_shipped!r})
    sys.exit(125)
EXAMPLE = sys.argv[0] = found[0]
sys.path[0] = os.path.dirname(EXAMPLE)

"""


def path_in_wheel(name: str) -> str:
    """Return the path that a name such as "shipped:ray/rllib/examples" gives, or raise InputError."""
    path = name.removeprefix(PREFIX).rstrip("/")
    if path.startswith("/") or ".." in path.split("/"):
        raise InputError(f"{name} is not a path in a wheel.", f"Write it like {PREFIX}ray/rllib/examples.")
    return path


def folders_to_search(path: str, examples: Examples) -> list[str]:
    """Return the folders in which an example may be if it has moved: the profile's, or else the whole package."""
    is_listed = any(path.startswith(f"{folder}/") for folder in examples.folders)
    return examples.folders if is_listed else [path.partition("/")[0]]


def chosen_framework(examples: Examples, value: str | None) -> ExampleFramework:
    """Return the framework for a value of the profile's variable, or the default one for None."""
    if value is None:
        return next(iter(examples.frameworks.values()), ExampleFramework(add=[]))
    if value not in examples.frameworks:
        raise InputError(f"{examples.variable} cannot be {value!r}.", f"Give one of {', '.join(examples.frameworks)}.")
    return examples.frameworks[value]


def rules_for(examples: Examples, path: str, text: str) -> list[ExampleRule]:
    return [rule for rule in examples.rules if re.search(rule.matches, f"{path}\n{text}")]


def load_example(loader: Loader, profile: Profile, path: str, framework: str | None = None, text: str = "") -> Repro:
    """Make the repro for one example. Its `text`, where that is known, says what else it needs."""
    examples = profile.examples
    chosen = chosen_framework(examples, framework or loader.given.env.get(examples.variable))
    block = format_block({"dependencies": [*(examples.requires or [profile.name]), *chosen.add]})
    folders = folders_to_search(path, examples)
    finder = _FINDER.format(path=path, name=PurePosixPath(path).name, folders=folders, not_shipped=NOT_SHIPPED)
    rewrites = (Rewrite(new=examples.cut, why="to cut the example to a few steps"),) if examples.cut else ()
    repro = loader.read(Script(PREFIX + path, block + finder + examples.launcher, rewrites=rewrites))
    rules = rules_for(examples, path, text)
    needs = [each for rule in rules for each in rule.add]
    repro = repro.with_settings(args=[*(each for rule in rules for each in rule.args), *repro.settings.args])
    if text and not examples.requires:
        needs += loader.read(Script(PREFIX + path, text)).requirements
    return replace(repro, requirements=tuple(dict.fromkeys([*repro.requirements, *needs])))
