"""How much this machine can run at once."""

import os

import psutil


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_memory_gb() -> float:
    return psutil.virtual_memory().available / 2**30
