"""The prices of a reply that follow from its input: totals, differences, products and shares."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

from backslide.grounding.stated import Stated
from backslide.text.content import content
from backslide.text.figures import Figure, Kind, Known, Money, scan
from backslide.text.figures.arithmetic import (
    MOST_OPERANDS,
    Operands,
    Price,
    derivation,
    shown_working,
)
from backslide.text.figures.units import DURATIONS

_REACH, _PASSES = 200, 3
_MOST_COUNTS, _SMALL_COUNT, _SHORT_LIST = 6, 31, 6
_LARGEST, _TINY = 10**12, Decimal("0.01")
_MOST_STATED = 50

_TOTAL = re.compile(r"\b(?:total\w*|altogether|in all|comes? to|combined|sum)\b", re.I)
_REMAINDER = re.compile(r"\b(?:left|remain\w*|difference|sav(?:e|es|ings?)|cheaper)\b", re.I)
_DEDUCTION = re.compile(
    r"\b(?:discount|coupon|voucher|credit(?! card)|off\b|minus|less\b|refund|deduct|deposit|paid"
    r"|gift card|certificate|additional|extra|upgrad|due\b)",
    re.I,
)
_NO_ITEM = re.compile(
    r"\b(?:over|above|under|up to|at least|minimum|maximum|limit|budget|balance|or|instead|was"
    r"|original|previous|current|old|gift card|certificate|paid|free)\b",
    re.I,
)
"""Marks a price that a total has no need to include."""
_CLAUSE_END = re.compile(r"[.,;!?](?!\d)|\n|\band\b|\",")
_NAME = re.compile(r"\b(?!cost|price|total|each|the\b|for\b|are\b|you|per\b)([a-z]{3,4})[a-z]*")
_PRICE_KEY = re.compile(r"price|amount|cost|fee|total|balance|fare|rate", re.I)
_COUNT_KEY = re.compile(r"quantity|qty|count|nights|seats|bag", re.I)
_BY_THE_YEAR = re.compile(r"\b(?:year|annual)", re.I)


class Totals:
    """`asked` is what the user wrote, and `known` all that the model was given."""

    def __init__(self, text: str, asked: str, known: Known) -> None:
        self._text, self._asked, self._known = text, asked, known
        self._shown: dict[tuple[int, int], Decimal] = {}
        """The reply's prices that are supported, by their span."""
        self._spent: set[Decimal] = set()
        """Those that have gone into another."""

    def derived(self, supported: Sequence[Stated], doubted: Sequence[Stated]) -> list[Stated]:
        """Those of the `doubted` that follow. One that does can support another."""
        prices = (found for found in supported if found.figure.kind is Kind.MONEY)
        self._shown = {found.span: _amount(found.figure) for found in prices}
        waiting = [
            found
            for found in doubted
            if found.figure.kind in (Kind.MONEY, Kind.NUMBER) and _amount(found.figure) < _LARGEST
        ]
        derived: list[Stated] = []
        for _ in range(_PASSES):
            count = len(derived)
            for found in waiting:
                if found.span not in self._shown and self._follows(found):
                    self._shown[found.span] = _amount(found.figure)
                    derived.append(found)
            if len(derived) == count:
                break
        return derived

    def _follows(self, found: Stated) -> bool:
        (start, end), amount = found.span, _amount(found.figure)
        money = found.figure.value
        if isinstance(money, Money) and money.currency and self._currencies:
            is_shared_sign = bool(found.figure.unit)
            if money.currency not in self._currencies and not is_shared_sign:
                return False
        before, after = self._text[max(start - _REACH, 0) : start], self._text[end : end + _REACH]
        if (worked := shown_working(amount, before, after, self._is_operand)) is not None:
            return worked
        if amount in self._shown.values():
            return True
        if not isinstance(money, Money):
            return False
        for operands in self._operands(found):
            if used := derivation(amount, operands):
                self._spent.update(price.amount for price in used)
                return True
        return False

    def _is_operand(self, number: Decimal) -> bool:
        """A small whole number may be something that the model counted."""
        priced = re.search(rf"[$€£¥₹]{number}(?!\d)", self._text)
        counted = number == int(number) and number <= _SMALL_COUNT and not priced
        given = Figure(Kind.NUMBER, number, 0, 0) in self._known
        return counted or given or number in self._shown.values()

    def _operands(self, found: Stated) -> Iterator[Operands]:
        """What the reply shows comes first, and then what the input holds."""
        label = _clause(self._text, *found.span)
        is_remainder = bool(_REMAINDER.search(label))
        is_total = bool(_TOTAL.search(label)) and not is_remainder
        shown = self._shown_near(found.span[0], is_total=is_total)
        stated = [(p, around) for p, around in self._stated if p not in {s.amount for s in shown}]
        needed = self._needed(stated) if is_total and not shown else set()
        pools = [shown, shown + [Price(amount, amount in needed) for amount, _ in stated]]
        pools += [shown + [Price(amount) for amount in sums] for sums in self._in_fields]
        counts, percents = self._counts_and_percents
        for prices in pools:
            yield Operands(
                prices, counts, percents, not is_remainder, self._deducts or not is_total
            )

    def _shown_near(self, at: int, *, is_total: bool) -> list[Price]:
        """Nearest first, those before it ahead. A total needs each item of its own paragraph."""
        earlier = sorted((span for span in self._shown if span[0] < at), reverse=True)
        later = sorted(span for span in self._shown if span[0] > at)
        opening = max(self._text.rfind("\n\n", 0, earlier[0][0]), 0) if earlier else at
        adjoins = bool(earlier) and self._text.count("\n\n", earlier[0][1], at) <= 1
        prices = []
        for span in (earlier + later)[:MOST_OPERANDS]:
            amount, clause = self._shown[span], _clause(self._text, *span)
            is_item = adjoins and opening <= span[0] < at and amount not in self._spent
            is_item = is_item and not (_NO_ITEM.search(clause) or _TOTAL.search(clause))
            prices.append(Price(amount, is_total and is_item))
        return prices

    def _needed(self, stated: Sequence[tuple[Decimal, str]]) -> set[Decimal]:
        """Of a short list, a total needs the items that are named, or else all of them."""
        items = {
            amount: set(_NAME.findall(clause.lower()))
            for amount, clause in stated
            if len(stated) <= _SHORT_LIST and not _NO_ITEM.search(clause)
        }
        uses = Counter(name for names in items.values() for name in names)
        said = {n for n in _NAME.findall(f"{self._asked} {self._text}".lower()) if uses[n] == 1}
        return {amount for amount, names in items.items() if names & said} or set(items)

    @cached_property
    def _deducts(self) -> bool:
        """Whether anything is said to come off a total."""
        return any(map(_DEDUCTION.search, [self._text, *(clause for _, clause in self._stated)]))

    @cached_property
    def _currencies(self) -> set[str]:
        values = (figure.value for _, figure in self._known.figures)
        return {value.currency for value in values if isinstance(value, Money) and value.currency}

    @cached_property
    def _stated(self) -> list[tuple[Decimal, str]]:
        """The input's prices, each with its clause."""
        found = {
            (_amount(figure), _clause(text, figure.start, figure.end)): None
            for text, figure in self._known.figures
            if figure.kind is Kind.MONEY and _amount(figure) < _LARGEST
        }
        return list(found)[:_MOST_STATED]

    @cached_property
    def _fields(self) -> list[dict[str, list[Decimal]]]:
        """The numbers of each JSON source, by their key. A list's length is one."""
        sources = []
        for text in self._known.texts:
            fields: dict[str, list[Decimal]] = defaultdict(list)
            for key, number in _numbers(content(text).value, ""):
                fields[key].append(number)
            sources += [fields] if fields else []
        return sources

    @cached_property
    def _in_fields(self) -> list[list[Decimal]]:
        """Each short list of prices in JSON, and then the sum of each."""
        lists = [
            numbers
            for fields in self._fields
            for key, numbers in fields.items()
            if _PRICE_KEY.search(key) and len(numbers) <= _SHORT_LIST
        ]
        sums = dict.fromkeys(sum(numbers, Decimal(0)) for numbers in lists)
        return [*(numbers for numbers in lists[:_SHORT_LIST] if len(numbers) > 1), list(sums)]

    @cached_property
    def _counts_and_percents(self) -> tuple[list[Decimal], list[Decimal]]:
        said = [figure for text in (self._asked, self._text) for figure in scan(text, spelled=True)]
        given = [figure for _, figure in self._known.figures]
        numbers = [f for f in said if f.kind is Kind.NUMBER]
        others = [f for f in given if f.kind is Kind.NUMBER and f.unit not in DURATIONS]
        numbers += others if len(others) <= _MOST_COUNTS else []
        counts = [_amount(figure) for figure in numbers if figure.unit != "percent"]
        for key, values in (item for fields in self._fields for item in fields.items()):
            counts += values if _COUNT_KEY.search(key) else []
        periods = " ".join([self._asked, self._text, *(clause for _, clause in self._stated)])
        if _BY_THE_YEAR.search(periods) and "month" in periods:
            counts.append(Decimal(12))
        percents = (_amount(figure) for figure in given if figure.unit == "percent")
        usable = dict.fromkeys(count for count in counts if _TINY <= count < 10**6 and count != 1)
        shares = dict.fromkeys(percent for percent in percents if percent <= 100)
        return list(usable)[:_MOST_COUNTS], list(shares)[:_MOST_COUNTS]


def _amount(figure: Figure) -> Decimal:
    value = figure.value.amount if isinstance(figure.value, Money) else figure.value
    return abs(value) if isinstance(value, Decimal) else Decimal(0)


def _clause(text: str, start: int, end: int) -> str:
    before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
    return f"{_CLAUSE_END.split(before)[-1]} {_CLAUSE_END.split(after)[0]}".replace("_", " ")


def _numbers(value: Any, key: str) -> Iterator[tuple[str, Decimal]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _numbers(inner, name)
    elif isinstance(value, list):
        yield "count", Decimal(len(value))
        for inner in value:
            yield from _numbers(inner, key)
    elif type(value) in (int, float) and abs(value) < _LARGEST:
        yield key, abs(Decimal(str(value)))
