"""Finds the comparison that `accept` is about, and refuses one of another suite or branch."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from backslide.cases.files import relative_name
from backslide.core.errors import UsageError
from backslide.core.files import read_data
from backslide.results.comparison import Comparison
from backslide.results.history import parsed, stored
from backslide.store.database import Store
from backslide.store.runs import list_runs
from backslide.suite.git import checked_out
from backslide.suite.load import Suite, load_suite
from backslide.suite.secrets import todays_redactor

_COMMANDS = ("compare", "blame")


def suite_id(suite: Suite) -> str:
    """The suite's path in its repository, which is the same on every machine."""
    return relative_name((suite.path or suite.root).resolve(), suite.tree.top)


def from_store(suite: Suite, run: str | None) -> Comparison | None:
    """The suite's comparison with this id or number, or else its latest."""
    with Store(suite.root, todays_redactor(suite.path)[0]) as store:
        for row in reversed(list_runs(store, _COMMANDS)):
            result = stored(store, row.id, Comparison)
            if run in (None, result.id, str(row.id)) and result.suite_id in ("", suite_id(suite)):
                return result
    if run:
        raise UsageError(
            f"--run: this suite has no stored comparison {run}. If it ran elsewhere, name its JSON "
            "result with --from."
        )
    return None


def from_file(suite: Suite, run: str | None, path: Path) -> Comparison:
    """The comparison that `--json` wrote."""
    redactor = todays_redactor(suite.path)[0]
    result = parsed(read_data(path).value, Comparison, str(path), redactor)
    if result.command not in _COMMANDS:
        raise UsageError(f"{path} is of `{result.command}`; only a comparison can be accepted")
    if run not in (None, result.id):
        raise UsageError(f"{path} is the result of comparison {result.id}, and not of {run}")
    if result.suite_id not in ("", suite_id(suite)):
        raise UsageError(f"{path} is of another suite, {result.suite_id}. Name it with --suite.")
    with suppress(UsageError):  # A suite that needs flags does not load.
        suite = load_suite(suite.path)
    known, files = {(c.file, c.id) for c in suite.cases}, {case.file for case in suite.cases}
    for entry in result.to_accept if result.tested else ():
        file, case = entry.file, entry.case
        if not ((file, case) in known if file in files else (suite.root / file).exists()):
            raise UsageError(f'{path} is of another suite: here, there is no "{case}" in {file}')
    return result


def refuse_other_branch(suite: Suite, result: Comparison) -> None:
    commit, _, branch = checked_out(suite.root)
    if result.branch and result.branch != branch and result.commit != commit:
        raise UsageError(
            f"the last comparison ran on the branch {result.branch}. Compare again here, or name "
            f"it with --run {result.id}."
        )
