"""Scores a labelled set: accuracy, macro F1, each label's own figures, and the confusions."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from backslide.checks.label import LABEL, Label, answer_in, spelling
from backslide.core.grades import Status
from backslide.engine.outcome import Outcome, Pair
from backslide.results.rates import Change, Confusion, Labels, LabelScore, LabelScores
from backslide.stats.intervals import jackknife_reach, paired_interval

OTHER = "(other)"
_Row = tuple[str, str]
"""A label, and the answer that was given."""


def label_scores(outcomes: Iterable[Outcome]) -> LabelScores | None:
    labelled = [outcome for outcome in outcomes if outcome.result(LABEL)]
    return _Counts(_rows(labelled)).scores() if labelled else None


def compared_labels(pairs: Iterable[Pair]) -> Labels | None:
    """Of the rows that both sides answered."""
    if not (both := [pair for pair in pairs if all(side.result(LABEL) for side in pair)]):
        return None
    before, after = (_rows(side) for side in zip(*both, strict=True))
    old, new = _Counts(before), _Counts(after)
    broken = {case: row for case, row in after.items() if _right(before[case]) and not _right(row)}
    fixed = sum(_right(row) and not _right(before[case]) for case, row in after.items())
    accuracy = (fixed - len(broken)) / len(both)
    without = cache(lambda was, now: new.macro_f1(now) - old.macro_f1(was))
    f1 = new.macro_f1() - old.macro_f1()
    reach = jackknife_reach([without(before[case], row) for case, row in after.items()])
    return Labels(
        old.scores(),
        new.scores(),
        Change(accuracy, *paired_interval(len(broken), fixed, len(both))),
        Change(f1, max(-1.0, f1 - reach), min(1.0, f1 + reach)),
        tuple(sorted(_grouped(broken), key=lambda confusion: -confusion.count)),
    )


def label_of(outcome: Outcome) -> Label:
    """In a conversation, the label may be a turn's own."""
    case = outcome.case
    expects = (case.expect, *(turn.expect for turn in reversed(case.turns)))
    setting: Label = next(expect[LABEL] for expect in expects if LABEL in expect)
    return setting


def label_names(outcomes: Iterable[Outcome]) -> dict[str, str]:
    """Each label as the set first writes it, by its spelling."""
    names: dict[str, str] = {}
    for outcome in outcomes:
        right = label_of(outcome).right
        names.setdefault(spelling(right), right.strip())
    return names


def _rows(outcomes: Sequence[Outcome]) -> dict[str, _Row]:
    """By case id."""
    names, rows = label_names(outcomes), {}
    for outcome in outcomes:
        wanted = label_of(outcome)
        answer = answer_in(outcome.reply, wanted.field) if outcome.reply else None
        label, given = names[spelling(wanted.right)], names.get(spelling(answer or ""), OTHER)
        # The check has the last word: in a conversation, it may have read an earlier reply.
        result = outcome.result(LABEL)
        passed = result and result.status is Status.PASS
        rows[outcome.case.id] = label, label if passed else OTHER if given == label else given
    return rows


def _right(row: _Row) -> bool:
    return row[0] == row[1]


def _grouped(rows: Mapping[str, _Row]) -> list[Confusion]:
    cells = defaultdict(list)
    for case, row in rows.items():
        cells[row].append(case)
    return [Confusion(*row, len(cases), tuple(cases)) for row, cases in sorted(cells.items())]


class _Counts:
    def __init__(self, rows: Mapping[str, _Row]) -> None:
        self._rows, self._cells = rows, Counter(rows.values())
        self._support = Counter(label for label, _ in rows.values())
        self._given = Counter(answer for _, answer in rows.values())

    def f1(self, label: str, without: _Row | None = None) -> float:
        hits = self._cells[label, label] - (without == (label, label))
        mentions = self._support[label] + self._given[label] - (without or ()).count(label)
        return 2 * hits / mentions if mentions else 0.0

    def macro_f1(self, without: _Row | None = None) -> float:
        return sum(self.f1(label, without) for label in self._support) / len(self._support)

    def scores(self) -> LabelScores:
        per_label = {}
        confusion: dict[str, dict[str, int]] = {}
        for label, support in sorted(self._support.items()):
            hits, given = self._cells[label, label], self._given[label]
            precision = hits / given if given else None
            per_label[label] = LabelScore(support, hits / support, precision, self.f1(label))
        for cell in (cells := tuple(_grouped(self._rows))):
            confusion.setdefault(cell.label, {})[cell.answer] = cell.count
        accuracy = sum(map(_right, self._rows.values())) / len(self._rows)
        return LabelScores(accuracy, self.macro_f1(), per_label, confusion, cells)
