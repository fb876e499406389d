"""What a project's files are, at a commit or now. Nothing here writes, not even to git's index."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from backslide.core.files import is_our_report
from backslide.core.git import git, git_names
from backslide.core.hashes import digest

Blobs = dict[str, str]
"""Git's hash of each file, by its path from the repository's top."""

_SUBMODULE, _LINK = "160000", "120000"
_NO_INPUT = re.compile(
    r"(?:^|/)(?:\.backslide|__pycache__|\.\w+_cache|\.hypothesis)(?:/|$)"
    r"|(?:^|/)(?:backslide\.ya?ml|\.DS_Store|\.coverage)$|\.exceptions\.yaml$|\.(?:pyc|log)$"
)
"""What Backslide or a tool keeps beside an application, and what the application only writes."""
_DOT_ENV = re.compile(r"(?:^|/)\.env[^/]*$")
_BUILT = (".js", ".mjs", ".cjs", ".jar", ".class", ".dll", ".wasm")
_VOLATILE = re.compile(
    r"_|(?:OLD)?PWD|SHLVL|COLUMNS|LINES|HOSTNAME|WINDOWID|INVOCATION_ID|JOURNAL_STREAM"
    r"|(?:TERM|SSH|TMUX|XDG|PYTEST|GITHUB|RUNNER|ACTIONS|CI_|BUILD|SYSTEMD).*"
)
_MOST_LOOKED_AT, _LARGEST_READ = 5000, 1_000_000


def blob_of(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def committed(top: Path, sha: str) -> tuple[Blobs, dict[str, str]]:
    """The files of a commit, and the commit of each submodule that is checked out."""
    blobs: Blobs = {}
    submodules: dict[str, str] = {}
    for entry in git_names(top, "ls-tree", "-r", "-z", sha):
        about, _, name = entry.partition("\t")
        mode, _, blob = about.split()
        if mode != _SUBMODULE:
            blobs[name] = blob
        elif (top / name / ".git").exists():
            inner, deeper = committed(top / name, blob)
            blobs |= {f"{name}/{path}": value for path, value in inner.items()}
            submodules |= {name: blob} | {f"{name}/{path}": at for path, at in deeper.items()}
    return {name: blob for name, blob in blobs.items() if not _NO_INPUT.search(name)}, submodules


def links(top: Path, sha: str) -> list[str]:
    entries = git_names(top, "ls-tree", "-r", "-z", sha)
    return [entry.partition("\t")[2] for entry in entries if entry.startswith(_LINK)]


def working(top: Path) -> tuple[Blobs, list[str]]:
    """The files as they are now, new ones too; and what lies beside them, such as `.env`."""
    blobs, unsure = {}, git_names(top, "diff-files", "--name-only", "-z", "--ignore-submodules")
    ignored = git_names(top, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    beside = [name.rstrip("/") for name in ignored]
    for entry in git_names(top, "ls-files", "-z", "--stage", "-v"):
        about, _, name = entry.partition("\t")
        state, mode, blob, _ = about.split()
        if mode != _SUBMODULE:
            blobs[name] = blob
            if state != "H":  # Git was told not to look at it.
                unsure.append(name)
        elif (top / name / ".git").exists():
            inner, around = working(top / name)
            blobs |= {f"{name}/{path}": value for path, value in inner.items()}
            beside += [f"{name}/{path}" for path in around]
    for name in git_names(top, "ls-files", "-z", "-o", "--exclude-standard"):
        if holder := _installed_in(top, name) or (name if _DOT_ENV.search(name) else ""):
            if holder not in beside[-1:]:
                beside.append(holder)
        elif not (_NO_INPUT.search(name) or name.endswith(".patch") or is_our_report(top / name)):
            unsure.append(name)
    for name in unsure:
        blobs.pop(name, None)
    blobs |= _hashed(top, unsure)
    kept = (n for n in beside if not (_NO_INPUT.search(n) or is_our_report(top / n)))
    return {name: blob for name, blob in blobs.items() if not _NO_INPUT.search(name)}, sorted(kept)


def _installed_in(top: Path, name: str) -> str:
    """The folder of installed packages that holds a file, where nobody told git to ignore it."""
    steps = name.split("/")
    if "node_modules" in steps:
        return "/".join(steps[: steps.index("node_modules") + 1])
    folders = ("/".join(steps[:depth]) for depth in range(1, min(4, len(steps))))
    return next((one for one in folders if (top / one / "pyvenv.cfg").exists()), "")


def _hashed(top: Path, names: list[str]) -> Blobs:
    links = {n: blob_of(os.fsencode((top / n).readlink())) for n in names if (top / n).is_symlink()}
    files = [name for name in names if name not in links and (top / name).is_file()]
    hashes = git(top, "hash-object", "--stdin-paths", given="\n".join(files)) if files else b""
    if hashes is None:
        return links | {name: _state(top / name) for name in files}
    return links | dict(zip(files, hashes.decode().split(), strict=True))


def is_installed(path: Path) -> bool:
    return path.name in ("node_modules", "vendor") or (path / "pyvenv.cfg").exists()


def is_built(path: Path) -> bool:
    """Whether what git ignores here was compiled from today's code, and so is no baseline's."""
    if is_installed(path):
        return False
    if not path.is_dir():
        from_typescript = path.suffix in _BUILT[:3] and path.with_suffix(".ts").exists()
        return from_typescript or path.suffix in _BUILT[3:] or _is_program(path)
    code = (*_BUILT, ".py") if path.name == "build" else _BUILT
    return any(file.suffix in code or _is_program(file) for file in _files_in(path))


def _is_program(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.X_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"\x7fELF", b"\xcf\xfa\xed\xfe") or path.suffix == ".exe"


def surroundings(top: Path, beside: list[str]) -> str:
    """A hash of what a program reads besides its code: ignored files, and the environment."""
    states = []
    for name in beside:
        path = top / name
        if is_installed(path):
            states.append([name, *installed_packages(path), _state(path / ".package-lock.json")])
        elif path.is_dir():
            states.append([name, *(f"{file.name} {_stamp(file)}" for file in _files_in(path))])
        else:
            states.append([name, _state(path)])
    return digest(states, sorted(i for i in os.environ.items() if not _VOLATILE.fullmatch(i[0])))


def installed_packages(prefix: Path) -> list[str]:
    """With their versions, in a Python environment."""
    patterns = ("lib/python*/site-packages/*.dist-info", "Lib/site-packages/*.dist-info")
    return sorted(path.name for pattern in patterns for path in prefix.glob(pattern))


def _files_in(folder: Path) -> Iterator[Path]:
    def every() -> Iterator[Path]:
        for inner, folders, names in os.walk(folder):
            folders[:] = sorted(name for name in folders if not is_installed(Path(inner, name)))
            paths = (Path(inner, name) for name in sorted(names))
            yield from (path for path in paths if not _NO_INPUT.search(path.as_posix()))

    return islice(every(), _MOST_LOOKED_AT)


def _state(path: Path) -> str:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= _LARGEST_READ:
            return blob_of(path.read_bytes())
    return _stamp(path)


def _stamp(path: Path) -> str:
    with suppress(OSError):
        return f"{path.stat().st_size} {path.stat().st_mtime_ns}"
    return ""
