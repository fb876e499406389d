"""The screen for `blame`."""

from __future__ import annotations

from backslide.reports.terminal.compare import show_findings
from backslide.reports.terminal.screen import Screen
from backslide.reports.verdicts import comparison_verdict
from backslide.reports.wording import count, edit_kind, effect_words, repair_words
from backslide.results.blame import Blamed, places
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
