"""Numbers and prices, however a locale separates their digits."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

from backslide.text.figures import units
from backslide.text.figures.types import LETTER, Before, Figure, Form, Kind, Read, Sense
from backslide.text.figures.units import COUNT, ORDINAL, SIGNS, UNITS, currency_of
from backslide.text.words import word_set

FRACTIONS = "¼½¾⅓⅔⅛⅜⅝⅞"

_SIGN_BEFORE = re.compile(rf"([{SIGNS}])[ *-]{{0,3}}\.?\Z")
_POINT_BEFORE = re.compile(rf"[ (={SIGNS}-]\.\Z")
_MINUS_BEFORE = re.compile(rf"(?<!{LETTER})(?<![\d)\]%°+-])(?<!\d[ \"'])-")
"""A minus sign, and not a hyphen that joins the number to what is before it."""
_NUMERAL = (
    r"(?:(?<![$£])[1-9]\d{0,2}(?: \d{3}(?!\d)){1,4}(?:[.,]\d++)?"  # Not in "$5 100 times".
    r"|\d++(?:[.,'’_]\d++){0,12}+(?:[eE][-+]?\d{1,3}(?!\w))?)"
)
_FRACTION = rf"(?:(\d{{1,3}})[ -])?([1-9]\d?)/([1-9]\d?)(?![/\d])|(\d{{0,3}}) ?[{FRACTIONS}]"
_GROUPED = re.compile(
    r"([1-9]\d{0,2}(?:([,.'’ ])\d{3})(?:\2\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}|\d+(?:_\d+)+)"
    r"(?:(?!\2)[.,](\d+))?"
)
_GAP = r"(?:[ *-]{0,4}+|\r?\n(?=[a-z]))"
_SCALE = "|".join(word for word in units.SCALES if word not in ("k", "m", "b"))
_SUFFIX = re.compile(
    r"(?:[.,][-–](?= ))?\+?"
    rf"(?:(?:{_GAP}(?P<scale>(?i:{_SCALE}))|(?P<short>[kmbKMB]))(?!{LETTER}))?"
    rf"(?:(?P<gap>{_GAP})(?:(?i:business|working|calendar|more|full|extra|us|u\.s\.|de)[ -])?"
    rf"(?P<word>per cent\b|° ?[CF]\b|{LETTER}{{1,20}}+|[%°℃℉¢{SIGNS}]|{units.UNSPACED_WORDS}))?"
)
_CURRENCY_FIRST = re.compile(r"(?:\w{2,3}|euro|EURO)\** ?\**|\w\w\. ")  # USD 5, Rs. 5
_AND_CENTS = re.compile(r"(?<=€)(\d\d)\b| and (\d\d?) cents")
_CODE_AFTER = re.compile(r" ?\(?([A-Z]{3})\b")
_ORDINAL_ENDINGS = word_set("st nd rd th er e ème º ª")
_NOT_COUNTED = word_set(
    "each plus with from when while after before including excluding total only today that which "
    "until instead monthly yearly annually because will would then this more less pour para"
)
_KEYS_OF_COUNTS = word_set("quantity qty count")


def word_after(text: str, end: int) -> tuple[str, int]:
    """The word or sign that follows the number which ends here, and where it ends."""
    suffix = _SUFFIX.match(text, end)
    assert suffix
    return (suffix["word"] or "").lower().replace(" ", ""), suffix.end()


def unit_after(text: str, end: int) -> str:
    return UNITS.get(word_after(text, end)[0], "")


def quantity(
    text: str, values: Sequence[Decimal], start: int, end: int, currency: str = ""
) -> Figure:
    """The figure that a number makes with the scale, currency or unit that follows it."""
    suffix = _SUFFIX.match(text, end)
    assert suffix
    if suffix.end() == end and len(values) == 1 and not currency:
        return Figure(Kind.NUMBER, values[0], start, end)
    scale, short, gap, written = suffix.groups("")
    opens_a_price = gap and text[suffix.end() : suffix.end() + 1].isdecimal()  # 2 $5 vouchers
    word = written.lower().replace(" ", "")
    named = "" if opens_a_price else currency_of(written)
    if scale or short:
        scaled = [value * units.SCALES.get((scale or short).lower(), 1) for value in values]
        if scale or currency or named:
            values, end = scaled, suffix.end("scale" if scale else "short")
        else:
            values = [*values, *scaled]  # `5m` may be metres.
    if currency:
        code = _CODE_AFTER.match(text, end)
        currency = code[1] if code and code[1] in units.codes_of(currency) else currency
        return _price(values, currency, start, end)
    if named and (cents := _AND_CENTS.match(text, suffix.end())):
        return _price([values[0] + Decimal(cents[1] or cents[2]) / 100], named, start, cents.end())
    if named:
        return _price(values, named, start, suffix.end())
    if word in units.CENTS:
        return _price([values[0] / 100], "GBP" if word == "pence" else "", start, suffix.end())
    unit = UNITS.get(word) or (COUNT if len(word) > 3 and word not in _NOT_COUNTED else "")
    unit = ORDINAL if word in _ORDINAL_ENDINGS and not gap else unit
    senses = [Sense(Kind.NUMBER, value, unit) for value in values]
    if word in ("pound", "pounds"):
        senses.append(Sense(Kind.MONEY, values[0], "GBP"))
    return Figure.of(senses, start, end)


def _price(values: Sequence[Decimal], currency: str, start: int, end: int) -> Figure:
    """A price has no sign. Except in dollars and pounds, `1.250` is likelier to be 1250."""
    senses = [Sense(Kind.MONEY, value.copy_abs(), currency) for value in values]
    return Figure.of(senses if currency in ("$", "GBP") else senses[::-1], start, end)


@lru_cache(maxsize=4096)
def _values(numeral: str) -> tuple[Decimal, ...]:
    """What a numeral may mean, the likeliest first. Nothing for `1.2.3` and `1,2,3`."""
    plain = re.fullmatch(r"\d+(?:[.,]\d+)?(?:[eE].+)?", numeral)
    values = [Decimal(numeral.replace(",", "."))] if plain else []
    if grouped := _GROUPED.fullmatch(numeral):
        whole = Decimal(f"{re.sub(r'[^0-9]', '', grouped[1])}.{grouped[3] or ''}")
        return (*values, whole) if grouped[2] == "." else (whole,)
    return tuple(values)


def _currency(text: str, before: Before, end: int) -> tuple[str, int]:
    """The currency that opens a price, and where it starts: `$5`, `US$5`, `USD $5`, `Rs. 5`."""
    word = text[before.start : end - len(before.gap)]
    if not (sign := _SIGN_BEFORE.search(before.gap)):
        is_price = currency_of(word) and _CURRENCY_FIRST.fullmatch(text, before.start, end)
        return currency_of(word) if is_price else "", before.start
    if not sign.start() and (named := currency_of(word + sign[1])):
        return named, before.start
    if word in units.codes_of(currency_of(sign[1])):
        return word, before.start
    return currency_of(sign[1]), end - len(sign[0])


def _number(found: re.Match[str], before: Before) -> Read:
    text, (start, end), numeral = found.string, found.span(), found[0]
    if before.gap[-1:] == "." and _POINT_BEFORE.search(before.gap):
        numeral, start = f"0.{numeral}", start - 1
    if not (values := _values(numeral)):
        is_version = numeral.replace(".", "").isdigit()
        return Figure(Kind.VERSION, numeral, start, end) if is_version else []
    if before.gap != " " or before.word in units.CURRENCIES:
        currency, opening = _currency(text, before, found.start())
        if currency:
            return quantity(text, values, opening, end, currency)
    if "-" in before.gap and _MINUS_BEFORE.match(text, start - 1):
        return quantity(text, [value.copy_negate() for value in values], start - 1, end)
    figure = quantity(text, values, start, end)
    if before.word and figure.kind is Kind.NUMBER and not figure.unit:  # A key may tell its unit.
        if before.word in _KEYS_OF_COUNTS or (before.word in UNITS and ":" in before.gap):
            figure = figure._replace(unit=COUNT)
        elif before.word == "cents":
            figure = figure.also(Sense(Kind.NUMBER, values[0] / 100))
    is_whole = numeral.isdigit() or figure.end != end
    return figure if is_whole else figure._replace(parts=_parts(text, start, end))


def _parts(text: str, start: int, end: int) -> tuple[Decimal, ...]:
    """`1,2` and `5 100` may be two numbers, and so may `100,200` in brackets or a CSV row."""
    written, before, after = text[start:end], text[start - 1 : start], text[end : end + 2]
    listed = before == "," or before + after[:1] in ("[]", "()") or re.match(r",\S", after)
    pieces = re.split("[, ]", written)
    may_be_list = len(pieces) > 1 and (listed or " " in written or len(pieces[-1]) < 3)
    return tuple(value for piece in pieces for value in _values(piece)[:1]) if may_be_list else ()


def _fraction(found: re.Match[str], before: Before) -> Read:
    if found[2] and _currency(found.string, before, found.start())[0]:
        return []  # `€ 20/5 days` is a price for five days.
    whole, above, below = found[1] or found[4], found[2], found[3]
    parts = tuple(Decimal(part) for part in (whole, above, below) if part and above)
    if not above:
        above, below = unicodedata.normalize("NFKD", found[0][-1]).split("⁄")
    values = [Decimal(whole or 0) + Decimal(above) / Decimal(below)]
    if not whole and below in ("5", "10"):
        values.append(Decimal(above))  # A score, as in "4/5 stars".
    return quantity(found.string, values, *found.span())._replace(parts=parts)


PRICE = Form(rf"^.?[{SIGNS}]\d", _NUMERAL, _number)
FORMS = (
    Form(rf"\d/|\d[ -]\d|[{FRACTIONS}]", _FRACTION, _fraction),
    Form("", _NUMERAL, _number),
)
