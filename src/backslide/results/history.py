"""Results in the store."""

from __future__ import annotations

from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from backslide.core.errors import StoreError, UsageError
from backslide.core.redact import Redactor
from backslide.results.base import FORMAT_VERSION, Result, json_pieces
from backslide.store.database import Store
from backslide.store.runs import run_document, save_run

R = TypeVar("R", bound=Result)


def record(store: Store, result: Result) -> int:
    """Save a result, and return its run's number."""
    document = json_pieces(result.kept, texts=result.texts)
    return save_run(store, result.command, result.date, result.verdict, document)


def stored(store: Store, run: int, kind: type[R]) -> R:
    """A stored run, as the kind of result that its command gives or any that this extends."""
    if (document := run_document(store, run)) is None:
        raise UsageError(f"the store has no run {run}")
    return parsed(document, kind, f"run {run}", store.redactor)


def parsed(document: Any, kind: type[R], name: str, redactor: Redactor | None) -> R:
    """A JSON result, from the store or from the file of this name."""
    if not (isinstance(document, dict) and isinstance(document.get("format_version"), int)):
        raise UsageError(f"{name} is not a result of Backslide's. --json writes one.")
    if document["format_version"] > FORMAT_VERSION:
        raise StoreError(f"{name} was recorded by a newer Backslide. Upgrade Backslide.")
    try:
        result = TypeAdapter(kind).validate_python(document)
    except ValidationError:
        raise UsageError(
            f"{name} is of `{document.get('command')}`, which does not fit here"
        ) from None
    return redactor.everything(result) if redactor else result
