"""A profile's rules for porting a script across a package's renames. docs/porting.md gives their format."""

import ast
import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from packaging.requirements import Requirement
from packaging.version import Version
from pydantic import AfterValidator, Field

from firstbad.model.checks import Pattern, Requirements
from firstbad.model.needs import Permission
from firstbad.model.options import StrictTable

_SPELLING = re.compile(r"""'(?P<key>[^']+)'|\.(?P<attribute>\w+)|(?P<method>\w+)\((?P<keyword>\w*)\)""")
_DOTTED = r"^[\w{}]+(\(\))?(\.[\w{}]+(\(\))?)*$"


class ScriptWord(NamedTuple):
    """A word in a script: a string key, an attribute, a method or a keyword argument. Unused fields are empty."""

    key: str = ""  # a string
    attribute: str = ""
    method: str = ""  # a called method; with `keyword`, the method that takes that keyword
    keyword: str = ""

    @classmethod
    def parse(cls, text: str) -> "ScriptWord":
        found = _SPELLING.fullmatch(text)
        if not found:
            raise ValueError("write it as 'key', .attribute, method() or method(keyword)")
        return cls(**found.groupdict(default=""))

    def __str__(self) -> str:
        if self.keyword:
            return f"{self.method}({self.keyword}=)" if self.method else self.keyword
        return f"{self.method}()" if self.method else self.attribute or f'"{self.key}"'


def _check_word(text: str) -> str:
    ScriptWord.parse(text)
    return text


def _normalise_version(text: str) -> str:
    return str(Version(text))


def _check_one_group(pattern: str) -> str:
    if re.compile(pattern).groups != 1:
        raise ValueError("it needs one group, around the name of what was removed")
    return pattern


def _check_code(text: str) -> str:
    try:
        ast.parse(text)
    except SyntaxError as error:
        raise ValueError(f"it is not valid Python ({error.msg})") from None
    return text


def _check_function(text: str) -> str:
    if [type(each) for each in ast.parse(_check_code(text)).body] != [ast.FunctionDef]:
        raise ValueError("it must define one function, and nothing else")
    return text


ScriptWords = Annotated[list[Annotated[str, AfterValidator(_check_word)]], Field(min_length=1)]
Number = Annotated[str, AfterValidator(_normalise_version)]
Code = Annotated[str, AfterValidator(_check_code)]
NamingPattern = Annotated[Pattern, AfterValidator(_check_one_group)]


class ScriptRule(StrictTable):
    """A rule that is only for some scripts."""

    matches: Pattern = ""  # must match the original script
    unless: Pattern = ""

    def matches_script(self, code: str) -> bool:
        """Whether the script's code matches `matches` and does not match `unless`."""
        return bool(re.search(self.matches, code)) and not (self.unless and re.search(self.unless, code))


class PortRule(ScriptRule):
    why: str = ""
    when: Requirements = []  # all of these must be installed
    without: list[str] = []  # none of these may be installed
    symptom: Pattern = ""  # a failure that matches this calls for a port, even if it mentions no missing name

    def matches_versions(self, versions: Mapping[str, Version]) -> bool:
        """Whether the installed `versions` satisfy all of `when` and include none of `without`."""
        wanted = map(Requirement, self.when)
        has_all = all(each.name in versions and each.specifier.contains(versions[each.name], True) for each in wanted)
        return has_all and not any(name in versions for name in self.without)


class NameRule(PortRule):
    """Renames the start of a dotted name. It applies in either direction, according to which name the build has.

    With `when`, the name belongs to another package, and is replaced wherever that condition holds.
    """

    old: Annotated[str, Field(pattern=_DOTTED)]
    new: Annotated[str, Field(pattern=_DOTTED)]


class WordRule(PortRule):
    """Renames a string key, an attribute, a method or a keyword argument, and optionally its values."""

    old: ScriptWords
    new: ScriptWords
    values: dict[Code, Code] = {}
    since: Number | None = None  # the first release that has the new form. Before it, the rule is read backwards
    until: Number | None = None  # the first release without the old form, if that came later
    moves_to_cpu: bool = False  # such a rule is not used under --gpu

    def lacks_old_form(self, version: Version) -> bool:
        """Whether `version` no longer has the old form."""
        first = self.until or self.since
        return first is None or version >= Version(first)

    def predates_new_form(self, version: Version) -> bool:
        """Whether `version` is from before the new form was added."""
        return self.since is not None and version < Version(self.since)


class Argument(StrictTable):
    call: Pattern
    keyword: str
    position: int | None = None
    default: Code | None = None  # for a call that leaves it out


class Adapter(PortRule):
    """A function that is added to the script, and wrapped around the calls, arguments or classes that match."""

    code: Annotated[str, AfterValidator(_check_function)]
    results: Pattern = ""  # wrap the results of these calls
    functions: Pattern = ""  # wrap these functions wherever they are called
    arguments: list[Argument] = []
    classes: Pattern = ""

    @property
    def name(self) -> str:
        [function] = ast.parse(self.code).body
        assert isinstance(function, ast.FunctionDef)
        return function.name


class LineRule(PortRule):
    """Replaces the lines of a script that match `old`. In `new`, \\1 stands for what the first group matched."""

    old: Pattern
    new: str


class GpuSetting(PortRule):
    key: Pattern
    value: Code


class SizeLimit(GpuSetting):
    """A setting that gets `value` wherever a bug report's script gives it a number larger than `above`."""

    above: float


class Substitute(Adapter):
    """An adapter that gives a bug report's script something in place of what it cannot get, such as a download."""

    instead_of: str
    met_by: Permission | None = None
    only_for_errors: bool = False  # it changes values, so it serves only a bug that raises or crashes


class PortRules(StrictTable):
    missing: list[Pattern] = []  # failures that mean that a name is not there
    outdated: list[Pattern] = []  # failures that may mean that a shape or a default has changed
    gone: list[NamingPattern] = []  # failures that mean that a feature was removed
    names: list[NameRule] = []
    words: list[WordRule] = []
    lines: list[LineRule] = []
    adapters: list[Adapter] = []
    gpu_settings: list[GpuSetting] = []
    size_limits: list[SizeLimit] = []
    substitutes: list[Substitute] = []
