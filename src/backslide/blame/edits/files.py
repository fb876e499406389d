"""The edits to files, each found once, whoever asks: a prompt, or an application's tree."""

from __future__ import annotations

import os
from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from backslide.blame.edits.edit import Edit, likeness, words_of
from backslide.blame.edits.prose import ProseEdits
from backslide.blame.edits.source import SourceEdits
from backslide.core.errors import UsageError
from backslide.core.files import decode
from backslide.programs.trees import Checkout

_PROSE = (
    ".txt",
    ".md",
    ".mdx",
    ".j2",
    ".jinja",
    ".jinja2",
    ".njk",
    ".hbs",
    ".tmpl",
    ".prompt",
    ".prompty",
)
_DATA = (".csv", ".tsv", ".jsonl", ".ndjson", ".lock", "-lock.json", "-lock.yaml", ".svg")
_WHOLE = "(the whole file)"
_LONGEST, _MOST_PAIRS, _ALIKE = 1_000_000, 2500, 0.2

TextEdits = ProseEdits | SourceEdits


class FileEdits:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._found: dict[tuple[Path, str, str], tuple[str, TextEdits]] = {}

    def of(self, name: str, old: str, new: str, *, as_prose: bool = False) -> TextEdits:
        key = ((self._root / name).resolve(), old, new)
        if key not in self._found:
            kind = ProseEdits if as_prose or name.lower().endswith(_PROSE) else SourceEdits
            self._found[key] = name, kind(name, old, new)
        return self._found[key][1]

    @property
    def wholes(self) -> list[str]:
        return [text for _, old, new in self._found for text in (old, new)]

    def texts(self, chosen: Set[Edit]) -> dict[str, str]:
        """The text of each file that lacks some of its edits."""
        found = self._found.values()
        return {name: own.text(chosen) for name, own in found if not chosen >= set(own.edits)}


@dataclass(slots=True)
class _File:
    path: str
    source: str
    """Its path at the commit."""
    text: TextEdits | None = None
    whole: Edit | None = None

    @property
    def inside(self) -> tuple[Edit, ...]:
        return self.text.edits if self.text else ()


class TreeEdits:
    """All that differs between a commit and the working tree, and the trees in between."""

    def __init__(self, base: Checkout, files: FileEdits) -> None:
        self._base = base
        self._files: list[_File] = []
        changed = base.changed
        sources = _sources(base, changed)
        for path in changed:
            if path in sources.values() and path not in base.now.blobs:
                continue  # It goes with its new name.
            name = Path(os.path.relpath(base.top / path, base.root)).as_posix()
            source = sources.get(path, path)
            contents = base.read(source), base.now.read(path)
            old, new = (_text(content, name) for content in contents)
            file = _File(path, source)
            if old is not None and new is not None and old != new:
                file.text = files.of(name, old, new)
            if source != path:
                file.whole = Edit(
                    name, None, f"(the file {source})", f"(the file {path})", is_code=True
                )
            elif file.text is None:
                before, after = ("" if one is None else _WHOLE for one in contents)
                file.whole = Edit(name, None, before, after, is_code=True)
            self._files.append(file)
        self.whole = [file.whole for file in self._files if file.whole]
        """The files that were added, renamed or deleted, or are no text."""
        self.edits = (*(edit for file in self._files for edit in file.inside), *self.whole)

    def tree(self, chosen: Set[Edit]) -> Checkout | None:
        """None is the working tree."""
        if chosen >= set(self.edits):
            return None
        now = self._base.now
        contents: dict[str, bytes | None] = {}
        for file in self._files:
            is_moved, is_renamed = file.whole in chosen, file.source not in now.blobs
            if not is_moved and chosen.isdisjoint(file.inside):
                continue
            content = now.read(file.path)
            if file.text and not chosen >= set(file.inside):
                content = file.text.text(chosen).encode()
            if is_moved and is_renamed:
                contents[file.source] = None
            # Until a copy is made, its edits are tried in the file that it was made from.
            contents[file.path if is_moved else file.source] = content
        return self._base.edited(contents) if contents else self._base


def _sources(base: Checkout, changed: Sequence[str]) -> dict[str, str]:
    """The file that each new one was renamed from or, for a prompt, copied from."""
    added = [path for path in changed if path not in base.blobs]
    free = [path for path in changed if path not in base.now.blobs]

    def words(content: bytes | None) -> frozenset[str]:
        return words_of((content or b"")[:_LONGEST].decode(errors="replace"))

    found = {}
    for path in added if len(added) * max(1, len(free)) <= _MOST_PAIRS else ():
        like = PurePosixPath(path)
        same_kind = (p for p in base.blobs if p.endswith(like.suffix) and p not in changed)
        beside = (p for p in same_kind if PurePosixPath(p).parent == like.parent)
        known = [p for p in free if p.endswith(like.suffix)]
        known += islice(beside, _MOST_PAIRS // len(added)) if path.lower().endswith(_PROSE) else ()
        new = words(base.now.read(path))
        # A file that is gone is the likelier source.
        bonus = dict.fromkeys(free, _ALIKE / 2)
        shares = {one: likeness(new, words(base.read(one))) + bonus.get(one, 0) for one in known}
        if shares and shares[best := max(shares, key=shares.__getitem__)] >= _ALIKE:
            found[path] = best
            free = [other for other in free if other != best]
    return found


def _text(content: bytes | None, name: str) -> str | None:
    if content is None or len(content) > _LONGEST or name.lower().endswith(_DATA):
        return None
    try:
        return decode(content, name)
    except UsageError:
        return None
