"""The edits to files, each found once, whoever asks: a prompt, or an application's tree."""

from __future__ import annotations

import os
from collections.abc import Set
from pathlib import Path

from backslide.blame.edits.edit import Edit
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
_LONGEST = 1_000_000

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


class TreeEdits:
    """All that differs between a commit and the working tree, and the trees in between."""

    def __init__(self, base: Checkout, files: FileEdits) -> None:
        self._base = base
        self._texts: dict[str, TextEdits] = {}
        self._whole: dict[str, Edit] = {}
        for path in base.changed:
            name = Path(os.path.relpath(base.top / path, base.root)).as_posix()
            contents = base.read(path), base.now.read(path)
            old, new = (_text(content, name) for content in contents)
            if old is not None and new is not None and old != new:
                self._texts[path] = files.of(name, old, new)
            else:
                before, after = ("" if one is None else _WHOLE for one in contents)
                self._whole[path] = Edit(name, None, before, after, is_code=True)
        inside = (edit for own in self._texts.values() for edit in own.edits)
        self.edits = (*inside, *self._whole.values())

    @property
    def whole(self) -> list[Edit]:
        """The files that were added, deleted or are no text."""
        return list(self._whole.values())

    def tree(self, chosen: Set[Edit]) -> Checkout | None:
        """None is the working tree."""
        if chosen >= set(self.edits):
            return None
        now = self._base.now
        files = {path: now.read(path) for path, edit in self._whole.items() if edit in chosen}
        for path, own in self._texts.items():
            if chosen >= set(own.edits):
                files[path] = now.read(path)
            elif not chosen.isdisjoint(own.edits):
                files[path] = own.text(chosen).encode()
        return self._base.edited(files) if files else self._base


def _text(content: bytes | None, name: str) -> str | None:
    if content is None or len(content) > _LONGEST or name.lower().endswith(_DATA):
        return None
    try:
        return decode(content, name)
    except UsageError:
        return None
