"""Scores candidate models against the admission policy."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from backslide.core.grades import Status
from backslide.core.policy import verdict_of
from backslide.core.version import Version
from backslide.drafting.admission_record import Record
from backslide.drafting.drafts import STUB_NOTE, class_hash, classes_of, draft_fixtures
from backslide.drafting.policy import ClassPolicy, Policy, class_key
from backslide.drafting.results import Admission, AdmissionResult, Decision, DocsResult, Signature
from backslide.engine.engine import Engine
from backslide.engine.side import LiveSide
from backslide.results.run import CaseResult
from backslide.suite.load import Suite
from backslide.text.words import set_percent

_ROUNDING = 1e-9
_ALWAYS_BLOCK = ("complete", "refusal")
"""A draft that is cut off, empty or refused fails, whatever the policy lists."""


async def admit(
    engine: Engine, versions: Sequence[Version], policy: Policy, earlier: Record
) -> tuple[AdmissionResult, list[DocsResult]]:
    """The table, and each candidate's drafts. With no candidates, the drafts are stubs."""
    suite = engine.suite
    for version in versions:
        LiveSide(engine, version).prepare(suite.cases)
    runs = [await draft_fixtures(engine, version) for version in versions]
    runs = runs or [await draft_fixtures(engine, None)]
    classes = dict.fromkeys([*policy.classes, *classes_of(suite)])
    cells = [_cell(suite, run, name, policy) for name in classes for run in runs]
    cells = [earlier.with_first_policy(cell) for cell in cells]
    problems = tuple(f"{run.tested[0].model}: {one}" for run in runs for one in run.problems)
    undecided = (cell for cell in cells if cell.decision is Decision.INCOMPLETE)
    problems = problems or tuple(f"{c.model}, {c.doc_class}: {c.reason}" for c in undecided)
    result = table_of(
        cells,
        policy,
        [*suite.notes, *([] if versions else [STUB_NOTE])],
        verdict=verdict_of((), problems),
        tested=tuple(run.tested[0] for run in runs),
        cases_hash=runs[0].cases_hash,
        problems=problems,
        stub=not versions,
    )
    return result, runs


def table_of(
    cells: Sequence[Admission], policy: Policy, notes: Sequence[str], **fields: Any
) -> AdmissionResult:
    changes = dict.fromkeys((c.first_policy_hash, c.policy_hash) for c in cells if c.policy_changed)
    changed = (
        f"The policy changed after the scores were seen: {a} then, {b} now." for a, b in changes
    )
    return AdmissionResult(
        command="admit",
        notes=(*notes, *changed),
        policy=policy.name,
        policy_hash=policy.hash,
        policy_changed=bool(changes),
        admissions=tuple(cells),
        **fields,
    )


def _cell(suite: Suite, run: DocsResult, doc_class: str, policy: Policy) -> Admission:
    pairs = zip(run.drafts, run.cases, strict=True)
    own = [(draft, case) for draft, case in pairs if class_key(case.category) == doc_class]
    rules = policy.classes.get(doc_class)
    scores = Counter(_passes(case, rules or ClassPolicy(owner="nobody")) for _, case in own)
    answered = sorted({draft.answered for draft, _ in own} - {""})
    failed = (check.name for _, case in own for check in case.checks if check.status is Status.FAIL)
    if policy.human_only(doc_class):
        decision, reason = Decision.HUMAN_ONLY, "only people write this class, whatever the score"
    elif run.stub:
        decision, reason = Decision.STUB, "stub drafts admit nothing"
    elif rules is None:
        decision, reason = Decision.NO_POLICY, f"{policy.name} does not list this class"
    elif len(answered) > 1:
        decision = Decision.INCOMPLETE
        reason = f"different models answered: {', '.join(answered)}. Try again with --fresh"
    else:
        decision, reason = _decided(scores, rules)
    return Admission(
        doc_class=doc_class,
        model=run.tested[0].model,
        decision=decision,
        reason=reason,
        owner=rules.owner if rules else "",
        passed=scores[True],
        fixtures=len(own),
        failures=dict(Counter(failed).most_common()),
        signatures=tuple(Signature(d.fixture, text) for d, _ in own for text in d.signatures),
        endpoint=run.tested[0].endpoint,
        answered=", ".join(answered),
        params=run.tested[0].params,
        date=run.date,
        prompt_hash=run.prompt_hash,
        fixtures_hash=class_hash(suite, doc_class),
        policy_hash=policy.hash,
        first_policy_hash=policy.hash,
    )


def _passes(case: CaseResult, rules: ClassPolicy) -> bool | None:
    """Whether a draft passed, or None if it could not be checked. Some listed check must pass."""
    blocking = (*rules.blocking, *_ALWAYS_BLOCK)
    statuses = {check.status for check in case.checks if check.name in blocking}
    if Status.FAIL in statuses:
        return False
    if case.error or Status.ERROR in statuses:
        return None
    return any(c.status is Status.PASS and c.name in rules.blocking for c in case.checks)


def _decided(scores: Counter[bool | None], rules: ClassPolicy) -> tuple[Decision, str]:
    total, unknown = scores.total(), scores[None]
    if total < rules.min_fixtures:
        return Decision.TOO_FEW, f"the policy asks for {rules.min_fixtures} fixtures, not {total}"
    asked = set_percent(rules.pass_rate)
    reason = f"{scores[True]} of {total} drafts passed; the policy asks for {asked}"
    if (scores[True] + unknown) / total < rules.pass_rate - _ROUNDING:
        return Decision.REJECTED, reason
    if unknown:
        return Decision.INCOMPLETE, f"{unknown} of {total} drafts could not be checked"
    return Decision.ADMITTED, reason
