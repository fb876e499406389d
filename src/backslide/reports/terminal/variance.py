"""The screen for `variance`."""

from __future__ import annotations

from backslide.reports.table import Table
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count, headline
from backslide.results.variance import Variance
from backslide.text.words import excerpt

_CASES_SHOWN = 15


def show_variance(screen: Screen, result: Variance) -> None:
    screen.title(f"{headline(result, len(result.cases))} · {result.repeats} repeats")
    table = Table(["case", "distinct", "mean", "lowest", ""])
    for case in sorted(result.cases, key=lambda case: (not case.flaky, case.min_similarity or 0)):
        why = [f"{c.check} passed {c.passed} of {c.passed + c.failed}" for c in case.flaky_checks]
        if differ := case.disagreements:
            why.append(f"{differ} of {case.pairs} pairs disagree ({excerpt(case.reason, 60)})")
        figures = _figure(case.mean_similarity), _figure(case.min_similarity)
        remark = f"flaky: {'; '.join(why)}" if why else ""
        table.add(case.id, f"{case.distinct}/{case.replies}", *figures, remark)
    screen.figures(table.cut(_CASES_SHOWN))
    screen.listed("always failing", [case.id for case in result.cases if case.always_failing])
    if result.suggested_bands:
        screen.line(
            f"Similarity of replies to the same case: {_figure(result.mean_similarity)} on "
            f"average, {_figure(result.min_similarity)} at the lowest. Suggested bands:"
        )
        bands = ", ".join(f"{band}: {below:g}" for band, below in result.suggested_bands.items())
        screen.line(f"  drift:\n    bands: {{{bands}}}")
    flaky, total = sum(case.flaky for case in result.cases), count(len(result.cases), "case")
    screen.ending(result, f"{flaky:,} of {total} flaky; variance never gates")


def _figure(similarity: float | None) -> str:
    return "-" if similarity is None else f"{similarity:.2f}"
