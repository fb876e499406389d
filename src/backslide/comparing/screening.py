"""What one comparison has gathered. The stages fill it, and it decides nothing."""

from __future__ import annotations

import math
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from backslide.checks.registry import Check
from backslide.core.types import Case, CheckResult
from backslide.drift.habit_probe import HabitProbe
from backslide.drift.settings import DRIFT, focused
from backslide.engine.ledger import Ledger, Line
from backslide.engine.outcome import Outcome, Pair
from backslide.engine.probe import Probe
from backslide.engine.side import drawn_apart
from backslide.engine.waivers import Waivers
from backslide.results.comparison import Habit, Sent
from backslide.results.rates import RateChange
from backslide.stats.signs import Damage, Vote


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
        self.changed: set[str] = set()
        """The ids of the cases that the change reaches."""
        self.rated: list[str] = []
        """The checks that gate on their rate."""
        self.share = 1.0
        """The share of its levels that each sign test may spend."""
        self.votes: dict[str, Vote] = {}
        """How each changed case moved, over all its gating checks."""
        self.damage = Damage()
        self.unrepeated = False
        """Whether some regression rests on the first draws alone, and no rerun repeated it."""
        self.leeway: dict[str, float] = {}
        """How far drift lets each JSON field move that varies by itself."""
        self.blind: dict[str, set[str]] = {}
        """The cases that are unchecked for meaning, each with the paths that drift skips."""
        self.habits: list[Habit] = []
        self.habit_probes: dict[str, list[HabitProbe]] = defaultdict(list)
        """The probes of each case's habits, by the case's id."""
        self.sent: tuple[Sent, ...] = ()
        self.rates: list[RateChange] = []
        self.over_limit: dict[str, tuple[float, str]] = {}
        """The measures that rose by more than the gate allows: by how much, and in words."""
        self.risen: list[list[Line]] = []
        """For each measure that is over its limit, the cases on which blame can search."""
        self.notes: list[str] = []

    def probe(self, check: Check, reference: Outcome) -> Probe:
        """A paired check's probe. Drift's leaves out what was seen to vary by itself."""
        if check.name == DRIFT:
            labels = {path for path, far in self.leeway.items() if far == math.inf}
            blind = frozenset(labels | self.blind.get(reference.case.id, set()))
            reference = focused(reference, blind=blind, leeway=tuple(self.leeway.items()))
        return Probe(self.engine, check, reference)

    @property
    def drawn_apart(self) -> bool:
        return any(drawn_apart(self.engine, pairs[0]) for pairs in self.pairs.values())


def sample_order(case: Case) -> int:
    """An order that has nothing to do with the cases' files, so its start is a fair sample."""
    return zlib.crc32(case.id.encode(errors="replace"))


def shuffled(lines: Iterable[Line]) -> list[Line]:
    return sorted(lines, key=lambda line: sample_order(line.case))
