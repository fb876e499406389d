"""The files of one side of a comparison: today's, a commit's, or either with some files edited."""

from __future__ import annotations

import glob
import os
import posixpath
from collections.abc import Mapping
from copy import copy
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.files import LFS_POINTER, decode, reading
from backslide.core.git import SUBMODULE, entries, git, git_line, sha_of, top_level


class Tree:
    """Today's files, until `at` or `edited` gives others. Names are paths from the suite's folder.

    A tree never changes: each file is read once, and nothing is written.
    """

    def __init__(self, root: Path) -> None:
        self.root, self.label = root, "working tree"
        self.today = self
        self.sha: str | None = None
        self.edits: Mapping[str, bytes | None] = {}
        """The files that replace those of the commit or of today. None deletes one."""
        self.flags: Mapping[str, Any] = {}
        """The `prompt` or `model` that a flag puts in place of the suite's, on this side alone."""
        self.asked: set[str] = set()
        """The names that have been read from this tree."""
        self._contents: dict[str, bytes | None] = {}

    def at(self, sha: str, label: str) -> Tree:
        """The files of a commit."""
        tree = Tree(self.root)
        tree.today, tree.sha, tree.label = self.today, sha, label
        return tree

    def edited(self, files: Mapping[str, bytes | None], label: str = "a mix of edits") -> Tree:
        tree = copy(self)
        tree.edits = {**self.edits, **{self.name_of(name): files[name] for name in files}}
        tree.label, tree.asked = label, set()
        return tree

    def flagged(self, flags: Mapping[str, Any], label: str = "") -> Tree:
        tree = self.edited({}, label or self.label)
        tree.flags = {**self.flags, **flags}
        return tree

    @property
    def has_todays_files(self) -> bool:
        return not (self.sha or self.edits)

    @cached_property
    def top(self) -> Path:
        """The repository's top folder, or else the suite's."""
        return (top_level(self.root) or self.root).resolve()

    def name_of(self, path: str | Path) -> str:
        """The one name of a file, however its path is written."""
        return Path(os.path.relpath(self.root / path, self.root)).as_posix()

    def read(self, path: str) -> bytes | None:
        """A file's bytes, or None if it is not there."""
        self.asked.add(name := self.name_of(path))
        if name in self.edits:
            return self.edits[name]
        if name not in self._contents:
            self._contents[name] = self._committed(name) if self.sha else self._saved(name)
        return self._contents[name]

    def text(self, path: str) -> str | None:
        content = self.read(path)
        return None if content is None else decode(content, self.shown(path))

    def shown(self, path: str) -> str:
        """What a message calls this side's copy of a file."""
        return f"{self.label}:{path}" if self.sha else path

    def glob(self, pattern: str) -> list[str]:
        """The files that match, in order. `**` stands for any number of folders."""
        pattern = self.name_of(pattern)
        if self.sha:
            folder = posixpath.dirname(pattern.partition("*")[0].partition("?")[0]) or "."
            listed = list(entries(self.root, self.sha, folder))
        else:
            found = glob.glob(pattern, root_dir=self.root, recursive=True)  # noqa: PTH207
            listed = [Path(name).as_posix() for name in found if (self.root / name).is_file()]
        names = {name for name in (*listed, *self.edits) if self.edits.get(name, b"") is not None}
        return sorted(name for name in names if _matches(name.split("/"), pattern.split("/")))

    def _saved(self, name: str) -> bytes | None:
        if not os.path.isfile(self.root / name):  # noqa: PTH113 (Path raises on a long name)
            return None
        with reading(name):
            return (self.root / name).read_bytes()

    def _committed(self, name: str) -> bytes | None:
        """A file as a checkout would hold it. A link is followed to where it pointed then."""
        for path in dict.fromkeys([self.root / name, (self.root / name).resolve()]):
            options = ("--batch=%(objecttype) %(objectname)", "--follow-symlinks")
            wanted = f"{self.sha}:./{self.name_of(path)}\n"
            found = git(self.root, "cat-file", *options, given=wanted) or b""
            head, _, data = found.partition(b"\n")
            if head.startswith(b"blob "):
                return self._unfiltered(path, head[5:].decode(), data.removesuffix(b"\n"))
        return self._in_submodule(name)

    def _unfiltered(self, path: Path, blob: str, stored: bytes) -> bytes:
        """Apply the file's git filter, if it has one. With LFS, git itself holds only a pointer."""
        data: bytes | None = stored
        attribute = git_line(self.root, "check-attr", "filter", "--", str(path)) or ""
        if attribute.rpartition(": ")[2] not in ("unspecified", "unset", ""):
            inside = Path(os.path.relpath(path.resolve(), self.top)).as_posix()
            data = git(self.top, "cat-file", "--filters", f"--path={inside}", blob)
        if data is None or data.startswith(LFS_POINTER):
            raise UsageError(
                f"{self.label}:{path.name}: git's filter cannot restore its text. For LFS, install "
                f"git-lfs and run `git lfs fetch origin {self.sha}`."
            )
        return data

    def _in_submodule(self, name: str) -> bytes | None:
        """A submodule's file, at the commit that the submodule then stood at."""
        path = (self.root / name).resolve()
        for folder in (one for one in reversed(path.parents) if self.top in one.parents):
            inside = folder.relative_to(self.top).as_posix()
            entry = entries(self.top, str(self.sha), inside).get(inside)
            if entry and entry.mode == SUBMODULE:
                if not sha_of(folder, entry.sha):
                    raise UsageError(
                        f"{name} is in a submodule that lacks its commit of {self.label}. Run: "
                        f"git -C {inside} fetch origin {entry.sha}"
                    )
                return Tree(folder).at(entry.sha, self.label).read(str(path))
        return None


def _matches(steps: list[str], pattern: list[str]) -> bool:
    if not (steps and pattern):
        return steps == pattern
    if pattern[0] == "**":
        rest = pattern[1:] or ["*"]
        return any(_matches(steps[skipped:], rest) for skipped in range(len(steps)))
    return fnmatchcase(steps[0], pattern[0]) and _matches(steps[1:], pattern[1:])
