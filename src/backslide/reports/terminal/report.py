"""The screen for a run or a comparison: its summary, its tables and its verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from backslide.core.grades import Mode
from backslide.reports.excerpts import Excerpt, excerpts
from backslide.reports.terminal.screen import STYLES, Screen
from backslide.reports.view import view_of
from backslide.reports.view.base import Item, Remark, Row, View, example_words
from backslide.reports.wording import Advice, blame_words, count, edit_lines
from backslide.results.base import Result
from backslide.text.words import excerpt

if TYPE_CHECKING:
    from backslide.results.comparison import Blame, BlamedEdit

# These limits keep it all on one screen.
_WORSE, _IN_FULL, _SENT, _PARTS, _TABLE_ROWS = 8, 2, 3, 3, 5
_WIDTH, _WHOLE = 100, 25
_COLOURS = {"-": "red", "+": "green", "moved:": "yellow", "|": ""}


def show_report(screen: Screen, result: Result) -> None:
    show_findings(screen, view := view_of(result))
    screen.ending(result, view.why, view.steps)


def show_findings(screen: Screen, view: View) -> None:
    """All but the notes and the verdict. Of many kinds of failure, one has an example."""
    screen.title(view.headline)
    in_full = _IN_FULL if len(view.worse) <= _IN_FULL else 1
    for place, item in enumerate(view.worse[:_WORSE]):
        word = (f"{item.word} " if item.word else "", STYLES.get(item.word, ""))
        screen.line(word, (f"{item.title}: ", "bold"), excerpt(item.text, 400))
        if item.example and item.example[1].note:
            screen.line(f"  {item.example[1].note}")
        if place < in_full and item.word != "log":
            _show_in_full(screen, item)
        elif item.blame:
            screen.line(f"  {_cause(item.blame[0])}{_in_short(item.blame[0].edits)}")
    _show_rest(screen, view.worse[_WORSE:], "more kind", "of failure")
    for item in view.sent[:_SENT]:
        screen.item("sent", item.text, _in_short(item.edits))
    _show_rest(screen, view.sent[_SENT:], "more difference", "in what is sent")
    for item in (rest := [*view.unchecked, *view.not_worse, *view.remedies]):
        screen.item(item.title, item.text)
        show_edits(screen, item.edits)
    if view.worse or view.sent or rest:
        screen.line()
    for table in view.tables(_TABLE_ROWS):
        screen.figures(table)


def show_edits(screen: Screen, edits: Sequence[BlamedEdit]) -> None:
    for sign, text in edit_lines(edits):
        screen.quote(text, sign, _COLOURS[sign], None)


def _in_short(edits: Sequence[BlamedEdit]) -> str:
    return "".join(f"  {sign} {excerpt(text, 50)}" for sign, text in edit_lines(edits[:1]))


def _cause(blame: Blame) -> str:
    words = blame_words(blame)
    return words[0].lower() + words[1:]


def _show_rest(screen: Screen, hidden: Sequence[object], noun: str, of: str) -> None:
    if hidden:
        screen.line(f"{count(len(hidden), noun)} {of}: see --html or --json.")


def _show_in_full(screen: Screen, item: Item) -> None:
    for blame in item.blame[:_PARTS]:
        screen.line(f"  {_cause(blame)}")
        show_edits(screen, blame.edits)
        if len(item.blame) > 1:
            screen.listed("  in", blame.cases)
        if blame.ruled_out and not blame.verified:
            screen.line(f"  Ruled out, as not needed: {blame.where_not}")
        if blame.note:
            screen.line(f"  {blame.note}")
    _show_rest(screen, item.blame[_PARTS:], "more cause", "of this")
    if item.advice:
        screen.line(f"  {item.advice}")
    if item.example:
        _show_example(screen, *item.example, item.cases)
    if commands := [part.command for part in item.parts[:_PARTS] if part.command]:
        screen.steps([Advice("To accept one change alone:", "\n".join(commands))])
    screen.line()


def _show_example(screen: Screen, row: Row, remark: Remark, cases: Sequence[str]) -> None:
    if list(cases) != [row.name]:
        screen.listed("  cases", cases)
    for line in [example_words(row, remark), *row.traces] if len(cases) > 1 else row.traces:
        screen.line(f"  {line}")
    reply, sign = row.reply or "", "|" if row.baseline is None else "+"
    lines = "\n".join([row.query, row.baseline or "", reply]).split("\n")
    fits = sum(1 + len(line) // _WIDTH for line in lines if line) <= _WHOLE
    if remark.mode is Mode.FABRICATION and len(cases) == 1 and fits:
        # A lone fabrication is judged by reading the whole exchange.
        screen.quote(row.query, ">", "dim", None)
        if row.baseline is not None:
            screen.quote(row.baseline, "-", "red", None)
        screen.quote(reply, sign, _COLOURS[sign], None)
        return
    old, new = excerpts(row.baseline, reply, remark.findings)
    if old and row.baseline != reply:
        _show_excerpt(screen, old, "-")
    _show_excerpt(screen, new, sign)


def _show_excerpt(screen: Screen, part: Excerpt, sign: str) -> None:
    style, marked = _COLOURS[sign], part.marked if str(part).strip() else "(empty)"
    opening = f"    {sign} {part.before.lstrip()}"
    screen.line((opening, style), (marked, f"{style} underline"), (part.after.rstrip(), style))
