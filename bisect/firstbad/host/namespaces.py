"""Why this system allows no user namespaces, as the step that would allow them."""

import shutil
import sys
from pathlib import Path

_CONTAINER_MARKS = (".dockerenv", "run/.containerenv")
# Each with the value that forbids them, and one that does not.
_SWITCHES = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}
_FOR_A_CONTAINER = " ".join(f"--security-opt {each}=unconfined" for each in ("seccomp", "apparmor", "systempaths"))


def remedy() -> str:
    if sys.platform != "linux":
        return "Run firstbad on Linux, as in a virtual machine"
    switches = [f"{name}={allows}" for name, (forbids, allows) in _SWITCHES.items() if _value_of(name) == forbids]
    switching = f"`sudo sysctl -w {' '.join(switches)}`"
    if any(Path("/", mark).exists() for mark in _CONTAINER_MARKS):
        on_host = f", and run {switching} on its host" if switches else ""
        return f"Start the container with `{_FOR_A_CONTAINER}`{on_host}"
    if switches:
        return f"Allow user namespaces with {switching}"
    if not shutil.which("bwrap"):
        return "Install bubblewrap, as with `sudo apt-get install bubblewrap`"
    return f"Lift the seccomp or security policy that forbids user namespaces here (in Docker: `{_FOR_A_CONTAINER}`)"


def _value_of(switch: str) -> str | None:
    try:
        return Path("/proc/sys", *switch.split(".")).read_text().strip()
    except OSError:
        return None
