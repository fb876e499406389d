"""A prompt file's diff, line by line, with the edits that blame named. The page marks the words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from backslide.reports.wording import count
from backslide.results.comparison import Blame, BlamedEdit, PromptChange, places

_CONTEXT = 2
_CHATS = (".json", ".yaml", ".yml", ".prompty", ".prompt")


@dataclass(slots=True)
class DiffLine:
    """One line of a diff. `sign` is `-`, `+`, a space, or `…` for unchanged lines left out."""

    sign: str
    text: str
    old: int | None = None
    new: int | None = None
    near: int = 0
    """The variant's line at which it stands, or stood."""
    blamed: list[str] = field(default_factory=list)
    label: str = ""
    place: str = ""
    """Where the blamed edit stands in its file."""


class Diff(NamedTuple):
    name: str
    lines: list[DiffLine]
    numbered: bool
    """Its lines are the file's, and not those of a string or a tool within one."""


def prompt_diffs(
    prompts: Sequence[PromptChange], tools: Sequence[PromptChange] = (), blame: Sequence[Blame] = ()
) -> list[Diff]:
    diffs = []
    for change in (*prompts, *tools):
        (path, _, key), is_tool = change.file.partition("::"), change in tools
        texts = (change.before, change.after)
        lines = list(_lines(*(t.removesuffix("\n").split("\n") if t else [] for t in texts)))
        for one in sorted(blame, key=lambda one: one.verified):
            for edit in (e for e in one.edits if is_tool or e.file.partition("::")[0] == path):
                _mark_edit(lines, edit, "guilty edit" if one.verified else "suspect")
        is_part = is_tool or key or path.lower().endswith(_CHATS)
        diffs.append(Diff(change.file, lines, numbered=not is_part))
    return diffs


def _lines(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    shown = 0
    for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        if hidden := hunk[0][1] - shown:
            yield DiffLine("…", count(hidden, "unchanged line"))
        for tag, i, i_end, j, j_end in hunk:
            twins = list(enumerate(range(i + 1, i_end + 1), j + 1))
            if tag == "equal":
                yield from (DiffLine(" ", old[was - 1], was, now) for now, was in twins)
            else:
                yield from (DiffLine("-", old[was - 1], was, near=now) for now, was in twins)
                yield from (DiffLine("+", new[k], new=k + 1, near=k + 1) for k in range(j, j_end))
        shown = hunk[-1][2]


def _mark_edit(lines: Sequence[DiffLine], edit: BlamedEdit, label: str) -> None:
    """An edit may be a sentence within a line. Of equal texts, the nearest to its line is meant."""
    marked = None
    for sign, text in (("-", edit.before), ("+", edit.after)):
        for at, part in enumerate(map(str.strip, text.strip().splitlines()), edit.line or 0):
            if holders := [one for one in lines if one.sign == sign and part and part in one.text]:
                marked = min(holders, key=lambda line: abs(line.near - at))
                marked.blamed.append(part)
    if marked:
        marked.label, marked.place = label, places([edit])
