"""An edit, and the lining up of two lists from which edits are read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from difflib import SequenceMatcher

from backslide.text.words import equal_ends

Row = tuple[int | None, int | None]
"""An item's index in the old list and in the new one."""

_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_ANY_PAIR = 0.02
"""A small score for pairing unlike items, so that a replacement counts as one edit."""
_MOST_PAIRS_WEIGHED = 250_000


@dataclass(slots=True, eq=False)
class Edit:
    """One difference. `line` is in the variant's file: for a removal, where the text stood."""

    file: str
    line: int | None
    before: str
    after: str
    is_code: bool = False
    """It may not run without other edits, as half of a rename does not."""


def aligned(old: Sequence[str], new: Sequence[str]) -> list[Row]:
    """Every item of both lists, in order. Equal items share a row, and so does a rewrite.

    An item that moved has two rows of its own.
    """
    opcodes = _opcodes(old, new)
    changed = [opcode for opcode in opcodes if opcode[0] != "equal"]
    moved = {text for _, i, j, _, _ in changed for text in old[i:j]}
    moved &= {text for _, _, _, i, j in changed for text in new[i:j]}
    rows: list[Row] = []
    for tag, old_start, old_end, new_start, new_end in opcodes:
        olds, news = range(old_start, old_end), range(new_start, new_end)
        if tag == "equal":
            rows += zip(olds, news, strict=True)
        else:
            left = {i: words_of(old[i]) for i in olds if old[i] not in moved}
            right = {j: words_of(new[j]) for j in news if new[j] not in moved}
            rows += _around(_rewrites(left, right), olds, news)
    return rows


def _opcodes(old: Sequence[str], new: Sequence[str]) -> list[tuple[str, int, int, int, int]]:
    """difflib's opcodes. Equal ends are trimmed first, as it is quadratic on repeated items."""
    head, tail = equal_ends(old, new)
    old_end, new_end = len(old) - tail, len(new) - tail
    is_long = (old_end - head) * (new_end - head) > _MOST_PAIRS_WEIGHED
    inner = SequenceMatcher(None, old[head:old_end], new[head:new_end], is_long).get_opcodes()
    return [
        ("equal", 0, head, 0, head),
        *((tag, i + head, j + head, k + head, m + head) for tag, i, j, k, m in inner),
        ("equal", old_end, len(old), new_end, len(new)),
    ]


def likeness(left: Set[object], right: Set[object]) -> float:
    return len(left & right) / max(1, len(left | right))


def words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()))


def _rewrites(
    old: dict[int, frozenset[str]], new: dict[int, frozenset[str]]
) -> list[tuple[int, int]]:
    """The pairs, in order, that have most in common."""
    if len(old) * len(new) > _MOST_PAIRS_WEIGHED:
        return list(zip(old, new, strict=False))
    olds, news = list(old), list(new)
    best = [[0.0] * (len(news) + 1) for _ in range(len(olds) + 1)]

    def paired(i: int, j: int) -> float:
        shared = likeness(old[olds[i]], new[news[j]])
        return best[i + 1][j + 1] + shared**2 + _ANY_PAIR

    for i in reversed(range(len(olds))):
        for j in reversed(range(len(news))):
            best[i][j] = max(paired(i, j), best[i + 1][j], best[i][j + 1])
    pairs, i, j = [], 0, 0
    while i < len(olds) and j < len(news):
        if best[i][j] == paired(i, j):
            pairs.append((olds[i], news[j]))
            i, j = i + 1, j + 1
        elif best[i][j] == best[i + 1][j]:
            i += 1
        else:
            j += 1
    return pairs


def _around(pairs: Sequence[tuple[int, int]], olds: range, news: range) -> Iterator[Row]:
    """The pairs, with the rest of both ranges in their places between them."""
    old, new = olds.start, news.start
    for i, j in (*pairs, (olds.stop, news.stop)):
        yield from ((alone, None) for alone in range(old, i))
        yield from ((None, alone) for alone in range(new, j))
        if i < olds.stop:
            yield i, j
        old, new = i + 1, j + 1
