"""Step 1 of a comparison: reads one case's screening pairs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from backslide.analysis.entries import Seen, transcript
from backslide.analysis.gate import Move, Standing, Suspect
from backslide.analysis.policy import gates
from backslide.checks.registry import all_checks
from backslide.core.grades import Mode, Severity, Status
from backslide.core.types import Case, CheckResult
from backslide.engine.outcome import Pair

Clearing = Callable[[Case, CheckResult], str]
"""Gives the exception that clears a failure, in words, or nothing."""


@dataclass(slots=True)
class Screened:
    """What one case's screening pairs showed."""

    case: Case
    move: Move | None = None
    """The first pair's, over all gating checks; None if it could not be decided."""
    suspects: list[tuple[Suspect, Seen]] = field(default_factory=list)
    flags: list[Seen] = field(default_factory=list)
    accepted: list[Seen] = field(default_factory=list)
    fixes: list[Seen] = field(default_factory=list)
    already_failing: list[Seen] = field(default_factory=list)
    changed: list[tuple[str, str]] = field(default_factory=list)
    """The baseline's and the variant's reply, for each pair in which they differ."""


def move_of(pair: Pair, check: str, level: Severity) -> Move | None:
    """How a check moved at the gating level, or None if either side could not decide it."""
    old, new = pair[0].result(check), pair[1].result(check)
    if old is None or new is None or Status.ERROR in (old.status, new.status):
        return None
    return Move.between(gates(old, level), gates(new, level))


def screened(
    case: Case, pairs: Sequence[Pair], level: Severity, clearing: Clearing = lambda *_: ""
) -> Screened:
    found = Screened(case)
    failed = (r for pair in pairs for side in pair for r in side.checks if r.status is Status.FAIL)
    for check in dict.fromkeys(result.name for result in failed if result.mode is not Mode.TONE):
        _sort_check(found, check, pairs, level, clearing)
    first = pairs[0]
    if first[0].reply and first[1].reply:
        # An accepted break must not count as damage, which would convict the noise beside it.
        accepted = {seen.result.name for seen in found.accepted}
        decided = {r.name for r in first[1].checks if move_of(first, r.name, level) is not None}
        counted = decided - accepted
        found.move = Move.between(
            *(any(gates(r, level) for r in side.checks if r.name in counted) for side in first)
        )
    texts = (_texts(pair) for pair in pairs if pair[0].reply and pair[1].reply)
    found.changed = [(old, new) for old, new in dict.fromkeys(texts) if old != new]
    return found


def _texts(pair: Pair) -> tuple[str, str]:
    return transcript(pair[0]), transcript(pair[1])


def _sort_check(
    found: Screened, check: str, pairs: Sequence[Pair], level: Severity, clearing: Clearing
) -> None:
    decided = [
        (old, Seen(new, *_texts(pair)))
        for pair in pairs
        if (old := pair[0].result(check)) and (new := pair[1].result(check))
        if Status.ERROR not in (old.status, new.status)
    ]
    known = {finding.cause for old, _ in decided for finding in old.findings}
    on_sight = [
        seen
        for _, seen in decided
        if all_checks()[check].on_sight and gates(seen.result, level)
        if any(finding.cause not in known for finding in seen.result.findings)
    ]
    worse = [seen for old, seen in decided if gates(seen.result, level) and not gates(old, level)]
    failing = [(old, seen) for old, seen in decided if seen.result.status is Status.FAIL]
    flagged = [seen for old, seen in failing if old.status is not Status.FAIL]
    for seen in (*on_sight, *worse, *flagged):
        if clearing(found.case, seen.result):
            continue
        if gates(seen.result, level):
            standing = Standing.ON_SIGHT if seen in on_sight else None
            suspect = Suspect(found.case, check, seen.result.cause, standing=standing)
            found.suspects.append((suspect, seen))
        else:
            found.flags.append(seen)
        return
    if cleared := [*on_sight, *worse, *flagged]:
        found.accepted.append(replace(cleared[0], note=clearing(found.case, cleared[0].result)))
    elif failing:
        found.already_failing.append(failing[0][1])
    elif fixed := [
        replace(seen, result=old)
        for old, seen in decided
        if old.status is Status.FAIL and seen.result.status is Status.PASS
    ]:
        found.fixes.append(fixed[0])
