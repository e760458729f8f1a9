"""Confines this process and its children with Landlock and seccomp, which need no namespace and no privilege.

keeper.py loads this file by its path, so it imports only the standard library.
"""

import ctypes
import errno
import os
import socket
import stat
import struct
import termios
from collections.abc import Iterator
from typing import NamedTuple

OLDEST_ABI = 3  # Linux 6.2. Before it, any file can be truncated.

_libc = ctypes.CDLL(None, use_errno=True)
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_PATH_RULE, _PORT_RULE = 1, 2
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE, _CONNECT_TO_SOCKET = (1 << n for n in (0, 1, 2, 3, 14, 16))
_READ = _EXECUTE | _READ_FILE | _READ_FOLDER
_READ_AND_WRITE = (1 << 15) - 1
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_BIND_TCP, _CONNECT_TCP = 1, 2
_ABSTRACT_SOCKETS, _SIGNALS = 1, 2
_ABI_WITH_PORTS, _ABI_WITH_SCOPES, _ABI_WITH_SOCKETS = 4, 6, 9

_ALLOW, _FAIL_WITH = 0x7FFF0000, 0x00050000
_DIFFERS, _MASKED_EQUALS = 1, 7
_SOCKET_TYPE = 0xF  # the other bits are flags
_FAST_OPEN = 0x20000000  # with this flag `send` opens a connection, which Landlock does not check
# These calls bypass the filter, or reach keys and IPC objects that the user's other processes share.
_ALWAYS_BLOCKED = (
    *("io_uring_setup", "keyctl", "add_key", "request_key", "mq_open", "mq_unlink"),
    *("shmget", "shmat", "shmctl", "semget", "semop", "semtimedop", "semctl", "msgget", "msgsnd", "msgrcv", "msgctl"),
)


class _Comparison(ctypes.Structure):
    _fields_ = (("argument", ctypes.c_uint), ("how", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64))


class _BlockedCall(NamedTuple):
    call: str
    error: int
    when: tuple[_Comparison, ...] = ()


def abi() -> int:
    """Return the version of this kernel's Landlock, or 0 if it has none."""
    return max(int(_libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)), 0)


def confine(readable: list[str], writable: list[str], network: bool, port: int | None) -> None:
    """Limit this process to the given paths. Without `network`, it may only make TCP connections to `port`."""
    _apply_seccomp(list(_blocked_calls(network, port)))  # first, while libseccomp can still be loaded
    _apply_landlock(readable, writable, network, port)
    header, none = struct.pack("Ii", 0x20080522, 0), bytes(24)
    _check_landlock(_libc.capset(ctypes.create_string_buffer(header), none))


def _apply_landlock(readable: list[str], writable: list[str], network: bool, port: int | None) -> None:
    version = abi()
    everything = _READ_AND_WRITE | (_CONNECT_TO_SOCKET if version >= _ABI_WITH_SOCKETS else 0)
    ports = _BIND_TCP | _CONNECT_TCP if version >= _ABI_WITH_PORTS and not network else 0
    scopes = _ABSTRACT_SOCKETS | _SIGNALS if version >= _ABI_WITH_SCOPES else 0
    handled = struct.pack("QQQ", everything, ports, scopes)
    ruleset = _check_landlock(_libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0))
    for paths, rights in ((readable, _READ), (writable, everything)):
        for path in paths:
            _allow_path(ruleset, path, rights)
    if ports and port:
        _check_landlock(_libc.syscall(_ADD_RULE, ruleset, _PORT_RULE, struct.pack("QQ", _CONNECT_TCP, port), 0))
    _check_landlock(_libc.syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _allow_path(ruleset: int, path: str, rights: int) -> None:
    try:
        handle = os.open(path, os.O_PATH)
    except (FileNotFoundError, PermissionError):
        return
    rule = struct.pack("=Qi", rights if os.path.isdir(path) else rights & _FILE_RIGHTS, handle)
    _check_landlock(_libc.syscall(_ADD_RULE, ruleset, _PATH_RULE, rule, 0))
    os.close(handle)


def _blocked_calls(network: bool, port: int | None) -> Iterator[_BlockedCall]:
    """Yield the system calls that seccomp must block, because Landlock alone does not cover them."""
    yield from (_BlockedCall(call, errno.EPERM) for call in _ALWAYS_BLOCKED)
    yield _BlockedCall("ioctl", errno.EPERM, (_argument_equals(1, termios.TIOCSTI),))  # it types on the user's terminal
    for call, mode in (("chmod", 1), ("fchmod", 1), ("fchmodat", 2), ("fchmodat2", 2)):  # Landlock does not see these
        yield _BlockedCall(call, errno.EPERM, (_argument_equals(mode, stat.S_ISUID, stat.S_ISUID),))
    if abi() < _ABI_WITH_SOCKETS:  # Unix sockets such as Docker's or the session bus would be reachable
        yield _BlockedCall("socket", errno.EACCES, (_argument_equals(0, socket.AF_UNIX),))
        for kind in (socket.SOCK_DGRAM, socket.SOCK_RAW):
            yield _BlockedCall("socketpair", errno.EACCES, (_argument_equals(1, kind, _SOCKET_TYPE),))
    if network:
        return
    if not port:
        yield _BlockedCall("socket", errno.ENETUNREACH, (_Comparison(0, _DIFFERS, socket.AF_UNIX),))
        return
    for family in set(range(64)) - {socket.AF_UNIX, socket.AF_INET}:
        yield _BlockedCall("socket", errno.ENETUNREACH, (_argument_equals(0, family),))
    internet = _argument_equals(0, socket.AF_INET)
    for number in set(range(_SOCKET_TYPE + 1)) - {socket.SOCK_STREAM}:
        yield _BlockedCall("socket", errno.ENETUNREACH, (internet, _argument_equals(1, number, _SOCKET_TYPE)))
    for protocol in (socket.IPPROTO_SCTP, 256, 262):  # and SMC and MPTCP: streams whose ports Landlock does not see
        yield _BlockedCall("socket", errno.ENETUNREACH, (internet, _argument_equals(2, protocol)))
    for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        yield _BlockedCall(call, errno.ENETUNREACH, (_argument_equals(flags, _FAST_OPEN, _FAST_OPEN),))
    yield _BlockedCall("listen", errno.ENETUNREACH)


def _argument_equals(argument: int, value: int, mask: int = 0xFFFFFFFF) -> _Comparison:
    """Return a seccomp test that an argument equals `value`.

    The kernel ignores the upper half of an `int` argument, so the default mask does too.
    """
    return _Comparison(argument, _MASKED_EQUALS, mask, value)


def _apply_seccomp(blocked: list[_BlockedCall]) -> None:
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(_ALLOW))
    for call, error, when in blocked:
        number = seccomp.seccomp_syscall_resolve_name(call.encode())
        if number >= 0:  # not every architecture has every call
            comparisons = (_Comparison * len(when))(*when)
            _check_seccomp(seccomp.seccomp_rule_add_array(rules, _FAIL_WITH | error, number, len(when), comparisons))
    _check_seccomp(seccomp.seccomp_load(rules))


def _check_seccomp(result: int) -> None:
    if result < 0:
        raise OSError(-result, f"seccomp: {os.strerror(-result)}")


def _check_landlock(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
