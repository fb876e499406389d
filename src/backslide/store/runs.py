"""The result of each run, as its JSON document."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from backslide.core.jsontext import parse_json
from backslide.store.database import Store

_TOP = 4096
_BRANCH = re.compile(rb'(?m)^  "branch": (".*"),$')


class RunRow(NamedTuple):
    """A stored run, without its document."""

    id: int
    command: str
    date: str
    verdict: str


def save_run(store: Store, command: str, date: str, verdict: str, document: Iterable[str]) -> int:
    """Store a document, given in pieces, and return the run's number."""
    packer = zlib.compressobj(1)
    packed = b"".join([*(packer.compress(piece.encode()) for piece in document), packer.flush()])
    store.query("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)", (command, date, verdict, packed))
    return int(store.query("SELECT last_insert_rowid()")[0][0])


def list_runs(store: Store, commands: Sequence[str] = ()) -> list[RunRow]:
    """The runs of these commands, or of all, oldest first."""
    rows = store.query("SELECT id, command, date, verdict FROM runs ORDER BY id")
    return [RunRow(*row) for row in rows if not commands or row[1] in commands]


def run_document(store: Store, run: int) -> dict[str, Any] | None:
    rows = store.query("SELECT document FROM runs WHERE id = ?", [run])
    with store.guarded(zlib.error, ValueError, TypeError):
        return parse_json(zlib.decompress(rows[0][0]).decode()) if rows else None


def run_branch(store: Store, run: int) -> str | None:
    """A run's branch. It comes early in the document, so only the start is unpacked."""
    ((packed,),) = store.query("SELECT substr(document, 1, ?) FROM runs WHERE id = ?", [_TOP, run])
    with store.guarded(zlib.error, ValueError, TypeError):
        found = _BRANCH.search(zlib.decompressobj().decompress(packed, _TOP))
        return str(parse_json(found[1].decode())) if found else None
