"""`backslide accept`."""

import getpass
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from backslide.comparing import accept as review
from backslide.core.errors import UsageError
from backslide.core.grades import Severity
from backslide.core.jsontext import scrub
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count
from backslide.results.comparison import Comparison, Entry
from backslide.suite.git import user_name
from backslide.suite.load import load_settings
from backslide.suite.waivers import Waiver, WaiverFile, day_of, editing, today
from backslide.text.words import excerpt

_DAYS = re.compile(r"(\d{1,4}) ?(?:d|days?)?")
_NO_REASON = re.compile(r"(?i)[\s.…]*(why it is intended|backslide accept --.*)?[\s.…]*")
"""Nothing, the placeholder of older reports, or the next of several pasted commands."""
_SHOWN = 20
_Similarity = Annotated[float | None, Parameter(validator=validators.Number(gte=0, lte=1))]


def accept(
    *,
    reason: str = "",
    case: Annotated[tuple[str, ...], Parameter(alias="--id")] = (),
    category: tuple[str, ...] = (),
    check: tuple[str, ...] = (),
    finding: Annotated[tuple[str, ...], Parameter(alias="--habit")] = (),
    owner: str = "",
    expires: str = "30d",
    min_similarity: _Similarity = None,
    prune: bool = False,
    run: str | None = None,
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
        Why the change is intended. At a terminal, you are asked if it is missing.
    case
        Only these cases. Takes commas and wildcards.
    category
        Only these categories. Without --case, the exception covers the whole category.
    check
        Only these checks, such as drift.
    finding
        Only the findings or habits that hold these words, such as one changed figure.
    owner
        Who answers for the exception. Default: git's user.name, else your login.
    expires
        Its last day, as a date or a number of days. Default: 30d.
    min_similarity
        For drift, the lowest similarity that is expected. Default: 0.05 below the one seen.
    prune
        Remove the exceptions that have expired, or that the last comparison left unused.
    run
        The comparison, by the id in its report or by its number. Default: the last.
    source
        The JSON result of a comparison that ran elsewhere, such as in CI.
    suite
        The suite file. Default: backslide.yaml in this folder or above.
    """
    if prune and (reason or case or category or check or finding):
        raise UsageError("--prune only removes exceptions, so it takes no reason or filter")
    loaded = load_settings(suite)
    result = review.from_file(loaded, run, source) if source else review.from_store(loaded, run)
    if prune:
        with editing(loaded) as file:
            _prune(file, result)
        return 0
    if result is None:
        raise UsageError(
            "there is no comparison to accept from. Run `backslide compare` first, or name the "
            "JSON result of one with --from."
        )
    if not (run or source):
        review.refuse_other_branch(loaded, result)
    owner = scrub(owner.strip()) or user_name(loaded.root) or _login()
    last_day = _day(expires)
    found = review.chosen(result, finding, case=case, category=category, check=check)
    entries = [entry for entry in found if entry.severity is not Severity.CRITICAL]
    refused = (entry for entry in found if entry.severity is Severity.CRITICAL)
    critical = excerpt(", ".join(f"{e.case} ({e.check})" for e in refused), 300)
    if not entries:
        raise UsageError(f"a critical finding cannot be accepted, only fixed: {critical}")
    scope = "case" if case else "category" if category else None
    cleared = review.exceptions_for(entries, loaded.settings.gate.level, scope, min_similarity)
    terms = {"reason": _reason(reason, entries), "owner": owner, "expires": last_day}
    with editing(loaded) as file:
        _add(file, [Waiver.model_validate(what | terms) for what in cleared])
    if critical:
        Screen().line(("not accepted, being critical: ", "bold red"), critical)
    return 0


def _reason(given: str, entries: Sequence[Entry]) -> str:
    """The reason that was given or, at a terminal, the one that is typed."""
    if _NO_REASON.fullmatch(given) and sys.stdin.isatty() and sys.stdout.isatty():
        Screen().listed("To accept", [f"{entry.check} on {entry.case}" for entry in entries])
        with suppress(EOFError):
            given = input("Why is the change intended? ")
    if _NO_REASON.fullmatch(given):
        raise UsageError('say in your own words why the change is intended: add --reason "..."')
    return scrub(given.strip())


def _add(file: WaiverFile, items: Sequence[Waiver]) -> None:
    """Write the exceptions. One for a change that is already accepted replaces the old one."""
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
    """Remove expired and unused exceptions. One that was edited since the comparison stays."""
    unused = {use.hash for use in result.exceptions if use.status == "unused"} if result else set()
    stale = {at: item for at, item in enumerate(file.items) if item.expired or item.hash in unused}
    if stale:
        file.edit(remove=stale)
    screen = Screen()
    for item in stale.values():
        screen.line(("expired: " if item.expired else "unused: ", "yellow"), _scope(item))
    screen.line(f"Removed {count(len(stale), 'exception')}; {len(file.items)} left in {file.name}.")


def _scope(item: Waiver) -> str:
    cases = f"the category {item.category}" if item.category else ", ".join(item.cases)
    return f"{item.check} on {excerpt(cases or 'every case', 120)}"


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
