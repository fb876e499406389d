"""Drafts each docs fixture once, or builds a stub in place of a model, and checks the draft."""

from __future__ import annotations

import json
from dataclasses import replace

from backslide.core.files import read_data
from backslide.core.grades import Status
from backslide.core.hashes import digest
from backslide.core.policy import gates
from backslide.core.types import Case, Reply
from backslide.core.version import Version
from backslide.drafting.checks.stamps import stamped_sentences
from backslide.drafting.policy import class_key
from backslide.drafting.results import DocsResult, Draft
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome
from backslide.engine.side import LiveSide, Side
from backslide.prompts.requests import context_text
from backslide.results.base import Tested
from backslide.results.summary import run_result
from backslide.suite.load import Suite

STUB = "stub"
STUB_NOTE = "These are stub drafts: they test the fixtures and the checks, and admit no model."
_STUB_TESTED = Tested(STUB, STUB, STUB, f"{STUB}:{STUB}", (), {}, {})


async def draft_fixtures(engine: Engine, version: Version | None) -> DocsResult:
    """One checked draft for each fixture. With no version, the drafts are stubs."""
    suite, stub = engine.suite, version is None
    live = LiveSide(engine, version) if version else None
    (live or engine).prepare(suite.cases)
    ledger = Ledger(engine, live or _StubSide(engine))
    stage = f"drafting with {version.model.target}" if version else "checking"
    outcomes = await engine.each(stage, suite.cases, ledger.draw)
    run = run_result(ledger, "docs", outcomes)
    drafts = tuple(_draft(engine, version, outcome) for outcome in outcomes)
    stub_notes = [STUB_NOTE] if stub else []
    to_sign = (f"{d.fixture} needs a signature: {text}" for d in drafts for text in d.signatures)
    return replace(
        DocsResult(**vars(run), stub=stub, prompt_hash=prompt_hash(suite), drafts=drafts),
        tested=run.tested or (_STUB_TESTED,),
        cases_hash=fixtures_hash(suite),
        notes=(*run.notes, *stub_notes, *to_sign),
    )


class _StubSide(Side):
    async def draw(self, case: Case, n: int = 0) -> Outcome:
        given = replace(case, user=f"{context_text(case)}\n\n{case.query}")
        return await self.engine.check(given, Reply(stub_draft(case), model=STUB))


def stub_draft(case: Case) -> str:
    """The shortest draft that meets a fixture's expectations. It fails if they conflict."""
    sections = [f"## {name.lstrip('# ')}" for name in case.expect.get("allowed_sections", ())]
    # Unescaped, the end of "returns Vec<u8>" would be a tag, which no reader sees.
    claims = [c.wordings[0].replace("<", "\\<") for c in case.expect.get("must_claim", ())]
    pinned = [block.text for block in case.expect.get("pinned_blocks", ())]
    code = ['```python\nprint("stub")\n```'] if "executable" in case.expect else []
    return "\n\n".join([*sections[:1], "Stub.", *claims, *code, *pinned, *sections[1:]]) + "\n"


def prompt_hash(suite: Suite) -> str:
    """A hash of the prompt's text and not its name, so that an exported copy has the same."""
    feature = suite.feature_of(suite.cases[0].file)
    return digest([file.text for file in feature.files], feature.tools)[:12]


def fixtures_hash(suite: Suite, doc_class: str | None = None) -> str:
    """A hash of the sources, blocks and checks of one class's fixtures, or of all."""
    own = (case for case in suite.cases if doc_class in (None, class_key(case.category)))
    return digest(sorted(_fixture_hash(suite, case) for case in own))[:12]


def _fixture_hash(suite: Suite, case: Case) -> str:
    expected = read_data(suite.root / case.file, case.file).value
    expectations = json.dumps([expected, suite.settings.expect], sort_keys=True)
    return digest(case.id, case.query, case.context, expectations)[:12]


def _draft(engine: Engine, version: Version | None, outcome: Outcome) -> Draft:
    spec = version and ((outcome.by_fallback and version.model.fallback) or version.model)
    level = engine.suite.settings.gate.level
    stopped = any(gates(check, level) or check.status is Status.ERROR for check in outcome.checks)
    return Draft(
        fixture=outcome.case.id,
        accepted=not stopped and any(check.status is Status.PASS for check in outcome.checks),
        endpoint=engine.caller.client(spec).endpoint if spec else STUB,
        model=spec.name if spec else _STUB_TESTED.model,
        answered=outcome.reply.model if outcome.reply else "",
        by_fallback=outcome.by_fallback,
        fixture_hash=_fixture_hash(engine.suite, outcome.case),
        signatures=tuple(stamped_sentences(outcome.case, outcome.reply)) if outcome.reply else (),
    )
