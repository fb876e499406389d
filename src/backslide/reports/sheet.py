"""A CSV sheet on which people score replies. It leaves out the judge's scores, which would sway."""

from __future__ import annotations

import csv
import io

from backslide.reports.plain import visible
from backslide.results.tone import ToneResult


def scoring_sheet(result: ToneResult) -> str:
    sheet = io.StringIO()
    sheet.write("\ufeff")  # Without it, Excel does not read the file as UTF-8.
    writer = csv.writer(sheet)
    writer.writerow(["id", "rubric", "score", "query", "reply", "reply_hash"])
    for s in (*result.scores, *result.rulings):
        writer.writerow([*map(_as_text, (s.case, s.rubric, "", s.query, s.output)), s.reply_hash])
    return sheet.getvalue()


def _as_text(cell: str) -> str:
    """A cell that no spreadsheet will take for a formula."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{visible(cell)}" if is_formula else visible(cell)
