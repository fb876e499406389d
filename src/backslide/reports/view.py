"""A run or a comparison in the one shape that the terminal and every report file render."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from backslide.core.grades import Mode, Status
from backslide.reports import summary
from backslide.reports.figures import Figures, category_figures, figures_of
from backslide.reports.rows import GATING, WORDS, Group, Row, checked_row, compared_rows
from backslide.reports.verdicts import verdict_words
from backslide.reports.wording import headline
from backslide.results.comparison import Comparison, Shift
from backslide.results.run import RunResult, Tally

Reportable = RunResult | Comparison
_COUNTED_AGAINST = (*GATING, Group.ERRORS, Group.FLAGS)


@dataclass(slots=True)
class Cell:
    """The cases passed and checked in one mode, on each side."""

    passed: int = 0
    checked: int = 0
    baseline_passed: int = 0
    baseline_checked: int = 0
    word: str = ""
    """What the gravest failure here does to the build."""
    cases: dict[Group | None, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Those that failed on a side, by their list. Under None, all that the variant fails."""

    def add(self, counted: Tally | Shift) -> None:
        if isinstance(counted, Tally):
            self.passed += counted.passed
            self.checked += counted.checked
        else:
            self.passed += counted.variant_passed
            self.checked += counted.variant_checked
            self.baseline_passed += counted.baseline_passed
            self.baseline_checked += counted.baseline_checked
            self.cases[None].update(counted.failing)

    def __str__(self) -> str:
        return f"{self.passed:,}/{self.checked:,}"


class View:
    def __init__(self, result: Reportable) -> None:
        self.result = result
        self.comparison = compared = result if isinstance(result, Comparison) else None
        if isinstance(result, Comparison):
            self.total, rows = result.total_tests, list(compared_rows(result))
        else:
            self.total, bad = len(result.cases), (Status.FAIL, Status.ERROR)
            cases = (c for c in result.cases if c.error or any(r.status in bad for r in c.checks))
            rows = [checked_row(case, result.gate_level) for case in cases]
        place = {group: index for index, group in enumerate(Group)}
        self.rows = sorted(rows, key=lambda row: (place[row.group], -_gravity(row)))
        """The cases that a check has something to say of."""
        self.why, self.headline = verdict_words(result), headline(result, self.total)
        self.worse = summary.worse(result, self.listed(*_COUNTED_AGAINST))
        self.sent = list(summary.sent(compared)) if compared else []
        self.unchecked = list(summary.unchecked(result, self.rows))
        self.remedies = list(summary.remedies(compared)) if compared else []
        self.not_worse = list(summary.not_worse(self.rows))

    def listed(self, *groups: Group) -> list[Row]:
        return [row for row in self.rows if row.group in groups]

    def every_row(self) -> Iterator[Row]:
        """With the other cases too, which can be very many."""
        yield from self.rows
        result, listed = self.result, {row.case for row in self.rows}
        if isinstance(result, RunResult):
            yield from (
                checked_row(c, result.gate_level) for c in result.cases if c.id not in listed
            )
            return
        unchecked = set(result.unchecked)
        for case in (case for case in result.compared if case.id not in listed):
            group = Group.UNCHECKED if case.id in unchecked else Group.PASSED
            yield Row(group, case.id, case.category, case.query)

    @cached_property
    def grid(self) -> dict[tuple[str | None, Mode], Cell]:
        """By category and mode. The category None is all of them together."""
        cells: dict[tuple[str | None, Mode], Cell] = defaultdict(Cell)
        for one in self.result.grid:
            for cell in cells[one.category, one.mode], cells[None, one.mode]:
                cell.add(one)
        for row in self.rows:
            for remark in row.remarks:
                keys = {(row.category, remark.mode), (None, remark.mode)} & cells.keys()
                for key in keys if remark.word != "error" else ():
                    cells[key].cases[row.group].add(row.case)
                    if row.group in _COUNTED_AGAINST:
                        cells[key].word = max(cells[key].word, remark.word, key=WORDS.index)
        return dict(cells)

    @property
    def modes(self) -> dict[Mode, Cell]:
        return {mode: self.grid[None, mode] for mode in Mode if (None, mode) in self.grid}

    def tables(self, shown: int) -> Iterator[Figures]:
        """The modes, rates, labels, measures and categories, each cut to about `shown` rows."""
        header = (
            ("baseline", "variant", "worse", "fixed") if self.comparison else ("passed", "failed")
        )
        if rows := [(mode, *self._counts(cell), cell.word) for mode, cell in self.modes.items()]:
            yield Figures((), (("mode", *header, ""), *rows))
        yield from figures_of(self.result, shown)
        if self.comparison:
            yield from category_figures(self.comparison.categories, shown)

    def _counts(self, cell: Cell) -> tuple[str, ...]:
        if not self.comparison:
            return str(cell), f"{cell.checked - cell.passed:,}"
        moved = (f"{len(cell.cases[group]):,}" for group in (Group.REGRESSIONS, Group.FIXES))
        return f"{cell.baseline_passed:,}/{cell.baseline_checked:,}", str(cell), *moved


def _gravity(row: Row) -> int:
    return max((remark.severity.rank for remark in row.remarks), default=0)
