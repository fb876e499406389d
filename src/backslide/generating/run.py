"""Asks the writer for tests of each unguarded instruction, and keeps one that is proven."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

from backslide.blame.coverage.run import Hunt, Survey
from backslide.cases.appending import append_cases
from backslide.checks.registry import all_checks
from backslide.core.errors import EndpointError, UsageError
from backslide.core.grades import Status
from backslide.core.hashes import digest
from backslide.core.placeholders import names_in
from backslide.core.policy import gates
from backslide.core.types import Case
from backslide.core.yamltext import yaml_item
from backslide.drift.settings import DRIFT
from backslide.engine.engine import Engine
from backslide.engine.ledger import Gaps, Ledger
from backslide.engine.outcome import Draw, Outcome
from backslide.generating.destinations import Destination, Destinations
from backslide.generating.proposals import read_test, task
from backslide.prompts.requests import placed
from backslide.results.base import Result
from backslide.results.coverage import Instruction
from backslide.results.publish import stamp
from backslide.services.writer import Writer
from backslide.suite.features import needs_query
from backslide.text.words import excerpt

ROUNDS = 2
"""How often the writer is asked about an instruction. It is told what was rejected."""
DRAWS = 5
"""How often today's prompt must pass a test as it ships, besides the nudged draws of the proof."""
_EXAMPLES = 3
_BUILT_IN = {"id", "category", "query", "context", "messages", "history"}


@dataclass(frozen=True, slots=True)
class PossibleBug:
    """A proposed test that today's prompt fails. Either the prompt or the test is wrong."""

    instruction: str
    test: dict[str, Any]
    finding: str
    reply: str


@dataclass(frozen=True, kw_only=True)
class Generated(Result):
    total_tests: int
    """With the new cases, as are `guarded`, `coverage` and `instructions`."""
    guarded_before: int
    guarded: int
    coverage: float
    instructions: tuple[Instruction, ...]
    added: dict[str, list[str]]
    """The ids of the new cases, by the file that they were written to."""
    possible_bugs: tuple[PossibleBug, ...]
    idle: int
    """How many tests were not shown to fail without their instruction."""
    unreadable: int
    """How many answers and tests were dropped as malformed or not allowed."""


class _Test(NamedTuple):
    record: dict[str, Any]
    case: Case


@dataclass(slots=True)
class _Unguarded:
    """An instruction that no test guards, and what has been tried for it."""

    hunt: Hunt
    text: str
    """The instruction, with secrets masked."""
    destination: Destination
    examples: list[Case]
    rejected: list[dict[str, Any]] = field(default_factory=list)
    kept: _Test | None = None


class Generator:
    """Raises a UsageError at once if there is no writer, or no case can be added to `to`."""

    def __init__(self, engine: Engine, to: str) -> None:
        self.engine, self.suite, self.survey = engine, engine.suite, Survey(engine)
        self.writer = Writer(self.suite, engine.caller)
        self._destinations = Destinations(self.suite, to)
        self._gaps = self.survey.ledger.gaps
        self._bugs: dict[str, PossibleBug] = {}
        self._idle = 0

    async def run(self) -> Generated:
        self.writer.prepare()
        hunts = await self.survey.hunts()
        before = sum(bool(hunt.guard) for hunt in hunts)
        needs = [self._unguarded(hunt) for hunt in hunts if not (hunt.guard or hunt.undecided)]
        await self.engine.each("writing tests", needs, self._find_test)
        added, new = self._write(needs), [need.kept.case for need in needs if need.kept]

        async def with_new_cases(hunt: Hunt) -> None:
            hunt.cases += self.survey.sending(hunt.removal, new)
            await hunt.search()

        await self.engine.each("trying the new cases", hunts, with_new_cases)
        guarded, cases = sum(bool(hunt.guard) for hunt in hunts), (*self.suite.cases, *new)
        notes = []
        if guarded < len(hunts) and not self.suite.settings.judge.model:
            notes.append('With a "judge" in the suite file, the writer can propose `criteria` too.')
        if not (guarded or self._gaps.cases):
            self._gaps.add("writer", "none of its tests guards anything. Name another `writer`")
        self._gaps.checked()
        return Generated(
            **stamp(self.survey.ledger, "generate", cases, notes=notes),
            total_tests=len(cases),
            guarded_before=before,
            guarded=guarded,
            coverage=guarded / len(hunts),
            instructions=tuple(map(self.survey.instruction, hunts)),
            added=added,
            possible_bugs=tuple(self._bugs.values()),
            idle=self._idle,
            unreadable=self.writer.unreadable,
        )

    def _unguarded(self, hunt: Hunt) -> _Unguarded:
        suite, removal = self.suite, hunt.removal
        holders = (n for n in ("", *suite.files) if removal.file in suite.feature_of(n).files)
        destination = self._destinations.among([*(c.file for c in hunt.cases), *holders] or [""])
        feature = suite.feature_of(destination.source)
        examples = [case for case in hunt.cases if suite.version.feature(case) == feature]
        return _Unguarded(hunt, self.survey.text_of(removal), destination, examples[:_EXAMPLES])

    async def _find_test(self, need: _Unguarded) -> None:
        """Try every proposed test on today's prompt, and keep the first that is proven."""
        for attempt in range(ROUNDS):
            try:
                tests = await self._proposed(need, attempt)
            except EndpointError as error:
                self._gaps.add(excerpt(need.text, 40), f"the writer gave no answer: {error}")
                need.hunt.undecided = True
                return
            for test in {test.case.id: test for test in tests}.values():
                await self._try(need, test)
            if need.kept or need.hunt.undecided:
                return

    async def _proposed(self, need: _Unguarded, attempt: int) -> list[_Test]:
        feature, file = self.suite.feature_of(need.destination.source), need.hunt.removal.file
        given = {*self.suite.settings.variables, *need.destination.settings.variables}
        given |= set(feature.front.defaults if feature.front else ())
        variables = sorted(placed(feature) - _BUILT_IN - given)
        replies = filter(None, (outcome.reply for outcome in self.survey.outcomes.values()))
        tools = [*feature.offered, *(t for r in replies for step in r.steps for t in step.tools)]
        data = {
            "prompt": "\n\n".join(feature.prompts.values()) or file.text,
            "tools": list({tool.name: asdict(tool) for tool in tools}.values()),
            "examples": [{"query": case.query, **case.variables} for case in need.examples],
            "rejected": need.rejected,
            "instruction": need.text,
        }
        brief = task(variables, has_judge=bool(self.suite.settings.judge.model))
        request = self.writer.request(brief, {key: part for key, part in data.items() if part})

        def read(item: Any) -> _Test | None:
            record = read_test(item, variables)
            if record and not needs_query(feature):  # The query stands for its one variable.
                query = record.pop("query", "")
                record = (dict.fromkeys(variables, query) if len(variables) == 1 else {}) | record
            return self._test(need, record, variables) if record else None

        topic = digest(brief, file.name, need.text)
        return await self.writer.propose(request, "tests", read, attempt, topic=topic)

    def _test(self, need: _Unguarded, record: dict[str, Any], variables: list[str]) -> _Test | None:
        """The test as the suite would load it, or None if it could not be loaded or sent."""
        own = record.pop("expect", {})
        for example in need.examples[:1]:
            # An application is given every variable, and `tool_results` keep its real tools idle.
            names = example.variables if self.suite.version.model.is_application else variables
            record |= {n: example.variables[n] for n in names if n not in record}
            stubs = example.tool_results
            if stubs and isinstance(record.setdefault("tool_results", {}), dict):
                record["tool_results"] = {**stubs, **record["tool_results"]}
        # A check of the suite's that takes a dataset's column has no value here.
        settings, given = self.suite.scope.unfilled, {*record, *_BUILT_IN}
        unfilled = {check for check, setting in settings if set(names_in(setting.value)) - given}
        if expect := dict.fromkeys(sorted(unfilled), False) | own:
            record["expect"] = expect
        slug = "-".join(re.findall(r"[^\W_]+", need.text.lower())[:4])[:40]
        record = {"id": f"{slug}-{digest(record)[:6]}", **record}
        try:
            case = need.destination.case(self.suite, record)
            self.survey.whole.prepare([case])
        except UsageError:
            return None
        return _Test(record, case) if all(name in case.expect for name in own) else None

    async def _try(self, need: _Unguarded, test: _Test) -> None:
        """Keep a test if today's prompt always passes it, and it is a guard by coverage's test.

        Drift is left out: it would notice the loss for any test, however idle its checks.
        """
        hunt, expect = need.hunt, test.case.expect
        case = replace(test.case, expect={k: v for k, v in expect.items() if k != DRIFT})
        ledger = Ledger(self.engine, *hunt.ledger.sides, gaps=Gaps())
        proof = replace(hunt, ledger=ledger, cases=[case], guard=None, tried=0)
        first = await ledger.half(0, case, 0)
        today = [first]
        if not (need.kept or first.error or self.survey.fails(first)):
            await proof.search()
            hunt.suspects = proof.suspects
        if proof.guard:
            reruns = range(Draw.CONFIRM, Draw.CONFIRM + len(proof.guard.bet.moves))
            today += [await ledger.half(0, case, n) for n in (*reruns, *range(1, DRAWS))]
        if unanswered := list(filter(_lacks_an_answer, (*today, *ledger.outcomes[case.id]))):
            self._gaps.see(unanswered[0])
            hunt.undecided = True
        elif failed := next(filter(self.survey.fails, today), None):
            result = next(r for r in failed.checks if gates(r, self.suite.settings.gate.level))
            finding = f"{result.name}: {result.detail or result.findings[0].message}"
            record = {key: value for key, value in test.record.items() if key != "id"}
            bug = PossibleBug(need.text, record, finding, failed.text)
            self._bugs.setdefault(digest(record), bug)
            need.rejected.append({**record, "why": f"today's prompt fails it: {finding}"})
        elif proof.guard and not any(r.status is Status.ERROR for o in today for r in o.checks):
            self.survey.outcomes[case.id] = first
            need.kept, hunt.guard, hunt.tried = test, proof.guard, hunt.tried + 1
        elif not need.kept:
            self._idle += 1
            need.rejected.append({**test.record, "why": "it passes without the instruction too"})

    def _write(self, needs: list[_Unguarded]) -> dict[str, list[str]]:
        """Add each kept test to its file, under its instruction. Returns their ids by file."""
        added: dict[str, list[str]] = defaultdict(list)
        for need, test in ((need, need.kept) for need in needs if need.kept):
            path = self.suite.root / (name := need.destination.name)
            if not (path.exists() and test.case.id.encode() in path.read_bytes()):
                said = "".join(c if c.isprintable() else " " for c in " ".join(need.text.split()))
                append_cases(
                    path, name, f"\n# {said}\n{yaml_item(test.record)}", need.destination.head
                )
                added[name].append(test.case.id)
        return dict(added)


def _lacks_an_answer(outcome: Outcome) -> bool:
    """Whether the model or the judge gave none. Any other undecided check is the test's fault."""
    undecided = (result.name for result in outcome.checks if result.status is Status.ERROR)
    return bool(outcome.error) or any(all_checks()[name].service for name in undecided)
