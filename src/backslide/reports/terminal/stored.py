"""The list of stored runs."""

from __future__ import annotations

from collections.abc import Sequence

from backslide.reports.terminal.screen import STYLES, Part, Screen
from backslide.reports.wording import count, when
from backslide.store.runs import RunRow


def show_runs(screen: Screen, rows: Sequence[RunRow], last: int) -> None:
    if earlier := rows[:-last]:
        screen.line((f"{count(len(earlier), 'earlier run')}: raise --last to see them.", "dim"))
    lines: list[list[Part]] = [
        [
            str(row.id),
            when(row.date),
            row.command,
            (row.verdict, STYLES.get(row.verdict.upper(), "")),
        ]
        for row in rows[-last:]
    ]
    screen.table([["run", "date", "command", "verdict"], *lines], left=(1, 2, 3))
