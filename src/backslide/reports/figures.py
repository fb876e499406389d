"""A result's rates, labels and measures, as plain sentences and tables that any report can show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backslide.reports.wording import count, dollars
from backslide.results.comparison import CategoryRate, Comparison
from backslide.results.measures import Measures, Usage
from backslide.results.rank import Candidate, Ranking
from backslide.results.rates import Change, Labels, LabelScores, Rate, RateChange
from backslide.results.run import RunResult
from backslide.text.words import excerpt, set_percent

_Counted = tuple[tuple[str, ...], Sequence[str]]
"""A row of a table, and the cases that it counts."""
_MEASURES = {"tokens_in": "tokens in", "tokens_out": "tokens out", "words": "length"}


@dataclass(frozen=True, slots=True)
class Figures:
    """Sentences, and a table whose first row is its header and whose first column has names."""

    lines: tuple[str, ...] = ()
    table: tuple[tuple[str, ...], ...] = ()
    cases: Sequence[Sequence[str]] = ()
    """For each row under the header, the cases that it counts, where those are known."""


def figures_of(result: RunResult | Comparison, shown: int) -> Iterator[Figures]:
    if isinstance(result, RunResult):
        lines = [rate_words(rate) for rate in result.rates]
    else:
        lines = [line for rate in result.rates for line in _change_words(rate)]
    if isinstance(result.labels, Labels):
        fell_in = {name for r in result.rates if isinstance(r, RateChange) for name in r.fell_in}
        yield from _compared_labels(result.labels, lines, fell_in, shown)
    elif result.labels:
        yield _scored_labels(result.labels, lines, shown)
    elif lines:
        yield Figures(tuple(lines))
    if isinstance(result, Comparison) and result.measures:
        yield from _measures(result.measures)


def _table(
    lines: Sequence[str], header: tuple[str, ...], rows: Sequence[_Counted], shown: int
) -> Figures:
    if len(rows) > shown + 1:
        rest = (f"and {len(rows) - shown:,} more", *[""] * (len(header) - 1))
        rows = [*rows[:shown], (rest, [case for _, cases in rows[shown:] for case in cases])]
    return Figures(tuple(lines), (header, *(row for row, _ in rows)), [cases for _, cases in rows])


def rate_words(rate: Rate) -> str:
    words = (
        f"{rate.check}: {rate.passed:,} of {rate.checked:,} right, {rate.rate:.1%} "
        f"(95% interval {rate.low:.1%} to {rate.high:.1%})"
    )
    if rate.minimum is None:
        return words
    return f"{words}, which {'is under' if rate.too_low else 'meets'} {set_percent(rate.minimum)}"


def _change_words(rate: RateChange) -> Iterator[str]:
    name = "accuracy" if rate.check == "label" else rate.check
    yield (
        f"{name}: {rate.baseline:.1%} -> {rate.variant:.1%}, {_points(rate.change)}; "
        f"{rate.worse:,} worse, {rate.better:,} better"
    )
    if rate.fell or rate.fell_in:
        return
    rows = count(rate.checked, "row")
    if rate.visible_fall is None:
        yield f"No fall is shown, but {rows} as noisy as these are too few to show one."
    else:
        points = f"{100 * rate.visible_fall:.1f} points"
        yield f"No fall is shown. These {rows} are enough to see a fall of {points}."


def _points(change: Change) -> str:
    value, low, high = (100 * share for share in (change.value, change.low, change.high))
    return f"{value:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"


def _compared_labels(
    labels: Labels, lines: Sequence[str], fell_in: set[str], shown: int
) -> Iterator[Figures]:
    """The labels that lost the most rows first, and then the new confusions."""
    old, new, change = labels.baseline.per_label, labels.variant.per_label, labels.macro_f1_change
    f1 = (
        f"macro F1: {labels.baseline.macro_f1:.3f} -> {labels.variant.macro_f1:.3f}, "
        f"{change.value:+.3f} (95% interval {change.low:+.3f} to {change.high:+.3f})"
    )

    def order(name: str) -> tuple[bool, float]:
        return name not in fell_in, (new[name].recall - old[name].recall) * new[name].support

    rows: list[_Counted] = []
    for name in sorted(new, key=order):
        recall = f"{old[name].recall:.0%} -> {new[name].recall:.0%}"
        scores = (
            recall,
            f"{old[name].f1:.2f} -> {new[name].f1:.2f}",
            "fell" if name in fell_in else "",
        )
        rows.append(((_name(name), f"{new[name].support:,}", *scores), labels.variant.of(name)))
    yield _table([*lines, f1], ("label", "rows", "recall", "F1", ""), rows, shown)
    confusions = labels.new_confusions
    if rows := [
        ((f"{_name(c.label)} -> {_name(c.answer)}", f"{c.count:,}"), c.cases) for c in confusions
    ]:
        yield _table((), ("new confusion", "rows"), rows, shown)


def _scored_labels(scores: LabelScores, lines: Sequence[str], shown: int) -> Figures:
    rows: list[_Counted] = []
    for name, score in sorted(scores.per_label.items(), key=lambda item: item[1].recall):
        precision = "" if score.precision is None else f"{score.precision:.0%}"
        figures = f"{score.support:,}", f"{score.recall:.0%}", precision, f"{score.f1:.2f}"
        rows.append(((_name(name), *figures), scores.of(name)))
    header = ("label", "rows", "recall", "precision", "F1")
    return _table([*lines, f"macro F1: {scores.macro_f1:.3f}"], header, rows, shown)


def category_figures(rates: Sequence[CategoryRate], shown: int) -> Iterator[Figures]:
    """Only where the categories differ, or have limits."""
    limited = any(rate.limit is not None for rate in rates)
    rows: list[_Counted] = []
    for r in rates if limited or (rates[1:] and any(r.regressions for r in rates)) else ():
        share = f"{r.regressions:,}/{r.total:,}", f"{r.rate:.0%}", f"{r.low:.0%} to {r.high:.0%}"
        limit = "" if r.limit is None else set_percent(r.limit)
        rows.append(((_name(r.category), *share, f"{r.flagged:,}", limit), ()))
    header = (
        "category",
        "regressed",
        "rate",
        "95% interval",
        "flagged",
        "limit" if limited else "",
    )
    if rows:
        yield _table((), header, rows, shown)


def _name(label: str) -> str:
    return excerpt(label, 40)


def _measures(measures: Measures) -> Iterator[Figures]:
    """Recorded outputs have no tokens, cost or times, and a table of those would be empty."""
    old, new = measures.baseline, measures.variant
    if {new.tokens_in, new.tokens_out, new.cost, new.latency_p50} == {None} and not measures.moved:
        return
    header = ("", "tokens in", "tokens out", "cost", "latency", "p95", "words", "calls")
    table = header, _usage("baseline", old), _usage("variant", new)
    moved = ", ".join(
        f"{_MEASURES.get(m.measure, m.measure)} {m.change:+.0%}" for m in measures.moved
    )
    lines = (f"moved: {moved}",) if moved else ()
    yield Figures(lines, table if old.calls or new.calls else tuple(row[:-1] for row in table))


def _usage(side: str, usage: Usage) -> tuple[str, ...]:
    tokens = ("unknown" if n is None else f"{n:,}" for n in (usage.tokens_in, usage.tokens_out))
    times = map(seconds, (usage.latency_p50, usage.latency_p95))
    counts = f"{usage.words or 0:,.0f}", f"{usage.calls or 0:,}"
    return side, *tokens, dollars(usage.cost), *times, *counts


def seconds(time: float | None) -> str:
    return "not timed" if time is None else f"{time:,.2f} s"


def ranking_figures(result: Ranking) -> Figures:
    header = ("candidate", "passed", "rate", "95% interval", "cost", "latency", "")
    rows = [
        (
            candidate_name(one, result),
            f"{one.passed:,}/{one.checked:,}",
            f"{one.rate:.0%}",
            f"{one.low:.0%} to {one.high:.0%}",
            dollars(one.cost),
            seconds(one.latency_p50),
            ", ".join(_standing(one, first=one is result.candidates[0])),
        )
        for one in result.candidates
    ]
    return Figures((), (header, *rows))


def candidate_name(candidate: Candidate, result: Ranking) -> str:
    """Its model, its prompt or both: whichever tells the candidates apart."""
    prompts = {one.prompt for one in result.candidates}
    if len(prompts) == 1:
        return candidate.model
    models = {one.model for one in result.candidates}
    return candidate.prompt if len(models) == 1 else f"{candidate.model} on {candidate.prompt}"


def _standing(candidate: Candidate, *, first: bool) -> Iterator[str]:
    if candidate.like_best and candidate.passed:
        yield "best" if first else "as good"
    if candidate.cheapest:
        yield "cheapest"
    if candidate.unchecked:
        yield f"{candidate.unchecked:,} not checked"


def ranking_verdict(result: Ranking) -> str:
    """The advice, in a line."""
    alike = [one for one in result.candidates if one.like_best]
    if result.problems or not alike:
        return "not everything could be checked, so the order may be wrong"
    if not alike[0].passed:
        return "no winner: no candidate passes any case"
    first = candidate_name(alike[0], result)
    if len(alike) == 1:
        return f"{first} ranks first" + (", and is clearly ahead" if result.candidates[1:] else "")
    words = f"no winner: these cases cannot tell {first} from {count(len(alike) - 1, 'other')}"
    if cheapest := next((one for one in alike if one.cheapest), None):
        known = " with a known price" if any(one.cost is None for one in alike) else ""
        words += f". The cheapest of them{known} is {candidate_name(cheapest, result)}"
    return words
