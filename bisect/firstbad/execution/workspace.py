"""Fills a run's scratch folder and reads the results from it. Whatever the script left there is untrusted."""

import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from io import BufferedReader
from pathlib import Path

from firstbad.execution.job import Job
from firstbad.judging.tracebacks import RaisedError
from firstbad.model.outcome import Frame, WatchedValue
from firstbad.model.record import Record
from firstbad.model.script import PackageLayout, ProjectLocation
from firstbad.sandbox.sandbox import network_variables

INSIDE = Path(__file__).with_name("inside")
# The harness lies on the script's import path, so its modules get names that no script would use.
_HARNESS_MODULES = ("errors", "harness", "package_tests", "runners", "printing", "seeding", "server", "values")
_HARNESS_FILES = {f"{name}.py": f"_firstbad_{name}.py" for name in _HARNESS_MODULES}
_HARNESS_FILES["sitecustomize.py"] = "sitecustomize.py"
_PASSED_ON = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")  # where set, old NumPy miscomputes without them
_LARGEST_RESULT = 64 * 2**20
_SAFE_READ = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_DEFAULT_PLACE = ProjectLocation(file="repro.py", start=".", source=".")
# pytest names a test's module by the __init__.py files above it. It may also load one of them by its path.
_STAND_IN = """\
# This file stands in for the checkout's own. The package itself is imported from the build under test.
import importlib, sys
sys.path.append({harness!r})
importlib.import_module("_firstbad_package_tests").install()
sys.modules.pop(__name__, None)
sys.modules[__name__] = importlib.import_module({module!r})
"""


class Result(Record):
    """How a script or one test ended, as the harness wrote it to result.json."""

    raised: RaisedError | None = None
    traceback: str = ""
    exit: int | str | None = None
    exit_frames: list[Frame] = []
    values: dict[str, WatchedValue] = {}
    operands: list[str] = []
    writes: list[tuple[int, str]] = []
    tests: list[str] = []
    cases: dict[str, "Result"] | None = None
    reason: str = ""  # for a skip
    skipped_on_import: bool = False
    seconds: float = 0  # of one test
    helpers_used: list[str] = []


class Workspace:
    def __init__(self, scratch: Path, inside: Path, job: Job, placeholders: dict[Path, str]) -> None:
        self.job = job
        self.inside = inside
        self._place = place = job.script.location or _DEFAULT_PLACE
        self.folder = inside / "work" / place.start
        self.harness = inside / ".firstbad" / _HARNESS_FILES["harness.py"]
        self.server = inside / ".firstbad" / _HARNESS_FILES["server.py"]
        self._scratch = scratch
        self._harness_folder = scratch / ".firstbad"
        own = {inside / name: f"<run>/{name}" for name in ("work", "home", ".firstbad")}
        own[inside / "work" / place.file] = (
            f"<run>/work/{_DEFAULT_PLACE.file}"  # tracebacks identify the script by this name
        )
        self._placeholders = sorted((placeholders | own).items(), key=lambda item: -len(str(item[0])))

    def fill(self, under_test: set[str], inbox: Path | None = None) -> None:
        """Write the script, its files and the harness into the scratch folder, or into `inbox` if that is given.

        Files named in `under_test` are left out, so that a checkout's copy cannot hide the installed module. A fork
        server needs `inbox`, since it is unsafe to write into a folder that a live sandbox can write to.
        """
        job, target = self.job, inbox or self._scratch
        plan = {
            "path": str(self.inside / "work" / self._place.file),
            "args": job.settings.args,
            "test": job.script.test,
            "selected": job.script.selected,
            "watch": job.settings.watch,
            "by_line": job.by_line,
            "operands": job.operands,
            "seed": job.settings.seed,
            "wrappers": job.failures.wrappers,
        }
        files = {
            **{f"work/{name}": data for name, data in job.script.files.items() if name not in under_test},
            **{f"home/{name}": text.encode() for name, text in job.home_files.items()},
            **{f".firstbad/{name}": (INSIDE / ours).read_bytes() for ours, name in _HARNESS_FILES.items()},
            **({".firstbad/executed": b""} if job.trace else {}),
            **({".firstbad/lines": b""} if job.covered else {}),
            **(self._package_files(self._place.package) if self._place.package else {}),
            f"work/{self._place.file}": job.script.text.encode(),
            ".firstbad/job.json": json.dumps(plan).encode(),
        }
        (target / "home").mkdir(parents=True)
        for name, data in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).write_bytes(data)

    def _package_files(self, layout: PackageLayout) -> dict[str, bytes]:
        """Return the files that join tests inside the package to the installed one."""
        files = {".firstbad/package.json": json.dumps(asdict(layout)).encode()}
        for package in layout.packages:
            module = layout.place_in_wheel(package).replace("/", ".")
            text = _STAND_IN.format(harness=str(self.harness.parent), module=module)
            files[f"work/{package}/__init__.py"] = text.encode()
        return files

    def variables(self, environment: Path) -> dict[str, str]:
        """Return the environment variables for the run. `environment` is the path of its virtual environment."""
        job = self.job
        passed = {name: value for name, value in os.environ.items() if name in _PASSED_ON}
        passed |= network_variables() if job.settings.network else {}
        source = [self.inside / "work" / self._place.source] if job.script.location else []
        fixed = {
            "PATH": f"{environment}/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
            "VIRTUAL_ENV": str(environment),
            "HOME": str(self.inside / "home"),
            "TMPDIR": str(self.inside),
            "USER": "firstbad",
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONPATH": os.pathsep.join(map(str, [self.harness.parent, *source])),
        }
        seed = {} if job.settings.seed is None else {"PYTHONHASHSEED": str(job.settings.seed)}
        return passed | fixed | seed | job.env

    def scrub(self, text: str) -> str:
        """Return `text` with the paths of this machine replaced by placeholders."""
        for path, placeholder in self._placeholders:
            text = text.replace(str(path), placeholder)
        return text

    def read(self, name: str) -> str:
        """Return the text of a file that the harness wrote, without local paths, or "" if it is missing."""
        with self._open(name) as file:
            return self.scrub(file.read(_LARGEST_RESULT).decode("utf-8", "replace")) if file else ""

    def executed_lines(self) -> list[int]:
        return sorted({int(number) for number in re.findall(r"(?m)^[0-9]{1,9}$", self.read("lines"))})

    def steps(self) -> int:
        """Return the number of lines in the longest progress file. Parallel workers each write their own."""
        paths = (path for pattern in self.job.progress_files for path in self._scratch.glob(pattern))
        return max(map(_count_lines, paths), default=0)

    def result(self) -> Result | None:
        return _parse_result(self.read("result.json"))

    def result_so_far(self) -> Result:
        """Return the tests that pytest had found, and the results of those that had ended, when it was cut short."""
        parts = list(filter(None, map(_parse_result, self.read("finished").splitlines())))
        cases = {name: case for part in parts for name, case in (part.cases or {}).items()}
        return Result(tests=parts[0].tests if parts else [], cases=cases)

    def keep_arrays(self, values: dict[str, WatchedValue], store: Path) -> dict[str, WatchedValue]:
        """Copy each array's bytes into `store` under their hash, and return `values` updated to point there."""
        kept = dict(values)
        for path, leaf in values.items():
            if leaf.kind == "array":
                blob = self._store_array(leaf, store)
                kept[path] = leaf.model_copy(update={"blob": blob}) if blob else WatchedValue.unreadable()
        return kept

    def _store_array(self, leaf: WatchedValue, store: Path) -> str | None:
        """Copy one array's bytes into `store` and return their hash, or None if they are missing or the wrong size."""
        with self._open(leaf.blob) as file:
            if not file or os.fstat(file.fileno()).st_size != leaf.size:
                return None
            blob = hashlib.file_digest(file, "sha256").hexdigest()
            temporary = store / f".{blob}.{self._scratch.name}"
            file.seek(0)
            with temporary.open("wb") as copy:
                shutil.copyfileobj(file, copy)
            temporary.replace(store / blob)
            return blob

    @contextmanager
    def _open(self, name: str) -> Iterator[BufferedReader | None]:
        """Open a file that the harness wrote, or yield None unless it is a regular file.

        A link could point at the user's files, and a pipe would block.
        """
        with ExitStack() as opened:
            try:
                folder = os.open(self._harness_folder, _SAFE_READ | os.O_DIRECTORY)
                opened.callback(os.close, folder)
                handle = os.open(name, _SAFE_READ, dir_fd=folder)
                opened.callback(os.close, handle)
                is_regular = stat.S_ISREG(os.fstat(handle).st_mode)
            except OSError:
                is_regular = False
            yield opened.enter_context(open(handle, "rb", closefd=False)) if is_regular else None


def _parse_result(text: str) -> Result | None:
    # Python's json accepts lone surrogates, but pydantic and UTF-8 do not, so they are replaced.
    try:
        return Result.model_validate_json(json.dumps(json.loads(text), ensure_ascii=False).encode("utf-8", "replace"))
    except (ValueError, RecursionError):
        return None


def _count_lines(path: Path) -> int:
    try:
        with open(os.open(path, _SAFE_READ), "rb") as file:
            return (file.read(_LARGEST_RESULT) or b"").count(b"\n")
    except OSError:  # the run may have removed it, or put anything in its place
        return 0
