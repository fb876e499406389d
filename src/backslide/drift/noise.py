"""The one rule for drift's noise: a finding counts if new replies keep earning it, and old do not.

For a suspect, the gate's bet decides that, on the findings themselves. A flag cannot stop a build,
so it need only win three pairs in a row.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import product

from backslide.core.grades import Status
from backslide.drift.settings import DRIFT, focused
from backslide.engine.checker import with_findings
from backslide.engine.draws import Draw
from backslide.engine.engine import Engine
from backslide.engine.findings import gravest
from backslide.engine.ledger import Ledger, Line
from backslide.engine.outcome import Outcome
from backslide.engine.probe import Probe
from backslide.stats.bet import Standing

Subject = tuple[str, ...]

_OLD, _NEW = 0, 1
_RERUNS, _PAIRS, _SAMPLE = 2, 3, 8


def _probe_on(probe: Probe, subjects: Collection[Subject]) -> Probe:
    narrowed = probe.narrowed(lambda finding: finding.subject in subjects)
    narrowed.reference = focused(probe.reference, only=frozenset(subjects))
    return narrowed


async def probe_of_the_way_back(ledger: Ledger, line: Line) -> Probe | None:
    """The reverse probe: does a reply differ from the variant's first, as the baseline's did?"""
    if not line.probe.check.paired:
        return None
    today = replace(line.pair[_NEW], case=line.probe.reference.case)
    if line.result.name != DRIFT:
        return Probe(ledger.engine, line.probe.check, today)
    probe = Probe(ledger.engine, line.probe.check, focused(today, only=None))
    back, places = await probe.read(line.pair[_OLD]), {f.subject[:2] for f in line.result.findings}
    subjects = {f.subject for f in back.findings if f.subject[:2] in places} if back else set()
    return _probe_on(probe, subjects) if subjects else probe


async def similarity_of(engine: Engine, probe: Probe, outcome: Outcome) -> float | None:
    """A comparison's probes leave it out, so that it is measured only where it is used."""
    reference = focused(probe.reference, only=frozenset(), scored=True)
    result = await Probe(engine, probe.check, reference).read(outcome)
    return result.score if result else None


async def _earned(probe: Probe, subjects: set[Subject], outcome: Outcome) -> set[Subject] | None:
    """Which of these findings also hold for this reply. None if it could not be checked."""
    result = await _probe_on(probe, subjects).read(outcome)
    if result is None or result.status is Status.ERROR:
        return None
    return {finding.subject for finding in result.findings}


async def choose_findings(ledger: Ledger, line: Line) -> bool:
    """Aim a suspect's probe at the findings that the baseline earns least, lest others drown them.

    False if the baseline earns them all every time, so that a bet could show nothing.
    """
    level = ledger.engine.suite.settings.gate.level
    subjects = {finding.subject for finding in gravest(line.result.findings, level)}
    counts = Counter(dict.fromkeys(subjects, 0))
    reruns = _RERUNS if len(subjects) > 1 and ledger.is_live else 0
    for number in range(Draw.VARIETY, Draw.VARIETY + reruns):
        again = await ledger.half(_OLD, line.case, number)
        counts.update(await _earned(line.probe, subjects, again) or ())
        if again.transcript == line.pair[_OLD].transcript:
            break
    least = min(counts.values())
    noise = {subject for subject in subjects if counts[subject] > least}
    line.result = with_findings(
        line.result, [f for f in line.result.findings if f.subject not in noise]
    )
    line.probe = _probe_on(line.probe, subjects - noise)
    return least < _RERUNS


async def was_blind(ledger: Ledger, line: Line) -> bool:
    """Whether a suspect was dismissed only because one side's replies vary too much to compare."""
    if line.bet.standing is not Standing.NOISE:
        return False
    if not ledger.is_live:
        return line.bet.repeats == len(line.bet.moves)
    numbers = range(Draw.CONFIRM, Draw.CONFIRM + len(line.bet.moves))
    own = [await line.probe.fails(await ledger.half(_OLD, line.case, n)) for n in numbers]
    return own.count(True) > max(_RERUNS, len(own) / 2)


async def weigh_flags(ledger: Ledger, waiting: Sequence[Line]) -> None:
    """Drop flags' findings that do not repeat. A kind that always repeats is only sampled."""
    lasted, faded = Counter[str](), Counter[str]()

    async def weigh(line: Line) -> None:
        lasting = await _lasting(ledger, line)
        for cause, lasts in {(f.cause, f.subject in lasting) for f in line.result.findings}:
            (lasted if lasts else faded)[cause] += 1
        kept = [finding for finding in line.result.findings if finding.subject in lasting]
        line.result = with_findings(line.result, kept)

    while waiting:
        await ledger.engine.each("confirming", waiting[:_SAMPLE], weigh)
        proven = {cause for cause in lasted if lasted[cause] >= _SAMPLE and not faded[cause]}
        waiting = [s for s in waiting[_SAMPLE:] if {f.cause for f in s.result.findings} - proven]


async def _lasting(ledger: Ledger, line: Line) -> set[Subject]:
    """The findings that new replies repeat and old ones lack. An error ends the test early."""
    subjects = {finding.subject for finding in line.result.findings}
    for number, side in product(range(Draw.VARIETY, Draw.VARIETY + _PAIRS), (_OLD, _NEW)):
        found = await _earned(line.probe, subjects, await ledger.half(side, line.case, number))
        if found is None or not (subjects := found if side == _NEW else subjects - found):
            break
    return subjects
