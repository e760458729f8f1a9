"""Runs firstbad and its checks: `nox -s bisect -- repro.py`. `nox -l` lists the sessions."""

import hashlib
import os
import re
import runpy
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import nox

ROOT = Path(__file__).parent
PROJECT = ROOT / "pyproject.toml"
COMMANDS = runpy.run_path(str(ROOT / "bisect" / "firstbad" / "cli" / "table.py"))["COMMANDS"]
# Tests of hangs and time limits mostly wait, which leaves room for one more worker than there are cores.
IN_PARALLEL = ["-n", str((os.cpu_count() or 1) + 1), "--dist", "worksteal"]
OWN_PIP = [sys.executable, "-m", "pip"]
# For each setting of pip's: uv's environment variable for it, and the separator between its values.
UV_VARIABLES = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "constraint": ("UV_CONSTRAINT", " "),
    "cert": ("SSL_CERT_FILE", " "),
}
# These tests are slow, and exercise no dependency that other tests do not.
WITHOUT_DEPENDENCIES = [
    "tests/bug_reports/test_input.py",
    "tests/hunt/test_chooser.py",
    *(f"tests/search/test_{name}.py" for name in ("covering", "edges", "factors", "gallop", "reduce", "stretches")),
]
ONE_REAL_INSTALL = "tests/e2e/test_old_packages.py::test_a_release_whose_dependency_was_uploaded_again"
INSTALL_FROM_CONDA_FORGE = """
import asyncio, os, sys, rattler

async def install(package, prefix):
    records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)

asyncio.run(install(*sys.argv[1:]))
os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
"""

nox.options.sessions = ["lint", "tests"]
nox.options.default_venv_backend = "none"


def environment(session: nox.Session, group: str | None = None, *extras: str) -> Path:
    """Return the `bin` folder of an environment with firstbad in it, creating it if it is missing or out of date.

    nox reinstalls its own environments on every call, which takes longer than a command whose runs are stored.
    """
    # uv writes no bytecode when it installs, so with this variable every start would compile every import.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    folder = ROOT / ".nox" / "-".join(["firstbad", *filter(None, [group]), *extras])
    stamp, wanted = folder / "stamp", hashlib.sha256(PROJECT.read_bytes() + bytes(ROOT)).hexdigest()
    if not stamp.exists() or stamp.read_text() != wanted or not (folder / "bin" / "python").exists():
        packages = tomllib.loads(PROJECT.read_text())["dependency-groups"][group] if group else []
        project = f"{ROOT}[{','.join(extras)}]" if extras else str(ROOT)
        install(session, folder, "--editable", project, *packages)
        stamp.write_text(wanted)
    return folder / "bin"


def install(session: nox.Session, folder: Path, *what: str) -> None:
    """Create an environment and install into it with uv. Fall back to pip, which understands all its settings."""
    virtualenv = [sys.executable, "-m", "virtualenv", "--clear", str(folder)]
    if find_spec("pip") and (variables := pip_settings_for_uv()):
        session.run(*virtualenv, "--no-seed", silent=True, external=True)
        session.log("Installing firstbad with uv.")
        get_uv = [*OWN_PIP, "install", "--ignore-installed", "--prefix", str(folder), "uv"]
        with_uv = [str(folder / "bin" / "uv"), "pip", "install", "--python", str(folder), *what]
        env = variables | dict(os.environ)
        if all(subprocess.run(step, env=env, capture_output=True).returncode == 0 for step in (get_uv, with_uv)):
            return
    session.run(*virtualenv, silent=True, external=True)
    session.run(str(folder / "bin" / "pip"), "install", *what, silent=True, external=True)


def pip_settings_for_uv() -> dict[str, str] | None:
    """Translate pip's settings into environment variables for uv. Return None if uv has no equivalent for one."""
    listing = subprocess.run([*OWN_PIP, "config", "list"], capture_output=True, text=True).stdout
    settings = {
        name: value.replace(r"\n", " ").split()
        for section in ("global", "install", ":env:")  # a later section overrides an earlier one
        for name, value in re.findall(rf"(?m)^{section}\.([\w-]+)='(.*)'$", listing)
    }
    if settings.keys() & {"no-index", "proxy"}:
        return None
    variables = {"UV_HTTP_RETRIES": "1", "UV_INDEX_STRATEGY": "unsafe-best-match"}  # which is how pip chooses
    for name, (variable, separator) in UV_VARIABLES.items():
        if name in settings:
            variables[variable] = separator.join(settings[name])
    return variables


def add_command_session(name: str, summary: str) -> None:
    def command(session: nox.Session) -> None:
        extras = ["cluster"] if any("--cluster" in each for each in session.posargs) else []
        program = environment(session, None, *extras)
        os.chdir(session.invoked_from)
        # nox would turn every exit status into 0 or 1, so the command replaces the nox process.
        os.execv(program / "firstbad", ["firstbad", *([] if name == "firstbad" else [name]), *session.posargs])

    command.__doc__ = summary
    nox.session(name=name)(command)


for name, command in COMMANDS.items():
    if command.has_nox_session or name == "doctor":
        add_command_session(name, command.summary)
add_command_session("firstbad", "Any other command: nox -s firstbad -- report finding.json")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests, which use an index on loopback."""
    session.run(str(environment(session, "test") / "pytest"), *IN_PARALLEL, *session.posargs, external=True)


@nox.session
def long(session: nox.Session) -> None:
    """Run the slow tests of rare cases, and those that repeat a check at a larger size."""
    pytest = environment(session, "test") / "pytest"
    session.run(str(pytest), *IN_PARALLEL, "-m", "long", *session.posargs, external=True)


@nox.session
def quick(session: nox.Session) -> None:
    """Run the tests that need no environment, in under a minute."""
    pytest = environment(session, "test") / "pytest"
    session.run(str(pytest), "-n", "auto", "-m", "quick", *session.posargs, external=True)


@nox.session
def lowest(session: nox.Session) -> None:
    """Run the quick tests and one real install on the lowest versions that pyproject.toml allows."""
    uv, folder = str(environment(session, "test") / "uv"), ROOT / ".nox" / "lowest"
    pins, test_tools = str(folder / "pins.txt"), tomllib.loads(PROJECT.read_text())["dependency-groups"]["test"]
    test_tools = [each for each in test_tools if not each.startswith("mcp")]  # which needs a newer pydantic
    env = (pip_settings_for_uv() or {}) | dict(os.environ)
    lowest_direct = ["--resolution", "lowest-direct", "--only-binary", "libcst,numpy,pyyaml"]
    for step in (
        ["venv", "--clear", "--python", sys.executable, str(folder)],
        # The test tools come afterwards, so that they are not at their lowest too and raise no dependency's version.
        ["pip", "compile", "--python", str(folder), *lowest_direct, "--output-file", pins, str(PROJECT)],
        ["pip", "install", "--python", str(folder), "--constraints", pins, "--editable", str(ROOT), *test_tools],
    ):
        session.run(uv, *step, env=env, silent=True, external=True)
    pytest = [str(folder / "bin" / "pytest"), *session.posargs]
    ignored = [f"--ignore={path}" for path in [*WITHOUT_DEPENDENCIES, "tests/server"]]
    session.run(*pytest, "-m", "quick", *ignored, external=True)
    session.run(*pytest, "-m", "e2e", ONE_REAL_INSTALL, external=True)


@nox.session
def actionlint(session: nox.Session) -> None:
    """Install actionlint from conda-forge into .nox/actionlint/bin. The tests use it where it is on PATH."""
    folder = ROOT / ".nox" / "actionlint"
    python = environment(session, "test") / "python"
    if not (folder / "bin" / "actionlint").exists():
        session.run(str(python), "-c", INSTALL_FROM_CONDA_FORGE, "actionlint", str(folder), log=False, external=True)


@nox.session
def e2e(session: nox.Session) -> None:
    """Run the tests that install real packages: Ray, TensorFlow and the real cases."""
    session.run(str(environment(session, "test", "cluster") / "pytest"), "-m", "e2e", *session.posargs, external=True)


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff on all code; strict mypy and the import contracts on the source."""
    tools = environment(session, "lint")
    session.run(str(tools / "ruff"), "check", ".", external=True)
    session.run(str(tools / "ruff"), "format", "--check", ".", external=True)
    session.run(str(tools / "mypy"), external=True)
    session.run(str(tools / "lint-imports"), "--no-logo", external=True)


@nox.session
def results(session: nox.Session) -> None:
    """Write the current finding of each repro to results/."""
    session.run(str(environment(session) / "python"), "results/make.py", *session.posargs, external=True)


@nox.session
def benchmark(session: nox.Session) -> None:
    """Run the benchmarks of docs/benchmarks.md: all, or those named. Leave the machine idle."""
    python = environment(session, "benchmark") / "python"
    need_arguments = {"empty_cache", "frameworks", "package_tests", "patches", "pull_requests", "reports", "triage"}
    if session.posargs and session.posargs[0] in need_arguments:
        session.run(str(python), f"benchmarks/{session.posargs[0]}.py", *session.posargs[1:], external=True)
        return
    names = sorted({path.stem for path in ROOT.glob("benchmarks/[!_]*.py")} - need_arguments)
    for name in session.posargs or names:
        session.run(str(python), f"benchmarks/{name}.py", external=True)
