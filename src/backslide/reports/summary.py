"""The lines with which every report opens: what got worse, what was sent, what went unchecked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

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
    compared = result if isinstance(result, Comparison) else None
    habits = {habit.summary: habit for habit in compared.habits} if compared else {}
    items = [_item(result, kind, found) for kind, found in _kinds(result, rows, habits).items()]
    # A habit has no rows of its own where it was accepted, or where a check failed beside it.
    named = {item.text for item in items}
    items += [Item("habit", said, h.cases) for said, h in habits.items() if said not in named]
    for measure in compared.measures.over_limit if compared and compared.measures else ():
        blame = [one for one in compared.blame if measure in one.checks] if compared else []
        text = f"the change raises {measure} past its limit"
        items.append(Item(measure, text, word="REVIEW", blame=blame))
    places = {said: place for place, said in enumerate(habits)}
    return sorted(
        items, key=lambda item: (item.word != "BLOCK", places.get(item.text, len(places)))
    )


def _kinds(
    result: RunResult | Comparison, rows: Iterable[Row], habits: Iterable[str]
) -> dict[Cluster | tuple[str, str], list[Failure]]:
    """Failures by their cluster or, where they have none, by a title and a habit or check."""
    clusters = [cluster for cluster in result.clusters if cluster.cause not in habits]
    places = {
        (case, check): place
        for place, cluster in enumerate(clusters)
        for case in cluster.cases
        for check in cluster.checks
    }
    clustered: list[list[Failure]] = [[] for _ in clusters]
    others: dict[Cluster | tuple[str, str], list[Failure]] = defaultdict(list)
    for row in rows:
        is_clustered = row.baseline is None or row.group is Group.REGRESSIONS
        for remark in (remark for remark in row.remarks if remark.word != "error"):
            if remark.reason in habits:
                others["habit", remark.reason].append((row, remark))
            elif is_clustered and (key := (row.case, remark.check)) in places:
                clustered[places[key]].append((row, remark))
            else:
                title = row.group if row.group is Group.NEW_FAILING else remark.mode
                others[title, f"{remark.word} {remark.check}"].append((row, remark))
    return {**{c: own for c, own in zip(clusters, clustered, strict=True) if own}, **others}


def _item(
    result: RunResult | Comparison, kind: Cluster | tuple[str, str], found: Sequence[Failure]
) -> Item:
    row, remark = max(found, key=lambda one: one[1].evidence.repeats if one[1].evidence else 0)
    cases = dict.fromkeys(row.case for row, _ in found)
    checks, size = {remark.check for _, remark in found}, count(len(cases), "case")
    compared = result if isinstance(result, Comparison) else None
    blame = [
        one
        for one in (compared.blame if compared and row.group in GATING else ())
        if checks.intersection(one.checks or checks) and not cases.keys().isdisjoint(one.cases)
    ]
    is_cluster = isinstance(kind, Cluster)
    title, text = (kind.mode, kind.summary) if isinstance(kind, Cluster) else kind
    parts = list(_parts(compared, found)) if compared and title != "habit" else []
    if title != "habit" and len(cases) == 1:
        reruns = evidence_words(remark.evidence)
        text = f"{row.name}: {excerpt(remark.reason, 300)}" + (reruns and f" ({reruns})")
    elif len(parts) > 1 or (title != "habit" and not is_cluster):
        reasons = [part.text for part in parts] or [*dict.fromkeys(r.reason for _, r in found)]
        text = f"{some_of([excerpt(reason) for reason in reasons], 3)} ({size})"
    verified = any(one.verified for one in blame)
    return Item(
        title,
        text,
        list(cases),
        group=row.group if compared and all(r.group is row.group for r, _ in found) else None,
        word=max((remark.word for _, remark in found), key=WORDS.index),
        example=(row, remark),
        advice=kind.advice if isinstance(kind, Cluster) and not verified else "",
        blame=blame,
        parts=parts if parts[1:] or (compared and len(compared.to_accept) > len(found)) else (),
    )


def _parts(result: Comparison, found: Sequence[Failure]) -> Iterator[Item]:
    """Each confusion of labels, or each change that drift found. That can be accepted alone."""
    group, cases = found[0][0].group, {row.case for row, remark in found if remark.check == "label"}
    for one in result.labels.new_confusions if result.labels else ():
        if own := [case for case in one.cases if case in cases]:
            yield Item("", f"{one.label} -> {one.answer}", own, group)
    changes: dict[str, list[str]] = defaultdict(list)
    for row, remark in found:
        if remark.mode is Mode.DRIFT and remark.word == "REVIEW":
            for message in {
                f.message: f for f in remark.findings if f.rank >= remark.severity.rank
            }:
                changes[message].append(row.case)
    for message, own in sorted(changes.items(), key=lambda change: -len(change[1])):
        command = accept_command(result, case=own[0] if len(own) == 1 else "", finding=message)
        yield Item("", message, own, group, command=command)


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
