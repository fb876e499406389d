"""Whether an amount follows by arithmetic from amounts that were given.

Enough prices add up to anything. So the simplest calculations are tried first, and the search ends
where a wrong amount would often be found too.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from itertools import combinations, permutations, product
from typing import NamedTuple

_CENT, _REACH = Decimal("0.01"), 200
_FEW, _BY_CHANCE = 4, Decimal("0.08")
"""How many results may lie near an amount: a few, or this share of all the amounts there."""

_PIECE = re.compile(r"(\d{1,15}(?:,\d{3})*(?:\.\d{1,6})?)( ?%)?|[-+*/()]")
_SIGNS = {"×": "*", "÷": "/", "−": "-", "–": "-", "x": "*", "plus": "+", "minus": "-", "times": "*"}
_SIGN = re.compile(r"[×÷−–]|(?<![A-Za-z])(?:x|plus|minus|times)(?![A-Za-z])")
_ASIDE = re.compile(r"\*\*|\([^()\d]*\)|/(?=[A-Za-z])|(?<=[A-Za-z\d])-(?=[A-Za-z])|^\W*[-*] ")
_BEFORE_EQUALS = re.compile(r"([^=:\n]+)=[^\w\n]{0,6}\Z")
_AFTER = re.compile(r"[ *]*(?:\(([^()\n]+)\)|=([^=\n]+))")
_PRICE, _COUNT = 1, 0
"""A value's dimension: how many prices are multiplied in it."""


class Operands(NamedTuple):
    prices: Sequence[Decimal]
    counts: Sequence[Decimal]
    percents: Sequence[Decimal]


def follows(amount: Decimal, operands: Operands, signs: Sequence[int]) -> bool:
    """Whether a simple calculation gives the amount, and would not give a wrong one as easily.

    `signs` has 1 if prices may be added, and -1 if they may be subtracted.
    """
    step = Decimal(1) if amount == int(amount) else _CENT
    near: set[Decimal] = set()
    for results in _calculations(operands, signs):
        close = (result for result in results if abs(result - amount) <= amount / 2)
        rounded = (result.quantize(_CENT, ROUND_HALF_UP) for result in close)
        near.update(value for value in rounded if value % step == 0)
        if len(near) > max(_FEW, int(_BY_CHANCE * amount / step)):
            return False
        if amount in near:
            return True
    return False


def _calculations(operands: Operands, signs: Sequence[int]) -> Iterator[Iterable[Decimal]]:
    """The results of each kind of calculation, the simplest first."""
    prices, counts, percents = operands
    totals = [sum(prices[:n], Decimal(0)) for n in range(2, len(prices) + 1) if 1 in signs]
    pairs = list(permutations(prices, 2))
    sums = [a + sign * b for (a, b), sign in product(pairs, signs)]
    yield totals
    yield sums
    yield (price * count for price, count in product(prices, counts))
    shares = [(p, p * percent / 100) for p, percent in product([*prices, *totals[-1:]], percents)]
    yield (result for price, share in shares for result in (share, price + share, price - share))
    yield (price / count for price, count in product([*prices, *totals[-1:]], counts))
    yield (total * count for total, count in product(totals + sums, counts))
    yield (a + sign * b * count for (a, b), count, sign in product(pairs, counts, signs))
    yield (a + b + c for a, b, c in combinations(prices, 3) if 1 in signs)
    yield (a * one + b * other for (a, b), (one, other) in product(pairs, combinations(counts, 2)))


def shown_working(text: str, start: int, end: int) -> ast.expr | None:
    """The calculation that is written beside an amount, as in "$45 ($40 + $5)"."""
    before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
    written = [found[1]] if (found := _BEFORE_EQUALS.search(before)) else []
    written += [found[1] or found[2]] if (found := _AFTER.match(after)) else []
    for calculation in written:
        signed = _SIGN.sub(lambda sign: _SIGNS[sign[0]], _ASIDE.sub(" ", calculation))
        pieces = (f"percent({p[1]})" if p[2] else p[0] for p in _PIECE.finditer(signed))
        with suppress(ArithmeticError, SyntaxError, ValueError):
            tree = ast.parse(" ".join(pieces).replace(",", ""), mode="eval").body
            _evaluated(tree, Operands((), (), ()))  # Raises if it is no arithmetic.
            if isinstance(tree, ast.BinOp):
                return tree
    return None


def numbers_in(working: ast.expr) -> list[Decimal]:
    return [Decimal(str(n.value)) for n in ast.walk(working) if isinstance(n, ast.Constant)]


def works_out(working: ast.expr, amount: Decimal, operands: Operands, *, is_price: bool) -> bool:
    """Whether a calculation gives the amount, with each of its numbers in the role that it has.

    So only a price can be added to a price, and a price times a price is no price.
    """
    result, dimensions = _evaluated(working, operands)
    fits = _PRICE in dimensions if is_price else bool(dimensions)
    return fits and abs(abs(result) - amount) < _CENT


def _evaluated(node: ast.expr, given: Operands, factor: bool = False) -> tuple[Decimal, set[int]]:
    """The value, and each dimension that it may have. With an invented number, it has none."""
    match node:
        case ast.Constant(value):
            number = Decimal(str(value))
            is_count = number in given.counts or (factor and number == 1)
            roles = {_PRICE: number in given.prices, _COUNT: is_count}
            return number, {dimension for dimension, fits in roles.items() if fits}
        case ast.Call(ast.Name(), [ast.Constant(value)]):
            number = Decimal(str(value))
            return number / 100, {_COUNT} if number in given.percents else set()
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            # "$100 + 10%" adds a tenth of the $100.
            grows = isinstance(right, ast.Call) and not isinstance(left, ast.Call)
            (a, ours), (b, theirs) = _evaluated(left, given, grows), _evaluated(right, given)
            b = -b if isinstance(sign, ast.Sub) else b
            return (a + a * b, ours if theirs else set()) if grows else (a + b, ours & theirs)
        case ast.BinOp(left, ast.Mult() | ast.Div() as sign, right):
            (a, ours), (b, theirs) = (_evaluated(side, given, True) for side in (left, right))
            power = -1 if isinstance(sign, ast.Div) else 1
            return a * b**power, {one + power * other for one, other in product(ours, theirs)}
    raise ValueError("it is no calculation")
