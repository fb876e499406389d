"""`coverage`: removes each instruction in turn, and says which check notices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from backslide.analysis.comparison import Evidence
from backslide.analysis.coverage.guards import Hunt, Likeliest, reached
from backslide.analysis.coverage.instructions import Removal, removals
from backslide.analysis.coverage.suggest import suggestions
from backslide.analysis.gate import Move, Standing
from backslide.analysis.policy import Gaps, gates
from backslide.analysis.results import Result, cases_hash, fallback_notes, tested
from backslide.analysis.run import Tallies
from backslide.analysis.triage import never_tested
from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError
from backslide.core.grades import Mode, Verdict
from backslide.core.jsontext import dump_json
from backslide.core.types import Case
from backslide.engine.engine import Engine, Plan
from backslide.suite.load import Suite


@dataclass(frozen=True, slots=True, kw_only=True)
class Instruction:
    """One instruction, with the check and case that guard it."""

    file: str
    line: int
    text: str
    guarded: bool | None
    """None where errors or the budget left it open."""
    check: str | None = None
    case: str | None = None
    evidence: Evidence | None = None
    cases: int = 0
    """How many cases send the instruction."""
    cases_tried: int = 0
    suggestions: tuple[str, ...] = ()
    """Lines for `expect` that would check it, and that not every one of its cases has."""
    note: str = ""


@dataclass(frozen=True, slots=True)
class Cell:
    """Of one case file's cases, how many a mode's checks decided, and how many passed them all."""

    file: str
    mode: Mode
    passed: int
    checked: int


@dataclass(frozen=True, kw_only=True)
class Coverage(Result):
    """The result of `coverage`."""

    total_tests: int = 0
    guarded: int = 0
    coverage: float = 0.0
    """The share of the instructions that are guarded."""
    minimum: float | None = None
    instructions: tuple[Instruction, ...] = ()
    grid: tuple[Cell, ...] = ()
    """Every case file and every mode that applies, tested or not."""
    never_tested: tuple[Mode, ...] = ()


def plan_coverage(engine: Engine) -> tuple[int, Plan]:
    """The number of instructions, and the draws it takes if none is guarded."""
    version, found = engine.suite.version, _instructions(engine)
    draws = [(version, case) for case in engine.suite.cases]
    draws += [(one.applied(version, case), case) for one, cases in found for case in cases]
    return len(found), engine.plan((v, case, n) for v, case in draws for n in range(case.draws))


async def coverage(engine: Engine, minimum: float | None = None) -> Coverage:
    suite, version = engine.suite, engine.suite.version
    engine.prepare([version], suite.cases)
    found, likeliest = _instructions(engine), Likeliest(suite.cases)
    gaps, tallies = Gaps(), Tallies()
    failing: set[str] = set()

    async def as_it_is(case: Case) -> None:
        gaps.see(outcome := await engine.draw(version, case))
        tallies.add(case.file, outcome.checks)
        if any(gates(result, suite.settings.gate.level) for result in outcome.checks):
            failing.add(case.id)

    async def without(item: tuple[Removal, list[Case]]) -> Instruction:
        removal, cases = item
        wanted = dict(suggestions(removal.text))
        hunt = Hunt(engine, removal, gaps)
        guard = await hunt.guard(likeliest.order(cases, removal.text, wanted))
        missing = [name for name in wanted if not _is_set(suite, cases, name, wanted[name])]
        moves = guard.moves if guard else []
        evidence = Evidence(Standing.CONFIRMED, len(moves), moves.count(Move.WORSE))
        return Instruction(
            file=removal.file.path,
            line=removal.line,
            text=removal.text,
            guarded=True if guard else None if hunt.undecided else False,
            check=guard.check if guard else None,
            case=guard.case.id if guard else None,
            evidence=evidence if guard else None,
            cases=len(cases),
            cases_tried=hunt.tried,
            suggestions=tuple(
                f"{name}: {_as_yaml(wanted[name])}"
                for name in missing
                if not guard or guard.check != name
            ),
            note="" if guard else _note(cases, [name for name in wanted if name not in missing]),
        )

    await engine.each("drawing", suite.cases, as_it_is)
    instructions = await engine.each("removing instructions", found, without)
    guarded = sum(one.guarded is True for one in instructions)
    at_best = sum(one.guarded is not False for one in instructions) / len(instructions)
    verdict = Verdict.INCOMPLETE if gaps.problems else Verdict.PASS
    notes = [*suite.notes, *fallback_notes(engine, [version])]
    if failing:
        notes.append(
            f"{len(failing)} of the cases already fail with the whole prompt, and a failing check "
            "guards nothing. See `backslide run`."
        )
    grid = tuple(_grid(suite, tallies))
    result = Coverage(
        command="coverage",
        verdict=Verdict.BLOCK if minimum is not None and at_best < minimum else verdict,
        calls=engine.caller.calls,
        tested=(tested(engine, version),),
        cases_hash=cases_hash(suite.cases),
        problems=gaps.problems,
        notes=tuple(notes),
        total_tests=len(suite.cases),
        guarded=guarded,
        coverage=guarded / len(instructions),
        minimum=minimum,
        instructions=tuple(instructions),
        grid=grid,
        never_tested=never_tested(suite, tallies.by_mode),
    )
    return engine.redactor().everything(result)


def _instructions(engine: Engine) -> list[tuple[Removal, list[Case]]]:
    """Each instruction of the prompts in use, with the cases that send it."""
    suite = engine.suite
    files = dict.fromkeys(f for case in suite.cases for f in suite.version.feature(case).files)
    for case in suite.cases:
        engine.request(suite.version, case)  # A fault of the prompt's own is not a removal's.
    found = []
    for removal in (removal for file in files for removal in removals(file)):
        # What is left may be no valid template or an empty message: then it cannot get lost.
        with suppress(UsageError):
            found.append((removal, reached(engine, removal, suite.cases)))
    if not found:
        names = ", ".join(file.path for file in files)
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


def _as_yaml(setting: object) -> str:
    return setting if isinstance(setting, str) else dump_json(setting)


def _grid(suite: Suite, tallies: Tallies) -> Iterator[Cell]:
    counts = {(t.category, t.mode): (t.passed, t.checked) for t in tallies.grid}
    shown = {*tallies.by_mode, *never_tested(suite, tallies.by_mode)}
    for file in dict.fromkeys(case.file for case in suite.cases):
        yield from (Cell(file, m, *counts.get((file, m), (0, 0))) for m in Mode if m in shown)
