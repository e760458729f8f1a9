"""Environments that lack optional parts give the outcomes of full ones."""

import io
import random
import shutil
import subprocess
import time
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path

import pytest

import firstbad
from firstbad.analysis.prepare_script import load_script
from firstbad.cache.folder import Cache
from firstbad.engine.request import open_request
from firstbad.envs.budget import DiskBudget
from firstbad.envs.partial import gpu_code
from firstbad.index import remote_wheel
from firstbad.model.lock import PLATFORM
from indexes import Reply, wheel
from processes import need

MB = 2**20
BALLAST = random.Random(1).randbytes(3 * MB)
PROFILE = """
name = "demo"

[[optional-parts]]
name = "the sample data"
distributions = ["demo"]
files = ["demo/data/*"]
needed-if = 'load_samples'

[[optional-parts]]
name = "the fast library"
distributions = ["fast-*"]
stand-ins = ["fast/libfast.so*"]
gpu-code-in = ["fast/libkernels.so"]
"""
FILES = {
    "demo/__init__.py": "import os\nDATA = os.path.dirname(__file__) + '/data'\ndef main():\n    print('hello')\n",
    "demo/data/ballast.bin": BALLAST,
    "demo/data/word.txt": "sesame",
    "demo/data/kept.py": "VALUE = 1\n",
    "demo/table.txt": "a row that compresses well\n" * 100_000,
}
READS_QUIETLY = """
import demo
try:
    word = open(demo.DATA + "/word.txt").read()
except OSError:
    word = "missing"
print(word or "empty")
"""


def compressed(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
    return packed.getvalue()


def publish(index, version, files=FILES, **more):
    entry_points = {f"demo-{version}.dist-info/entry_points.txt": "[console_scripts]\ngreet = demo:main\n"}
    filename, data = wheel("demo", version, files | entry_points, **more)
    index.upload("demo", filename, compressed(data))


@pytest.fixture
def user(user, monkeypatch):
    (user.folder / "demo.toml").write_text(PROFILE)
    monkeypatch.setenv("FIRSTBAD_PROFILES", str(user.folder / "demo.toml"))
    return user


def run(user, code, on="1.0", **given):
    """Return the finding, and the announcements that a run is made again."""
    events = []
    finding = firstbad.run(user.script(code), on, user.options(**given), listener=events.append)
    return finding, [event.text for event in events if "run again" in event.text]


def printed(finding):
    assert finding.runs[0].outcome == "pass", finding.runs[0].log
    return finding.runs[0].log.strip()


def test_an_unused_part_is_not_downloaded_and_the_environment_looks_whole(user, index):
    publish(index, "1.0")
    code = """
        import os, subprocess, demo, demo.data.kept
        from importlib import metadata
        print(sorted(os.listdir(demo.DATA)), len(open(demo.DATA + "/../table.txt").read()), flush=True)
        print(sorted((str(each), each.size) for each in metadata.files("demo") if each.parts[0] == "demo"), flush=True)
        subprocess.run(["greet"])
    """
    (partial, again), (full, _) = run(user, code), run(user, code, full_install=True)
    assert printed(partial) == printed(full)
    assert "hello" in printed(partial)
    assert not again
    assert partial.cost.downloaded_bytes < MB < 3 * MB < full.cost.downloaded_bytes
    assert (partial.runs[0].lock, partial.runs[0].versions) == (full.runs[0].lock, full.runs[0].versions)
    assert not full.runs[0].cached  # whoever asks for a full install doubts the partial one
    assert "--full-install" in full.repeat


@pytest.mark.parametrize("sandbox", ["bubblewrap", "unshare", "landlock", "none"])
def test_a_part_that_another_program_opens_is_installed_and_the_run_is_made_again(user, index, sandbox):
    need(sandbox)
    publish(index, "1.0")
    code = "import os, demo\nos.system(f'cat {demo.DATA}/word.txt')\n"
    finding, again = run(user, code, sandbox=sandbox)
    assert (printed(finding), len(finding.runs)) == ("sesame", 1)
    assert again == ["the script uses the sample data, so it is run again in full"]
    assert len(list(user.cache.glob("store/*/outcomes/*/*"))) == 1


def test_a_part_that_a_script_needed_or_names_is_installed_at_once(user, index):
    for version in ("1.0", "1.1", "1.2"):
        publish(index, version)
    attempts = [run(user, READS_QUIETLY), run(user, READS_QUIETLY, "1.1")]
    attempts.append(run(user, f"{READS_QUIETLY}# load_samples", "1.2"))
    assert [(printed(finding), len(again)) for finding, again in attempts] == [("sesame", 1), *[("sesame", 0)] * 2]


def test_a_script_that_measures_installed_files_gets_them_all(user, index):
    publish(index, "1.0")
    code = "import os, demo\nprint(os.path.getsize(demo.__path__[0] + '/data/ballast.bin'))\n"
    assert printed(run(user, code)[0]) == str(3 * MB)


def test_an_install_survives_the_eviction_of_the_last_environment_that_shares_its_files(user, index):
    publish(index, "1.0")
    index.publish("helper", "1.0")
    run(user, "import demo")
    budget, evictions = DiskBudget(Cache(user.cache), None), []

    def evict_during_the_install(path, reply):
        if path.endswith(".whl") and "helper" in path and len(list(user.cache.glob("site/envs/*/"))) > 1:
            time.sleep(0.2)  # by now the install has seen that demo is unpacked
            evictions.append(budget.prune(1))
        return reply

    index.fault = evict_during_the_install
    finding, _ = run(user, "import demo\ndemo.main()", with_=["helper"])
    assert (printed(finding), bool(evictions)) == ("hello", True)


def test_what_a_fork_server_touched_counts_against_its_runs(user, index):
    publish(index, "1.0", FILES | {"demo/eager.py": "import demo\nWORD = open(demo.DATA + '/word.txt').read()\n"})
    with open_request(user.options(), None) as request:
        repro = load_script(request, user.script("import demo.eager\nprint(demo.eager.WORD)\n"))
        spec = repro.spec(request.planner(repro).cell(request.finder("demo").find("1.0")))
        assert request.runner.run(replace(spec, warm=("import demo.eager",))).outcome.stdout == "sesame\n"


def test_a_part_that_cannot_be_fetched_is_trouble_and_no_outcome(user, index):
    publish(index, "1.0")
    run(user, "import demo\n")
    with pytest.raises(firstbad.MachineError, match="is not in the cache"):
        run(user, READS_QUIETLY, offline=True)
    assert printed(run(user, READS_QUIETLY)[0]) == "sesame"


@pytest.mark.parametrize("fault", ["no ranges", "wrong bytes"])
def test_a_wheel_that_cannot_be_read_in_parts_is_installed_whole(user, index, fault):
    publish(index, "1.0")
    whole = index.projects["demo"][0].data

    def spoil(path, reply):
        if reply.status != 206:
            return reply
        if fault == "no ranges":
            return Reply(200, whole)
        is_start = reply.headers["Content-Range"].startswith("bytes 0-")
        return replace(reply, body=reply.body[:60] + bytes(len(reply.body) - 60)) if is_start else reply

    index.fault = spoil
    finding, again = run(user, READS_QUIETLY)
    assert (printed(finding), again) == ("sesame", [])


def test_a_wheel_cannot_write_outside_the_cache(user, index):
    publish(index, "1.0", FILES | {"demo/../../../../escaped.txt": "", f"{user.folder}/absolute.txt": ""})
    run(user, "import demo\n")
    assert not [*user.folder.glob("*.txt"), *user.cache.glob("*.txt")]


def test_damaged_files_are_not_used_and_pruning_removes_all(user, index):
    publish(index, "1.0")
    code = "import demo\nprint(len(open(demo.DATA + '/../table.txt').read()))\n"
    right = printed(run(user, code)[0])
    next(user.cache.glob("site/unpacked/*/demo/table.txt")).write_text("short")
    assert printed(run(user, code, fresh=True)[0]) == right
    assert user.type("cache", "prune").status == 0
    assert not list(user.cache.glob("site/unpacked/*"))


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """A library with versioned functions and a variable, and two that are linked to it."""
    if not shutil.which("gcc") or PLATFORM != "linux-x86_64":
        pytest.skip("Stand-ins are tested with gcc, on x86-64.")
    folder = tmp_path_factory.mktemp("libraries")
    (folder / "versions").write_text("FAST_1 { global: *; };")
    functions = "".join(f"int {name}(void) {{ return 42; }}" for name in ("fastAdd", "fastVersion", "hidden"))
    linked = ["libfast.so.1", "-Wl,-rpath,$ORIGIN/../fast"]
    for name, source, options in (
        ("libfast.so.1", f"int fastSize = 7; {functions}", ["-Wl,--version-script=versions,-soname=libfast.so.1"]),
        ("calls.so", "int fastAdd(void); int slow(void) { return 1; } int quick(void) { return fastAdd(); }", linked),
        ("reads.so", "extern int fastSize; int slow(void) { return fastSize; }", linked),
    ):
        (folder / "source.c").write_text(source)
        subprocess.run(["gcc", "-shared", "-fPIC", "source.c", "-o", name, *options], cwd=folder, check=True)
    return folder


def publish_native(index, libraries, consumer="calls.so"):
    padded = Path(libraries, "libfast.so.1").read_bytes() + BALLAST
    index.publish("fast-lib", "1.0", files={"fast/libfast.so.1": padded, "fast/fast.h": "int fastVersion (void);"})
    code = """if True:
        import ctypes, os
        native = ctypes.CDLL(os.path.dirname(__file__) + "/native.so")
        fast = ctypes.CDLL("libfast.so.1")
    """
    files = {"demo/__init__.py": code, "demo/native.so": Path(libraries, consumer).read_bytes()}
    index.publish("demo", "1.0", files=files, requires=["fast-lib"])


def test_a_library_that_is_loaded_but_never_called_is_not_downloaded(user, index, libraries):
    publish_native(index, libraries)
    finding, again = run(user, "import demo\nprint(demo.native.slow(), hasattr(demo.fast, 'fastVersion'))\n")
    assert (printed(finding), again) == ("1 True", [])
    assert finding.cost.downloaded_bytes < MB


@pytest.mark.parametrize(
    "code",
    [
        "if not os.fork():\n    print(demo.native.quick())\n    os._exit(0)\nos.wait()",  # the crash stays unseen
        "print(demo.fast.fastVersion())",
        "print(demo.fast.hidden())",  # nothing in the wheels names it
    ],
)
def test_a_call_into_a_stand_in_gets_the_real_library(user, index, libraries, code):
    publish_native(index, libraries)
    finding, again = run(user, f"import os, demo\n{code}\n")
    assert (printed(finding), len(again)) == ("42", 1)


def test_a_library_whose_variable_is_read_gets_no_stand_in(user, index, libraries):
    publish_native(index, libraries, "reads.so")
    assert printed(run(user, "import demo\nprint(demo.native.slow())\n")[0]) == "7"


def test_a_library_is_unpacked_without_its_gpu_code_and_is_otherwise_the_same(user, index, libraries, monkeypatch):
    monkeypatch.setattr(gpu_code, "_END_LENGTHS", (2000, 2 * MB))
    monkeypatch.setattr(remote_wheel, "_CHUNK", 2**18)
    kernels = bytes(random.Random(2).choices(range(1, 100), k=8 * MB))
    (libraries / "kernels").write_bytes(kernels)
    section = r'asm(".section .nv_fatbin, \"a\"; .incbin \"kernels\"; .text");'
    (libraries / "source.c").write_text(
        f"{section} int table[9999] = {{1, 2, 3}}; int third(void) {{ return table[2]; }}"
    )
    subprocess.run(["gcc", "-shared", "-fPIC", "source.c", "-o", "libkernels.so"], cwd=libraries, check=True)
    whole = (libraries / "libkernels.so").read_bytes()
    filename, data = wheel("fast-lib", "1.0", {"fast/__init__.py": "", "fast/libkernels.so": whole})
    index.upload("fast-lib", filename, compressed(data))
    index.publish("demo", "1.0", requires=["fast-lib"])
    code = "import ctypes, fast\nprint(ctypes.CDLL(fast.__path__[0] + '/libkernels.so').third())\n"
    finding, _ = run(user, code)
    installed = next(user.cache.glob("site/envs/*/lib/*/site-packages/fast/libkernels.so"))
    assert (printed(finding), installed.read_bytes() == whole.replace(kernels, bytes(len(kernels)))) == ("3", True)
    assert finding.cost.downloaded_bytes < 4 * MB
    installed.write_bytes(b"damaged")
    assert printed(run(user, code, fresh=True)[0]) == "3"


@pytest.mark.parametrize("seed", range(5))
def test_the_end_of_a_stream_is_inflated_rightly_or_not_at_all(seed):
    chance = random.Random(seed)
    noise = [bytes(chance.choices(range(64), k=5000)) for _ in range(400)]
    # A phrase that recurs every few kilobytes is copied from one place to the next, and so depends on what was skipped.
    for data, is_independent in ((b"".join(noise), True), (b"a recurring phrase".join(noise), False)):
        end = gpu_code.inflate_end(zlib.compress(data, wbits=-15)[chance.randrange(1000, 100_000) :])
        assert data.endswith(end)
        assert (len(end) > MB // 2) == is_independent
