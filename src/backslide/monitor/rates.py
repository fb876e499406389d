"""A week's regression rate, when checks saw every exchange and replay only a sample.

Failures of checks are counted. Drift is estimated: each exchange that was not replayed gets the
drift rate of the replayed ones most like it. Those are the ones that came in the same run (runs
differ in their sample and budget), with the same prompt version, category and outcome of checks.
Then the drift that the baseline shows against itself is taken off: see `trial`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from backslide.monitor.results import ENOUGH_EXCHANGES
from backslide.monitor.traffic import Group

ENOUGH_REGRESSIONS = 5


@dataclass(frozen=True, slots=True)
class Share:
    """A group, with the number of its exchanges that are estimated to drift."""

    group: Group
    drifting: float
    weight: float
    """How many exchanges each of its replays stands for."""

    @property
    def failures(self) -> int:
        return self.group.exchanges - self.group.marked if self.group.kind.failed else 0

    @property
    def regressions(self) -> float:
        return self.failures if self.group.kind.failed else self.drifting

    @property
    def seen(self) -> float:
        """The regressions that are no estimate."""
        return self.failures if self.group.kind.failed else min(self.group.drifted, self.drifting)


def shares_of(groups: Sequence[Group]) -> list[Share]:
    """One week's groups, weighted."""
    size, replayed = _by_stratum(groups, "exchanges"), _by_stratum(groups, "replayed")
    nearest = [next((s for s in _strata(group) if replayed[s]), None) for group in groups]

    def estimates(field: str) -> list[float]:
        found = _by_stratum(groups, field)
        return [
            getattr(group, field) + (group.exchanges - group.replayed) * found[s] / replayed[s]
            if s
            else 0
            for group, s in zip(groups, nearest, strict=True)
        ]

    drifting, controls = estimates("drifted"), max(0, sum(estimates("controls")))
    # Over the whole week, since to stop each small group at 0 would leave most of the bias in.
    real = 1 - controls / sum(drifting) if controls < sum(drifting) else 0
    return [
        Share(group, count * real, size[s] / replayed[s] if s else 0)
        for group, count, s in zip(groups, drifting, nearest, strict=True)
    ]


def _by_stratum(groups: Sequence[Group], field: str) -> Counter[Hashable]:
    totals: Counter[Hashable] = Counter()
    for group in groups:
        totals.update(dict.fromkeys(_strata(group), getattr(group, field)))
    return totals


def _strata(group: Group) -> list[Hashable]:
    """The sets that a group belongs to, narrowest first."""
    kind = group.kind
    alike = (bool(kind.failed), kind.prompt_version, group.intake, kind.category)
    return [alike[:width] for width in (4, 3, 2, 1)]


def effective_size(shares: Sequence[Share]) -> float:
    """How many exchanges, all of them replayed, would pin the rate down as well as these do."""
    total = sum(share.group.exchanges for share in shares)
    passing = [share for share in shares if not share.group.kind.failed]
    size = sum(share.group.exchanges for share in passing)
    replayed = sum(share.group.replayed for share in passing)
    if replayed in (0, size):
        return total
    # Kish: unequal weights make a sample worth less than its size.
    worth = sum(share.group.replayed * share.weight for share in passing) ** 2
    worth /= sum(share.group.replayed * share.weight**2 for share in passing)
    # Pulled off 0 and 1, where a few replays would seem to have no error at all.
    drift = (sum(share.drifting for share in passing) / size * worth + 1) / (worth + 2)
    rate = (sum(share.failures for share in shares) + size * drift) / total
    spread = rate * (1 - rate)
    sampling = (size / total) ** 2 * drift * (1 - drift) / worth * (1 - replayed / size)
    return spread / (spread / total + sampling)


def alerts(shares: Sequence[Share], threshold: float) -> bool:
    """Whether the rate reaches the threshold with enough data: as counted, or as estimated."""
    total = sum(share.group.exchanges for share in shares)
    seen = sum(share.seen for share in shares)
    estimate = sum(share.regressions for share in shares)
    return seen > 0 and (
        threshold == 0
        or _reaches(seen / total, total, threshold)
        or _reaches(estimate / total, effective_size(shares), threshold)
    )


def _reaches(rate: float, size: float, threshold: float) -> bool:
    enough = round(rate * size, 6) >= ENOUGH_REGRESSIONS or size >= ENOUGH_EXCHANGES
    return enough and round(rate, 9) >= round(threshold, 9)
