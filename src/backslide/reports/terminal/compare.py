"""The screen for `compare`."""

from __future__ import annotations

from collections.abc import Sequence

from backslide.core.grades import Mode, Severity
from backslide.reports.plain import comparison_verdict, consequence, count, evidence_words, headline
from backslide.reports.terminal.run import CLUSTERS_SHOWN
from backslide.reports.terminal.screen import STYLES, Part, Screen
from backslide.results.comparison import CategoryRate, Comparison, Entry
from backslide.results.run import Cluster
from backslide.text.words import excerpt

_FLAGS_SHOWN, _CATEGORIES_SHOWN = 5, 10


def show_comparison(screen: Screen, result: Comparison) -> None:
    show_findings(screen, result)
    screen.ending(result, comparison_verdict(result))


def show_findings(screen: Screen, result: Comparison) -> None:
    """All but the notes and the verdict."""
    screen.line((headline(result, result.total_tests), "bold"))
    screen.line()
    header: list[Part] = ["mode", "baseline", "variant", "worse", "fixed", ""]
    screen.table([header, *_rows(result)], left=(0, 5))
    screen.line()
    for cluster in result.clusters[:CLUSTERS_SHOWN]:
        _show_cluster(screen, cluster, result.regressions)
    if hidden := result.clusters[CLUSTERS_SHOWN:]:
        screen.line(f"{count(len(hidden), 'more kind')} of regression: see --html or --json.")
    _show_categories(screen, result.categories)
    _show_flags(screen, result.flags)
    screen.listed("accepted", _named(result.accepted))
    screen.listed("fixed", _named(result.fixes))
    screen.listed("already failing", _named(result.already_failing))
    screen.listed("borderline, so not gating", _named(result.borderline))
    screen.listed("new and failing", result.new_failing)
    screen.listed("removed", result.removed)
    screen.listed("not checked", result.unchecked)
    if result.noise:
        screen.listed(
            f"{count(len(result.noise), 'flip')} did not repeat (noise)", _named(result.noise)
        )


def _show_categories(screen: Screen, rates: Sequence[CategoryRate]) -> None:
    limited = any(rate.limit is not None for rate in rates)
    if not (limited or (len(rates) > 1 and any(rate.regressions for rate in rates))):
        return
    rows: list[list[Part]] = [
        ["category", "regressed", "rate", "95% interval", "flagged", "limit" * limited]
    ]
    for rate in rates[:_CATEGORIES_SHOWN]:
        rows.append(
            [
                excerpt(rate.category, 40),
                f"{rate.regressions}/{rate.total}",
                f"{rate.rate:.0%}",
                f"{rate.low:.0%} to {rate.high:.0%}",
                str(rate.flagged),
                "" if rate.limit is None else f"{100 * rate.limit:.3g}%",
            ]
        )
    screen.table(rows)
    if hidden := rates[_CATEGORIES_SHOWN:]:
        screen.line(f"  {count(len(hidden), 'more category', 'more categories')}: see --json.")
    screen.line()


def _show_flags(screen: Screen, entries: Sequence[Entry]) -> None:
    flags = [entry for entry in entries if entry.severity is not Severity.LOW]
    for flag in flags[:_FLAGS_SHOWN]:
        words = evidence_words(flag.evidence) or flag.severity
        screen.line(("flag: ", "yellow"), f"{flag.case}: {excerpt(flag.reason, 160)} ({words})")
    if hidden := flags[_FLAGS_SHOWN:]:
        screen.line(f"{count(len(hidden), 'more flag')}: see --html or --json.")
    screen.listed("logged", _named([entry for entry in entries if entry.severity is Severity.LOW]))


def _show_cluster(screen: Screen, cluster: Cluster, regressions: Sequence[Entry]) -> None:
    cases, lone = set(cluster.cases), len(cluster.cases) == 1
    entries = [e for e in regressions if e.case in cases and e.check in cluster.checks]
    example = max(entries, key=lambda entry: entry.evidence.repeats if entry.evidence else 0)
    words = f" ({evidence_words(example.evidence)})" if example.evidence else ""
    screen.cluster(cluster, words if lone else "")
    if not lone:
        screen.listed("  cases", cluster.cases)
        screen.line(f"  {example.case}: {excerpt(example.reason, 200)}", (words, "dim"))
    if example.note:
        screen.line(f"  {example.note}")
    if lone and cluster.mode is Mode.FABRICATION:
        screen.quote(example.query, ">", "dim", None)
        screen.quote(example.baseline, "-", "red", None)
        screen.quote(example.variant, "+", "green", None)
    else:
        changed = example.diff.split("\n")[2:]
        for marker, style in (("-", "red"), ("+", "green")):
            if lines := [line[1:] for line in changed if line.startswith(marker)]:
                screen.quote("\n".join(lines), marker, style, 3)
    screen.line()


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
        elif mode in result.never_tested:
            rows.append([(mode, "dim"), "", "", "", "", ("never tested", "dim")])
    return rows


def _share(counts: Sequence[tuple[int, int]]) -> str:
    return "/".join(str(sum(column)) for column in zip(*counts, strict=True))


def _consequence(result: Comparison, mode: Mode) -> str:
    stopped = result.verdict.exit_code == 1
    for entries, gating in ((result.regressions, stopped), (result.flags, False)):
        if severities := [entry.severity for entry in entries if entry.mode is mode]:
            return consequence(max(severities, key=lambda severity: severity.rank), gating)
    return ""
