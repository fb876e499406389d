"""A comparison's rates, labels, measures and categories, as sentences and tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from backslide.reports.table import Table
from backslide.reports.wording import count, dollars, seconds
from backslide.results.comparison import CategoryRate, Comparison
from backslide.results.measures import Measures
from backslide.results.rates import Labels, RateChange
from backslide.text.words import excerpt, set_percent

_MEASURES = {"tokens_in": "tokens in", "tokens_out": "tokens out", "words": "length"}


def figures_of(result: Comparison) -> Iterator[Table]:
    lines = [line for rate in result.rates for line in _change_words(rate)]
    if result.labels:
        yield from _labels(result.labels, lines, {n for rate in result.rates for n in rate.fell_in})
    elif lines:
        yield Table((), lines)
    if result.measures:
        yield from _measures(result.measures)


def _change_words(rate: RateChange) -> Iterator[str]:
    name, change = "accuracy" if rate.check == "label" else rate.check, rate.change
    yield (
        f"{name}: {rate.baseline:.1%} -> {rate.variant:.1%}, {100 * change.value:+.1f} points "
        f"(95% interval {100 * change.low:+.1f} to {100 * change.high:+.1f}); "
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


def _labels(labels: Labels, lines: Sequence[str], fell_in: set[str]) -> Iterator[Table]:
    """The labels that lost the most rows first, and then the new confusions."""
    old, new, change = labels.baseline.per_label, labels.variant.per_label, labels.macro_f1_change
    macro_f1 = (
        f"macro F1: {labels.baseline.macro_f1:.3f} -> {labels.variant.macro_f1:.3f}, "
        f"{change.value:+.3f} (95% interval {change.low:+.3f} to {change.high:+.3f})"
    )
    gained = {name: (new[name].recall - old[name].recall) * new[name].support for name in new}
    table = Table(["label", "rows", "recall", "F1", ""], [*lines, macro_f1])
    for name in sorted(new, key=lambda name: (name not in fell_in, gained[name])):
        was, now, fell = old[name], new[name], "fell" if name in fell_in else ""
        scores = f"{was.recall:.0%} -> {now.recall:.0%}", f"{was.f1:.2f} -> {now.f1:.2f}"
        table.add(name, now.support, *scores, fell, cases=labels.variant.of(name))
    yield table
    table = Table(["new confusion", "rows"], width=90)
    for one in labels.new_confusions:
        table.add(f"{excerpt(one.label, 40)} -> {one.answer}", one.count, cases=one.cases)
    if table.rows:
        yield table


def _measures(measures: Measures) -> Iterator[Table]:
    """Recorded outputs have no tokens, cost or times, and a table of those would be empty."""
    old, new = measures.baseline, measures.variant
    if {new.tokens_in, new.tokens_out, new.cost, new.latency_p50} == {None} and not measures.moved:
        return
    moved = [f"{_MEASURES.get(m.measure, m.measure)} {m.change:+.0%}" for m in measures.moved]
    header = ["", "tokens in", "tokens out", "cost", "latency", "p95", "words"]
    has_steps = old.calls or new.calls
    lines = [f"moved: {', '.join(moved)}"] if moved else []
    table = Table([*header, "calls"] if has_steps else header, lines)
    for side, used in (("baseline", old), ("variant", new)):
        tokens = ("unknown" if n is None else n for n in (used.tokens_in, used.tokens_out))
        times = seconds(used.latency_p50), seconds(used.latency_p95)
        calls = [used.calls or 0] if has_steps else []
        table.add(side, *tokens, dollars(used.cost), *times, round(used.words or 0), *calls)
    yield table


def category_figures(rates: Sequence[CategoryRate]) -> Iterator[Table]:
    """Only where the categories differ, or have limits."""
    limit = "limit" if any(rate.limit is not None for rate in rates) else ""
    table = Table(["category", "regressed", "rate", "95% interval", "flagged", limit])
    for r in rates:
        share = f"{r.regressions:,}/{r.total:,}", f"{r.rate:.0%}", f"{r.low:.0%} to {r.high:.0%}"
        table.add(r.category, *share, r.flagged, "" if r.limit is None else set_percent(r.limit))
    if limit or (len(rates) > 1 and any(rate.regressions for rate in rates)):
        yield table
