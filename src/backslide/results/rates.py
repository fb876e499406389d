"""Checks that are judged by their rate, and the scores of a labelled set."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Rate:
    """In a run: the cases that passed a check, and the 95% interval of their share."""

    check: str
    passed: int
    checked: int
    low: float
    high: float
    minimum: float | None = None

    @property
    def rate(self) -> float:
        return self.passed / self.checked

    @property
    def is_met(self) -> bool:
        return self.minimum is not None and not self.too_low

    @property
    def too_low(self) -> bool:
        return self.minimum is not None and round(self.rate, 9) < self.minimum


@dataclass(frozen=True, slots=True)
class Change:
    """The variant's share less the baseline's, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True)
class RateChange:
    """In a comparison: how the share of cases that pass a check moved."""

    check: str
    checked: int
    baseline: float
    variant: float
    change: Change
    worse: int
    better: int
    p_value: float
    fell: bool = False
    """The rate of all the cases fell, by more than chance."""
    fell_in: tuple[str, ...] = ()
    """The labels, or for another check the categories, whose own rate did."""
    visible_fall: float | None = None
    """The smallest net fall that would have counted. None where the set is too small for any."""


@dataclass(frozen=True, slots=True)
class LabelScore:
    """`support` is the number of rows that have this label."""

    support: int
    recall: float
    precision: float | None
    f1: float


@dataclass(frozen=True, slots=True)
class Confusion:
    """The rows of one label that got one answer."""

    label: str
    answer: str
    count: int
    cases: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class LabelScores:
    """One side's answers on a labelled set."""

    accuracy: float
    macro_f1: float
    per_label: dict[str, LabelScore]
    confusion: dict[str, dict[str, int]]
    """Rows by their label, then by the answer. One that is no label of the set is "(other)"."""
    cells: tuple[Confusion, ...] = ()
    """The same, with their cases."""

    def of(self, label: str) -> list[str]:
        return [case for cell in self.cells if cell.label == label for case in cell.cases]


@dataclass(frozen=True, slots=True)
class Labels:
    baseline: LabelScores
    variant: LabelScores
    accuracy_change: Change
    macro_f1_change: Change
    new_confusions: tuple[Confusion, ...] = ()
    """Of the rows that the baseline got right, the commonest first."""
