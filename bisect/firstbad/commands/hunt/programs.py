"""Writes out the programs of a space, with the values that suit the baseline's versions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.commands.hunt.factor_table import Choice, FactorTable, Point, Variant
from firstbad.model.errors import InputError
from firstbad.model.space import PRELOAD, SLOT, Factor, Part, Space, SurveyedValue, Value

_MOST_SHARED = 2  # a word that more values than this use does not identify any of them
_IN_PATH, _IN_CHANGE, _IN_FILE = 10.0, 5.0, 1.0
_MOST_NESTING = 8  # how deeply slots may be nested


@dataclass(frozen=True)
class Program:
    text: str
    point: Point | None = None  # its values, if it comes from a space
    example: str = ""  # the dotted name of what its docstring documents
    is_deprecated: bool = False  # according to that docstring
    is_slow: bool = False
    hands_on: str = ""  # a file that the baseline makes and the candidate gets
    lenient: "Program | None" = None  # to take its place if it fails on the baseline
    plain: "Program | None" = None  # the same without capturing its output; it is reported if it also differs


def relevance_to_changes(
    choices: Mapping[Choice, Sequence[Value]], changed: Mapping[str, tuple[str, str]]
) -> dict[Choice, float]:
    """Score each value by the words that its code shares with the changed files. Each file's scores add up to 1."""
    words = {choice: _value_words(variants) for choice, variants in choices.items()}
    users = Counter(word for each in words.values() for word in each)
    distinctive = {choice: {word for word in each if users[word] <= _MOST_SHARED} for choice, each in words.items()}
    relevance: dict[Choice, float] = {}
    for path, (old, new) in changed.items():
        differing = "\n".join(set(old.splitlines()) ^ set(new.splitlines()))
        places = [(_IN_PATH, _words(path) | _words(path.replace("_", " "))), (_IN_CHANGE, _words(differing))]
        places.append((_IN_FILE, _words(new)))
        scores = {choice: sum(weight for weight, found in places if own & found) for choice, own in distinctive.items()}
        total = sum(scores.values())
        relevance |= {choice: relevance.get(choice, 0) + score / total for choice, score in scores.items() if score}
    return relevance


def _value_words(variants: Sequence[Value]) -> set[str]:
    """Return the words of a value's name, and the keyword arguments and compound identifiers in its code."""
    code = " ".join(text for value in variants for text in value.code.values())
    return _words(" ".join([variants[0].name, *re.findall(r"\b(?:\w+_\w+|\w*[a-z][A-Z]\w*|\w+(?==))", code)]))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z_]\w{2,}", text.lower()))


_SURVEYED_FACTOR = Factor(
    values=[Value(name="default")], sparse=True
)  # stands for a factor that only the survey script names


class Programs:
    """The programs of a space that suit the baseline's package `versions`. If a factor has no value, there are none."""

    def __init__(self, space: Space, versions: Mapping[str, str], surveyed: Sequence[SurveyedValue] = ()) -> None:
        self._template = space.template
        self._slots = {slot for piece in (*space.parts_and_values, *surveyed) for slot in piece.code}
        self._parts = [part for part in space.parts if _meets_requirements(part.when, versions)]
        added = {each.factor: _SURVEYED_FACTOR for each in surveyed if each.factor not in space.factors}
        factors = space.factors | added
        by_factor = {
            name: _variants_by_name([*factor.values, *(each for each in surveyed if each.factor == name)], versions)
            for name, factor in factors.items()
        }
        self.empty_factor = next((name for name, values in by_factor.items() if not values), None)
        by_factor = {} if self.empty_factor else by_factor
        self.factors = list(by_factor)
        self._values = list(by_factor.values())
        self.table = FactorTable(
            [[list(map(_as_variant, variants)) for variants in values] for values in self._values],
            sparse=[index for index, factor in enumerate(factors.values()) if factor.sparse and by_factor],
        )

    @property
    def choices(self) -> dict[Choice, list[Value]]:
        """Every value of every factor, with its variants."""
        return {
            (factor, value): variants
            for factor, values in enumerate(self._values)
            for value, variants in enumerate(values)
        }

    @property
    def preload(self) -> tuple[str, ...]:
        """The import statements that warm runs share."""
        return tuple(line for part in self._parts for line in part.code.get(PRELOAD, "").splitlines() if line)

    def name(self, choice: Choice) -> str:
        """Return the name of a value, without its factor's."""
        factor, value = choice
        return self._values[factor][value][0].name

    def label(self, choice: Choice) -> str:
        """Return a value as `factor=value`."""
        return f"{self.factors[choice[0]]}={self.name(choice)}"

    def factors_named_in(self, text: str) -> set[int]:
        words = set(re.findall(r"\w+", text))
        return {index for index, name in enumerate(self.factors) if name in words}

    def at(self, point: Point) -> Program:
        """Return the program that has the values of `point`."""
        variants = self.table.variants(point)
        assert variants is not None, "only an allowed point has a program"
        values = [each[value][variant] for each, value, variant in zip(self._values, point, variants, strict=True)]
        traits = frozenset(trait for value in values for trait in value.gives)
        parts = [part for part in self._parts if _as_variant(part).fits(traits)]
        code: dict[str, list[str]] = {slot: [] for slot in self._slots}
        for piece in (*parts, *values):
            for slot, text in piece.code.items():
                code[slot] += [text.removesuffix("\n")] if text else []
        text = "\n".join(_fill_slots(self._template, code, _MOST_NESTING))
        hands_on = next((value.hands_on for value in values if value.hands_on), "")
        is_slow = any(value.slow for value in values)
        return Program(re.sub(r"\n{4,}", "\n\n\n", text).strip() + "\n", point, is_slow=is_slow, hands_on=hands_on)


def _variants_by_name(values: Iterable[Value], versions: Mapping[str, str]) -> list[list[Value]]:
    """Group the values that suit these versions by name. Values that share a name are variants of one value."""
    variants = defaultdict(list)
    for value in values:
        if _meets_requirements(value.when, versions):
            variants[value.name].append(value)
    return list(variants.values())


def _meets_requirements(wanted: Iterable[str], versions: Mapping[str, str]) -> bool:
    found = [(each.specifier, versions.get(canonicalize_name(each.name))) for each in map(Requirement, wanted)]
    return all(version and specifier.contains(version, prereleases=True) for specifier, version in found)


def _as_variant(piece: Part) -> Variant:
    gives = piece.gives if isinstance(piece, Value) else ()
    return Variant(frozenset(piece.needs), frozenset(piece.without), frozenset(gives))


def _fill_slots(text: str, code: Mapping[str, list[str]], depth: int) -> list[str]:
    """Replace each `$slot` in the text by its code, and return the lines. A line with an empty slot is left out.

    A slot alone on its line becomes lines of code. A slot within a line becomes a comma-separated list.
    """
    lines = []
    for line in text.split("\n"):
        names = [name for name in SLOT.findall(line) if name in code]
        if names and not depth:
            raise InputError(f"In the space, the code of `{names[0]}` contains its own slot.", "Take that slot out.")
        slots = {name: _slot_lines(name, code, depth - 1) for name in names}
        if names and line.strip() == f"${names[0]}":
            indent = line[: line.index("$")]
            lines += [(indent + each).rstrip() for each in slots[names[0]]]
        elif all(slots.values()):
            lines.append(_fill_within_line(line, slots))
    return lines


def _slot_lines(name: str, code: Mapping[str, list[str]], depth: int) -> list[str]:
    """Return the lines of code for one slot, with the slots nested in them filled too."""
    return [line for text in dict.fromkeys(code[name]) for line in _fill_slots(text, code, depth)]


def _fill_within_line(line: str, slots: Mapping[str, list[str]]) -> str:
    return SLOT.sub(lambda found: ", ".join(slots.get(found[1], [found[0]])), line)
