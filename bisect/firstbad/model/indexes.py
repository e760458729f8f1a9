"""Where a script, a project or a lock says that its packages come from."""

from dataclasses import dataclass, field, replace
from typing import Literal


@dataclass(frozen=True, repr=False)
class Index:
    """`url` may hold credentials.

    - `simple`: a page for each project.
    - `flat`: one page or folder with the files of all.
    - `file`: one wheel or sdist.
    - `none`: a repository or a folder, for which no index's namesake may stand in. `url` says which.
    """

    url: str
    kind: Literal["simple", "flat", "file", "none"] = "simple"
    absent: tuple[int, ...] = (404, 410)  # the statuses by which it says that it lacks a project


@dataclass(frozen=True)
class Sources:
    origin: str = ""  # the file that says so
    extra: tuple[Index, ...] = ()  # asked before the default
    default: Index | None = None
    pins: dict[str, Index] = field(default_factory=dict)  # by package
    addresses: dict[str, str] = field(default_factory=dict)  # by package, those that only a direct reference can name

    def testing(self, package: str | None) -> "Sources":
        """Whoever names the package under test means its releases, and not the one copy that is in use."""
        pins = {name: index for name, index in self.pins.items() if name != package or index.kind in ("simple", "flat")}
        return replace(
            self, pins=pins, addresses={name: url for name, url in self.addresses.items() if name != package}
        )
