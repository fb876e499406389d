"""The screen for `blame`."""

from __future__ import annotations

from backslide.reports.plain import comparison_verdict, count
from backslide.reports.terminal.compare import show_findings
from backslide.reports.terminal.screen import Screen
from backslide.results.blame import Blamed, Repair, places
from backslide.results.comparison import Blame, BlamedEdit
from backslide.text.words import excerpt

_RULED_OUT_SHOWN = 8


def show_blame(screen: Screen, result: Blamed) -> None:
    show_findings(screen, result)
    if result.blame:
        edits, calls = count(result.total_edits, "edit"), count(result.blame_calls, "call")
        screen.line(("blame: ", "bold"), f"{edits} searched in {calls}")
    for found in result.blame:
        if found.verified:
            _show_cause(screen, found)
        else:
            _show_dead_end(screen, found, result.total_edits)
    if result.repair:
        screen.line(("patch: ", "bold"), repair_words(result.repair))
    screen.ending(result, comparison_verdict(result))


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


def show_edit(screen: Screen, edit: BlamedEdit) -> None:
    if (kind := edit_kind(edit)) == "moved":
        screen.quote(edit.after, "moved:", "yellow", None)
        return
    for marker, style, text in (("-", "red", edit.before), ("+", "green", edit.after)):
        if text:
            screen.quote(repr(text) if kind == "respaced" else text, marker, style, None)


def _show_cause(screen: Screen, found: Blame) -> None:
    several = len(found.edits) > 1
    what = f"{len(found.edits)} edits, only together" if several else places(found.edits)
    screen.line("  caused by ", (what, "bold"), " (verified both ways)")
    for edit in found.edits:
        if several:
            screen.line(f"  {places([edit])}")
        show_edit(screen, edit)
    screen.listed(f"  {effect_words(found)} in", found.cases)
    if found.note:
        screen.line(f"  {found.note}")
    screen.line()


def _show_dead_end(screen: Screen, found: Blame, total: int) -> None:
    screen.listed(f"  no edit is blamed for {', '.join(found.checks)} in", found.cases)
    if found.ruled_out:
        screen.line(f"  Ruled out {len(found.ruled_out)} of {count(total, 'edit')}, as not needed:")
    else:
        screen.line("  No edit is ruled out.")
    for edit in found.ruled_out[:_RULED_OUT_SHOWN]:
        words = f"{edit_kind(edit)}: {excerpt(edit.after or edit.before)}"
        screen.line((f"    {places([edit])}  {words}", "dim"))
    if more := found.ruled_out[_RULED_OUT_SHOWN:]:
        screen.line((f"    and {len(more)} more, at {places(more)}", "dim"))
    screen.line(f"  {found.note}")
    screen.line()


def repair_words(repair: Repair) -> str:
    if repair.patch is None:
        return f"none written: {repair.note}."
    total = count(repair.total_tests, "case")
    if repair.recommended:
        aside = f" ({repair.note})" * bool(repair.note)
        return f"with it, no regression in {total}{aside}."
    if left := repair.still_regressed:
        some = ", ".join(left[:5]) + ", ..." * (len(left) > 5)
        why = f"with it, {len(left):,} of {total} would still regress ({some})"
    else:
        why = f"it did not pass the whole suite: {repair.note}"
    return f"{repair.patch} is written, but NOT recommended: {why}."
