"""Numbers and times written as words, in the languages that text2num reads."""

from __future__ import annotations

import re
from datetime import time
from decimal import Decimal

from text_to_num import Token, find_numbers

from backslide.text.figures.dates import MONTHS
from backslide.text.figures.numbers import quantity
from backslide.text.figures.times import clocks
from backslide.text.figures.types import NO_CLAIM, Before, Day, Figure, Kind, Sense
from backslide.text.figures.units import MEASURES, ORDINAL
from backslide.text.language import likeliest_language

_LANGUAGES = ("en", "fr", "es", "pt", "de", "nl", "da", "it")
_WORD = re.compile(r"\w++|[^\w -]")
_PLURALS = ("hundreds", "thousands", "illions")
_HALF_OF_DAY = re.compile(r" (?i:([ap])\.?m\b|o['’]clock)")
_OF_A_MONTH = re.compile(r" of (\w+)")
_NAMED = {
    **dict.fromkeys(("noon", "midday"), (Sense(Kind.TIME, time(12)),)),
    "midnight": (Sense(Kind.TIME, time(0)),),
    "half": (NO_CLAIM, Sense(Kind.NUMBER, Decimal("0.5"))),
    "twice": (NO_CLAIM, Sense(Kind.NUMBER, Decimal(2))),
    "dozen": (NO_CLAIM, Sense(Kind.NUMBER, Decimal(12))),
    "free": (NO_CLAIM, Sense(Kind.MONEY, Decimal(0))),
}
_TIME_OF_DAY = r"(?<!\ba )(?<!\bthe )(?:noon|midday|midnight)"  # Not in "a midnight snack".
_NAME = re.compile(rf"\b(?:{_TIME_OF_DAY}|half|twice|dozen|free)\b", re.IGNORECASE | re.ASCII)


class _Word(Token):  # type: ignore[misc]
    def __init__(self, written: str) -> None:
        # "O" is a zero only in dictation, and "hundreds" is no number.
        is_word = written.isalpha() and written not in "oO" and not written.endswith(_PLURALS)
        self._text = written if is_word else ","

    def text(self) -> str:
        return self._text


def spelled_figures(text: str) -> list[Figure]:
    words = list(_WORD.finditer(text))
    found = [Figure.of(_NAMED[word[0].lower()], *word.span()) for word in _NAME.finditer(text)]
    language = code if (code := likeliest_language(text)) in _LANGUAGES else "en"
    for number in find_numbers([_Word(word[0]) for word in words], language, 0):
        read, value = _ordinal if number.is_ordinal else _cardinal, Decimal(f"{number.value:.15g}")
        start, end = words[number.start].start(), words[number.end - 1].end()
        found.append(read(text, value, start, end))
    return sorted(found, key=lambda figure: figure.start)


def _cardinal(text: str, value: Decimal, start: int, end: int) -> Figure:
    if text.startswith(" and a half", end):
        value, end = value + Decimal("0.5"), end + len(" and a half")
    elif 1 <= value <= 12 and (clock := _HALF_OF_DAY.match(text, end)):
        return Figure.of(clocks(int(value), half=(clock[1] or "").lower()), start, clock.end())
    figure = quantity(text, [value], start, end)
    is_pronoun = value == 1 and figure.kind is Kind.NUMBER and figure.unit not in MEASURES
    if is_pronoun or Before(text, start).word in ("multi", "several", "few"):
        return Figure.of([NO_CLAIM, Sense(Kind.NUMBER, value)], start, end)
    return figure


def _ordinal(text: str, value: Decimal, start: int, end: int) -> Figure:
    """No claim, but "the fourth of March" and "March the fourth" support a date."""
    senses, after = [NO_CLAIM, Sense(Kind.NUMBER, value, ORDINAL)], _OF_A_MONTH.match(text, end)
    before = Before(text, start)
    earlier = Before(text, before.start).word if before.word == "the" else before.word
    if month := MONTHS.get(after[1].lower() if after else earlier):
        senses.append(Sense(Kind.DATE, Day(None, month, int(value))))
    return Figure.of(senses, start, end)
