"""One generated script."""

from dataclasses import dataclass

from firstbad.search.menu import Point


@dataclass(frozen=True)
class Program:
    text: str
    point: Point | None = None  # in its space
    example: str = ""  # the dotted name of what its docstring documents
    is_deprecated: bool = False  # by that docstring
    is_slow: bool = False
    hands_on: str = ""  # a file that the baseline makes and the candidate gets
    lenient: "Program | None" = None  # to take its place if it fails on the baseline
    plain: "Program | None" = None  # the same without capturing its output; it is reported if it also differs
