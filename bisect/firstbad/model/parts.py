"""Says which optional parts of an environment a run may go without."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from firstbad.model.profile import OptionalPart

# A placeholder has no size and a stand-in has other bytes, and neither notices being measured or copied.
_FINDS_INSTALLED_FILES = re.compile(r"\.__(file|path)__|importlib|pkg_resources|sysconfig|site.?packages|/maps\b")
_MEASURES_FILES = re.compile(r"""getsize|st_size|read_bytes|hashlib|["']rb["']|["'](du|nm|ldd|readelf|objdump)\b""")


@dataclass(frozen=True)
class PartChoice:
    optional: tuple[OptionalPart, ...] = ()
    needed: frozenset[str] = frozenset()  # the names of those that have to be installed all the same

    @classmethod
    def for_code(cls, code: str, optional: Iterable[OptionalPart]) -> "PartChoice":
        """Return the choice for a script, with the parts that its text shows that it needs."""
        optional = tuple(optional)
        if optional and _FINDS_INSTALLED_FILES.search(code) and _MEASURES_FILES.search(code):
            return cls(optional).with_all()
        return cls(optional).with_needed(
            one.name for one in optional if one.needed_if and re.search(one.needed_if, code)
        )

    def with_needed(self, names: Iterable[str]) -> "PartChoice":
        return PartChoice(self.optional, self.needed.union(names))

    def with_all(self) -> "PartChoice":
        return self.with_needed(each.name for each in self.optional)

    def lacking(self, left_out: Iterable[OptionalPart]) -> set[str]:
        """Return the names of those of an environment's missing parts that this choice does not do without."""
        return {each.name for each in left_out if each.name in self.needed or each not in self.optional}


EVERYTHING = PartChoice()
