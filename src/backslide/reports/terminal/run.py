"""The screen for `run`, `check` and `docs`."""

from __future__ import annotations

from backslide.core.grades import Mode
from backslide.core.types import Reply
from backslide.reports.excerpts import excerpts
from backslide.reports.figures import figures_of
from backslide.reports.terminal.screen import STYLES, Part, Screen
from backslide.reports.verdicts import run_verdict
from backslide.reports.wording import consequence, count, headline, trajectory
from backslide.results.run import Cluster, RunResult
from backslide.text.words import excerpt

CLUSTERS_SHOWN, CLUSTERS_IN_FULL = 6, 3
"""The rest of those that are shown take a line each, so that all fits one screen."""
LABELS_SHOWN = 5
_WIDTH, _WHOLE = 100, 25


def show_run(screen: Screen, result: RunResult) -> None:
    screen.line((headline(result, len(result.cases)), "bold"))
    screen.line()
    screen.table([["mode", "passed", "failed", ""], *_rows(result)], left=(0, 3))
    screen.never_tested(result.never_tested)
    screen.line()
    for figures in figures_of(result, LABELS_SHOWN):
        screen.figures(figures)
    show_clusters(screen, result)
    screen.ending(result, run_verdict(result))


def show_clusters(screen: Screen, result: RunResult) -> None:
    shown = result.clusters[:CLUSTERS_IN_FULL]
    wanted = {cluster.cases[0] for cluster in shown}
    examples = {case.id: case for case in result.cases if case.id in wanted}
    for cluster in shown:
        screen.cluster(cluster)
        example = examples[cluster.cases[0]]
        failed = next(c for c in example.checks if c.name in cluster.checks and c.findings)
        if len(cluster.cases) > 1:
            screen.listed("  cases", cluster.cases)
            screen.line(f"  {example.id}: {excerpt(failed.reason, 300)}")
        if example.tool_calls:
            screen.line(f"  calls: {trajectory([call.name for call in example.tool_calls])}")
        transcript = Reply(example.output or "", example.tool_calls).transcript
        if is_shown_whole(cluster, example.query, transcript):
            screen.quote(example.query, ">", "dim", None)
            screen.quote(transcript, limit=None)
        else:
            screen.excerpt(excerpts(None, transcript, failed.findings)[1])
        screen.line()
    for cluster in result.clusters[CLUSTERS_IN_FULL:CLUSTERS_SHOWN]:
        screen.cluster(cluster, advice=False)
    if hidden := result.clusters[CLUSTERS_SHOWN:]:
        screen.line(f"{count(len(hidden), 'more kind')} of failure: see --html or --json.")


def is_shown_whole(cluster: Cluster, *texts: str) -> bool:
    """A lone fabrication is judged by reading the exchange, if that fits the screen."""
    lines = sum(1 + len(line) // _WIDTH for text in texts for line in text.split("\n") if line)
    return cluster.mode is Mode.FABRICATION and len(cluster.cases) == 1 and lines <= _WHOLE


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
    return rows
