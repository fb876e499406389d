"""What drift has to say of the suite as a whole: its trends, and what it could not see."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from statistics import median

import regex

from backslide.comparing.screening import Screening
from backslide.core.types import Reply
from backslide.drift import READER
from backslide.drift.settings import DRIFT
from backslide.stats.levels import CONFIRM_LEVEL
from backslide.stats.signs import sign_test
from backslide.text.content import content
from backslide.text.words import count_words, some_of

_NOTABLE = 0.15
_HABITS = {
    "use a list": re.compile(r"^ {0,8}(?:[-*•]|\d+[.)]) \S", re.MULTILINE).search,
    "have headings": re.compile(r"^#{1,6} \S", re.MULTILINE).search,
    "have bold text": re.compile(r"\*\*\w").search,
    "have a code block": re.compile(r"^```", re.MULTILINE).search,
    "have emoji": regex.compile(r"\p{Emoji_Presentation}").search,
    "have exclamation marks": re.compile(r"\w[!！]").search,
    "end with a question": re.compile(r"[?？]\s*\Z").search,
    "apologise": re.compile(r"\b(?:sorry|apolog)", re.IGNORECASE).search,
}


def drift_notes(screening: Screening) -> Iterator[str]:
    compared = _compared(screening)
    texts = [(content(old.text).text, content(new.text).text) for old, new in compared]
    yield from _length(texts)
    yield from _habits(texts)
    if screening.leeway:
        fields = some_of(list(screening.leeway))
        yield (
            f"These fields vary by themselves, so drift allowed for it: {fields}. "
            "List them in `drift.ignore` to save the calls that showed it."
        )
    if varied := screening.too_varied:
        count = "1 case varies" if len(varied) == 1 else f"{len(varied)} cases vary"
        yield (
            f"{count} too much for drift to see a change: {some_of(varied)}. Check what matters "
            "there with `must_claim`, `contains` or `equals`."
        )
    if reworded := [new for old, new in compared if old.said != new.said]:
        yield from screening.engine.services.get(READER).notes(reworded)


def _compared(screening: Screening) -> list[tuple[Reply, Reply]]:
    """The first two replies of each case that drift read."""
    firsts = (
        screening.pairs[case.id][0]
        for case in screening.cases
        if any(result.name == DRIFT for result in screening.paired[case.id, 0])
    )
    return [(old.reply, new.reply) for old, new in firsts if old.reply and new.reply]


def _length(texts: Sequence[tuple[str, str]]) -> Iterator[str]:
    ratios = [count_words(new) / words for old, new in texts if (words := count_words(old))]
    if not ratios or abs(change := median(ratios) - 1) < _NOTABLE:
        return
    shorter, longer = sum(ratio < 1 for ratio in ratios), sum(ratio > 1 for ratio in ratios)
    if _is_trend(shorter, longer):
        word, count = ("longer", longer) if change > 0 else ("shorter", shorter)
        yield f"Replies are {abs(change):.0%} {word}, in {count} of {len(ratios)} cases."


def _habits(texts: Sequence[tuple[str, str]]) -> Iterator[str]:
    for habit, shows in _HABITS.items():
        seen = [(bool(shows(old)), bool(shows(new))) for old, new in texts if old != new]
        gained, lost = seen.count((False, True)), seen.count((True, False))
        if _is_trend(gained, lost) and abs(gained - lost) >= _NOTABLE * len(texts):
            now, count = ("now", gained) if gained > lost else ("no longer", lost)
            yield f"Replies {now} {habit}, in {count} of {len(texts)} cases."


def _is_trend(one_way: int, other_way: int) -> bool:
    return sign_test(max(one_way, other_way), min(one_way, other_way)) <= CONFIRM_LEVEL / 2
