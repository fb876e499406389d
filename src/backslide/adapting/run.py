"""`adapt`: proposes lines for each group of failures, keeps those that are needed, and proves them.

The writer sees at most half of a group's cases, and lines are tried on the others. Then the patched
version goes through the whole gate, on draws that no trial saw. A line that breaks something there
is dropped, and what still fails starts the next round.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

from backslide.adapting.prompts import Addition, Additions, Place, Prompts, prompts_sent
from backslide.adapting.proposals import Proposals
from backslide.adapting.trials import Tryouts
from backslide.blame.edits.patch import remove_old_patch, text_of_patch, write_patch
from backslide.blame.run import regressions_by_cause
from backslide.blame.trials import NoEvidence
from backslide.comparing.compare import comparison_of, weigh
from backslide.core.errors import EndpointError
from backslide.core.grades import Verdict
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line, LineKind
from backslide.engine.outcome import Outcome
from backslide.engine.probe import Probe
from backslide.results.adapt import Adaptation, Adapted, AddedLine
from backslide.results.comparison import Comparison
from backslide.suite.baseline import Sides
from backslide.text.words import some_of

MOST_ROUNDS, _MOST_IDLE_ROUNDS = 8, 3
_MOST_SHOWN, _MOST_PROMPTS = 3, 4


@dataclass(slots=True)
class _Gate:
    """The comparison of the old side with the new one, after these lines were added to it."""

    lines: Additions
    result: Comparison
    ledger: Sequence[Line]
    groups: list[list[Line]]
    """What keeps the build red, by cause and by prompt, the smallest group first."""
    mends: dict[Addition, list[str]] = field(default_factory=dict)

    @property
    def failures(self) -> list[Line]:
        return [failure for group in self.groups for failure in group]

    @property
    def cases(self) -> dict[str, None]:
        return dict.fromkeys(failure.case.id for failure in self.failures)


async def adapt(engine: Engine, sides: Sides, path: Path) -> Adapted:
    """Of the cases in `sides`, those of the engine's suite are mended. All go through the gate."""
    search = _Adapter(engine, sides)
    remove_old_patch(path)
    first = best = await search.gate(())
    problems = []
    try:
        idle = 0
        for attempt in range(MOST_ROUNDS):
            if best.result.verdict in (Verdict.PASS, Verdict.INCOMPLETE):
                break
            better = await search.improve(best, attempt)
            best, idle = better or best, 0 if better else idle + 1
            if idle == _MOST_IDLE_ROUNDS:
                break
    except (NoEvidence, EndpointError) as error:
        problems.append(f"adapt stopped early: {error}")
    if first.cases.keys() <= best.cases.keys():
        best = first  # Lines that mend no whole case are no cure.
    result = replace(
        best.result,
        command="adapt",
        verdict=Verdict.INCOMPLETE if problems else best.result.verdict,
        problems=(*best.result.problems, *problems),
        notes=(*best.result.notes, *search.notes(first, best)),
    )
    adapted = Adapted(**vars(result), adapt=search.adaptation(first, best, path))
    return replace(adapted, patch_text=text_of_patch(path)) if best.lines else adapted


class _Adapter:
    def __init__(self, engine: Engine, sides: Sides) -> None:
        self._engine, self._sides = engine, sides
        self._prompts, self._proposals = Prompts(engine, sides.variant), Proposals(engine)
        self._proposals.writer.prepare()
        self._trials = Tryouts(engine, self._prompts)
        self._places: dict[str, Place | None] = {}
        self._tried: dict[tuple[Place, str], list[Addition]] = defaultdict(list)
        self._harmful: set[Addition] = set()
        self._shown: set[str] = set()
        """The ids of the cases that the writer has seen."""
        self._targets: dict[tuple[str, str], Line] = {}
        """Every failure that was to be mended, by case and check."""
        self._fixes: set[tuple[str, str]] = set()
        """What the change itself fixed, which no line may break again."""

    async def gate(self, lines: Additions) -> _Gate:
        """Compare the patched version, with extra draws so that one lucky reply cannot pass it."""
        sides, broken = self._sides, {case for case, _ in self._targets}
        if lines:
            cases = (
                replace(c, draws=max(c.draws, 3 if c.id in broken else 2)) for c in sides.cases
            )
            sides = replace(sides, variant=self._prompts.version(lines), cases=tuple(cases))
        screening = await weigh(self._engine, sides)
        result, ledger = comparison_of(screening, sides), screening
        if not lines:
            self._proposals.refuse_copies_of(ledger.outcomes.values())
            self._fixes = {_key(line) for line in ledger.lines if line.kind is LineKind.FIX}
        new = {(entry.case, entry.check) for entry in result.new_failures}
        causes = regressions_by_cause(screening, result)
        causes.append([self._on_its_own(line) for line in ledger.lines if _key(line) in new])
        groups: dict[object, list[Line]] = defaultdict(list)
        for number, failures in enumerate(causes):
            for one in failures:
                files = tuple(file.name for file in sides.variant.feature(one.case).files)
                groups[number, one.result.name, files].append(one)
        return _Gate(lines, result, ledger.lines, sorted(groups.values(), key=len))

    async def improve(self, gate: _Gate, attempt: int) -> _Gate | None:
        """Run one round. Returns the comparison with more lines, or None if no line was kept."""
        lines, chosen = gate.lines, {case.id for case in self._engine.suite.cases}
        for group in gate.groups:
            if not (group := [one for one in group if one.case.id in chosen]):
                continue
            self._targets |= {_key(one): one for one in group}
            if lines == gate.lines or await self._trials.fails(group[0], lines):
                lines += await self._cure(group, lines, attempt)
        while not set(lines) <= set(gate.lines):
            mends = await self._needed(lines)
            if set(lines := tuple(mends)) <= set(gate.lines):
                break
            after = await self.gate(lines)
            if after.result.problems:
                raise NoEvidence(after.result.problems[0])
            if not (harmful := await self._harm(after)):
                return replace(after, mends=mends)
            self._harmful |= harmful
            lines = tuple(line for line in lines if line not in harmful)
        return None

    async def _cure(self, group: Sequence[Line], kept: Additions, attempt: int) -> Additions:
        ordered = sorted(group, key=lambda one: one.case.id not in self._shown)
        shown = ordered[: max(1, min(_MOST_SHOWN, len(group) // 2))]
        self._shown |= {one.case.id for one in shown}
        held_back = [one for one in group if one.case.id not in self._shown]
        for place, prompt in list((await self._places_of(shown)).items())[:_MOST_PROMPTS]:
            tried = self._tried[place, group[0].result.name]
            texts = await self._proposals.lines(prompt, shown, [t.text for t in tried], attempt)
            proposed = [await self._prompts.addition(place, text) for text in texts]
            tried[:] = dict.fromkeys([*filter(None, proposed), *tried])
            lines = tuple(line for line in tried if line not in {*self._harmful, *kept})
            if cure := await self._trials.cure(held_back or group, kept, lines, attempt):
                return cure
        return ()

    async def _places_of(self, shown: Sequence[Line]) -> dict[Place, str]:
        """Each prompt that these cases were sent and that a line can be added to."""
        found: dict[Place, str] = {}
        for one in shown:
            for prompt in prompts_sent(one.pair[1]):
                if prompt not in self._places:
                    self._places[prompt] = await self._prompts.place_in(prompt, one.case)
                if place := self._places[prompt]:
                    found.setdefault(place, prompt)
        return found

    async def _needed(self, lines: Additions) -> dict[Addition, list[str]]:
        """The lines without which some case fails again, each with those cases."""
        mends: dict[Addition, list[str]] = {}
        targets = list(self._targets.values())
        for index, line in enumerate(lines):
            others = (*mends, *lines[index + 1 :])

            async def needs(one: Line, line: Addition = line, others: Additions = others) -> bool:
                if not others:
                    return True
                fails = self._trials.fails
                return await fails(one, others) and not await fails(one, (*others, line))

            if cases := list(compress(targets, await self._engine.each("trying", targets, needs))):
                mends[line] = [one.case.id for one in cases]
        return mends

    async def _harm(self, gate: _Gate) -> set[Addition]:
        """The lines that break what was well without them."""
        undone = (one for one in gate.ledger if one.kind is LineKind.ALREADY_FAILING)
        suspects = [[self._on_its_own(one)] for one in undone if _key(one) in self._fixes]
        suspects += [[o for o in group if _key(o) not in self._targets] for group in gate.groups]
        samples = (one for group in suspects for one in group[:_MOST_SHOWN])
        return {line for one in samples for line in await self._trials.harm(one, gate.lines)}

    def _on_its_own(self, line: Line) -> Line:
        """This failure, with a probe that ignores whether the baseline failed too."""
        return replace(line, probe=Probe(self._engine, line.probe.check, Outcome(line.case)))

    def adaptation(self, first: _Gate, best: _Gate, path: Path) -> Adaptation:
        mended = tuple(case for case in first.cases if case not in best.cases)
        added = (
            AddedLine(
                line.place.file,
                self._prompts.line_of(line.place),
                line.text,
                tuple(dict.fromkeys(case for case in cases if case in mended)),
            )
            for line, cases in best.mends.items()
        )
        return Adaptation(
            lines=tuple(line.text for line in best.lines),
            mended=mended,
            left=tuple(best.cases),
            held_back=tuple(case for case in first.cases if case not in self._shown),
            added=tuple(added),
            unpatched=first.result.measures.variant if first.result.measures else None,
            patch=str(path) if best.lines else None,
            command=write_patch(self._prompts.tree(best.lines), path) if best.lines else "",
        )

    def notes(self, first: _Gate, best: _Gate) -> list[str]:
        notes = []
        for group in first.groups:
            mended = [one.case.id for one in group if one.case.id not in best.cases]
            if mended and self._shown.issuperset(mended):
                notes.append(
                    f"The group that fails {group[0].result.name} in {some_of(mended)} is too "
                    "small to hold a case back from the writer, so only fresh draws prove it."
                )
        if self._places and not any(self._places.values()):
            notes.append("No file holds a sentence of the prompts sent, so none can be patched.")
        if copies := len(self._proposals.copies):
            notes.append(f"Proposed lines refused for copying a case's text or answer: {copies}.")
        if unreadable := self._proposals.writer.unreadable:
            notes.append(f"Answers or lines of the writer that could not be read: {unreadable}.")
        return notes


def _key(line: Line) -> tuple[str, str]:
    return line.case.id, line.result.name
