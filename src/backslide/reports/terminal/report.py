"""The screen for a run or a comparison: its summary, its tables and its verdict."""

from __future__ import annotations

from collections.abc import Sequence

from backslide.core.grades import Mode
from backslide.reports.excerpts import excerpts
from backslide.reports.next_steps import Step
from backslide.reports.rows import Remark, Row
from backslide.reports.summary import Item
from backslide.reports.terminal.screen import STYLES, Screen
from backslide.reports.view import Reportable, View
from backslide.reports.wording import blame_words, count, edit_words, evidence_words
from backslide.results.blame import places
from backslide.results.comparison import Blame
from backslide.text.words import excerpt

# These limits keep it all on one screen.
_WORSE, _IN_FULL, _SENT, _PARTS, _TABLE_ROWS = 8, 2, 3, 3, 5
_WIDTH, _WHOLE = 100, 25


def show_report(screen: Screen, result: Reportable) -> None:
    view = View(result)
    show_findings(screen, view)
    screen.ending(result, view.why)


def show_findings(screen: Screen, view: View) -> None:
    """All but the notes and the verdict. Of many kinds of failure, one has an example."""
    screen.line((view.headline, "bold"))
    screen.line()
    in_full = _IN_FULL if len(view.worse) <= _IN_FULL else 1
    for place, item in enumerate(view.worse[:_WORSE]):
        word = (f"{item.word} " if item.word else "", STYLES.get(item.word, ""))
        screen.line(word, (f"{item.title}: ", "bold"), excerpt(item.text, 400))
        if item.example and item.example[1].note:
            screen.line(f"  {item.example[1].note}")
        if place < in_full and item.word != "log":
            _show_in_full(screen, item)
        elif item.blame:
            screen.line(f"  {_cause(item.blame[0])}{edit_words(item.blame[0].edits)}")
    _show_rest(screen, view.worse[_WORSE:], "more kind", "of failure")
    for item in view.sent[:_SENT]:
        screen.line(("sent: ", "bold"), item.text, edit_words(item.edits))
    _show_rest(screen, view.sent[_SENT:], "more difference", "in what is sent")
    for item in (*view.unchecked, *view.not_worse, *view.remedies):
        screen.line((f"{item.title}: ", "bold"), item.text)
        screen.edits(item.edits)
    if view.worse or view.sent or view.unchecked or view.not_worse or view.remedies:
        screen.line()
    for figures in view.tables(_TABLE_ROWS):
        screen.figures(figures)


def _show_rest(screen: Screen, hidden: Sequence[object], noun: str, of: str) -> None:
    if hidden:
        screen.line(f"{count(len(hidden), noun)} {of}: see --html or --json.")


def _show_in_full(screen: Screen, item: Item) -> None:
    for blame in item.blame[:_PARTS]:
        screen.line(f"  {_cause(blame)}")
        screen.edits(blame.edits)
        if len(item.blame) > 1:
            screen.listed("  in", blame.cases)
        if blame.ruled_out and not blame.verified:
            screen.line(f"  Ruled out, as not needed: {places(blame.ruled_out)}")
        if blame.note:
            screen.line(f"  {blame.note}")
    _show_rest(screen, item.blame[_PARTS:], "more cause", "of this")
    if item.advice:
        screen.line(f"  {item.advice}")
    if item.example:
        _show_example(screen, *item.example, item.cases)
    if commands := [part.command for part in item.parts[:_PARTS] if part.command]:
        screen.steps([Step("To accept one change alone:", "\n".join(commands))])
    screen.line()


def _show_example(screen: Screen, row: Row, remark: Remark, cases: Sequence[str]) -> None:
    if list(cases) != [row.name]:
        screen.listed("  cases", cases)
    if len(cases) > 1:
        reruns = evidence_words(remark.evidence)
        screen.line(
            f"  {row.name}: {excerpt(remark.reason, 300)}", (reruns and f" ({reruns})", "dim")
        )
    for line in row.traces:
        screen.line(f"  {line}")
    reply = row.reply or ""
    marker, style = ("|", "") if row.baseline is None else ("+", "green")
    lines = "\n".join([row.query, row.baseline or "", reply]).split("\n")
    fits = sum(1 + len(line) // _WIDTH for line in lines if line) <= _WHOLE
    if remark.mode is Mode.FABRICATION and len(cases) == 1 and fits:
        # A lone fabrication is judged by reading the whole exchange.
        screen.quote(row.query, ">", "dim", None)
        if row.baseline is not None:
            screen.quote(row.baseline, "-", "red", None)
        screen.quote(reply, marker, style, None)
        return
    old, new = excerpts(row.baseline, reply, remark.findings)
    if old and row.baseline != reply:
        screen.excerpt(old, "-", "red")
    screen.excerpt(new, marker, style)


def _cause(blame: Blame) -> str:
    words = blame_words(blame)
    return words[0].lower() + words[1:]
