"""Looks for a check and case that fail when one instruction is lost."""

from __future__ import annotations

import asyncio
import math
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from backslide.blame.coverage.instructions import Removal
from backslide.core.types import Case
from backslide.engine.ledger import Ledger, Line
from backslide.engine.probe import Probe
from backslide.stats.bet import Move
from backslide.stats.levels import CONFIRM_LEVEL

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

        def likelihood(case: Case) -> tuple[int, float, int]:
            shared = math.fsum(self._rarity[stem] for stem in stems & self._stems[case.id])
            return sum(check in case.expect for check in checks), shared, len(case.expect)

        return sorted(cases, key=likelihood, reverse=True)


def _stems(text: str, part: str) -> frozenset[str]:
    """A text's word stems, tagged by part so that checks and inputs are counted separately."""
    return frozenset(f"{part} {stem}" for stem in _STEM.findall(text.lower()))


@dataclass(slots=True, eq=False)
class Hunt:
    """The search for one instruction's guard.

    Suspects come one at a time, so their number is not known in advance. The j-th is confirmed at
    1 / (j (j + 1)) of the gate's level, and these shares add up to 1: an instruction that does
    nothing is called guarded with a chance of at most 1%, however many cases are tried.
    """

    removal: Removal
    ledger: Ledger
    """Of the whole prompt, and the prompt without the instruction."""
    cases: list[Case] = field(default_factory=list)
    """Those that send the instruction."""
    guard: Line | None = None
    tried: int = 0
    suspects: int = 0
    undecided: bool = False
    """Some case had no reply, or a check could not decide."""

    async def search(self) -> None:
        """Try the untried cases until one is a guard, in batches that grow, so as to stop early."""
        widest = self.ledger.engine.suite.settings.concurrency
        while not self.guard and self.tried < len(self.cases):
            batch = self.cases[self.tried : self.tried + min(widest, max(1, self.tried // 2))]
            self.tried += len(batch)
            for lines in await asyncio.gather(*map(self._screen, batch)):
                for line in lines:
                    self.suspects += 1
                    await self.ledger.bet(line, self.suspects * (self.suspects + 1) / CONFIRM_LEVEL)
                    if line.regressed:
                        self.guard = line
                        return
                    self.undecided |= line.case.id in self.ledger.gaps.cases

    async def _screen(self, case: Case) -> list[Line]:
        """The checks that get worse without the instruction. Paired ones come last."""
        engine, lines = self.ledger.engine, {}
        plain = [check for check, _ in engine.checker.checks_of(case) if check.mode.gates]
        for n in range(case.draws):
            pair = await self.ledger.pair(case, n)
            for check in (*plain, *engine.checker.paired_of(case)):
                probe = Probe(engine, check, pair[0])
                move = await self.ledger.move(probe, pair)
                self.undecided |= move is None
                if move is Move.WORSE and (result := await probe.read(pair[1])):
                    lines[check.name] = Line(case, probe, pair, result)
        return list(lines.values())
