"""Compares two versions: screens every case, then confirms what looks worse."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from backslide.analysis.comparison import Comparison
from backslide.analysis.conclusion import conclude
from backslide.analysis.drift import DRIFT
from backslide.analysis.entries import prompt_changes, transcript
from backslide.analysis.gate import Move, confirm
from backslide.analysis.results import fallback_notes, tested
from backslide.analysis.screen import move_of
from backslide.analysis.trial import Trial
from backslide.core.types import Case
from backslide.engine.engine import Engine, Plan
from backslide.engine.outcome import Pair
from backslide.suite.baseline import Sides

FIRST_RERUN = 1000
"""Confirming draws are numbered from here, so that none of them is a screening draw."""
ESTABLISH_ANEW = (
    "Once the new model is the one you want, the baseline must be established anew: store a run "
    "with `backslide run --fresh`, and check the drift bands with `backslide variance`."
)


def plan_compare(engine: Engine, sides: Sides) -> Plan:
    versions = (sides.baseline, sides.variant)
    return engine.plan((v, c, n) for c in sides.cases for n in range(c.draws) for v in versions)


async def compare(engine: Engine, sides: Sides, *, whole: bool = False) -> Comparison:
    """`whole` says that no filter narrowed the suite, so that stale names can be told."""
    baseline, variant = versions = sides.baseline, sides.variant
    engine.prepare(versions, sides.cases)
    trial = Trial(engine, sides.cases, whole=whole)
    requests: dict[str, str] = {}

    async def draw(case: Case) -> list[Pair]:
        if (key := engine.key(variant, case)) != engine.key(baseline, case):
            requests[case.id] = key
        return [await engine.pair(baseline, variant, case, n) for n in range(case.draws)]

    await trial.screen(draw)
    damage = trial.damage(requests)
    suspects = [suspect for suspect, _ in trial.suspects]
    await confirm(suspects, damage, _Reruns(trial, sides), partial(engine.each, "confirming"))
    comparison = replace(
        conclude(trial, baseline, list(_notes(engine, sides, changed=bool(requests)))),
        tested=(tested(engine, baseline), tested(engine, variant)),
        changed=bool(requests),
        damage=damage,
        not_compared=tuple(case.id for case in sides.not_compared),
        prompts=prompt_changes(sides),
    )
    return engine.redactor().everything(comparison)


class _Reruns:
    """Draws new pairs. For drift, a draw passes if it agrees with the screened baseline reply."""

    def __init__(self, trial: Trial, sides: Sides) -> None:
        self._trial, self._sides = trial, sides
        self._references = {
            s.case.id: seen.baseline for s, seen in trial.suspects if s.check == DRIFT
        }
        self._drawn: dict[tuple[str, int], Pair] = {}

    async def __call__(self, case: Case, number: int, checks: Sequence[str]) -> Mapping[str, Move]:
        trial, sides = self._trial, self._sides
        if not (pair := self._drawn.pop((case.id, number), None)):
            n = FIRST_RERUN + number
            pair = await trial.engine.pair(sides.baseline, sides.variant, case, n)
            for outcome in pair:
                trial.gaps.see(outcome)
        moves = {check: move_of(pair, check, trial.level) for check in checks}
        if DRIFT in checks:
            moves[DRIFT] = await self._drift_move(case, pair)
        elif case.id in self._references:
            self._drawn[case.id, number] = pair  # Its drift may have to be weighed afterwards.
        return {check: move for check, move in moves.items() if move is not None}

    async def _drift_move(self, case: Case, pair: Pair) -> Move | None:
        if not (pair[0].reply and pair[1].reply):
            return None
        reference = self._references[case.id]
        old, new = [await self._trial.differs(case, reference, transcript(side)) for side in pair]
        return None if old is None or new is None else Move.between(old, new)


def _notes(engine: Engine, sides: Sides, *, changed: bool) -> Iterator[str]:
    old, new = versions = (sides.baseline, sides.variant)
    yield from (*sides.notes, *fallback_notes(engine, versions))
    if not changed:
        yield "Nothing changed: every request is the same on both sides."
    if all(version.model.provider == "python" for version in versions):
        yield "Both sides ran today's code: only what is passed to the function can differ."
    if old.model.name != new.model.name:
        yield f"The model changed from {old.model.name} to {new.model.name}. {ESTABLISH_ANEW}"
