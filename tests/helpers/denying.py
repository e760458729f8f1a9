"""Runs a program as Docker does, with no new namespaces. Usage: denying.py WHAT,WHAT PROGRAM ARGUMENT..."""

import ctypes
import errno
import os
import struct
import sys

NEW_USER_NAMESPACE = 0x10000000
RULES = {
    "namespaces": [
        ("unshare", errno.EPERM, b""),
        ("clone3", errno.ENOSYS, b""),
        ("clone", errno.EPERM, struct.pack("IiQQ", 0, 7, NEW_USER_NAMESPACE, NEW_USER_NAMESPACE)),
    ],
    "landlock": [("landlock_create_ruleset", errno.ENOSYS, b"")],
}


def without(*what):
    """Return a command prefix that runs a program without these kernel features."""
    return [sys.executable, __file__, ",".join(what)]


if __name__ == "__main__":
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
    for call, error, when in (rule for what in sys.argv[1].split(",") for rule in RULES[what]):
        number = seccomp.seccomp_syscall_resolve_name(call.encode())
        assert seccomp.seccomp_rule_add_array(rules, 0x50000 | error, number, int(bool(when)), when) == 0
    assert seccomp.seccomp_load(rules) == 0
    os.execvp(sys.argv[2], sys.argv[2:])
