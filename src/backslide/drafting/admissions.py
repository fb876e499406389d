"""Scores candidate models against the policy, and keeps the decisions in a committed record."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from backslide.cases.files import relative_name
from backslide.core.errors import UsageError, unknown
from backslide.core.files import read_data, write_text
from backslide.core.grades import Status, Verdict
from backslide.core.policy import verdict_of
from backslide.core.validation import refuse_newer, validating
from backslide.core.version import ModelSpec
from backslide.drafting.drafts import STUB_NOTE, fixtures_hash, prompt_hash
from backslide.drafting.policy import VERSION, class_key, read_policy
from backslide.drafting.results import Admission, AdmissionResult, Decision, DocsResult, Signature
from backslide.engine.engine import Engine
from backslide.results.history import stored
from backslide.store.runs import list_runs
from backslide.suite.load import Suite

_RUNS_CONSULTED = 20
_HUMAN_ONLY = "only people write this class, whatever the score"


@dataclass(frozen=True, slots=True)
class _RecordFile:
    version: int
    admissions: tuple[Admission, ...]


class Admissions:
    """A suite's policy, and its record of one entry for each class and model."""

    def __init__(self, suite: Suite, policy: Path, record: Path) -> None:
        self._suite, self._policy_name = suite, relative_name(policy, Path.cwd())
        self._policy = read_policy(policy, self._policy_name)
        self._classes = [*self._policy.classes, *(class_key(c.category) for c in suite.cases)]
        self.path, self.name = record, relative_name(record, Path.cwd())
        self._entries: dict[tuple[str, str], Admission] = {}
        if record.exists():
            refuse_newer(data := read_data(record, self.name), VERSION)
            with validating(data):
                file = TypeAdapter(_RecordFile).validate_python(data.value)
            self._entries = {(entry.doc_class, entry.model): entry for entry in file.admissions}

    def decide(self, runs: Sequence[DocsResult]) -> AdmissionResult:
        """The table for each candidate's drafts."""
        cells = [self._scored(run, name) for name in dict.fromkeys(self._classes) for run in runs]
        problems = tuple(f"{run.tested[0].model}: {one}" for run in runs for one in run.problems)
        undecided = (cell for cell in cells if cell.decision is Decision.INCOMPLETE)
        problems = problems or tuple(f"{c.model}, {c.doc_class}: {c.reason}" for c in undecided)
        return self._table(
            cells,
            (*self._suite.notes, *([STUB_NOTE] if runs[0].stub else [])),
            verdict=verdict_of((), problems),
            tested=tuple(run.tested[0] for run in runs),
            problems=problems,
            stub=runs[0].stub,
        )

    def save(self, cells: Iterable[Admission]) -> None:
        """Adds the cells to the record. An incomplete one does not replace an earlier entry."""
        for cell in cells:
            key = cell.doc_class, cell.model
            if cell.decision is not Decision.INCOMPLETE or key not in self._entries:
                self._entries[key] = cell
        file = _RecordFile(VERSION, tuple(self._entries[key] for key in sorted(self._entries)))
        # A field to a line, so that a reviewer's diff shows what changed.
        write_text(self.path, json.dumps(asdict(file), indent=2, ensure_ascii=False) + "\n")

    async def check(
        self, models: Sequence[ModelSpec], classes: Sequence[str], engine: Engine
    ) -> AdmissionResult:
        """Passes if the record admits every model for `classes`, or else for all open to models."""
        policy = self._policy
        for name in classes:
            if class_key(name) not in self._classes and not policy.human_only(class_key(name)):
                raise UsageError(unknown("class", name, set(self._classes)))
        open_to_models = [name for name in policy.classes if not policy.human_only(name)]
        asked = dict.fromkeys(map(class_key, classes or open_to_models or list(policy.classes)))
        cells = [self._today(engine, model, name) for name in asked for model in models]
        admitted = all(cell.decision is Decision.ADMITTED for cell in cells)
        return self._table(cells, (), verdict=Verdict.PASS if admitted else Verdict.BLOCK)

    def _table(
        self, cells: Sequence[Admission], notes: Sequence[str], **fields: Any
    ) -> AdmissionResult:
        changes = dict.fromkeys(
            f"The policy changed after the scores were seen: {then} then, {now} now."
            for then, now in ((cell.first_policy_hash, cell.policy_hash) for cell in cells)
            if then != now
        )
        return AdmissionResult(
            command="admit",
            notes=(*notes, *changes),
            cases_hash=fixtures_hash(self._suite),
            policy=self._policy_name,
            policy_hash=self._policy.hash,
            policy_changed=bool(changes),
            admissions=tuple(cells),
            **fields,
        )

    def _scored(self, run: DocsResult, doc_class: str) -> Admission:
        pairs = zip(run.drafts, run.cases, strict=True)
        own = [(draft, case) for draft, case in pairs if class_key(case.category) == doc_class]
        policy, tested = self._policy, run.tested[0]
        rules = policy.rules_of(doc_class)
        scores = Counter(rules.passes(case) for _, case in own)
        answered = sorted({draft.answered for draft, _ in own} - {""})
        failed = (one.name for _, case in own for one in case.checks if one.status is Status.FAIL)
        if policy.human_only(doc_class):
            decision, reason = Decision.HUMAN_ONLY, _HUMAN_ONLY
        elif run.stub:
            decision, reason = Decision.STUB, "stub drafts admit nothing"
        elif doc_class not in policy.classes:
            decision, reason = Decision.NO_POLICY, f"{self._policy_name} does not list this class"
        elif len(answered) > 1:
            decision = Decision.INCOMPLETE
            reason = f"different models answered: {', '.join(answered)}. Try again with --fresh"
        else:
            decision, reason = rules.decision(scores)
        cell = Admission(
            doc_class=doc_class,
            model=tested.model,
            decision=decision,
            reason=reason,
            owner=rules.owner,
            passed=scores[True],
            fixtures=len(own),
            failures=dict(Counter(failed).most_common()),
            signatures=tuple(Signature(d.fixture, text) for d, _ in own for text in d.signatures),
            endpoint=tested.endpoint,
            answered=", ".join(answered),
            params=tested.params,
            date=run.date,
            prompt_hash=run.prompt_hash,
            fixtures_hash=fixtures_hash(self._suite, doc_class),
            policy_hash=policy.hash,
        )
        return replace(cell, first_policy_hash=self._first_policy_hash(cell))

    def _first_policy_hash(self, cell: Admission) -> str:
        """The policy under which these scores were first seen. This shows one edited to fit."""
        old = self._entries.get((cell.doc_class, cell.model))
        if old is None or not old.fixtures:
            return cell.policy_hash
        scored = attrgetter("answered", "params", "prompt_hash", "fixtures_hash")
        return old.first_policy_hash if scored(old) == scored(cell) else old.policy_hash

    def _today(self, engine: Engine, model: ModelSpec, doc_class: str) -> Admission:
        entry, policy = self._entries.get((doc_class, model.name)), self._policy
        blank = partial(Admission, doc_class=doc_class, model=model.name)
        owner = policy.rules_of(doc_class).owner
        if policy.human_only(doc_class):
            return blank(owner=owner, decision=Decision.HUMAN_ONLY, reason=_HUMAN_ONLY)
        if entry is None:
            reason = f"{self.name} has no entry for this model and class. Run `backslide admit`"
            return blank(owner=owner, decision=Decision.UNTESTED, reason=reason)
        if changes := "; ".join(self._changes(engine, model, entry)):
            reason = f"{changes}. Run `backslide admit` again"
            return replace(entry, decision=Decision.VOID, reason=reason, policy_hash=policy.hash)
        return entry

    def _changes(self, engine: Engine, model: ModelSpec, entry: Admission) -> Iterator[str]:
        """Each reason why an entry no longer holds."""
        if entry.prompt_hash != prompt_hash(self._suite):
            yield "the prompt changed"
        if entry.fixtures_hash != fixtures_hash(self._suite, entry.doc_class):
            yield "the fixtures changed"
        if entry.policy_hash != self._policy.hash:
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
            if age / timedelta(days=1) > (allowed := self._policy.max_age_days):
                yield f"it is too old: {age.days} days, and the policy allows {allowed:g}"


def _last_answered(engine: Engine, entry: Admission) -> str:
    """Which model answered under this name in the latest `docs` run since the entry was made."""
    later = [run for run in list_runs(engine.store, ["docs"]) if run.date >= entry.date]
    for run in reversed(later[-_RUNS_CONSULTED:]):
        drafts = stored(engine.store, run.id, DocsResult).drafts
        own = (d for d in drafts if (d.model, d.endpoint) == (entry.model, entry.endpoint))
        if answered := {draft.answered for draft in own} - {""}:
            return ", ".join(sorted(answered))
    return entry.answered
