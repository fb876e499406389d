"""Compares two versions: screens every case, then confirms what looks worse."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from backslide.analysis.comparison import Comparison, Entry, Shift
from backslide.analysis.entries import entry_for, prompt_changes
from backslide.analysis.gate import Move, Standing, broad_damage, confirm
from backslide.analysis.policy import Gaps, verdict_of
from backslide.analysis.results import cases_hash, fallback_notes, tested
from backslide.analysis.run import Tallies
from backslide.analysis.screen import Screened, move_of, screened
from backslide.analysis.triage import never_tested, triage
from backslide.core.grades import Mode
from backslide.core.types import Case
from backslide.engine.engine import Engine, Plan
from backslide.suite.baseline import Sides

FIRST_RERUN = 1000
"""Confirming draws are numbered from here, so that none of them is a screening draw."""


def plan_compare(engine: Engine, sides: Sides) -> Plan:
    versions = (sides.baseline, sides.variant)
    return engine.plan((v, c, n) for c in sides.cases for n in range(c.draws) for v in versions)


async def compare(engine: Engine, sides: Sides) -> Comparison:
    baseline, variant = sides.baseline, sides.variant
    engine.prepare([baseline, variant], sides.cases)
    level = engine.suite.settings.gate.level
    gaps, tallies = Gaps(), (Tallies(), Tallies())
    requests: dict[str, str] = {}

    async def screen(case: Case) -> Screened:
        pairs = [await engine.pair(baseline, variant, case, n) for n in range(case.draws)]
        if (key := engine.key(variant, case)) != engine.key(baseline, case):
            requests[case.id] = key
        for side, tally in enumerate(tallies):
            tally.add(case.category, pairs[0][side].checks)
            for pair in pairs:
                gaps.see(pair[side])
        return screened(case, pairs, level)

    async def rerun(case: Case, number: int, checks: Sequence[str]) -> Mapping[str, Move]:
        pair = await engine.pair(baseline, variant, case, FIRST_RERUN + number)
        for outcome in pair:
            gaps.see(outcome)
        return {c: move for c in checks if (move := move_of(pair, c, level)) is not None}

    found = await engine.each("screening", sides.cases, screen)
    damage = broad_damage(
        (one.case.category, requests[one.case.id], one.move)
        for one in found
        if one.move is not None and one.case.id in requests
    )
    suspects = [suspect for one in found for suspect in one.suspects]
    await confirm([s for s, _ in suspects], damage, rerun, partial(engine.each, "confirming"))

    redactor = engine.redactor()
    entry = partial(entry_for, redactor=redactor)
    weighed = [(suspect.standing, entry(*seen, suspect=suspect)) for suspect, seen in suspects]
    regressions = [e for standing, e in weighed if standing and standing.regressed]
    fixes = [entry(*seen) for one in found for seen in one.fixes]
    failures = [(s.case, seen[1]) for s, seen in suspects if s.standing and s.standing.regressed]
    regressed = len({e.case for e in regressions})
    comparison = Comparison(
        command="compare",
        verdict=verdict_of((e.severity for e in regressions), gaps.problems),
        calls=engine.caller.calls,
        tested=(tested(engine, baseline), tested(engine, variant)),
        cases_hash=cases_hash(sides.cases),
        problems=gaps.problems,
        notes=_notes(engine, sides, changed=bool(requests)),
        changed=bool(requests),
        total_tests=len(sides.cases),
        regressions_found=regressed,
        regression_rate=regressed / len(sides.cases),
        damage=damage,
        grid=_grid(tallies, regressions, fixes),
        never_tested=never_tested(engine.suite, tallies[1].by_mode),
        not_compared=tuple(case.id for case in sides.not_compared),
        clusters=triage(failures, engine.suite, baseline),
        prompts=prompt_changes(sides),
        regressions=tuple(regressions),
        flags=(
            *(e for standing, e in weighed if standing is Standing.UNRESOLVED),
            *(entry(*seen) for one in found for seen in one.flags),
        ),
        fixes=tuple(fixes),
        already_failing=tuple(entry(*seen) for one in found for seen in one.already_failing),
        noise=tuple(e for standing, e in weighed if standing is Standing.NOISE),
    )
    return redactor.everything(comparison)


def _notes(engine: Engine, sides: Sides, *, changed: bool) -> tuple[str, ...]:
    versions = (sides.baseline, sides.variant)
    notes = [*engine.suite.notes, *sides.notes, *fallback_notes(engine, versions)]
    if not changed:
        notes.append("Nothing changed: every request is the same on both sides.")
    if all(version.model.provider == "python" for version in versions):
        notes.append("Both sides ran today's code: only what is passed to the function can differ.")
    return tuple(notes)


def _grid(
    tallies: tuple[Tallies, Tallies], regressions: Iterable[Entry], fixes: Iterable[Entry]
) -> tuple[Shift, ...]:
    def cases(entries: Iterable[Entry]) -> Counter[tuple[str, Mode]]:
        return Counter(key for key, _ in {((e.category, e.mode), e.case) for e in entries})

    old, new = ({(t.category, t.mode): (t.passed, t.checked) for t in s.grid} for s in tallies)
    worse, fixed = cases(regressions), cases(fixes)
    return tuple(
        Shift(*key, *old.get(key, (0, 0)), *new.get(key, (0, 0)), worse[key], fixed[key])
        for key in sorted({*old, *new})
    )
