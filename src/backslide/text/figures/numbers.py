"""Numbers and prices, however a locale separates their digits."""

from __future__ import annotations

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache

from backslide.text.figures import units
from backslide.text.figures.types import LETTER, Figure, Kind, Money, Sense, Spot
from backslide.text.figures.units import COUNT, ORDINAL
from backslide.text.words import word_set

FRACTIONS = "¼½¾⅓⅔⅛⅜⅝⅞"

_UNSPACED_NUMERAL = r"\d++(?:[.,'’_]\d++){0,12}+(?:[eE][-+]?\d{1,3}(?!\w))?"
_PLAIN_NUMERAL = re.compile(_UNSPACED_NUMERAL)
_NUMERAL = re.compile(rf"[1-9]\d{{0,2}}(?: \d{{3}}(?!\d)){{1,4}}(?:[.,]\d++)?|{_UNSPACED_NUMERAL}")
_FRACTION = re.compile(
    rf"(?:(\d{{1,3}})[ -])?([1-9]\d?)/([1-9]\d?)(?![/\d])|(\d{{0,3}}) ?([{FRACTIONS}])"
)
_GROUPED = re.compile(
    r"([1-9]\d{0,2}(?:([,.'’ ])\d{3})(?:\2\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}|\d+(?:_\d+)+)"
    r"(?:(?!\2)[.,](\d+))?"
)
_NEXT_WORD = re.compile(
    r"(?:[.,][-–](?= ))?\+?([ *-]{0,4}+|\r?\n(?=[a-z]))"
    r"(?:(?i:business|working|calendar|more|full|extra|us|u\.s\.|de) )?"
    rf"({units.UNSPACED_WORDS}|per cent\b|{LETTER}{{1,20}}+|[%°℃℉¢{units.SIGNS}])"
)
_SIGN_BEFORE = re.compile(rf"[{units.SIGNS}][ *-]{{0,3}}\.?$")
_AND_CENTS = re.compile(r"(?<=€)(\d\d)\b| and (\d\d?) cents")
_CODE_AFTER = re.compile(r" ?\(?([A-Z]{3})\b")
_ORDINAL_ENDINGS = word_set("st nd rd th er e ème º ª")
_NOT_COUNTED = word_set(
    "each plus with from when while after before including excluding total only today that which "
    "until instead monthly yearly annually because will would then this more less pour para"
)
_KEYS_OF_COUNTS = word_set("quantity qty count")


def read_number(spot: Spot) -> Figure | None:
    """The number or price at this spot. None for a run of numbers, such as `1,2,3` or `5'10`."""
    text, start = spot.text, spot.start
    currency, opening = _currency_before(spot)
    if (fraction := _FRACTION.match(text, start)) and (not currency or text[start] in FRACTIONS):
        return _fraction(spot, fraction)
    unspaced = currency in ("$", "GBP") and not spot.gap.endswith(" ")  # "$5 100 times"
    numeral = (_PLAIN_NUMERAL if unspaced else _NUMERAL).match(text, start)
    assert numeral
    written, end = numeral[0], numeral.end()
    if spot.gap[-1:] == "." and (spot.gap[-2:-1] or "x") in f" (=-{units.SIGNS}":
        written, start = f"0.{written}", start - 1
    if not (values := _values(written)):
        is_version = written.replace(".", "").isdigit()
        return Figure(Kind.VERSION, written, start, end) if is_version else None
    if currency:
        return quantity(spot, values, opening, end, currency)
    if _is_negative(text, start):
        return quantity(spot, tuple(value.copy_negate() for value in values), start - 1, end)
    return quantity(spot, values, start, end, parts=_parts(text, start, end))


def quantity(
    spot: Spot,
    values: tuple[Decimal, ...],
    start: int,
    end: int,
    currency: str | None = None,
    parts: tuple[Decimal, ...] = (),
) -> Figure:
    """The figure that a number makes with the scale, currency or unit that follows it."""
    text, after = spot.text, _NEXT_WORD.match(spot.text, end)
    word = after[2].lower() if after else ""
    if after and word in units.SHORT_SCALES and not (after[1] or currency):
        values = (*values, values[0] * units.SHORT_SCALES[word])
        after = _NEXT_WORD.match(text, after.end())
        if after and units.currency_of(after[2]):
            values = values[-1:]
    elif after and (scale := units.SCALES.get(word) or (currency and _short_scale(after))):
        values, end, parts = tuple(value * scale for value in values), after.end(), ()
        after = _NEXT_WORD.match(text, end)
    word = after[2].lower() if after else ""
    if currency:
        code = _CODE_AFTER.match(text, end)
        if code and code[1] in units.SHARED_SIGNS.get(currency, ()):
            currency = code[1]
        return price(values, currency, start, end)
    if after and (currency := units.currency_of(after[2])) and not _opens_a_price(text, after):
        if cents := _AND_CENTS.match(text, after.end()):
            return price(
                (values[0] + Decimal(cents[1] or cents[2]) / 100,), currency, start, cents.end()
            )
        return price(values, currency, start, after.end())
    if after and word in units.CENTS:
        return price((values[0] / 100,), "GBP" if word == "pence" else "", start, after.end())
    unit = _unit(spot, word, bool(after and not after[1]))
    senses = tuple(Sense(Kind.NUMBER, value, unit) for value in values[1:])
    if word in ("pound", "pounds"):
        senses += (Sense(Kind.MONEY, Money(values[0], "GBP")),)
    elif spot.word == "cents":
        senses += (Sense(Kind.NUMBER, values[0] / 100),)
    return Figure(Kind.NUMBER, values[0], start, end, unit, senses, parts)


def price(values: tuple[Decimal, ...], currency: str, start: int, end: int) -> Figure:
    """`currency` is a code, a shared sign, or empty for any. A price has no sign."""
    sign = currency if currency in units.SHARED_SIGNS else ""
    code = units.SHARED_SIGNS[sign][0] if sign else currency
    amounts = [Money(value.copy_abs(), code) for value in values]
    if currency not in ("$", "GBP"):
        amounts.reverse()  # Elsewhere, `1.250` is more likely to be over a thousand.
    others = tuple(Sense(Kind.MONEY, amount, sign) for amount in amounts[1:])
    return Figure(Kind.MONEY, amounts[0], start, end, sign, others)


def with_unit(text: str, figure: Figure) -> str:
    """A figure as it is written, with the unit that its span leaves out."""
    after = _NEXT_WORD.match(text, figure.end) if figure.kind is Kind.NUMBER else None
    return text[
        figure.start : after.end() if after and after[2].lower() in units.UNITS else figure.end
    ]


@lru_cache(maxsize=4096)
def _values(numeral: str) -> tuple[Decimal, ...]:
    """What a numeral may mean, the likeliest first. Nothing for `1.2.3` and `1,2,3`."""
    plain = re.fullmatch(r"\d+(?:[.,]\d+)?(?:[eE].+)?", numeral)
    values = [Decimal(numeral.replace(",", "."))] if plain else []
    if grouped := _GROUPED.fullmatch(numeral):
        whole = Decimal(f"{re.sub(r'[^0-9]', '', grouped[1])}.{grouped[3] or ''}")
        return (*values, whole) if grouped[2] == "." else (whole,)
    return tuple(values)


def _parts(text: str, start: int, end: int) -> tuple[Decimal, ...]:
    """`1,2` and `5 100` may be two numbers, and so may `100,200` in brackets or a CSV row."""
    written = text[start:end]
    if "," not in written and " " not in written:
        return ()
    before, after = text[start - 1 : start], text[end : end + 2]
    listed = before == "," or before + after[:1] in ("[]", "()") or re.match(r",\S", after)
    pieces = re.split("[, ]", written)
    if (listed or " " in written or len(pieces[-1]) < 3) and all(map(_values, pieces)):
        return tuple(_values(piece)[0] for piece in pieces)
    return ()


def _fraction(spot: Spot, written: re.Match[str]) -> Figure:
    whole, above, below, before_sign, sign = written.groups()
    if sign:
        above, below = unicodedata.normalize("NFKD", sign).split("⁄")
    value = Decimal(whole or before_sign or 0) + Decimal(above) / Decimal(below)
    parts = () if sign else tuple(Decimal(part) for part in (whole, above, below) if part)
    is_score = not whole and below in ("5", "10")
    values = (value, Decimal(above)) if is_score else (value,)
    return quantity(spot, values, *written.span(), parts=parts)


def _currency_before(spot: Spot) -> tuple[str | None, int]:
    """The currency that opens a price, and where it starts."""
    gap = spot.gap
    if len(gap.strip()) and (sign := _SIGN_BEFORE.search(gap)):
        if not sign.start() and (named := units.CURRENCIES.get(spot.word + gap[0])):
            return named, spot.word_start
        code = units.CURRENCIES.get(spot.word) if gap[: sign.start()] == " " else None
        currency = units.CURRENCIES[sign[0][0]]
        if code in units.SHARED_SIGNS.get(currency, ()) and len(spot.word) == 3:
            return code, spot.word_start
        return currency, spot.start - len(sign[0])
    if spot.word in units.CURRENCIES and (len(spot.word) <= 3 or spot.word == "euro"):
        written = spot.text[spot.word_start : spot.start - len(gap)]
        if gap.replace("*", "") in ("", " ") or (gap == ". " and len(written) == 2):
            return None if written == "Euro" else units.currency_of(written), spot.word_start
    return None, spot.start


def _opens_a_price(text: str, after: re.Match[str]) -> bool:
    """Whether the currency belongs to the next number, as in `2 $5 vouchers`."""
    return bool(after[1]) and text[after.end() : after.end() + 1].isdecimal()


def _short_scale(after: re.Match[str]) -> int | None:
    return None if after[1] else units.SHORT_SCALES.get(after[2].lower())


def _is_negative(text: str, start: int) -> bool:
    """Whether a minus sign comes first, and not a hyphen that joins it to what is before."""
    if text[start - 1 : start] != "-":
        return False
    before = text[max(start - 3, 0) : start - 1]
    joins = re.search(rf"(?:{LETTER}|[\d)\]%°+-]|\d[ \"'])$", before)
    return not joins


def _unit(spot: Spot, word: str, touching: bool) -> str:
    if touching and word in _ORDINAL_ENDINGS:
        return ORDINAL
    if unit := units.UNITS.get(word.replace(" ", "")):
        return unit
    if len(word) > 3 and word not in _NOT_COUNTED:
        return COUNT
    keyed = spot.word in _KEYS_OF_COUNTS or (spot.word in units.UNITS and ":" in spot.gap)
    return COUNT if keyed else ""
