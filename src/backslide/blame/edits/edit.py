"""An edit, and the lining up of two lists from which edits are read."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import product, zip_longest

from backslide.text.words import equal_ends

Row = tuple[int | None, int | None]
"""An item's index in the old list and in the new one."""
_Pair = tuple[int, int]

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
        if tag == "equal" or len(olds) * len(news) > _MOST_PAIRS_WEIGHED:
            rows += zip_longest(olds, news)
        else:
            left = {i: words_of(old[i]) for i in olds if old[i] not in moved}
            right = {j: words_of(new[j]) for j in news if new[j] not in moved}
            worth = {
                (i, j): likeness(left[i], right[j]) ** 2 + _ANY_PAIR for i in left for j in right
            }
            rows += _best_rows(olds, news, worth)
    return rows


def _best_rows(olds: range, news: range, worth: Mapping[_Pair, float]) -> Iterator[Row]:
    """The rows of both ranges, with the pairs that keep their order and are worth most in all."""
    best: dict[Row, float] = defaultdict(float)

    def paired(i: int, j: int) -> float:
        return best[i + 1, j + 1] + worth.get((i, j), -1)

    for i, j in product(reversed(olds), reversed(news)):
        best[i, j] = max(paired(i, j), best[i + 1, j], best[i, j + 1])
    i, j = olds.start, news.start
    while i in olds or j in news:
        if best[i, j] == paired(i, j):
            yield i, j
            i, j = i + 1, j + 1
        elif i in olds and best[i, j] == best[i + 1, j]:
            yield i, None
            i += 1
        else:
            yield None, j
            j += 1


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


def line_finder(text: str) -> Callable[[int], int]:
    """Gives the number of the line that holds an offset of this text."""
    breaks = [match.start() for match in re.finditer("\n", text[:-1])]
    return lambda offset: bisect_left(breaks, offset) + 1
