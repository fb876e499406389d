"""The parent's side: what a confined interpreter may read, and what its processes are using."""

from __future__ import annotations

import mimetypes
import os
import re
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from pathlib import Path

LAUNCHER = Path(__file__).with_name("launcher.py")

_THIRD_PARTY = ("site-packages", "dist-packages")
_LIBRARY = re.compile(r".*\.so(\.\d+)*")
_UNLINKED_MAP = re.compile(
    r"^(\w+)-(\w+) \S+ \S+ \S+ (\d+) +(?!/dev/).* \(deleted\)$", re.MULTILINE
)
_LIBRARY_DATA = ("/etc/ld.so.cache", "/etc/localtime", "/usr/share/zoneinfo", "/dev/urandom")


def interpreter() -> Path:
    """Python itself, outside any virtual environment."""
    return Path(getattr(sys, "_base_executable", None) or sys.executable).resolve()


@cache
def readable() -> bytes:
    """The interpreter, its standard library and the shared libraries, as the launcher takes them.

    Folders that also hold installed packages are given entry by entry.
    """
    base = {"base": sys.base_prefix, "platbase": sys.base_exec_prefix}
    paths = [str(interpreter()), *_LIBRARY_DATA, *mimetypes.knownfiles]
    paths += (sysconfig.get_config_var("TZPATH") or "").split(os.pathsep)
    for folder in {Path(sysconfig.get_path(name, vars=base)) for name in ("stdlib", "platstdlib")}:
        paths += [f"{folder}/", *(str(p) for p in folder.iterdir() if p.name not in _THIRD_PARTY)]
    mapped = re.findall(r"/.*/(?=(?:ld-|libc[.-]|libpython)[^/]*$)", _maps(), re.MULTILINE)
    for folder in {Path(f).resolve() for f in (*mapped, f"{sys.base_prefix}/lib", "/usr/lib")}:
        paths += {str(p.resolve()) for p in folder.glob("*.so*") if _LIBRARY.fullmatch(p.name)}
    return b"\0".join(map(os.fsencode, filter(None, paths)))


def _maps() -> str:
    return os.fsdecode(Path("/proc/self/maps").read_bytes())


def script(code: bytes) -> bytes:
    """A block with its runner, as one program for an interpreter that has none of our files."""
    return LAUNCHER.with_name("runner.py").read_bytes() + f"\nrun({code!r})\n".encode()


def group_usage(group: int) -> tuple[int, int, int]:
    """A group's processes besides its supervisor, their memory, and their unlinked files' bytes."""
    processes = pages = 0
    unlinked: dict[int, int] = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getpgid(int(entry.name)) == group and int(entry.name) != group:
                processes += 1
                pages += int((entry / "statm").read_bytes().split()[1])
                unlinked |= _unlinked(entry)
    return processes, pages * os.sysconf("SC_PAGE_SIZE"), sum(unlinked.values())


def _unlinked(process: Path) -> dict[int, int]:
    """The size of each file that a process has mapped or open, and that no folder lists."""
    mapped = _UNLINKED_MAP.findall(os.fsdecode((process / "maps").read_bytes()))
    sizes = {int(inode): int(end, 16) - int(start, 16) for start, end, inode in mapped}
    for handle in (process / "fd").iterdir():
        with suppress(OSError):
            if (about := handle.stat()).st_nlink == 0:
                sizes[about.st_ino] = about.st_size
    return sizes
