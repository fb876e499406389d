"""Makes a comparison's entries, masked before they are diffed."""

from __future__ import annotations

import difflib

from backslide.analysis.comparison import Entry, Evidence, PromptChange
from backslide.analysis.gate import Move, Suspect
from backslide.core.redact import Redactor
from backslide.core.types import CheckResult
from backslide.engine.outcome import Outcome, Pair
from backslide.suite.baseline import Sides

_LONGEST_DIFF = 2000
"""Lines. difflib can be quadratic, and nobody reads further."""


def entry_for(
    pair: Pair, result: CheckResult, redactor: Redactor, suspect: Suspect | None = None
) -> Entry:
    case = pair[1].case
    baseline, variant = (redactor.text(transcript(outcome)) for outcome in pair)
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
        reason=result.reason,
        baseline=baseline,
        variant=variant,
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
