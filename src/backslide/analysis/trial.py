"""The screening that every comparison starts with, whatever its old side is."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from backslide.analysis.categories import check_category_names
from backslide.analysis.drift import DRIFT, Drift, drift_applies, drift_between, rank_of
from backslide.analysis.entries import Seen
from backslide.analysis.exceptions import Exceptions
from backslide.analysis.gate import Damage, Suspect, broad_damage
from backslide.analysis.policy import Gaps
from backslide.analysis.run import Tallies
from backslide.analysis.screen import Screened, screened
from backslide.core.errors import EndpointError
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.outcome import Pair

_AGREES = Drift().result


class Trial:
    """The cases of one comparison, and what is known of them so far.

    `whole`: no filter narrowed the suite, so a name that matches no case is stale or misspelt.
    """

    def __init__(self, engine: Engine, cases: Sequence[Case], *, whole: bool) -> None:
        if whole:
            check_category_names(engine.suite)
        self.engine, self.cases, self.whole = engine, cases, whole
        self.level = engine.suite.settings.gate.level
        self.exceptions = Exceptions(engine)
        self.gaps, self.tallies = Gaps(), (Tallies(), Tallies())
        self.found: list[Screened] = []
        self.drifts: dict[tuple[str, str, str], Drift] = {}
        """By case id and the two replies."""
        self._redactor = engine.redactor()

    @property
    def suspects(self) -> list[tuple[Suspect, Seen]]:
        return [suspect for one in self.found for suspect in one.suspects]

    async def screen(self, draw: Callable[[Case], Awaitable[Sequence[Pair]]]) -> None:
        async def screen_case(case: Case) -> Screened:
            pairs = await draw(case)
            for side, tally in enumerate(self.tallies):
                tally.add(case.category, pairs[0][side].checks)
                for pair in pairs:
                    self.gaps.see(pair[side])
            return screened(case, pairs, self.level, self.exceptions.clearing)

        self.found = await self.engine.each("screening", self.cases, screen_case)
        # Only now is all that leaked known. A part of a secret, named as a change, escapes masking.
        self._redactor = self.engine.redactor()
        suite = self.engine.suite
        answered = [o for o in self.found if o.move is not None and drift_applies(suite, o.case)]
        await self.engine.each("measuring drift", answered, self._screen_drift)

    def damage(self, requests: dict[str, str]) -> Damage:
        """The sign test, on the cases in `requests`. Drift stays out of it."""
        return broad_damage(
            (one.case.category, requests[one.case.id], one.move)
            for one in self.found
            if one.move is not None and one.case.id in requests
        )

    async def drift(self, case: Case, old: str, new: str) -> Drift | None:
        """None if the embedder failed, which leaves the run incomplete."""
        if (key := (case.id, old, new)) not in self.drifts:
            try:
                self.drifts[key] = await drift_between(self.engine, old, new, case, self._redactor)
            except EndpointError as error:
                self.gaps.add(case.id, str(error))
                return None
        return self.drifts[key]

    async def differs(self, case: Case, reference: str, reply: str) -> bool | None:
        """Whether a reply has drift from the reference that would gate."""
        drift = await self.drift(case, reference, reply)
        return None if drift is None else drift.gates(self.level)

    async def _screen_drift(self, one: Screened) -> None:
        drifted = []
        for old, new in one.changed:
            if (drift := await self.drift(one.case, old, new)) is None:
                return
            if drift.findings:
                drifted.append((drift, Seen(drift.result, old, new)))
        drifted.sort(key=lambda pair: -rank_of(pair[0].findings[0]))
        self.gaps.checked()
        failed = drifted and drifted[0][0].gates(self.level) and not one.fixes
        self.tallies[0].add(one.case.category, [_AGREES])
        self.tallies[1].add(one.case.category, [drifted[0][1].result if failed else _AGREES])
        if drifted and one.fixes:
            note = f"The reply changed with it: {drifted[0][0].reason}"
            one.fixes = [replace(seen, note=note) for seen in one.fixes]
        elif drifted:
            await self._sort_drift(one, drifted)

    async def _sort_drift(self, one: Screened, drifted: Sequence[tuple[Drift, Seen]]) -> None:
        accepted = []
        for drift, seen in drifted:
            reply = self._redactor.text(seen.variant)
            try:
                note = await self.exceptions.clearing_drift(one.case, drift, reply)
            except EndpointError as error:
                self.gaps.add(one.case.id, str(error))
                return
            if note:
                accepted.append(replace(seen, note=note))
            elif drift.gates(self.level):
                behind = [suspect for suspect, _ in one.suspects]
                one.suspects.append(
                    (Suspect(one.case, DRIFT, in_sign_test=False, behind=behind), seen)
                )
                return
            else:
                one.flags.append(seen)
                return
        one.accepted = one.accepted or accepted[:1]
