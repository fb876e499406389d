"""Tries added lines on single cases: which lines mend one, and which break one."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, cycle, islice

from backslide.adapting.prompts import Additions, Prompts
from backslide.blame.search import explain
from backslide.blame.sweep import Regression, shows
from backslide.blame.trials import NONE, DoesNotRun, Edits, NoEvidence, Oracle
from backslide.core.policy import gates
from backslide.core.version import Version
from backslide.engine.draws import Draw
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line
from backslide.engine.outcome import Outcome

_LOOKS_AT_A_LINE = 3
_MOST_LINES_PAIRED = 8


class _Cure(Regression):
    """The search finds the edits that a case `fails` with. Here that means: is mended by."""

    async def _is_failure(self, outcome: Outcome) -> bool:
        """Whether the reply is mended: it passes the check, and fails no new one. See `_Cure`."""
        is_worse = self._failed_checks(outcome) - self._failed_checks(self._line.pair[1])
        return not (await super()._is_failure(outcome) or is_worse)

    def _failed_checks(self, outcome: Outcome) -> set[str]:
        level = self._engine.suite.settings.gate.level
        return {result.name for result in outcome.checks if gates(result, level)}


class Tryouts:
    """A `failure` is a line of the ledger: one check of one case, with the probe that tests it."""

    def __init__(self, engine: Engine, prompts: Prompts) -> None:
        self._engine, self._prompts = engine, prompts

    async def fails(self, failure: Line, lines: Additions) -> bool:
        return not await shows(
            self._oracle(Regression, failure, lines), NONE, failing=False, sure=True
        )

    async def cure(
        self, failures: Sequence[Line], kept: Additions, proposed: Additions, attempt: int
    ) -> Additions:
        """The fewest lines that, beside those `kept`, mend one of these cases.

        One harmful line can spoil a whole set, so each line is first tried alone. Then all are
        tried together, and then in pairs. A set that works is shrunk.
        """
        sets = dict.fromkeys([*((line,) for line in proposed), proposed])
        sets |= dict.fromkeys(combinations(proposed[:_MOST_LINES_PAIRED], 2))
        for lines in filter(None, sets):
            first = attempt * _LOOKS_AT_A_LINE
            looks = 1 if len(lines) == 2 < len(proposed) else _LOOKS_AT_A_LINE
            for n, failure in islice(enumerate(cycle(failures)), first, first + looks):
                oracle = self._oracle(_Cure, failure, kept, lines)
                if await _looks_mended(oracle, Draw.ADAPT + n):
                    found = await explain(oracle)
                    if type(found.stopped) is NoEvidence:
                        raise found.stopped
                    if found.causes:
                        fewest = min(found.causes, key=len)
                        return tuple(lines[at] for at in sorted(fewest))
                    break
        return ()

    async def harm(self, failure: Line, lines: Additions) -> Additions:
        """The added line that breaks a case which passes without any. If unclear, the newest."""
        if await self.fails(failure, ()) or not await self.fails(failure, lines):
            return ()
        without = {line: tuple(other for other in lines if other != line) for line in lines}
        guilty = [line for line in lines if not await self.fails(failure, without[line])]
        return tuple(guilty[-1:] or lines[-1:])

    def _oracle(
        self, kind: type[Regression], failure: Line, kept: Additions, lines: Additions = ()
    ) -> Oracle:
        def version(chosen: Edits, case_file: str) -> Version:
            return self._prompts.version((*kept, *(lines[index] for index in sorted(chosen))))

        oracle = kind(self._engine, failure, version, len(lines))
        oracle.reruns = range(Draw.ADAPT + 1000, Draw.ADAPT + 1000)  # Reuse none from the gate.
        return oracle


async def _looks_mended(oracle: Oracle, n: int) -> bool:
    try:
        return await oracle.fails(oracle.edits, n)
    except DoesNotRun:
        return False
