"""What a profile knows of a package's renames. docs/porting.md says how each kind of rule is written."""

import ast
import re
from collections.abc import Mapping
from typing import Annotated, NamedTuple

from packaging.requirements import Requirement
from packaging.version import Version
from pydantic import AfterValidator, Field

from firstbad.model.checks import Pattern, Requirements
from firstbad.model.options import Strict

_SPELLING = re.compile(r"""'(?P<key>[^']+)'|\.(?P<attribute>\w+)|(?P<method>\w+)\((?P<keyword>\w*)\)""")
_DOTTED = r"^[\w{}]+(\(\))?(\.[\w{}]+(\(\))?)*$"


class Spelling(NamedTuple):
    """A word of a script, by the places in which it counts. Those in which it does not are empty."""

    key: str = ""  # a string
    attribute: str = ""
    method: str = ""  # of a call. With `keyword`, it only says whose that is
    keyword: str = ""

    @classmethod
    def parse(cls, text: str) -> "Spelling":
        found = _SPELLING.fullmatch(text)
        if not found:
            raise ValueError("write it as 'key', .attribute, method() or method(keyword)")
        return cls(**found.groupdict(default=""))

    def __str__(self) -> str:
        if self.keyword:
            return f"{self.method}({self.keyword}=)" if self.method else self.keyword
        return f"{self.method}()" if self.method else self.attribute or f'"{self.key}"'


def _spelling(text: str) -> str:
    Spelling.parse(text)
    return text


def _version(text: str) -> str:
    return str(Version(text))


def _one_group(pattern: str) -> str:
    if re.compile(pattern).groups != 1:
        raise ValueError("it needs one group, around the name of what is gone")
    return pattern


def _code(text: str) -> str:
    try:
        ast.parse(text)
    except SyntaxError as error:
        raise ValueError(f"it is not valid Python ({error.msg})") from None
    return text


def _function(text: str) -> str:
    if [type(each) for each in ast.parse(_code(text)).body] != [ast.FunctionDef]:
        raise ValueError("it must define one function, and nothing else")
    return text


Spellings = Annotated[list[Annotated[str, AfterValidator(_spelling)]], Field(min_length=1)]
Number = Annotated[str, AfterValidator(_version)]
Code = Annotated[str, AfterValidator(_code)]
NamingPattern = Annotated[Pattern, AfterValidator(_one_group)]


class Rule(Strict):
    why: str = ""
    when: Requirements = []  # all are installed
    without: list[str] = []  # none is
    matches: Pattern = ""  # the script as it was written
    unless: Pattern = ""
    symptom: Pattern = ""  # the failure, which then calls for a port though it names nothing

    def suits(self, code: str) -> bool:
        return bool(re.search(self.matches, code)) and not (self.unless and re.search(self.unless, code))

    def holds_for(self, versions: Mapping[str, Version]) -> bool:
        wanted = map(Requirement, self.when)
        has_all = all(each.name in versions and each.specifier.contains(versions[each.name], True) for each in wanted)
        return has_all and not any(name in versions for name in self.without)


class NameRule(Rule):
    """The start of a dotted name. It is read both ways, and the build's own files say which form it has.

    With `when`, the name is another package's, and is replaced wherever that holds.
    """

    old: Annotated[str, Field(pattern=_DOTTED)]
    new: Annotated[str, Field(pattern=_DOTTED)]


class WordRule(Rule):
    old: Spellings
    new: Spellings
    values: dict[Code, Code] = {}
    since: Number | None = None  # the first release that has the new form. Before it, the rule is read backwards
    until: Number | None = None  # the first that lacks the old one, if that came later

    def is_due(self, version: Version) -> bool:
        first = self.until or self.since
        return first is None or version >= Version(first)

    def is_yet_to_come(self, version: Version) -> bool:
        return self.since is not None and version < Version(self.since)


class Argument(Strict):
    call: Pattern
    keyword: str
    position: int | None = None
    default: Code | None = None  # for a call that leaves it out


class Adapter(Rule):
    """A function that is added to the script, and put around the places that it names."""

    code: Annotated[str, AfterValidator(_function)]
    results: Pattern = ""  # of these calls
    functions: Pattern = ""  # wherever they are called
    arguments: list[Argument] = []
    classes: Pattern = ""

    @property
    def name(self) -> str:
        [function] = ast.parse(self.code).body
        assert isinstance(function, ast.FunctionDef)
        return function.name


class GpuSetting(Rule):
    key: Pattern
    value: Code


class Ports(Strict):
    missing: list[Pattern] = []  # failures that mean that a name is not there
    outdated: list[Pattern] = []  # those that may mean that a shape or a default has changed
    gone: list[NamingPattern] = []  # those that mean that a feature was removed
    names: list[NameRule] = []
    words: list[WordRule] = []
    adapters: list[Adapter] = []
    gpu_settings: list[GpuSetting] = []
