"""Step 1 of a comparison: reads one case's screening pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from backslide.analysis.gate import Move, Standing, Suspect
from backslide.analysis.policy import gates
from backslide.checks.registry import all_checks
from backslide.core.grades import Mode, Severity, Status
from backslide.core.types import Case, CheckResult
from backslide.engine.outcome import Pair

Seen = tuple[Pair, CheckResult]
"""A failed check, with the pair that it failed in."""


@dataclass(slots=True)
class Screened:
    """What one case's screening pairs showed."""

    case: Case
    move: Move | None = None
    """The first pair's, over all gating checks; None if it could not be decided."""
    suspects: list[tuple[Suspect, Seen]] = field(default_factory=list)
    flags: list[Seen] = field(default_factory=list)
    fixes: list[Seen] = field(default_factory=list)
    already_failing: list[Seen] = field(default_factory=list)


def move_of(pair: Pair, check: str, level: Severity) -> Move | None:
    """How a check moved at the gating level, or None if either side could not decide it."""
    old, new = pair[0].result(check), pair[1].result(check)
    if old is None or new is None or Status.ERROR in (old.status, new.status):
        return None
    return Move.between(gates(old, level), gates(new, level))


def screened(case: Case, pairs: Sequence[Pair], level: Severity) -> Screened:
    found = Screened(case)
    first = pairs[0]
    if first[0].reply and first[1].reply:
        decided = [r.name for r in first[1].checks if move_of(first, r.name, level) is not None]
        found.move = Move.between(
            *(any(gates(r, level) for r in side.checks if r.name in decided) for side in first)
        )
    failed = (r for pair in pairs for side in pair for r in side.checks if r.status is Status.FAIL)
    for check in dict.fromkeys(result.name for result in failed if result.mode is not Mode.TONE):
        _sort_check(found, check, pairs, level)
    return found


def _sort_check(found: Screened, check: str, pairs: Sequence[Pair], level: Severity) -> None:
    decided = [
        (pair, old, new)
        for pair in pairs
        if (old := pair[0].result(check)) and (new := pair[1].result(check))
        if Status.ERROR not in (old.status, new.status)
    ]
    if all_checks()[check].on_sight:
        known = {finding.cause for _, old, _ in decided for finding in old.findings}
        for pair, _, new in decided:
            if gates(new, level) and any(finding.cause not in known for finding in new.findings):
                suspect = Suspect(found.case, check, new.cause, standing=Standing.ON_SIGHT)
                found.suspects.append((suspect, (pair, new)))
                return
    for pair, old, new in decided:
        if gates(new, level) and not gates(old, level):
            found.suspects.append((Suspect(found.case, check, new.cause), (pair, new)))
            return
    for pair, old, new in decided:
        if new.status is Status.FAIL:
            (found.already_failing if old.status is Status.FAIL else found.flags).append(
                (pair, new)
            )
            return
    for pair, old, new in decided:
        if old.status is Status.FAIL and new.status is Status.PASS:
            found.fixes.append((pair, old))
            return
