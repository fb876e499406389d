"""Opening hours, which are right only for the days that they were given for."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from backslide.text.figures import Figure, Kind, figures, same

WEEK = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_NAMES = [name[:3].lower() for name in WEEK]
_DAY = r"(?:(?i:(?:mon|tues|wednes|thurs|fri|satur|sun)days?)|Mon|Tues?|Wed|Thu(?:rs)?|Fri|Sat|Sun)"
_TO = r"(?: ?[-–—] ?| (?:to|through|thru|until|till) )"
_SOME_DAYS = re.compile(
    rf"\b(?:(?P<first>{_DAY})(?:{_TO}(?P<last>{_DAY}))?|(?P<part>(?i:weekday|weekend))s?"
    r"|(?i:daily|every ?day(?: of the week)?|(?:seven|7) days a week))\b"
)
_ALSO = re.compile(r",? (?:and |& |as well as )?(?:on |from )?|/")
_UNTIL = re.compile(rf"{_TO}| and ")
_ABOUT_OPENING = re.compile(r"\b(?:open|hours|operat|clos)", re.IGNORECASE)
_HEDGE = re.compile(r"\b(?:vary|varie|typical|general|usual|most|some|depend|around|certain)")
_BREAK = re.compile(r"[.!?]\s|\n\s*\n")
_NEAR = 48


class _Days(NamedTuple):
    start: int
    end: int
    days: frozenset[int]


class _Hours(NamedTuple):
    start: int
    end: int
    opens: Figure
    closes: Figure

    def matches(self, other: _Hours) -> bool:
        return same(self.opens, other.opens) and same(self.closes, other.closes)


class Misplaced(NamedTuple):
    """Hours at `text[start:end]` that the sources do not give for `day`."""

    start: int
    end: int
    day: str


def misplaced_hours(text: str, sources: Iterable[str]) -> Iterator[Misplaced]:
    """Hours that a text takes from the sources' week, but states for another day of it."""
    if not (_ABOUT_OPENING.search(text) and _SOME_DAYS.search(text)):
        return
    week: dict[int | None, dict[object, _Hours]] = defaultdict(dict)
    for source in sources:
        for days, hours in _timetable(source):
            for given_for in days.days if days else [None]:
                week[given_for][hours.opens.value, hours.closes.value] = hours
    on_no_day = week.pop(None, {})
    given = {key: hours for of_a_day in week.values() for key, hours in of_a_day.items()}
    named = {group.days for group in _day_groups(text)}
    for days, hours in _timetable(text) if 0 < len(given) + len(on_no_day) <= 100 else ():
        around = text[max(hours.start - 2 * _NEAR, 0) : hours.end + 2 * _NEAR]
        if not days or _HEDGE.search(around) or text.startswith(" or ", hours.end):
            continue
        if any(map(hours.matches, on_no_day.values())):
            continue
        opens = any(same(hours.opens, known.opens) for known in given.values())
        if not (opens and any(same(hours.closes, known.closes) for known in given.values())):
            continue
        # Days that are also named apart are exceptions: "daily 9-5, and longer on Fridays".
        covered = days.days.difference(*(group for group in named if group < days.days))
        for day in sorted(covered & week.keys()):
            if not any(map(hours.matches, week[day].values())):
                yield Misplaced(hours.start, hours.end, WEEK[day])
                break


@lru_cache(maxsize=64)
def _timetable(text: str) -> list[tuple[_Days | None, _Hours]]:
    """Each range of times with its days, or with None where it is unclear which they are."""
    table: list[tuple[_Days | None, _Hours]] = []
    for run in _runs(text):
        days_first, days = isinstance(run[0], _Days), None
        for index, item in enumerate(run):
            if isinstance(item, _Days):
                days = item
                continue
            later = next(
                (later for later in run[index : index + 4] if isinstance(later, _Days)), None
            )
            if days_first:
                tied = later and text[item.end : later.start] in (" on ", " from ")
                table.append((later if tied else days, item))
            else:
                table.append((later if isinstance(run[-1], _Days) else None, item))
    return table


def _runs(text: str) -> Iterator[list[_Days | _Hours]]:
    """Days and hours that stand close together, within a sentence or a list."""
    run: list[_Days | _Hours] = []
    items: list[_Days | _Hours] = [*_day_groups(text), *_ranges(text)]
    for item in sorted(items, key=lambda item: item.start):
        if run and (
            item.start - run[-1].end > _NEAR or _BREAK.search(text, run[-1].end, item.start)
        ):
            yield run
            run = []
        run.append(item)
    if run:
        yield run


def _ranges(text: str) -> Iterator[_Hours]:
    for opens, closes in pairwise(figures(text, spelled=True)):
        if opens.kind is closes.kind is Kind.TIME and _UNTIL.fullmatch(
            text, opens.end, closes.start
        ):
            yield _Hours(opens.start, closes.end, opens, closes)


def _day_groups(text: str) -> list[_Days]:
    groups: list[_Days] = []
    for found in _SOME_DAYS.finditer(text):
        start, days = found.start(), _days(found)
        if groups and _ALSO.fullmatch(text, groups[-1].end, start):
            start, _, earlier = groups.pop()
            days = days if len(earlier) == len(WEEK) else days | earlier
        groups.append(_Days(start, found.end(), days))
    return groups


def _days(found: re.Match[str]) -> frozenset[int]:
    if found["first"]:
        first = _NAMES.index(found["first"][:3].lower())
        last = _NAMES.index((found["last"] or found["first"])[:3].lower())
        return frozenset((first + step) % 7 for step in range((last - first) % 7 + 1))
    if found["part"]:
        # Whether Friday is a weekday or, for a restaurant, the weekend, is left open.
        return frozenset(range(4) if found["part"].lower() == "weekday" else (5, 6))
    return frozenset(range(7))
