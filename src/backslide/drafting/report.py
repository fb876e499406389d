"""`--report`: one JSON report for each model that drafted, with an entry for each fixture."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from backslide.core.files import write_text
from backslide.core.grades import Status
from backslide.core.jsontext import dump_document
from backslide.drafting.fixtures import DOCS_CHECKS
from backslide.drafting.results import DocsResult, Draft
from backslide.results.run import CaseResult

Report = dict[str, Any]


def report_path(path: Path, name: str = "report", *, first: bool = True) -> Path:
    """Where a model's report goes: in the folder `path`, or else at `path` and beside it."""
    if not path.is_file() and (path.is_dir() or not path.suffix):
        return path / f"{name}.json"
    return path if first else path.with_name(f"{path.stem}.{name}{path.suffix}")


def write_reports(path: Path, results: Sequence[DocsResult]) -> None:
    written: set[Path] = set()
    for report in (report for result in results for report in _reports(result)):
        name = re.sub(r"[^\w.-]+", "-", report["model"]).strip(".-")
        name += "-fallback" if report["fallback_for"] else ""
        while (target := report_path(path, name, first=not written)) in written:
            name += "-again"
        written.add(target)
        write_text(target, dump_document(report))


def _reports(result: DocsResult) -> Iterator[Report]:
    """A fallback's drafts are in a report of their own, never in that of the model asked for."""
    pairs = list(zip(result.drafts, result.cases, strict=True))
    for by_fallback in (False, True):
        own = [(draft, case) for draft, case in pairs if draft.by_fallback == by_fallback]
        if not own:
            continue
        first = own[0][0]
        yield {
            "format_version": result.format_version,
            "model": _bare(first.model),
            "answered": ", ".join(sorted({draft.answered for draft, _ in own} - {""})),
            "endpoint": first.endpoint,
            "fallback_for": _bare(result.tested[0].model) if by_fallback else None,
            "stub": result.stub,
            "date": result.date,
            "prompt_hash": result.prompt_hash,
            "fixtures_hash": result.cases_hash,
            "drafted_by_another": [d.fixture for d, _ in pairs if d.by_fallback != by_fallback],
            "fixtures": [_entry(draft, case, stub=result.stub) for draft, case in own],
        }


def _bare(model: str) -> str:
    return model.partition(":")[2]


def _entry(draft: Draft, case: CaseResult, *, stub: bool) -> Report:
    unset = _check(Status.ERROR, "no reply") if case.error else _check(Status.SKIP, "not set")
    checks = dict.fromkeys(DOCS_CHECKS, unset)
    checks |= {check.name: _check(check.status, check.reason) for check in case.checks}
    if draft.signatures:
        stamps = checks["unstamped_numbers"]
        to_sign = f"to sign: {' '.join(draft.signatures)}"
        detail = "; ".join(filter(None, [stamps["detail"], to_sign]))
        checks["unstamped_numbers"] = {**stamps, "detail": detail}
    return {
        "fixture": draft.fixture,
        "doc_class": case.category,
        "model": _bare(draft.model),
        "answered": draft.answered,
        "stub": stub,
        "checks": checks,
        "verdict": "accept" if draft.accepted else "reject",
        "signatures": draft.signatures,
        "error": case.error,
        "fixture_hash": draft.fixture_hash,
    }


def _check(status: Status, detail: str) -> Report:
    return {"ok": status in (Status.PASS, Status.SKIP), "detail": detail, "status": status}
