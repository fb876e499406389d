"""`backslide admit`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from backslide.cli.driver import drive
from backslide.cli.options import ANY_CALLS, CallFlags
from backslide.cli.output import NO_JSON, JsonFlag
from backslide.core.errors import UsageError
from backslide.core.files import check_writable
from backslide.core.version import Version
from backslide.drafting import admit as analysis
from backslide.drafting.admission_check import check_admission
from backslide.drafting.admission_record import RECORD_NAME, Record
from backslide.drafting.docs_command import NO_MODEL, USUAL_DRAFTS, DraftFlags, drafting_plan
from backslide.drafting.load import candidates
from backslide.drafting.policy import read_policy
from backslide.drafting.report import write_reports
from backslide.drafting.results import AdmissionResult
from backslide.drafting.settings import DocsSettings
from backslide.drafting.terminal import show_admissions
from backslide.engine.engine import Engine
from backslide.results.publish import publish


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
    rules = read_policy(policy or suite.root / suite.settings.section(DocsSettings).policy)
    earlier = Record(record or rules.path.with_name(RECORD_NAME))
    if check and suite.model and not model:
        models = [suite.model]  # CI asks about the model in use, and not about every candidate.
    else:
        models = [] if drafting.stub else candidates(suite, model)
    if not (models or drafting.stub):
        raise UsageError(NO_MODEL)
    if check:

        async def ask(engine: Engine) -> AdmissionResult:
            return check_admission(engine, models, doc_class, rules, earlier)

        return drive(suite, ANY_CALLS, reports, work=ask, show=show_admissions, save=False)
    if models:
        check_writable(earlier.path)
    # A fallback's draft says nothing of a candidate, so none is asked for.
    alone = (replace(spec, fallback=None) for spec in models)
    versions = [Version(spec.name, spec, suite.shared, suite.features) for spec in alone]

    async def work(engine: Engine) -> AdmissionResult:
        result, runs = await analysis.admit(engine, versions, rules, earlier)
        if drafting.report:
            write_reports(drafting.report, [publish(engine, run, save=False) for run in runs])
        if result.stub:
            return result
        earlier.save(publish(engine, result, save=False).admissions)
        notes = [f"The entries are in {earlier.name}. Commit it."]
        if result.problems and any(spec.fallback for spec in models):
            notes.append("The fallback was not asked: its drafts say nothing of a candidate.")
        return replace(result, notes=(*result.notes, *notes))

    plan = partial(drafting_plan, versions)
    return drive(suite, calls, reports, plan=plan, work=work, show=show_admissions)
