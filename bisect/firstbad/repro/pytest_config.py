"""What a project's pytest configuration says about where its tests are. In a run, pytest reads the file itself."""

import configparser
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from firstbad.model.errors import InputError
from firstbad.textfiles import read_text

_LIMIT = 2**22
# In the order of pytest's own search, with the section that makes each file count.
_SECTIONS = {
    "pytest.toml": "pytest",
    ".pytest.toml": "pytest",
    "pytest.ini": "pytest",
    ".pytest.ini": "pytest",
    "pyproject.toml": "tool.pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}


@dataclass(frozen=True)
class PytestConfig:
    file: Path
    options: dict[str, Any]

    def words(self, option: str) -> list[str]:
        value = self.options.get(option, [])
        try:
            return list(map(str, value)) if isinstance(value, list) else shlex.split(str(value))
        except ValueError as error:
            raise InputError(f"In {self.file}: `{option}` cannot be read ({error}).", "Mend its quotes.") from None

    def folders(self, option: str) -> list[Path]:
        below = (word for word in self.words(option) if not Path(word).is_absolute())
        here = self.file.parent
        return [path.resolve() for word in below for path in (here.glob(word) if "*" in word else [here / word])]


def config_in(folder: Path) -> PytestConfig | None:
    for name, section in _SECTIONS.items():
        file = folder / name
        if file.is_file():
            options = _toml_options(file, section) if file.suffix == ".toml" else _ini_options(file, section)
            if options is not None or file.stem in ("pytest", ".pytest"):  # these count even when empty
                return PytestConfig(file, options or {})
    return None


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file, "project file", _LIMIT))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{file} is not valid TOML: {error}.", "Mend that line.") from None


def _toml_options(file: Path, section: str) -> dict[str, Any] | None:
    table: Any = read_toml(file)
    for key in section.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    if not isinstance(table, dict):
        return None
    return table["ini_options"] if isinstance(table.get("ini_options"), dict) else table


def _ini_options(file: Path, section: str) -> dict[str, Any] | None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(read_text(file, "project file", _LIMIT), file.name)
    except configparser.Error as error:
        raise InputError(f"{file} is not a valid INI file: {' '.join(str(error).split())}", "Mend that line.") from None
    return dict(parser[section]) if parser.has_section(section) else None
