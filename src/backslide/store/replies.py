"""Replies, saved as they arrive."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import fields

from backslide.core.jsontext import dump_json, parse_json
from backslide.core.types import Passage, Reply, ToolCall, Usage
from backslide.store.database import Store

_DAY = 86400
_DAYS_KEPT = 30
_FIELDS = {field.name for field in fields(Reply)}


class Replies:
    """The replies that are recent enough to reuse. With `fresh`, only those of this run are."""

    def __init__(self, store: Store, days: float, *, fresh: bool = False) -> None:
        self._store = store
        self._oldest = time.time() - (0 if fresh else days * _DAY)
        expired = time.time() - max(days, _DAYS_KEPT) * _DAY
        store.query("DELETE FROM replies WHERE created < ?", [expired])

    def get(self, key: str) -> tuple[Reply, float] | None:
        """A reply, and when it was drawn."""
        rows = self._store.query(
            "SELECT reply, created FROM replies WHERE key = ? AND created >= ?", (key, self._oldest)
        )
        if not rows:
            return None
        try:
            saved = parse_json(rows[0][0])
            saved["tool_calls"] = tuple(ToolCall(**call) for call in saved["tool_calls"])
            saved["usage"] = tuple(Usage(**one) for one in saved.get("usage", ()))
            saved["interim"] = tuple(saved["interim"])
            saved["context"] = tuple(Passage(**one) for one in saved.get("context", ()))
            saved["steps"] = ()
            # What is no field of a reply is a plugin's, which format 2 first kept at the top.
            others = {name: saved.pop(name) for name in saved.keys() - _FIELDS}
            saved.setdefault("extra", {name: value for name, value in others.items() if value})
            return Reply(**saved), rows[0][1]
        except (ValueError, TypeError, KeyError) as error:
            raise self._store.error(error) from None

    def put(self, replies: Mapping[str, Reply]) -> None:
        rows = [(key, time.time(), dump_json(reply)) for key, reply in replies.items()]
        with self._store.transaction() as connection:
            connection.executemany("INSERT OR REPLACE INTO replies VALUES (?, ?, ?)", rows)


class NoReplies(Replies):
    """Keeps nothing: for replies that can repeat the words of production's users."""

    def __init__(self) -> None:
        pass

    def get(self, key: str) -> None:
        return None

    def put(self, replies: Mapping[str, Reply]) -> None:
        pass
