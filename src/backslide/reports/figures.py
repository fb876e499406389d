"""A result's rates, labels and measures, as plain sentences and tables that any report can show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backslide.reports.wording import count, dollars
from backslide.results.comparison import Comparison
from backslide.results.measures import Measures, Usage
from backslide.results.rank import Candidate, Ranking
from backslide.results.rates import Change, Labels, LabelScores, Rate, RateChange
from backslide.results.run import RunResult
from backslide.text.words import excerpt, set_percent

_CONFUSIONS_SHOWN = 3
_MEASURES = {"tokens_in": "tokens in", "tokens_out": "tokens out", "words": "length"}


@dataclass(frozen=True, slots=True)
class Figures:
    """Sentences, and a table whose first row is its header and whose first column has names."""

    lines: tuple[str, ...] = ()
    table: tuple[tuple[str, ...], ...] = ()


def figures_of(result: RunResult | Comparison, labels_shown: int) -> Iterator[Figures]:
    if isinstance(result, RunResult):
        if result.rates:
            table = _scores_table(result.labels, labels_shown) if result.labels else ()
            f1 = [f"macro F1: {result.labels.macro_f1:.3f}"] if result.labels else []
            yield Figures((*map(rate_words, result.rates), *f1), table)
        return
    lines = [line for rate in result.rates for line in _change_words(rate)]
    if labels := result.labels:
        fell_in = {name for rate in result.rates for name in rate.fell_in}
        yield Figures((*lines, *_label_words(labels)), _labels_table(labels, fell_in, labels_shown))
    elif lines:
        yield Figures(tuple(lines))
    if result.measures and _says_something(result.measures):
        yield _measures(result.measures)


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


def _label_words(labels: Labels) -> Iterator[str]:
    old, new, change = labels.baseline.macro_f1, labels.variant.macro_f1, labels.macro_f1_change
    yield (
        f"macro F1: {old:.3f} -> {new:.3f}, {change.value:+.3f} "
        f"(95% interval {change.low:+.3f} to {change.high:+.3f})"
    )
    if confusions := labels.new_confusions[:_CONFUSIONS_SHOWN]:
        each = (f"{_name(c.label)} -> {_name(c.answer)}, {c.count:,}" for c in confusions)
        yield f"new confusions: {'; '.join(each)}"


def _labels_table(labels: Labels, fell_in: set[str], shown: int) -> tuple[tuple[str, ...], ...]:
    """The labels that lost the most rows first."""
    old, new = labels.baseline.per_label, labels.variant.per_label

    def order(name: str) -> tuple[bool, float]:
        return name not in fell_in, (new[name].recall - old[name].recall) * new[name].support

    rows = [
        (
            _name(name),
            f"{new[name].support:,}",
            f"{old[name].recall:.0%} -> {new[name].recall:.0%}",
            f"{old[name].f1:.2f} -> {new[name].f1:.2f}",
            "fell" if name in fell_in else "",
        )
        for name in sorted(new, key=order)
    ]
    return ("label", "rows", "recall", "F1", ""), *_first(rows, shown)


def _scores_table(scores: LabelScores, shown: int) -> tuple[tuple[str, ...], ...]:
    rows = [
        (
            _name(name),
            f"{score.support:,}",
            f"{score.recall:.0%}",
            "" if score.precision is None else f"{score.precision:.0%}",
            f"{score.f1:.2f}",
        )
        for name, score in sorted(scores.per_label.items(), key=lambda item: item[1].recall)
    ]
    return ("label", "rows", "recall", "precision", "F1"), *_first(rows, shown)


def _first(rows: Sequence[tuple[str, ...]], shown: int) -> Sequence[tuple[str, ...]]:
    if len(rows) <= shown + 1:
        return rows
    return [*rows[:shown], (f"and {len(rows) - shown:,} more", *[""] * (len(rows[0]) - 1))]


def _name(label: str) -> str:
    return excerpt(label, 40)


def _says_something(measures: Measures) -> bool:
    """Recorded outputs have no tokens, cost or times, and a table of those would be empty."""
    usage = measures.variant
    figures = (usage.tokens_in, usage.tokens_out, usage.cost, usage.latency_p50)
    return bool(measures.moved) or any(figure is not None for figure in figures)


def _measures(measures: Measures) -> Figures:
    header: tuple[str, ...] = ("", "tokens in", "tokens out", "cost", "latency", "p95", "words")
    usages = measures.baseline, measures.variant
    rows = tuple(map(_usage, ("baseline", "variant"), usages))
    if measures.baseline.calls or measures.variant.calls:
        header += ("calls",)
        rows = tuple((*row, f"{u.calls or 0:,}") for row, u in zip(rows, usages, strict=True))
    moved = [f"{_MEASURES.get(m.measure, m.measure)} {m.change:+.0%}" for m in measures.moved]
    return Figures((f"moved: {', '.join(moved)}",) if moved else (), (header, *rows))


def _usage(side: str, usage: Usage) -> tuple[str, ...]:
    tokens = ("unknown" if n is None else f"{n:,}" for n in (usage.tokens_in, usage.tokens_out))
    times = map(seconds, (usage.latency_p50, usage.latency_p95))
    return side, *tokens, dollars(usage.cost), *times, f"{usage.words or 0:,.0f}"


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
