"""What one comparison has gathered. The stages fill it, and it decides nothing."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from backslide.core.types import Case, CheckResult
from backslide.drift.habits import HabitProbe
from backslide.engine.ledger import Ledger, Line
from backslide.engine.outcome import Pair
from backslide.engine.side import Side, drawn_apart
from backslide.engine.waivers import Waivers
from backslide.results.comparison import Habit, Sent
from backslide.results.rates import RateChange
from backslide.stats.signs import Damage


class Screening(Ledger):
    """The ledger of a comparison: its cases, and what their pairs of draws showed."""

    def __init__(self, old: Side, new: Side, cases: Sequence[Case]) -> None:
        super().__init__(new.engine, old, new)
        self.cases = cases
        self.settings = self.engine.suite.settings
        self.level, self.waivers = self.settings.gate.level, Waivers(self.engine)
        self.screened: dict[str, list[Pair]] = {}
        """Each case's screening pairs, by its id."""
        self.paired: dict[tuple[str, int], dict[str, CheckResult]] = defaultdict(dict)
        """What each paired check made of those, by the case's id and the draw's number."""
        self.changed: set[str] = set()
        """The ids of the cases that the change reaches."""
        self.rated: list[str] = []
        """The checks that gate on their rate."""
        self.share = 1.0
        """The share of its levels that each sign test may spend."""
        self.damage = Damage()
        self.unrepeated = False
        """Whether some regression rests on the first draws alone, and no rerun repeated it."""
        self.leeway: dict[str, float] = {}
        """How far drift lets each JSON field move that varies by itself."""
        self.blind: dict[str, set[str]] = {}
        """The cases that are unchecked for meaning, each with the paths that drift skips."""
        self.drift: dict[Line, CheckResult] = {}
        """The drift between each line's two replies, where it was measured."""
        self.habits: list[Habit] = []
        self.habit_probes: dict[str, list[HabitProbe]] = defaultdict(list)
        """The probes of each case's habits, by the case's id."""
        self.sent: tuple[Sent, ...] = ()
        self.rates: list[RateChange] = []
        self.rises: dict[str, tuple[float, list[Line]]] = {}
        """The measures that are over their limit: by how much each rose, and lines that show it."""
        self.notes: list[str] = []

    def first(self, case: Case) -> Pair:
        return self.screened[case.id][0]

    def keys(self, case: Case) -> tuple[str, ...]:
        """Cases that have one of these in common share a side's draws."""
        return tuple(side.key(case) for side in self.sides)

    @property
    def drawn_apart(self) -> bool:
        return any(drawn_apart(self.engine, self.first(case)) for case in self.cases)


def sample_order(case: Case) -> int:
    """An order that has nothing to do with the cases' files, so its start is a fair sample."""
    return zlib.crc32(case.id.encode(errors="replace"))


def shuffled(lines: Iterable[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: sample_order(line.case))
