"""`backslide docs` and `backslide admit`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter, validators

from backslide.cli.driver import drive, plan_words
from backslide.cli.options import ANY_CALLS, CallFlags
from backslide.cli.output import NO_JSON, NO_REPORTS, JsonFlag, ReportFlags
from backslide.core.errors import UsageError
from backslide.core.files import check_writable, write_text
from backslide.core.version import Version
from backslide.drafting.admissions import Admissions
from backslide.drafting.drafts import draft_fixtures
from backslide.drafting.environment import candidates
from backslide.drafting.fixtures import built_in_prompt, load_fixtures
from backslide.drafting.report import report_path, write_reports
from backslide.drafting.results import AdmissionResult, DocsResult
from backslide.drafting.screens import show_admissions, show_docs
from backslide.drafting.settings import DocsSettings
from backslide.engine.engine import Engine
from backslide.engine.plan import plan_of
from backslide.engine.side import LiveSide
from backslide.reports.terminal.screen import Screen
from backslide.results.publish import publish
from backslide.suite.load import Suite
from backslide.suite.selection import select
from backslide.suite.settings import Overrides

_NO_MODEL = (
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
            check_writable(report_path(self.report))
        return suite

    async def drafts(self, engine: Engine, versions: Sequence[Version]) -> list[DocsResult]:
        """Each version's checked drafts or, with no version, the stubs."""
        for version in versions:
            LiveSide(engine, version).prepare(engine.suite.cases)
        runs = [await draft_fixtures(engine, version) for version in versions]
        runs = runs or [await draft_fixtures(engine, None)]
        if self.report:
            write_reports(self.report, [publish(engine, run, save=False) for run in runs])
        return runs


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
        raise UsageError(_NO_MODEL)
    versions = [] if drafting.stub else [suite.version]

    async def work(engine: Engine) -> DocsResult:
        return (await drafting.drafts(engine, versions))[0]

    return drive(suite, calls, reports, plan=partial(_plan, versions), work=work, show=show_docs)


def admit(
    folder: Path | None = None,
    /,
    *,
    model: tuple[str, ...] = (),
    policy: Path | None = None,
    record: Path | None = None,
    check: bool = False,
    doc_class: Annotated[tuple[str, ...], Parameter(name="--class")] = (),
    drafting: DraftFlags = USUAL_DRAFTS,
    calls: CallFlags = ANY_CALLS,
    reports: JsonFlag = NO_JSON,
) -> int:
    """Decide which models may draft which class of docs.

    Scores each candidate against the policy, and writes the table to the record, for you to
    commit. A whole table exits with 0, whoever it rejects. In CI, `--check` exits with 0 only if
    the model is admitted.

    Example: `backslide admit fixtures --model openai:NAME --model anthropic:NAME`

    Parameters
    ----------
    folder
        The folder of fixtures. Default: those of the suite file, or else `fixtures`.
    model
        A candidate. Repeat it for several. Default: `docs.candidates`, or the model of `docs`.
    policy
        The policy's file. Default: admission-policy.yaml.
    record
        The record's file. Default: admissions.json, beside the policy.
    check
        Call no model: ask the record whether the model is admitted today.
    doc_class
        With --check, the class to ask about. Default: every class that is not human-only.
    """
    if doc_class and not check:
        raise UsageError("--class goes with --check. A table is always made for every class.")
    if check and (drafting.stub or drafting.report):
        raise UsageError("--check makes no drafts, so it takes neither --stub nor --report")
    suite = drafting.load(folder)
    policy = policy or suite.root / suite.settings.section(DocsSettings).policy
    admissions = Admissions(suite, policy, record or policy.with_name("admissions.json"))
    if check and suite.model and not model:
        models = [suite.model]  # CI asks about the model in use, and not about every candidate.
    else:
        models = [] if drafting.stub else candidates(suite, model)
    if not (models or drafting.stub):
        raise UsageError(_NO_MODEL)
    if check:
        ask = partial(admissions.check, models, doc_class)
        return drive(suite, ANY_CALLS, reports, work=ask, show=show_admissions, save=False)
    if models:
        check_writable(admissions.path)
    # A fallback's draft says nothing of a candidate, so none is asked for.
    alone = (replace(spec, fallback=None) for spec in models)
    versions = [Version(spec.name, spec, suite.shared, suite.features) for spec in alone]

    async def work(engine: Engine) -> AdmissionResult:
        result = admissions.decide(await drafting.drafts(engine, versions))
        if result.stub:
            return result
        admissions.save(publish(engine, result, save=False).admissions)
        notes = [f"The entries are in {admissions.name}. Commit it."]
        if result.problems and any(spec.fallback for spec in models):
            notes.append("The fallback was not asked: its drafts say nothing of a candidate.")
        return replace(result, notes=(*result.notes, *notes))

    plan = partial(_plan, versions)
    return drive(suite, calls, reports, plan=plan, work=work, show=show_admissions)


def _plan(versions: Sequence[Version], engine: Engine) -> str:
    cases = engine.suite.cases
    draws = ((LiveSide(engine, version), case, 0) for version in versions for case in cases)
    return plan_words(plan_of(draws), len(cases))


def _export(path: Path) -> int:
    if path.exists():
        raise UsageError(f"{path}: already exists, and is not overwritten. Name a new file.")
    write_text(path, built_in_prompt().text)
    Screen().line(f"Wrote {path}. Edit it, and pass it as --prompt.")
    return 0
