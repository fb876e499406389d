"""The screen for `variance`."""

from __future__ import annotations

from backslide.reports.terminal.screen import Part, Screen
from backslide.reports.wording import count, headline
from backslide.results.variance import CaseVariance, Variance
from backslide.text.words import excerpt

_CASES_SHOWN = 15


def show_variance(screen: Screen, result: Variance) -> None:
    screen.line((f"{headline(result, len(result.cases))} · {result.repeats} repeats", "bold"))
    screen.line()
    ordered = sorted(result.cases, key=lambda case: (not case.flaky, case.min_similarity or 0))
    header: list[Part] = ["case", "distinct", "mean", "lowest", ""]
    screen.table([header, *map(_row, ordered[:_CASES_SHOWN])], left=(0, 4))
    if hidden := ordered[_CASES_SHOWN:]:
        screen.line(f"  {count(len(hidden), 'more case')}: see --json.")
    screen.line()
    screen.listed("always failing", [case.id for case in result.cases if case.always_failing])
    if result.suggested_bands:
        screen.line(
            f"Similarity of replies to the same case: {_figure(result.mean_similarity)} on "
            f"average, {_figure(result.min_similarity)} at the lowest. Suggested bands:"
        )
        bands = ", ".join(f"{band}: {below:g}" for band, below in result.suggested_bands.items())
        screen.line(f"  drift:\n    bands: {{{bands}}}")
    flaky = sum(case.flaky for case in result.cases)
    screen.ending(
        result, f"{flaky:,} of {count(len(result.cases), 'case')} flaky; variance never gates"
    )


def _row(case: CaseVariance) -> list[Part]:
    why = [f"{c.check} passed {c.passed} of {c.passed + c.failed}" for c in case.flaky_checks]
    if case.disagreements:
        why.append(
            f"{case.disagreements} of {case.pairs} pairs disagree ({excerpt(case.reason, 60)})"
        )
    return [
        excerpt(case.id, 40),
        f"{case.distinct}/{case.replies}",
        _figure(case.mean_similarity),
        _figure(case.min_similarity),
        (f"flaky: {'; '.join(why)}" if why else "", "yellow"),
    ]


def _figure(similarity: float | None) -> str:
    return "-" if similarity is None else f"{similarity:.2f}"
