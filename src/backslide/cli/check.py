"""`backslide check`."""

from pathlib import Path

from backslide.analysis.recorded import check_recorded
from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.reports.terminal.run import show_run
from backslide.suite.casefiles import find_case_files, read_case_file, relative_name
from backslide.suite.load import load_settings, with_cases
from backslide.suite.selection import select


def check(
    files: list[Path],
    /,
    *,
    suite: Path | None = None,
    id: tuple[str, ...] = (),
    category: tuple[str, ...] = (),
    mode: tuple[str, ...] = (),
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
    loaded = load_settings(suite)
    names = find_case_files(loaded.root, [relative_name(file, loaded.root) for file in files])
    loaded = with_cases(loaded, [read_case_file(loaded.root, name) for name in names])
    chosen = select(loaded, id, category, mode)
    return drive(chosen, ANY_CALLS, reports, plan=str, work=check_recorded, show=show_run)
