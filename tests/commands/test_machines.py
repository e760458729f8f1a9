"""The machines that people really have: their Pythons, their CI logs, and `firstbad doctor`."""

import io
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

import firstbad
from denying import without
from firstbad import InputError, MachineError
from firstbad.cache.folder import Cache
from firstbad.installers.interpreters import Interpreters
from firstbad.sandbox import machine
from indexes import Reply
from processes import need
from users import BAD, CALL, GOOD, edges

OURS = "{}.{}.{}".format(*sys.version_info)
CONDA_PLATFORM = f"linux-{platform.machine().replace('x86_', '')}"
OBEYED = re.compile(r"(?m)##\[|^\s*::")


@pytest.fixture
def no_conda(outside, monkeypatch):
    outside.fault = lambda path, reply: Reply(403)
    monkeypatch.setenv("FIRSTBAD_CONDA_CHANNEL", f"{outside.base}/channel")


def requiring(user, python):
    script = user.script()
    script.write_text(script.read_text().replace("# dependencies", f'# requires-python = "{python}"\n# dependencies'))
    return script


@pytest.mark.usefixtures("no_conda")
@pytest.mark.parametrize("gap", [{"requires": ["no-such-package"]}, {"requires_python": "==3.7.*"}])
def test_with_conda_forge_out_of_reach_a_release_is_a_gap(user, index, gap):
    index.publish("demo", "1.0", GOOD)
    index.publish("demo", "1.1", GOOD, day=1, **gap)
    index.publish("demo", "1.2", BAD, day=2)
    finding = user.bisect(quick=True)
    assert (edges(finding)[:2], finding.untested) == (("1.0", "1.2"), ["1.1"])
    with pytest.raises(MachineError, match="Cannot fetch Python"):
        user.run(CALL, python="3.7")


def test_an_early_build_of_conda_forge_is_found_and_pypy_is_not(user, outside, monkeypatch):
    packages = {}
    for build, number, says in (("h5b0a415_0", 0, "3.7.3"), ("5_73_pypy", 5, "")):
        record = {"name": "python", "version": "3.7.3", "build": build, "build_number": number, "depends": []}
        files = {
            "bin/python": f"#!/bin/sh\necho {says}\n",
            "info/index.json": json.dumps(record),
            "info/files": "bin/python",
        }
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:bz2") as archive:
            for name, text in files.items():
                entry = tarfile.TarInfo(name)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        packages[f"python-3.7.3-{build}.tar.bz2"] = record
        outside.static[f"/channel/{CONDA_PLATFORM}/python-3.7.3-{build}.tar.bz2"] = packed.getvalue()
    outside.static[f"/channel/{CONDA_PLATFORM}/repodata.json"] = json.dumps({"packages": packages}).encode()
    outside.static["/channel/noarch/repodata.json"] = b'{"packages": {}}'
    monkeypatch.setenv("FIRSTBAD_CONDA_CHANNEL", f"{outside.base}/channel")
    assert Interpreters(Cache(user.cache), offline=False).get("3.7.3").version == "3.7.3"


@pytest.mark.usefixtures("no_conda")
def test_requires_python_counts_to_the_patch(user, index):
    index.history("demo", [GOOD])
    later = "{}.{}.{}".format(*sys.version_info[:2], sys.version_info.micro + 1)
    asked = [f"=={OURS}", f"=={later}", "==3.10.1", f">={later},<3.{sys.version_info.minor + 1}"]
    runs = [firstbad.run(requiring(user, each), "1.0", user.options()).runs[0] for each in asked]
    assert [(run.python, run.outcome) for run in runs] == [
        (OURS, "pass"),
        *((python, "unbuildable") for python in (later, "3.10.1", later)),
    ]
    with pytest.raises(InputError, match="Correct requires-python"):
        firstbad.run(requiring(user, "==2.7.18"), "1.0", user.options())


@pytest.mark.parametrize("sandbox", ["auto", "landlock"])
def test_an_interpreter_that_needs_ld_library_path(user, index, monkeypatch, sandbox):
    need(sandbox)
    real, prefix, libraries = Path(os.path.realpath(sys._base_executable)), user.folder / "python", user.folder / "libs"
    (prefix / "bin").mkdir(parents=True)
    libraries.mkdir()
    (prefix / "lib").symlink_to(real.parent.parent / "lib")
    # A copy that asks for one of its libraries under a name which only that folder has.
    name, library = re.search(
        r"(lib(?:python|m\.)\S+) => (\S+)", subprocess.check_output(["ldd", real], text=True)
    ).groups()
    renamed = f"libX{name[4:]}"
    shutil.copy(library, libraries / renamed)
    shutil.copy(real, python := prefix / "bin" / real.name)
    python.write_bytes(real.read_bytes().replace(f"\0{name}\0".encode(), f"\0{renamed}\0".encode()))
    assert subprocess.run([python, "-c", ""], capture_output=True, env={}).returncode
    monkeypatch.setenv("LD_LIBRARY_PATH", str(libraries))
    monkeypatch.setenv("FIRSTBAD_PYTHONS", str(python))
    index.history("demo", [GOOD])
    assert user.run(CALL, sandbox=sandbox).outcome == "pass"


def test_no_text_of_a_script_steers_githubs_runner(user, index):
    said = "##[add-mask]x\n  ::error::y\n::stop-commands::z"
    index.history("demo", [f"def work():\n    print({said!r})\n    raise ValueError({said!r})"])
    done = user.type("run", user.script(), "--on=1.0", "--json", "--results=kept")
    [saved] = (user.folder / "kept").glob("*.json")
    shown = {
        each: user.type("report", saved, f"--format={each}").stdout for each in ("text", "markdown", "html", "junit")
    }
    refused = user.type("run", user.script(settings='timeout = "##[error]"'), "--on=1.0")
    for text in (done.stdout, done.stderr, *shown.values(), refused.stderr):
        assert "add-mask" in text or "error]" in text
        assert not OBEYED.search(text)
    assert said in done.json["runs"][0]["log"]
    assert "##[add-mask]" in "".join(ElementTree.fromstring(shown["junit"]).itertext())


def test_off_a_terminal_progress_is_one_line_for_each_build(user, index):
    index.history("demo", [GOOD, GOOD, BAD])
    lines = user.type("bisect", user.script(), "--json").stderr.splitlines()
    assert [
        sum(line.startswith(f"demo {each}: ") and "running" not in line for line in lines) for each in ("1.1", "1.2")
    ] == [1, 1]
    assert len(lines) <= 8


def test_import_takes_the_common_options_and_keeps_the_settings(user, index):
    index.history("demo", [BAD])
    (user.folder / "report.md").write_text(f"demo 1.0 fails:\n```python\n{CALL}```\n")
    options = ["--package=demo", "--offline", "--jobs=1", "--quick", "--timeout=20", "--env=A=b", "--as-of=2024-05-01"]
    user.run(CALL)
    assert user.type("import", "report.md", "-o", "made.py", *options).status == 0
    assert "timeout = 20" in (user.folder / "made.py").read_text()
    run = firstbad.run("made.py", "1.0", user.options()).runs[0]
    assert (run.env, run.as_of) == ({"A": "b"}, "2024-05-01")


def test_drift_between_two_environment_ymls(user, index):
    index.history("helper", [GOOD, BAD, GOOD])
    index.publish("demo", "1.0", "from helper import work", requires=["helper"])
    for version in ("1.0", "1.1"):
        (user.folder / f"{version}.yml").write_text(f"dependencies:\n- zlib=1.2.13=h0\n- helper={version}=py_0\n")
    finding = firstbad.drift(user.script(), "1.0.yml", "1.1.yml", user.options())
    assert (finding.cause.package, finding.cause.version) == ("helper", "1.1")


@pytest.mark.usefixtures("no_conda")
def test_doctor_names_the_remedy_for_each_lack(user, index):
    need("landlock")
    ready = user.type("doctor", under=without("namespaces"))
    assert ready.status == 0
    for words in (machine.namespace_advice(), "FIRSTBAD_CONDA_CHANNEL", index.url, OURS, "GB free"):
        assert words in ready.stdout
    index.credentials = "me:right"
    locked_out = user.type("doctor", "--json", env={"UV_DEFAULT_INDEX": index.url.replace("//", "//me:mistaken@")})
    [check] = (each for each in locked_out.json["checks"] if each["subject"] == "index")
    assert (locked_out.status, check["status"]) == (4, "broken")
    assert "credentials" in check["remedy"]
    assert "mistaken" not in locked_out.stdout
