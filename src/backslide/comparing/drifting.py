"""Drift's two steps in a comparison: before it reads any reply, and after the gate's bets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from backslide.checks.registry import all_checks
from backslide.comparing.habits import find_habits
from backslide.comparing.screening import Screening, sample_order, shuffled
from backslide.core.errors import EndpointError
from backslide.core.types import Case
from backslide.drift import READER
from backslide.drift.blind import blind_paths, varying_fields
from backslide.drift.habit_probe import HabitProbe
from backslide.drift.noise import similarity_of, was_blind, weigh_flags
from backslide.drift.settings import DRIFT
from backslide.engine.ledger import Line, LineKind
from backslide.text.words import some_of


async def survey(screening: Screening, lines: Mapping[str, list[Line]]) -> None:
    """Find habits, and the fields and cases that vary too much for drift to compare."""
    ledger, checker = screening.ledger, screening.engine.checker
    cases = [c for c in screening.cases if any(k.name == DRIFT for k in checker.paired_of(c))]
    await find_habits(screening, cases, lines)
    if not ledger.sides[-1].is_live:
        return
    cases = sorted((case for case in cases if case.id in screening.changed), key=sample_order)
    screened = [(case, screening.pairs[case.id][0]) for case in cases]
    screening.leeway = await varying_fields(ledger, screened)

    async def look(attempt: int, case: Case) -> None:
        with suppress(EndpointError):  # The check itself reports an embedder that fails.
            if paths := await blind_paths(ledger, case, screening.pairs[case.id][0], attempt):
                screening.blind[case.id] = paths

    await screening.engine.each("comparing replies", cases, partial(look, 0))
    if screening.blind:  # Some cases vary, so the others may have looked steady by chance.
        others = [case for case in cases if case.id not in screening.blind]
        await screening.engine.each("comparing replies", others, partial(look, 1))


async def sift(screening: Screening) -> None:
    """Drop drift's lines that do not repeat, or that add nothing to another line."""
    ledger = screening.ledger
    own = [line for line in ledger.lines if line.result.name == DRIFT]
    for line in own:
        if await was_blind(ledger, line):
            screening.blind.setdefault(line.case.id, set())
    broken = {line.case.id for line in ledger.lines if line.regressed}
    flags = (s for s in own if s.kind is LineKind.FLAG and not isinstance(s.probe, HabitProbe))
    if ledger.sides[-1].is_live:
        await weigh_flags(ledger, shuffled(line for line in flags if line.case.id not in broken))
    gone = {line for line in own if not line.result.findings}
    listed: set[str] = set()
    for line in (line for line in own if isinstance(line.probe, HabitProbe)):
        if line.explained or (line.kind is LineKind.FLAG and line.case.id in listed):
            gone.add(line)
        listed.add(line.case.id)
    ledger.lines = [line for line in ledger.lines if line not in gone]
    shown = {line.case.id for line in ledger.lines if not isinstance(line.probe, HabitProbe)}
    hidden = [line for line in own if line in gone and line.kind is LineKind.SUSPECT]
    await ledger.engine.each("comparing replies", sorted(shown), partial(_fill, screening, hidden))


async def _fill(screening: Screening, hidden: Sequence[Line], case: str) -> None:
    """Gives a listed case's drift its similarity, and the habits that a failed check explains.

    So whoever accepts that failure accepts those too.
    """
    habits = [f for line in hidden if line.case.id == case for f in line.result.findings]
    for place, (old, new) in enumerate(screening.pairs[case]):
        results = screening.paired[case, place]
        for at in (at for at, result in enumerate(results) if result.name == DRIFT):
            probe, is_blind = screening.probe(all_checks()[DRIFT], old), screening.blind.get(case)
            score = None if is_blind else await similarity_of(screening.engine, probe, new)
            findings = (*habits, *results[at].findings)
            results[at] = replace(results[at], score=score, findings=findings)


def drift_notes(screening: Screening) -> Iterator[str]:
    if screening.leeway:
        fields = some_of(list(screening.leeway))
        yield (
            f"These fields vary by themselves, so drift allowed for it: {fields}. "
            "List them in `drift.ignore` to save the calls that showed it."
        )
    if blind := [case.id for case in screening.cases if case.id in screening.blind]:
        count = "1 case is" if len(blind) == 1 else f"{len(blind)} cases are"
        yield (
            f"{count} unchecked for meaning, since one version's own replies differ too much: "
            f"{some_of(blind)}. Check what matters there with `must_claim`, `contains` or `equals`."
        )
    reworded = [
        new.reply
        for (case, _), results in screening.paired.items()
        for old, new in screening.pairs[case][:1]
        if new.reply and old.transcript != new.transcript and any(r.name == DRIFT for r in results)
    ]
    if reworded:
        yield from screening.engine.services.get(READER).notes(reworded)
