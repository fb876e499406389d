"""The screen for `judge`."""

from __future__ import annotations

from backslide.reports.terminal.screen import Part, Screen
from backslide.reports.wording import count, headline
from backslide.results.tone import Agreement, TonePoint, ToneResult
from backslide.text.words import excerpt

_EARLIER_SHOWN, _LOWEST_SHOWN = 5, 3


def show_tone(screen: Screen, result: ToneResult) -> None:
    everything = (*result.scores, *result.rulings)
    screen.line((headline(result, len({score.case for score in everything})), "bold"))
    for whole in (point for point in result.points if point.category is None):
        lowest, highest = whole.scale
        screen.line()
        screen.line((whole.rubric, "bold"), f", from {lowest} to {highest}, by {whole.judge}")
        parts = [p for p in result.points if p.series == whole.series and p.category is not None]
        rows = [_row(point, result) for point in [whole, *(parts if len(parts) > 1 else [])]]
        header: list[Part] = ["category", "replies", "mean", "95% interval", "earlier means", ""]
        screen.table([header, *rows], left=(0, 4, 5))
    screen.line()
    judged = [score for score in result.scores if score.score is not None]
    for score in sorted(judged, key=lambda score: score.score or 0)[:_LOWEST_SHOWN]:
        said = f"{score.case} ({score.rubric} {score.score}): {excerpt(score.reason, 160)}"
        screen.line(("lowest: ", "bold"), said)
    if failed := next((score for score in everything if score.error), None):
        screen.line(("error: ", "bold"), f"{failed.case}: {failed.error}")
    for agreement in result.agreement:
        screen.line(("agreement with people: ", "bold"), _agreement_words(agreement))
    _show_rulings(screen, result)
    scored = sum(score.score is not None or score.person is not None for score in everything)
    why = "tone is a trend and never blocks" if result.scores else "this command never blocks"
    screen.ending(result, f"{count(scored, 'score')}; {why}")


def _show_rulings(screen: Screen, result: ToneResult) -> None:
    if ruled := [ruling for ruling in result.rulings if ruling.score is not None]:
        met = sum(ruling.score == 1 for ruling in ruled)
        screen.line(("criteria: ", "bold"), f"the judge passed {met:,} of {len(ruled):,}")
    if found := result.pass_fail:
        kappa = "" if found.kappa is None else f", kappa {found.kappa:.2f}"
        screen.line(
            ("agreement with people: ", "bold"),
            f"on {count(found.count, 'label')}, {found.exact:.0%} the same{kappa}; the judge "
            f"passed {found.too_lenient:,} that they failed, and failed {found.too_strict:,} that "
            "they passed",
        )
    disputed = [r for r in ruled if r.person is not None and abs(r.person - (r.score or 0)) > 0.5]
    for ruling in disputed[:_LOWEST_SHOWN]:
        said = f"{'pass' if ruling.score else 'fail'}: {excerpt(ruling.reason, 160)}"
        screen.line(("disputed: ", "bold"), f"{ruling.case} ({excerpt(ruling.rubric, 60)}), {said}")


def _row(point: TonePoint, result: ToneResult) -> list[Part]:
    earlier = [
        p for p in result.earlier if (p.series, p.category) == (point.series, point.category)
    ]
    moved: Part = ""
    if earlier and point.high < earlier[-1].low:
        moved = ("down", "yellow")
    elif earlier and point.low > earlier[-1].high:
        moved = ("up", "green")
    return [
        "(all)" if point.category is None else point.category,
        str(point.count),
        f"{point.mean:.2f}",
        f"{point.low:.2f} to {point.high:.2f}",
        " ".join(f"{p.mean:.2f}" for p in earlier[-_EARLIER_SHOWN:]) or "none yet",
        moved,
    ]


def _agreement_words(a: Agreement) -> str:
    kappa = "" if a.kappa is None else f", kappa {a.kappa:.2f}"
    return (
        f"{a.rubric}, on {count(a.count, 'reply', 'replies')}: {a.exact:.0%} the same, "
        f"{a.within_one:.0%} within one{kappa}; the judge's mean is {a.bias:+.2f} from theirs"
    )
