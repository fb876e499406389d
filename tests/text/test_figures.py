from datetime import date, time
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backslide.grounding.known import Known
from backslide.grounding.stated import stated
from backslide.text.figures import Day, Kind, scan

_PIECES = r"""
    0 1 2 12 30 99 007 2026 1772582400 ٣ ５ ½ ² . , : / - – _ \ ' " ( ) [ ] { } * # % + $ € | @ ```
    e E h T Z v k am pm May März ORD order id to and one hundred noon 年 月 日 時 点 İ http:// a.com
"""
PIECES = [*_PIECES.split(), " ", " ", "\n", "\xa0", "\ud83d", "\\u20"]
AWKWARD = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
DATES = st.dates(date(1971, 1, 1), date(2060, 12, 31))
SPELLINGS = ["{:%Y-%m-%d}", "{:%d %B %Y}", "{:%b %d, %Y}", "{:%d.%m.%Y}", "{:%d-%b-%y}"]
CENTS = st.integers(1, 10**10).map(lambda cents: Decimal(cents) / 100)


def figures(text, spelled=False):
    return [figure for figure in scan(text, spelled=spelled) if figure.kind is not Kind.TERM]


def only(text):
    (figure,) = figures(text, spelled=True)
    return figure


def test_values_are_normalised():
    text = "45.0 and 1_000, $1,250 at 5 pm on 4 March: ORD-12, https://www.A.example/b/"
    assert [(figure.kind, figure.value) for figure in figures(text)] == [
        (Kind.NUMBER, 45),
        (Kind.NUMBER, 1000),
        (Kind.MONEY, 1250),
        (Kind.TIME, time(17)),
        (Kind.DATE, Day(None, 3, 4)),
        (Kind.ID, "ord12"),
        (Kind.LINK, "a.example/b"),
    ]


def test_a_price_has_its_currency():
    assert [figure.unit for figure in figures("$5, 5 euros, $5 CAD")] == ["$", "EUR", "CAD"]


def test_words_are_read_on_request_and_pronouns_never():
    text = "No one waits three days; this one, first, takes twenty-one."
    assert figures(text) == []
    assert [figure.value for figure in figures(text, spelled=True)] == [3, 21]


def test_one_figure_may_say_less_than_the_same_other():
    assert only("March 4") in Known("2026-03-04")
    assert only("2026-03-04") not in Known("March 4")
    assert only("30 days") not in Known("30 hours")


@settings(max_examples=600)
@given(AWKWARD | st.text(max_size=30))
def test_any_text_gives_ordered_figures_that_it_supports(text):
    found = list(scan(text, spelled=True))
    edges = [edge for figure in found for edge in (figure.start, figure.end)]
    assert edges == sorted(edges)
    assert all(0 <= figure.start < figure.end <= len(text) for figure in found)
    known = Known(text)
    for figure, _, (start, end) in stated(text, numbers=True):
        assert 0 <= start < end <= len(text)
        assert figure in known or "\\" in text


@given(DATES, DATES, st.sampled_from(SPELLINGS), st.sampled_from(SPELLINGS))
def test_a_date_is_itself_in_every_spelling_and_no_other(day, other, one, another):
    known = Known(f"It ships on {one.format(day)}.")
    assert only(f"By {another.format(day)}, then") in known
    assert (only(another.format(other)) in known) == (day == other)


@given(CENTS, CENTS)
def test_a_price_is_itself_in_every_locale_and_no_other(amount, other):
    english = f"{amount:,.2f}"
    german = english.translate(str.maketrans(",.", ".,"))
    known = Known(f"Total: €{english}")
    for written in (f"{german} €", f"{german.replace('.', chr(0x202F))} EUR", f"€{amount:.2f}"):
        assert only(written) in known
    assert only(f"${english}") not in known
    assert (only(f"€{other:.2f}") in known) == (amount == other)


@given(st.integers(0, 23), st.integers(0, 59))
def test_a_time_is_itself_on_either_clock(hour, minute):
    known = Known(f"at {hour:02}:{minute:02}:00")
    halves = ("AM", "PM") if hour < 12 else ("PM", "AM")
    assert [only(f"{hour % 12 or 12}:{minute:02} {h}") in known for h in halves] == [True, False]


@given(st.integers(10, 10**8), st.integers(0, 9))
def test_no_id_is_supported_by_a_longer_or_shorter_one(number, digit):
    short, long = f"ORD-{number}", f"ORD-{number}{digit}"
    for source, claim in ((short, long), (long, short)):
        known = Known(f"Order {source}.")
        assert only(claim) not in known
        assert not known.quotes(only(claim), claim)


@pytest.mark.parametrize("before", ["$59", "59 USD", "$5k", "2024-05-01", "3 May", "10:30am"])
@pytest.mark.parametrize("written", ["ORD-9981", "INV2231", "7781AB22"])
def test_an_id_that_is_hyphenated_to_a_figure_is_read(before, written):
    read = [(figure.kind, figure.value) for figure in figures(f"{before}-{written}")]
    assert read == [(figure.kind, figure.value) for figure in map(only, (before, written))]
