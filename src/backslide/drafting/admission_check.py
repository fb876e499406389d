"""Tells CI, from the record alone, whether a model is admitted for a class today."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from backslide.core.errors import UsageError, unknown
from backslide.core.grades import Verdict
from backslide.core.version import ModelSpec
from backslide.drafting.admission_record import Record
from backslide.drafting.admit import table_of
from backslide.drafting.drafts import class_hash, classes_of, fixtures_hash, prompt_hash
from backslide.drafting.policy import Policy, class_key
from backslide.drafting.results import Admission, AdmissionResult, Decision, DocsResult
from backslide.engine.engine import Engine
from backslide.results.history import stored
from backslide.store.runs import list_runs

_RUNS_CONSULTED = 20


def check_admission(
    engine: Engine,
    models: Sequence[ModelSpec],
    classes: Sequence[str],
    policy: Policy,
    record: Record,
) -> AdmissionResult:
    """Passes if every model is admitted for `classes`: by default, all that are not human-only."""
    known = {*policy.classes, *classes_of(engine.suite)}
    for name in classes:
        if class_key(name) not in known and not policy.human_only(class_key(name)):
            raise UsageError(unknown("class", name, known))
    open_to_models = [name for name in policy.classes if not policy.human_only(name)]
    asked = dict.fromkeys(map(class_key, classes or open_to_models or list(policy.classes)))
    cells = [_today(engine, model, name, policy, record) for name in asked for model in models]
    admitted = all(cell.decision is Decision.ADMITTED for cell in cells)
    verdict = Verdict.PASS if admitted else Verdict.BLOCK
    hashed = fixtures_hash(engine.suite, engine.suite.cases)
    return table_of(cells, policy, (), verdict=verdict, cases_hash=hashed)


def _today(
    engine: Engine, model: ModelSpec, doc_class: str, policy: Policy, record: Record
) -> Admission:
    entry = record.entries.get((doc_class, model.name))
    rules = policy.classes.get(doc_class)
    blank = Admission(
        doc_class=doc_class,
        model=model.name,
        decision=Decision.UNTESTED,
        reason=f"{record.name} has no entry for this model and class. Run `backslide admit`",
        owner=rules.owner if rules else "",
    )
    if policy.human_only(doc_class):
        return replace(blank, decision=Decision.HUMAN_ONLY, reason="only people write this class")
    if entry is None:
        return blank
    if changes := list(_changes(engine, model, entry, policy)):
        reason = f"{'; '.join(changes)}. Run `backslide admit` again"
        return replace(entry, decision=Decision.VOID, reason=reason, policy_hash=policy.hash)
    return entry


def _changes(engine: Engine, model: ModelSpec, entry: Admission, policy: Policy) -> Iterator[str]:
    """Each reason why an entry no longer holds."""
    suite = engine.suite
    if entry.prompt_hash != prompt_hash(suite):
        yield "the prompt changed"
    if entry.fixtures_hash != class_hash(suite, entry.doc_class):
        yield "the fixtures changed"
    if entry.policy_hash != policy.hash:
        yield "the policy changed"
    if entry.params != dict(model.params):
        yield f"the model's parameters changed from {entry.params}"
    # CI on a fork has no address for the model, and must still be able to check.
    if model.base_url and entry.endpoint != engine.caller.client(model).endpoint:
        yield f"the endpoint changed from {entry.endpoint}"
    if (answered := _last_answered(engine, entry)) != entry.answered:
        yield f"the model string changed from {entry.answered} to {answered}"
    try:
        age = datetime.now(UTC) - datetime.fromisoformat(entry.date).astimezone(UTC)
    except ValueError:
        yield "its date cannot be read"
    else:
        if age.total_seconds() > policy.max_age_days * 86_400:
            yield f"it is too old: {age.days} days, and the policy allows {policy.max_age_days:g}"


def _last_answered(engine: Engine, entry: Admission) -> str:
    """Which model answered under this name in the latest `docs` run since the entry was made."""
    later = [run for run in list_runs(engine.store, ["docs"]) if run.date >= entry.date]
    for run in reversed(later[-_RUNS_CONSULTED:]):
        drafts = stored(engine.store, run.id, DocsResult).drafts
        own = (d for d in drafts if (d.model, d.endpoint) == (entry.model, entry.endpoint))
        if answered := {draft.answered for draft in own} - {""}:
            return ", ".join(sorted(answered))
    return entry.answered
