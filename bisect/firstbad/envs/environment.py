"""An installed environment, and the files that it holds."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from firstbad.envs import integrity
from firstbad.envs.part_watch import PartWatch
from firstbad.model.lock import Lock
from firstbad.model.parts import EVERYTHING, PartChoice
from firstbad.model.python import Interpreter


@dataclass(frozen=True)
class EnvironmentSpec:
    lock: Lock
    installer: str
    label: str  # for progress
    parts: PartChoice = EVERYTHING
    imports: tuple[str, ...] = ()  # modules that are likely to be imported, and so are worth compiling


@dataclass(frozen=True)
class Environment:
    path: Path
    interpreter: Interpreter
    watch: PartWatch | None = None  # only while it is in use, and lacks optional parts

    def touched_parts(self, log: str = "") -> set[str]:
        """Return the missing parts that something has tried to use. `log` is the output of a run that has ended."""
        return self.watch.touched(log) if self.watch else set()

    @property
    def python(self) -> Path:
        return self.path / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return self.path / "lib" / f"python3.{self.interpreter.minor}" / "site-packages"

    @property
    def manifest(self) -> Path:
        """The file that describes the environment. It is written last, so an environment without one is unfinished."""
        return self.path.with_suffix(".manifest")

    def paths_in_site_packages(self, listing: str) -> set[str]:
        """Return the paths in `listing`, one a line, that lie in site-packages, relative to that folder."""
        prefix = f"<env>/{self.site_packages.relative_to(self.path)}/"
        return {line.removeprefix(prefix) for line in listing.splitlines() if line.startswith(prefix)}

    def called_functions(self, distribution: str, executed: str) -> dict[int, list[str]]:
        """Return the functions of `distribution` in a run's trace, by the line of the script that called them."""
        files = integrity.recorded_files(self.site_packages).get(distribution, {})
        by_line = defaultdict(list)
        for line, entry in re.findall(r"(?m)^(-?\d{1,9}) (.+)$", executed):
            by_line[int(line)].append(entry)
        own = {line: self.paths_in_site_packages("\n".join(entries)) for line, entries in by_line.items()}
        return {line: sorted(each for each in paths if each.partition(":")[0] in files) for line, paths in own.items()}

    def top_modules(self, distributions: Iterable[str]) -> set[str]:
        """Return the top-level modules of these distributions, such as `six.py` and `ray/__init__.py`."""
        return {
            file for file in self._module_hashes(set(distributions)) if "/" not in file.removesuffix("/__init__.py")
        }

    def sources(self, distributions: Iterable[str]) -> Iterator[Path]:
        yield from (self.site_packages / file for file in self._module_hashes(set(distributions)))

    def changed_files(self, other: "Environment", distributions: set[str]) -> dict[str, tuple[bytes, bytes]]:
        """Return each Python file of these distributions that differs in `other`, with its content here and there."""
        ours, theirs = self._module_hashes(distributions), other._module_hashes(distributions)
        return {
            file: (
                (self.site_packages / file).read_bytes() if file in ours else b"",
                (other.site_packages / file).read_bytes() if file in theirs else b"",
            )
            for file in sorted({*ours, *theirs})
            if ours.get(file) != theirs.get(file)
        }

    def _module_hashes(self, distributions: set[str]) -> dict[str, str]:
        installed = integrity.recorded_files(self.site_packages, distributions)
        files = (each for recorded in installed.values() for each in recorded.items())
        return {file: checksum for file, checksum in files if file.endswith(".py") and ".." not in file}
