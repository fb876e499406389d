"""A report for a pull-request comment: the verdict and its causes, then as many cases as fit.

Text from models and users must do nothing there. GitHub finds mentions, issue numbers and links
after it has undone backslash escapes, and skips only code. So all but plain words is set as code.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile

from backslide.core.grades import Verdict
from backslide.reports.excerpts import excerpts
from backslide.reports.plain import inert
from backslide.reports.table import Table
from backslide.reports.view.base import GATING, Group, Item, Row, View
from backslide.reports.wording import blame_words, clipped, edit_lines
from backslide.results.base import Result
from backslide.results.comparison import BlamedEdit
from backslide.text.words import excerpt

LIMIT = 60_000
"""Bytes. A comment holds 65,536 characters; the rest is for what a workflow puts around this."""

_RESERVED = 3_000
"""For the closing tags and the line on what was left out, and for each list still to come."""
_LINES, _NOT_GATING, _LONGEST_PATCH = 10, 50, 15_000
_IN_FULL, _OF_A_KIND, _LONGEST_REPLY = 20, 3, 1200
_SIGNS = {Verdict.PASS: "✅", Verdict.REVIEW: "🟠", Verdict.BLOCK: "🛑", Verdict.INCOMPLETE: "⚠️"}
_PLAIN_WORD = re.compile(
    r"""[("'“‘]*(?!.*\bgh-\d)(?:[-+](?=\d))?[^\W_]+(?:(?:[-'’/,]|(?<=\d)[.:](?=\d))[^\W_]+)*[)"'”’.,;:!?%]*"""
    r"|->|·",
    re.IGNORECASE,
)
_TICKS = re.compile("`+")
# GitHub's parser does not match very long runs of backticks, which would let text out of its code.
_LONG_TICKS = re.compile("(`{20})`+")


class _Page:
    """Takes whole blocks while they fit, so that no fence is ever cut open."""

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self.left_out: list[str] = []
        self._size = 0

    def add(self, block: str, limit: int = LIMIT - _RESERVED) -> bool:
        size = len(block.encode()) + 2
        if fits := self._size + size <= limit:
            self.blocks.append(block)
            self._size += size
        return fits

    def fill(self, blocks: Iterable[str], total: int, noun: str, limit: int) -> None:
        shown = sum(1 for _ in takewhile(lambda block: self.add(block, limit), blocks))
        if shown < total:
            self.left_out.append(f"{total - shown:,} of {total:,} {noun}")


def markdown(view: View) -> str:
    result, page = view.result, _Page()
    page.add(f"## {_SIGNS[result.verdict]} {result.verdict.upper()}: {prose(view.why, 600)}")
    page.add(f"Backslide {_code(result.command)} · {prose(view.headline, 500)}")
    page.fill(map(_item, view.worse[: 2 * _LINES]), len(view.worse), "kinds of failure", LIMIT // 3)
    page.fill(map(_item, view.sent[:_LINES]), len(view.sent), "differences sent", LIMIT // 2)
    rest = [*map(_item, (*view.unchecked, *view.remedies)), *asides(result)]
    page.fill(rest, len(rest), "notes", LIMIT // 2)
    for block in (*_what_to_do(view), *map(figures, view.tables(_LINES))):
        page.add(block)
    groups = [group for group in Group if view.listed(group)]
    for index, group in enumerate(groups):
        rows, room = view.listed(group), LIMIT - _RESERVED * (len(groups) - index)
        page.add(f"<details><summary>{group.capitalize()} ({len(rows):,})</summary>", LIMIT)
        shown = _rows(rows if group in GATING else rows[:_NOT_GATING])
        page.fill(shown, len(rows), f"cases under “{group.capitalize()}”", room)
        page.add("</details>", LIMIT)
    if left_out := "; ".join(page.left_out):
        page.blocks.append(f"**Left out** for size: {left_out}. The `--html` report has them.")
    return "\n\n".join(page.blocks) + "\n"


def asides(result: Result) -> Iterator[str]:
    yield from (f"> **Incomplete:** {prose(line, 400)}" for line in result.problems)
    yield from (f"> **Note:** {prose(line, 400)}" for line in result.notes)


def _item(item: Item) -> str:
    title = prose(f"{item.word} · {item.title}" if item.word else item.title)
    blocks = [f"**{title}** · {prose(item.text, 500)}", _diff(item.edits)]
    for blame in item.blame[:_OF_A_KIND]:
        blocks += [f"{prose(blame_words(blame), 400)}. {prose(blame.note)}", _diff(blame.edits)]
    if item.advice:
        blocks.append(f"Advice: {prose(item.advice)}")
    if commands := [part.command for part in item.parts[:_LINES] if part.command]:
        blocks += ["To accept one change alone:", _fence("\n".join(commands))]
    return "\n\n".join(block.rstrip() for block in blocks if block)


def _diff(edits: Sequence[BlamedEdit]) -> str:
    lines = [f"{sign} {line}" for sign, text in edit_lines(edits) for line in text.splitlines()]
    return _fence(clipped("\n".join(lines), _LONGEST_REPLY), "diff") if lines else ""


def _what_to_do(view: View) -> Iterator[str]:
    """The reader of a comment has no patch file, so the command that applies it brings its text."""
    patch = view.comparison.patch_text if view.comparison else ""
    for step in view.steps:
        if step.command.startswith("git "):
            script = f"git apply <<'PATCH'\n{patch}PATCH"
            block = _fence(script, "diff")
            if patch and script in block and len(block.encode()) <= _LONGEST_PATCH:
                yield f"{step.words[:-1]}, paste this at the top of the repository:\n\n{block}"
                continue
            yield "The patch cannot be shown here. Download it with the other reports."
        yield f"{step.words}\n\n{_fence(step.command)}" if step.command else step.words


def figures(table: Table) -> str:
    lines = "  \n".join(prose(line, 400) for line in table.lines)
    if not table.rows:
        return lines
    rows = [table.header, [":--", *("--:" if title else ":--" for title in table.header[1:])]]
    for name, *rest, last in table.rows:
        # Parsers disagree on how a bar is escaped.
        name = name if name.isalpha() else _code(name.replace("|", "¦"), 60)
        rows.append([name, *rest, f"**{last}**" if last.isupper() else last])
    return "\n".join([lines, "", *(f"| {' | '.join(row)} |" for row in rows)]).lstrip()


def _rows(rows: Sequence[Row]) -> Iterator[str]:
    """The first few cases of each kind with their replies, and then a line for each other."""
    kinds: Counter[tuple[str, ...]] = Counter()
    brief: list[str] = []
    for index, row in enumerate(rows):
        reasons = [f"no reply: {row.error}"] if row.error else [*map(str, row.remarks)]
        kinds[kind := tuple(remark.check for remark in row.remarks)] += 1
        has_room = kinds[kind] <= _OF_A_KIND and index - len(brief) < _IN_FULL
        if has_room and row.group in (*GATING, Group.FLAGS):
            lines = "\n".join(f"- {prose(line, 600)}" for line in (*reasons, *row.traces))
            yield f"{_code(row.case)} · {_code(row.query, 200)}\n\n{lines}\n\n{_replies(row)}"
        else:
            brief.append(f"- {_code(row.name)} {prose('; '.join(reasons), 500)}".rstrip())
    yield from brief


def _replies(row: Row) -> str:
    """The whole of what differs or, where that is long, the part that the findings are about."""
    changes, reply = "\n".join(row.diff.split("\n")[2:]), row.reply or "(empty)"
    if len(changes or reply) <= _LONGEST_REPLY:
        return _fence(changes, "diff") if changes else _fence(reply)
    old, new = excerpts(row.baseline if changes else None, reply, row.findings)
    part = _fence(f"-{old}\n+{new}", "diff") if old else _fence(str(new))
    return f"{part}\n\nThe rest of its {len(reply):,} characters are left out."


def prose(text: str, limit: int = 300) -> str:
    """Text on one line. It must not start a line, where a number would start a list."""
    words = excerpt(text, limit).split(" ") if text.strip() else []
    runs = groupby(words, key=lambda word: bool(_PLAIN_WORD.fullmatch(word)))
    pieces = []
    for plain, run in runs:
        phrase = " ".join(run)
        inside = phrase.rstrip(".,;:")
        pieces.append(
            phrase if plain or not inside else _code(inside, limit + 3) + phrase[len(inside) :]
        )
    return " ".join(pieces)


def _code(text: str, limit: int = 120) -> str:
    text, ticks = _delimited(excerpt(text, limit) or " ", 1)
    pad = " " if "`" in text else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _fence(text: str, language: str = "text") -> str:
    text, ticks = _delimited(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _delimited(text: str, least: int) -> tuple[str, str]:
    text = _LONG_TICKS.sub(r"\1…", inert(text))
    longest = max(map(len, _TICKS.findall(text)), default=0)
    return text, "`" * max(least, longest + 1)
