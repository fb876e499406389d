"""Phrases that all reports share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from backslide.core.types import Calls
from backslide.results.base import Result, Tested
from backslide.stats.bet import Standing
from backslide.text.words import excerpt

if TYPE_CHECKING:
    from backslide.results.comparison import Blame, BlamedEdit, Entry, Evidence


class Advice(NamedTuple):
    """What to do about a result, and perhaps the command that does it."""

    words: str
    command: str = ""
    for_ci: bool = False
    """It is only for a reader who is not at the machine that has the store."""


RUN_AGAIN = Advice("Mend what is marked incomplete, and run again. Stored replies are reused.")


def blame_words(blame: Blame) -> str:
    """What blame concluded, claiming a cause only where it was verified."""
    if not blame.edits:
        return "No edit could be blamed"
    where = blame.where
    if len(blame.edits) > 1:
        where = f"{len(blame.edits)} edits, only together, at {where}"
    if blame.verified:
        return f"Caused by {where} (verified both ways)"
    return f"Suspected: {where} (not verified)"


def when(date: str) -> str:
    """A result's date, to the minute."""
    return f"{date[:10]} {date[11:16]} UTC"


def clipped(text: str, limit: int) -> str:
    """The start of a text, saying how much is left out."""
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[{len(text) - limit:,} more characters left out]"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def dollars(amount: float | None) -> str:
    """To the cent, or to two figures where that would show too little."""
    if amount is None:
        return "unknown"
    places = 2 if amount >= 0.1 or amount <= 0 else 1 - math.floor(math.log10(amount))
    return f"${amount:,.{places}f}"


def seconds(time: float | None) -> str:
    return "not timed" if time is None else f"{time:,.2f} s"


def evidence_words(evidence: Evidence | None) -> str:
    if evidence is None:
        return ""
    if evidence.standing is Standing.SEEN_ONCE:
        return "part of a wider break"
    reruns = f"{evidence.repeats} of {evidence.pairs} reruns" if evidence.pairs else ""
    standing = "" if evidence.standing is Standing.CONFIRMED else evidence.standing
    return ", ".join(filter(None, [standing, reruns]))


def trajectory(calls: Sequence[str]) -> str:
    """The tools that were called, in order. A run of one tool is counted."""
    runs = ((name, len(list(same))) for name, same in groupby(calls))
    steps = [name if times == 1 else f"{name} x{times}" for name, times in runs]
    return excerpt(", ".join(steps), 200) or "none"


def trajectories(entry: Entry) -> str:
    """Both sides' calls, where they differ."""
    if entry.baseline_calls == entry.variant_calls:
        return ""
    return f"calls: {trajectory(entry.baseline_calls)} -> {trajectory(entry.variant_calls)}"


def model_words(tested: Tested) -> str:
    """The model asked for, and those that answered where their names differ."""
    asked = tested.model.partition(":")[2]
    answered = list(dict.fromkeys(answer.model for answer in tested.answered))
    return asked if answered in ([], [asked]) else f"{asked} (answered by {', '.join(answered)})"


def models_of(results: Iterable[Result]) -> str:
    """The models that some results tested, in the order in which they came."""
    return " → ".join(dict.fromkeys(model_words(one.tested[-1]) for one in results if one.tested))


def stamp_words(result: Result) -> str:
    """A result's day and commit."""
    return f"{result.date[:10]} {(result.commit or '')[:7]}".rstrip()


def headline(result: Result, cases: int) -> str:
    """What was tested, and what it cost."""
    parts = []
    if result.tested:
        parts.append(" -> ".join(tested.label for tested in result.tested))
        parts.append(" -> ".join(dict.fromkeys(map(model_words, result.tested))))
    parts.append(count(cases, "case"))
    if result.tested or result.calls.made:
        parts += calls_words(result.calls)
    return " · ".join(parts)


def calls_words(calls: Calls) -> Iterator[str]:
    yield f"{count(calls.made, 'call')}, {calls.cached:,} cached"
    if calls.input_tokens or calls.output_tokens:
        yield f"{calls.input_tokens:,} tokens in, {calls.output_tokens:,} out"


def edit_kind(edit: BlamedEdit) -> str:
    if not (edit.before and edit.after):
        return "removed" if edit.before else "added"
    if edit.before == edit.after:
        return "moved"
    return "respaced" if edit.before.split() == edit.after.split() else "changed"


def edit_lines(edits: Sequence[BlamedEdit]) -> Iterator[tuple[str, str]]:
    """What some edits remove and add, each text with its sign."""
    for edit in edits:
        kind, sides = edit_kind(edit), {"-": edit.before, "+": edit.after}
        for sign, text in ({"moved:": edit.after} if kind == "moved" else sides).items():
            if text:
                yield sign, repr(text) if kind == "respaced" else text
