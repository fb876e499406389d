"""Whether sources support a figure: the same type, and the same value however it is spelled."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from datetime import time
from decimal import Decimal
from functools import cached_property, lru_cache

from backslide.core.jsontext import parse_json
from backslide.text.figures.ids import TOKEN, id_value, shape
from backslide.text.figures.links import TEMPLATE
from backslide.text.figures.scan import scan
from backslide.text.figures.types import Day, Figure, Kind, Money, Reading
from backslide.text.figures.units import (
    COUNT,
    DURATIONS,
    MEASURES,
    ORDINAL,
    SHARED_SIGNS,
    currencies_named,
)

Key = tuple[Hashable, ...]
"""A source offers keys, and a figure is supported if one of the keys that it wants is offered."""

_ANY = "any"
_BETWEEN_NAMES = re.compile(r"_|(?<=[a-z]{3})-(?=[A-Z])")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\[nrt/"])+')


def same(left: Figure, right: Figure) -> bool:
    """Whether two figures can be spellings of one value, though one may say less than the other."""
    return any(
        not set(_offered(source)).isdisjoint(_wanted(claim))
        for source, claim in ((left, right), (right, left))
    )


class Known:
    """The figures of some source texts. `figure in known` says whether they support it.

    A text is read when it is first needed, and the last few hundred are remembered.
    """

    def __init__(self, *texts: str) -> None:
        self._sources = [_source(text) for text in texts if text]

    def also(self, *texts: str) -> Known:
        """These sources and some more."""
        wider = Known(*texts)
        wider._sources = list(dict.fromkeys(wider._sources + self._sources))
        return wider

    def __contains__(self, figure: Figure) -> bool:
        wanted = set(_wanted(figure))
        if any(not wanted.isdisjoint(source.keys) for source in self._sources):
            return True
        if any(not wanted.isdisjoint(source.spelled_keys) for source in self._sources):
            return True
        if figure.parts and all(self._has(Kind.NUMBER, part, _ANY) for part in figure.parts):
            return True
        return any(self._pieced_together(reading) for reading in _readings(figure))

    def has_ids_like(self, figure: Figure) -> bool:
        """Whether the sources have ids of this one's family, as `faq-b2` is of `faq-b7`'s."""
        return self._has("shape", shape(str(figure.value)))

    def _has(self, *key: Hashable) -> bool:
        return any(key in source.spelled_keys for source in self._sources)

    def _pieced_together(self, reading: Reading) -> bool:
        """Whether the sources give a figure in two places: the amount here, the currency there."""
        match reading:
            case (_, Money(amount, currency), sign):
                return self._has_amount(amount, SHARED_SIGNS.get(sign, (currency,)))
            case (_, Day(int(year), month, int(day)), _):
                yearless = self._has(Kind.DATE, Day(None, month, day), "whole")
                return yearless and self._has(Kind.NUMBER, year, _ANY)
            case (Kind.LINK, str(link), _):
                host, slash, path = link.partition("/")
                if self._has(Kind.LINK, host) and self._has(Kind.LINK, slash + path, "whole"):
                    return True
                filled = re.fullmatch(r"(.*=|.*(?=/))/?([^/=]+)", link)
                return bool(filled and self._has(TEMPLATE, filled[1]) and self._has_id(filled[2]))
        return False

    def _has_id(self, written: str) -> bool:
        return any(self._has(*key) for key in _wants(Reading(Kind.ID, id_value(written))))

    def _has_amount(self, amount: Decimal, currencies: tuple[str, ...]) -> bool:
        """A bare number may be a price, unless the sources name only other currencies."""
        keys = {(Kind.NUMBER, amount, ""), (Kind.NUMBER, amount.copy_negate(), "")}
        for source in self._sources:
            if not keys.isdisjoint(source.keys):
                named = source.currencies or {c for s in self._sources for c in s.currencies}
                if not named or currencies == ("",) or not named.isdisjoint(currencies):
                    return True
        return False


class _Source:
    def __init__(self, text: str) -> None:
        self._text = _JSON_ESCAPES.sub(_decoded, text) if "\\" in text else text

    @cached_property
    def keys(self) -> frozenset[Key]:
        return frozenset(self._keys(spelled=False))

    @cached_property
    def spelled_keys(self) -> frozenset[Key]:
        """`keys`, and those that are slower to find and seldom needed."""
        written = [token for token in TOKEN.findall(self._text) if not token.isalpha()]
        written += [piece for token in written for piece in _BETWEEN_NAMES.split(token)]
        tokens = {id_value(token) for token in written if not token.isalpha()}
        tokens.update(re.findall(r"\[\d{1,4}\]", self._text))
        ids = {(Kind.ID, token) for token in tokens if not token.isdigit()}
        return frozenset(self._keys(spelled=True)) | ids

    @cached_property
    def currencies(self) -> frozenset[str]:
        return currencies_named(self._text)

    def _keys(self, *, spelled: bool) -> Iterator[Key]:
        for figure in scan(self._text, spelled=spelled):
            yield from _offered(figure)


_source = lru_cache(maxsize=256)(_Source)


def _decoded(escapes: re.Match[str]) -> str:
    return str(parse_json(f'"{escapes[0]}"'))


def _readings(figure: Figure) -> tuple[Reading, ...]:
    return Reading(figure.kind, figure.value, figure.unit), *figure.readings


def _wanted(figure: Figure) -> Iterator[Key]:
    for reading in _readings(figure):
        yield from _wants(reading)


def _offered(figure: Figure) -> Iterator[Key]:
    for reading in _readings(figure):
        yield from _offers(reading)
    for part in figure.parts:
        yield from _offers(Reading(Kind.NUMBER, part))


def _wants(reading: Reading) -> Iterator[Key]:
    kind, value, unit = reading
    match value:
        case Decimal() if unit in MEASURES:
            yield from [(kind, value, unit), (kind, value, ""), (kind, value, COUNT)]
            if unit in DURATIONS:
                yield DURATIONS[unit][0], value * DURATIONS[unit][1]
        case Decimal():
            yield kind, value, _ANY
            if unit != COUNT:
                yield "piece", value
        case Money(amount, currency):
            for code in (*SHARED_SIGNS.get(unit, (currency or _ANY,)), ""):
                yield kind, amount, code
        case str() if kind is Kind.PHONE:
            yield kind, value[-9:]
            yield from _wants(Reading(Kind.ID, value))
        case str() if kind is Kind.VERSION:
            yield kind, value
            if value.count(".") == 1:
                yield from _wants(Reading(Kind.NUMBER, Decimal(value)))
        case str() if kind in (Kind.ID, Kind.TERM):
            yield Kind.ID, value
            if (digits := value.replace("-", "")).isdecimal():
                yield from [
                    (Kind.ID, digits),
                    *((Kind.NUMBER, Decimal(digits), u) for u in ("", COUNT)),
                ]
        case _:
            yield kind, value


def _offers(reading: Reading) -> Iterator[Key]:
    kind, value, unit = reading
    match value:
        case Decimal():
            yield from [
                (kind, value, _ANY),
                (kind, value, COUNT if unit == ORDINAL else unit.replace("listed", "")),
            ]
            if unit in DURATIONS:
                yield DURATIONS[unit][0], value * DURATIONS[unit][1]
        case Money(amount, currency):
            yield Kind.NUMBER, amount, _ANY
            for code in (*SHARED_SIGNS.get(unit, (currency,)), _ANY):
                yield kind, amount, code
        case Day(year, month, day):
            yield from [(kind, value, "whole"), (kind, value), (kind, Day(None, month, day))]
            if year:
                yield from [(kind, Day(year, month, None)), (Kind.NUMBER, year, _ANY)]
            yield "piece", day
        case time(hour=hour, minute=minute):
            yield from [(kind, value), (kind, time(hour, minute))]
            if (hour, minute) == (23, 59):
                yield kind, time(0)
            if not minute:
                yield from [("piece", hour), ("piece", hour % 12 or 12)]
        case str() if kind is Kind.LINK:
            yield from _link_offers(value, unit)
        case str() if kind is Kind.PHONE:
            yield from [(kind, value[-9:]), (kind, value[-7:]), (Kind.ID, value)]
        case str() if kind is Kind.VERSION:
            pieces = value.split(".")
            yield from [(kind, value), (kind, ".".join(pieces[:2])), (Kind.ID, id_value(value))]
            if all(map(str.isdecimal, pieces)):
                yield from _offers(Reading(Kind.NUMBER, Decimal(".".join(pieces[:2])), COUNT))
        case str() if value:
            yield from _id_offers(value, unit)


def _id_offers(value: str, unit: str) -> Iterator[Key]:
    """An id supports its own digits: `order 123` for `ORD-123`."""
    yield from (
        [(Kind.ID, value), (Kind.ID, value.replace("-", ""))]
        if value[0].isdigit()
        else [(Kind.ID, value)]
    )
    if unit != "known":
        yield "shape", shape(value)
    for digits in re.findall(r"\d+", value):
        yield from [(Kind.NUMBER, Decimal(digits), _ANY), (Kind.ID, digits)]


def _link_offers(link: str, unit: str) -> Iterator[Key]:
    """A link supports itself without its query or fragment, its host, and the ids within it."""
    host, *_ = re.split(r"[/?#]", link, maxsplit=1)
    page = re.split(r"[?#]", link, maxsplit=1)[0]
    site = ".".join(host.split(".")[-2:])
    for known in (
        link,
        link.partition("#")[0],
        page,
        host,
        site,
        link[len(host) :],
        page[len(host) :],
    ):
        yield Kind.LINK, known
    yield Kind.LINK, link, "whole"
    if unit == TEMPLATE:
        yield TEMPLATE, link
    for token in re.findall(r"[\w-]+", link[len(host) :]):
        if re.search(r"\d", token):
            yield from _id_offers(id_value(token), "known")
