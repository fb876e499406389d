"""Whether an amount follows by arithmetic from amounts that were given.

Enough prices add up to anything. So the simplest sums are tried first, and the search ends where a
wrong amount would often be found too.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from itertools import combinations, permutations, product
from typing import NamedTuple

_CENT = Decimal("0.01")
_FEW, _BY_CHANCE = 4, Decimal("0.08")
"""How many results may lie near an amount: a few, or this share of all the amounts there."""
MOST_OPERANDS = 12

_NUMBER = r"\d{1,15}(?:,\d{3})*(?:\.\d{1,6})?"
_PIECE = re.compile(rf"(?P<number>{_NUMBER})(?P<percent> ?%)?|[-+*/()]")
_SIGNS = {"×": "*", "÷": "/", "−": "-", "–": "-", "x": "*", "plus": "+", "minus": "-", "times": "*"}
_SIGNS |= {"cdot": "*", "div": "/"}
_SIGN = re.compile(r"[×÷−–]|(?<![A-Za-z])(?:x|plus|minus|times|cdot|div)(?![A-Za-z])")
_ASIDE = re.compile(r"\*\*|\([^()\d]*\)|/(?=[A-Za-z])|(?<=[A-Za-z\d])-(?=[A-Za-z])|^\W*[-*] ")
_BEFORE_EQUALS = re.compile(r"([^=:\n]+)=[^\w\n]{0,6}\Z")
_IN_BRACKETS = re.compile(r"[ *]*(?:\(([^()\n]+)\)|=([^=\n]+))")


class Price(NamedTuple):
    amount: Decimal
    needed: bool = False
    """A total that leaves it out is wrong."""


@dataclass(frozen=True, slots=True)
class Operands:
    prices: Sequence[Price]
    counts: Collection[Decimal]
    percents: Collection[Decimal]
    adds: bool = True
    subtracts: bool = True


Result = tuple[Decimal, tuple[Price, ...]]
"""An amount, and the prices that went into it."""


def derivation(amount: Decimal, operands: Operands) -> tuple[Price, ...] | None:
    """The prices from which an amount follows, if it does."""
    needed = {price for price in operands.prices if price.needed}
    step = Decimal(1) if amount == int(amount) else _CENT
    near: set[Decimal] = set()
    for family in _families(operands):
        found = None
        for exact, used in (result for result in family if abs(result[0] - amount) <= amount / 2):
            value = exact.quantize(_CENT, ROUND_HALF_UP)
            if value % step == 0 and needed.issubset(used):
                near.add(value)
                found = found or (used if value == amount else None)
        if len(near) > max(_FEW, int(_BY_CHANCE * amount / step)):
            return None
        if found:
            return found
    return None


def _families(operands: Operands) -> Iterator[Iterable[Result]]:
    """Kinds of calculation, the simplest first."""
    prices, counts = operands.prices[:MOST_OPERANDS], operands.counts
    singles = [(price.amount, (price,)) for price in prices]
    runs = [_sum(prices[:n]) for n in range(2, len(prices) + 1) if operands.adds]
    yield runs
    sums = [_sum(two) for two in combinations(prices, 2) if operands.adds]
    pairs = list(permutations(prices, 2))
    differences = [(a.amount - b.amount, (a, b)) for a, b in pairs if operands.subtracts]
    yield sums + differences
    yield ((value * count, used) for (value, used), count in product(singles, counts))
    for (value, used), percent in product(singles + runs[-1:], operands.percents):
        share = value * percent / 100
        yield [(share, used), (value + share, used), (value - share, used)]
    yield ((value / count, used) for (value, used), count in product(singles + runs[-1:], counts))
    yield ((value * n, used) for (value, used), n in product(runs + sums + differences, counts))
    signs = [sign for sign, used in ((1, operands.adds), (-1, operands.subtracts)) if used]
    yield (
        (a.amount + sign * b.amount * count, (a, b))
        for (a, b), count, sign in product(pairs, counts, signs)
    )
    yield (_sum(three) for three in combinations(prices, 3) if operands.adds)
    yield (
        (abs(a.amount + b.amount - c.amount), (a, b, c))
        for a, b, c in permutations(prices, 3)
        if operands.subtracts
    )
    yield (
        (a.amount * one + b.amount * other, (a, b))
        for (a, b), (one, other) in product(pairs, combinations(counts, 2))
        if operands.adds
    )


def _sum(prices: Sequence[Price]) -> Result:
    return sum((price.amount for price in prices), Decimal(0)), tuple(prices)


def shown_working(
    amount: Decimal, before: str, after: str, is_given: Callable[[Decimal], bool]
) -> bool | None:
    """Whether the calculation that is written beside an amount gives it. None if there is none."""
    written = [found[1]] if (found := _BEFORE_EQUALS.search(before)) else []
    if found := _IN_BRACKETS.match(after):
        written.append(found[1] or found[2])
    for calculation in written:
        text = _SIGN.sub(lambda sign: _SIGNS[sign[0]], _ASIDE.sub(" ", calculation))
        pieces = list(_PIECE.finditer(text))
        numbers = [Decimal(piece["number"].replace(",", "")) for piece in pieces if piece["number"]]
        with suppress(ArithmeticError, IndexError, ValueError):
            if len(numbers) > 1:
                value = abs(_evaluated(pieces))
                return abs(value - amount) < _CENT and all(map(is_given, numbers))
    return None


def _evaluated(pieces: Sequence[re.Match[str]]) -> Decimal:
    """Raises IndexError or ValueError where the pieces are no calculation."""
    rest = list(reversed(pieces))

    def takes(*signs: str) -> str:
        return rest.pop()[0] if rest and rest[-1][0] in signs else ""

    def factor() -> Decimal:
        if takes("("):
            value = total()
            takes(")")
            return value
        if not (piece := rest.pop())["number"]:
            raise ValueError("two signs in a row")
        return Decimal(piece["number"].replace(",", "")) / (100 if piece["percent"] else 1)

    def term() -> Decimal:
        value = factor()
        while sign := takes("*", "/"):
            value = value * factor() if sign == "*" else value / factor()
        return value

    def total() -> Decimal:
        value = term()
        while sign := takes("+", "-"):
            # "$100 + 10%" adds a tenth of the $100.
            other = value * term() if rest[-1]["percent"] and len(rest) == 1 else term()
            value = value + other if sign == "+" else value - other
        return value

    value = total()
    if rest:
        raise ValueError("two numbers in a row")
    return value
