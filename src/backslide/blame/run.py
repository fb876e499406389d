"""`blame`: a comparison, the edits that cause its regressions, and a patch that reverts them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import starmap, zip_longest
from pathlib import Path

from backslide.blame.edits.changes import Changes
from backslide.blame.edits.edit import Edit
from backslide.blame.edits.patch import remove_old_patch, text_of_patch, write_patch
from backslide.blame.search import Explanation
from backslide.blame.sweep import Explained, Regression, attribute
from backslide.blame.trials import Edits, NoEvidence
from backslide.comparing.compare import compare, comparison_of, weigh
from backslide.comparing.screening import Screening
from backslide.core.errors import UsageError
from backslide.core.grades import Verdict
from backslide.core.types import Case
from backslide.engine.engine import Engine
from backslide.engine.ledger import Line
from backslide.engine.side import LiveSide
from backslide.results.blame import Blamed, Repair
from backslide.results.comparison import Blame, BlamedEdit, Comparison, places
from backslide.suite.baseline import Sides
from backslide.suite.load import GATING_MODES
from backslide.suite.versions import load


async def blame(
    engine: Engine, sides: Sides, changes: Changes, patch: Path | None = None
) -> Blamed:
    """`sides` are as for `compare`. A patch is checked on every case of `changes`."""
    if patch:
        remove_old_patch(patch)
    screening = await weigh(engine, sides)
    result, before = comparison_of(screening, sides), engine.caller.calls.made
    edits = changes.edits
    code = frozenset(at for at, edit in enumerate(edits) if edit.is_code and changes.runs_code)
    clusters = [
        [Regression(engine, line, changes.version, len(edits), code) for line in lines]
        for lines in regressions_by_cause(screening, result)
        if not result.retired  # No mix of the edits can be put to a model that is gone.
    ]
    if clusters and engine.progress:
        engine.progress("searching", 0, 1)
    groups = await attribute(clusters, partial(engine.each, "blaming"), every_case=bool(patch))
    spent = engine.caller.calls.made - before
    guilty = {edits[at] for group in groups for cause in group.explanation.causes for at in cause}
    repair = await _repair(engine, changes, guilty, patch) if patch else None
    errors = (group.explanation.stopped for group in groups)
    problems = [f"blame stopped early: {e}" for e in errors if isinstance(e, NoEvidence)]
    result = replace(
        result,
        command="blame",
        patch_text=text_of_patch(patch) if patch and repair and repair.patch else "",
        verdict=Verdict.INCOMPLETE if problems and result.passed else result.verdict,
        problems=(*result.problems, *dict.fromkeys(problems)),
        blame=tuple(_Findings(screening, changes).of(groups)),
    )
    return Blamed(**vars(result), total_edits=len(edits), blame_calls=spent, repair=repair)


def regressions_by_cause(screening: Screening, comparison: Comparison) -> list[list[Line]]:
    """The regressions by check and cause, in the comparison's order, and then any rise in cost."""
    place = {
        (case, check): index
        for index, cluster in reversed(list(enumerate(comparison.clusters)))
        for case in cluster.cases
        for check in cluster.checks
    }
    clusters: dict[tuple[int, str], list[Line]] = defaultdict(list)
    for line in screening.lines:
        if line.regressed:
            check = line.result.name
            clusters[place[line.case.id, check], check].append(line)
    risen = (lines for _, lines in screening.rises.values())
    in_order = sorted(clusters, key=lambda key: key[0])
    return [*(_most_telling_first(clusters[key]) for key in in_order), *risen]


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


class _Findings:
    """Puts the search's answers as the result has them."""

    def __init__(self, screening: Screening, changes: Changes) -> None:
        self._screening, self._changes = screening, changes
        mask = screening.engine.redactor().text
        self._with_secrets = {t: masked for t in changes.texts if (masked := mask(t)) != t}

    def of(self, groups: Sequence[Explained]) -> Iterator[Blame]:
        """One for each cause, and then one for each reason why none was found."""
        by_cause: dict[Edits, list[Explained]] = defaultdict(list)
        unexplained: dict[tuple[str, Edits], list[Explained]] = defaultdict(list)
        for group in groups:
            for cause in (found := group.explanation).causes:
                by_cause[cause].append(group)
            if not found.causes:
                unexplained[self._why_not(found), found.not_needed].append(group)
        yield from starmap(self._verified, by_cause.items())
        for (note, ruled_out), own in unexplained.items():
            yield Blame(self._cases(own), False, (), _checks(own), self._edits(ruled_out), note)

    def _verified(self, cause: Edits, groups: Sequence[Explained]) -> Blame:
        notes, cases, edits = [], self._cases(groups), self._edits(cause)
        if shared := [group for group in groups if len(group.explanation.causes) > 1]:
            others = {at for g in shared for other in g.explanation.causes for at in other} - cause
            notes.append(
                f"Reverting this alone is not enough: {places(self._edits(others))} also breaks "
                f"{self._cases(shared)[0]}."
            )
        if len(tested := {one.case.id for group in groups for one in group.tested}) < len(cases):
            notes.append(
                f"Tried on {len(tested)} of these {len(cases)} cases; the rest fail in the same "
                "way. --patch tries them all."
            )
        old, new = (self._models(side, groups[0].tested[0].case) for side in (0, 1))
        moves = any(name.rpartition(":")[2] in edit.after for name in new - old for edit in edits)
        return Blame(cases, True, edits, _checks(groups), note=" ".join(notes), of_the_model=moves)

    def _models(self, number: int, case: Case) -> set[str]:
        """The models that one side asks, itself or in its steps."""
        side, reply = self._screening.sides[number], self._screening.first(case)[number].reply
        assert isinstance(side, LiveSide)
        return {step.model for step in (reply.steps if reply else ())} or {side.model(case).name}

    def _why_not(self, found: Explanation) -> str:
        left = self._edits(set(range(len(self._changes.edits))) - found.not_needed)
        note = f"Cannot tell: {found.stopped}."
        if found.not_needed and left:
            note += f" That leaves {len(left)} of the edits, at {places(left)}."
        if harmless := self._edits(found.harmless):
            note += f" The case still passes with {len(harmless)} of them, at {places(harmless)}."
        return note

    def _cases(self, groups: Sequence[Explained]) -> tuple[str, ...]:
        ids = {oracle.case.id for group in groups for oracle in (*group.tested, *group.untested)}
        return tuple(case.id for case in self._changes.sides.cases if case.id in ids)

    def _edits(self, indexes: Iterable[int]) -> tuple[BlamedEdit, ...]:
        edits, mask = (self._changes.edits[at] for at in sorted(indexes)), self._masked
        return tuple(BlamedEdit(e.file, e.line, mask(e.before), mask(e.after)) for e in edits)

    def _masked(self, piece: str) -> str:
        """An edit can split a secret, so it is read from its whole text, masked in place."""
        versions = [piece]
        for text, masked in self._with_secrets.items() if piece else ():
            starts = (found.start() for found in re.finditer(f"(?={re.escape(piece)})", text))
            versions += (masked[start : start + len(piece)] for start in starts)
        return max(versions, key=lambda version: version.count("*"))


def _checks(groups: Sequence[Explained]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(group.tested[0].check for group in groups))


async def _repair(engine: Engine, changes: Changes, guilty: Set[Edit], path: Path) -> Repair:
    if not guilty:
        return Repair(None, note="no edit was found guilty")
    if flag := next((edit.file for edit in guilty if edit.file.startswith("--")), None):
        return Repair(None, note=f"the guilty edit is in {flag}, a flag, so no file can be patched")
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
