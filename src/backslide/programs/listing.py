"""What a project's files are, at a commit or now. Nothing here writes, not even to git's index."""

from __future__ import annotations

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from backslide.core.files import is_our_report
from backslide.core.git import EXECUTABLE, FILE, LINK, SUBMODULE, TreeEntry, entries, git, git_names

_NO_INPUT = re.compile(
    r"(?:^|/)(?:\.backslide|__pycache__|\.\w+_cache|\.hypothesis|htmlcov)(?:/|$)"
    r"|(?:^|/)(?:backslide\.ya?ml|\.DS_Store|\.coverage)$|\.exceptions\.yaml$|\.(?:pyc|log)$"
)
"""Files that cannot change an application's behaviour, such as caches, logs and our own."""


class Listing(NamedTuple):
    """All names are paths from the repository's top."""

    files: dict[str, TreeEntry]
    ignored: list[str]
    """What lies beside the code, such as `.env`. A folder stands for all that is in it."""
    submodules: dict[str, str]
    """The commit of each one that is checked out."""


def entry_of(content: bytes, mode: str = FILE) -> TreeEntry:
    stored = b"blob %d\0%b" % (len(content), content)
    return TreeEntry(mode, hashlib.sha1(stored, usedforsecurity=False).hexdigest())


def is_settings(name: str) -> bool:
    return Path(name).name.startswith(".env")


def committed(top: Path, sha: str) -> Listing:
    found = Listing({}, [], {})
    for name, entry in entries(top, sha).items():
        if entry.mode != SUBMODULE:
            found.files[name] = entry
        elif (top / name / ".git").exists():
            found.submodules[name] = entry.sha
            _include(found, name, committed(top / name, entry.sha))
    return _inputs(top, found)


def working(top: Path) -> Listing:
    """The files as they are now, new ones too."""
    ignored = git_names(top, "ls-files", "-z", "-oi", "--exclude-standard", "--directory")
    # Git also lists a folder that merely holds nothing else.
    holders = {folder for name in ignored for folder in Path(name).parents}
    found = Listing({}, [name.rstrip("/") for name in ignored if Path(name) not in holders], {})
    unsure = git_names(top, "diff-files", "--name-only", "-z", "--ignore-submodules")
    for line in git_names(top, "ls-files", "-z", "--stage", "-v"):
        about, _, name = line.partition("\t")
        state, mode, sha, _ = about.split()
        if mode != SUBMODULE:
            found.files[name] = TreeEntry(mode, sha)
            if state != "H":  # Git was told not to look at it.
                unsure.append(name)
        elif (top / name / ".git").exists():
            _include(found, name, working(top / name))
    for name in git_names(top, "ls-files", "-z", "-o", "--exclude-standard"):
        is_clone = name.endswith("/")
        if (folder := _installed_in(top, name)) or is_clone or is_settings(name):
            found.ignored.append(folder or name.rstrip("/"))
        elif not (_NO_INPUT.search(name) or name.endswith(".patch") or is_our_report(top / name)):
            unsure.append(name)
    for name in unsure:
        found.files.pop(name, None)
    found.files.update(_hashed(top, unsure))
    return _inputs(top, found)


def without_git(top: Path) -> Listing:
    return _inputs(top, Listing({}, [path.name for path in top.iterdir()], {}))


def _include(whole: Listing, folder: str, part: Listing) -> None:
    whole.files.update({f"{folder}/{name}": entry for name, entry in part.files.items()})
    whole.ignored.extend(f"{folder}/{name}" for name in part.ignored)
    whole.submodules.update({f"{folder}/{name}": sha for name, sha in part.submodules.items()})


def _inputs(top: Path, found: Listing) -> Listing:
    files = {name: entry for name, entry in found.files.items() if not _NO_INPUT.search(name)}
    paths = set(map(Path, found.ignored))
    outermost = (path.as_posix() for path in paths if paths.isdisjoint(path.parents))
    ignored = (name for name in outermost if not _NO_INPUT.search(name))
    kept = sorted(name for name in ignored if not is_our_report(top / name))
    return Listing(files, kept, found.submodules)


def _installed_in(top: Path, name: str) -> str:
    """The folder of installed packages that holds a file, where nobody told git to ignore it."""
    steps = name.split("/")
    if "node_modules" in steps:
        return "/".join(steps[: steps.index("node_modules") + 1])
    folders = ("/".join(steps[:depth]) for depth in range(1, min(4, len(steps))))
    return next((one for one in folders if (top / one / "pyvenv.cfg").exists()), "")


def _hashed(top: Path, names: list[str]) -> dict[str, TreeEntry]:
    links = (name for name in names if (top / name).is_symlink())
    found = {name: entry_of(os.fsencode((top / name).readlink()), LINK) for name in links}
    files = [name for name in names if name not in found and (top / name).is_file()]
    hashes = git(top, "hash-object", "--stdin-paths", given="\n".join(files)) if files else b""
    if hashes is None:  # A name holds a line break, or a filter is missing.
        return found | {name: entry_of((top / name).read_bytes()) for name in files}
    for name, sha in zip(files, hashes.decode().split(), strict=True):
        found[name] = TreeEntry(EXECUTABLE if (top / name).stat().st_mode & 0o100 else FILE, sha)
    return found
