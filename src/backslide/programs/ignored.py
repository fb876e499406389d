"""How a checkout gets the files that git ignores, which no commit has.

Data is copied, so that old code cannot harm the user's. Installed packages and the paths named
under `share` are linked. Built code is today's, and is withheld.
"""

from __future__ import annotations

import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

from backslide.programs.listing import is_settings

MOST_BYTES, MOST_FILES = 100_000_000, 20_000
_SCRIPTS, _COMPILED = (".js", ".mjs", ".cjs"), (".jar", ".class", ".dll", ".wasm", ".exe")
_LONG_AGO = 10**18
"""2001, in nanoseconds: the access time of a file that nobody has read."""


class Ignored:
    """The ignored paths of the working tree at `top`, by what a checkout does with each."""

    def __init__(self, top: Path, names: Sequence[str], share: Sequence[str]) -> None:
        self._top, self._shared = top, [top / name for name in share]
        self.shared = [name for name in share if (top / name).exists()]
        rest = [name for name in names if not self._is_shared(top / name)]
        self.installed = [name for name in rest if _is_installed(top / name)]
        self._rest = [name for name in rest if name not in self.installed]

    @cached_property
    def built(self) -> list[str]:
        has_git = (self._top / ".git").exists()  # Only git can tell source from build output.
        return [name for name in self._rest if has_git and self._is_built(self._top / name)]

    @cached_property
    def too_large(self) -> list[str]:
        """The largest paths, which must be shared for the rest to fit the limits on copying."""
        sizes = {
            name: [file.stat().st_size for file in self._files(self._top / name)]
            for name in self._rest
            if name not in self.built
        }
        shares = {n: max(sum(s) / MOST_BYTES, len(s) / MOST_FILES) for n, s in sizes.items()}
        left = sorted(shares, key=shares.__getitem__)
        while sum(shares[name] for name in left) > 1:
            left.pop()
        return sorted(shares.keys() - left)

    @property
    def data(self) -> list[str]:
        return [name for name in self._rest if name not in (*self.built, *self.too_large)]

    def copy(self, name: str, own_top: Path, rewrite: Callable[[str], str], watch: Watch) -> None:
        """Put one ignored path into a checkout. A `.env` file goes through `rewrite`."""
        for source in self._walk(self._top / name):
            own = own_top / source.relative_to(self._top)
            if not _is_free(own):
                continue
            if _is_installed(source) or self._leads_inside(source):
                self.link(source, own_top)
            elif source.is_dir():
                own.mkdir()
            elif is_settings(source.name):
                own.touch(0o600)
                own.write_bytes(os.fsencode(rewrite(os.fsdecode(source.read_bytes()))))
            else:
                watch.add(Path(shutil.copy2(source, own)), name)

    def link(self, source: Path, own_top: Path) -> None:
        """Link a path into a checkout. A workspace's own packages point at the checkout's files."""
        own = own_top / source.relative_to(self._top)
        is_scope = source.name.startswith("@") and source.parent.name == "node_modules"
        in_parts = source.name == "node_modules" or is_scope or own.is_dir()
        if in_parts and source.is_dir() and not own.is_symlink():
            for inner in source.iterdir():
                if inner.name != ".cache":
                    self.link(inner, own_top)
        elif _is_free(own):
            if self._leads_inside(source) and "node_modules" not in source.resolve().parts:
                source = own_top / source.resolve().relative_to(self._top)
            _link(source, own)

    def _is_shared(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self._shared))

    def _leads_inside(self, path: Path) -> bool:
        return path.is_symlink() and path.resolve().is_relative_to(self._top)

    def _walk(self, path: Path) -> Iterator[Path]:
        """A path and what it holds. A link that leads out of the project is followed."""
        if self._is_shared(path) or not os.access(path, os.R_OK):
            return
        if path.is_file():
            yield path
        elif path.is_dir() and not path.parent.resolve().is_relative_to(path.resolve()):
            yield path
            if not (_is_installed(path) or self._leads_inside(path)):
                for inner in path.iterdir():
                    yield from self._walk(inner)

    def _files(self, path: Path) -> Iterator[Path]:
        return islice(filter(Path.is_file, self._walk(path)), MOST_FILES + 1)

    def _is_built(self, path: Path) -> bool:
        if not path.is_dir():
            from_typescript = path.suffix in _SCRIPTS and path.with_suffix(".ts").exists()
            return from_typescript or _is_program(path)
        code = (*_SCRIPTS, ".py") if path.name == "build" else _SCRIPTS
        return any(file.suffix in code or _is_program(file) for file in self._files(path))


def _is_installed(path: Path) -> bool:
    marks = (path / "pyvenv.cfg", path / "conda-meta")
    return path.name in ("node_modules", "vendor") or any(map(os.path.exists, marks))


def _is_program(path: Path) -> bool:
    if path.suffix in _COMPILED or not os.access(path, os.R_OK | os.X_OK):
        return path.suffix in _COMPILED
    with path.open("rb") as file:
        return file.read(4) in (b"\x7fELF", b"\xcf\xfa\xed\xfe")


def _is_free(path: Path) -> bool:
    """Whether a path is unused and has no link above it. If so, its folder is made."""
    if os.path.lexists(path) or path.parent.resolve() != path.parent:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    return True


def _link(source: Path, path: Path) -> None:
    """Windows lets anyone make a junction or a hard link, but not a symbolic one."""
    if sys.platform != "win32":
        path.symlink_to(source)
    elif source.is_dir():
        import _winapi

        _winapi.CreateJunction(str(source), str(path))
    elif source.is_file() and source.drive == path.drive:
        path.hardlink_to(source)
    elif source.is_file():
        shutil.copy2(source, path)


class Watch:
    """Tells by their access times which files a program read, whatever its language."""

    def __init__(self) -> None:
        self._names: dict[Path, str] = {}
        self._started = time.time()

    def add(self, file: Path, name: str) -> None:
        if file.is_file() and not file.is_symlink():
            os.utime(file, ns=(_LONG_AGO, file.stat().st_mtime_ns))
            self._names[file] = name

    def read(self, scratch: Path, made_since: float | None = None) -> set[str]:
        """The names of those that were read. All, on a file system that keeps no access times.

        With `made_since`, only those last written between then and the start of the watch. What
        the program itself writes to is its state, and no product of a build.
        """
        (probe := scratch / "probe").write_bytes(b".")
        os.utime(probe, ns=(_LONG_AGO, _LONG_AGO))
        probe.read_bytes()
        is_blind = _is_unread(probe)
        files = [file for file in self._names if is_blind or not _is_unread(file)]
        if made_since is not None:
            files = [
                f for f in files if f.exists() and made_since <= f.stat().st_mtime < self._started
            ]
        return {self._names[file] for file in files}


def _is_unread(file: Path) -> bool:
    return file.exists() and file.stat().st_atime_ns == _LONG_AGO
