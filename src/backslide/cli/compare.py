"""`backslide compare`."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from backslide.cases.files import find_case_files, is_case_file, relative_name
from backslide.cli.driver import drive
from backslide.cli.options import (
    ANY_CALLS,
    GIT_BASELINE,
    WHOLE_SUITE,
    BaselineFlags,
    CallFlags,
    SuiteFlags,
)
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.cli.screening import screening_plan
from backslide.comparing import compare as analysis
from backslide.comparing.recorded import compare_recorded, compare_with_run, plan_against_run
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS
from backslide.core.grades import Verdict
from backslide.engine.engine import Engine
from backslide.reports.terminal.report import show_report
from backslide.reports.terminal.screen import Screen
from backslide.suite.load import Suite, load_settings
from backslide.suite.recorded import holds_outputs, with_recorded
from backslide.text.words import some_of


def compare(
    *,
    what: SuiteFlags = WHOLE_SUITE,
    against: BaselineFlags = GIT_BASELINE,
    against_run: str | None = None,
    blame: bool = False,
    patch: Path | None = None,
    unchanged: bool = False,
    calls: CallFlags = ANY_CALLS,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Tell whether a change made things worse.

    Example: `backslide compare --baseline v1.txt --prompt v2.txt --cases queries.jsonl
    --model openai:NAME`

    Parameters
    ----------
    against_run
        Compare today's replies with a stored `backslide run`: its number, or `last`.
    blame
        Also find the edit that caused each regression.
    patch
        Write a patch that undoes the blamed edits. Implies --blame.
    unchanged
        Call no model, and succeed only if no request differs. It is for a build that has no key.
    """
    if unchanged:
        return _require_unchanged(what, against)
    if against_run is not None:
        if blame or patch or against != GIT_BASELINE:
            raise UsageError("--against-run is the old side, so it takes no other, and no --blame")
        return _compare_with_run(against_run, what, replace(calls, fresh=True), reports)
    if against.baseline and _are_recorded(against.baseline, what):
        if blame or patch or not what.cases:
            raise UsageError(
                "for recorded outputs, give --baseline OLD --cases NEW, and no --blame"
            )
        return _compare_recorded(against, what, calls, reports)
    if blame or patch:
        from backslide.cli.blame import blame as find_cause

        return find_cause(what=what, against=against, calls=calls, reports=reports, patch=patch)
    suite = what.load()
    sides = against.sides(suite)
    return drive(
        suite,
        calls,
        reports,
        plan=lambda engine: screening_plan(engine, sides),
        work=lambda engine: analysis.compare(engine, sides),
        show=show_report,
    )


def _require_unchanged(what: SuiteFlags, against: BaselineFlags) -> int:
    suite = what.load()
    if differing := asyncio.run(analysis.differing_cases(Engine(suite), against.sides(suite))):
        Screen().line(f"INCOMPLETE: these requests differ, and need a model: {some_of(differing)}")
        return Verdict.INCOMPLETE.exit_code
    Screen().line("No request differs, so no model was called.")
    return 0


def _are_recorded(baseline: Sequence[Path], what: SuiteFlags) -> bool:
    """Whether the files hold recorded outputs. JSON and YAML could also be a prompt."""
    if not all(is_case_file(path.name) for path in baseline):
        return False
    if not any(path.name.lower().endswith(DOCUMENTS) for path in baseline):
        return True
    return bool(what.cases) and any(map(holds_outputs, baseline))


def _recorded(suite: Suite, paths: Sequence[Path]) -> Suite:
    names = [relative_name(path, suite.root) for path in paths]
    return with_recorded(suite, find_case_files(suite.root, names))


def _compare_recorded(
    against: BaselineFlags, what: SuiteFlags, calls: CallFlags, reports: ReportFlags
) -> int:
    suite = load_settings(what.suite)
    old, new = _recorded(suite, against.baseline), _recorded(suite, what.cases)
    return drive(
        what.select(new),
        calls,
        reports,
        plan=lambda engine: "the outputs are recorded, so no model is called.",
        work=lambda engine: compare_recorded(engine, old.cases),
        show=show_report,
    )


def _compare_with_run(name: str, what: SuiteFlags, calls: CallFlags, reports: ReportFlags) -> int:
    return drive(
        what.load(),
        calls,
        reports,
        plan=lambda engine: plan_against_run(engine, name),
        work=lambda engine: compare_with_run(engine, name),
        show=show_report,
    )
