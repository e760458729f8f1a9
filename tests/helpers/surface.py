"""What programs are written against: flags, JSON keys and the names of the API."""

import inspect
import re

import firstbad
from firstbad.cli.parser import build_parser
from firstbad.cli.table import COMMANDS
from firstbad.commands import finding_class


def surface():
    """List each flag, JSON key and API name as one line."""
    return sorted({*_flags(), *_keys(), *_api()})


def _flags():
    [commands] = [action.choices for action in build_parser()._actions if isinstance(action.choices, dict)]
    for name, command in commands.items():
        yield from (f"flag {name} {flag}" for flag in re.findall(r"(?<=[\[ ])--?[a-z][\w-]*", command.format_usage()))


def _keys():
    """List the JSON keys, under the names that their models had in the first release."""
    for command in filter(None, map(finding_class, COMMANDS)):
        schema = command.model_json_schema(mode="serialization")
        for model, part in {command.__name__: schema, **schema["$defs"]}.items():
            yield from (f"key {model.removesuffix('Record')} {key}" for key in part.get("properties", ()))


def _api():
    yield from (f"option {name}" for name in firstbad.Options.model_fields)
    for name in firstbad.__all__:
        yield f"api {name}"
        if inspect.isfunction(value := getattr(firstbad, name)):
            for place, each in enumerate(inspect.signature(value).parameters.values()):
                yield f"api {name} {'keyword' if each.kind == each.KEYWORD_ONLY else place} {each.name}"
