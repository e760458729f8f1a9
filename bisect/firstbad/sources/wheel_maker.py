"""Makes the wheel of a state of the sources: by building it, or by laying it over another wheel."""

from functools import partial
from pathlib import Path

from firstbad.host.cache import Cache
from firstbad.host.complaints import ToolFailed
from firstbad.host.tools import Tools, cutoff_options
from firstbad.host.wheels import Wheels
from firstbad.model.build import Build
from firstbad.model.digest import digest
from firstbad.model.errors import InputError
from firstbad.model.profile import Profiles
from firstbad.model.python import Interpreter
from firstbad.model.release import Wheel, name_and_version
from firstbad.sources import overlay
from firstbad.sources.bases import Base
from firstbad.sources.trees import Tree


class WheelMaker:
    def __init__(self, cache: Cache, wheels: Wheels, tools: Tools, profiles: Profiles) -> None:
        self._cache = cache
        self._wheels = wheels
        self._tools = tools
        self._profiles = profiles

    def path(self, wheel: Wheel) -> Path:
        return self._wheels.path(wheel)

    def built(self, build: Build, tree: Tree, interpreter: Interpreter) -> Wheel:
        key = digest(build.package, tree.identity, interpreter.minor)
        if wheel := self._wheels.remembered(key):
            return wheel
        with self._cache.scratch() as scratch:
            borrowed = tree.copy_to(scratch / "source")
            uv = partial(self._tools.uv, scratch=scratch, interpreter=interpreter, readable=borrowed)
            arguments = ["build", "source", "--wheel", "--out-dir", "built", "--no-sources"]
            try:
                uv([*arguments, *cutoff_options(build.world)])
            except ToolFailed:
                uv(arguments)  # edits can ask for newer build tools than the last commit's day had
            [file] = (scratch / "built").glob("*.whl")
            name, _ = name_and_version(file.name)
            if self._profiles.package_of(name) != build.package:
                raise InputError(f"{build.spelling} builds {name}, not {build.package}.", "Check --package.")
            return self._wheels.add(file, f"a build of {build.spelling}", key)

    def overlaid(self, build: Build, tree: Tree, base: Base) -> Wheel:
        source, name = self._profiles.of(build.package).source, base.wheel.filename
        key = digest(base.wheel.sha256, base.commit, tree.identity, source.model_dump())
        if wheel := self._wheels.remembered(key):
            return wheel
        with self._cache.scratch() as scratch:
            overlay.write(self._wheels.path(base.wheel), scratch / name, tree, base.commit, source)
            return self._wheels.add(scratch / name, f"{build.spelling} laid over {name}", key)
