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
from backslide.text.figures.ids import NAMED_BY_ID, TOKEN, id_value
from backslide.text.figures.numbers import with_unit
from backslide.text.figures.types import Reading, word_set
from backslide.text.figures.units import MEASURES, currency_of
from backslide.text.markdown import line_starts, parse

_QUANTITIES = (Kind.NUMBER, Kind.PHONE, Kind.VERSION)
_SPELLED_HINTS = ("dollar", "euro", "noon", "midnight", "clock")
_TOP_OF_A_SCALE = re.compile(r"(?:out of(?: a possible)?|scale of \d+ to) $|\d ?/ ?$")
_DOCUMENT_WORDS = word_set("doc kb faq")
_NOT_CODE = word_set("text txt markdown md plaintext json yaml csv")

_FIELD = re.compile(
    r'"(?P<text>(?:[^"\\]++|\\.)*+)"(?P<key>\s*:)?|(?P<number>-?\d++(?:\.\d++)?(?:[eE][-+]?\d{1,2}\b)?)'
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
    text = said.text
    code = _code_edges(text) if "```" in text or "~~~" in text else []
    for figure in scan(text, spelled=numbers or any(hint in text for hint in _SPELLED_HINTS)):
        if figure.kind in _QUANTITIES and not (numbers and _is_a_quantity(text, figure)):
            continue
        if figure.kind is Kind.TERM and (not figure.value or figure.unit):
            continue
        if bisect_right(code, figure.start) % 2 and figure.kind not in (Kind.ID, Kind.LINK):
            continue
        yield Stated(figure, with_unit(text, figure), said.span(figure.start, figure.end))


def _is_a_quantity(text: str, figure: Figure) -> bool:
    """False for "two options", which counts what follows, and for the 5 of "4 out of 5"."""
    if text[figure.start].isalpha() and figure.kind is Kind.NUMBER:
        if figure.unit not in MEASURES or figure.value == 1:
            return False
    if figure.value == 7 and text.startswith((" days a week", " days per week"), figure.end):
        return False
    before = text[max(figure.start - 24, 0) : figure.start]
    return not (figure.value in (5, 10, 100) and _TOP_OF_A_SCALE.search(before))


def _code_edges(text: str) -> list[int]:
    """Where each block of program code starts and ends. `$1` and `a[1:30]` mean nothing there."""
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
    key: list[str] = []
    for field in _FIELD.finditer(output):
        if field["key"]:
            key = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", field["text"])]
            continue
        group = "number" if field["number"] else "text"
        written, span = field[group], field.span(group)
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
