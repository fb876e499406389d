"""`backslide compare`, `blame` and `adapt`, which compare two sides."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from backslide.cases.files import is_case_file
from backslide.cli import options
from backslide.cli.driver import drive, plan_words
from backslide.cli.options import ANY_CALLS, WHOLE_SUITE, BaselineFlags, CallFlags, SuiteFlags
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.comparing import compare as comparing
from backslide.comparing.recorded import compare_recorded, compare_with_run, plan_against_run
from backslide.core.errors import UsageError
from backslide.core.files import DOCUMENTS, check_writable
from backslide.core.git import top_level
from backslide.core.grades import Verdict
from backslide.engine.engine import Engine
from backslide.reports.annotations import workflow_commands
from backslide.reports.terminal.report import show_report
from backslide.reports.terminal.screen import Screen
from backslide.reports.wording import count
from backslide.results.blame import Blamed
from backslide.stats.bet import pairs_to_confirm
from backslide.suite.baseline import Sides
from backslide.suite.load import load_settings, load_suite
from backslide.suite.recorded import holds_outputs
from backslide.text.words import some_of

_NO_CALLS = "the outputs are recorded, so no model is called."


def compare(
    *,
    what: SuiteFlags = WHOLE_SUITE,
    against: BaselineFlags = options.GIT_BASELINE,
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
        if blame or patch or against != options.GIT_BASELINE:
            raise UsageError("--against-run cannot be used with another baseline, or with --blame")
        plan = partial(plan_against_run, name=against_run)
        work = partial(compare_with_run, name=against_run)
        return drive(what.load(), replace(calls, fresh=True), reports, plan=plan, work=work)
    if against.baseline and _are_recorded(against.baseline, what):
        if blame or patch or not what.cases:
            raise UsageError("recorded outputs take --baseline OLD --cases NEW, and no --blame")
        settings = load_settings(what.suite)
        old, new = (options.recorded(settings, files) for files in (against.baseline, what.cases))
        work = partial(compare_recorded, old=old.cases)
        return drive(what.select(new), calls, reports, plan=lambda _: _NO_CALLS, work=work)
    if blame or patch:
        return _blame(what=what, against=against, calls=calls, reports=reports, patch=patch)
    sides = against.sides(suite := what.load())
    work = partial(comparing.compare, sides=sides)
    return drive(suite, calls, reports, plan=partial(_screening, sides), work=work)


def _screening(sides: Sides, engine: Engine) -> str:
    first = plan_words(comparing.plan_compare(engine, sides), len(sides.cases))
    return f"{first} Confirming a regression takes {2 * pairs_to_confirm(1)} or more on top."


def _require_unchanged(what: SuiteFlags, against: BaselineFlags) -> int:
    suite = what.load()
    if differing := asyncio.run(comparing.differing_cases(Engine(suite), against.sides(suite))):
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


def blame(
    *,
    what: SuiteFlags = WHOLE_SUITE,
    against: BaselineFlags = options.GIT_BASELINE,
    calls: CallFlags = ANY_CALLS,
    reports: ReportFlags = NO_REPORTS,
    patch: Path | None = None,
) -> int:
    """Find the edit that caused a regression.

    Compares as `compare` does, and reuses its draws. Then it searches for the smallest set of
    edits that causes each regression, and verifies them both ways.

    Example: `backslide blame --base main --patch fix.patch`

    Parameters
    ----------
    patch
        Write a patch for `git apply` that reverts only the guilty edits, and check it on every
        case of the suite.
    """
    from backslide.blame import run as blaming  # Slow to import, and `compare` may not need it.
    from backslide.blame.edits.changes import Changes

    everything = load_suite(what.suite, what.overrides)
    suite = what.select(everything)
    sides = against.sides(suite)
    changes = Changes(suite, sides)
    if patch:
        check_writable(patch)
        if suite.cases != everything.cases:
            changes = Changes(everything, against.sides(everything))

    def plan(engine: Engine) -> str:
        edits = len(changes.edits)
        return (
            f"{_screening(sides, engine)} Finding a guilty edit among {count(edits, 'edit')} "
            f"takes about {14 + 2 * edits.bit_length()} more, and one or two for each other case."
        )

    def show(screen: Screen, result: Blamed) -> None:
        show_report(screen, result)
        if os.environ.get("GITHUB_ACTIONS") == "true":
            top = top_level(suite.root) or Path.cwd()
            for command in workflow_commands(result.blame, suite.root, top):
                print(command)  # Screen would escape a workflow command.

    work = partial(blaming.blame, sides=sides, changes=changes, patch=patch)
    return drive(suite, calls, reports, plan=plan, work=work, show=show)


_blame = blame  # In `compare`, a flag has its name.


def adapt(
    *,
    patch: Path = Path("adapt.patch"),
    what: SuiteFlags = WHOLE_SUITE,
    against: BaselineFlags = options.GIT_BASELINE,
    calls: CallFlags = ANY_CALLS,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Keep a change, and find the fewest lines that get back to green.

    Compares as `compare` does. The writer then proposes lines for the prompt, and Backslide keeps
    those that are needed. It succeeds if the patched version passes against the old one.

    Example: `backslide adapt --base main --patch adapt.patch`

    Parameters
    ----------
    patch
        Where to write the patch, for `git apply`. Default: adapt.patch.
    """
    from backslide.adapting import run as adapting

    everything = load_suite(what.suite, what.overrides)
    sides = against.sides(everything)
    check_writable(patch)

    def plan(engine: Engine) -> str:
        return (
            f"{_screening(sides, engine)} Each group of regressions then takes about 50, and "
            f"proving a patch about {4 * len(sides.cases):,}."
        )

    work = partial(adapting.adapt, sides=sides, path=patch)
    return drive(what.select(everything), calls, reports, plan=plan, work=work)
