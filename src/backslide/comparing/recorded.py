"""Compares two files of recorded outputs, neither of which can be drawn again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from backslide.comparing.conclusion import conclude
from backslide.comparing.drifting import sift
from backslide.comparing.measures import untested_limits
from backslide.comparing.rates import weigh_rates
from backslide.comparing.screen import screen
from backslide.core.errors import UsageError
from backslide.core.hashes import digest
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.outcome import Outcome
from backslide.engine.side import RecordedSide
from backslide.results.comparison import Comparison
from backslide.stats.bet import Standing

_NOT_REDRAWN = (
    "These outputs are recorded and cannot be redrawn. Each flip counts as it was seen, so noise "
    "is not told from a regression, and the 5% bound on false alarms does not hold."
)


class _OldFile(RecordedSide):
    """The old outputs, under the checks of today's cases."""

    def __init__(self, engine: Engine, twins: Mapping[str, Case]) -> None:
        super().__init__(engine)
        self._twins = twins

    def key(self, case: Case) -> str:
        return f"old {case.id}"

    async def draw(self, case: Case, n: int = 0) -> Outcome:
        return await super().draw(replace(self._twins[case.id], id=case.id, expect=case.expect))


async def compare_recorded(engine: Engine, old: Sequence[Case]) -> Comparison:
    """The engine's suite holds the new outputs. Cases are matched by id, or else by their input."""
    new = engine.suite.cases
    if bare := next((case for case in (*old, *new) if case.recorded is None), None):
        raise UsageError(f'{bare.where}: case "{bare.id}" has no "output" to compare')
    waiting: dict[str, list[Case]] = {}
    for case in old:
        waiting.setdefault(_name(case), []).append(case)
    twins = {case.id: waiting[_name(case)].pop(0) for case in new if waiting.get(_name(case))}
    if not twins:
        raise UsageError("no case is in both files. Give each the same id, or the same query.")
    engine.prepare(new)
    ledger = Ledger(engine, _OldFile(engine, twins), RecordedSide(engine))
    screening = await screen(ledger, [replace(c, draws=1) for c in new if c.id in twins])
    await weigh_rates(screening)
    for line in ledger.suspects:
        if line.undecided and not line.explained:
            line.bet.standing = Standing.SEEN_ONCE
    await sift(screening)
    gone = (case.id for left in waiting.values() for case in left)
    return replace(
        conclude(screening, None, [_NOT_REDRAWN, *untested_limits(screening)]),
        not_compared=tuple(case.id for case in new if case.id not in twins),
        removed=tuple(gone) if engine.suite.whole else (),
    )


def _name(case: Case) -> str:
    return case.id if case.named else digest(case.query, case.messages, case.context)
