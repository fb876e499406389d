"""The screen for `compare`."""

from __future__ import annotations

from collections.abc import Sequence

from backslide.core.grades import Mode, Severity
from backslide.reports.excerpts import excerpts
from backslide.reports.figures import figures_of
from backslide.reports.terminal.run import (
    CLUSTERS_IN_FULL,
    CLUSTERS_SHOWN,
    LABELS_SHOWN,
    is_shown_whole,
)
from backslide.reports.terminal.screen import STYLES, Part, Screen
from backslide.reports.verdicts import comparison_verdict
from backslide.reports.wording import consequence, count, evidence_words, headline, trajectories
from backslide.results.comparison import CategoryRate, Comparison, Entry, Sent
from backslide.results.run import Cluster
from backslide.text.words import excerpt, set_percent

_FLAGS_SHOWN, _CATEGORIES_SHOWN, _SENT_SHOWN = 3, 5, 3


def show_comparison(screen: Screen, result: Comparison) -> None:
    show_findings(screen, result)
    screen.ending(result, comparison_verdict(result))


def show_findings(screen: Screen, result: Comparison) -> None:
    """All but the notes and the verdict."""
    screen.line((headline(result, result.total_tests), "bold"))
    screen.line()
    habits = {habit.summary: habit for habit in result.habits}
    for summary, habit in habits.items():
        screen.line(
            ("habit: ", "yellow" if habit.severity.rank < Severity.HIGH.rank else "red"), summary
        )
    if habits:
        screen.line()
    header: list[Part] = ["mode", "baseline", "variant", "worse", "fixed", ""]
    screen.table([header, *_rows(result)], left=(0, 5))
    screen.never_tested(result.never_tested)
    screen.line()
    for figures in figures_of(result, LABELS_SHOWN):
        screen.figures(figures)
    for cluster in result.clusters[:CLUSTERS_IN_FULL]:
        _show_cluster(screen, cluster, result)
    for cluster in result.clusters[CLUSTERS_IN_FULL:CLUSTERS_SHOWN]:
        screen.cluster(cluster, advice=False)
    if hidden := result.clusters[CLUSTERS_SHOWN:]:
        screen.line(f"{count(len(hidden), 'more kind')} of regression: see --html or --json.")
    _show_sent(screen, result.sent)
    _show_categories(screen, result.categories)
    _show_flags(screen, result.flags)
    added = result.new_failures
    for entry in added[:_FLAGS_SHOWN]:
        screen.line(("new and failing: ", "yellow"), f"{entry.case}: {excerpt(entry.reason, 160)}")
    screen.listed("also new and failing", _named(added[_FLAGS_SHOWN:]))
    screen.listed("accepted", _named(result.accepted))
    screen.listed("fixed", _named(result.fixes))
    screen.listed("already failing", _named(result.old_failures))
    screen.listed("borderline (white space alone tips them)", _named(result.borderline))
    screen.listed("removed", result.removed)
    screen.listed("not checked", result.unchecked)
    # A row of a rate was not rerun, and is counted where the rate is shown.
    if noise := [entry for entry in result.noise if entry.evidence]:
        screen.listed(f"{count(len(noise), 'flip')} did not repeat (noise)", _named(noise))


def _show_sent(screen: Screen, differences: Sequence[Sent]) -> None:
    for sent in differences[:_SENT_SHOWN]:
        where = f"step {sent.step}, {sent.part}" if sent.step else sent.part
        screen.line(("sent: ", "bold"), f"{where}, in {count(len(sent.cases), 'case')}")
        for text, marker, style in ((sent.before, "-", "red"), (sent.after, "+", "green")):
            if text:
                screen.quote(text, marker, style)
    if hidden := differences[_SENT_SHOWN:]:
        screen.line(
            f"{count(len(hidden), 'more difference')} in what is sent: see --html or --json."
        )


def _show_categories(screen: Screen, rates: Sequence[CategoryRate]) -> None:
    limited = any(rate.limit is not None for rate in rates)
    if not (limited or (len(rates) > 1 and any(rate.regressions for rate in rates))):
        return
    rows: list[list[Part]] = [
        ["category", "regressed", "rate", "95% interval", "flagged", "limit" if limited else ""]
    ]
    for rate in rates[:_CATEGORIES_SHOWN]:
        rows.append(
            [
                excerpt(rate.category, 40),
                f"{rate.regressions}/{rate.total}",
                f"{rate.rate:.0%}",
                f"{rate.low:.0%} to {rate.high:.0%}",
                str(rate.flagged),
                "" if rate.limit is None else set_percent(rate.limit),
            ]
        )
    screen.table(rows)
    if hidden := rates[_CATEGORIES_SHOWN:]:
        screen.line(f"  {count(len(hidden), 'more category', 'more categories')}: see --json.")
    screen.line()


def _show_flags(screen: Screen, entries: Sequence[Entry]) -> None:
    entries = [entry for entry in entries if not _is_habit(entry)]
    flags = [entry for entry in entries if entry.severity is not Severity.LOW]
    for flag in flags[:_FLAGS_SHOWN]:
        words = evidence_words(flag.evidence) or flag.severity
        screen.line(("flag: ", "yellow"), f"{flag.case}: {excerpt(flag.reason, 160)} ({words})")
    if hidden := flags[_FLAGS_SHOWN:]:
        screen.line(f"{count(len(hidden), 'more flag')}: see --html or --json.")
    screen.listed("logged", _named([entry for entry in entries if entry.severity is Severity.LOW]))


def _show_cluster(screen: Screen, cluster: Cluster, result: Comparison) -> None:
    cases, lone = set(cluster.cases), len(cluster.cases) == 1
    entries = [e for e in result.regressions if e.case in cases and e.check in cluster.checks]
    of_habit = any(habit.summary == cluster.cause for habit in result.habits)
    entries = [entry for entry in entries if _is_habit(entry) == of_habit]
    example = max(entries, key=lambda entry: entry.evidence.repeats if entry.evidence else 0)
    words = f" ({evidence_words(example.evidence)})" if example.evidence else ""
    blamed = any(blame.verified and not cases.isdisjoint(blame.cases) for blame in result.blame)
    screen.cluster(cluster, words if lone else "", advice=not blamed)
    if not lone:
        screen.listed("  cases", cluster.cases)
        screen.line(f"  {example.case}: {excerpt(example.reason, 300)}", (words, "dim"))
    if example.note:
        screen.line(f"  {example.note}")
    if calls := trajectories(example):
        screen.line(f"  {calls}")
    if is_shown_whole(cluster, example.query, example.baseline, example.variant):
        screen.quote(example.query, ">", "dim", None)
        screen.quote(example.baseline, "-", "red", None)
        screen.quote(example.variant, "+", "green", None)
    else:
        old, new = excerpts(example.baseline, example.variant, example.findings)
        if old and example.baseline != example.variant:
            screen.excerpt(old, "-", "red")
        screen.excerpt(new, "+", "green")
    screen.line()


def _is_habit(entry: Entry) -> bool:
    return any(finding.cause == "habit" for finding in entry.findings)


def _named(entries: Sequence[Entry]) -> list[str]:
    checks: dict[str, list[str]] = {}
    for entry in entries:
        checks.setdefault(entry.case, []).append(entry.check)
    return [f"{case} ({', '.join(names)})" for case, names in checks.items()]


def _rows(result: Comparison) -> list[list[Part]]:
    rows: list[list[Part]] = []
    for mode in Mode:
        if shifts := [shift for shift in result.grid if shift.mode is mode]:
            old = _share([(s.baseline_passed, s.baseline_checked) for s in shifts])
            new = _share([(s.variant_passed, s.variant_checked) for s in shifts])
            worse, fixed = sum(s.worse for s in shifts), sum(s.fixed for s in shifts)
            word = _consequence(result, mode)
            rows.append([mode, old, new, str(worse), str(fixed), (word, STYLES.get(word, ""))])
    return rows


def _share(counts: Sequence[tuple[int, int]]) -> str:
    return "/".join(str(sum(column)) for column in zip(*counts, strict=True))


def _consequence(result: Comparison, mode: Mode) -> str:
    stopped = result.verdict.exit_code == 1
    for entries, gating in ((result.regressions, stopped), (result.flags, False)):
        if severities := [entry.severity for entry in entries if entry.mode is mode]:
            return consequence(max(severities, key=lambda severity: severity.rank), gating)
    return ""
