"""What a project's pyproject.toml says that it and its tests need."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel, Field, ValidationError

from firstbad.model.errors import InputError
from firstbad.repro.pytest_config import read_toml

_FOR_TESTS = ("test", "tests", "testing")


class Metadata(BaseModel):
    name: str = ""
    version: str = "0"
    requires_python: str = Field(default="", alias="requires-python")
    dependencies: list[str] | None = None
    extras: dict[str, list[str]] = Field(default={}, alias="optional-dependencies")
    entry_points: dict[str, dict[str, str]] = Field(default={}, alias="entry-points")
    groups: dict[str, list[str | dict[str, str]]] = {}

    @property
    def lists_test_needs(self) -> bool:
        return any(name in self.extras or name in self.groups for name in _FOR_TESTS)

    def for_itself(self) -> list[str]:
        return list(self._expand(self.dependencies or (), set()))

    def for_tests(self) -> list[str]:
        """Without a list for the tests, pytest's plugins from any list: the configuration may need them."""
        if self.lists_test_needs:
            return list(self._lists(_FOR_TESTS, set()))
        return [each for each in self._lists([*self.extras, *self.groups], set()) if each.lower().startswith("pytest")]

    def dist_info(self) -> dict[str, bytes]:
        """The files by which the project's code finds its own version and entry points."""
        if not self.name:
            return {}
        folder = f"{canonicalize_name(self.name).replace('-', '_').replace('/', '_')}.dist-info"
        sections = (
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in entries.items())
            for group, entries in self.entry_points.items()
        )
        return {
            f"{folder}/METADATA": f"Metadata-Version: 2.1\nName: {self.name}\nVersion: {self.version}\n".encode(),
            f"{folder}/entry_points.txt": "".join(sections).encode(),
        }

    def _lists(self, names: Iterable[str], seen: set[str]) -> Iterator[str]:
        for name in names:
            if name not in seen:
                seen.add(name)
                yield from self._expand([*self.extras.get(name, ()), *self.groups.get(name, ())], seen)

    def _expand(self, entries: Iterable[str | dict[str, str]], seen: set[str]) -> Iterator[str]:
        for entry in entries:
            if isinstance(entry, dict):
                yield from self._lists(entry.values(), seen)  # {include-group = NAME}
            elif canonicalize_name((requirement := Requirement(entry)).name) == canonicalize_name(self.name):
                yield from self._lists(sorted(requirement.extras), seen)
            else:
                yield entry


def read_metadata(folder: Path) -> Metadata:
    file = folder / "pyproject.toml"
    tables = read_toml(file) if file.is_file() else {}
    try:
        metadata = Metadata.model_validate({**tables.get("project", {}), "groups": tables.get("dependency-groups", {})})
        metadata.for_itself(), metadata.for_tests()
    except (ValidationError, InvalidRequirement, TypeError) as error:
        problem = " ".join(str(error).splitlines()[:2])
        raise InputError(f"The project's dependencies in {file} cannot be read: {problem}", "Mend them.") from None
    return metadata
