"""Records a command's draws, a line for each check that failed, and the gaps. Nothing is masked."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

from backslide.checks.tools import idle_bans
from backslide.core.errors import unknown
from backslide.core.grades import Status
from backslide.core.steps import calls_in
from backslide.core.types import Case, CheckResult, Tool
from backslide.engine.engine import Engine
from backslide.engine.outcome import Draw, Outcome, Pair
from backslide.engine.probe import Probe
from backslide.engine.side import Side, draw_pair
from backslide.stats.bet import Bet, Move

_PROBLEMS_SHOWN = 5
_UNREACHED = "If the name is right, and these cases do not reach that tool, list it under `tools`."
NOTHING_CHECKED = "nothing was checked: no check applied to any reply"


class LineKind(Enum):
    """What the screen made of a check that did not simply pass on both sides."""

    SUSPECT = "suspect"
    RATED = "rated"
    """It broke, under a check that gates on its rate. It regressed only if the rate fell."""
    FLAG = "flag"
    WAIVED = "waived"
    FIX = "fix"
    ALREADY_FAILING = "already failing"
    EXPIRED = "expired"
    """It fails on both sides, and the exception that accepted it has expired."""


@dataclass(slots=True, eq=False)
class Line:
    """One probe of one case. `result` is of the variant in `pair`; for a fix, of the baseline."""

    case: Case
    probe: Probe
    pair: Pair
    result: CheckResult
    kind: LineKind = LineKind.SUSPECT
    note: str = ""
    bet: Bet = field(init=False)
    behind: Sequence[Line] = ()
    """Other suspects of this case. If one of them regressed, this line is part of that bug."""

    def __post_init__(self) -> None:
        self.bet = Bet(self.case.draws)

    def reopen(self) -> None:
        """Make it a suspect again, with a new bet."""
        self.kind, self.bet, self.note = LineKind.SUSPECT, Bet(self.case.draws), ""

    @property
    def undecided(self) -> bool:
        return self.kind is LineKind.SUSPECT and self.bet.standing is None

    @property
    def regressed(self) -> bool:
        return self.bet.standing is not None and self.bet.standing.regressed

    @property
    def explained(self) -> bool:
        return any(other.regressed for other in self.behind)


class Ledger:
    """Every outcome of some sides, the baseline first, and the lines that were read from them."""

    def __init__(self, engine: Engine, *sides: Side, gaps: Gaps | None = None) -> None:
        self.engine, self.sides = engine, sides
        self.gaps = gaps or Gaps(engine.suite.unread)
        self.outcomes: dict[str, list[Outcome]] = defaultdict(list)
        """By the case's id."""
        self.lines: list[Line] = []
        self.has_steps = False
        """Whether the tap saw the side under test call a model."""
        self._pairs: dict[tuple[str, bool | None, int], Pair] = {}

    @property
    def suspects(self) -> list[Line]:
        return [line for line in self.lines if line.kind is LineKind.SUSPECT]

    @property
    def is_live(self) -> bool:
        """Whether every side can be drawn again."""
        return all(side.is_live for side in self.sides)

    def see(self, outcome: Outcome, *, is_baseline: bool = False) -> Outcome:
        self.gaps.see(outcome)
        if not is_baseline:
            self.has_steps |= bool(outcome.reply and outcome.reply.steps)
            self.gaps.see_tools(outcome, is_whole=self.engine.suite.whole)
        self.outcomes[outcome.case.id].append(outcome)
        return outcome

    async def draw(self, case: Case, n: int = 0) -> Outcome:
        """Draw `n` of the side under test."""
        return self.see(await self.sides[-1].draw(case, n))

    async def pair(self, case: Case, n: int = 0, *, together: bool = False) -> Pair:
        if (key := (case.id, case.nudge, n)) not in self._pairs:
            baseline, variant = self.sides
            old, new = await draw_pair(baseline, variant, case, n, together=together)
            self._pairs[key] = self.see(old, is_baseline=True), self.see(new)
        return self._pairs[key]

    async def half(self, side: int, case: Case, n: int) -> Outcome:
        """One side's outcome in pair `n`, without paying for the other side's."""
        pair = self._pairs.get((case.id, case.nudge, n))
        return pair[side] if pair else await self.sides[side].draw(case, n)

    async def read(self, probe: Probe, outcome: Outcome) -> CheckResult | None:
        """A probe's result, or None where it has none. What it could not decide is a gap."""
        result = await probe.read(outcome)
        if result and probe.check.paired:
            self.gaps.see(Outcome(outcome.case, outcome.reply, (result,)))
        return None if result is None or result.status is Status.ERROR else result

    async def move(self, probe: Probe, pair: Pair) -> Move | None:
        """How a new pair went. None is a pair that could not be decided."""
        if probe.check.head_to_head:
            result = await self.read(Probe(self.engine, probe.check, pair[0]), pair[1])
            score = (result.score or 0) if result else None
            return None if score is None else Move.between(score > 0, score < 0)
        for outcome in pair:
            await self.read(probe, outcome)
        old, new = await probe.fails(pair[0]), await probe.fails(pair[1])
        return None if old is None or new is None else Move.between(old, new)

    async def rerun(self, line: Line) -> Move | None:
        """How a line's next new pair goes. The lines of one case share their pairs."""
        pair = await self.pair(line.case, Draw.CONFIRM + len(line.bet.moves), together=True)
        return await self.move(line.probe, pair)

    async def bet(self, line: Line, needed: float) -> None:
        """Settle a suspect on new pairs."""
        while line.bet.standing is None:
            line.bet.add(await self.rerun(line), needed)


class Gaps:
    """Gathers the reasons why a run is incomplete. `unread` are the suite's own."""

    def __init__(self, unread: Sequence[str] = ()) -> None:
        self._unread = unread
        self._cases: dict[str, set[str]] = {}
        self._decided = False
        self._applied: set[str] = set()
        self._skipped: dict[str, str] = {}
        self._with_calls: dict[str, Case] = {}
        self._offered: dict[str, Tool] = {}
        self._stubbed: set[str] = set()

    def see(self, outcome: Outcome) -> None:
        if outcome.error:
            self.add(outcome.case.id, f"no reply: {outcome.error}")
        for result in outcome.checks:
            if result.status is Status.SKIP:
                if result.name in outcome.case.asked:
                    self._skipped.setdefault(result.name, result.detail)
                continue
            self._applied.add(result.name)
            if result.status is Status.ERROR and result.mode.gates:
                self.add(outcome.case.id, f"{result.name} could not decide: {result.detail}")
            elif not self._decided:
                self._decided = result.mode.gates

    def see_tools(self, outcome: Outcome, *, is_whole: bool) -> None:
        """Note the tools of an application's steps or of a log, and the names that must be theirs.

        A part of a suite may not reach every agent, so its names count only where a real tool ran.
        """
        case, reply = outcome.case, outcome.reply
        if reply and (reply.steps or (case.recorded and case.tools)):
            tools = (*(case.tools or ()), *(tool for step in reply.steps for tool in step.tools))
            self._offered = {c.name: Tool(c.name) for c in reply.tool_calls} | self._offered
            self._offered |= {tool.name: tool for tool in tools}
            if is_whole or any(is_real for _, is_real in calls_in(reply.steps)):
                self._stubbed.update(case.tool_results or () if reply.steps else ())
                if case.has_check("calls"):
                    self._with_calls[case.id] = case

    def add(self, case: str, reason: str) -> None:
        self._cases.setdefault(reason, set()).add(case)

    def checked(self) -> None:
        """Note that something other than a reply's own checks was decided."""
        self._decided = True

    @property
    def cases(self) -> set[str]:
        """The ids of the cases that lack a reply or a decision."""
        return set().union(*self._cases.values())

    @property
    def notes(self) -> list[str]:
        """Name each check that was asked for and never applied. Others of its mode may hide it."""
        idle = (name for name in self._skipped if name not in self._applied)
        return [f"`{name}` was skipped on every case: {self._skipped[name]}." for name in idle]

    @property
    def problems(self) -> tuple[str, ...]:
        counts = Counter({reason: len(cases) for reason, cases in self._cases.items()})
        lines = [
            f"{count} cases: {reason}" if count > 1 else f"{min(self._cases[reason])}: {reason}"
            for reason, count in counts.most_common()
        ]
        lines += self._unread
        idle = idle_bans(self._with_calls.values(), self._offered.values())
        lines += dict.fromkeys(f"{problem} {_UNREACHED}" for _, problem in idle)
        for name in sorted(self._stubbed - self._offered.keys()):
            lines.append(f"tool_results: {unknown('tool', name, self._offered)} {_UNREACHED}")
        if len(lines) > _PROBLEMS_SHOWN:
            lines[_PROBLEMS_SHOWN:] = [f"and {len(lines) - _PROBLEMS_SHOWN} other errors"]
        return tuple(lines) or (() if self._decided else (NOTHING_CHECKED,))
