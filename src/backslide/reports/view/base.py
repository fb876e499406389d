"""The view, and the rows and summary lines that it is made of."""

from __future__ import annotations

import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from backslide.core.grades import Mode, Severity, Verdict
from backslide.core.names import SAMPLE_CATEGORY
from backslide.core.types import Finding
from backslide.reports.table import Table
from backslide.reports.wording import RUN_AGAIN, Advice, count, evidence_words, headline, trajectory
from backslide.results.base import Input, Result
from backslide.results.run import Cluster, RunResult, Tally
from backslide.results.steps import StepResult
from backslide.text.words import excerpt, some_of

if TYPE_CHECKING:
    from backslide.results.comparison import Blame, BlamedEdit, Comparison, Evidence, Shift


class Group(StrEnum):
    """The lists in which cases are shown, the most pressing first."""

    REGRESSIONS = "regressions"
    NEW_FAILING = "new and failing"
    FAILED = "failed"
    ERRORS = "errors"
    FLAGS = "flags"
    ACCEPTED = "accepted"
    FIXES = "fixes"
    ALREADY_FAILING = "already failing"
    BORDERLINE = "borderline"
    NOISE = "noise"
    UNCHECKED = "unchecked"
    PASSED = "passed"


GATING = (Group.REGRESSIONS, Group.NEW_FAILING, Group.FAILED)
WORDS = ("", "error", "log", "flag", "REVIEW", "BLOCK")
"""What a failure does to the build, the least first."""
HABIT = "habit"
_COUNTED_AGAINST = (*GATING, Group.ERRORS, Group.FLAGS)
_DERIVED_ID = re.compile(r".+-[0-9a-f]{8}(-\d+)?")


class Remark(NamedTuple):
    """A check that failed on a case, or could not decide."""

    check: str
    mode: Mode
    severity: Severity
    reason: str
    findings: tuple[Finding, ...]
    gating: bool
    undecided: bool = False
    evidence: Evidence | None = None
    note: str = ""
    similarity: float | None = None
    drift: Sequence[str] = ()

    @property
    def word(self) -> str:
        if self.gating:
            return "BLOCK" if self.severity is Severity.CRITICAL else "REVIEW"
        return "error" if self.undecided else "log" if self.severity is Severity.LOW else "flag"

    def __str__(self) -> str:
        asides = "; ".join(filter(None, [evidence_words(self.evidence), self.note]))
        return f"{self.check}: {self.reason}" + (f" ({asides})" if asides else "")


class Row(NamedTuple):
    """One case in one list. Only a comparison has a `baseline`."""

    group: Group
    case: str
    category: str
    query: str
    place: tuple[str, int] = ("", 0)
    """Its file and line."""
    given: tuple[Input, ...] = ()
    reply: str | None = None
    remarks: Sequence[Remark] = ()
    baseline: str | None = None
    diff: str = ""
    error: str | None = None
    passed: Sequence[tuple[str, Mode]] = ()
    calls: str = ""
    """The tool calls in words; in a comparison, only where the sides differ."""
    steps: Sequence[Sequence[StepResult]] = ()
    """An application's calls to models, for each side."""

    @property
    def name(self) -> str:
        """Its id or, where that is only a hash, its query."""
        return excerpt(self.query) if self.query and _DERIVED_ID.fullmatch(self.case) else self.case

    @property
    def findings(self) -> list[Finding]:
        return [finding for remark in self.remarks for finding in remark.findings]

    @property
    def traces(self) -> list[str]:
        """A line for the tool calls, and one for the steps."""
        steps = " -> ".join(trajectory(list(map(_step_words, side))) for side in self.steps)
        return list(filter(None, [self.calls, steps and f"steps: {steps}"]))


def _step_words(step: StepResult) -> str:
    did = [f"failed, {step.status}"] if step.error else [call.name for call in step.tool_calls]
    return f"{step.model} ({', '.join(did)})" if did else step.model


@dataclass(frozen=True, slots=True)
class Item:
    """One line of the summary, and the cases that it counts."""

    title: str
    text: str
    cases: Sequence[str] = ()
    group: Group | None = None
    """The list that holds those cases' rows, if one does."""
    word: str = ""
    failures: list[tuple[Row, Remark]] = field(default_factory=list)
    advice: str = ""
    blame: Sequence[Blame] = ()
    edits: Sequence[BlamedEdit] = ()
    """The text that the line is about: one that was sent, or that a patch adds."""
    parts: Sequence[Item] = ()
    """The distinct changes or confusions that it sums up."""
    command: str = ""
    """What accepts this part alone."""

    @property
    def example(self) -> tuple[Row, Remark] | None:
        """The failure that repeated most often."""
        return max(self.failures, key=lambda f: getattr(f[1].evidence, "repeats", 0), default=None)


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


@dataclass(kw_only=True)
class View:
    """The summary is `worse`, `sent`, `unchecked`, `not_worse` and `remedies`, in that order."""

    result: RunResult | Comparison
    comparison: Comparison | None = None
    total: int
    why: str
    """Why the result ended as it did, in a line."""
    worse: Sequence[Item]
    sent: Sequence[Item] = ()
    unchecked: Sequence[Item]
    not_worse: Sequence[Item] = ()
    remedies: Sequence[Item] = ()
    steps: Sequence[Advice]
    figures: Sequence[Table]
    """The rates, the labels and what the replies cost."""
    categories: Sequence[Table] = ()
    rows: Sequence[Row]
    """The cases that have a failure or an error."""
    every_row: Callable[[], Iterable[Row]]
    """With the other cases too, which can be very many."""

    def __post_init__(self) -> None:
        self.headline = headline(self.result, self.total)
        if self.result.verdict is Verdict.INCOMPLETE:
            self.why = "not everything could be checked, so this is no pass"
            self.steps = [RUN_AGAIN]
        elif self.result.passed and {one.category for one in self.result.grid} == {SAMPLE_CATEGORY}:
            self.why += ", all samples that test little"

    def listed(self, *groups: Group) -> list[Row]:
        return [row for row in self.rows if row.group in groups]

    @cached_property
    def grid(self) -> dict[tuple[str | None, Mode], Cell]:
        """By category and mode. The category None is all of them together."""
        cells: dict[tuple[str | None, Mode], Cell] = defaultdict(Cell)
        for one in self.result.grid:
            for cell in cells[one.category, one.mode], cells[None, one.mode]:
                cell.add(one)
        for row, remark in _failures(self.rows):
            for key in {(row.category, remark.mode), (None, remark.mode)} & cells.keys():
                cells[key].cases[row.group].add(row.case)
                if row.group in _COUNTED_AGAINST:
                    cells[key].word = max(cells[key].word, remark.word, key=WORDS.index)
        return dict(cells)

    @property
    def modes(self) -> dict[Mode, Cell]:
        return {mode: self.grid[None, mode] for mode in Mode if (None, mode) in self.grid}

    def tables(self, shown: int) -> Iterator[Table]:
        """All the figures, for a report that has no grid. Each table has about `shown` rows."""
        header = ["baseline", "variant", "worse", "fixed"]
        modes = Table(["mode", *(header if self.comparison else ["passed", "failed"]), ""])
        for mode, cell in self.modes.items():
            if self.comparison:
                before = f"{cell.baseline_passed:,}/{cell.baseline_checked:,}"
                worse, fixed = len(cell.cases[Group.REGRESSIONS]), len(cell.cases[Group.FIXES])
                modes.add(mode, before, str(cell), worse, fixed, cell.word)
            else:
                modes.add(mode, str(cell), cell.checked - cell.passed, cell.word)
        if modes.rows:
            yield modes
        yield from (table.cut(shown) for table in (*self.figures, *self.categories))


def most_pressing_first(rows: Iterable[Row]) -> list[Row]:
    places = {group: place for place, group in enumerate(Group)}

    def order(row: Row) -> tuple[int, int]:
        return places[row.group], -max((remark.severity.rank for remark in row.remarks), default=0)

    return sorted(rows, key=order)


def kinds_of_failure(
    clusters: Iterable[Cluster], rows: Iterable[Row], habits: Container[str] = ()
) -> list[Item]:
    """A line for each cluster, each habit, and each other check that failed."""
    items: dict[object, Item] = {}
    clustered: dict[tuple[str, str], Item] = {}
    for one in (one for one in clusters if one.cause not in habits):
        items[one] = Item(one.mode, one.summary, advice=one.advice)
        clustered |= dict.fromkeys(product(one.cases, one.checks), items[one])
    for row, remark in _failures(row for row in rows if row.group in _COUNTED_AGAINST):
        has_cluster = row.baseline is None or row.group is Group.REGRESSIONS
        if remark.reason in habits:
            item = items.setdefault(remark.reason, Item(HABIT, remark.reason))
        elif has_cluster and (row.case, remark.check) in clustered:
            item = clustered[row.case, remark.check]
        else:
            title = row.group if row.group is Group.NEW_FAILING else remark.mode
            item = items.setdefault((title, remark.word, remark.check), Item(title, ""))
        item.failures.append((row, remark))
    return [_worded(item) for item in items.values() if item.failures]


def gaps(lists: dict[str, Sequence[str]], never_tested: Sequence[Mode]) -> list[Item]:
    """A line for each of these lists of cases, and one for the modes that had no check."""
    items = [Item(title, some_of(cases), cases) for title, cases in lists.items() if cases]
    return [*items, Item("never tested", ", ".join(never_tested))] if never_tested else items


def patch_command(result: Result, command: str = "compare", patch: str = "fix.patch") -> str:
    return shlex.join(["backslide", command, *result.arguments, "--patch", patch])


def _failures(rows: Iterable[Row]) -> Iterator[tuple[Row, Remark]]:
    return ((row, remark) for row in rows for remark in row.remarks if not remark.undecided)


def _worded(item: Item) -> Item:
    """With its cases and its word. One case alone is named, with its own reason."""
    rows, remarks = zip(*item.failures, strict=True)
    cases = list(dict.fromkeys(row.case for row in rows))
    text = item.text or in_cases((remark.reason for remark in remarks), cases)
    if len(cases) == 1 and item.title != HABIT and item.example:
        text = example_words(*item.example)
    group = rows[0].group if all(row.group is rows[0].group for row in rows) else None
    word = max((remark.word for remark in remarks), key=WORDS.index)
    return replace(item, text=text, cases=cases, group=group, word=word)


def example_words(row: Row, remark: Remark) -> str:
    reruns = evidence_words(remark.evidence)
    return f"{row.name}: {excerpt(remark.reason, 300)}" + (reruns and f" ({reruns})")


def in_cases(reasons: Iterable[str], cases: Sequence[str]) -> str:
    return f"{some_of([*map(excerpt, dict.fromkeys(reasons))], 3)} ({count(len(cases), 'case')})"
