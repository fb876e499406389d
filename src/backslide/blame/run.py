"""`blame`: a comparison, the edits that cause its regressions, and a patch that reverts them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from backslide.blame.edits.changes import Changes
from backslide.blame.edits.edit import Edit
from backslide.blame.edits.patch import text_of_patch, write_patch
from backslide.blame.oracle import Regression
from backslide.blame.search import Explanation
from backslide.blame.secrets import MaskedWholes
from backslide.blame.sweep import Explained, attribute
from backslide.blame.trials import Edits, NoEvidence
from backslide.comparing.compare import compare, comparison_of, weigh
from backslide.comparing.screening import Screening
from backslide.core.errors import UsageError
from backslide.core.grades import Verdict
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line
from backslide.engine.side import LiveSide
from backslide.results.blame import Blamed, Repair, places
from backslide.results.comparison import Blame, BlamedEdit, Comparison
from backslide.suite.baseline import Sides
from backslide.suite.load import GATING_MODES
from backslide.suite.versions import load


async def blame(
    engine: Engine,
    sides: Sides,
    changes: Changes,
    patch: Path | None = None,
) -> Blamed:
    """`sides` are as for `compare`. A patch is checked on every case of `changes`."""
    screening = await weigh(engine, sides)
    comparison = comparison_of(screening, sides)
    before = engine.caller.calls.made
    code = frozenset(
        i for i, edit in enumerate(changes.edits) if edit.is_code and changes.runs_code
    )
    clusters = [
        [Regression(engine, line, changes.version, len(changes.edits), code) for line in lines]
        for lines in regressions_by_cause(screening, comparison)
        if not comparison.retired  # No mix of the edits can be put to a model that is gone.
    ]
    if clusters and engine.progress:
        engine.progress("searching", 0, 1)
    groups = await attribute(clusters, partial(engine.each, "blaming"), every_case=bool(patch))
    spent = engine.caller.calls.made - before
    guilty = {changes.edits[i] for g in groups for cause in g.explanation.causes for i in cause}
    errors = (g.explanation.stopped for g in groups)
    problems = [f"blame stopped early: {e}" for e in errors if isinstance(e, NoEvidence)]
    result = Blamed(
        **vars(comparison),
        total_edits=len(changes.edits),
        blame_calls=spent,
        repair=await repair(engine, changes, guilty, patch) if patch else None,
    )
    wholes = MaskedWholes(changes.texts, engine.redactor())
    return replace(
        result,
        command="blame",
        patch_text=text_of_patch(patch) if patch and result.repair and result.repair.patch else "",
        verdict=Verdict.INCOMPLETE if problems and result.passed else result.verdict,
        problems=(*result.problems, *dict.fromkeys(problems)),
        blame=tuple(
            map(
                wholes.blame,
                (*_verified(changes, groups, screening), *_unexplained(changes, groups)),
            )
        ),
    )


def regressions_by_cause(screening: Screening, comparison: Comparison) -> list[list[Line]]:
    """The regressions by check and cause, in the comparison's order, and then any rise in cost."""
    place = {
        (case, check): index
        for index, cluster in reversed(list(enumerate(comparison.clusters)))
        for case in cluster.cases
        for check in cluster.checks
    }
    clusters: dict[tuple[int, str], list[Line]] = defaultdict(list)
    for line in screening.ledger.lines:
        if line.regressed:
            check = line.result.name
            clusters[place[line.case.id, check], check].append(line)
    in_order = sorted(clusters, key=lambda key: key[0])
    return [*(_most_telling_first(clusters[key]) for key in in_order), *screening.risen]


def _most_telling_first(lines: Sequence[Line]) -> list[Line]:
    """The case that repeated most reliably, then the rest, as unlike one another as can be."""
    best = max(lines, key=lambda line: line.bet.repeats / (len(line.bet.moves) + 1))
    kinds: dict[tuple[str, str, str], list[Line]] = defaultdict(list)
    for line in lines:
        if line is not best:
            kinds[line.case.file, line.case.category, line.result.reason].append(line)
    # Striding by the golden ratio spreads any number of first picks evenly over a file.
    spread = (
        [kind[i] for i in sorted(range(len(kind)), key=lambda i: i * 0.618034 % 1)]
        for kind in kinds.values()
    )
    return [best, *(line for turn in zip_longest(*spread) for line in turn if line)]


def _verified(
    changes: Changes, groups: Sequence[Explained], screening: Screening
) -> Iterable[Blame]:
    by_cause: dict[Edits, list[Explained]] = defaultdict(list)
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
        edits = _edits(changes, cause)
        moves = _names_another_model(edits, screening, own[0].tested[0].case)
        yield Blame(cases, True, edits, _checks(own), note=" ".join(notes), of_the_model=moves)


def _names_another_model(edits: Sequence[BlamedEdit], screening: Screening, case: Case) -> bool:
    """Whether an edit names a model that only the new side asks, itself or in a step."""
    asked = []
    for side, outcome in zip(screening.ledger.sides, screening.pairs[case.id][0], strict=True):
        assert isinstance(side, LiveSide)
        steps = outcome.reply.steps if outcome.reply else ()
        asked.append({step.model for step in steps} or {side.model(case).name})
    names = [name.rpartition(":")[2] for name in asked[1] - asked[0]]
    return any(name in edit.after for name in names for edit in edits)


def _unexplained(changes: Changes, groups: Sequence[Explained]) -> Iterable[Blame]:
    alike: dict[tuple[str, Edits], list[Explained]] = defaultdict(list)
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


def _cases(changes: Changes, groups: Sequence[Explained]) -> tuple[str, ...]:
    ids = {oracle.case.id for group in groups for oracle in (*group.tested, *group.untested)}
    return tuple(case.id for case in changes.sides.cases if case.id in ids)


def _checks(groups: Sequence[Explained]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(group.tested[0].check for group in groups))


def _edits(changes: Changes, indexes: Iterable[int]) -> tuple[BlamedEdit, ...]:
    edits = (changes.edits[index] for index in sorted(indexes))
    return tuple(BlamedEdit(edit.file, edit.line, edit.before, edit.after) for edit in edits)


def _places(changes: Changes, indexes: Iterable[int]) -> str:
    return places(_edits(changes, indexes))


async def repair(engine: Engine, changes: Changes, guilty: Set[Edit], path: Path) -> Repair:
    if not guilty:
        return Repair(None, note="no edit was found guilty")
    if flag := next((edit.file for edit in guilty if edit.file.startswith("--")), None):
        return Repair(None, note=f"the guilty edit is in {flag}, which is a flag and no file")
    tree = changes.tree(set(changes.edits) - guilty)
    try:
        version = load(changes.suite, tree)
        LiveSide(engine, version).prepare(changes.sides.cases)
        # A deleted prompt comes back only if the repaired version reads it.
        unread = changes.restored - tree.asked
        files = {name: content for name, content in tree.edits.items() if name not in unread}
        command = write_patch(tree.today.edited(files), path)
    except UsageError as error:
        return Repair(None, note=str(error))
    after = await compare(engine, replace(changes.sides, variant=version))
    left = tuple(dict.fromkeys(entry.case for entry in after.regressions))
    well = after.verdict is Verdict.PASS and not left
    notes = [*after.breaches, *after.problems]
    if not engine.suite.modes >= GATING_MODES:
        notes.append("only the modes of --mode were checked")
    return Repair(str(path), well, after.total_tests, left, "; ".join(notes), command)
