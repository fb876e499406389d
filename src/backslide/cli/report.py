"""`backslide report`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.cli.rank import RankReports
from backslide.core.errors import UsageError
from backslide.core.files import write_text
from backslide.core.jsontext import dump_document
from backslide.reports.site.build import follow, write_site
from backslide.reports.stored import kind_of, reportable, stored_result
from backslide.reports.terminal.screen import Screen
from backslide.reports.terminal.stored import show_runs
from backslide.reports.wording import count, when
from backslide.results.base import FORMAT_VERSION, json_pieces
from backslide.store.database import Store, folder_of
from backslide.store.runs import RunRow, list_runs, run_document
from backslide.suite.git import default_branches
from backslide.suite.secrets import todays_redactor
from backslide.suite.settings import find_suite


def report(
    run: int | None = None,
    *,
    list_: Annotated[bool, Parameter(name="--list")] = False,
    site: Path | None = None,
    branch: str | None = None,
    last: Annotated[int, Parameter(validator=validators.Number(gte=1))] = 200,
    suite: Path | None = None,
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
    suite
        The suite file beside which the store lies. Default: backslide.yaml in this folder or above.
    """
    if list_ and (run is not None or reports.rendered):
        raise UsageError("--list takes no run, and writes no report but --json.")
    one = run is not None or reports != NO_REPORTS
    if site and run is not None and reports == NO_REPORTS:
        raise UsageError("--site shows all runs. For one run's page, use --html.")
    if branch and not site:
        raise UsageError("--branch is for --site.")
    reports.check()
    screen = Screen()
    with _store(suite) as store:
        if not (rows := list_runs(store)):
            raise _no_runs(store.path.parent)
        if list_:
            show_runs(screen, rows, last)
            if reports.json:
                listed = {"format_version": FORMAT_VERSION, "runs": rows[-last:]}
                write_text(reports.json, dump_document(listed))
        elif one or not site:
            _report(screen, store, _chosen(rows, run, reports), reports)
        if site:
            _site(screen, store, site, branch, last)
    return 0


def _site(screen: Screen, store: Store, folder: Path, branch: str | None, last: int) -> None:
    followed = follow(store, branch, default_branches(store.path.parent))
    index = write_site(store, folder, followed, last)
    where = f" on {followed.branch}" if followed.branch else ""
    screen.line(f"Wrote {index}, with {count(len(followed.rows[-last:]), 'run')}{where}.")


def _store(suite: Path | None) -> Store:
    """The store of the suite, which this never creates. The suite itself need not be valid."""
    path = find_suite(suite)
    if path and not path.exists():
        raise UsageError(f"{suite}: there is no such file")
    root = path.parent if path else Path.cwd()
    if not folder_of(root).is_dir():
        raise _no_runs(folder_of(root))
    redactor, problem = todays_redactor(suite)
    if problem:
        Screen(stderr=True).line(("warning: ", "yellow"), problem)
    return Store(root, redactor)


def _no_runs(folder: Path) -> UsageError:
    return UsageError(f"no run is stored in {folder}. Use `backslide run` or `compare` first.")


def _chosen(rows: Sequence[RunRow], run: int | None, reports: ReportFlags) -> RunRow:
    if run is not None and not (rows := [row for row in rows if row.id == run]):
        raise UsageError(f"the store has no run {run}. See `backslide report --list`.")
    commands = reportable() if reports.junit else (*reportable(), "rank")
    if fitting := [row for row in rows if not reports.rendered or row.command in commands]:
        return fitting[-1]
    raise UsageError(
        f"run {rows[-1].id} is of `{rows[-1].command}`, and only {', '.join(reportable())} have "
        "JUnit, Markdown and HTML reports. Use --json or --site."
    )


def _report(screen: Screen, store: Store, row: RunRow, reports: ReportFlags) -> None:
    if reports.json:
        write_text(reports.json, _document(store, row))
    if row.command == "rank":
        RankReports(markdown=reports.markdown, html=reports.html).write(stored_result(store, row))
    elif reports.rendered:
        replace(reports, json=None).write(stored_result(store, row))
    screen.line((f"run {row.id} · backslide {row.command} · {when(row.date)}", "dim"))
    kind_of(row).show(screen, stored_result(store, row))


def _document(store: Store, row: RunRow) -> Iterator[str]:
    """The JSON as it was stored, unless one of today's secrets is in it."""
    document = run_document(store, row.id) or {}
    document.pop("texts", None)
    if store.redactor and store.redactor.everything(document) != document:
        return json_pieces(stored_result(store, row))
    return dump_document(document)
