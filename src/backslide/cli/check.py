"""`backslide check`."""

from pathlib import Path

from backslide.cases.files import find_case_files, relative_name
from backslide.cli.cluster import ONE_PROCESS, ClusterFlags
from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.reports.terminal.report import show_report
from backslide.running.recorded import check_recorded
from backslide.suite.load import load_settings
from backslide.suite.recorded import with_recorded
from backslide.suite.selection import select


def check(
    files: list[Path],
    /,
    *,
    suite: Path | None = None,
    id: tuple[str, ...] = (),
    category: tuple[str, ...] = (),
    mode: tuple[str, ...] = (),
    where: ClusterFlags = ONE_PROCESS,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Check recorded exchanges, with no model.

    Example: `backslide check exchanges.jsonl --mode leakage`

    Parameters
    ----------
    files
        Case files whose cases have an `output` or `tool_calls`.
    suite
        A suite file whose `expect` applies. Default: backslide.yaml in this folder or above.
    id
        Only these cases.
    category
        Only these categories.
    mode
        Only these failure modes.
    """
    cluster, loaded = where.chosen(), load_settings(suite)
    names = find_case_files(loaded.root, [relative_name(file, loaded.root) for file in files])
    chosen = select(with_recorded(loaded, names), id, category, mode)
    return drive(
        chosen,
        ANY_CALLS,
        reports,
        work=lambda engine: check_recorded(engine, cluster),
        show=show_report,
    )
