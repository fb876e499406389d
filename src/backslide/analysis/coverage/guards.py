"""Looks for a check and case that fail when one instruction is lost."""

from __future__ import annotations

import asyncio
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from backslide.analysis.compare import FIRST_RERUN
from backslide.analysis.coverage.instructions import Removal
from backslide.analysis.drift import DRIFT, agrees, drift_applies
from backslide.analysis.entries import transcript
from backslide.analysis.gate import CONFIRM_LEVEL, Move, Standing, Suspect
from backslide.analysis.policy import Gaps
from backslide.analysis.screen import move_of
from backslide.core.errors import EndpointError
from backslide.core.grades import Mode
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.outcome import Pair

_STEM = re.compile(r"([^\W_]{3,5})[^\W_]*")


class Likeliest:
    """Orders cases by how likely they are to guard an instruction."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self._stems = {
            case.id: _stems(repr((case.id, case.category, case.query, case.variables)), "input")
            | _stems(repr(case.expect), "checks")
            for case in cases
        }
        counts = Counter(stem for stems in self._stems.values() for stem in stems)
        self._rarity = {stem: math.log(len(cases) / count) for stem, count in counts.items()}

    def order(self, cases: Sequence[Case], text: str, checks: Collection[str]) -> list[Case]:
        """First those with a check that the text maps to, then those with its rarest words."""
        stems = _stems(text, "input") | _stems(text, "checks")

        def promise(case: Case) -> tuple[int, float, int]:
            shared = math.fsum(self._rarity[stem] for stem in stems & self._stems[case.id])
            return sum(check in case.expect for check in checks), shared, len(case.expect)

        return sorted(cases, key=promise, reverse=True)


def _stems(text: str, part: str) -> frozenset[str]:
    """A word that every case's checks hold can still be rare in their inputs, so parts differ."""
    return frozenset(f"{part} {stem}" for stem in _STEM.findall(text.lower()))


def reached(engine: Engine, removal: Removal, cases: Sequence[Case]) -> list[Case]:
    """The cases that send the instruction. Raises a UsageError if they cannot do without it."""
    version = engine.suite.version
    using = (case for case in cases if removal.file in version.feature(case).files)
    return [
        case
        for case in using
        if engine.request(version, case) != engine.request(removal.applied(version, case), case)
    ]


@dataclass(slots=True)
class Hunt:
    """The search for one instruction's guard.

    Suspects come one at a time, so their number is not known in advance. The j-th is confirmed at
    1 / (j (j + 1)) of the gate's level, and these shares add up to 1: an instruction that does
    nothing is called guarded with a chance of at most 1%, however many cases are tried.
    """

    engine: Engine
    removal: Removal
    gaps: Gaps
    tried: int = 0
    suspects: int = 0
    undecided: bool = False
    """Some case had no reply, or a check could not decide."""

    async def guard(self, cases: Sequence[Case]) -> Suspect | None:
        """The first confirmed guard. Cases are tried in batches that grow, so as to stop early."""
        widest = self.engine.suite.settings.concurrency
        while batch := cases[self.tried : self.tried + min(widest, max(1, self.tried // 2))]:
            self.tried += len(batch)
            flips = await asyncio.gather(*map(self._screen, batch))
            for case, checks in zip(batch, flips, strict=True):
                if checks and (suspect := await self._confirm(case, checks)):
                    return suspect
        return None

    async def _screen(self, case: Case) -> list[str]:
        moves = [await self._moves(case, n) for n in range(case.draws)]
        return list({c: None for pair in moves for c, move in pair.items() if move is Move.WORSE})

    async def _confirm(self, case: Case, checks: Sequence[str]) -> Suspect | None:
        needed: dict[Suspect, float] = {}
        for check in checks:
            self.suspects += 1
            needed[Suspect(case, check)] = self.suspects * (self.suspects + 1) / CONFIRM_LEVEL
        while waiting := [suspect for suspect in needed if suspect.standing is None]:
            moves = await self._moves(case, FIRST_RERUN + len(waiting[0].moves))
            for suspect in waiting:
                if suspect.check not in moves:
                    suspect.standing = Standing.UNRESOLVED
                    continue
                suspect.bet(moves[suspect.check], needed[suspect])
                if suspect.standing is Standing.CONFIRMED:
                    return suspect
        return None

    async def _moves(self, case: Case, n: int) -> dict[str, Move]:
        """How each check that could be decided moved in pair `n`. Drift comes last."""
        suite = self.engine.suite
        pair = await self.engine.pair(
            suite.version, self.removal.applied(suite.version, case), case, n
        )
        for outcome in pair:
            self.gaps.see(outcome)
        checks = [result.name for result in pair[1].checks if result.mode is not Mode.TONE]
        moves = {check: move_of(pair, check, suite.settings.gate.level) for check in checks}
        replied = all(outcome.reply for outcome in pair)
        if replied and drift_applies(suite, case):
            moves[DRIFT] = await self._drift(case, pair)
        self.undecided |= not replied or None in moves.values()
        return {check: move for check, move in moves.items() if move}

    async def _drift(self, case: Case, pair: Pair) -> Move | None:
        """Each side against the whole prompt's first reply."""
        first = await self.engine.draw(self.engine.suite.version, case)
        self.gaps.see(first)
        if not first.reply:
            return None
        try:
            same = [await agrees(self.engine, transcript(first), transcript(o), case) for o in pair]
        except EndpointError as error:
            self.gaps.add(case.id, f"drift could not decide: {error}")
            return None
        return Move.between(not same[0], not same[1])
