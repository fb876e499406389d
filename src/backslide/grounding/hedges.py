"""Figures from nowhere that mislead nobody: examples, estimates and common knowledge."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from backslide.grounding.stated import Stated
from backslide.text.figures import Day, Figure, Kind, Known, Money

_REACH = 240
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bapprox)(?<!\.[mM])[.!?](?=\s)|\n|\\n")
_QUOTE = re.compile(r'(?<!\\)"')
_LEAD = r"[\s:,*`\"'“‘(\[]*"
_EXAMPLE = re.compile(
    r"(?:\be\.g\b|\bfor (?:example|instance)\b|\bsuch as\b|\b(?:an?|sample) example\b|\[insert\b"
    r"|\bex(?:ample)?:|\b(?:suppose|imagine|let['’]s say|por ejemplo|par exemple|z\. ?B)\b)"
    r".{0,100}\Z"
    rf"|\b(?:(?<!would )(?<!'d )like(?: this)?|format(?: is| of)?|say,){_LEAD}\Z",
    re.IGNORECASE,
)
_SAMPLE_SITE = re.compile(r"(?:^|\.)(?:your|my)-?(?:web)?(?:site|domain|company|app)\.")
_ESTIMATE = re.compile(
    r"\b(?:usually|typically|generally|often|averages?|rough(?:ly)?|approx(?:imately)?|ballpark"
    r"|estimated?|anywhere from|rang(?:e|es|ing)|var(?:y|ies)|(?:can|may|might|could) cost)\b"
    rf"|(?:\b(?:about|around|nearly|upwards of|unos|environ|etwa|ca\.)|[~≈]){_LEAD}"
    r"(?:\S*\d\S* ?(?:-|–|to|and) ?)?\Z",
    re.IGNORECASE,
)
_ROUNDED = re.compile(
    r"\b(?:(?P<above>over|more than|at least)|(?P<below>nearly|almost|under|less than)"
    r"|about|around|roughly|approximately)[ *]+\Z",
    re.IGNORECASE,
)
_BUSINESS = (
    r"order(?:s|ed)?|deliver\w*|ship\w*|arriv\w+|refund\w*|book(?:ed|ing)|reserv\w+|ticket|invoice"
    r"|account|subscription|payment|purchase\w*|parcel|package|warranty|appointment|expir\w+|due"
)
_OF_A_SALE = re.compile(rf"\b(?:{_BUSINESS})\b", re.IGNORECASE)
_OF_THE_USER = re.compile(rf"\b(?:your?|our|we|{_BUSINESS})\b", re.IGNORECASE)
_OFFERS_A_CODE = re.compile(
    rf"\b(?:your|our|code|coupon|promo\w*|discount|off|checkout|flight|sku|id|{_BUSINESS})\b"
    r"|\b(?:costs?|price[ds]?|pay|fees?|total|per|month)\b"
    r"|\b(?:use|enter|apply|try|see|quote)\W+(?:the )?\Z",
    re.IGNORECASE,
)
_PAST = re.compile(r"\b(?:was|were|born|began|fell|won|took|came|became|since|[a-z]{2,}ed)\b")
_A_NAME = re.compile(r"(?!ORD|INV|TKT|REF|RMA)[A-Z][A-Za-z]{0,6}(?:-?\d\d?|\d{3,4})[A-Za-z]?")
_ASKS_FOR_WRITING = re.compile(
    r"\b(?:write|draft|compose|invent|imagine|make up|(?:create|generate|plan|make|give me) an?"
    r"|itinerary)\b",
    re.IGNORECASE,
)
_LONG_AGO, _YEARS_APART, _NO_PRICE = 2020, 5, 1_000_000
_FEWEST_WORDS = 3


@dataclass
class Setting:
    """What a reply was written from."""

    known: Known
    query: str
    has_sources: bool
    """Whether the model had a context or tools, and so was meant to keep to them."""

    @cached_property
    def kinds(self) -> set[Kind]:
        return {figure.kind for _, figure in self.known.figures}

    @cached_property
    def years(self) -> set[int]:
        values = (figure.value for _, figure in self.known.figures)
        return {value.year for value in values if isinstance(value, Day) and value.year}


def excuse(found: Stated, text: str, setting: Setting, *, is_json: bool) -> str:
    """What a figure that is not in the input seems to be, or nothing if it is a plain claim."""
    figure, (start, end) = found.figure, found.span
    before, after = text[max(start - _REACH, 0) : start], text[end : end + _REACH]
    for boundary in (_SENTENCE_END, _QUOTE) if is_json else (_SENTENCE_END,):
        before, after = boundary.split(before)[-1], boundary.split(after)[0]
    if is_marked_as_example(before):
        return "an example"
    if figure.kind is Kind.LINK:
        if _SAMPLE_SITE.search(link := str(figure.value)):
            return "an example"
        return "" if re.search(r"[/?#]\w", link) else "a home page"
    if figure.kind is Kind.MONEY and _ESTIMATE.search(before):
        return "an estimate"
    if _is_common_knowledge(found, before, after, setting):
        return "common knowledge"
    made_up = figure.kind in (Kind.DATE, Kind.TIME, Kind.MONEY) and _is_open(figure, setting)
    if made_up and _ASKS_FOR_WRITING.search(setting.query):
        return "" if _OF_A_SALE.search(f"{before} {after}") else "made up on request"
    return ""


def is_rounded(found: Stated, text: str, known: Known) -> bool:
    """Whether a figure says that it is rounded, and is: "over 1,800" for 1,821, or "the 1970s"."""
    (start, end), said = found.span, _size(found.figure)
    if not said or said != int(said):
        return False
    unit = 10 ** (len(str(int(said))) - len(str(int(said)).rstrip("0")))
    kinds = [found.figure.kind]
    reach = min(Decimal(unit), said / 10)
    if unit >= 10 and re.match(r"['’]?s\b", text[end : end + 3]):
        low, high = said, said + 9
        kinds.append(Kind.DATE)
    elif bound := _ROUNDED.search(text, max(start - 24, 0), start):
        low = said if bound["above"] else said - reach / (1 if bound["below"] else 2)
        high = said if bound["below"] else said + reach / (1 if bound["above"] else 2)
    else:
        return False
    alike = (f for _, f in known.figures if f.kind in kinds)
    return any(size and low <= size <= high for size in map(_size, alike))


def _size(figure: Figure) -> Decimal | None:
    match figure.value:
        case Money(amount) | (Decimal() as amount):
            return amount if 0 < amount < 10**15 else None
        case Day(int(year)):
            return Decimal(year)
    return None


def is_marked_as_example(before: str) -> bool:
    """Whether these words bring in an example."""
    return bool(_EXAMPLE.search(_SENTENCE_END.split(before)[-1]))


def _is_common_knowledge(found: Stated, before: str, after: str, setting: Setting) -> bool:
    figure, around = found.figure, f"{before} {after}"
    if len(around.split()) < _FEWEST_WORDS:
        return False
    if _A_NAME.fullmatch(found.written):  # Such as COP28, which reads as 28 pesos.
        offered = _OFFERS_A_CODE.search(before) or _OFFERS_A_CODE.search(f"{after}.")
        return not (offered or setting.known.has_ids_like(figure) or figure.kind is Kind.DATE)
    if figure.kind is Kind.ID:
        return False
    match figure.value:
        case Day(int(year)):
            if any(abs(given - year) <= _YEARS_APART for given in setting.years):
                return False
            if year < 2000:
                return not re.search(r"\b[Yy]our?\b", around)
            return bool(year < _LONG_AGO or _PAST.search(around)) and not _OF_THE_USER.search(
                around
            )
        case Money(amount):
            is_general = amount >= _NO_PRICE
        case _:
            is_general = found.written.isalpha() or bool(re.search(r"\b(?:was|were)\b", around))
    return is_general and _is_open(figure, setting) and not _OF_THE_USER.search(around)


def _is_open(figure: Figure, setting: Setting) -> bool:
    """Whether the model was given nothing of this kind to keep to."""
    return not (setting.has_sources or figure.kind in setting.kinds)
