"""One run's report. The summary is markup; the cases are data, which the page shows on demand."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup

from backslide.core.jsontext import dump_json
from backslide.reports.excerpts import readable
from backslide.reports.html.page import page_pieces
from backslide.reports.html.prompts import prompt_diffs
from backslide.reports.view.base import WORDS, Group, Row, View
from backslide.results.comparison import ComparedCase
from backslide.results.rates import Labels, LabelScores

_TABLE_ROWS, _MATRIX_ROWS = 200, 20


def html_pieces(view: View, index: str = "") -> Iterator[str]:
    """The page. `index` is the address of the site's front page, where it is part of one."""
    result, compared = view.result, view.comparison
    selections: list[tuple[str, list[str]]] = []

    def link(label: str, cases: Collection[str], group: Group | None = None) -> str:
        """The address at which the list shows only these cases, under this label."""
        selections.append((label, sorted(cases)))
        return "#" + urlencode({"only": len(selections)} | ({"group": group} if group else {}))

    gravity: dict[str, int] = {}
    for (category, _), cell in view.grid.items():
        if category is not None:
            gravity[category] = max(gravity.get(category, 0), WORDS.index(cell.word))
    cases = {case.id: case for case in compared.compared} if compared else {}
    return page_pieces(
        "report.html",
        view=view,
        result=result,
        comparison=compared,
        index=index,
        link=link,
        categories=sorted(gravity, key=lambda category: (-gravity[category], category)),
        diffs=prompt_diffs(compared.prompts, compared.tools, compared.blame) if compared else [],
        figures=[table.cut(_TABLE_ROWS) for table in view.figures],
        matrix=_matrix(result.labels) if result.labels else None,
        rows=_script(_row(row, cases.get(row.case)) for row in view.every_row()),
        selections=_script(selections),  # The page reads this last, when all its links are made.
    )


def _matrix(labels: Labels | LabelScores) -> dict[str, Any]:
    """Of many labels, those that fell furthest or, in a run, score least."""
    old, new = (labels.baseline, labels.variant) if isinstance(labels, Labels) else (labels, labels)

    def standing(label: str) -> tuple[float, float]:
        recall = new.per_label[label].recall
        return recall - old.per_label[label].recall, recall

    shown = sorted(sorted(new.per_label, key=standing)[:_MATRIX_ROWS])
    given = {answer for side in (old, new) for label in shown for answer in side.confusion[label]}
    answers = [*shown, *sorted(given.difference(shown))]
    cases = {(cell.label, cell.answer): cell.cases for cell in new.cells}
    return {"old": old, "new": new, "labels": shown, "answers": answers, "cases": cases}


def _script(values: Iterable[object]) -> Iterator[Markup]:
    """The members of a JSON array. No `<` is left in them, so they cannot end their element."""
    for position, value in enumerate(values):
        yield Markup(("," if position else "") + dump_json(value).replace("<", "\\u003c") + "\n")


def _row(row: Row, compared: ComparedCase | None) -> dict[str, Any]:
    old, new = (row.findings, []) if row.group is Group.FIXES else ([], row.findings)
    modes = [remark.mode for remark in row.remarks]
    passes = compared.variant_passed if compared else {m for _, m in row.passed}.difference(modes)
    values = {
        "group": row.group,
        "id": row.case,
        "name": row.name,
        "category": row.category,
        "query": row.query,
        "where": ":".join(str(part) for part in row.place if part),
        "baseline": None if row.baseline is None else readable(row.baseline, old),
        "reply": None if row.reply is None else readable(row.reply, new),
        "given": [replace(one, text=readable(one.text).text) for one in row.given] or None,
        "steps": row.steps or None,
        "error": row.error,
        "remarks": [one._asdict() | {"findings": (), "word": one.word} for one in row.remarks],
        "passed": ", ".join(name for name, _ in row.passed),
        "modes": list(dict.fromkeys(modes)) or sorted(passes),
        "passes": sorted(passes),
        "baseline_passes": compared.baseline_passed if compared else None,
    }
    return {name: value for name, value in values.items() if value is not None}
