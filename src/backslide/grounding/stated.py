"""The figures that a text states, in its prose or in the fields of its JSON."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from backslide.text.amounts import restates
from backslide.text.content import NOT_CODE, Content, content
from backslide.text.figures import Figure, Kind, Sense, scan
from backslide.text.figures.ids import TOKEN, VOCABULARY, id_value
from backslide.text.figures.numbers import word_after
from backslide.text.figures.units import MEASURES, UNITS, currency_of
from backslide.text.markdown import fences

_QUANTITIES = (Kind.NUMBER, Kind.PHONE, Kind.VERSION)
_SPELLED_HINTS = ("dollar", "euro", "noon", "midnight", "clock")
_NUMBERED = "order|ticket|invoice|booking|tracking|reference|sku|doc|pedido|commande"
"""Things that are known by a number."""
_ID_LABEL = re.compile(
    rf"(?:\b(?:{_NUMBERED})s?(?: (?:number|no\.?))?|\bids?|\wnummer|[号號]|(?<![#&])#)"
    r"(?: (?:is|es|est|ist|lautet))?[\s*:=`\"'(,是]*\Z",
    re.IGNORECASE,
)
_SKU = r"(?<![\w/.-])SKU(?:-[A-Z]++)++(?!-?\w)"
_BARE_ID = re.compile(r"\d{5,}+(?<!00)")
_GOES_ON = re.compile(r"[.,:]\d|%")
_POINTER = re.compile(r"\b(?i:step|passage|paragraph)s? (?:\d+(?:,? and |, | to |[-–]))*$")
"""Introduces a number that points to a part of the reply or of its sources."""
_TOP_OF_A_SCALE = re.compile(r"(?:out of |\d ?/ ?)$")
_NOT_CODE = ("", *NOT_CODE)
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
_ROLES = {
    "id": rf"(?:{_NUMBERED}) (?:ids?|number|no)$|\bskus?$",
    "label": _ID_LABEL.pattern,
    "price": r"\b(?:price|amount|cost|fee|subtotal)$",
    "total": "total$",
    "own": r"\b(?:confidence|score|probability|limit|page|offset|index|rank)\b",
}
"""What a JSON key says of its value. The model's `own` numbers need no source."""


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
    fields = {found.span: found for found in _fields(output, numbers)} if said.is_json else {}
    for found in _in_text(said, numbers):
        if found.span not in fields or found.figure.kind not in (*_QUANTITIES, Kind.TERM):
            fields.pop(found.span, None)
            yield found
    yield from fields.values()
    families = {*map(_family, documents), _SKU if "SKU-" in output else ""} - {""}
    for match in re.finditer("|".join(sorted(families)), said.text) if families else ():
        value = match[0] if match[0][0] == "[" else id_value(match[0])
        yield Stated(Figure(Kind.ID, value, *match.span()), match[0], said.span(*match.span()))


def _family(document: str) -> str:
    """A pattern for ids like this one, if they have no shape of their own: `[7]`, `kb-returns`."""
    if document.isdecimal():
        return r"(?<![\w])\[\d{1,4}\](?!\()"
    if not (family := re.match(r"([A-Za-z]+)[-_](?=[A-Za-z])", document)):
        return ""
    opening = r"(?<![\w/.-])" if len(family[1]) <= 3 else r"(?<=\[)"  # A long one only in brackets.
    return rf"{opening}{family[0]}[A-Za-z]++(?:[-_][A-Za-z]++)*+(?![-_]?\d)"


def _in_text(said: Content, numbers: bool) -> Iterator[Stated]:
    text, previous, done = said.text, None, 0
    if "$" in text:
        text = _CODE_OR_FORMULA.sub(_without_dollars, text)
    code = [edge for language, *span in fences(text) if language not in _NOT_CODE for edge in span]
    for found in scan(text, spelled=numbers or any(map(text.__contains__, _SPELLED_HINTS))):
        figure: Figure | None = found
        if found.start < done or (found.kind is Kind.LINK and _OWN_MACHINE.match(str(found.value))):
            figure = None
        elif bisect_right(code, found.start) % 2:
            figure = found if _means_the_same_in_code(text, found) else None
        elif found.kind in (*_QUANTITIES, Kind.TERM):
            figure = _labelled_id(text, found) or _unlabelled(text, found, previous, numbers)
        if figure:
            word, end = word_after(text, figure.end) if figure.unit in MEASURES else ("", 0)
            end = end if word in UNITS else figure.end
            yield Stated(figure, text[figure.start : end], said.span(figure.start, figure.end))
            done = figure.end
        previous = found


def _without_dollars(found: re.Match[str]) -> str:
    """Blank the dollar signs that mark no price: `$1` in code, `$A$1`, and TeX's `$2x = 4$`."""
    return _ARGUMENT.sub("_", found[0]) if found[0][0] == "`" else found[0].replace("$", " ")


def _labelled_id(text: str, figure: Figure) -> Figure | None:
    """The id in "order 4823", "#123" and "doc-7". "Order 100 units" and "our #1 pick" have none."""
    start, token = figure.start, TOKEN.match(text, figure.start)
    if not token or figure.unit in (*MEASURES, VOCABULARY) or _GOES_ON.match(text, token.end()):
        return None
    written = token[0]
    if not re.match(rf"(?i:{_NUMBERED})[-_]\d", written):
        label = _ID_LABEL.search(text, max(start - 32, 0), start)
        if not label or len(written) < 3 or not re.search(r"\d", written):
            return None
        if re.fullmatch(r"\d{2,3}0|\d+-[a-z]{3,}", written) and "#" not in label[0]:
            return None
        start -= text[start - 1] == "#"
    return Figure(Kind.ID, id_value(written), start, token.end())


def _unlabelled(text: str, figure: Figure, previous: Figure | None, numbers: bool) -> Figure | None:
    """A quantity to check, or a term such as `B12`, which counts if the sources have such ids."""
    if figure.kind is Kind.TERM:
        return figure if figure.value and not figure.unit else None
    if numbers:
        return figure if _is_a_quantity(text, figure, previous) else None
    digits = None if figure.unit in MEASURES else _BARE_ID.fullmatch(text, figure.start, figure.end)
    return Figure(Kind.TERM, digits[0], *digits.span()) if digits else None


def _is_a_quantity(text: str, figure: Figure, previous: Figure | None) -> bool:
    """False for "two options", which counts what follows, and for the 5 of "4 out of 5"."""
    spelled = figure.kind is Kind.NUMBER and text[figure.start].isalpha()
    if spelled and (figure.unit not in MEASURES or figure.value == 1):
        return False
    start = max(figure.start - 32, 0)
    if _POINTER.search(text, start, figure.start) or (
        previous and restates(text, previous, figure)
    ):
        return False
    return not (figure.value in (5, 10, 100) and _TOP_OF_A_SCALE.search(text, start, figure.start))


def _means_the_same_in_code(text: str, figure: Figure) -> bool:
    """True for a real link or `AB-123`. False for `$1`, `a[1:30]` and the name `buffer1024`."""
    written = text[figure.start : figure.end]
    is_id = figure.kind is Kind.ID and "-" in written and not written[0].isdigit()
    return is_id or (figure.kind is Kind.LINK and not _SAMPLE_SITE.match(str(figure.value)))


def _fields(output: str, numbers: bool) -> Iterator[Stated]:
    """Values that their key explains, such as `"order_id": 99812` and `"price": 12.5`."""
    currencies = {currency_of(code.upper()) for code in _CURRENCY_FIELD.findall(output)}
    currency = currencies.pop() if len(currencies) == 1 else ""
    role = ""
    for field in _FIELD.finditer(output):
        if field["key"]:
            role = _role_of(field["text"])
            continue
        group = "number" if field["number"] else "text"
        written, span = field[group], field.span(group)
        digits = sum(map(str.isdecimal, written)) if role and TOKEN.fullmatch(written) else 0
        if (digits and role == "id") or (digits >= 3 and role == "label"):
            yield Stated(Figure(Kind.ID, id_value(written), *span), written, span)
        elif field["number"] or (role and re.fullmatch(r"-?\d+(?:\.\d+)?", written)):
            value = Decimal(written)
            if value and (role == "price" or (role == "total" and "." in written)):
                # Payment APIs take whole cents, so 1999 may also be 19.99.
                amounts = (value, value / 100) if written.lstrip("-").isdigit() else (value,)
                senses = [Sense(Kind.MONEY, amount.copy_abs(), currency) for amount in amounts]
                yield Stated(Figure.of(senses, *span), written, span)
            elif numbers and field["number"] and role != "own":
                yield Stated(Figure(Kind.NUMBER, value, *span), written, span)


@lru_cache(maxsize=1024)
def _role_of(key: str) -> str:
    words = " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+", key)).lower()
    return next((role for role, pattern in _ROLES.items() if re.search(pattern, words)), "")
