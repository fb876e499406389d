"""The comparison of figures. A source offers keys, and supports a figure that wants one of them.

Keys, and not a test of each pair, keep the work linear.
"""

from __future__ import annotations

import re
from collections.abc import Hashable
from datetime import time
from decimal import Decimal
from functools import lru_cache

from backslide.text.figures.ids import DIGITS, id_value
from backslide.text.figures.links import TEMPLATE
from backslide.text.figures.types import Day, Figure, Kind
from backslide.text.figures.units import COUNT, DURATIONS, MEASURES, ORDINAL, codes_of

Key = tuple[Hashable, ...]

ANY = "any"
"""In place of a unit or a currency: whichever the source has."""
WHOLE = "whole"
"""Marks a figure as the source gives it, and not as a part of a longer one."""
_PIECE = "piece"
"""A day of the month or an hour. It supports "the 4th" and "from 9", but not "4 reviews"."""


def wanted(figure: Figure) -> list[Key]:
    return [key for sense in figure.senses for key in wants(*sense)]


def offered(figure: Figure) -> list[Key]:
    keys = [*_offers(figure.kind, figure.value, figure.unit)]
    for sense in figure.others:
        keys += _offers(*sense)
    for part in figure.parts:
        keys += _offers(Kind.NUMBER, part, "")
    return keys


def wants(kind: Kind, value: Hashable, unit: str = "") -> list[Key]:
    match value:
        case Decimal() if kind is Kind.MONEY:
            return [(kind, value, code) for code in (*codes_of(unit or ANY), "")]
        case Decimal() if unit in MEASURES:
            return [(kind, value, each) for each in (unit, "", COUNT)] + _duration(value, unit)
        case Decimal():
            return [(kind, value, ANY)] + ([] if unit == COUNT else [(_PIECE, value)])
        case str() if kind is Kind.PHONE:
            return [(kind, value[-9:]), *wants(Kind.ID, value)]
        case str() if kind is Kind.VERSION and value.count(".") == 1:
            return [(kind, value), *wants(Kind.NUMBER, Decimal(value))]
        case str() if kind in (Kind.ID, Kind.TERM):
            if not (digits := value.replace("-", "")).isdecimal():
                return [(Kind.ID, value)]
            return [(Kind.ID, digits), *((Kind.NUMBER, Decimal(digits), u) for u in ("", COUNT))]
    return [(kind, value)]


@lru_cache(maxsize=4096)
def _offers(kind: Kind, value: Hashable, unit: str) -> list[Key]:
    match value:
        case Decimal() if kind is Kind.MONEY:
            return [(Kind.NUMBER, value, ANY), *((kind, value, c) for c in (*codes_of(unit), ANY))]
        case Decimal():
            own = COUNT if unit == ORDINAL else unit
            return [(kind, value, ANY), (kind, value, own), *_duration(value, unit)]
        case Day(year, month, day):  # Itself, also without its year or its day.
            shorter = (Day(None, month, day), Day(year, month, None))
            keys: list[Key] = [(kind, value, WHOLE), (kind, value), (_PIECE, day)]
            return [*keys, *((kind, each) for each in shorter), (Kind.NUMBER, year, ANY)]
        case time(hour=hour, minute=minute):
            keys = [(kind, value), (kind, time(hour, minute))]
            keys += [(kind, time(0))] if (hour, minute) == (23, 59) else []
            return keys + ([] if minute else [(_PIECE, hour), (_PIECE, hour % 12 or 12)])
        case str() if kind is Kind.LINK:
            return _link_offers(value) + ([(TEMPLATE, value)] if unit == TEMPLATE else [])
        case str() if kind is Kind.PHONE:
            return [(kind, value[-9:]), (kind, value[-7:]), (Kind.ID, value)]
        case str() if kind is Kind.VERSION:
            minor = ".".join(value.split(".")[:2])
            return [(kind, value), (kind, minor), *_offers(Kind.NUMBER, Decimal(minor), COUNT)]
        case str() if value:
            # The digits of a doubtful term may be a quantity that lost its space: `for10 minutes`.
            return _id_offers(value, COUNT if kind is Kind.TERM and not unit else ANY)
    return []


def _duration(value: Decimal, unit: str) -> list[Key]:
    """What `14 days` and `2 weeks` share."""
    return [("seconds", value * DURATIONS[unit])] if unit in DURATIONS else []


def _id_offers(value: str, unit: str) -> list[Key]:
    """An id supports itself and its digits, so `ORD-123` supports `order 123`."""
    joined = value.replace("-", "")
    keys: list[Key] = [(Kind.ID, value), (Kind.ID, joined if joined.isdecimal() else value)]
    for digits in DIGITS.findall(value):
        number = Decimal(digits)
        keys += [(Kind.ID, digits), (Kind.NUMBER, number, ANY), (Kind.NUMBER, number, unit)]
    return keys


def _link_offers(link: str) -> list[Key]:
    """A link supports itself without its query or fragment, its site, and the ids within it."""
    page = link.partition("#")[0].partition("?")[0]
    host = page.partition("/")[0]
    site, path = ".".join(host.split(".")[-2:]), link[len(host) :]
    shorter = (link.partition("#")[0], page, host, site, path, page[len(host) :])
    keys: list[Key] = [(Kind.LINK, link, WHOLE), *((Kind.LINK, each) for each in (link, *shorter))]
    for token in filter(DIGITS.search, re.findall(r"[\w-]+", path)):
        keys += _id_offers(id_value(token), ANY)
    return keys
