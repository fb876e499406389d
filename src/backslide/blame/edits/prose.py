"""The edits between two texts of one prompt file."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Set
from dataclasses import dataclass
from itertools import pairwise

from backslide.blame.edits.edit import Edit, aligned
from backslide.text.pieces import pieces
from backslide.text.words import equal_run

_BREAK = re.compile(r"\\(?:(n|\n)|.)")


class _Pieces:
    """A text as pieces, between two empty ones that stand for its start and its end."""

    def __init__(self, text: str, *, escaped: bool) -> None:
        seen = _BREAK.sub(lambda m: " \n" if m[1] else m[0], text) if escaped else text
        self.spans = [(0, 0), *pieces(seen), (len(text), len(text))]
        self.pieces = [text[start:end] for start, end in self.spans]
        self.gaps = [text[left[1] : right[0]] for left, right in pairwise(self.spans)]
        self.keys = [" ".join(piece.split()) for piece in self.pieces]
        self._breaks = [at for at, character in enumerate(text[:-1]) if character == "\n"]

    def line(self, offset: int) -> int:
        return bisect_left(self._breaks, offset) + 1

    def joint(self, index: int) -> str:
        """A piece and the next, with the gap between them."""
        return self.pieces[index] + self.gaps[index] + self.pieces[index + 1]


@dataclass(slots=True)
class _Spot:
    """A piece's index on each side that has it, and the edit that changes it."""

    old: int | None
    new: int | None
    edit: Edit | None = None
    spacing: Edit | None = None
    """The edit that changes the gap before it."""


class ProseEdits:
    """With no edit chosen `text` is the old text, and with all the new one, to the character.

    For a text that is only part of its file, `line_at` gives the line of an offset in the new one.
    An `escaped` text is the inside of a string literal, where `\\n` ends a line.
    """

    def __init__(
        self,
        file: str,
        old: str,
        new: str,
        line_at: Callable[[int], int] | None = None,
        *,
        escaped: bool = False,
    ) -> None:
        self._old, self._new = _Pieces(old, escaped=escaped), _Pieces(new, escaped=escaped)
        self._file, self._line_at = file, line_at or self._new.line
        rows = aligned(self._old.keys[1:-1], self._new.keys[1:-1])
        inner = (_Spot(None if i is None else i + 1, None if j is None else j + 1) for i, j in rows)
        last = _Spot(len(self._old.pieces) - 1, len(self._new.pieces) - 1)
        self._slots = [_Spot(0, 0), *inner, last]
        self._find_moves()
        self._find_changes()
        self._find_spacing()
        found = (edit for slot in self._slots for edit in (slot.spacing, slot.edit) if edit)
        self.edits = tuple(dict.fromkeys(found))

    def text(self, chosen: Set[Edit]) -> str:
        """The old text with the chosen edits applied."""
        shown = []
        for slot in self._slots:
            if slot.edit is None or slot.edit in chosen:
                side, index = self._new, slot.new
            else:
                side, index = self._old, slot.old
            if index is not None:
                shown.append((slot, side.pieces[index]))
        return "".join(
            self._gap(left, right, chosen) + piece for (left, _), (right, piece) in pairwise(shown)
        )

    def _gap(self, left: _Spot, right: _Spot, chosen: Set[Edit]) -> str:
        """The white space that a side has between two pieces, or else the best guess at it."""
        old, new = self._old.gaps, self._new.gaps
        was = old[left.old] if left.old is not None and left.old + 1 == right.old else None
        now = new[left.new] if left.new is not None and left.new + 1 == right.new else None
        if now is not None and (was is None or right.spacing in chosen):
            return now
        if was is not None:
            return was
        after, before = self._beside(left, right, 0), self._beside(right, left, -1)
        if right is self._slots[-1]:
            return before
        if left is self._slots[0]:
            return after
        return max(before, after, key=lambda gap: (gap.count("\n"), bool(gap))) or " "

    def _beside(self, slot: _Spot, neighbour: _Spot, step: int) -> str:
        """The white space after a piece (before it for step -1), from a side that has both."""
        if slot.new is not None and (slot.old is None or neighbour.new is not None):
            return self._new.gaps[slot.new + step]
        assert slot.old is not None
        return self._old.gaps[slot.old + step]

    def _find_moves(self) -> None:
        left_behind: dict[str, list[_Spot]] = defaultdict(list)
        for slot in self._slots:
            if slot.old is not None and slot.new is None:
                left_behind[self._old.keys[slot.old]].append(slot)
        for slot in self._slots:
            if slot.old is None and slot.new and (sources := left_behind[self._new.keys[slot.new]]):
                piece, line = self._new.pieces[slot.new], self._line(slot.new)
                slot.edit = sources.pop(0).edit = Edit(self._file, line, piece, piece)

    def _find_changes(self) -> None:
        previous = 0
        for slot in self._slots:
            before = "" if slot.old is None else self._old.pieces[slot.old]
            after = "" if slot.new is None else self._new.pieces[slot.new]
            if slot.edit is None and before != after:
                if slot.new is not None:
                    line = self._line(slot.new, equal_run(before, after))
                elif previous and slot.old and "\n" not in self._old.gaps[slot.old - 1]:
                    line = self._line(previous, len(self._new.pieces[previous]))
                else:
                    line = self._line(previous + 1)
                slot.edit = Edit(self._file, line, before, after)
            previous = slot.new or previous

    def _find_spacing(self) -> None:
        for left, right in pairwise(self._slots):
            if left.old is None or left.new is None or right.old is None or right.new is None:
                continue
            if self._old.gaps[left.old] != self._new.gaps[left.new]:
                texts = self._old.joint(left.old), self._new.joint(left.new)
                line = self._line(right.new)
                right.spacing = right.edit or left.edit or Edit(self._file, line, *texts)

    def _line(self, index: int, offset: int = 0) -> int:
        return self._line_at(self._new.spans[index][0] + offset)
