"""`adapt`: proposes lines for each group of failures, keeps those that are needed, and proves them.

The writer sees at most half of a group's cases, and lines are tried on the others. Then the patched
version goes through the whole gate, on draws that no trial saw. A line that breaks something there
is dropped, and what still fails starts the next round.

Here a *line* is an `Addition` to a prompt, and a *failure* is one check of one case in the ledger.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, compress, cycle, islice
from pathlib import Path

from backslide.adapting.prompts import Addition, Additions, Place, Prompts
from backslide.adapting.proposals import Proposals
from backslide.blame.edits.patch import remove_old_patch, text_of_patch, write_patch
from backslide.blame.run import regressions_by_cause
from backslide.blame.search import explain
from backslide.blame.sweep import Regression, shows
from backslide.blame.trials import NONE, DoesNotRun, Edits, NoEvidence
from backslide.comparing.compare import comparison_of, weigh
from backslide.core.errors import EndpointError
from backslide.core.grades import Verdict
from backslide.core.policy import gates
from backslide.core.version import Version
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line as Failure
from backslide.engine.ledger import LineKind
from backslide.engine.outcome import Draw, Outcome
from backslide.engine.probe import Probe
from backslide.results.blame import Adaptation, Adapted, AddedLine
from backslide.results.comparison import Comparison
from backslide.suite.baseline import Sides
from backslide.text.words import some_of

_MOST_ROUNDS, _MOST_IDLE_ROUNDS = 8, 3
_MOST_SHOWN, _MOST_PROMPTS, _LOOKS_AT_A_LINE, _MOST_LINES_PAIRED = 3, 4, 3, 8


@dataclass(slots=True)
class _Gate:
    """The comparison of the old side with the new one, after some lines were added to it."""

    result: Comparison
    groups: list[list[Failure]]
    """What keeps the build red, by cause and by prompt, the smallest group first."""
    undone: list[Failure]
    """What the change itself had fixed, and these lines broke again."""
    mends: dict[Addition, list[str]] = field(default_factory=dict)
    """The lines, each with the cases that need it."""

    @property
    def cases(self) -> dict[str, None]:
        return dict.fromkeys(failure.case.id for group in self.groups for failure in group)


class _Cure(Regression):
    """Turns blame's search round, so that it finds the lines that mend a case."""

    async def _is_failure(self, outcome: Outcome) -> bool:
        """Whether the reply is mended: it passes the check, and fails no new one."""
        level, both = self._engine.suite.settings.gate.level, (self._line.pair[1], outcome)
        before, now = ({r.name for r in one.checks if gates(r, level)} for one in both)
        return not await super()._is_failure(outcome) and now <= before


async def adapt(engine: Engine, sides: Sides, path: Path) -> Adapted:
    """Of the cases in `sides`, those of the engine's suite are mended. All go through the gate."""
    search = _Adapter(engine, sides)
    remove_old_patch(path)
    first = best = await search.gate({})
    problems, idle = [], 0
    try:
        for attempt in range(_MOST_ROUNDS):
            is_over = best.result.verdict in (Verdict.PASS, Verdict.INCOMPLETE)
            if is_over or idle == _MOST_IDLE_ROUNDS:
                break
            better = await search.improve(best, attempt)
            best, idle = better or best, 0 if better else idle + 1
    except (NoEvidence, EndpointError) as error:
        problems.append(f"adapt stopped early: {error}")
    if first.cases.keys() <= best.cases.keys():
        best = first  # Lines that mend no whole case are no cure.
    adaptation = search.adaptation(first, best, path)
    return replace(
        Adapted(**vars(best.result), adapt=adaptation),
        command="adapt",
        verdict=Verdict.INCOMPLETE if problems else best.result.verdict,
        problems=(*best.result.problems, *problems),
        notes=(*best.result.notes, *search.notes(first, best)),
        patch_text=text_of_patch(path) if best.mends else "",
    )


class _Adapter:
    def __init__(self, engine: Engine, sides: Sides) -> None:
        self._engine, self._sides = engine, sides
        self._prompts, self._proposals = Prompts(engine, sides.variant), Proposals(engine)
        self._tried: dict[tuple[Place, str], list[Addition]] = defaultdict(list)
        self._harmful: set[Addition] = set()
        self._shown: set[str] = set()
        """The ids of the cases that the writer has seen."""
        self._targets: dict[tuple[str, str], Failure] = {}
        """Every failure that was to be mended, by case and check."""
        self._fixes: set[tuple[str, str]] = set()

    async def gate(self, mends: dict[Addition, list[str]]) -> _Gate:
        """Compare the patched version, with extra draws so that one lucky reply cannot pass it."""
        sides, draws = self._sides, {case: 3 for case, _ in self._targets}
        if mends:
            cases = tuple(replace(c, draws=max(c.draws, draws.get(c.id, 2))) for c in sides.cases)
            sides = replace(sides, variant=self._prompts.version(tuple(mends)), cases=cases)
        screening = await weigh(self._engine, sides)
        result = comparison_of(screening, sides)
        if not mends:
            self._proposals.refuse_copies_of(screening.outcomes.values())
            self._fixes = {_key(one) for one in screening.lines if one.kind is LineKind.FIX}
        # These fail on the baseline too, so their probe must not take that for an excuse.
        failing = [
            replace(one, probe=Probe(self._engine, one.probe.check, Outcome(one.case)))
            for one in screening.lines
            if one.kind is LineKind.ALREADY_FAILING
        ]
        new = [one for one in failing if one.case.id in result.new_failing]
        groups: dict[object, list[Failure]] = defaultdict(list)
        for number, failures in enumerate([*regressions_by_cause(screening, result), new]):
            for one in failures:
                files = tuple(file.name for file in sides.variant.feature(one.case).files)
                groups[number, one.result.name, files].append(one)
        undone = [one for one in failing if _key(one) in self._fixes]
        return _Gate(result, sorted(groups.values(), key=len), undone, mends)

    async def improve(self, gate: _Gate, attempt: int) -> _Gate | None:
        """Run one round. Returns the comparison with more lines, or None if no line was kept."""
        lines = proven = tuple(gate.mends)
        chosen = {case.id for case in self._engine.suite.cases}
        for whole in gate.groups:
            if group := [one for one in whole if one.case.id in chosen]:
                self._targets |= {_key(one): one for one in group}
                if lines == proven or await self._fails(group[0], lines):
                    lines += await self._cure(group, lines, attempt)
        while not set(lines) <= set(proven):
            if set(mends := await self._needed(lines)) <= set(proven):
                break
            after = await self.gate(mends)
            if after.result.problems:
                raise NoEvidence(after.result.problems[0])
            if not (harmful := await self._harm(after)):
                return after
            self._harmful |= harmful
            lines = tuple(line for line in mends if line not in harmful)
        return None

    async def _cure(self, group: Sequence[Failure], kept: Additions, attempt: int) -> Additions:
        """Ask the writer about each prompt of some cases, until its lines mend another case."""
        ordered = sorted(group, key=lambda one: one.case.id not in self._shown)
        shown = ordered[: max(1, min(_MOST_SHOWN, len(group) // 2))]
        self._shown |= {one.case.id for one in shown}
        held_back = [one for one in group if one.case.id not in self._shown]
        places = await self._prompts.places_for([(one.case, one.pair[1]) for one in shown])
        for place, prompt in islice(places.items(), _MOST_PROMPTS):
            tried = self._tried[place, group[0].result.name]
            texts = await self._proposals.lines(prompt, shown, [t.text for t in tried], attempt)
            proposed = [await self._prompts.addition(place, text) for text in texts]
            tried[:] = dict.fromkeys([*filter(None, proposed), *tried])
            lines = tuple(line for line in tried if line not in {*self._harmful, *kept})
            if cure := await self._fewest(held_back or group, kept, lines, attempt):
                return cure
        return ()

    async def _fewest(
        self, failures: Sequence[Failure], kept: Additions, proposed: Additions, attempt: int
    ) -> Additions:
        """The fewest lines that, beside those `kept`, mend one of these cases.

        One harmful line can spoil a whole set, so each line is first tried alone. Then all are
        tried together, and then in pairs. A set that works is shrunk.
        """
        sets = [
            *combinations(proposed, 1),
            proposed,
            *combinations(proposed[:_MOST_LINES_PAIRED], 2),
        ]
        first = attempt * _LOOKS_AT_A_LINE
        for lines in filter(None, dict.fromkeys(sets)):
            looks = 1 if len(lines) == 2 < len(proposed) else _LOOKS_AT_A_LINE
            for n, failure in islice(enumerate(cycle(failures)), first, first + looks):
                oracle = self._oracle(_Cure, failure, kept, lines)
                with suppress(DoesNotRun):
                    if not await oracle.fails(oracle.edits, Draw.ADAPT + n):
                        continue
                    if (found := await explain(oracle)).causes:
                        fewest = min(found.causes, key=len)
                        return tuple(lines[at] for at in sorted(fewest))
                    if type(found.stopped) is NoEvidence:
                        raise found.stopped
                    break
        return ()

    async def _needed(self, lines: Additions) -> dict[Addition, list[str]]:
        """The lines without which some case fails again, each with those cases."""

        async def needs(others: Additions, line: Addition, one: Failure) -> bool:
            if not others:
                return True
            return await self._fails(one, others) and not await self._fails(one, (*others, line))

        mends: dict[Addition, list[str]] = {}
        targets = list(self._targets.values())
        for index, line in enumerate(lines):
            needs_it = partial(needs, (*mends, *lines[index + 1 :]), line)
            if cases := list(
                compress(targets, await self._engine.each("trying", targets, needs_it))
            ):
                mends[line] = [one.case.id for one in cases]
        return mends

    async def _harm(self, gate: _Gate) -> set[Addition]:
        """The lines that break what passes without any. Where that is unclear, the newest."""
        groups = ([one for one in group if _key(one) not in self._targets] for group in gate.groups)
        lines, harmful = tuple(gate.mends), set()
        without = {line: tuple(other for other in lines if other != line) for line in lines}
        for one in (*gate.undone, *(one for group in groups for one in group[:_MOST_SHOWN])):
            if not await self._fails(one, ()) and await self._fails(one, lines):
                guilty = [line for line in lines if not await self._fails(one, without[line])]
                harmful.add((guilty or lines)[-1])
        return harmful

    async def _fails(self, failure: Failure, lines: Additions) -> bool:
        oracle = self._oracle(Regression, failure, lines, ())
        return not await shows(oracle, NONE, failing=False, sure=True)

    def _oracle(
        self, kind: type[Regression], failure: Failure, kept: Additions, lines: Additions
    ) -> Regression:
        """An oracle whose edits are `lines`, on top of those `kept`."""

        def version(chosen: Edits, case_file: str) -> Version:
            return self._prompts.version((*kept, *(lines[index] for index in sorted(chosen))))

        oracle = kind(self._engine, failure, version, len(lines))
        oracle.reruns = range(Draw.ADAPT + 1000, Draw.ADAPT + 1000)  # Reuse none from the gate.
        return oracle

    def adaptation(self, first: _Gate, best: _Gate, path: Path) -> Adaptation:
        """Write the patch, if there is one, and describe it."""
        mended, lines = [case for case in first.cases if case not in best.cases], tuple(best.mends)
        added = []
        for line, cases in best.mends.items():
            own = tuple(dict.fromkeys(case for case in cases if case in mended))
            added.append(AddedLine(line.place.file, line.place.line, line.text, own))
        return Adaptation(
            lines=tuple(line.text for line in lines),
            mended=tuple(mended),
            left=tuple(best.cases),
            held_back=tuple(case for case in first.cases if case not in self._shown),
            added=tuple(added),
            unpatched=first.result.measures.variant if first.result.measures else None,
            patch=str(path) if lines else None,
            command=write_patch(self._prompts.tree(lines), path) if lines else "",
        )

    def notes(self, first: _Gate, best: _Gate) -> Iterator[str]:
        for group in first.groups:
            mended = [one.case.id for one in group if one.case.id not in best.cases]
            if mended and self._shown.issuperset(mended):
                yield (
                    f"The group that fails {group[0].result.name} in {some_of(mended)} is too "
                    "small to hold a case back from the writer, so only fresh draws prove it."
                )
        if self._shown and not self._tried:
            yield "No file holds a sentence of the prompts sent, so none can be patched."
        if copies := len(self._proposals.copies):
            yield f"Proposed lines refused for copying a case's text or answer: {copies}."
        if unreadable := self._proposals.writer.unreadable:
            yield f"Answers or lines of the writer that could not be read: {unreadable}."


def _key(failure: Failure) -> tuple[str, str]:
    return failure.case.id, failure.result.name
