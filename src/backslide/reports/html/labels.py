"""A labelled set's confusion matrix, cut down to what a page can show."""

from __future__ import annotations

from dataclasses import dataclass

from backslide.results.rates import LabelScores

_MOST_LABELS = 20
_SHADES = 4


@dataclass(frozen=True, slots=True)
class Square:
    count: int
    change: int
    right: bool
    shade: int
    """From 0 to 4, by its share of the row."""


@dataclass(frozen=True, slots=True)
class LabelRow:
    label: str
    squares: list[Square]


@dataclass(frozen=True, slots=True)
class Matrix:
    answers: list[str]
    rows: list[LabelRow]
    left_out: int


def matrix_of(scores: LabelScores, baseline: LabelScores | None = None) -> Matrix:
    """Of many labels, those that fell furthest or, in a run, score least."""
    old = baseline.per_label if baseline else {}

    def standing(label: str) -> tuple[float, float]:
        recall = scores.per_label[label].recall
        return recall - old[label].recall if label in old else 0, recall

    labels = sorted(sorted(scores.per_label, key=standing)[:_MOST_LABELS])
    sides = [scores, baseline] if baseline else [scores]
    given = {answer for side in sides for label in labels for answer in side.confusion[label]}
    answers = [*labels, *sorted(given.difference(labels))]
    rows = []
    for label in labels:
        score, now = scores.per_label[label], scores.confusion[label]
        before, squares = sides[-1].confusion[label], []
        for answer in answers:
            count = now.get(answer, 0)
            shade = -(-count * _SHADES // score.support)
            squares.append(Square(count, count - before.get(answer, 0), answer == label, shade))
        rows.append(LabelRow(label, squares))
    return Matrix(answers, rows, len(scores.per_label) - len(labels))
