"""The screen for `run`, `check` and `docs`."""

from __future__ import annotations

from backslide.core.grades import Mode, Status, Verdict
from backslide.reports.plain import consequence, count, headline
from backslide.reports.terminal.screen import STYLES, Part, Screen
from backslide.results.run import RunResult
from backslide.text.words import excerpt

CLUSTERS_SHOWN = 8


def show_run(screen: Screen, result: RunResult) -> None:
    screen.line((headline(result, len(result.cases)), "bold"))
    screen.line()
    screen.table([["mode", "passed", "failed", ""], *_rows(result)], left=(0, 3))
    screen.line()
    show_clusters(screen, result)
    screen.ending(result, run_verdict(result))


def show_clusters(screen: Screen, result: RunResult) -> None:
    shown = result.clusters[:CLUSTERS_SHOWN]
    wanted = {cluster.cases[0] for cluster in shown}
    examples = {case.id: case for case in result.cases if case.id in wanted}
    for cluster in shown:
        screen.cluster(cluster)
        example, lone = examples[cluster.cases[0]], len(cluster.cases) == 1
        if not lone:
            screen.listed("  cases", cluster.cases)
            failed = (c for c in example.checks if c.name in cluster.checks and c.findings)
            screen.line(f"  {example.id}: {excerpt(next(failed).reason, 200)}")
        whole = lone and cluster.mode is Mode.FABRICATION
        if whole:
            screen.quote(example.query, ">", "dim", None)
        calls = [f"-> {call.name}({call.arguments})" for call in example.tool_calls]
        screen.quote("\n".join([example.output or "", *calls]), limit=None if whole else 3)
        screen.line()
    if hidden := result.clusters[CLUSTERS_SHOWN:]:
        screen.line(f"{count(len(hidden), 'more kind')} of failure: see --html or --json.")


def run_verdict(result: RunResult) -> str:
    """Why a run ended as it did, in a line."""
    if result.verdict is Verdict.INCOMPLETE:
        return "not everything could be checked, so this is no pass"
    level, total = result.gate_level.rank, count(len(result.cases), "case")
    if failing := {c for k in result.clusters if k.severity.rank >= level for c in k.cases}:
        return f"{len(failing):,} of {total} failed"
    passed = sum(check.status is Status.PASS for case in result.cases for check in case.checks)
    flagged = len({case for cluster in result.clusters for case in cluster.cases})
    return f"{count(passed, 'check')} passed on {total}" + f", {flagged} flagged" * bool(flagged)


def _rows(result: RunResult) -> list[list[Part]]:
    rows: list[list[Part]] = []
    for mode in Mode:
        tallies = [tally for tally in result.grid if tally.mode is mode]
        passed, checked = sum(t.passed for t in tallies), sum(t.checked for t in tallies)
        worst = next((c.severity for c in result.clusters if c.mode is mode), None)
        word = consequence(worst, worst.rank >= result.gate_level.rank) if worst else ""
        if checked:
            rows.append(
                [mode, f"{passed}/{checked}", str(checked - passed), (word, STYLES.get(word, ""))]
            )
        elif mode in result.never_tested:
            rows.append([(mode, "dim"), "", "", ("never tested", "dim")])
    return rows
