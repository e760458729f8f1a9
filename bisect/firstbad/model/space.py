"""A space: the programs that `hunt` can generate, as described in TOML. docs/hunting.md has the format."""

import re
from typing import Annotated, Literal

from pydantic import Field

from firstbad.model.checks import Requirements, Text
from firstbad.model.options import StrictTable

SLOT = re.compile(r"\$([A-Za-z_]\w*)")
PRELOAD = "preload"  # the slot whose imports warm runs share

FileName = Annotated[str, Field(pattern=r"^(\w[\w.-]*)?$")]


class Part(StrictTable):
    """Code that goes into a program where its conditions hold."""

    when: Requirements = []  # these must be installed with the baseline
    needs: list[str] = []  # traits that the values of earlier factors give
    without: list[str] = []
    code: dict[str, str] = {}  # by slot


class Value(Part):
    """One of a factor's values. If several have the same name, the last whose conditions hold is used."""

    name: Text
    gives: list[str] = []
    slow: bool = False
    hands_on: FileName = ""  # a file that the baseline makes and the candidate gets


class Factor(StrictTable):
    values: list[Value] = []  # the simplest first
    sparse: bool = False  # its values are only added, in batches, to programs that have passed


class SurveyedValue(Value):
    """A value that the space's `survey` script found on the baseline."""

    factor: str


class Space(StrictTable):
    format: Literal[1] = 1
    replace: bool = False  # in a user's file: ignore the profile's space
    requirements: Requirements = []
    frameworks: list[Requirements] = []  # each with what it needs; the first is the default
    sources: str = ""  # the folder of the wheel that the space is about
    template: str = ""
    survey: str = ""  # a script that leaves further values, as JSON, in its global `found`
    parts: list[Part] = []
    factors: dict[str, Factor] = {}

    @property
    def parts_and_values(self) -> list[Part]:
        return [*self.parts, *(value for factor in self.factors.values() for value in factor.values)]

    def find_mistake(self) -> str | None:
        """Describe a mistake that would silently keep some code out of every program, or return None."""
        if self.factors and not self.template.strip():
            return "it has factors but no `template`"
        texts = [self.template, *(text for piece in self.parts_and_values for text in piece.code.values())]
        used = {PRELOAD, *(slot for text in texts for slot in SLOT.findall(text))}
        if unused := sorted({slot for piece in self.parts_and_values for slot in piece.code} - used):
            return (
                f"there is code for `{unused[0]}`, but no `${unused[0]}` in the template (it has {_join_slots(used)})"
            )
        given: set[str] = set()
        for name, factor in self.factors.items():
            if not factor.values:
                return f"the factor `{name}` has no values"
            if trait := _unknown_trait(list(factor.values), given):
                return f"a value of `{name}` asks for the trait `{trait}`, which no earlier factor gives"
            given.update(trait for value in factor.values for trait in value.gives)
        trait = _unknown_trait(self.parts, given)
        return f"a part asks for the trait `{trait}`, which no value gives" if trait else None


def _unknown_trait(pieces: list[Part], given: set[str]) -> str | None:
    """Return the first trait that one of `pieces` refers to and that is not in `given`."""
    return next((trait for piece in pieces for trait in (*piece.needs, *piece.without) if trait not in given), None)


def _join_slots(slots: set[str]) -> str:
    return ", ".join(sorted(slots - {PRELOAD})) or "no slot"
