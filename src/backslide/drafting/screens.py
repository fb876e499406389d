"""How drafts and admissions are shown: in the terminal, and on the site that `report` writes."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from backslide.core.grades import Status, Verdict
from backslide.drafting.results import Admission, AdmissionResult, Decision, DocsResult, Draft
from backslide.reports.html.page import fragment
from backslide.reports.kinds import ResultKind, Section
from backslide.reports.terminal.screen import Part, Screen
from backslide.reports.view import view_of
from backslide.reports.wording import calls_words, count
from backslide.results.history import stored
from backslide.results.run import CaseResult
from backslide.store.database import Store
from backslide.store.runs import RunRow
from backslide.text.words import excerpt

_FINDINGS_SHOWN, _LINES_SHOWN, _MOST_TABLES = 5, 12, 10
_STYLES = {Decision.ADMITTED: "green", Decision.REJECTED: "red", Decision.HUMAN_ONLY: "dim"}


def show_docs(screen: Screen, result: DocsResult) -> None:
    view, stubs = view_of(result), f"stub drafts · {count(len(result.cases), 'fixture')} · 0 calls"
    screen.title(stubs if result.stub else view.headline)
    rows = [_row(draft, case) for draft, case in zip(result.drafts, result.cases, strict=True)]
    screen.table([["fixture", "class", "verdict", "failed"], *rows], left=range(4))
    screen.line()
    for case in result.cases:
        if failed := [check for check in case.checks if check.status is Status.FAIL]:
            screen.line((case.id, "bold"))
            for check in failed:
                for finding in check.findings[:_FINDINGS_SHOWN]:
                    first, _, rest = finding.message.partition("\n")
                    screen.line(f"  {check.name}: {excerpt(first, 200)}")
                    if rest:
                        screen.quote(rest, style="dim", limit=_LINES_SHOWN)
                if (more := len(check.findings) - _FINDINGS_SHOWN) > 0:
                    screen.line(f"  {check.name}: and {more:,} more")
            screen.line()
    screen.ending(result, view.why, view.steps)


def _row(draft: Draft, case: CaseResult) -> list[Part]:
    verdict: Part = ("accept", "green") if draft.accepted else ("reject", "red")
    remarks = [check.name for check in case.checks if check.status is Status.FAIL]
    remarks += [f"{c.name} (undecided)" for c in case.checks if c.status is Status.ERROR]
    if case.error:
        remarks.append("(no reply)")
    if draft.by_fallback:
        remarks.append(f"(drafted by the fallback {draft.model})")
    return [case.id, case.category, verdict, ", ".join(remarks)]


def show_admissions(screen: Screen, result: AdmissionResult) -> None:
    calls = next(calls_words(result.calls))
    screen.title(f"{result.policy} ({result.policy_hash}) · {calls}")
    rows: list[list[Part]] = [
        [name, cells[0].owner, *((c.words, _STYLES.get(c.decision, "yellow")) for c in cells)]
        for name, cells in result.rows.items()
    ]
    header = ["class", "owner", *(model.partition(":")[2] for model in result.models)]
    screen.table([header, *rows], left=range(len(header)))
    screen.line()
    for cell in result.admissions:
        _explain(screen, cell)
    admitted = sum(cell.decision is Decision.ADMITTED for cell in result.admissions)
    why = f"{admitted} of {len(result.admissions)} admitted"
    if result.verdict is Verdict.INCOMPLETE:
        why = f"not every draft could be checked; {why}"
    elif result.tested:
        why = f"the table is complete, with {why}"
    screen.ending(result, why)


def _explain(screen: Screen, cell: Admission) -> None:
    if cell.decision in (Decision.HUMAN_ONLY, Decision.STUB):
        return
    screen.line((f"{cell.doc_class}, {cell.model.partition(':')[2]}: ", "bold"), cell.reason)
    if cell.failures:
        screen.line("  failed: ", ", ".join(f"{name} ({n})" for name, n in cell.failures.items()))
    for signature in cell.signatures:
        screen.line(f"  to sign, in {signature.fixture}: {signature.sentence}")


def _section(store: Store, rows: Sequence[RunRow]) -> Section | None:
    """The newest tables, those of real models before those of stubs."""
    newest = (row.id for row in reversed(rows) if row.command == "admit")
    if not (tables := [(run, stored(store, run, AdmissionResult)) for run in newest]):
        return None
    tables.sort(key=lambda table: table[1].stub)
    html = fragment(Path(__file__).with_name("site.html"), admissions=tables[:_MOST_TABLES])
    return Section("admission", "Admission", html)


RESULTS = {
    "docs": ResultKind(DocsResult, show_docs, "Docs drafts", is_charted=lambda run: not run.stub),
    "admit": ResultKind(AdmissionResult, show_admissions, section=_section, link="#admission"),
}
