"""--gpu, with a program in place of nvidia-smi. No real GPU is involved."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import firstbad
from firstbad.profiles import load_profiles
from firstbad.sandbox.sandbox import AllowedAccess, Command, Sandbox
from firstbad.sandbox.supervise import supervise
from processes import need
from users import GOOD

TWO = "0, GPU-aaaa, NVIDIA H100, 81559 MiB, 570.1\n1, GPU-bbbb, NVIDIA L4, 23034 MiB, 570.1"
SHOW = "import os, torch\nprint(repr(os.environ.get('CUDA_VISIBLE_DEVICES')))\n"


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    def install(output, first="true"):
        program = tmp_path / "bin" / "nvidia-smi"
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\n{first}\necho '{output}'\n")
        program.chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return install


def test_the_gpus_are_in_the_finding_and_in_the_key_of_an_outcome(user, index, nvidia_smi, monkeypatch):
    def run(**given):
        finding = firstbad.run(user.script(SHOW, ["torch"]), "1.0", user.options(**given))
        return finding.runs[0].log.strip(), finding.runs[0].cached, len(finding.gpus), "--gpu" in finding.runs[0].repeat

    index.history("torch", [GOOD])
    nvidia_smi(TWO)
    assert run() == ("''", False, 0, False)
    assert [run(gpu=True), run(gpu=True)] == [("None", False, 2, True), ("None", True, 2, True)]
    nvidia_smi(TWO.replace("570.1", "580.2"))
    assert run(gpu=True) == ("None", False, 2, True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert run(gpu=True) == ("'1'", False, 1, True)
    assert "NVIDIA L4 (23034 MiB, driver 580.2)" in user.type("run", "repro.py", "--on", "1.0", "--gpu").stdout


def test_the_cuda_build_of_tensorflow_is_installed(user, index, nvidia_smi):
    nvidia_smi(TWO)
    index.publish("nvidia-cudnn", "1.0")
    index.publish("tensorflow", "2.15.0", requires=['nvidia-cudnn; extra == "and-cuda"'])
    index.publish("tensorflow-cpu", "2.15.0", files={"tensorflow/__init__.py": ""})
    script = user.script("import tensorflow\n", ["tensorflow"])
    runs = [firstbad.run(script, "2.15.0", user.options(gpu=gpu)).runs[0] for gpu in (False, True)]
    assert [sorted(run.versions) for run in runs] == [["tensorflow-cpu"], ["nvidia-cudnn", "tensorflow"]]


def test_a_script_is_not_moved_to_the_cpu():
    on_cpu, on_gpu = load_profiles(), load_profiles(with_gpus=True)
    assert on_cpu.get("ray").ports.gpu_settings
    assert not on_gpu.get("ray").ports.gpu_settings
    assert len(on_gpu.get("torch").ports.words) == len(on_cpu.get("torch").ports.words) - 2


def test_two_commands_take_turns(user, index, nvidia_smi):
    def run(name):
        script = user.script(
            f"import time  # {name}\nprint(time.time())\ntime.sleep(1)\nprint(time.time())\n", name=name
        )
        return list(map(float, firstbad.run(script, "1.0", user.options(gpu=True)).runs[0].log.split()))

    nvidia_smi(TWO)
    index.history("demo", [GOOD])
    with ThreadPoolExecutor(2) as pool:
        first, second = sorted(pool.map(run, ["one.py", "two.py"]))
    assert first[1] < second[0]


@pytest.mark.parametrize("kind", ["bubblewrap", "unshare", "landlock"])
def test_a_device_is_reachable_only_if_it_is_given(kind, tmp_path):
    def can_open(devices):
        argv = ["/bin/sh", "-c", f"test -c {device} && exec 3<>{device}"]
        command = Command(argv, AllowedAccess(tmp_path, devices=devices), Path("/"))
        return supervise(Sandbox(kind), command, output=lambda *_: None, cancel=threading.Event()).code == 0

    need(kind)
    device = "/dev/fuse"  # opening it does nothing
    if not os.access(device, os.R_OK | os.W_OK):
        pytest.skip("No device can stand for a GPU here.")
    assert (can_open([device]), can_open([])) == (True, False)


@pytest.mark.parametrize(
    ("output", "first", "words"),
    [
        ("No devices were found", "true", 'No GPU was found. nvidia-smi says "No devices were found".'),
        (
            TWO,
            '[ -n "$HOME" ] || { echo no driver; exit 9; }',
            'cannot reach the GPUs. There, nvidia-smi says "no driver"',
        ),
    ],
)
def test_without_a_usable_gpu_nothing_is_run_and_doctor_says_why(user, index, nvidia_smi, output, first, words):
    index.history("demo", [GOOD])
    nvidia_smi(output, first)
    with pytest.raises(firstbad.MachineError) as refusal:
        user.run("import demo\n", gpu=True)
    assert words in refusal.value.message
    finding = firstbad.doctor(user.options(gpu=True))
    assert (finding.exit_status, next(each.detail for each in finding.checks if each.subject == "gpu")) == (
        4,
        refusal.value.message,
    )


def test_doctor_names_the_gpus_that_are_ready(user, nvidia_smi):
    nvidia_smi(TWO)
    check = next(each for each in firstbad.doctor(user.options()).checks if each.subject == "gpu")
    assert (check.status, "ready for --gpu: NVIDIA H100" in check.detail) == ("ok", True)
