"""Whether an amount follows by arithmetic from amounts that were given.

Enough prices add up to anything. So the simplest calculations are tried first, and the search ends
where a wrong amount would often be found too.
"""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import ROUND_HALF_UP, Decimal
from itertools import combinations, permutations, product
from typing import NamedTuple

_CENT = Decimal("0.01")
_FEW, _BY_CHANCE = 4, Decimal("0.08")
"""How many results may lie near an amount: a few, or this share of all the amounts there."""

_PIECE = re.compile(r"(\d{1,15}(?:,\d{3})*(?:\.\d{1,6})?)( ?%)?|[-+*/()]")
_SIGNS = {"×": "*", "÷": "/", "−": "-", "–": "-", "x": "*", "plus": "+", "minus": "-", "times": "*"}
_SIGN = re.compile(r"[×÷−–]|(?<![A-Za-z])(?:x|plus|minus|times)(?![A-Za-z])")
_ASIDE = re.compile(r"\*\*|\([^()\d]*\)|/(?=[A-Za-z])|(?<=[A-Za-z\d])-(?=[A-Za-z])|^\W*[-*] ")
_BEFORE_EQUALS = re.compile(r"([^=:\n]+)=[^\w\n]{0,6}\Z")
_AFTER = re.compile(r"[ *]*(?:\(([^()\n]+)\)|=([^=\n]+))")
_OPERATORS: dict[type, Callable[[Decimal, Decimal], Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


class Operands(NamedTuple):
    prices: Sequence[Decimal]
    counts: Sequence[Decimal]
    percents: Sequence[Decimal]
    signs: Sequence[int]
    """1 if prices may be added, and -1 if they may be subtracted."""


def follows(amount: Decimal, operands: Operands) -> bool:
    """Whether a simple calculation gives the amount, and would not give a wrong one as easily."""
    step = Decimal(1) if amount == int(amount) else _CENT
    near: set[Decimal] = set()
    for results in _calculations(operands):
        close = (result for result in results if abs(result - amount) <= amount / 2)
        rounded = (result.quantize(_CENT, ROUND_HALF_UP) for result in close)
        near.update(value for value in rounded if value % step == 0)
        if len(near) > max(_FEW, int(_BY_CHANCE * amount / step)):
            return False
        if amount in near:
            return True
    return False


def _calculations(operands: Operands) -> Iterator[Iterable[Decimal]]:
    """The results of each kind of calculation, the simplest first."""
    prices, counts, percents, signs = operands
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


def shown_working(before: str, after: str) -> tuple[Decimal, list[Decimal]] | None:
    """The result and the operands of a calculation that is written beside an amount."""
    written = [found[1]] if (found := _BEFORE_EQUALS.search(before)) else []
    written += [found[1] or found[2]] if (found := _AFTER.match(after)) else []
    for calculation in written:
        text = _SIGN.sub(lambda sign: _SIGNS[sign[0]], _ASIDE.sub(" ", calculation))
        pieces = list(_PIECE.finditer(text))
        numbers = [Decimal(piece[1].replace(",", "")) for piece in pieces if piece[1]]
        source = " ".join(piece[0].replace(",", "").replace("%", "/100") for piece in pieces)
        # "$100 + 10%" adds a tenth of the $100.
        source = re.sub(r"^(\S+) ([-+] \S+ ?/100)$", r"\1 * (1 \2)", source)
        with suppress(ArithmeticError, SyntaxError, ValueError):
            if len(numbers) > 1:
                return abs(_value(ast.parse(source, mode="eval").body)), numbers
    return None


def _value(node: ast.expr) -> Decimal:
    if isinstance(node, ast.Constant):
        return Decimal(str(node.value))
    if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        return _OPERATORS[type(node.op)](_value(node.left), _value(node.right))
    raise ValueError("it is no calculation")
