"""Replies, saved as they arrive. One that holds a secret or a personal detail is sealed."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from typing import Any

from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json, json_or, parse_json, shown_fields
from backslide.core.personal import DetailKind, details
from backslide.core.redact import Redactor
from backslide.core.types import CallUsage, Passage, Reply, ToolCall
from backslide.store.database import Store
from backslide.store.sealing import seal, sealed_key, unseal

_DAY = 86400
_DAYS_KEPT = 30
_PRUNE = (
    "DELETE FROM replies WHERE created < "
    "min(?, (SELECT created FROM replies ORDER BY created DESC LIMIT 1 OFFSET 100000))"
)
"""The newest 100,000 stay whatever their age, since a retired model cannot be asked again."""
_PERSONAL = frozenset(DetailKind) - {DetailKind.IP, DetailKind.PHONE}
_FIND = "SELECT created, reply FROM replies WHERE key = ? OR key = ?"
_INSERT = "INSERT OR REPLACE INTO replies VALUES (?, ?, ?)"
_DEFAULTS = shown_fields(Reply())
_RECORDS = {"tool_calls": ToolCall, "hosted": ToolCall, "usage": CallUsage, "context": Passage}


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
        store.query("PRAGMA secure_delete = ON")
        store.query(_PRUNE, [time.time() - max(days, _DAYS_KEPT) * _DAY])

    def get(self, key: str) -> tuple[Reply, float] | None:
        """A reply, and when it was drawn."""
        if not (rows := self._store.query(_FIND, (key, sealed_key(key)))):
            return None
        created, text = max(rows, key=lambda row: row[0])
        if isinstance(text, bytes):
            text = unseal(text, key, self._secrets())
        if text is None or created < self._oldest:
            return None
        with self._store.guarded(ValueError, TypeError, AttributeError):
            return _reply(parse_json(text)), created

    def put(self, replies: Mapping[str, Reply]) -> None:
        secrets, now = self._secrets(), time.time()
        known = Redactor(secrets)
        if secrets != self._searched_for:
            self._searched_for, self._searched_since = secrets, now

        is_private = cache(partial(_is_private, known))  # Replies share their model's name.

        def row(key: str, reply: Reply) -> tuple[str, float, str | bytes]:
            saved = {name: v for name, v in shown_fields(reply).items() if v != _DEFAULTS[name]}
            text = dump_json(saved)
            if "wire" in reply.extra:  # A step's packed bytes cannot be searched.
                return sealed_key(key), now, seal(text, key, {s for s in secrets if s in text})
            if any(map(is_private, _texts(saved))):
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
            texts = _texts(parsed if isinstance(parsed := json_or(text), dict) else {"text": text})
            is_leak = any(map(found.values_in, texts))
            return is_leak or (created < since and any(_is_private(known, one) for one in texts))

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


def _reply(saved: dict[str, Any]) -> Reply:
    # What is no field of a reply is a plugin's, which format 2 kept at the top.
    others = {name: saved.pop(name) for name in saved.keys() - _DEFAULTS.keys()}
    saved.setdefault("extra", {name: value for name, value in others.items() if value})
    for name, kind in _RECORDS.items():
        saved[name] = tuple(kind(**one) for one in saved.get(name, ()))
    saved["interim"], saved["steps"] = tuple(saved.get("interim", ())), ()
    return Reply(**saved)


def _texts(saved: Mapping[str, Any]) -> set[str]:
    """The texts in a reply's fields. Their names and the token counts are slow to search."""
    values = [value for name, value in saved.items() if name != "usage"]
    for call in map(shown_fields, saved.get("usage", ())):
        values += [call["model"], call["tier"], *call.get("raw", {}).values()]
    worded = (value for value in values if value and not isinstance(value, (int, float)))
    return {value if isinstance(value, str) else dump_json(value) for value in worded}


def _is_private(known: Redactor, text: str) -> bool:
    return bool(details(text, _PERSONAL)) or known.text(text) != text
