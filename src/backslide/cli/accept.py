"""`backslide accept`."""

import getpass
import re
from collections.abc import Sequence
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from backslide.comparing.accept import (
    Terms,
    chosen,
    comparison_in,
    last_comparison,
    of_habits,
    prunable,
    waivers_for,
)
from backslide.core.errors import UsageError
from backslide.core.grades import Severity
from backslide.core.jsontext import scrub
from backslide.core.redact import Redactor
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count
from backslide.results.comparison import Comparison, Entry
from backslide.store.database import Store
from backslide.suite.git import user_name
from backslide.suite.load import load_settings
from backslide.suite.secrets import todays_redactor
from backslide.suite.waivers import Waiver, WaiverFile, day_of, today
from backslide.text.words import excerpt

_DAYS = re.compile(r"(\d{1,4}) ?(?:d|days?)?")
_SHOWN = 20
_Similarity = Annotated[float | None, Parameter(validator=validators.Number(gte=0, lte=1))]


def accept(
    *,
    reason: str = "",
    case: Annotated[tuple[str, ...], Parameter(alias="--id")] = (),
    category: tuple[str, ...] = (),
    check: tuple[str, ...] = (),
    habit: tuple[str, ...] = (),
    owner: str = "",
    expires: str = "30d",
    min_similarity: _Similarity = None,
    prune: bool = False,
    source: Annotated[Path | None, Parameter(name="--from")] = None,
    suite: Path | None = None,
) -> int:
    """Record an intended change from the last comparison as a reviewed exception.

    It goes in backslide.exceptions.yaml, to be committed. With no filter, every regression of
    the last comparison is accepted, except critical ones, which never can be.

    Example: `backslide accept --case returns --reason "The return window is now 60 days"`

    Parameters
    ----------
    reason
        Why the change is intended. Required.
    case
        Only these cases. Takes commas and wildcards.
    category
        Only these categories. Without --case, the exception covers the whole category.
    check
        Only these checks, such as drift.
    habit
        Only the habits whose names hold these words, such as a field's name.
    owner
        Who answers for the exception. Default: git's user.name, else your login.
    expires
        Its last day, as a date or a number of days. Default: 30d.
    min_similarity
        For drift, the lowest similarity that is expected. Default: 0.05 below the one seen.
    prune
        Remove the exceptions that have expired, or that the last comparison left unused.
    source
        The JSON result of a comparison that ran elsewhere, such as in CI.
    suite
        The suite file. Default: backslide.yaml in this folder or above.
    """
    if prune and (reason or case or category or check or habit):
        raise UsageError("--prune only removes exceptions, so it takes no reason or filter")
    if not (prune or reason.strip()):
        raise UsageError('say why the change is intended: --reason "..."')
    loaded = load_settings(suite)
    file = WaiverFile(loaded)
    result = _comparison(loaded.root, source, todays_redactor(suite)[0])
    if prune:
        _prune(file, result)
        return 0
    if result is None:
        raise UsageError(
            "there is no comparison to accept from. Run `backslide compare` first, or name the "
            "JSON result of one with --from."
        )
    terms = Terms(
        scrub(reason.strip()),
        scrub(owner.strip()) or user_name(loaded.root) or _login(),
        _day(expires),
        min_similarity,
    )
    entries = chosen(result, case, category, check or (("*",) if habit else ()))
    entries = of_habits(entries, habit) if habit else entries
    critical = [entry for entry in entries if entry.severity is Severity.CRITICAL]
    if len(critical) == len(entries):
        raise UsageError(f"a critical finding cannot be accepted, only fixed: {_named(critical)}")
    entries = [entry for entry in entries if entry.severity is not Severity.CRITICAL]
    wide = bool(category) and not case
    _add(
        file,
        waivers_for(
            entries, terms, loaded.settings.gate.level, by_category=wide, by_case=bool(case)
        ),
    )
    if critical:
        Screen().line(("not accepted, being critical: ", "bold red"), _named(critical))
    return 0


def _comparison(root: Path, source: Path | None, redactor: Redactor | None) -> Comparison | None:
    if source:
        return comparison_in(source, redactor)
    with closing(Store(root, redactor)) as store:
        return last_comparison(store)


def _add(file: WaiverFile, items: Sequence[Waiver]) -> None:
    """An exception for the very same change is renewed, not repeated."""
    changes = {item.change for item in items}
    file.edit(add=items, remove=[i for i, old in enumerate(file.items) if old.change in changes])
    screen = Screen()
    for item in items[:_SHOWN]:
        what = "; ".join(item.findings or item.habits) or item.reply or ""
        detail = f": {excerpt(what, 120)}" if what else ""
        screen.line(("accepted: ", "green"), _scope(item), detail)
    screen.line(
        f"Wrote {count(len(items), 'exception')} to {file.name}, owned by {items[0].owner} and "
        f"valid through {items[0].expires}. Commit the file."
    )


def _prune(file: WaiverFile, result: Comparison | None) -> None:
    screen, items = Screen(), file.items
    if stale := prunable(items, result):
        file.edit(remove=stale)
    for index, why in stale.items():
        screen.line((f"{why}: ", "yellow"), _scope(items[index]))
    screen.line(f"Removed {count(len(stale), 'exception')}; {len(file.items)} left in {file.name}.")


def _scope(item: Waiver) -> str:
    cases = f"the category {item.category}" if item.category else ", ".join(item.cases)
    return f"{item.check} on {excerpt(cases or 'every case', 120)}"


def _named(entries: Sequence[Entry]) -> str:
    return excerpt(", ".join(f"{entry.case} ({entry.check})" for entry in entries), 300)


def _day(written: str) -> date:
    try:
        days = _DAYS.fullmatch(written.strip().lower())
        day = today() + timedelta(int(days[1])) if days else day_of(written)
    except ValueError as error:
        raise UsageError(f"--expires: {error}") from None
    if day < today():
        raise UsageError(f"--expires: {day} is in the past")
    return day


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        raise UsageError("say who answers for the exception: --owner NAME") from None
