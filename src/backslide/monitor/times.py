"""Timestamps as people log them, and their weeks. One that is ambiguous is refused."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(r"[0-9]{9,19}(\.[0-9]{1,12})?|[0-9]\.[0-9]{1,20}[eE]\+?[0-9]{1,2}")
_YEAR_FIRST = re.compile(r"([0-9]{4})[-/.]([0-9]{1,2})[-/.]([0-9]{1,2})(?![0-9])")
_DAY_OR_MONTH_FIRST = re.compile(r"[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2,4}")
_UTC_WORD = re.compile(r" ?(?:UTC|GMT|Z)$")
_SPACED_OFFSET = re.compile(r" (?:UTC|GMT)?([-+][0-9:]{2,5})(?: [A-Z]{3,4})?$")
_MAIL_DATE = re.compile(r"(\w{3}, )?[0-9]{1,2} \w{3} [0-9]{4} [0-9:]+ (GMT|UTC|[-+][0-9]{4})")
_INSIDE_TEXT = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::[\d.]+)?(?:Z|[-+]\d\d:?\d\d)?", re.ASCII
)
# From 2001 to 2286 no number can be read in two of seconds, milli-, micro- and nanoseconds.
_EPOCH_DIGITS = (10, 13, 16, 19)


class BadTime(ValueError):
    """Says what is wrong, without the value."""


def instant(written: str | None) -> datetime:
    """The instant, in UTC; or a naive time, where no offset is given."""
    if not (text := (written or "").strip().upper()):
        raise BadTime('no "timestamp": if the log has another name for it, map it with --field')
    if _NUMBER.fullmatch(text):
        number = Decimal(text)
        if (digits := number.adjusted() + 1) in _EPOCH_DIGITS:
            return at_microseconds(int(number.scaleb(16 - digits)))
    if _DAY_OR_MONTH_FIRST.match(text):
        raise BadTime("an ambiguous timestamp, with the day or the month first: use ISO 8601")
    try:
        when = _parsed(text)
        when = when.astimezone(UTC) if when.tzinfo else when
    except (ValueError, OverflowError):
        raise BadTime("a timestamp that is neither ISO 8601 nor an epoch time") from None
    if not 2001 <= when.year <= 2286:
        raise BadTime("a timestamp before 2001 or after 2286")
    return when


def week_or_none(written: object) -> str | None:
    """The week of a timestamp, or of the first one in a record that cannot be read."""
    text = str(written)
    for candidate in (text[:40], *_INSIDE_TEXT.findall(text, 0, 10_000)[:1]):
        with suppress(BadTime):
            return week_of(instant(candidate))
    return None


def _parsed(text: str) -> datetime:
    if _MAIL_DATE.fullmatch(text):
        return parsedate_to_datetime(text)
    if day := _YEAR_FIRST.match(text):
        text = f"{day[1]}-{day[2]:0>2}-{day[3]:0>2}{text[day.end() :]}"
    elif "T" not in text:
        raise ValueError(text)
    return datetime.fromisoformat(_UTC_WORD.sub("Z", _SPACED_OFFSET.sub(r"\1", text)))


def week_of(when: datetime) -> str:
    year, week, _ = when.isocalendar()
    return f"{year}-W{week:02}"


def monday_of(week: str) -> datetime:
    return datetime.fromisoformat(f"{week}-1").replace(tzinfo=UTC)


def microseconds(when: datetime) -> int:
    return (when - _EPOCH) // _MICROSECOND


def at_microseconds(count: int) -> datetime:
    return _EPOCH + count * _MICROSECOND
