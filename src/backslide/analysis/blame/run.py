"""`blame`: a comparison, the edits that cause its regressions, and a patch that reverts them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from backslide.analysis.blame.oracle import Regression
from backslide.analysis.blame.repair import Repair, repair
from backslide.analysis.blame.search import Explanation
from backslide.analysis.blame.sweep import Group, attribute
from backslide.analysis.blame.trials import Edits, NoEvidence, Oracle
from backslide.analysis.compare import compare
from backslide.analysis.comparison import Blame, BlamedEdit, Comparison, Entry
from backslide.analysis.edits.changes import Changes
from backslide.core.grades import Verdict
from backslide.engine.engine import Engine
from backslide.suite.baseline import Sides


@dataclass(frozen=True, kw_only=True)
class Blamed(Comparison):
    """The result of `blame` and `compare --blame`."""

    total_edits: int = 0
    blame_calls: int = 0
    """The calls that the search and its verification took, beyond the comparison's."""
    repair: Repair | None = None


async def blame(
    engine: Engine,
    sides: Sides,
    changes: Changes,
    patch: Path | None = None,
    *,
    whole: bool = False,
) -> Blamed:
    """`sides` and `whole` are as for `compare`. A patch is checked on every case of `changes`."""
    comparison = await compare(engine, sides, whole=whole)
    before = engine.caller.calls.made
    clusters = _clusters(engine, changes, comparison)
    if clusters and engine.progress:
        engine.progress("searching", 0, 1)
    groups = await attribute(clusters, partial(engine.each, "blaming"), every_case=bool(patch))
    spent = engine.caller.calls.made - before
    guilty = {changes.edits[i] for g in groups for cause in g.explanation.causes for i in cause}
    errors = (g.explanation.stopped for g in groups)
    problems = [f"blame stopped early: {e}" for e in errors if isinstance(e, NoEvidence)]
    result = Blamed(
        **{field.name: getattr(comparison, field.name) for field in fields(comparison)},
        total_edits=len(changes.edits),
        blame_calls=spent,
        repair=await repair(engine, changes, guilty, patch) if patch else None,
    )
    result = replace(
        result,
        command="blame",
        verdict=Verdict.INCOMPLETE if problems and result.passed else result.verdict,
        calls=engine.caller.calls,
        problems=(*result.problems, *dict.fromkeys(problems)),
        blame=(*_verified(changes, groups), *_unexplained(changes, groups)),
    )
    return engine.redactor().everything(result)


def _clusters(engine: Engine, changes: Changes, comparison: Comparison) -> list[list[Oracle]]:
    """The regressions by check and cause, in the comparison's order."""
    mask = engine.redactor().text
    cases = {mask(case.id): case for case in changes.sides.cases}
    place = {
        (case, check): index
        for index, cluster in reversed(list(enumerate(comparison.clusters)))
        for case in cluster.cases
        for check in cluster.checks
    }
    clusters: dict[tuple[int, str], list[Entry]] = defaultdict(list)
    for entry in comparison.regressions:
        clusters[place.get((entry.case, entry.check), len(place)), entry.check].append(entry)
    return [
        [Regression(engine, changes, cases[e.case], e) for e in _most_telling_first(clusters[key])]
        for key in sorted(clusters, key=lambda key: key[0])
    ]


def _most_telling_first(entries: Sequence[Entry]) -> list[Entry]:
    """The case that repeated most reliably, then the rest, as unlike one another as can be."""

    def reliability(entry: Entry) -> float:
        seen = entry.evidence
        return seen.repeats / (seen.pairs + 1) if seen else 0

    best = max(entries, key=reliability)
    kinds: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry is not best:
            kinds[entry.file, entry.category, entry.reason].append(entry)
    # Striding by the golden ratio spreads any number of first picks evenly over a file.
    spread = (
        [kind[i] for i in sorted(range(len(kind)), key=lambda i: i * 0.618034 % 1)]
        for kind in kinds.values()
    )
    return [best, *(entry for turn in zip_longest(*spread) for entry in turn if entry)]


def _verified(changes: Changes, groups: Sequence[Group]) -> Iterable[Blame]:
    by_cause: dict[Edits, list[Group]] = defaultdict(list)
    for group in groups:
        for cause in group.explanation.causes:
            by_cause[cause].append(group)
    for cause, own in by_cause.items():
        notes = []
        if shared := [g for g in own if len(g.explanation.causes) > 1]:
            others = {i for g in shared for other in g.explanation.causes for i in other} - cause
            notes.append(
                f"Reverting this alone is not enough: {_places(changes, others)} also breaks "
                f"{_cases(changes, shared)[0]}."
            )
        cases = _cases(changes, own)
        tested = {oracle.case.id for group in own for oracle in group.tested}
        if len(tested) < len(cases):
            notes.append(
                f"Tried on {len(tested)} of these {len(cases)} cases; the rest fail in the same "
                "way. --patch tries them all."
            )
        yield Blame(cases, True, _edits(changes, cause), _checks(own), note=" ".join(notes))


def _unexplained(changes: Changes, groups: Sequence[Group]) -> Iterable[Blame]:
    alike: dict[tuple[str, Edits], list[Group]] = defaultdict(list)
    for group in groups:
        if not (found := group.explanation).causes:
            alike[_why_not(changes, found), found.not_needed].append(group)
    for (note, not_needed), own in alike.items():
        yield Blame(
            _cases(changes, own), False, (), _checks(own), _edits(changes, not_needed), note
        )


def _why_not(changes: Changes, found: Explanation) -> str:
    left = set(range(len(changes.edits))) - found.not_needed
    note = f"Cannot tell: {found.stopped}."
    if found.not_needed and left:
        note += f" That leaves {len(left)} of the edits, at {_places(changes, left)}."
    if found.harmless:
        note += (
            f" The case is still well with {len(found.harmless)} of them, at "
            f"{_places(changes, found.harmless)}."
        )
    return note


def _cases(changes: Changes, groups: Sequence[Group]) -> tuple[str, ...]:
    ids = {oracle.case.id for group in groups for oracle in (*group.tested, *group.untested)}
    return tuple(case.id for case in changes.sides.cases if case.id in ids)


def _checks(groups: Sequence[Group]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(group.tested[0].check for group in groups))


def _edits(changes: Changes, indexes: Iterable[int]) -> tuple[BlamedEdit, ...]:
    edits = (changes.edits[index] for index in sorted(indexes))
    return tuple(BlamedEdit(edit.file, edit.line, edit.before, edit.after) for edit in edits)


def _places(changes: Changes, indexes: Iterable[int]) -> str:
    return places(_edits(changes, indexes))


def places(edits: Iterable[BlamedEdit]) -> str:
    """Where edits are, in short: `support.txt:3,7 and backslide.yaml:4`."""
    lines: dict[str, dict[str, None]] = defaultdict(dict)
    for edit in edits:
        lines[edit.file].update({str(edit.line): None} if edit.line else {})
    return " and ".join(f"{file}:{','.join(at)}" if at else file for file, at in lines.items())
