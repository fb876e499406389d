"""Numbers and times written as words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import time
from decimal import Decimal

from backslide.text.figures.dates import MONTHS
from backslide.text.figures.numbers import quantity
from backslide.text.figures.times import clock_figure, on_either_clock
from backslide.text.figures.types import Day, Figure, Kind, Money, Reading, Spot
from backslide.text.figures.units import COUNT, MEASURES, ORDINAL
from backslide.text.words import word_set


def _counting(words: str, start: int = 1, step: int = 1) -> dict[str, int]:
    return {word: start + step * index for index, word in enumerate(words.split())}


_CARDINALS = _counting(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen",
    start=0,
) | _counting("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_ORDINALS = _counting(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth "
    "fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
) | {"thirtieth": 30}
# These are also ordinary words, or another language's, so they support a figure and are none.
_HINTS = (
    _counting("uno dos tres cuatro cinco seis siete ocho nueve diez")
    | _counting("deux trois quatre cinq six sept huit neuf dix onze douze", 2)
    | _counting("eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf")
    | {"quince": 15, "quinze": 15, "catorce": 14, "quatorze": 14, "vierzehn": 14}
    | {"treinta": 30, "trente": 30, "dreißig": 30}
    | {"once": 1, "single": 1, "twice": 2, "double": 2, "both": 2, "couple": 2, "pair": 2}
    | {"triple": 3, "decade": 10}
    | _counting("twenties thirties forties fifties sixties seventies eighties nineties", 20, 10)
)
_AMOUNTS = {
    "half": (Reading(Kind.NUMBER, Decimal("0.5")), Reading(Kind.NUMBER, Decimal(50), "percent")),
    "quarter": (
        Reading(Kind.NUMBER, Decimal("0.25")),
        Reading(Kind.NUMBER, Decimal(25), "percent"),
    ),
    "free": (Reading(Kind.MONEY, Money(Decimal(0), "")),),
    "fortnight": (Reading(Kind.NUMBER, Decimal(2), "week"),),
    "half an hour": (Reading(Kind.NUMBER, Decimal(30), "minute"),),
    "an hour": (Reading(Kind.NUMBER, Decimal(1), "hour"),),
    "a week": (Reading(Kind.NUMBER, Decimal(1), "week"),),
    "a month": (Reading(Kind.NUMBER, Decimal(1), "month"),),
    "a year": (Reading(Kind.NUMBER, Decimal(1), "year"),),
}
_CLOCK_WORDS = {"noon": time(12), "midday": time(12), "midnight": time(0)}
_BEFORE_A_TIME = word_set("at until till to by before after from and or")
_BEFORE_A_PRONOUN = word_set("no any every some which this that the each another new")
_FIRST_WORDS = frozenset(
    {*_CARDINALS, *_SCALES, *_ORDINALS, *_HINTS, *_CLOCK_WORDS, *(a.split()[-1] for a in _AMOUNTS)}
)
_WORD = re.compile(r"[^\W\d_]++")
_NEXT = re.compile(r"(?:( and )|[- ])([A-Za-z]++)")
_HALF_OF_DAY = re.compile(r" (?i:([ap])\.?m\b|o['’]clock)")
_AND_A_HALF = re.compile(r" and a half")


def spelled_figures(text: str) -> Iterator[Figure]:
    if _FIRST_WORDS.isdisjoint(_WORD.findall(text.lower())):
        return
    done = 0
    for found in _WORD.finditer(text):
        word = found[0].lower()
        if word in _FIRST_WORDS and found.start() >= done:
            figure = _read(Spot(text, found.start()), word, found.end())
            if figure:
                done = figure.end
                yield figure


def _read(spot: Spot, word: str, end: int) -> Figure | None:
    start = spot.start
    if word in _CARDINALS or word in _ORDINALS or (word in _SCALES and spot.word == "a"):
        return _number(spot, word, end)
    if word in _CLOCK_WORDS:
        if spot.word in _BEFORE_A_TIME or spot.gap.strip() in ("-", "–"):
            return Figure(Kind.TIME, _CLOCK_WORDS[word], start, end)
        return _term(start, end, Reading(Kind.TIME, _CLOCK_WORDS[word]))
    if count := _HINTS.get(word) or _SCALES.get(word):
        return _hinted(quantity(spot, (Decimal(count),), start, end))
    phrase = spot.text[max(start - 8, 0) : end].lower()
    readings = next((found for words, found in _AMOUNTS.items() if phrase.endswith(words)), ())
    return _term(start, end, *readings) if readings else None


def _number(spot: Spot, word: str, end: int) -> Figure:
    """Reads on while each word can continue the number: `two hundred and five`, not `two five`."""
    text, start = spot.text, spot.start
    total, group, room, scale = 0, 0, 100, 10**12
    while True:
        if word in _SCALES:
            group = (group or 1) * _SCALES[word]
            room = 0 if word == "dozen" else 100
            if _SCALES[word] >= 1000:
                total, group, scale = total + group, 0, _SCALES[word]
        else:
            value = _CARDINALS.get(word, _ORDINALS.get(word, 0))
            group += value
            room = 10 if value >= 20 else 0
        if word in _ORDINALS:
            return _ordinal(spot, total + group, end)
        if not (after := _NEXT.match(text, end)):
            break
        following = after[2].lower()
        fits = 0 < _CARDINALS.get(following, _ORDINALS.get(following, 0)) < room
        multiplies = group and group < _SCALES.get(following, 0) < scale
        if not (fits or multiplies) or (after[1] and (room < 100 or not fits)):
            break
        if following == "second" and after[0][0] == " ":
            break
        word, end = following, after.end()
    number = Decimal(total + group)
    if half := _AND_A_HALF.match(text, end):
        number, end = number + Decimal("0.5"), half.end()
    elif 1 <= number <= 12 and (clock := _HALF_OF_DAY.match(text, end)):
        either = on_either_clock(int(number))
        clocks = [c for c in either if not clock[1] or (c.hour >= 12) == (clock[1] in "pP")]
        return clock_figure(clocks, start, clock.end())
    figure = quantity(spot, (number,), start, end)
    if number == 1 and figure.kind is Kind.NUMBER and figure.unit not in MEASURES:
        pronoun = spot.word in _BEFORE_A_PRONOUN or not figure.unit
        if pronoun or text.startswith((" moment", " another", " thing", "-"), end):
            return _hinted(figure)
    return figure


def _ordinal(spot: Spot, value: int, end: int) -> Figure:
    readings = [Reading(Kind.NUMBER, Decimal(value), ORDINAL)]
    after = re.match(r" of (\w+)", spot.text[end : end + 16])
    before = spot.earlier().word if spot.word == "the" else spot.word
    if month := MONTHS.get(after[1].lower() if after else before):
        readings.append(Reading(Kind.DATE, Day(None, month, value)))
    return _term(spot.start, end, *readings)


def _hinted(figure: Figure) -> Figure:
    unit = figure.unit or (COUNT if figure.kind is Kind.NUMBER else "")
    return _term(figure.start, figure.end, Reading(figure.kind, figure.value, unit))


def _term(start: int, end: int, *readings: Reading) -> Figure:
    return Figure(Kind.TERM, "", start, end, readings=readings)
