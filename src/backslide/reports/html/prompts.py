"""A prompt file's diff, line by line, with the edits that blame named marked."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import groupby

from backslide.results.blame import places
from backslide.results.comparison import Blame, BlamedEdit, PromptChange

_CONTEXT, _MOST_WORDS = 2, 2000
_CHATS = (".json", ".yaml", ".yml", ".prompty", ".prompt")
_WORD = re.compile(r"\w+|\s+|.")


@dataclass(slots=True)
class Line:
    """One line of a diff. `sign` is `-`, `+`, a space, or `…` for unchanged lines left out."""

    sign: str
    text: str
    old: int | None = None
    new: int | None = None
    near: int = 0
    """The variant's line at which it stands, or stood."""
    changed: set[int] = field(default_factory=set)
    blamed: set[int] = field(default_factory=set)
    label: str = ""
    place: str = ""
    """Where the blamed edit stands in its file."""

    @property
    def pieces(self) -> Iterator[tuple[str, bool, bool]]:
        """The text in runs, each with whether it changed and whether it is blamed."""
        places = range(len(self.text))
        for marks, run in groupby(places, lambda at: (at in self.changed, at in self.blamed)):
            yield "".join(self.text[at] for at in run), *marks


@dataclass(frozen=True, slots=True)
class Diff:
    name: str
    lines: list[Line]
    numbered: bool
    """Its lines are the file's, and not those of a string or a tool within one."""


def prompt_diff(change: PromptChange, blame: Sequence[Blame] = (), *, tool: bool = False) -> Diff:
    path, _, key = change.file.partition("::")
    lines = _lines(change)
    for one in sorted(blame, key=lambda one: one.verified):
        for edit in one.edits:
            if tool or edit.file.partition("::")[0] == path:
                _mark_edit(lines, edit, "guilty edit" if one.verified else "suspect")
    return Diff(change.file, lines, not (tool or key or path.lower().endswith(_CHATS)))


def _lines(change: PromptChange) -> list[Line]:
    old, new = (
        text.removesuffix("\n").split("\n") if text else []
        for text in (change.before, change.after)
    )
    lines: list[Line] = []
    for tag, i, i_end, j, j_end in SequenceMatcher(None, old, new).get_opcodes():
        if tag == "equal":
            same = [Line(" ", old[i + k], i + k + 1, j + k + 1) for k in range(i_end - i)]
            head = _CONTEXT if i or j else 0
            tail = _CONTEXT if i_end < len(old) or j_end < len(new) else 0
            if (hidden := len(same) - head - tail) > 1:
                same[head : head + hidden] = [Line("…", f"{hidden:,} unchanged lines")]
            lines += same
            continue
        removed = [Line("-", old[k], old=k + 1, near=j + k - i + 1) for k in range(i, i_end)]
        added = [Line("+", new[k], new=k + 1, near=k + 1) for k in range(j, j_end)]
        if removed and added:
            _mark_words(removed, added)
        lines += removed + added
    return lines


def _mark_words(removed: Sequence[Line], added: Sequence[Line]) -> None:
    old, new = (
        [(line, word) for line in side for word in _WORD.finditer(line.text) if word[0].strip()]
        for side in (removed, added)
    )
    if max(len(old), len(new)) > _MOST_WORDS:
        return
    matcher = SequenceMatcher(None, [w[0] for _, w in old], [w[0] for _, w in new], autojunk=False)
    for tag, i, i_end, j, j_end in matcher.get_opcodes():
        for run in (old[i:i_end], new[j:j_end]) if tag != "equal" else ():
            for index, (line, word) in enumerate(run):
                joined = index and run[index - 1][0] is line
                line.changed.update(
                    range(run[index - 1][1].end() if joined else word.start(), word.end())
                )


def _mark_edit(lines: Sequence[Line], edit: BlamedEdit, label: str) -> None:
    """An edit may be a sentence within a line. Of equal texts, the nearest to its line is meant."""
    marked = None
    for sign, text in (("-", edit.before), ("+", edit.after)):
        for offset, part in enumerate(part.strip() for part in text.strip().split("\n")):
            holders = [line for line in lines if line.sign == sign and part and part in line.text]
            if holders:
                wanted = (edit.line or 0) + offset
                marked = min(holders, key=lambda line: abs(line.near - wanted))
                start = marked.text.index(part)
                marked.blamed.update(range(start, start + len(part)))
    if marked:
        marked.label, marked.place = label, places([edit])
