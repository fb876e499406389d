"""The view of a run, or of recorded exchanges that were checked."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from backslide.core.grades import Severity, Status, Verdict
from backslide.core.policy import gates
from backslide.core.types import Reply
from backslide.reports.table import Table
from backslide.reports.view import base
from backslide.reports.view.base import Group, Remark, Row, View
from backslide.reports.wording import Advice, count, trajectory
from backslide.results.rates import Rate
from backslide.results.run import CaseResult, RunResult
from backslide.text.words import set_percent

_NO_PASS = (Status.FAIL, Status.ERROR)


def run_view(result: RunResult) -> View:
    level, cases = result.gate_level, result.cases
    failing = (c for c in cases if c.error or any(r.status in _NO_PASS for r in c.checks))
    rows = base.most_pressing_first(_row(case, level) for case in failing)
    listed, errors = {row.case for row in rows}, [r.case for r in rows if r.group is Group.ERRORS]
    return View(
        result=result,
        total=len(cases),
        why=_why(result),
        worse=base.kinds_of_failure(result.clusters, rows),
        unchecked=base.gaps({"not checked": errors}, result.never_tested),
        steps=[] if result.passed else list(_steps(result)),
        figures=[_rates(result)] if result.rates or result.labels else [],
        rows=rows,
        every_row=lambda: chain(rows, (_row(c, level) for c in cases if c.id not in listed)),
    )


def _row(case: CaseResult, level: Severity) -> Row:
    remarks = []
    for c in (check for check in case.checks if check.status in _NO_PASS):
        gating, undecided = gates(c, level), c.status is Status.ERROR
        remarks.append(Remark(c.name, c.mode, c.severity, c.reason, c.findings, gating, undecided))
    passed = [(c.name, c.mode) for c in case.checks if c.status is Status.PASS]
    if any(remark.gating for remark in remarks):
        group = Group.FAILED
    elif case.error or any(remark.undecided for remark in remarks):
        group = Group.ERRORS
    else:
        group = Group.FLAGS if remarks else Group.PASSED if passed else Group.UNCHECKED
    calls = [call.name for call in case.tool_calls]
    return Row(
        group,
        case.id,
        case.category,
        case.query,
        place=(case.file, case.line),
        given=case.given,
        reply=None if case.output is None else Reply(case.output, case.tool_calls).transcript,
        remarks=sorted(remarks, key=lambda remark: (remark.undecided, -remark.severity.rank)),
        error=case.error,
        passed=passed,
        calls=f"calls: {trajectory(calls)}" if calls else "",
        steps=[case.steps] if case.steps else (),
    )


def _why(result: RunResult) -> str:
    level, total = result.gate_level.rank, count(len(result.cases), "case")
    if failing := {c for k in result.clusters if k.severity.rank >= level for c in k.cases}:
        low = (rate for rate in result.rates if rate.too_low)
        reasons = [f"{rate.check} is under {set_percent(rate.minimum or 0)}" for rate in low]
        return "; ".join([*reasons, f"{len(failing):,} of {total} failed"])
    passed = sum(check.status is Status.PASS for case in result.cases for check in case.checks)
    flagged = len({case for cluster in result.clusters for case in cluster.cases})
    words = f"{count(passed, 'check')} passed on {total}"
    return f"{words}, {flagged} flagged" if flagged else words


def _steps(result: RunResult) -> Iterator[Advice]:
    kind = "a critical check" if result.verdict is Verdict.BLOCK else "a check"
    meaning = f"{result.verdict.upper()} means that {kind} failed."
    yield Advice(f"{meaning} Fix the cause, or change the check.")
    for rate in result.rates:
        if rate.minimum is None and rate.passed < rate.checked:
            yield Advice(
                f"To hold {rate.check} to a rate and not to every row, put this in the suite file:",
                f"gate: {{min_rate: {{{rate.check}: {int(100 * rate.low)}%}}}}",
            )
    if result.command == "run":
        words = "To fail only on what a change made worse, and to patch or accept that:"
        yield Advice(words, base.patch_command(result))


def _rates(result: RunResult) -> Table:
    """The rates and, of a labelled set, each label's scores, the worst first."""
    lines = list(map(_rate_words, result.rates))
    if not (scores := result.labels):
        return Table((), lines)
    lines.append(f"macro F1: {scores.macro_f1:.3f}")
    table = Table(["label", "rows", "recall", "precision", "F1"], lines)
    for name, one in sorted(scores.per_label.items(), key=lambda item: item[1].recall):
        shares = f"{one.recall:.0%}", "" if one.precision is None else f"{one.precision:.0%}"
        table.add(name, one.support, *shares, f"{one.f1:.2f}", cases=scores.of(name))
    return table


def _rate_words(rate: Rate) -> str:
    words = (
        f"{rate.check}: {rate.passed:,} of {rate.checked:,} right, {rate.rate:.1%} "
        f"(95% interval {rate.low:.1%} to {rate.high:.1%})"
    )
    if rate.minimum is None:
        return words
    return f"{words}, which {'is under' if rate.too_low else 'meets'} {set_percent(rate.minimum)}"
