"""Replies, saved as they arrive. One that holds a secret or a personal detail is sealed."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from typing import Any

from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json, json_or, map_leaves, parse_json, shown_fields
from backslide.core.personal import DetailKind, details
from backslide.core.redact import Redactor
from backslide.core.types import CallUsage, Passage, Reply, ToolCall
from backslide.store.database import Store
from backslide.store.sealing import seal, unseal

_DAY = 86400
_DAYS_KEPT = 30
_PRUNE = (
    "DELETE FROM replies WHERE created < "
    "min(?, (SELECT created FROM replies ORDER BY created DESC LIMIT 1 OFFSET 100000))"
)
"""The newest 100,000 stay whatever their age, since a retired model cannot be asked again."""
_PERSONAL = frozenset(DetailKind) - {DetailKind.IP, DetailKind.PHONE}
_INSERT = "INSERT OR REPLACE INTO replies VALUES (?, ?, ?)"
_FIELDS = {field.name for field in fields(Reply)}


class Replies:
    """The replies that are recent enough to reuse. With `fresh`, only those of this run are."""

    def __init__(
        self, store: Store, days: float, secrets: Callable[[], list[str]], *, fresh: bool = False
    ) -> None:
        self._store, self._secrets = store, secrets
        self._oldest = time.time() - (0 if fresh else days * _DAY)
        self._searched_for: list[str] = []
        self._searched_since = time.time()
        """The replies saved since then were searched for those secrets as they came."""
        expired = time.time() - max(days, _DAYS_KEPT) * _DAY
        store.query("PRAGMA secure_delete = ON")
        store.query(_PRUNE, [expired])

    def get(self, key: str) -> tuple[Reply, float] | None:
        """A reply, and when it was drawn."""
        rows = self._store.query(
            "SELECT reply, created FROM replies WHERE key IN (?, ?) AND created >= ? "
            "ORDER BY created DESC",
            (key, sealed_key(key), self._oldest),
        )
        if not rows:
            return None
        try:
            text = rows[0][0]
            if isinstance(text, bytes) and (text := unseal(text, key, self._secrets())) is None:
                return None
            saved = parse_json(text)
            saved["tool_calls"] = tuple(ToolCall(**call) for call in saved["tool_calls"])
            saved["usage"] = tuple(CallUsage(**one) for one in saved.get("usage", ()))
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
        secrets, now = self._secrets(), time.time()
        known = Redactor(secrets)
        if secrets != self._searched_for:
            self._searched_for, self._searched_since = secrets, now

        def row(key: str, reply: Reply) -> tuple[str, float, str | bytes]:
            text = dump_json(saved := shown_fields(reply))
            if "wire" in reply.extra:  # A step's packed bytes cannot be searched.
                return sealed_key(key), now, seal(text, key, {s for s in secrets if s in text})
            if _is_private(_texts(saved), known):
                return sealed_key(key), now, seal(text, key, known.values_in(text))
            return key, now, text

        rows = [row(*item) for item in replies.items()]
        with self._store.transaction() as connection:
            connection.executemany(_INSERT, rows)

    def seal_earlier(self, listed: Collection[str], leaked: Collection[str]) -> None:
        """Seal the replies that were saved before they were known to hold a secret.

        They are searched after a leak, and when the listed secrets have changed, as they have for
        an older version's store. The file's header holds a hash of their lengths, and not of them.
        """
        mark = int(digest(sorted(map(len, listed)))[:7], 16)
        if not leaked and self._store.query("PRAGMA application_id") == [(mark,)]:
            return
        known, found = Redactor(secrets := self._secrets()), Redactor(leaked)
        since = self._searched_since if secrets == self._searched_for else time.time()

        def is_exposed(text: str, created: float) -> bool:
            searched = _texts(saved) if isinstance(saved := json_or(text), dict) else text
            if found.values_in(searched):
                return True
            return created < since and _is_private(searched, known)

        with self._store.transaction() as connection:
            sql = "SELECT key, created, reply FROM replies WHERE typeof(reply) = 'text'"
            sealed = {
                key: (sealed_key(key), created, seal(text, key, known.values_in(text)))
                for key, created, text in connection.execute(sql)
                if (leaked or created < since) and is_exposed(text, created)
            }
            connection.executemany("DELETE FROM replies WHERE key = ?", zip(sealed))
            connection.executemany(_INSERT, sealed.values())
            connection.execute(f"PRAGMA application_id = {mark}")
        if sealed:
            self._store.query("VACUUM")  # Pages that were freed earlier may hold copies.
            self._store.query("PRAGMA wal_checkpoint(TRUNCATE)")


def sealed_key(key: str) -> str:
    return digest("sealed", key)


def _texts(reply: Mapping[str, Any]) -> str:
    """All the text in a reply's fields. Their names and the token counts are slow to search."""
    texts = [
        value if isinstance(value, str) else dump_json(value)
        for name, value in reply.items()
        if value and name != "usage" and not isinstance(value, int | float)
    ]
    for call in map(shown_fields, reply.get("usage", ())):
        texts += [call["model"], call["tier"]]
        map_leaves(call.get("raw"), texts.append)
    return "\n".join(texts)


def _is_private(text: str, known: Redactor) -> bool:
    return known.text(text) != text or bool(details(text, _PERSONAL))
