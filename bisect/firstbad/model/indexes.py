"""The package sources that a script, a project or a lock file names."""

from dataclasses import dataclass, field, replace
from typing import Literal


@dataclass(frozen=True, repr=False)
class Index:
    """One source of packages. `url` may hold credentials, and `kind` says what is found there.

    - `simple`: a page for each project.
    - `flat`: one page or folder with the files of all.
    - `file`: one wheel or sdist.
    - `none`: a repository or a folder. A package of the same name on an index must not be used in its place.
    """

    url: str
    kind: Literal["simple", "flat", "file", "none"] = "simple"
    absent: tuple[int, ...] = (404, 410)  # the HTTP statuses that mean that it does not have a project


@dataclass(frozen=True)
class DeclaredSources:
    origin: str = ""  # the file that names these sources
    extra: tuple[Index, ...] = ()  # asked before the default
    default: Index | None = None
    pins: dict[str, Index] = field(default_factory=dict)  # by package
    addresses: dict[str, str] = field(default_factory=dict)  # by package, the URLs that can only be direct references

    def without_fixed_source(self, package: str | None) -> "DeclaredSources":
        """Return these sources without any fixed file or URL for `package`, so that all its releases can be tested."""
        pins = {name: index for name, index in self.pins.items() if name != package or index.kind in ("simple", "flat")}
        return replace(
            self, pins=pins, addresses={name: url for name, url in self.addresses.items() if name != package}
        )
