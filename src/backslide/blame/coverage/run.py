"""`coverage`: removes each instruction in turn, and says which check notices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from backslide.blame.coverage.guards import Hunt, Likeliest, reached, side_without, using
from backslide.blame.coverage.instructions import Removal, removals
from backslide.blame.coverage.suggest import suggestions
from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError
from backslide.core.grades import Mode, Severity
from backslide.core.policy import gates
from backslide.core.types import Case
from backslide.core.yamltext import yaml_value
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger
from backslide.engine.plan import Plan, plan_of
from backslide.engine.side import LiveSide
from backslide.results.comparison import Evidence
from backslide.results.coverage import Coverage, FileTally, Instruction
from backslide.results.publish import stamp
from backslide.results.summary import Tallies
from backslide.results.triage import never_tested
from backslide.suite.load import Suite

_MOST_CHARACTERS_BUILT = 20_000_000
"""Past this, a dry run builds no request, and takes every case to send every instruction."""


def plan_coverage(engine: Engine) -> tuple[int, Plan]:
    """The number of instructions, and the draws it takes if none is guarded."""
    whole = LiveSide(engine, engine.suite.version)
    found, cases = _instructions(whole), engine.suite.cases
    plan = plan_of((whole, case, n) for case in cases for n in range(case.draws))
    if sum(len(removal.file.text) for removal in found) * len(cases) > _MOST_CHARACTERS_BUILT:
        draws = sum(case.draws for removal in found for case in using(whole, removal, cases))
        return len(found), Plan(plan.to_make + draws, plan.cached)
    sent = [(removal, own) for removal in found if (own := _reached(whole, removal)) is not None]

    def every_draw() -> Iterator[tuple[LiveSide, Case]]:
        yield from ((whole, case) for case in cases)
        for removal, own in sent:
            without = side_without(whole, removal)
            yield from ((without, case) for case in own)

    return len(sent), plan_of((s, case, n) for s, case in every_draw() for n in range(case.draws))


async def coverage(engine: Engine, minimum: float | None = None) -> Coverage:
    suite, whole = engine.suite, LiveSide(engine, engine.suite.version)
    whole.prepare(suite.cases)
    found, likeliest = _instructions(whole), Likeliest(suite.cases)
    ledger, tallies = Ledger(engine, whole), Tallies()
    failing: set[str] = set()

    async def as_it_is(case: Case) -> None:
        outcome = await ledger.draw(case)
        tallies.add(case.file, outcome.checks)
        if any(gates(result, suite.settings.gate.level) for result in outcome.checks):
            failing.add(case.id)

    async def without(removal: Removal) -> Instruction | None:
        if (cases := _reached(whole, removal)) is None:
            return None
        is_secret = removal.text != masked(removal.file.text)[removal.start : removal.end]
        wanted = {} if is_secret else dict(suggestions(removal.text))
        hunt = Hunt(Ledger(engine, whole, side_without(whole, removal), gaps=ledger.gaps))
        guard = await hunt.guard(likeliest.order(cases, removal.text, wanted))
        missing = [name for name in wanted if not _is_set(suite, cases, name, wanted[name])]
        return Instruction(
            file=removal.file.path,
            line=removal.line,
            text=masked(removal.file.text)[removal.start : removal.end],
            guarded=True if guard else None if hunt.undecided else False,
            check=guard.result.name if guard else None,
            case=guard.case.id if guard else None,
            evidence=Evidence.of(guard.bet) if guard else None,
            cases=len(cases),
            cases_tried=hunt.tried,
            suggestions=tuple(
                f"{name}: {yaml_value(wanted[name])}"
                for name in missing
                if not guard or guard.result.name != name
            ),
            note="" if guard else _note(cases, [name for name in wanted if name not in missing]),
        )

    await engine.each("drawing", suite.cases, as_it_is)
    # A cut can fall inside a secret, so the whole prompt is masked first.
    masked = cache(engine.redactor().text)
    tried = await engine.each("removing instructions", found, without)
    if not (instructions := [one for one in tried if one]):
        raise UsageError(f"{found[0].file.name}: there is no instruction to remove")
    guarded = sum(one.guarded is True for one in instructions)
    at_best = sum(one.guarded is not False for one in instructions) / len(instructions)
    notes = []
    if failing:
        notes.append(
            f"{len(failing)} of the cases already fail with the whole prompt, and a failing check "
            "guards nothing. See `backslide run`."
        )
    too_few = minimum is not None and at_best < minimum
    gating = [Severity.CRITICAL] if too_few else []
    return Coverage(
        **stamp(ledger, "coverage", suite.cases, gating=gating, notes=notes),
        total_tests=len(suite.cases),
        guarded=guarded,
        coverage=guarded / len(instructions),
        minimum=minimum,
        instructions=tuple(instructions),
        grid=tuple(_grid(suite, tallies)),
        never_tested=never_tested(suite, tallies.by_mode),
    )


def _reached(whole: LiveSide, removal: Removal) -> list[Case] | None:
    """None where what is left is no valid template or an empty message: then it cannot get lost."""
    with suppress(UsageError):
        return reached(whole, removal, whole.engine.suite.cases)
    return None


def _instructions(whole: LiveSide) -> list[Removal]:
    """Each instruction of the prompts in use."""
    suite = whole.engine.suite
    files = dict.fromkeys(f for case in suite.cases for f in suite.version.feature(case).files)
    for case in suite.cases:
        whole.key(case)  # A fault of the prompt's own is not a removal's.
    found = [removal for file in files for removal in removals(file)]
    if not found:
        names = ", ".join(dict.fromkeys(file.name for file in files))
        raise UsageError(
            f"{names}: there is no instruction to remove"
            if files
            else 'there is no prompt to cover. Set "prompt" in the suite file, or pass --prompt.'
        )
    return found


def _is_set(suite: Suite, cases: Sequence[Case], name: str, raw: object) -> bool:
    check = all_checks()[name]
    wanted = check.validate(raw, suite.root)

    def has(case: Case) -> bool:
        if name not in case.expect:
            return name == "json" and "schema" in case.expect
        return (
            set(wanted) <= set(case.expect[name]) if check.adds_up else wanted == case.expect[name]
        )

    return bool(cases) and all(map(has, cases))


def _note(cases: Sequence[Case], in_place: Sequence[str]) -> str:
    if not cases:
        return "no case sends it to the model"
    if in_place:
        return f"{', '.join(in_place)} is already set, and did not get worse without it"
    return ""


def _grid(suite: Suite, tallies: Tallies) -> Iterator[FileTally]:
    counts = {(t.category, t.mode): (t.passed, t.checked) for t in tallies.grid}
    shown = {*tallies.by_mode, *never_tested(suite, tallies.by_mode)}
    for file in dict.fromkeys(case.file for case in suite.cases):
        yield from (FileTally(file, m, *counts.get((file, m), (0, 0))) for m in Mode if m in shown)
