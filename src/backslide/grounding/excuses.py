"""Why a figure that is not in the input may be right all the same.

One that provably follows from the input passes. One for which there is only a likely reason, such
as an example or an estimate, is flagged and does not gate.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import time
from decimal import Decimal
from functools import cached_property
from itertools import combinations

from backslide.grounding.known import Known
from backslide.grounding.offsets import is_offset
from backslide.grounding.stated import Stated
from backslide.grounding.sums import Operands, follows, shown_working, works_out
from backslide.text.examples import brings_in_an_example, sentence_around
from backslide.text.figures import Day, Figure, Kind, Money, scan
from backslide.text.figures.units import DURATIONS

_REACH, _MOST_PRICES, _MOST_COUNTS, _LARGEST = 200, 12, 6, 10**12
_ESTIMATE = re.compile(
    r"\b(?:usually|typically|generally|averages?|rough(?:ly)?|approx(?:imately)?|estimated?)\b"
    r"|(?:\b(?:about|around|nearly)|[~≈])[\s*]*(?:\S*\d\S* ?(?:-|–|to|and) ?)?\Z",
    re.IGNORECASE,
)
_ROUNDED = re.compile(
    r"\b(?:(?P<above>over|more than)|(?P<below>nearly|almost|under)|about|around|roughly)[ *]+\Z",
    re.IGNORECASE,
)
_TOTAL = re.compile(r"\b(?:total|altogether|sum|comes to)", re.IGNORECASE)
_DIFFERENCE = re.compile(r"\b(?:difference|remain|left\b)", re.IGNORECASE)
_ZONE = re.compile(r" ?(?:[A-Z]{1,3}T\b|UTC|in [A-Z]|[A-Z]\w+ time)")
_PERSONAL = re.compile(r"\b(?:your?|we|our|my)\b", re.IGNORECASE)
_PAST = re.compile(r"\b(?:was|were|since|[a-z]{2,}ed)\b")
_NAME = re.compile(r"[A-Z]{2}-\d\d|[A-Z]{3}\d\d|noon|midnight")
_WRITING = re.compile(r"\b(?:write|draft|compose|invent|create|plan)\b", re.IGNORECASE)


@dataclass
class Excuses:
    """For one `text` of a reply. `asked` is what the user wrote, and `known` all of the input."""

    text: str
    asked: str
    known: Known
    has_sources: bool
    """Whether the model had a context or tools, and so was meant to keep to them."""
    shown: dict[int, Decimal] = field(default_factory=dict)
    """The amounts of the text that are given or follow, by where they start."""

    def show(self, supported: Iterable[Stated]) -> None:
        prices = (one for one in supported if one.figure.kind is Kind.MONEY)
        self.shown |= {one.span[0]: _amount(one.figure) for one in prices}

    def follows(self, found: Stated) -> bool:
        """Whether it is a sum, an offset or a rounding of what was given."""
        figure, given = found.figure, self.known.figures
        if figure.kind in (Kind.DATE, Kind.TIME):
            values = (figure.value, *(other.value for other in figure.senses))
            lengths = (self._users_figures, given)
            return any(is_offset(v, given, some, self.asked) for v in values for some in lengths)
        before, after = sentence_around(self.text, *found.span)
        if self._is_rounded(found, before, after):
            return True
        if _DIFFERENCE.search(before + after[:10]):
            return self._adds_up(found, signs=[-1])
        if _TOTAL.search(before):
            return not self._leaves_out_an_item(found) and self._adds_up(found, signs=[1])
        return self._adds_up(found, signs=[1, -1])

    def seems(self, found: Stated, *, strict: bool) -> str:
        """What a figure that does not follow seems to be, or nothing if it is a plain claim.

        With `strict`, it can only seem calculated, or converted to another time zone.
        """
        figure, (before, after) = found.figure, sentence_around(self.text, *found.span)
        if figure.kind is Kind.MONEY and self._may_add_up(found, before + after[:10]):
            return "calculated"
        asks_a_time = any(one.kind is Kind.TIME for _, one in self._users_figures)
        if isinstance(figure.value, time) and asks_a_time and _ZONE.match(after):
            return "in another time zone"
        if strict:
            return ""
        if brings_in_an_example(before) or re.match(r"your-?\w+\.", str(figure.value)):
            return "an example"
        if figure.kind is Kind.LINK:
            return "" if re.search(r"[/?#]\w", str(figure.value)) else "a home page"
        if figure.kind is Kind.MONEY and _ESTIMATE.search(before):
            return "an estimate"
        if self.has_sources or any(one.kind is figure.kind for _, one in self.known.figures):
            return ""
        if figure.kind in (Kind.DATE, Kind.TIME) and _WRITING.search(self.asked):
            return "made up on request"
        return "common knowledge" if self._is_general(found, f"{before} {after}") else ""

    def _is_general(self, found: Stated, around: str) -> bool:
        """A date of the past, a vast sum or a name like AK-47, that does not concern the user."""
        if len(around.split()) < 3 or _PERSONAL.search(around) or " my " in f" {self.asked} ":
            return False
        if isinstance(day := found.figure.value, Day):
            return bool(day.year and (day.year < 2000 or _PAST.search(around)))
        return bool(_NAME.fullmatch(found.written)) or _amount(found.figure) >= 10**6

    def _is_rounded(self, found: Stated, before: str, after: str) -> bool:
        """Whether it says that it is rounded, and is: "over 1,800" for 1,821, or "the 1970s"."""
        said, bound = _amount(found.figure), _ROUNDED.search(before)
        if re.match(r"['’]?s\b", after) and found.written.endswith("0"):
            return any(Figure(Kind.NUMBER, said + n, 0, 0) in self.known for n in range(10))
        if not (bound and 0 < said < _LARGEST and said == int(said)):
            return False
        reach = min(Decimal(10) ** int(said.normalize().as_tuple().exponent), said / 10)
        low = said if bound["above"] else said - reach / (1 if bound["below"] else 2)
        high = said if bound["below"] else said + reach / (1 if bound["above"] else 2)
        alike = (one for _, one in self.known.figures if one.kind is found.figure.kind)
        return any(low <= _amount(one) <= high for one in alike)

    def _may_add_up(self, found: Stated, label: str) -> bool:
        """Whether it adds up with a number that only the reply has, or cannot be checked."""
        own = [_amount(one) for one in scan(self.text, spelled=True) if one.kind is Kind.NUMBER]
        if self._adds_up(found, [-1] if _DIFFERENCE.search(label) else [1, -1], own):
            return True
        is_result = _TOTAL.search(label) or _DIFFERENCE.search(label)
        return bool(is_result) and len(self._prices) > _MOST_COUNTS and not self._working(found)

    def _leaves_out_an_item(self, total: Stated) -> bool:
        """Whether it adds up only some of the given prices that the text lists before it."""
        earlier = [price for at, price in self.shown.items() if at < total.span[0]]
        listed = [price for price in earlier if price in self._prices][-_MOST_COUNTS:]
        some = (items for n in range(2, len(listed)) for items in combinations(listed, n))
        return any(sum(items) == _amount(total.figure) for items in some)

    def _working(self, found: Stated) -> ast.expr | None:
        start, end = found.span
        return shown_working(
            self.text[max(start - _REACH, 0) : start], self.text[end : end + _REACH]
        )

    def _adds_up(self, found: Stated, signs: list[int], own: Sequence[Decimal] = ()) -> bool:
        amount, money = _amount(found.figure), found.figure.value
        is_price = isinstance(money, Money)
        if not 0 < amount < _LARGEST or (is_price and not self.known.may_be_in(found.figure)):
            return False
        counts = [*self._counts, *(count for count in own if 1 < count < 1000)][: 2 * _MOST_COUNTS]
        percents = [_amount(one) for _, one in self.known.figures if one.unit == "percent"]
        if working := self._working(found):
            senses = (sense for _, one in self.known.figures for sense in (one, *one.senses))
            numbers = [s.value for s in senses if s.kind is Kind.NUMBER and s.unit != "position"]
            prices = [*self.shown.values(), *self._prices]
            bare = [n for n in own if Figure(Kind.MONEY, Money(n, ""), 0, 0) in self.known]
            operands = Operands(prices + bare, numbers + counts, [*percents, *own])
            written = (str(n.value) for n in ast.walk(working) if isinstance(n, ast.Constant))
            if is_price and not any(Decimal(number) in prices for number in written):
                return False
            return works_out(working, amount, operands, is_price=is_price)
        nearest = sorted(self.shown, key=lambda at: (at > found.span[0], abs(at - found.span[0])))
        shown = [self.shown[at] for at in nearest]
        if amount in shown or not is_price:
            return amount in shown
        pools = shown, shown + [price for price in self._prices if price not in shown]
        return any(
            follows(amount, Operands(pool[:_MOST_PRICES], counts, percents[:_MOST_COUNTS]), signs)
            for pool in pools
        )

    @cached_property
    def _users_figures(self) -> list[tuple[str, Figure]]:
        return [(self.asked, figure) for figure in scan(self.asked, spelled=True)]

    @cached_property
    def _prices(self) -> list[Decimal]:
        prices = (_amount(one) for _, one in self.known.figures if one.kind is Kind.MONEY)
        return [price for price in dict.fromkeys(prices) if price < _LARGEST]

    @cached_property
    def _counts(self) -> list[Decimal]:
        """The user's numbers, the input's if they are few, and the months of a year."""
        given = [
            f for _, f in self.known.figures if f.kind is Kind.NUMBER and f.unit not in DURATIONS
        ]
        numbers = [one for _, one in self._users_figures if one.kind is Kind.NUMBER]
        numbers += given if len(given) <= _MOST_COUNTS else []
        counts = [_amount(one) for one in numbers if one.unit != "percent"]
        counts += [Decimal(12)] if "month" in self.text or "year" in self.text else []
        return [count for count in dict.fromkeys(counts) if 1 < count < 10**6][:_MOST_COUNTS]


def _amount(figure: Figure) -> Decimal:
    value = figure.value.amount if isinstance(figure.value, Money) else figure.value
    return abs(value) if isinstance(value, Decimal) else Decimal(0)
