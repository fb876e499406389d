"""`backslide report`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.types import PositiveInt

from backslide.cli.options import SuiteFile
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.core.errors import UsageError
from backslide.core.files import write_text
from backslide.core.jsontext import dump_document
from backslide.reports.kinds import kind_of, result_kinds
from backslide.reports.site.build import write_site
from backslide.reports.table import Table
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count, when
from backslide.results.base import FORMAT_VERSION, json_pieces
from backslide.results.history import stored
from backslide.store.database import Store, folder_of
from backslide.store.runs import RunRow, list_runs, run_document
from backslide.suite.git import default_branches
from backslide.suite.secrets import todays_redactor
from backslide.suite.settings import find_suite

_NO_RUNS = "no run is stored in {}. Use `backslide run` or `compare` first."


def report(
    run: int | None = None,
    *,
    list_: Annotated[bool, Parameter(name="--list")] = False,
    site: Path | None = None,
    branch: str | None = None,
    last: PositiveInt = 200,
    suite: SuiteFile = None,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Write reports from the store. No model is called, and the verdict sets no exit status.

    Example: `backslide report --html report.html`

    Parameters
    ----------
    run
        A run's number, from --list. Default: the latest.
    list_
        List the stored runs.
    site
        Write a static site into this folder: the runs, trends and admission tables.
    branch
        The branch that the site follows. Default: the default branch, or else the latest run's.
    last
        How many of the latest runs the list and the site show. Default: 200.
    """
    if list_ and (run is not None or reports.paths.keys() - {"json"}):
        raise UsageError("--list takes no run, and writes no report but --json.")
    if site and run is not None and not reports.paths:
        raise UsageError("--site shows all runs. For one run's page, use --html.")
    if branch and not site:
        raise UsageError("--branch is for --site.")
    reports.check()
    with _store(suite) as store:
        if not (rows := list_runs(store)):
            raise UsageError(_NO_RUNS.format(store.path.parent))
        if list_:
            _list(rows, last, reports.json)
        elif reports.paths or not site:
            _report(store, _chosen(rows, run, reports), reports)
        if site:
            defaults = default_branches(store.path.parent)
            Screen().line(write_site(store, site, branch, defaults, last))
    return 0


def _store(suite: Path | None) -> Store:
    """The store of the suite, which this never creates. The suite itself need not be valid."""
    path = find_suite(suite)
    if path and not path.exists():
        raise UsageError(f"{suite}: there is no such file")
    root = path.parent if path else Path.cwd()
    if not folder_of(root).is_dir():
        raise UsageError(_NO_RUNS.format(folder_of(root)))
    redactor, problem = todays_redactor(suite)
    if problem:
        Screen(stderr=True).line(("warning: ", "yellow"), problem)
    return Store(root, redactor)


def _list(rows: Sequence[RunRow], last: int, json: Path | None) -> None:
    earlier = count(len(rows[:-last]), "earlier run")
    hint = [f"{earlier}: raise --last to see them."] if rows[:-last] else []
    table = Table(["run", "date", "command", "verdict"], hint)
    for row in rows[-last:]:
        table.add(str(row.id), when(row.date), row.command, row.verdict)
    Screen().figures(table, left=(1, 2, 3))
    if json:
        runs = [row._asdict() for row in rows[-last:]]
        write_text(json, dump_document({"format_version": FORMAT_VERSION, "runs": runs}))


def _chosen(rows: Sequence[RunRow], run: int | None, reports: ReportFlags) -> RunRow:
    """The run of this number, or else the latest that has the reports which are asked for."""
    if run is not None and not (rows := [row for row in rows if row.id == run]):
        raise UsageError(f"the store has no run {run}. See `backslide report --list`.")
    viewed = [name for name, kind in result_kinds().items() if kind.has_view]
    commands = viewed if reports.junit else (*viewed, "rank")
    if fitting := [r for r in rows if r.command in commands or reports.paths.keys() <= {"json"}]:
        return fitting[-1]
    raise UsageError(
        f"run {rows[-1].id} is of `{rows[-1].command}`, and only {', '.join(viewed)} have "
        "JUnit, Markdown and HTML reports. Use --json or --site."
    )


def _report(store: Store, row: RunRow, reports: ReportFlags) -> None:
    result, screen = stored(store, row.id, kind_of(row).result), Screen()
    if reports.json:
        # The JSON is written as it was stored, unless one of today's secrets is in it.
        document = run_document(store, row.id) or {}
        document.pop("texts", None)
        has_secret = store.redactor and store.redactor.everything(document) != document
        write_text(reports.json, json_pieces(result) if has_secret else dump_document(document))
    replace(reports, json=None).write(result)
    screen.line((f"run {row.id} · backslide {row.command} · {when(row.date)}", "dim"))
    kind_of(row).show(screen, result)
