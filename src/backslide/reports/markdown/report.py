"""The verdict and its causes first, then as many cases as fit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from backslide.core.grades import Mode, Verdict
from backslide.reports.excerpts import excerpts
from backslide.reports.figures import Figures, figures_of, ranking_figures, ranking_verdict
from backslide.reports.markdown.quoting import cell, code, fence, prose
from backslide.reports.next_steps import Step
from backslide.reports.rows import GATING, Group, Row, reason_words, remark_words
from backslide.reports.view import Bug, View
from backslide.reports.wording import blame_words, clipped, count, edit_kind, evidence_words
from backslide.results.comparison import Blame, BlamedEdit
from backslide.results.rank import Ranking
from backslide.text.words import set_percent, some_of

LIMIT = 60_000
"""Bytes. A comment holds 65,536 characters; the rest is for what a workflow puts around this."""

_RESERVED = 3_000
"""For the closing tags, the line on what was left out, and the next steps."""
_BUGS, _LINES, _NOT_GATING = 10, 10, 50
_IN_FULL, _OF_A_KIND, _LONGEST_REPLY = 20, 3, 1200
_SIGNS = {Verdict.PASS: "✅", Verdict.REVIEW: "🟠", Verdict.BLOCK: "🛑", Verdict.INCOMPLETE: "⚠️"}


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
        shown = 0
        for block in blocks:
            if not self.add(block, limit):
                break
            shown += 1
        if shown < total:
            self.left_out.append(f"{total - shown:,} of {total:,} {noun}")


def markdown(view: View) -> str:
    result, page = view.result, _Page()
    page.add(f"## {_SIGNS[result.verdict]} {result.verdict.upper()}: {prose(view.why, 600)}")
    page.add(f"Backslide {code(result.command)} · {prose(view.headline, 500)}")
    for title, lines in (("Incomplete", result.problems), ("Note", result.notes)):
        blocks = (f"> **{title}:** {prose(line, 400)}" for line in lines)
        page.fill(blocks, len(lines), f"lines marked “{title}”", LIMIT // 4)
    page.add(_modes(view))
    if result.never_tested:
        page.add(f"Never tested: {', '.join(result.never_tested)}.")
    for figures in figures_of(result, _LINES):
        page.add(_figures(figures))
    page.fill(map(_bug, view.bugs[:_BUGS]), len(view.bugs), "kinds of failure", LIMIT // 2)
    for blame in view.other_blame[:_LINES]:
        page.add(f"**{', '.join(map(prose, blame.checks))}:** {_blame(blame)}")
    page.add(view.patch and f"**Patch:** {prose(view.patch, 500)}")
    _categories(page, view)
    if comparison := view.comparison:
        page.add(_names("**Removed:**", comparison.removed))
        page.add(_names("**Not checked:**", comparison.unchecked))
    groups = [group for group in Group if group is not Group.PASSED and view.listed(group)]
    for index, group in enumerate(groups):
        # Each later list keeps some room, so that fixes are still shown beside many breaks.
        room = LIMIT - _RESERVED - 3000 * (len(groups) - index - 1)
        _cases(page, group, view.listed(group), room)
    if page.left_out:
        page.blocks.append(
            f"**Left out** for size: {'; '.join(page.left_out)}. "
            "The `--html` and `--json` reports hold everything."
        )
    return "\n\n".join(filter(None, [*page.blocks, *_steps(view.steps)])) + "\n"


def ranking_markdown(result: Ranking) -> str:
    blocks = [f"## Ranking: {prose(ranking_verdict(result), 600)}"]
    blocks += [f"> **Incomplete:** {prose(line, 400)}" for line in result.problems]
    blocks += [f"> **Note:** {prose(line, 400)}" for line in result.notes]
    return "\n\n".join([*blocks, _figures(ranking_figures(result))]) + "\n"


def _steps(steps: Sequence[Step]) -> Iterator[str]:
    if steps:
        yield "**What to do**"
    for step in steps:
        yield step.words
        if step.command:
            yield fence(step.command)


def _figures(figures: Figures) -> str:
    lines = "  \n".join(prose(line, 400) for line in figures.lines)
    if not figures.table:
        return lines
    header, *rows = figures.table
    table = _table(header, [[cell(name), *rest] for name, *rest in rows])
    return f"{lines}\n\n{table}".lstrip()


def _names(title: str, cases: Sequence[str]) -> str:
    return f"{title} {some_of([code(case) for case in cases])}" if cases else ""


def _modes(view: View) -> str:
    compared = view.comparison is not None
    header = ["baseline", "variant", "worse", "fixed"] if compared else ["passed", "failed"]
    rows = []
    for mode in Mode:
        if total := view.modes.get(mode):
            now = f"{total.passed:,}/{total.checked:,}"
            before = f"{total.baseline_passed:,}/{total.baseline_checked:,}"
            moved = [before, now, f"{total.worse:,}", f"{total.fixed:,}"]
            figures = moved if compared else [now, f"{total.checked - total.passed:,}"]
            rows.append(
                [mode, *figures, f"**{total.word}**" if total.word.isupper() else total.word]
            )
    return _table(["mode", *header, ""], rows) if rows else ""


def _categories(page: _Page, view: View) -> None:
    rates = view.comparison.categories if view.comparison else ()
    worse = sorted((rate for rate in rates if rate.regressions), key=lambda rate: -rate.rate)
    if len(rates) < 2 or not worse:
        return
    rows = [
        [
            cell(r.category),
            f"{r.regressions:,}/{r.total:,}",
            f"{r.rate:.0%} ({r.low:.0%} to {r.high:.0%})",
            "" if r.limit is None else set_percent(r.limit),
        ]
        for r in worse[:_LINES]
    ]
    page.add(_table(["category", "regressed", "rate (95% interval)", "limit"], rows))
    if len(worse) > _LINES:
        page.left_out.append(f"{len(worse) - _LINES:,} of {len(worse):,} categories that regressed")


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = [":--", *("--:" if name else ":--" for name in header[1:])]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _bug(bug: Bug) -> str:
    cluster = bug.cluster
    reruns = evidence_words(bug.remark.evidence) if bug.remark and len(cluster.cases) == 1 else ""
    title = f"**{cluster.mode}:** {prose(cluster.summary, 400)}"
    lines = [f"{title} ({reruns})" if reruns else title]
    if len(cluster.cases) > 1:
        lines.append(_names("Cases:", cluster.cases))
    if cluster.advice and not any(blame.verified for blame in bug.blame):
        lines.append(f"Advice: {prose(cluster.advice)}")
    blamed = [_blame(blame) for blame in bug.blame[:3]]
    if len(bug.blame) > len(blamed):
        blamed.append(f"And {count(len(bug.blame) - len(blamed), 'more cause')}.")
    return "\n\n".join(["  \n".join(lines), *blamed])


def _blame(blame: Blame) -> str:
    words = f"{prose(blame_words(blame), 400)}. {prose(blame.note)}".rstrip()
    lines = [
        f"{sign} {line}"
        for edit in blame.edits
        for sign, text in _sides(edit)
        for line in text.splitlines()
    ]
    diff = fence(clipped("\n".join(lines), _LONGEST_REPLY), "diff")
    return f"{words}\n\n{diff}" if lines else words


def _sides(edit: BlamedEdit) -> list[tuple[str, str]]:
    moved = edit_kind(edit) == "moved"
    return [("moved:", edit.after)] if moved else [("-", edit.before), ("+", edit.after)]


def _cases(page: _Page, group: Group, rows: Sequence[Row], room: int) -> None:
    page.add(f"<details><summary>{group.capitalize()} ({len(rows):,})</summary>", LIMIT)
    shown = rows if group in GATING else rows[:_NOT_GATING]
    page.fill(_rows(group, shown), len(rows), f"cases under “{group.capitalize()}”", room)
    page.add("</details>", LIMIT)


def _rows(group: Group, rows: Sequence[Row]) -> Iterator[str]:
    """The first few cases of each kind with their replies, and then a line for each other."""
    kinds: Counter[tuple[str, ...]] = Counter()
    brief: list[str] = []
    for index, row in enumerate(rows):
        reasons = [f"no reply: {row.error}"] if row.error else [*map(remark_words, row.remarks)]
        kinds[kind := tuple(remark.check for remark in row.remarks)] += 1
        if (
            group in (*GATING, Group.FLAGS)
            and kinds[kind] <= _OF_A_KIND
            and index - len(brief) < _IN_FULL
        ):
            lines = [f"- {code(r.check)} {prose(reason_words(r), 600)}" for r in row.remarks]
            if row.calls:
                lines.append(f"- {prose(row.calls, 500)}")
            title = f"{code(row.case)} · {code(row.query, 200)}"
            yield "\n\n".join([title, "\n".join(lines), _replies(row)])
        else:
            brief.append(f"- {code(row.case)} {prose('; '.join(reasons), 500)}".rstrip())
    yield from brief


def _replies(row: Row) -> str:
    """The whole of what differs or, where that is long, the part that the findings are about."""
    changes, reply = "\n".join(row.diff.split("\n")[2:]), row.reply or "(empty)"
    if len(changes or reply) <= _LONGEST_REPLY:
        return fence(changes, "diff") if changes else fence(reply)
    findings = [finding for remark in row.remarks for finding in remark.findings]
    old, new = excerpts(row.baseline if changes else None, reply, findings)
    part = fence(f"-{old}\n+{new}", "diff") if old else fence(str(new))
    return f"{part}\n\nThe rest of its {len(reply):,} characters are left out."
