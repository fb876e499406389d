"""`backslide docs`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from backslide.cli.driver import drive, plan_words
from backslide.cli.options import ANY_CALLS, CallFlags
from backslide.cli.output import NO_REPORTS, ReportFlags
from backslide.core.errors import UsageError
from backslide.core.files import write_text
from backslide.core.version import Version
from backslide.drafting.drafts import draft_fixtures
from backslide.drafting.fixtures import built_in_prompt
from backslide.drafting.load import load_fixtures
from backslide.drafting.report import check_report_path, write_reports
from backslide.drafting.results import DocsResult
from backslide.drafting.terminal import show_docs
from backslide.engine.engine import Engine
from backslide.engine.plan import plan_of
from backslide.engine.side import LiveSide
from backslide.reports.terminal.screen import Screen
from backslide.results.publish import publish
from backslide.suite.load import Suite
from backslide.suite.selection import select
from backslide.suite.settings import Overrides

NO_MODEL = (
    "no model is named. Set DOCS_MODEL (with DOCS_BASE_URL and DOCS_API_KEY), or pass --model, or "
    "try the fixtures without one: --stub."
)


@Parameter(name="*", group=Group.create_ordered("Drafting"))
@dataclass(frozen=True, kw_only=True)
class DraftFlags:
    suite: Path | None = None
    """The suite file, if any. Default: backslide.yaml in FOLDER, or in this folder or above."""
    prompt: tuple[Path, ...] = ()
    """The system prompt's file. Default: the suite's, or else the built-in one."""
    base_url: str | None = None
    """The model's endpoint. Default: DOCS_BASE_URL, with the key in DOCS_API_KEY."""
    temperature: str | None = None
    """A number, or `off` to send none. Default: 0, for a model that takes it."""
    sandbox: str | None = None
    """A command that wraps `python3`, or `off` to run blocks unconfined. Default: DOCS_SANDBOX, or
    the built-in sandbox on Linux."""
    concurrency: Annotated[int | None, Parameter(validator=validators.Number(gte=1))] = None
    """Calls in flight at once."""
    stub: bool = False
    """Call no model: build each draft from its fixture's expectations, as a smoke test."""
    report: Path | None = None
    """Write one JSON report per model: to this file, or into this folder."""

    def load(self, folder: Path | None, model: str | None = None) -> Suite:
        overrides = Overrides(self.prompt, model, self.base_url, (), self.concurrency)
        flags = {"temperature": self.temperature, "sandbox": self.sandbox}
        suite = load_fixtures(folder, self.suite, overrides, flags)
        if self.report:
            check_report_path(self.report)
        return suite


USUAL_DRAFTS = DraftFlags()


def docs(
    folder: Path | None = None,
    /,
    *,
    model: str | None = None,
    id: tuple[str, ...] = (),
    category: tuple[str, ...] = (),
    export_prompt: Path | None = None,
    drafting: DraftFlags = USUAL_DRAFTS,
    calls: CallFlags = ANY_CALLS,
    reports: ReportFlags = NO_REPORTS,
) -> int:
    """Check model-drafted documentation on fixtures.

    A fixture is a folder with source/, pinned/ and expected.json. No suite file is needed: the
    model comes from DOCS_MODEL, DOCS_BASE_URL and DOCS_API_KEY, and a stand-in for it from
    DOCS_FALLBACK_MODEL, DOCS_FALLBACK_BASE_URL and DOCS_FALLBACK_API_KEY.

    Example: `backslide docs fixtures --report report.json`

    Parameters
    ----------
    folder
        The folder of fixtures. Default: those of the suite file, or else `fixtures`.
    model
        A model's name, or `provider:name`. Default: DOCS_MODEL, or else the suite's.
    id
        Only these fixtures. Takes commas and wildcards.
    category
        Only these doc classes.
    export_prompt
        Write the built-in system prompt to this new file, to edit and pass as --prompt, and stop.
    """
    if export_prompt:
        return _export(export_prompt)
    suite = select(drafting.load(folder, model), id, category)
    if not (suite.model or drafting.stub):
        raise UsageError(NO_MODEL)

    version = None if drafting.stub else suite.version

    async def work(engine: Engine) -> DocsResult:
        result = await draft_fixtures(engine, version)
        if drafting.report:
            write_reports(drafting.report, [publish(engine, result, save=False)])
        return result

    plan = partial(drafting_plan, [version] if version else [])
    return drive(suite, calls, reports, plan=plan, work=work, show=show_docs)


def drafting_plan(versions: Sequence[Version], engine: Engine) -> str:
    cases = engine.suite.cases
    draws = ((LiveSide(engine, version), case, 0) for version in versions for case in cases)
    return plan_words(plan_of(draws), len(cases))


def _export(path: Path) -> int:
    if path.exists():
        raise UsageError(f"{path}: already exists, and is not overwritten. Name a new file.")
    write_text(path, built_in_prompt().text)
    Screen().line(f"Wrote {path}. Edit it, and pass it as --prompt.")
    return 0
