"""Why a figure that is not in the input may be right all the same.

One that provably follows from the input passes. One for which there is only a likely reason, such
as an example or an estimate, is flagged and does not gate.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from itertools import combinations

from backslide.grounding.known import Known
from backslide.grounding.offsets import is_offset
from backslide.grounding.stated import Stated
from backslide.grounding.sums import Operands, follows, numbers_in, shown_working, works_out
from backslide.text.examples import brings_in_an_example, sentence_around
from backslide.text.figures import Day, Figure, Kind, scan
from backslide.text.figures.scan import POSITION
from backslide.text.figures.units import DURATIONS

_MOST_PRICES, _MOST_COUNTS, _LARGEST = 12, 6, 10**12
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
    """The prices of the text that are given or follow, by where they start."""

    def show(self, *sound: Stated) -> None:
        self.shown |= {s.span[0]: s.figure.amount for s in sound if s.figure.kind is Kind.MONEY}

    def follows(self, found: Stated) -> bool:
        """Whether it is a sum, an offset or a rounding of what was given."""
        figure, given = found.figure, self.known.figures
        if figure.kind in (Kind.DATE, Kind.TIME):
            lengths = (Known(self.asked).figures, given)
            values = (sense.value for sense in figure.senses)
            return any(is_offset(v, given, some, self.asked) for v in values for some in lengths)
        before, after = sentence_around(self.text, *found.span)
        if self._is_rounded(found, before, after):
            return True
        if _DIFFERENCE.search(before + after[:10]):
            return self._adds_up(found, [-1])
        if _TOTAL.search(before):
            return not self._leaves_out_an_item(found) and self._adds_up(found, [1])
        return self._adds_up(found, [1, -1])

    def seems(self, found: Stated, *, strict: bool) -> str:
        """What a figure that does not follow seems to be, or nothing if it is a plain claim.

        With `strict`, it can only seem calculated, or converted to another time zone.
        """
        figure, (before, after) = found.figure, sentence_around(self.text, *found.span)
        if figure.kind is Kind.MONEY and self._may_add_up(found, before + after[:10]):
            return "calculated"
        if figure.kind is Kind.TIME and _ZONE.match(after) and Known(self.asked).of_kind(Kind.TIME):
            return "in another time zone"
        if strict:
            return ""
        if brings_in_an_example(before) or re.match(r"your-?\w+\.", str(figure.value)):
            return "an example"
        if figure.kind is Kind.LINK:
            return "" if re.search(r"[/?#]\w", str(figure.value)) else "a home page"
        if figure.kind is Kind.MONEY and _ESTIMATE.search(before):
            return "an estimate"
        if self.has_sources or self.known.of_kind(figure.kind):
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
        return bool(_NAME.fullmatch(found.written)) or found.figure.amount >= 10**6

    def _is_rounded(self, found: Stated, before: str, after: str) -> bool:
        """Whether it says that it is rounded, and is: "over 1,800" for 1,821, or "the 1970s"."""
        said, bound = found.figure.amount, _ROUNDED.search(before)
        if re.match(r"['’]?s\b", after) and found.written.endswith("0"):
            return any(Figure(Kind.NUMBER, said + n, 0, 0) in self.known for n in range(10))
        if not (bound and 0 < said < _LARGEST and said == int(said)):
            return False
        reach = min(Decimal(10) ** int(said.normalize().as_tuple().exponent), said / 10)
        low = said if bound["above"] else said - reach / (1 if bound["below"] else 2)
        high = said if bound["below"] else said + reach / (1 if bound["above"] else 2)
        return any(low <= one.amount <= high for one in self.known.of_kind(found.figure.kind))

    def _may_add_up(self, found: Stated, label: str) -> bool:
        """Whether it adds up with a number that only the reply has, or cannot be checked."""
        if self._adds_up(found, [-1] if _DIFFERENCE.search(label) else [1, -1], self._own_numbers):
            return True
        is_result = _TOTAL.search(label) or _DIFFERENCE.search(label)
        too_many = len(self._given.prices) > _MOST_COUNTS
        return bool(is_result) and too_many and not shown_working(self.text, *found.span)

    def _leaves_out_an_item(self, total: Stated) -> bool:
        """Whether it adds up only some of the given prices that the text lists before it."""
        earlier = [price for at, price in self.shown.items() if at < total.span[0]]
        listed = [price for price in earlier if price in self._given.prices][-_MOST_COUNTS:]
        some = (items for n in range(2, len(listed)) for items in combinations(listed, n))
        return any(sum(items) == total.figure.amount for items in some)

    def _adds_up(self, found: Stated, signs: list[int], own: tuple[Decimal, ...] = ()) -> bool:
        """Whether the amount follows by arithmetic from the input and the reply's `own` numbers."""
        amount, is_price = found.figure.amount, found.figure.kind is Kind.MONEY
        if not 0 < amount < _LARGEST or (is_price and not self.known.may_be_in(found.figure.unit)):
            return False
        nearest = sorted(self.shown, key=lambda at: (at > found.span[0], abs(at - found.span[0])))
        shown = [self.shown[at] for at in nearest]
        prices = shown + [price for price in self._given.prices if price not in shown]
        counts = [*self._likely_counts, *(n for n in own if 1 < n < 1000)][: 2 * _MOST_COUNTS]
        if working := shown_working(self.text, *found.span):
            # Beside a sure price, a bare number of the input may be one too.
            if any(price in prices for price in numbers_in(working)):
                prices += [n for n in own if Figure(Kind.MONEY, n, 0, 0) in self.known]
            given = Operands(prices, [*self._given.counts, *counts], [*self._given.percents, *own])
            return works_out(working, amount, given, is_price=is_price)
        if amount in shown or not is_price:
            return amount in shown
        percents = self._given.percents[:_MOST_COUNTS]
        pools = (Operands(pool[:_MOST_PRICES], counts, percents) for pool in (shown, prices))
        return any(follows(amount, operands, signs) for operands in pools)

    @cached_property
    def _own_numbers(self) -> tuple[Decimal, ...]:
        return tuple(one.amount for one in scan(self.text, spelled=True) if one.kind is Kind.NUMBER)

    @cached_property
    def _given(self) -> Operands:
        senses = (sense for _, figure in self.known.figures for sense in figure.senses)
        numbers = [s for s in senses if s.kind is Kind.NUMBER and s.unit != POSITION]
        prices = dict.fromkeys(one.amount for one in self.known.of_kind(Kind.MONEY))
        return Operands(
            [price for price in prices if price < _LARGEST],
            [number.value for number in numbers if isinstance(number.value, Decimal)],
            [one.amount for one in self.known.of_kind(Kind.NUMBER) if one.unit == "percent"],
        )

    @cached_property
    def _likely_counts(self) -> list[Decimal]:
        """The user's numbers, the input's if they are few, and the months of a year."""
        given = [one for one in self.known.of_kind(Kind.NUMBER) if one.unit not in DURATIONS]
        numbers = Known(self.asked).of_kind(Kind.NUMBER)
        numbers += given if len(given) <= _MOST_COUNTS else []
        counts = [one.amount for one in numbers if one.unit != "percent"]
        counts += [Decimal(12)] if "month" in self.text or "year" in self.text else []
        return [count for count in dict.fromkeys(counts) if 1 < count < 10**6][:_MOST_COUNTS]
