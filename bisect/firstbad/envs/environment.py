"""An installed lock, and where its parts are."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from firstbad.envs import integrity
from firstbad.model.python import Interpreter


@dataclass(frozen=True)
class Environment:
    path: Path
    interpreter: Interpreter

    @property
    def python(self) -> Path:
        return self.path / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return self.path / "lib" / f"python3.{self.interpreter.minor}" / "site-packages"

    @property
    def manifest(self) -> Path:
        """Written last, so an environment without one is unfinished."""
        return self.path.with_suffix(".manifest")

    def own_paths(self, listing: str) -> set[str]:
        """Of the lines in a run's `listing`, those in site-packages, relative to it."""
        prefix = f"<env>/{self.site_packages.relative_to(self.path)}/"
        return {line.removeprefix(prefix) for line in listing.splitlines() if line.startswith(prefix)}

    def functions_of(self, distribution: str, executed: str) -> dict[int, list[str]]:
        """Those that a traced run noted, by the line of the script that called them."""
        installed = integrity.distributions(self.site_packages).get(distribution)
        files = installed.files if installed else {}
        by_line = defaultdict(list)
        for line, entry in re.findall(r"(?m)^(-?\d{1,9}) (.+)$", executed):
            by_line[int(line)].append(entry)
        own = {line: self.own_paths("\n".join(entries)) for line, entries in by_line.items()}
        return {line: sorted(each for each in paths if each.partition(":")[0] in files) for line, paths in own.items()}

    def top_modules(self, distributions: Iterable[str]) -> set[str]:
        """The files by which these are imported, as `six.py` and `ray/__init__.py`."""
        return {file for file in self._modules(set(distributions)) if "/" not in file.removesuffix("/__init__.py")}

    def sources(self, distributions: Iterable[str]) -> Iterator[Path]:
        yield from (self.site_packages / file for file in self._modules(set(distributions)))

    def changed_in(self, other: "Environment", distributions: set[str]) -> dict[str, tuple[bytes, bytes]]:
        """Each Python file of these distributions that differs in `other`, with its two contents."""
        ours, theirs = self._modules(distributions), other._modules(distributions)
        return {
            file: (
                (self.site_packages / file).read_bytes() if file in ours else b"",
                (other.site_packages / file).read_bytes() if file in theirs else b"",
            )
            for file in sorted({*ours, *theirs})
            if ours.get(file) != theirs.get(file)
        }

    def _modules(self, distributions: set[str]) -> dict[str, str]:
        """Each Python file of these distributions, with its hash."""
        installed = integrity.distributions(self.site_packages)
        files = (each for name in distributions & set(installed) for each in installed[name].files.items())
        return {file: checksum for file, checksum in files if file.endswith(".py") and ".." not in file}
