"""Makes a comparison's entries, masked before they are diffed."""

from __future__ import annotations

import difflib
from dataclasses import dataclass

from backslide.analysis.comparison import Entry, Evidence, PromptChange
from backslide.analysis.drift import DRIFT, Drift
from backslide.analysis.gate import Move, Suspect
from backslide.core.redact import Redactor
from backslide.core.types import Case, CheckResult
from backslide.engine.outcome import Outcome
from backslide.suite.baseline import Sides

_LONGEST_DIFF = 2000
"""Lines. difflib can be quadratic, and nobody reads further."""


@dataclass(frozen=True, slots=True)
class Seen:
    """A failed check, with the two replies between which it moved."""

    result: CheckResult
    baseline: str
    variant: str
    note: str = ""


def entry_for(
    case: Case, seen: Seen, redactor: Redactor, drift: Drift | None, suspect: Suspect | None = None
) -> Entry:
    """`drift` is that between the two replies, where it was measured."""
    result = seen.result
    baseline, variant = redactor.text(seen.baseline), redactor.text(seen.variant)
    of_drift = drift if result.name == DRIFT else None
    evidence = None
    if suspect and suspect.standing:
        moves = suspect.moves
        evidence = Evidence(
            suspect.standing, len(moves), *map(moves.count, (Move.WORSE, Move.BETTER))
        )
    return Entry(
        case=case.id,
        category=case.category,
        query=case.query or case.user,
        check=result.name,
        mode=result.mode,
        severity=result.severity,
        reason=(of_drift or result).reason,
        baseline=baseline,
        variant=variant,
        similarity=drift.similarity if drift else None,
        drift=drift.kinds if drift else (),
        changes=drift.findings if drift and not of_drift else (),
        note=seen.note,
        diff=unified_diff(baseline, variant),
        findings=result.findings,
        evidence=evidence,
        file=case.file,
        line=case.line,
    )


def transcript(outcome: Outcome) -> str:
    """A reply's text, then a line for each tool call."""
    calls = outcome.reply.tool_calls if outcome.reply else ()
    return "\n".join(filter(None, [outcome.text, *(f"-> {c.name}({c.arguments})" for c in calls)]))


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
