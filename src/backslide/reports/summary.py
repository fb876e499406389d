"""The lines with which every report opens: what got worse, what was sent, what went unchecked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from backslide.core.grades import Mode
from backslide.reports.next_steps import accept_command
from backslide.reports.rows import GATING, WORDS, Group, Remark, Row
from backslide.reports.wording import (
    adaptation_words,
    count,
    evidence_words,
    repair_words,
)
from backslide.results.adapt import Adapted
from backslide.results.blame import Blamed
from backslide.results.comparison import Blame, BlamedEdit, Comparison
from backslide.results.run import Cluster, RunResult
from backslide.text.words import excerpt, some_of

Failure = tuple[Row, Remark]

_HABIT = "habit"
_NOT_WORSE = {
    Group.ACCEPTED: "accepted",
    Group.FIXES: "fixed",
    Group.ALREADY_FAILING: "already failing",
    Group.BORDERLINE: "borderline (white space alone tips them)",
    Group.NOISE: "did not repeat (noise)",
}


@dataclass(frozen=True, slots=True)
class Item:
    """One line of the summary, and the cases that it counts."""

    title: str
    text: str
    cases: Sequence[str] = ()
    group: Group | None = None
    """The list that holds those cases' rows, if one does."""
    word: str = ""
    """What it does to the build."""
    example: Failure | None = None
    advice: str = ""
    blame: Sequence[Blame] = ()
    edits: Sequence[BlamedEdit] = ()
    """The text that the line is about: one that was sent, or that a patch adds."""
    parts: Sequence[Item] = ()
    """The distinct changes or confusions that it sums up."""
    command: str = ""
    """What accepts this part alone."""


def worse(result: RunResult | Comparison, rows: Iterable[Row]) -> list[Item]:
    """A line for each kind of failure. Only what is critical comes before the habits."""
    if isinstance(result, RunResult):
        return [_item(*kind) for kind in _kinds(result.clusters, rows, ())]
    habits = {habit.summary: habit for habit in result.habits}
    kinds = _kinds(result.clusters, rows, habits)
    items = [_explained(_item(kind, found), found, result) for kind, found in kinds]
    # A habit has no rows of its own where it was accepted, or where a check failed beside it.
    named = {item.text for item in items}
    items += [Item(_HABIT, said, h.cases) for said, h in habits.items() if said not in named]
    for measure in result.measures.over_limit if result.measures else ():
        blame = [one for one in result.blame if measure in one.checks]
        text = f"the change raises {measure} past its limit"
        items.append(Item(measure, text, word="REVIEW", blame=blame))
    place = defaultdict(lambda: len(habits), {said: at for at, said in enumerate(habits)})
    return sorted(items, key=lambda item: (item.word != "BLOCK", place[item.text]))


def _kinds(
    clusters: Sequence[Cluster], rows: Iterable[Row], habits: Container[str]
) -> list[tuple[Item, list[Failure]]]:
    """Failures by habit, by cluster or else by check, each kind with the start of its line."""
    kinds: list[tuple[Item, list[Failure]]] = []
    clustered: dict[tuple[str, str], list[Failure]] = {}
    for cluster in (cluster for cluster in clusters if cluster.cause not in habits):
        kinds.append((Item(cluster.mode, cluster.summary, advice=cluster.advice), []))
        clustered |= dict.fromkeys(product(cluster.cases, cluster.checks), kinds[-1][1])
    others: dict[tuple[str, str, str], list[Failure]] = defaultdict(list)
    for row in rows:
        has_cluster = row.baseline is None or row.group is Group.REGRESSIONS
        for remark in (remark for remark in row.remarks if remark.word != "error"):
            if remark.reason in habits:
                others[_HABIT, remark.reason, ""].append((row, remark))
            elif has_cluster and (row.case, remark.check) in clustered:
                clustered[row.case, remark.check].append((row, remark))
            else:
                title = row.group if row.group is Group.NEW_FAILING else remark.mode
                others[title, "", remark.word + remark.check].append((row, remark))
    kinds += [(Item(title, text), found) for (title, text, _), found in others.items()]
    return [(item, found) for item, found in kinds if found]


def _item(start: Item, found: Sequence[Failure]) -> Item:
    """The example is the failure that repeated most often."""
    row, remark = max(found, key=lambda one: one[1].evidence.repeats if one[1].evidence else 0)
    cases = list(dict.fromkeys(row.case for row, _ in found))
    text = start.text or _listed((remark.reason for _, remark in found), cases)
    if len(cases) == 1 and start.title != _HABIT:
        reruns = evidence_words(remark.evidence)
        text = f"{row.name}: {excerpt(remark.reason, 300)}" + (reruns and f" ({reruns})")
    group = row.group if all(other.group is row.group for other, _ in found) else None
    word = max((remark.word for _, remark in found), key=WORDS.index)
    return replace(start, text=text, cases=cases, group=group, word=word, example=(row, remark))


def _listed(reasons: Iterable[str], cases: Sequence[str]) -> str:
    return f"{some_of([*map(excerpt, dict.fromkeys(reasons))], 3)} ({count(len(cases), 'case')})"


def _explained(item: Item, found: Sequence[Failure], result: Comparison) -> Item:
    """With what blame found, and with the parts of a line that sums up several changes."""
    cases, checks = set(item.cases), {remark.check for _, remark in found}
    blame = [
        one
        for one in (result.blame if found[0][0].group in GATING else ())
        if checks.intersection(one.checks or checks) and not cases.isdisjoint(one.cases)
    ]
    parts = list(_changes(result, found)) if item.title == Mode.DRIFT else []
    for one in result.labels.new_confusions if result.labels and "label" in checks else ():
        if own := [case for case in one.cases if case in cases]:
            parts.append(Item("", f"{one.label} -> {one.answer}", own, item.group))
    if len(parts) > 1 and len(cases) > 1:
        item = replace(item, text=_listed((part.text for part in parts), item.cases))
    advice = "" if any(one.verified for one in blame) else item.advice
    return replace(item, blame=blame, advice=advice, parts=parts)


def _changes(result: Comparison, found: Sequence[Failure]) -> Iterator[Item]:
    """Each change that drift found, with the command that accepts it, unless it is all there is."""
    changes: dict[str, dict[str, None]] = defaultdict(dict)
    for row, remark in found:
        for finding in remark.findings:
            if remark.word == "REVIEW" and finding.rank >= remark.severity.rank:
                changes[finding.message][row.case] = None
    if len(changes) == 1 and len(result.to_accept) == len(found):
        return
    run = result.id
    for message, cases in sorted(changes.items(), key=lambda change: -len(change[1])):
        only = next(iter(cases)) if len(cases) == 1 else ""
        command = accept_command(suite=result.suite, run=run, case=only, finding=message)
        yield Item("", message, list(cases), found[0][0].group, command=command)


def sent(result: Comparison) -> Iterator[Item]:
    for one in result.sent:
        where = f"step {one.step}, {one.part}" if one.step else one.part
        edit = BlamedEdit("", None, one.before, one.after)
        yield Item("sent", f"{where}, in {count(len(one.cases), 'case')}", one.cases, edits=[edit])


def unchecked(result: RunResult | Comparison, rows: Iterable[Row]) -> Iterator[Item]:
    lists: dict[str, Sequence[str]]
    if isinstance(result, Comparison):
        lists = {
            "not checked": result.unchecked,
            "unchecked for meaning": result.unchecked_for_meaning,
            "not compared": result.not_compared,
            "removed": result.removed,
        }
    else:
        lists = {"not checked": [row.case for row in rows if row.group is Group.ERRORS]}
    yield from (Item(title, some_of(cases), cases) for title, cases in lists.items() if cases)
    if result.never_tested:
        yield Item("never tested", ", ".join(result.never_tested))


def remedies(result: Comparison) -> Iterator[Item]:
    """What `blame` and `adapt` did about it."""
    if isinstance(result, Blamed) and result.blame:
        edits, calls = count(result.total_edits, "edit"), count(result.blame_calls, "call")
        yield Item("blame", f"{edits} searched in {calls}")
    if isinstance(result, Blamed) and result.repair:
        yield Item("patch", repair_words(result.repair), result.repair.still_regressed)
    if isinstance(result, Adapted):
        yield Item("adapt", adaptation_words(result), result.adapt.mended)
        for line in result.adapt.added:
            edit = BlamedEdit(line.file, line.line, "", line.text)
            yield Item(
                f"{line.file}:{line.line}", f"mends {some_of(line.cases)}", line.cases, edits=[edit]
            )
        if left := result.adapt.left:
            yield Item("left", some_of(left), left)


def not_worse(rows: Sequence[Row]) -> Iterator[Item]:
    """A line for each list of cases that do not count against the change."""
    for group, title in _NOT_WORSE.items():
        own = {row.case: row for row in rows if row.group is group}
        named = [f"{r.case} ({', '.join(m.check for m in r.remarks)})" for r in own.values()]
        # A row that is judged by its set's rate is never rerun.
        is_rated = group is Group.NOISE and not any(r.remarks[0].evidence for r in own.values())
        if own:
            yield Item("within chance" if is_rated else title, some_of(named), list(own), group)
