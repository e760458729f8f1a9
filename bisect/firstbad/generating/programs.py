"""The programs of a space, as they are spelt for one baseline."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from firstbad.generating.program import Program
from firstbad.model.errors import InputError
from firstbad.model.space import PRELOAD, SLOT, Factor, Part, Space, Surveyed, Value
from firstbad.search.menu import Choice, Menu, Point, Variant

_DEEPEST = 8  # slots within slots
_SETTING = Factor(values=[Value(name="default")], sparse=True)  # one that only the survey names


class Programs:
    """`versions` are those of the baseline's packages. Where a factor is `lacking` any value, there is no program."""

    def __init__(self, space: Space, versions: Mapping[str, str], surveyed: Sequence[Surveyed] = ()) -> None:
        self._template = space.template
        self._slots = {slot for piece in (*space.pieces, *surveyed) for slot in piece.code}
        self._parts = [part for part in space.parts if _is_installed(part.when, versions)]
        added = {each.factor: _SETTING for each in surveyed if each.factor not in space.factors}
        factors = space.factors | added
        by_factor = {
            name: _by_name([*factor.values, *(each for each in surveyed if each.factor == name)], versions)
            for name, factor in factors.items()
        }
        self.lacking = next((name for name, values in by_factor.items() if not values), None)
        by_factor = {} if self.lacking else by_factor
        self.factors = list(by_factor)
        self._values = list(by_factor.values())
        self.menu = Menu(
            [[list(map(_variant, variants)) for variants in values] for values in self._values],
            sparse=[index for index, factor in enumerate(factors.values()) if factor.sparse and by_factor],
        )

    @property
    def choices(self) -> dict[Choice, list[Value]]:
        """Each with its variants."""
        return {
            (factor, value): variants
            for factor, values in enumerate(self._values)
            for value, variants in enumerate(values)
        }

    @property
    def preload(self) -> tuple[str, ...]:
        return tuple(line for part in self._parts for line in part.code.get(PRELOAD, "").splitlines() if line)

    def name(self, choice: Choice) -> str:
        factor, value = choice
        return self._values[factor][value][0].name

    def label(self, choice: Choice) -> str:
        return f"{self.factors[choice[0]]}={self.name(choice)}"

    def factors_named_in(self, text: str) -> set[int]:
        words = set(re.findall(r"\w+", text))
        return {index for index, name in enumerate(self.factors) if name in words}

    def at(self, point: Point) -> Program:
        variants = self.menu.variants(point)
        assert variants is not None, "only an allowed point has a program"
        values = [each[value][variant] for each, value, variant in zip(self._values, point, variants, strict=True)]
        traits = frozenset(trait for value in values for trait in value.gives)
        parts = [part for part in self._parts if _variant(part).fits(traits)]
        code: dict[str, list[str]] = {slot: [] for slot in self._slots}
        for piece in (*parts, *values):
            for slot, text in piece.code.items():
                code[slot] += [text.removesuffix("\n")] if text else []
        text = "\n".join(_filled(self._template, code, _DEEPEST))
        hands_on = next((value.hands_on for value in values if value.hands_on), "")
        is_slow = any(value.slow for value in values)
        return Program(re.sub(r"\n{4,}", "\n\n\n", text).strip() + "\n", point, is_slow=is_slow, hands_on=hands_on)


def _by_name(values: Iterable[Value], versions: Mapping[str, str]) -> list[list[Value]]:
    variants = defaultdict(list)
    for value in values:
        if _is_installed(value.when, versions):
            variants[value.name].append(value)
    return list(variants.values())


def _is_installed(wanted: Iterable[str], versions: Mapping[str, str]) -> bool:
    found = [(each.specifier, versions.get(canonicalize_name(each.name))) for each in map(Requirement, wanted)]
    return all(version and specifier.contains(version, prereleases=True) for specifier, version in found)


def _variant(piece: Part) -> Variant:
    gives = piece.gives if isinstance(piece, Value) else ()
    return Variant(frozenset(piece.needs), frozenset(piece.without), frozenset(gives))


def _filled(text: str, code: Mapping[str, list[str]], depth: int) -> list[str]:
    """A slot alone on its line gives lines, and one within a line a list. A line with an empty slot is left out."""
    lines = []
    for line in text.split("\n"):
        names = [name for name in SLOT.findall(line) if name in code]
        if names and not depth:
            raise InputError(f"In the space, the code of `{names[0]}` contains its own slot.", "Take that slot out.")
        slots = {name: _filled_slot(name, code, depth - 1) for name in names}
        if names and line.strip() == f"${names[0]}":
            indent = line[: line.index("$")]
            lines += [(indent + each).rstrip() for each in slots[names[0]]]
        elif all(slots.values()):
            lines.append(_inlined(line, slots))
    return lines


def _filled_slot(name: str, code: Mapping[str, list[str]], depth: int) -> list[str]:
    return [line for text in dict.fromkeys(code[name]) for line in _filled(text, code, depth)]


def _inlined(line: str, slots: Mapping[str, list[str]]) -> str:
    return SLOT.sub(lambda found: ", ".join(slots.get(found[1], [found[0]])), line)
