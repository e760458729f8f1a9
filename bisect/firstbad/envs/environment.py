"""An installed lock, and where its parts are."""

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

    def functions_of(self, distribution: str, executed: str) -> list[str]:
        installed = integrity.distributions(self.site_packages).get(distribution)
        files = installed.files if installed else {}
        return sorted(line for line in self.own_paths(executed) if line.partition(":")[0] in files)
