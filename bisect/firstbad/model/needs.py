"""What a script needs that a run does not get, such as a GPU, and the profiles' rules for recognising that."""

import re
from typing import Literal, NamedTuple

from firstbad.model.checks import Pattern
from firstbad.model.options import RunLimits, StrictTable

_LONGEST_SIGN = 60

Permission = Literal["gpu", "network"]  # an option that gives runs what they otherwise lack


class Need(NamedTuple):
    what: str  # such as "a GPU"
    sign: str  # what shows the need, such as "the script has `nccl`"
    met_by: Permission | None = None
    is_certain: bool = False  # the bug cannot show without it, so no run is worth making


def is_permitted(permission: Permission | None, limits: RunLimits) -> bool:
    return permission is not None and bool(getattr(limits, permission))


class NeedRule(StrictTable):
    """A rule that recognises a need. Each pattern that is given has to match."""

    what: str
    script: Pattern = ""
    title: Pattern = ""  # of the bug report
    report: Pattern = ""  # its whole text
    met_by: Permission | None = None
    is_certain: bool = False

    def find_in(self, code: str, report: str) -> Need | None:
        """Return the need if the script's code and its report's text show it."""
        places = [
            ("the script has", self.script, code),
            ("the title says", self.title, report.partition("\n")[0]),
            ("the report says", self.report, report),
        ]
        signs = []
        for place, pattern, text in places:
            if not pattern:
                continue
            if not (found := re.search(pattern, text)):
                return None
            words = " ".join(found[0].replace("`", "").split())
            signs.append(f"{place} `{words[:_LONGEST_SIGN]}`")
        return Need(self.what, ", and ".join(signs), self.met_by, self.is_certain) if signs else None
