"""The edits between two texts of one prompt file."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Set
from dataclasses import dataclass
from itertools import pairwise

from backslide.blame.edits.edit import Edit, aligned, line_finder
from backslide.text.sentences import pieces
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

    For the inside of a string literal, `line_at` gives the line in its file of an offset in the
    new text. There, `\\n` ends a line too.
    """

    def __init__(
        self, file: str, old: str, new: str, line_at: Callable[[int], int] | None = None
    ) -> None:
        self._old, self._new = (_Pieces(text, escaped=bool(line_at)) for text in (old, new))
        self._file, self._line_at = file, line_at or line_finder(new)
        rows = aligned(self._old.keys[1:-1], self._new.keys[1:-1])
        inner = (_Spot(None if i is None else i + 1, None if j is None else j + 1) for i, j in rows)
        last = _Spot(len(self._old.pieces) - 1, len(self._new.pieces) - 1)
        self._spots = [_Spot(0, 0), *inner, last]
        self._find_moves()
        self._find_changes()
        self._find_spacing()
        found = (edit for spot in self._spots for edit in (spot.spacing, spot.edit) if edit)
        self.edits = tuple(dict.fromkeys(found))

    def text(self, chosen: Set[Edit]) -> str:
        """The old text with the chosen edits applied."""
        shown = []
        for spot in self._spots:
            if spot.edit is None or spot.edit in chosen:
                side, index = self._new, spot.new
            else:
                side, index = self._old, spot.old
            if index is not None:
                shown.append((spot, side.pieces[index]))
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
        if right is self._spots[-1]:
            return before
        if left is self._spots[0]:
            return after
        return max(before, after, key=lambda gap: (gap.count("\n"), bool(gap))) or " "

    def _beside(self, spot: _Spot, neighbour: _Spot, step: int) -> str:
        """The white space after a piece (before it for step -1), from a side that has both."""
        if spot.new is not None and (spot.old is None or neighbour.new is not None):
            return self._new.gaps[spot.new + step]
        assert spot.old is not None
        return self._old.gaps[spot.old + step]

    def _find_moves(self) -> None:
        left_behind: dict[str, list[_Spot]] = defaultdict(list)
        for spot in self._spots:
            if spot.old is not None and spot.new is None:
                left_behind[self._old.keys[spot.old]].append(spot)
        for spot in self._spots:
            if spot.old is None and spot.new and (sources := left_behind[self._new.keys[spot.new]]):
                piece, line = self._new.pieces[spot.new], self._line(spot.new)
                spot.edit = sources.pop(0).edit = Edit(self._file, line, piece, piece)

    def _find_changes(self) -> None:
        previous = 0
        for spot in self._spots:
            before = "" if spot.old is None else self._old.pieces[spot.old]
            after = "" if spot.new is None else self._new.pieces[spot.new]
            if spot.edit is None and before != after:
                if spot.new is not None:
                    line = self._line(spot.new, equal_run(before, after))
                elif previous and spot.old and "\n" not in self._old.gaps[spot.old - 1]:
                    line = self._line(previous, len(self._new.pieces[previous]))
                else:
                    line = self._line(previous + 1)
                spot.edit = Edit(self._file, line, before, after)
            previous = spot.new or previous

    def _find_spacing(self) -> None:
        for left, right in pairwise(self._spots):
            if left.old is None or left.new is None or right.old is None or right.new is None:
                continue
            if self._old.gaps[left.old] != self._new.gaps[left.new]:
                texts = self._old.joint(left.old), self._new.joint(left.new)
                line = self._line(right.new)
                right.spacing = right.edit or left.edit or Edit(self._file, line, *texts)

    def _line(self, index: int, offset: int = 0) -> int:
        return self._line_at(self._new.spans[index][0] + offset)
