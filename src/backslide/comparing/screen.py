"""Step 1 of a comparison, whatever its old side is: draws each case, and writes its lines."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from backslide.checks.registry import Check, all_checks
from backslide.comparing.ahead import reading_ahead
from backslide.comparing.fixes import comes_with
from backslide.comparing.limits import check_category_names
from backslide.comparing.unsteady import unsteady_fields
from backslide.comparing.waivers import Waivers
from backslide.core.grades import Status
from backslide.core.policy import gates
from backslide.core.types import Case, CheckResult, Finding
from backslide.drift.settings import DRIFT
from backslide.engine.ledger import Kind, Ledger, Line
from backslide.engine.outcome import Outcome, Pair
from backslide.engine.probe import Probe
from backslide.engine.side import LiveSide, drawn_apart
from backslide.results.rates import RateChange
from backslide.stats.bet import Move, Standing
from backslide.stats.signs import (
    CATEGORY_LEVEL,
    SUITE_LEVEL,
    Damage,
    Vote,
    broad_damage,
    visible_fall,
)

LIMIT_LEVEL = 0.0025
"""The chance of a false alarm that each of `gate.cost` and `gate.latency` may take."""


class Screening:
    """The cases of one comparison, and what their first pairs showed."""

    def __init__(self, ledger: Ledger, cases: Sequence[Case]) -> None:
        self.ledger, self.cases, self.engine = ledger, cases, ledger.engine
        self.level = self.engine.suite.settings.gate.level
        self.waivers = Waivers(self.engine)
        self.pairs: dict[str, list[Pair]] = {}
        """Each case's screening pairs."""
        self.paired: dict[tuple[str, int], list[CheckResult]] = defaultdict(list)
        """What the paired checks made of each, by the case's id and the pair's place."""
        self.damage = Damage()
        self.leeway: dict[str, float] = {}
        """How far drift lets each JSON field move that varies by itself."""
        self.too_varied: list[str] = []
        """The cases in which drift could not have seen a change."""
        self.rates: list[RateChange] = []
        self.over_limit: dict[str, tuple[float, str]] = {}
        """The measures that rose by more than the gate allows: by how much, and in words."""
        self.dearer: list[list[Line]] = []
        """For each of those, the cases on which blame can search."""
        self.notes: list[str] = []
        self.rated, self.share = self._share_out()
        """The checks that gate on their rate, and the share of its levels for each sign test."""

    def _share_out(self) -> tuple[list[str], float]:
        """Fixed before any draw. A set that is too small to show any fall gates row by row."""
        checker, levels = self.engine.checker, SUITE_LEVEL + CATEGORY_LEVEL
        left = 1 - len(self.engine.suite.settings.gate.rises) * LIMIT_LEVEL / levels
        sizes = {name: sum(case.has_check(name) for case in self.cases) for name in checker.by_rate}
        sizes = {name: size for name, size in sizes.items() if size}
        rated = [n for n, size in sizes.items() if visible_fall(0, size, left / (1 + len(sizes)))]
        self.notes += [
            f"Too few cases have {name} for its rate to show a fall, so each is weighed by itself."
            for name in sizes
            if name not in rated
        ]
        return rated, left / (1 + len(rated))

    def probe(
        self, check: Check, reference: Outcome, excused: Callable[[Finding], bool] | None = None
    ) -> Probe:
        """A paired check's probe, with the leeway that the suite has shown to need."""
        if self.leeway and check.name == DRIFT:
            expect = reference.case.expect
            case = replace(
                reference.case, expect={**expect, DRIFT: expect[DRIFT].allowing(self.leeway)}
            )
            reference = replace(reference, case=case)
        return Probe(self.engine, check, reference, excused)

    def differs(self, case: Case) -> bool:
        baseline, variant = self.ledger.sides
        return baseline.key(case) != variant.key(case)

    @property
    def changed(self) -> bool:
        return any(map(self.differs, self.cases))

    @property
    def drawn_apart(self) -> bool:
        return any(drawn_apart(self.engine, pairs[0]) for pairs in self.pairs.values())

    async def read_checks(self, case: Case) -> list[Line]:
        """A line for each check that did not simply pass."""
        results = (r for pair in self.pairs[case.id] for side in pair for r in side.checks)
        names = dict.fromkeys(r.name for r in results if r.status is not Status.PASS)
        checks = (all_checks()[name] for name in names)
        lines = [await self._line(case, check) for check in checks if check.mode.gates]
        return [line for line in lines if line]

    async def read_paired(self, case: Case, lines: list[Line]) -> None:
        """Adds the lines of the checks that read both replies."""
        fixes = [line for line in lines if line.kind is Kind.FIX]
        suspects = [line for line in lines if line.kind is Kind.SUSPECT]
        for check in self.engine.checker.paired_of(case):
            if check.graded and any(line.kind is Kind.RATED for line in lines):
                continue  # The row has changed, and its rate weighs that.
            found = []
            for place, pair in enumerate(self.pairs[case.id]):
                probe = self.probe(check, pair[0])
                if (result := await self.ledger.read(probe, pair[1])) is None:
                    continue
                self.paired[case.id, place].append(result)
                if fixes and check.graded and result.findings:
                    for fix in fixes:
                        fix.note = f"The reply changed with it: {result.reason}"
                    probe = self.probe(check, pair[0], partial(comes_with, fixes))
                    result = await probe.read(pair[1]) or result
                if result.status is Status.FAIL:
                    found.append(Line(case, probe, pair, result, behind=suspects))
            found.sort(key=lambda line: -line.result.severity.rank)
            line = await self._first_standing(found)
            # What was waived with a failed check is the same change, and is listed once.
            if line and not (line.kind is Kind.WAIVED and Kind.WAIVED in (o.kind for o in lines)):
                lines.append(line)

    async def vote(self, case: Case, lines: Sequence[Line]) -> Vote | None:
        """How the first pair moved, over all gating checks of one reply."""
        old, new = self.pairs[case.id][0]
        if not (old.reply and new.reply and self.differs(case)):
            return None
        # A waived break must not count as damage, which would convict the noise beside it.
        waived = {line.result.name for line in lines if line.kind is Kind.WAIVED}
        scores = [
            result.score or 0
            for result in self.paired[case.id, 0]
            if all_checks()[result.name].head_to_head and result.name not in waived
            if result.severity.rank >= self.level.rank
        ]
        worse, better = min(scores, default=0) < 0, max(scores, default=0) > 0
        for result in new.checks:
            before = old.result(result.name)
            if not before or before is result or result.name in (*waived, *self.rated):
                continue
            if Status.ERROR not in (before.status, result.status):
                check = all_checks()[result.name]
                worse |= bool(await Probe(self.engine, check, old).fails(new))
                better |= bool(await Probe(self.engine, check, new).fails(old))
        keys = tuple(side.key(case) for side in self.ledger.sides)
        return Vote(case.category, keys, Move.between(better, worse))

    async def _line(self, case: Case, check: Check) -> Line | None:
        """The gravest thing that any of the pairs shows of a check."""
        pairs = self.pairs[case.id]
        olds = (pair[0].result(check.name) for pair in pairs)
        known = {finding.cause for old in olds if old for finding in old.findings}
        groups: list[list[Line]] = [[], [], [], [], []]
        on_sight, worse, flagged, failing, fixed = groups
        for pair in pairs:
            probe = Probe(self.engine, check, pair[0])
            old, new = [await self.ledger.read(probe, outcome) for outcome in pair]
            if not (old and new):
                continue
            line = Line(case, probe, pair, new)
            if await probe.fails(pair[1]):
                line = self._on_its_criteria(line, old) if check.judged else line
                seen = check.on_sight and any(f.cause not in known for f in new.findings)
                line.bet.standing = Standing.ON_SIGHT if seen else None
                (on_sight if seen else worse).append(line)
            elif new.status is Status.FAIL and old.status is not Status.FAIL:
                flagged.append(line)
            elif new.status is Status.FAIL:
                failing.append(Line(case, probe, pair, new, Kind.ALREADY_FAILING))
            elif old.status is Status.FAIL and new.status is Status.PASS:
                fixed.append(Line(case, probe, pair, old, Kind.FIX))
        line_of_note = await self._first_standing([*on_sight, *worse, *flagged])
        return line_of_note or next(iter(failing + fixed), None)

    def _on_its_criteria(self, line: Line, old: CheckResult) -> Line:
        """A judged failure, narrowed to what is new in it and, if any of that is, not accepted."""
        known = {finding.cause for finding in old.findings}
        new = [finding for finding in line.result.findings if finding.cause not in known]
        accepted = self.waivers.accepted_findings(line)
        new = [finding for finding in new if finding not in accepted] or new
        if not new:
            return line
        probe = Probe(self.engine, line.probe.check, line.pair[0], only={f.cause for f in new})
        return Line(line.case, probe, line.pair, replace(line.result, findings=tuple(new)))

    def needs_second_look(self, case: Case) -> bool:
        """Whether a judge failed both sides. A slip on the baseline would hide a real break."""
        pairs, checks = self.pairs[case.id], all_checks()
        if len(pairs) > 1 or not (
            isinstance(self.ledger.sides[0], LiveSide) and self.differs(case)
        ):
            return False
        old, new = (
            {
                (result.name, finding.cause)
                for result in side.checks
                for finding in result.findings
                if checks[result.name].judged and result.name not in self.rated
            }
            for side in pairs[0]
        )
        return not old.isdisjoint(new)

    async def _first_standing(self, failures: Sequence[Line]) -> Line | None:
        """The first failure that no waiver clears, or else the first that one does."""
        for line in failures:
            line.note = await self.waivers.clearing(line)
            if not line.note:
                gating = Kind.RATED if line.result.name in self.rated else Kind.SUSPECT
                line.kind = gating if gates(line.result, self.level) else Kind.FLAG
                return line
            line.kind, line.bet.standing = Kind.WAIVED, None
        return next(iter(failures), None)


async def screen(ledger: Ledger, cases: Sequence[Case], *, together: bool = False) -> Screening:
    engine = ledger.engine
    if engine.suite.whole:
        check_category_names(engine.suite)
    screening = Screening(ledger, cases)

    async def draw(case: Case) -> list[Line]:
        pairs = [await ledger.pair(case, n, together=together) for n in range(case.draws)]
        screening.pairs[case.id] = pairs
        read_ahead(pairs[0])
        if screening.needs_second_look(case):
            pairs.append(await ledger.pair(case, 1, together=together))
        return await screening.read_checks(case)

    async with reading_ahead(engine) as read_ahead:
        found = list(zip(cases, await engine.each("screening", cases, draw), strict=True))
    # Only now is all that leaked known, and paired checks read masked replies.
    paired = [(case, lines) for case, lines in found if engine.checker.paired_of(case)]
    screening.leeway = await unsteady_fields(ledger, [case for case, _ in paired])
    await engine.each("comparing replies", paired, lambda one: screening.read_paired(*one))
    ledger.lines = [line for _, lines in found for line in lines]
    votes = [await screening.vote(case, lines) for case, lines in found]
    screening.damage = broad_damage([vote for vote in votes if vote], screening.share)
    return screening
