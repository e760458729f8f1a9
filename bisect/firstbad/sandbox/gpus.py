"""Finds this machine's NVIDIA GPUs, and what a sandbox needs to reach them."""

import csv
import glob
import os
import shutil
import subprocess
from pathlib import Path

from firstbad import activity
from firstbad.model.errors import MachineError
from firstbad.sandbox import machine
from firstbad.sandbox.sandbox import AllowedAccess, Command, Sandbox
from firstbad.sandbox.supervise import CappedBuffer, supervise

VISIBLE = "CUDA_VISIBLE_DEVICES"
_QUERY = ["nvidia-smi", "--query-gpu=index,uuid,name,memory.total,driver_version", "--format=csv,noheader"]
_DEVICE_FILES = ("/dev/nvidia*", "/dev/nvidia-caps/*", "/dev/dxg")  # the last is that of Windows' Linux subsystem
_TIMEOUT = 60.0  # seconds
_REMEDY = "Install NVIDIA's driver (in Docker, pass --gpus all), or leave out --gpu."


def find_gpus() -> tuple[str, ...]:
    """Describe each GPU that CUDA_VISIBLE_DEVICES allows. Raise MachineError if there is none."""
    try:
        done = subprocess.run(_QUERY, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT)
    except (OSError, subprocess.TimeoutExpired):
        raise MachineError("No GPU was found, since nvidia-smi cannot be run.", _REMEDY) from None
    rows = [row for row in csv.reader(done.stdout.splitlines(), skipinitialspace=True) if len(row) == 5]
    if done.returncode or not rows:
        raise MachineError(f'No GPU was found. nvidia-smi says "{_shorten(done.stdout + done.stderr)}".', _REMEDY)
    if not (visible := [row for row in rows if _is_visible(*row[:2])]):
        raise MachineError(f"{VISIBLE} hides every GPU of this machine.", "Unset it, or leave out --gpu.")
    return tuple(f"{name} ({memory}, driver {driver})" for _, _, name, memory, driver in visible)


def check_in_sandbox(sandbox: Sandbox, scratch: Path) -> None:
    """Raise MachineError unless a sandboxed command reaches the GPUs too. A script might silently use the CPU."""
    program = Path(shutil.which(_QUERY[0]) or _QUERY[0])
    view = AllowedAccess(scratch, readable=[program], devices=device_files())
    command = Command([str(program), *_QUERY[1:]], view, Path("/"), machine.library_variables())
    log = CappedBuffer()
    ending = supervise(
        sandbox,
        command,
        output=lambda chunk, _: log.add(chunk),
        cancel=activity.current().cancel,
        check=lambda usage: "timeout" if usage.seconds > _TIMEOUT else None,
    )
    if ending.code != 0:
        raise MachineError(
            f'The {sandbox.kind} sandbox cannot reach the GPUs. There, nvidia-smi says "{_shorten(log.text())}".',
            "Try another --sandbox, or leave out --gpu.",
        )


def _shorten(text: str) -> str:
    return " ".join(text.split())[:200]


def _is_visible(index: str, uuid: str) -> bool:
    if VISIBLE not in os.environ:
        return True
    named = [each.strip() for each in os.environ[VISIBLE].split(",")]
    # A slice of a GPU has a name of its own, which does not say of which one.
    return any(each == index or (each.startswith("GPU-") and uuid.startswith(each)) or "MIG-" in each for each in named)


def variables() -> dict[str, str]:
    """Return the user's own choice of GPUs, numbered as nvidia-smi numbers them."""
    return {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} | ({VISIBLE: os.environ[VISIBLE]} if VISIBLE in os.environ else {})


def device_files() -> list[str]:
    return sorted(path for pattern in _DEVICE_FILES for path in glob.glob(pattern) if not os.path.isdir(path))
