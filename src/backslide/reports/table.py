"""A table of figures that any report can show."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from backslide.text.words import excerpt


@dataclass(slots=True)
class Table:
    """Its first column has names, and a column with no title has remarks."""

    header: Sequence[str]
    lines: Sequence[str] = ()
    """The sentences that go with it. They stand alone if it has no rows."""
    width: int = 40
    """Longer names are cut short."""
    rows: list[list[str]] = field(default_factory=list)
    cases: list[Sequence[str]] = field(default_factory=list)
    """For each row, the cases that it counts, where those are known."""

    def add(self, name: str, *cells: str | int, cases: Sequence[str] = ()) -> None:
        figures = (f"{cell:,}" if isinstance(cell, int) else cell for cell in cells)
        self.rows.append([excerpt(name, self.width), *figures])
        self.cases.append(cases)

    def cut(self, shown: int) -> Table:
        """With one row in place of all those after the first `shown`."""
        if len(self.rows) <= shown + 1:
            return self
        short = replace(self, rows=self.rows[:shown], cases=self.cases[:shown])
        rest = [case for cases in self.cases[shown:] for case in cases]
        short.add(f"and {len(self.rows) - shown:,} more", *[""] * len(self.header[1:]), cases=rest)
        return short
