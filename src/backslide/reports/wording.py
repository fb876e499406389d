"""Phrases that all reports share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from backslide.core.types import Calls
from backslide.results.adapt import Adapted
from backslide.results.base import Result, Tested
from backslide.results.blame import Repair, places
from backslide.results.comparison import Blame, BlamedEdit, Entry, Evidence
from backslide.stats.bet import Standing
from backslide.text.words import excerpt, some_of


def blame_words(blame: Blame) -> str:
    """What blame concluded, claiming a cause only where it was verified."""
    if not blame.edits:
        return "No edit could be blamed"
    where = places(blame.edits)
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


def effect_words(found: Blame) -> str:
    """What the edits do: they break checks, and raise measures."""
    raised = [name for name in found.checks if name in ("cost", "latency")]
    broken = [name for name in found.checks if name not in raised]
    effects = (("breaks", broken), ("raises", raised))
    return (
        " and ".join(f"{verb} {', '.join(names)}" for verb, names in effects if names) or "breaks"
    )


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


def edit_words(edits: Sequence[BlamedEdit]) -> str:
    """The same in short, for the end of a line."""
    return "".join(f"  {sign} {excerpt(text, 50)}" for sign, text in edit_lines(edits[:1]))


def repair_words(repair: Repair) -> str:
    if repair.patch is None:
        return f"none written: {repair.note}."
    total = count(repair.total_tests, "case")
    if repair.recommended:
        aside = f" ({repair.note})" if repair.note else ""
        return f"with it, no regression in {total}{aside}."
    if left := repair.still_regressed:
        why = f"with it, {len(left):,} of {total} would still regress ({some_of(left)})"
    else:
        why = f"it did not pass the whole suite: {repair.note}"
    return f"{repair.patch} is written, but NOT recommended: {why}."


def adaptation_words(result: Adapted) -> str:
    """What the patch of `adapt` mends, and what it adds to the bill."""
    found = result.adapt
    if not found.patch:
        return "no line mends a case, so there is no patch." if found.left else "nothing to mend."
    unseen = len(set(found.mended).intersection(found.held_back))
    words = (
        f"{found.patch} adds {count(len(found.lines), 'line')} and mends {len(found.mended):,} of "
        f"{count(len({*found.mended, *found.left}), 'case')}, {unseen:,} of them unseen by the "
        "writer."
    )
    before, after = found.unpatched, result.measures and result.measures.variant
    if before and after and before.cost and after.cost:
        return f"{words} One run costs {dollars(after.cost)}, from {dollars(before.cost)}."
    if before and after and before.tokens_in and after.tokens_in:
        return f"{words} One run sends {after.tokens_in:,} tokens, from {before.tokens_in:,}."
    return words
