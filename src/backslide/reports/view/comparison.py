"""The view of a comparison, with what blame and `adapt` made of it."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backslide.core.grades import Mode, Severity, Verdict
from backslide.reports.view import base
from backslide.reports.view.base import GATING, HABIT, Group, Item, Remark, Row, View
from backslide.reports.view.figures import category_figures, figures_of
from backslide.reports.wording import Advice, count, dollars, trajectories
from backslide.results.blame import Adapted, Blamed, Repair
from backslide.results.comparison import BlamedEdit, Comparison, Entry
from backslide.text.words import some_of

_MEANINGS = {
    Verdict.REVIEW: "REVIEW means that the build stays red until this is fixed or accepted.",
    Verdict.BLOCK: "BLOCK means a critical failure, which cannot be accepted, only fixed.",
}
_NOT_WORSE = {
    Group.ACCEPTED: "accepted",
    Group.FIXES: "fixed",
    Group.ALREADY_FAILING: "already failing",
    Group.BORDERLINE: "borderline (white space alone tips them)",
    Group.NOISE: "did not repeat (noise)",
}


def comparison_view(result: Comparison) -> View:
    rows = base.most_pressing_first(_rows(result))
    unchecked: dict[str, Sequence[str]] = {
        "not checked": result.unchecked,
        "unchecked for meaning": result.unchecked_for_meaning,
        "not compared": result.not_compared,
        "removed": result.removed,
    }
    is_patched = isinstance(result, Adapted) and result.adapt.patch
    return View(
        result=result,
        comparison=result,
        total=result.total_tests,
        why=f"with the patch, {_why(result)}" if is_patched else _why(result),
        worse=_worse(result, rows),
        sent=list(_sent(result)),
        unchecked=base.gaps(unchecked, result.never_tested),
        not_worse=list(_not_worse(rows)),
        remedies=list(_remedies(result)),
        steps=list(_steps(result)),
        figures=list(figures_of(result)),
        categories=list(category_figures(result.categories)),
        rows=rows,
        every_row=lambda: _every_row(result, rows),
    )


def _rows(result: Comparison) -> Iterator[Row]:
    """Entries of one list that show the same pair of replies share a row."""
    steps = {one.case: (one.baseline, one.variant) for one in result.steps}
    for group, entries in (
        (Group.REGRESSIONS, result.regressions),
        (Group.NEW_FAILING, result.new_failures),
        (Group.FLAGS, result.flags),
        (Group.ACCEPTED, result.accepted),
        (Group.FIXES, result.fixes),
        (Group.ALREADY_FAILING, result.old_failures),
        (Group.BORDERLINE, result.borderline),
        (Group.NOISE, result.noise),
    ):
        pairs: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
        for entry in sorted(entries, key=lambda entry: -entry.severity.rank):
            pairs[entry.case, entry.baseline, entry.variant].append(entry)
        gating = result.verdict in _MEANINGS and group in GATING
        for one, *more in pairs.values():
            yield Row(
                group,
                one.case,
                one.category,
                one.query,
                place=(one.file, one.line),
                given=one.given,
                reply=one.variant,
                remarks=[_remark(entry, gating) for entry in (one, *more)],
                baseline=one.baseline,
                diff=one.diff,
                calls=trajectories(one),
                steps=steps.get(one.case, ()),
            )


def _remark(one: Entry, gating: bool) -> Remark:
    failure = one.check, one.mode, one.severity, one.reason, one.findings
    drift = [change.message for change in one.changes]
    return Remark(*failure, gating, False, one.evidence, one.note, one.similarity, drift)


def _every_row(result: Comparison, rows: Sequence[Row]) -> Iterator[Row]:
    yield from rows
    listed, unchecked = {row.case for row in rows}, set(result.unchecked)
    for case in (case for case in result.compared if case.id not in listed):
        group = Group.UNCHECKED if case.id in unchecked else Group.PASSED
        yield Row(group, case.id, case.category, case.query)


def _why(result: Comparison) -> str:
    total = count(result.total_tests, "case")
    regressed = f"{result.regressions_found:,} of {total} regressed"
    if not result.passed:
        reasons = [
            f"{rate.check} fell from {rate.baseline:.1%} to {rate.variant:.1%}"
            if rate.fell
            else f"{rate.check} fell for {', '.join(rate.fell_in)}"
            for rate in result.rates
            if rate.fell or rate.fell_in
        ]
        if result.regressions:
            reasons.append(regressed)
        if result.new_failing:
            reasons.append(f"{count(len(result.new_failing), 'new case')} failing")
        return "; ".join([*reasons, *result.breaches])
    if not result.changed:
        return "nothing changed, so no change was tested"
    if result.regressions:
        return f"{regressed}, within the suite's limits"
    left = {
        "not compared": result.not_compared,
        "unchecked for meaning": result.unchecked_for_meaning,
    }
    but = " and ".join(f"{len(ids):,} {words}" for words, ids in left.items() if ids)
    return f"no regression in {total}" + (but and f", but {but}")


def _worse(result: Comparison, rows: Sequence[Row]) -> list[Item]:
    """A line for each kind of failure. Only what is critical comes before the habits."""
    habits = {habit.summary: habit for habit in result.habits}
    kinds = base.kinds_of_failure(result.clusters, rows, habits)
    items = [_explained(item, result) for item in kinds]
    # A habit has no rows of its own where it was accepted, or where a check failed beside it.
    named = {item.text for item in items}
    items += [Item(HABIT, said, h.cases) for said, h in habits.items() if said not in named]
    for measure in result.measures.over_limit if result.measures else ():
        blame = [one for one in result.blame if measure in one.checks]
        text = f"the change raises {measure} past its limit"
        items.append(Item(measure, text, word="REVIEW", blame=blame))
    place = {said: at for at, said in enumerate(habits)}
    return sorted(items, key=lambda item: (item.word != "BLOCK", place.get(item.text, len(place))))


def _explained(item: Item, result: Comparison) -> Item:
    """With what blame found, and with the parts of a line that sums up several changes."""
    cases, checks = set(item.cases), {remark.check for _, remark in item.failures}
    blame = [
        one
        for one in (result.blame if item.failures[0][0].group in GATING else ())
        if checks.intersection(one.checks or checks) and not cases.isdisjoint(one.cases)
    ]
    parts = list(_changes(item, result)) if item.title == Mode.DRIFT else []
    for one in result.labels.new_confusions if result.labels and "label" in checks else ():
        if own := [case for case in one.cases if case in cases]:
            parts.append(Item("", f"{one.label} -> {one.answer}", own, item.group))
    if len(parts) > 1 and len(cases) > 1:
        item = replace(item, text=base.in_cases((part.text for part in parts), item.cases))
    advice = "" if any(one.verified for one in blame) else item.advice
    return replace(item, blame=blame, advice=advice, parts=parts)


def _changes(item: Item, result: Comparison) -> Iterator[Item]:
    """Each change that drift found, with the command that accepts it, unless it is all there is."""
    changes: dict[str, dict[str, None]] = defaultdict(dict)
    for row, remark in item.failures:
        for finding in remark.findings:
            if remark.word == "REVIEW" and finding.rank >= remark.severity.rank:
                changes[finding.message][row.case] = None
    if len(changes) == 1 and len(result.to_accept) == len(item.failures):
        return
    run, group = result.id, item.failures[0][0].group
    for message, cases in sorted(changes.items(), key=lambda change: -len(change[1])):
        only = next(iter(cases)) if len(cases) == 1 else ""
        command = _accept_command(suite=result.suite, run=run, case=only, finding=message)
        yield Item("", message, list(cases), group, command=command)


def _sent(result: Comparison) -> Iterator[Item]:
    for one in result.sent:
        where = f"step {one.step}, {one.part}" if one.step else one.part
        edit = BlamedEdit("", None, one.before, one.after)
        yield Item("sent", f"{where}, in {count(len(one.cases), 'case')}", one.cases, edits=[edit])


def _not_worse(rows: Sequence[Row]) -> Iterator[Item]:
    """A line for each list of cases that do not count against the change."""
    for group, title in _NOT_WORSE.items():
        own = {row.case: row for row in rows if row.group is group}
        named = [f"{r.case} ({', '.join(m.check for m in r.remarks)})" for r in own.values()]
        # A row that is judged by its set's rate is never rerun.
        is_rated = group is Group.NOISE and not any(r.remarks[0].evidence for r in own.values())
        if own:
            yield Item("within chance" if is_rated else title, some_of(named), list(own), group)


def _remedies(result: Comparison) -> Iterator[Item]:
    """What `blame` and `adapt` did about it."""
    if isinstance(result, Blamed) and result.blame:
        edits, calls = count(result.total_edits, "edit"), count(result.blame_calls, "call")
        yield Item("blame", f"{edits} searched in {calls}")
    if isinstance(result, Blamed) and result.repair:
        yield Item("patch", _repair_words(result.repair), result.repair.still_regressed)
    if isinstance(result, Adapted):
        yield Item("adapt", _adaptation_words(result), result.adapt.mended)
        for one in result.adapt.added:
            edit, text = BlamedEdit(one.file, one.line, "", one.text), f"mends {some_of(one.cases)}"
            yield Item(f"{one.file}:{one.line}", text, one.cases, edits=[edit])
        if left := result.adapt.left:
            yield Item("left", some_of(left), left)


def _repair_words(repair: Repair) -> str:
    if repair.patch is None:
        return f"none written: {repair.note}."
    total = count(repair.total_tests, "case")
    if repair.recommended:
        aside = f" ({repair.note})" if repair.note else ""
        return f"with it, no regression in {total}{aside}."
    if left := repair.still_regressed:
        why = f"with it, {len(left):,} of {total} would still regress ({some_of(left)})"
    else:
        why = f"it did not pass the whole suite: {repair.note}"
    return f"{repair.patch} is written, but NOT recommended: {why}."


def _adaptation_words(result: Adapted) -> str:
    """What the patch of `adapt` mends, and what it adds to the bill."""
    found = result.adapt
    if not found.patch:
        return "no line mends a case, so there is no patch." if found.left else "nothing to mend."
    unseen = len(set(found.mended).intersection(found.held_back))
    words = (
        f"{found.patch} adds {count(len(found.lines), 'line')} and mends {len(found.mended):,} of "
        f"{count(len({*found.mended, *found.left}), 'case')}, {unseen:,} of them unseen by the "
        "writer."
    )
    before, after = found.unpatched, result.measures and result.measures.variant
    if before and after and before.cost and after.cost:
        return f"{words} One run costs {dollars(after.cost)}, from {dollars(before.cost)}."
    if before and after and before.tokens_in and after.tokens_in:
        return f"{words} One run sends {after.tokens_in:,} tokens, from {before.tokens_in:,}."
    return words


def _steps(result: Comparison) -> Iterator[Advice]:
    if is_red := result.verdict in _MEANINGS:
        yield Advice(_MEANINGS[result.verdict])
    if isinstance(result, Adapted):
        if result.adapt.patch:
            yield Advice("To add the lines:", result.adapt.command)
    elif is_red:
        yield from _to_repair(result)
    if is_red:
        yield from _to_accept(result)


def _to_repair(result: Comparison) -> Iterator[Advice]:
    repair = result.repair if isinstance(result, Blamed) else None
    dearer = result.measures and result.measures.over_limit
    if result.retired or any(blame.of_the_model for blame in result.blame):
        words = "To keep the new model, and find the lines that the prompt then needs:"
        yield Advice(words, base.patch_command(result, "adapt", "adapt.patch"))
    elif repair and repair.recommended:
        yield Advice("To undo the guilty edits:", repair.command)
    elif repair or result.against_run is not None or not result.tested:
        return  # A stored run and recorded outputs have no edits to search.
    elif any(blame.verified for blame in result.blame):
        yield Advice("For a patch that undoes it:", base.patch_command(result))
    elif (result.regressions or dearer) and not result.blame:
        yield Advice("To find the edit and undo it:", base.patch_command(result))


def _to_accept(result: Comparison) -> Iterator[Advice]:
    for name in result.measures.over_limit if result.measures else ():
        yield Advice(f"If the higher {name} is intended, raise gate.{name} in the suite file.")
    if all(entry.severity is Severity.CRITICAL for entry in result.to_accept):
        return
    what = "the rest" if result.verdict is Verdict.BLOCK else "the change"
    words = f"If {what} is intended, accept it (you are asked why), and commit the exceptions file:"
    yield Advice(words, command := _accept_command(suite=result.suite, run=result.id))
    words = "If this ran in CI, download its JSON result, and accept from that:"
    yield Advice(words, f"{command} --from result.json", for_ci=True)


def _accept_command(**flags: str) -> str:
    """An `accept` command, without the flags whose value is empty. It asks for the reason."""
    words = ["backslide", "accept"]
    for flag, value in flags.items():
        if value:
            words += [f"--{flag}={value}"] if value.startswith("-") else [f"--{flag}", value]
    return shlex.join(words)
