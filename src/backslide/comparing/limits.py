"""Regression rates by category, and the suite's own limits on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from backslide.core.errors import UsageError, unknown
from backslide.core.grades import Severity
from backslide.core.types import Case
from backslide.results.comparison import CategoryRate, Entry
from backslide.stats.intervals import wilson
from backslide.suite.load import Suite
from backslide.suite.sections.gate import ANY_CATEGORY, GateSettings
from backslide.text.words import percent, set_percent

_ROUNDING = 1e-9


def check_category_names(suite: Suite) -> None:
    """A limit on a misspelt category would guard nothing."""
    known, gate = {case.category for case in suite.cases}, suite.settings.gate
    for key, named in (("limits", gate.limits), ("weights", gate.weights)):
        for name in sorted(named.keys() - known - {ANY_CATEGORY}):
            where = suite.where("gate", key, name)
            raise UsageError(f"{where}: gate.{key}: {unknown('category', name, known)}")


def category_rates(
    cases: Sequence[Case],
    changed: set[str],
    regressions: Sequence[Entry],
    flags: Sequence[Entry],
    gate: GateSettings,
) -> tuple[CategoryRate, ...]:
    """Worst first. Where the change reaches only some of a category, the share is of those."""
    regressed = {entry.case for entry in regressions}
    flagged = {entry.case for entry in flags if entry.severity is not Severity.LOW} - regressed
    members: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        members[case.category].add(case.id)
    rates = []
    for name, ids in members.items():
        total, worse = len(ids & changed or ids), len(ids & regressed)
        share = (worse / total, *wilson(worse, total))
        rates.append(CategoryRate(name, total, worse, *share, gate.limit(name), len(ids & flagged)))
    return tuple(sorted(rates, key=lambda rate: (-rate.rate, rate.category)))


def breaches(
    rates: Sequence[CategoryRate], flags: Sequence[Entry], gate: GateSettings
) -> Iterator[str]:
    """The limits that were exceeded, in words. Flags count too, unless limits are tolerances."""
    what = "regressed" if gate.tolerate else "regressed or flagged"
    counts = {r.category: r.regressions + (0 if gate.tolerate else r.flagged) for r in rates}
    for rate in rates:
        count = counts[rate.category]
        if rate.limit is not None and count / rate.total > rate.limit + _ROUNDING:
            share = f"{count} of {rate.total} {what} ({percent(count / rate.total)})"
            yield f"{rate.category}: {share}, over its limit of {set_percent(rate.limit)}"
    if gate.weighted_limit is not None and (whole := sum(gate.weight(r.category) for r in rates)):
        average = sum(gate.weight(r.category) * counts[r.category] / r.total for r in rates) / whole
        if average > gate.weighted_limit + _ROUNDING:
            limit = set_percent(gate.weighted_limit)
            yield f"a weighted {percent(average)} {what}, over the limit of {limit}"
    if gate.any_flag and flags:
        yield f"{len({entry.case for entry in flags})} flagged, and the suite gates on any flag"
