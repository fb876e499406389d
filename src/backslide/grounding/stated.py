"""The figures that a reply states, in its prose or in the fields of its JSON."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from backslide.text.content import Content, content
from backslide.text.figures import Figure, Kind, Money, scan
from backslide.text.figures.conversions import restates
from backslide.text.figures.ids import NAMED_BY_ID
from backslide.text.figures.numbers import with_unit
from backslide.text.figures.tokens import TOKEN, id_value
from backslide.text.figures.types import Reading
from backslide.text.figures.units import MEASURES, currency_of
from backslide.text.markdown import line_starts, parse
from backslide.text.words import word_set

_QUANTITIES = (Kind.NUMBER, Kind.PHONE, Kind.VERSION)
_SPELLED_HINTS = ("dollar", "euro", "noon", "midnight", "clock")
_TOP_OF_A_SCALE = re.compile(r"(?:out of(?: a possible)?|scale of \d+ to) $|\d ?/ ?$")
_NAMES_A_SCALE = re.compile(r"-(?:point|star) scale|(?:st|nd|rd|th)[ -][Cc]entury")
_A_PART = re.compile(r"\b(?i:step|passage|paragraph)s? (?:\d+(?:,? and |, | to |[-–]))*$")
"""A number that points to a part of the reply or of its sources."""
_DAYS_A_WEEK = re.compile(r" days (?:a|per|of the) week")
_BARE_ID = re.compile(r"\d{5,8}(?<!00)")
_DOCUMENT_WORDS = word_set("doc kb faq")
_NOT_CODE = word_set("text txt markdown md plaintext json yaml csv")
_FORMULA = r"\w{1,20}+|(?=[^$\n=^\\]{0,200}+(?:[=^]|\\[a-z]))\S[^$\n]{0,200}+(?<=\S)"
_CODE_OR_FORMULA = re.compile(
    r"`[^`\n]*+`|\$(?:\d\}|[A-Z]{1,2}\$\d|(?<=[(,:=][A-Z]\$)\d"
    rf"|(?<![\w\\]\$)(\$?+)(?=[^$]*+\$)(?:{_FORMULA})\$\1(?!\d))"
)
_ARGUMENT = re.compile(r"\$(?=\d(?![.,]?\d))")
_OWN_MACHINE = re.compile(r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?![^:/?#])")
_SAMPLE_SITE = re.compile(r"(?:[\w-]+\.)*(?:example\.(?:com|org|net)|w3\.org)(?![^:/?#])")

_FIELD = re.compile(
    r'"(?P<text>(?:[^"\\]++|\\.)*+)"(?P<key>\s*:)?|(?P<number>-?\d++(?:\.\d++)?(?:[eE][-+]?\d{1,3}\b)?)'
)
_CURRENCY_FIELD = re.compile(r'"currency(?:_code)?"\s*:\s*"([A-Za-z]{3})"')
_PRICE_KEYS = word_set("price amount cost fee subtotal")
_OWN_NUMBERS = word_set("confidence score probability limit page offset index step rank priority k")


class Stated(NamedTuple):
    figure: Figure
    written: str
    span: tuple[int, int]
    """Where it stands in the original output."""


def stated(output: str, *, numbers: bool, documents: Sequence[str] = ()) -> Iterator[Stated]:
    """Ids, dates, times, prices and links; terms that may be ids; with `numbers`, quantities.

    `documents` are the ids of the context, which show what a document id looks like.
    """
    said = content(output)
    yield from _in_json(output, said, numbers) if said.is_json else _in_text(said, numbers)
    for start, end in _ids_without_digits(said.text, documents):
        written = said.text[start:end]
        value = written if written[0] == "[" else id_value(written)
        yield Stated(Figure(Kind.ID, value, start, end), written, said.span(start, end))


def _ids_without_digits(text: str, documents: Sequence[str]) -> Iterator[tuple[int, int]]:
    """`SKU-RED-XL`, and where the context has such ids, `[7]` and `kb-returns`."""
    families = set()
    for document in documents:
        if document.isdecimal():
            families.add(r"(?<![\w])\[\d{1,4}\](?!\()")
        elif family := re.match(r"([A-Za-z]+)[-_][A-Za-z]", document):
            opening = r"(?<![\w/.-])" if family[1].lower() in _DOCUMENT_WORDS else r"(?<=\[)"
            families.add(rf"{opening}{family[0][:-1]}[A-Za-z]++(?:[-_][A-Za-z]++)*+(?![-_]?\d)")
    if "SKU-" in text:
        families.add(r"(?<![\w/.-])SKU(?:-[A-Z]++)++(?!-?\w)")
    if families:
        yield from (found.span() for found in re.finditer("|".join(sorted(families)), text))


def _in_text(said: Content, numbers: bool) -> Iterator[Stated]:
    text, previous = said.text, None
    if "$" in text:
        text = _CODE_OR_FORMULA.sub(_without_dollars, text)
    code = _code_edges(text) if "```" in text or "~~~" in text else []
    for found in scan(text, spelled=numbers or any(map(text.__contains__, _SPELLED_HINTS))):
        figure: Figure | None = found
        if found.kind is Kind.LINK and _OWN_MACHINE.match(str(found.value)):
            figure = None
        elif bisect_right(code, found.start) % 2:
            figure = found if _means_the_same_in_code(text, found) else None
        elif found.kind is Kind.TERM:
            figure = found if found.value and not found.unit else None
        elif found.kind in _QUANTITIES and not numbers:
            figure = _as_an_id(text, found)
        elif found.kind in _QUANTITIES and not _is_a_quantity(text, found, previous):
            figure = None
        if figure:
            yield Stated(figure, with_unit(text, figure), said.span(figure.start, figure.end))
        previous = found


def _without_dollars(found: re.Match[str]) -> str:
    """There is no price in a program's `$1`, a spreadsheet's `$A$1` or TeX's `$2x = 4$`."""
    return _ARGUMENT.sub("_", found[0]) if found[0][0] == "`" else found[0].replace("$", " ")


def _as_an_id(text: str, number: Figure) -> Figure | None:
    """`48231` is a doubtful id: it counts as one where the sources have ids as long."""
    if number.unit in MEASURES or not _BARE_ID.fullmatch(text, number.start, number.end):
        return None
    return Figure(Kind.TERM, text[number.start : number.end], number.start, number.end)


def _is_a_quantity(text: str, figure: Figure, previous: Figure | None) -> bool:
    """False for "two options", which counts what follows, and for the 5 of "4 out of 5"."""
    spelled = figure.kind is Kind.NUMBER and text[figure.start].isalpha()
    if spelled and (figure.unit not in MEASURES or figure.value == 1):
        return False
    if (spelled or figure.value == 7) and _DAYS_A_WEEK.match(text, figure.end):
        return False
    if _NAMES_A_SCALE.match(text, figure.end) or (previous and restates(text, previous, figure)):
        return False
    start = max(figure.start - 32, 0)
    if _A_PART.search(text, start, figure.start) or text.startswith(" steps", figure.end):
        return False
    return not (figure.value in (5, 10, 100) and _TOP_OF_A_SCALE.search(text, start, figure.start))


def _means_the_same_in_code(text: str, figure: Figure) -> bool:
    """A real link or `ORD-123` does. `$1`, `a[1:30]` and the name `buffer1024` do not."""
    written = text[figure.start : figure.end]
    is_id = figure.kind is Kind.ID and "-" in written and not written[0].isdigit()
    return is_id or (figure.kind is Kind.LINK and not _SAMPLE_SITE.match(str(figure.value)))


def _code_edges(text: str) -> list[int]:
    """Where each block of program code starts and ends."""
    lines, edges = line_starts(text), []
    for token in parse(text, inline=False):
        language = token.info.strip().lower()
        if token.type == "fence" and token.map and language and language not in _NOT_CODE:
            edges += [lines[line] for line in token.map]
    return edges


def _in_json(output: str, said: Content, numbers: bool) -> Iterator[Stated]:
    fields = {found.span: found for found in _fields(output, numbers)}
    for found in _in_text(said, numbers):
        if found.span not in fields or found.figure.kind not in (*_QUANTITIES, Kind.TERM):
            fields.pop(found.span, None)
            yield found
    yield from fields.values()


def _fields(output: str, numbers: bool) -> Iterator[Stated]:
    """Values that their key explains, such as `"order_id": 99812` and `"price": 12.5`."""
    currencies = {currency_of(code.upper()) for code in _CURRENCY_FIELD.findall(output)}
    currency = (currencies.pop() if len(currencies) == 1 else None) or ""
    name = ""
    for field in _FIELD.finditer(output):
        if field["key"]:
            name = field["text"]
            continue
        group = "number" if field["number"] else "text"
        written, span = field[group], field.span(group)
        if " " in written or written.isalpha():
            continue
        key = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
        if _is_an_id(key, written):
            yield Stated(Figure(Kind.ID, id_value(written), *span), written, span)
        elif re.fullmatch(r"-?\d+(?:\.\d+)?", written) or field["number"]:
            value = Decimal(written)
            if value and _is_a_price(key, written):
                yield Stated(_price(value, currency, span), written, span)
            elif numbers and field["number"] and _OWN_NUMBERS.isdisjoint(key):
                yield Stated(Figure(Kind.NUMBER, value, *span), written, span)


def _is_an_id(key: list[str], written: str) -> bool:
    if not (key and TOKEN.fullmatch(written) and (digits := len(re.findall(r"\d", written)))):
        return False
    if key[-1] in ("id", "ids", "number", "no", "code") and len(key) > 1 and key[-2] in NAMED_BY_ID:
        return True
    return key[-1] in ("sku", "skus") or (
        digits >= 3 and key[-1] in ("id", "ids", "order", "ticket", "invoice")
    )


def _is_a_price(key: list[str], written: str) -> bool:
    return bool(key) and (
        key[-1] in _PRICE_KEYS or (key[-1] in ("total", "refund") and "." in written)
    )


def _price(value: Decimal, currency: str, span: tuple[int, int]) -> Figure:
    """Payment APIs take whole cents, so 1999 may be 19.99."""
    figure = Figure(Kind.MONEY, Money(value.copy_abs(), currency), *span)
    cents = Reading(Kind.MONEY, Money(value.copy_abs() / 100, currency))
    in_cents = value.as_tuple().exponent == 0
    return replace(figure, readings=(cents,)) if in_cents else figure
