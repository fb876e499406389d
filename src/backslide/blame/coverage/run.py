"""`coverage`: removes each instruction in turn, and looks for a check and case that notice."""

from __future__ import annotations

import asyncio
import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from backslide.blame.coverage.instructions import Removal, instructions_sent, prompts_in, removals
from backslide.blame.coverage.suggest import suggestions
from backslide.checks.registry import all_checks
from backslide.core.errors import EndpointError, UsageError
from backslide.core.grades import Mode, Severity
from backslide.core.policy import gates
from backslide.core.types import Case
from backslide.core.yamltext import yaml_value
from backslide.engine.engine import Engine
from backslide.engine.ledger import Ledger, Line
from backslide.engine.outcome import Outcome
from backslide.engine.plan import Plan, plan_of
from backslide.engine.probe import Probe
from backslide.engine.side import LiveSide
from backslide.results.comparison import Evidence
from backslide.results.coverage import Coverage, FileTally, Instruction
from backslide.results.publish import stamp
from backslide.results.summary import Tallies
from backslide.results.triage import never_tested
from backslide.stats.bet import Move
from backslide.stats.levels import CONFIRM_LEVEL
from backslide.suite.load import Suite

_STEM = re.compile(r"([^\W_]{3,5})[^\W_]*")
UNKNOWN_PROMPTS = "The application's instructions, and their cost, are known only once it has run."
_MOST_CHARACTERS_BUILT = 20_000_000
"""Past this, a dry run builds no request, and takes every case to send every instruction."""
_GREETINGS = (Case("hello", "Hello."), Case("help", "What can you help me with?"))
"""What an application with no cases is asked, so that the tap sees its prompts."""


class _Likeliest:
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
    without: LiveSide
    ledger: Ledger
    """Of the whole prompt, and the prompt without the instruction."""
    cases: list[Case]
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


class Survey:
    """Today's prompts, the replies to them, and a hunt for each of their instructions."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.suite = engine, engine.suite
        self.whole = LiveSide(engine, self.suite.version)
        self.ledger = Ledger(engine, self.whole)
        self.outcomes: dict[str, Outcome] = {}
        """Each case's first draw, by its id."""
        self._masked = cache(lambda text: engine.redactor().text(text))
        self.is_tapped = self.suite.version.model.is_tapped

    def plan(self) -> tuple[int, Plan]:
        """The number of instructions in files, and the draws it takes if none is guarded."""
        found, cases = self._in_files(), self.suite.cases
        draws = [(self.whole, case, n) for case in cases for n in range(case.draws)]
        size = sum(len(removal.file.text) for removal in found) * len(cases)
        if self.is_tapped or size > _MOST_CHARACTERS_BUILT:
            plan = plan_of(draws)
            return len(found), Plan(plan.to_make + len(found) * len(draws), plan.cached)
        hunts = list(filter(None, map(self._hunt, found)))
        draws += [
            (h.without, case, n) for h in hunts for case in h.cases for n in range(case.draws)
        ]
        return len(hunts), plan_of(draws)

    async def hunts(self) -> list[Hunt]:
        """Draw every case, and then search for each instruction's guard."""
        cases = self.suite.cases or (_GREETINGS if self.is_tapped else ())
        self.whole.prepare(cases)
        found, likeliest = self._in_files(), _Likeliest(self.suite.cases)
        outcomes = await self.engine.each("drawing", cases, self.ledger.draw)
        self.outcomes = {outcome.case.id: outcome for outcome in outcomes}
        if not (found := found or instructions_sent(outcomes)):
            if error := next((outcome.error for outcome in outcomes if outcome.error), None):
                raise EndpointError(f"the application gave no reply, so it sent no prompt: {error}")
            raise UsageError("the tap saw the application send no prompt, so none can be covered")

        async def search(removal: Removal) -> Hunt | None:
            if hunt := self._hunt(removal):
                checks = dict(suggestions(removal.text))
                hunt.cases = likeliest.order(hunt.cases, removal.text, checks)
                await hunt.search()
            return hunt

        searched = await self.engine.each("removing instructions", found, search)
        if not (hunts := list(filter(None, searched))):
            raise UsageError(f"{found[0].file.name}: there is no instruction to remove")
        return hunts

    def text_of(self, removal: Removal) -> str:
        """An instruction, masked as part of its prompt, since it can begin or end in a secret."""
        return self._masked(removal.file.text)[removal.start : removal.end]

    def fails(self, outcome: Outcome) -> bool:
        return any(gates(result, self.suite.settings.gate.level) for result in outcome.checks)

    def sending(self, removal: Removal, cases: Sequence[Case]) -> list[Case]:
        """The cases that send an instruction. Raises a UsageError if they cannot do without it."""
        version = self.suite.version
        without = LiveSide(self.engine, removal.applied(version))

        def sends(case: Case) -> bool:
            is_its_file = removal.file in version.feature(case).files
            if is_its_file and self.whole.key(case) != without.key(case):
                return True
            if not self.is_tapped:
                return False
            outcome = self.outcomes[case.id]
            sent = "\n".join(prompts_in(outcome))
            return bool(outcome.error) or all(part in sent for part in removal.wording)

        return list(filter(sends, cases))

    def instruction(self, hunt: Hunt) -> Instruction:
        """What a hunt found, for the result."""
        removal, guard, cases = hunt.removal, hunt.guard, hunt.cases
        text = self.text_of(removal)
        wanted = dict(suggestions(text)) if text == removal.text else {}
        in_place = [name for name in wanted if _is_set(self.suite, cases, name, wanted[name])]
        check = guard.result.name if guard else None
        missing = (name for name in wanted if name not in (*in_place, check))
        note = "" if cases else "no case sends it to the model"
        if in_place:
            note = f"{', '.join(in_place)} is already set, and did not get worse without it"
        return Instruction(
            file=removal.file.path,
            line=removal.line,
            text=text,
            guarded=True if guard else None if hunt.undecided else False,
            check=check,
            case=guard.case.id if guard else None,
            evidence=Evidence.of(guard.bet) if guard else None,
            cases=len(cases),
            cases_tried=hunt.tried,
            suggestions=tuple(f"{name}: {yaml_value(wanted[name])}" for name in missing),
            note="" if guard else note,
        )

    def _hunt(self, removal: Removal) -> Hunt | None:
        """The search for this instruction's guard. None if the prompt is invalid without it."""
        version = removal.applied(self.suite.version)
        without = LiveSide(self.engine, removal.on_the_wire(version) if self.is_tapped else version)
        ledger = Ledger(self.engine, self.whole, without, gaps=self.ledger.gaps)
        with suppress(UsageError):
            return Hunt(removal, without, ledger, self.sending(removal, self.suite.cases))
        return None

    def _in_files(self) -> list[Removal]:
        """Each instruction of the prompts that the suite names. An application may need none."""
        suite = self.suite
        features = [suite.version.feature(case) for case in suite.cases] or suite.every_feature
        files = dict.fromkeys(file for feature in features for file in feature.files)
        for case in suite.cases:
            self.whole.key(case)  # Report a broken prompt before removing anything from it.
        found = [removal for file in files for removal in removals(file)]
        if files and not found:
            names = ", ".join(dict.fromkeys(file.name for file in files))
            raise UsageError(f"{names}: there is no instruction to remove")
        if not (files or self.is_tapped):
            raise UsageError(
                'there is no prompt to cover. Set "prompt" in the suite file, or pass --prompt.'
            )
        return found


async def coverage(engine: Engine, minimum: float | None = None) -> Coverage:
    suite, survey, tallies = engine.suite, Survey(engine), Tallies()
    instructions = tuple(map(survey.instruction, await survey.hunts()))
    for case in suite.cases:
        tallies.add(case.file, survey.outcomes[case.id].checks)
    guarded = sum(one.guarded is True for one in instructions)
    at_best = sum(one.guarded is not False for one in instructions) / len(instructions)
    notes = []
    if failing := sum(map(survey.fails, survey.outcomes.values())):
        notes.append(
            f"{failing} of the cases already fail with the whole prompt, and a failing check "
            "guards nothing. See `backslide run`."
        )
    too_few = minimum is not None and at_best < minimum
    gating = [Severity.CRITICAL] if too_few else []
    return Coverage(
        **stamp(survey.ledger, "coverage", suite.cases, gating=gating, notes=notes),
        total_tests=len(suite.cases),
        guarded=guarded,
        coverage=guarded / len(instructions),
        minimum=minimum,
        instructions=instructions,
        grid=tuple(_grid(suite, tallies)),
        never_tested=never_tested(suite, tallies.by_mode),
    )


def _is_set(suite: Suite, cases: Sequence[Case], name: str, raw: object) -> bool:
    check = all_checks()[name]
    wanted = check.validate(raw, suite.root)

    def has(case: Case) -> bool:
        if name not in case.expect:
            return name == "json" and "schema" in case.expect
        own = case.expect[name]
        return set(wanted) <= set(own) if check.adds_up else wanted == own

    return bool(cases) and all(map(has, cases))


def _grid(suite: Suite, tallies: Tallies) -> Iterator[FileTally]:
    counts = {(t.category, t.mode): (t.passed, t.checked) for t in tallies.grid}
    shown = {*tallies.by_mode, *never_tested(suite, tallies.by_mode)}
    for file in dict.fromkeys(case.file for case in suite.cases):
        yield from (FileTally(file, m, *counts.get((file, m), (0, 0))) for m in Mode if m in shown)
