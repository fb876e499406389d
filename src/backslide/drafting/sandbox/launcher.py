"""Confines this process for good, and only then runs `block.py` from the current folder.

It is run as a script with `-I -S`, so it may use the standard library and its own folder alone.
Standard input lists the paths that stay readable. Any failure to confine stops it.
"""

from __future__ import annotations

import ctypes
import os
import resource
import signal
import stat
import struct
import sys
from types import ModuleType

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_MAKE_DEVICE = 1 << 6 | 1 << 11
_RIGHTS_BY_VERSION = {1: 13, 2: 14, 3: 15, 4: 15}
_SCOPES_SINCE, _SOCKETS_AND_SIGNALS = 6, 3
_SET_PARENT_DEATH_SIGNAL, _SET_SECCOMP, _SET_NO_NEW_PRIVILEGES = 1, 22, 38
_CAPABILITIES_VERSION = 0x20080522


def _call(what: str, function: str, *arguments: int | bytes | None) -> int:
    whole = [ctypes.c_long(a) if isinstance(a, int) else a for a in arguments]
    result: int = getattr(_libc, function)(*whole)
    if result < 0:
        sys.exit(f"{what} is not available: {os.strerror(ctypes.get_errno())}")
    return result


def _restrict_files(readable: list[bytes]) -> int:
    """Returns the version of Landlock. A path that ends in a slash may only be listed."""
    version = _call("Landlock", "syscall", _CREATE_RULESET, None, 0, 1)
    everything = (1 << _RIGHTS_BY_VERSION.get(version, 16)) - 1
    scopes = _SOCKETS_AND_SIGNALS if version >= _SCOPES_SINCE else 0
    handled = struct.pack("QQQ", everything, 0, scopes)
    ruleset = _call("Landlock", "syscall", _CREATE_RULESET, handled, len(handled), 0)
    read_and_run = _READ_FOLDER | _READ_FILE | _EXECUTE
    rights = {path: _READ_FOLDER if path.endswith(b"/") else read_and_run for path in readable}
    rights[b"."] = everything & ~_MAKE_DEVICE & ~_EXECUTE
    rights[b"/dev/null"] = _READ_FILE | _WRITE_FILE | _TRUNCATE
    for path, allowed in rights.items():
        try:
            handle = os.open(path, os.O_PATH)
        except OSError:
            continue
        if not stat.S_ISDIR(os.fstat(handle).st_mode):
            allowed &= ~_READ_FOLDER
        rule = struct.pack("=Qi", allowed & everything, handle)
        _call("Landlock", "syscall", _ADD_RULE, ruleset, 1, rule, 0)
        os.close(handle)
    _call("Landlock", "syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    return version


def _neighbour(name: str) -> ModuleType:
    sys.path.insert(0, os.path.dirname(__file__))  # noqa: PTH120 (pathlib is slow to import)
    module = __import__(name)
    del sys.path[0], sys.modules[name]
    return module


def _supervise() -> None:
    """Returns in a child. This process stays, to end the whole group if Backslide is killed."""
    signal.signal(signal.SIGHUP, lambda *_: os.killpg(0, signal.SIGKILL))
    _call("prctl", "prctl", _SET_PARENT_DEATH_SIGNAL, signal.SIGHUP, 0, 0, 0)
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status < 0:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.kill(os.getpid(), -status)
        os._exit(abs(status))
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


def _confine(memory: int, file_size: int, seconds: int) -> None:
    seccomp = _neighbour("seccomp")
    machine = os.uname().machine
    if machine not in seccomp.ARCHITECTURES or sys.maxsize < 2**32:
        sys.exit(f"it is made for 64-bit x86 and ARM, and this is {machine}")
    os.nice(5)
    for kind, wanted in (
        (resource.RLIMIT_DATA, memory),
        (resource.RLIMIT_AS, 16 * memory),  # Threads reserve far more than they use.
        (resource.RLIMIT_FSIZE, file_size),
        (resource.RLIMIT_CPU, seconds),
        (resource.RLIMIT_NOFILE, 256),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(kind)[1]
        limit = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(kind, (limit, limit))
    _call("prctl", "prctl", _SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    version = _restrict_files(sys.stdin.buffer.read().split(b"\0"))
    _call("capset", "capset", struct.pack("Ii", _CAPABILITIES_VERSION, 0), bytes(24))
    _call("prctl", "prctl", _SET_PARENT_DEATH_SIGNAL, 9, 0, 0, 0)
    steps = seccomp.program(machine, os.getpid(), signals_scoped=version >= _SCOPES_SINCE)
    buffer = ctypes.create_string_buffer(steps)
    program = struct.pack("HP", len(steps) // 8, ctypes.addressof(buffer))
    _call("seccomp", "prctl", _SET_SECCOMP, 2, program, 0, 0)


if __name__ == "__main__":
    _libc = ctypes.CDLL(None, use_errno=True)
    _runner = _neighbour("runner")
    _supervise()
    _confine(*map(int, sys.argv[1:]))
    os.environ.clear()
    with open("block.py", "rb") as _file:  # noqa: PTH123
        _code = _file.read()
    _runner.run(_code)
