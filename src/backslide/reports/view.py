"""A run or a comparison in the one shape that the JUnit, Markdown and HTML reports render."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from backslide.core.grades import Mode
from backslide.reports.next_steps import next_steps
from backslide.reports.rows import GATING, Group, Remark, Row, checked_row, compared_rows
from backslide.reports.verdicts import comparison_verdict, run_verdict
from backslide.reports.wording import headline, repair_words
from backslide.results.blame import Blamed
from backslide.results.comparison import Blame, Comparison
from backslide.results.run import Cluster, RunResult

Reportable = RunResult | Comparison


@dataclass(frozen=True, slots=True)
class Cell:
    """Cases passed and checked in one mode, and in a comparison how they moved."""

    passed: int = 0
    checked: int = 0
    baseline_passed: int = 0
    baseline_checked: int = 0
    worse: int = 0
    fixed: int = 0
    word: str = ""
    """What the gravest failure here does to the build."""


@dataclass(frozen=True, slots=True)
class Bug:
    """A cluster of failures, with its best example and what blame found."""

    cluster: Cluster
    word: str
    example: Row | None
    remark: Remark | None
    blame: tuple[Blame, ...]


_WORDS = ("", "log", "flag", "REVIEW", "BLOCK")
"""What failures do to the build, the least first."""


class View:
    def __init__(self, result: Reportable) -> None:
        self.result = result
        self.comparison = result if isinstance(result, Comparison) else None
        if isinstance(result, Comparison):
            self.total, self.why = result.total_tests, comparison_verdict(result)
            rows = list(compared_rows(result))
        else:
            self.total, self.why = len(result.cases), run_verdict(result)
            rows = [checked_row(case, result.gate_level) for case in result.cases]
        self.headline = headline(result, self.total)
        place = {group: index for index, group in enumerate(Group)}
        self.rows = sorted(rows, key=lambda row: (place[row.group], -_gravity(row)))
        self.blame = self.comparison.blame if self.comparison else ()
        repair = result.repair if isinstance(result, Blamed) else None
        self.steps = next_steps(result, elsewhere=True)
        self.patch = repair_words(repair) if repair else ""

    def listed(self, *groups: Group) -> list[Row]:
        return [row for row in self.rows if row.group in groups]

    @cached_property
    def grid(self) -> dict[tuple[str, Mode], Cell]:
        words: dict[tuple[str, Mode], str] = {}
        for row in self.listed(*GATING, Group.ERRORS, Group.FLAGS):
            for remark in row.remarks:
                if not remark.undecided:
                    key = row.category, remark.mode
                    words[key] = _gravest([words.get(key, ""), remark.word])
        if isinstance(self.result, RunResult):
            cells = {(t.category, t.mode): Cell(t.passed, t.checked) for t in self.result.grid}
        else:
            cells = {
                (s.category, s.mode): Cell(
                    s.variant_passed,
                    s.variant_checked,
                    s.baseline_passed,
                    s.baseline_checked,
                    s.worse,
                    s.fixed,
                )
                for s in self.result.grid
            }
        return {key: replace(cell, word=words.get(key, "")) for key, cell in cells.items()}

    @cached_property
    def modes(self) -> dict[Mode, Cell]:
        """Each tested mode's total over the categories."""
        found = {m: [cell for (_, mode), cell in self.grid.items() if mode is m] for m in Mode}
        return {mode: _total(cells) for mode, cells in found.items() if cells}

    @cached_property
    def categories(self) -> list[str]:
        """Those with the gravest failures first."""
        ranks: dict[str, int] = {}
        for (category, _), cell in self.grid.items():
            ranks[category] = max(ranks.get(category, 0), _WORDS.index(cell.word))
        return sorted(ranks, key=lambda category: (-ranks[category], category))

    @cached_property
    def bugs(self) -> list[Bug]:
        seen: dict[tuple[str, str], tuple[Row, Remark]] = {}
        for row in self.rows:
            for remark in row.remarks:
                seen.setdefault((row.case, remark.check), (row, remark))
        bugs = []
        for cluster in self.result.clusters:
            keys = [(case, check) for case in cluster.cases for check in cluster.checks]
            found = [seen[key] for key in keys if key in seen]
            example, best = max(found, key=lambda pair: _repeats(pair[1]), default=(None, None))
            word = _gravest(remark.word for _, remark in found if not remark.undecided)
            blamed = (
                b for b in self.blame if any(_blames(b, cluster.cases, c) for c in cluster.checks)
            )
            bugs.append(Bug(cluster, word, example, best, tuple(blamed)))
        return bugs

    @property
    def other_blame(self) -> list[Blame]:
        """What blame found of a rise in cost or latency, which is no bug's."""
        return [b for b in self.blame if not any(b in bug.blame for bug in self.bugs)]


def _blames(blame: Blame, cases: Iterable[str], check: str) -> bool:
    """Whether this blame speaks of that check on any of those cases."""
    return (not blame.checks or check in blame.checks) and not set(blame.cases).isdisjoint(cases)


def _gravest(words: Iterable[str]) -> str:
    return max(words, key=_WORDS.index, default="")


def _repeats(remark: Remark) -> int:
    return remark.evidence.repeats if remark.evidence else 0


def _gravity(row: Row) -> int:
    return max((remark.severity.rank for remark in row.remarks), default=0)


def _total(cells: Sequence[Cell]) -> Cell:
    counts = ((c.passed, c.checked, c.baseline_passed, c.baseline_checked) for c in cells)
    passed, checked, old_passed, old_checked = map(sum, zip(*counts, strict=True))
    worse, fixed = sum(c.worse for c in cells), sum(c.fixed for c in cells)
    word = _gravest(cell.word for cell in cells)
    return Cell(passed, checked, old_passed, old_checked, worse, fixed, word)
