"""Makes a comparison's entries, masked before they are diffed."""

from __future__ import annotations

import difflib
import json
from functools import partial

from backslide.core.redact import Redactor
from backslide.core.types import CheckResult, Reply
from backslide.core.version import Feature
from backslide.drift.settings import DRIFT
from backslide.engine.ledger import Line
from backslide.results.comparison import Entry, Evidence, PromptChange
from backslide.results.given import inputs_of
from backslide.suite.baseline import Sides
from backslide.suite.load import Suite

_LONGEST_DIFF = 2000
"""Lines. difflib can be quadratic, and nobody reads further."""


def entry_for(suite: Suite, line: Line, redactor: Redactor, drift: CheckResult | None) -> Entry:
    """`drift` is that between the line's two replies, where it was measured."""
    case, result = line.case, line.result
    baseline, variant = (redactor.text(outcome.transcript) for outcome in line.pair)
    replies = (outcome.reply or Reply("") for outcome in line.pair)
    old_calls, new_calls = (tuple(call.name for call in reply.tool_calls) for reply in replies)
    changes = drift.findings if drift else ()
    return Entry(
        case=case.id,
        category=case.category,
        query=case.query or case.user,
        check=result.name,
        mode=result.mode,
        severity=result.severity,
        reason=result.reason,
        baseline=baseline,
        variant=variant,
        similarity=drift.score if drift else None,
        drift=tuple(dict.fromkeys(change.cause for change in changes)),
        changes=() if result.name == DRIFT else changes,
        note=line.note,
        diff=unified_diff(baseline, variant),
        findings=result.findings,
        evidence=Evidence.of(line.bet),
        file=case.file,
        line=case.line,
        given=inputs_of(suite, line.pair[1].case, line.pair[1].reply),
        baseline_calls=old_calls,
        variant_calls=new_calls,
    )


def unified_diff(baseline: str, variant: str) -> str:
    old, new = (text.split("\n")[:_LONGEST_DIFF] for text in (baseline, variant))
    return "\n".join(difflib.unified_diff(old, new, "baseline", "variant", lineterm="", n=2))


def prompt_changes(sides: Sides) -> tuple[PromptChange, ...]:
    """The prompt files that differ. Files with different names are matched in order."""
    old, new = sides.baseline.prompts, sides.variant.prompts
    gone = [path for path in old if path not in new]
    changes = []
    for path, text in new.items():
        before = old[path] if path in old else old[gone.pop(0)] if gone else ""
        if before != text:
            changes.append(PromptChange(path, before, text))
    return (*changes, *(PromptChange(path, old[path], "") for path in gone))


def tool_changes(sides: Sides) -> tuple[PromptChange, ...]:
    """The tools whose definitions differ, each as a text."""
    changes = []
    for case in {case.feature or case.file: case for case in sides.cases}.values():
        old, new = (_tool_texts(side.feature(case)) for side in (sides.baseline, sides.variant))
        for name in old | new:
            if (before := old.get(name, "")) != (after := new.get(name, "")):
                changes.append(PromptChange(f"tool {name}", before, after))
    return tuple(dict.fromkeys(changes))


def _tool_texts(feature: Feature) -> dict[str, str]:
    indented = partial(json.dumps, indent=2, ensure_ascii=False)
    return {
        tool.name: f"{tool.description}\n{indented(tool.parameters)}" for tool in feature.offered
    }
