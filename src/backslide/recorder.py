"""Lets an application log its exchanges. This module imports nothing heavy."""

from __future__ import annotations

import atexit
import json
import logging
import os
import queue
import threading
import uuid
from contextlib import suppress
from dataclasses import asdict, is_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

_Queue = queue.SimpleQueue[bytes | threading.Event | None]
"""Holds lines to write, events to set once those before them are written, and None to stop."""


class Recorder:
    """Appends exchanges to a JSON Lines log of recorded cases, from a thread of its own.

    `record` never waits for the disk and never raises. An exchange that cannot be written, or
    that finds `max_queue` others waiting, is counted in `dropped`, and the first one is logged
    as a warning. Threads and forked processes may share a recorder.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        prompt_version: str | None = None,
        max_queue: int = 10_000,
    ) -> None:
        self.dropped = 0
        self._path = Path(path).absolute()
        self._prompt_version = prompt_version
        self._max_queue = max_queue
        self._writers: dict[int, _Queue] = {}
        """By process id: a thread does not survive a fork, so each process starts its own."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def record(self, query: Any = None, output: Any = None, **fields: Any) -> None:
        """Log one exchange. `fields` are a case's: `category`, `context`, `tool_calls` and so on.

        It gets an `id`, a `timestamp` and the recorder's `prompt_version`, unless given its own.
        """
        try:
            exchange = {
                "id": uuid.uuid4().hex,
                "timestamp": datetime.now(UTC),
                "prompt_version": self._prompt_version,
                **{name: value for name, value in fields.items() if value is not None},
                "query": "" if query is None else query,
                "output": output,
            }
            if isinstance(when := exchange["timestamp"], datetime):
                exchange["timestamp"] = when.astimezone(UTC).isoformat()
            # Encoded here, since the caller may change its lists as soon as we return.
            line = json.dumps(exchange, default=_plain, allow_nan=False).encode() + b"\n"
            waiting = self._queue()
            if waiting.qsize() >= self._max_queue:
                self._drop(1, "the queue is full")
            else:
                waiting.put(line)
        except Exception as error:
            self._drop(1, type(error).__name__)

    def flush(self, timeout: float = 5) -> bool:
        """Wait until what was recorded has been written or dropped. False if time ran out."""
        if (waiting := self._writers.get(os.getpid())) is None:
            return True
        waiting.put(reached := threading.Event())
        return reached.wait(timeout)

    def close(self, timeout: float = 5) -> None:
        """Flush and stop the thread. This also happens when the interpreter exits."""
        self.flush(timeout)
        if waiting := self._writers.pop(os.getpid(), None):
            waiting.put(None)
        atexit.unregister(self.close)

    def _queue(self) -> _Queue:
        ours = _Queue()
        if (waiting := self._writers.setdefault(os.getpid(), ours)) is ours:
            threading.Thread(target=self._drain, args=(ours,), daemon=True).start()
            atexit.register(self.close)
        return waiting

    def _drain(self, waiting: _Queue) -> None:
        items: list[bytes | threading.Event | None] = []
        while None not in items:
            items = [waiting.get() for _ in range(waiting.qsize() or 1)]
            if lines := [item for item in items if isinstance(item, bytes)]:
                self._append(lines)
            for item in items:
                if isinstance(item, threading.Event):
                    item.set()

    def _append(self, lines: list[bytes]) -> None:
        """Opens the file anew, to follow a rotation, and writes once, so lines do not mix."""
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(b"".join(lines))
        except (OSError, ValueError) as error:
            self._drop(len(lines), str(error))

    def _drop(self, count: int, why: str) -> None:
        self.dropped += count
        if self.dropped == count:
            with suppress(Exception):
                logging.getLogger("backslide").warning(
                    "an exchange was not recorded in %s: %s", self._path, why
                )


def _plain(value: Any) -> Any:
    """A vendor SDK's object, a dataclass or anything else, as something that JSON can hold."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", exclude_none=True)
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else str(value)
