"""The edits to one file, and the file that a new one was renamed from."""

from __future__ import annotations

import posixpath
from collections.abc import Sequence, Set
from dataclasses import dataclass
from itertools import islice

from backslide.blame.edits.edit import Edit, likeness, words_of
from backslide.blame.edits.patch import saved_like
from backslide.blame.edits.prose import ProseEdits
from backslide.blame.edits.source import SourceEdits
from backslide.core.errors import UsageError
from backslide.core.tree import Tree

PROSE = (
    *(".txt", ".md", ".mdx", ".prompt", ".prompty"),
    *(".j2", ".jinja", ".jinja2", ".njk", ".hbs", ".tmpl"),
)
_DATA = (".csv", ".tsv", ".lock", "-lock.json", "-lock.yaml", ".svg")
_WHOLE = "(the whole file)"
_LONGEST, _MOST_PAIRS, _ALIKE = 1_000_000, 2500, 0.2


@dataclass(slots=True)
class FileEdits:
    """How one of today's files came from `source`, which is its name on the old side."""

    name: str
    source: str
    inside: ProseEdits | SourceEdits | None = None
    whole: Edit | None = None
    """The edit that adds, deletes or renames the file, or that changes one which is no text."""

    @property
    def edits(self) -> list[Edit]:
        return [*(self.inside.edits if self.inside else ()), *filter(None, [self.whole])]

    def contents(self, chosen: Set[Edit], old: Tree) -> dict[str, bytes | None]:
        """The files to lay over today's, so that only the chosen edits remain."""
        if chosen >= set(self.edits):
            return {}
        content = old.read(self.source)
        if self.inside:
            content = saved_like(old.today.read(self.name), self.inside.text(chosen))
        if self.whole and self.whole not in chosen:
            # Until a file is renamed, its edits are tried under its old name.
            return {self.name: None, self.source: content}
        return {self.name: content}


def text_edits(name: str, old: str, new: str, *, is_prompt: bool) -> ProseEdits | SourceEdits:
    """`is_prompt` says that the whole file is a prompt, whatever its name ends in."""
    kind = ProseEdits if is_prompt or name.lower().endswith(PROSE) else SourceEdits
    return kind(name, old, new)


def file_edits(name: str, source: str, old: Tree, *, is_prompt: bool = False) -> FileEdits:
    file = FileEdits(name, source)
    before, after = _text(old, source), _text(old.today, name)
    if before is not None and after is not None:
        file.inside = text_edits(name, before, after, is_prompt=is_prompt)
    if source != name:
        file.whole = Edit(name, None, f"(the file {source})", f"(the file {name})", is_code=True)
    elif file.inside is None:
        was, now = ("" if tree.read(name) is None else _WHOLE for tree in (old, old.today))
        file.whole = Edit(name, None, was, now, is_code=True)
    return file


def sources_of(old: Tree, changed: Sequence[str]) -> dict[str, str]:
    """The file that each new one was renamed from or, for a prompt, copied from."""
    added = [name for name in changed if old.read(name) is None]
    free = [name for name in changed if old.today.read(name) is None]

    def words(tree: Tree, name: str) -> frozenset[str]:
        return words_of((tree.read(name) or b"")[:_LONGEST].decode(errors="replace"))

    found = {}
    for name in added if len(added) * max(1, len(free)) <= _MOST_PAIRS else ():
        ending = posixpath.splitext(name)[1]
        known = [other for other in free if other.endswith(ending)]
        if name.lower().endswith(PROSE):
            beside = old.glob(posixpath.join(posixpath.dirname(name), f"*{ending}"))
            known += islice(
                (one for one in beside if one not in changed), _MOST_PAIRS // len(added)
            )
        new = words(old.today, name)
        # A file that is gone is the likelier source.
        bonus = dict.fromkeys(free, _ALIKE / 2)
        shares = {one: likeness(new, words(old, one)) + bonus.get(one, 0) for one in known}
        if shares and shares[best := max(shares, key=shares.__getitem__)] >= _ALIKE:
            found[name] = best
            free = [other for other in free if other != best]
    return found


def _text(tree: Tree, name: str) -> str | None:
    if len(tree.read(name) or b"") > _LONGEST or name.lower().endswith(_DATA):
        return None
    try:
        return tree.text(name)
    except UsageError:
        return None
