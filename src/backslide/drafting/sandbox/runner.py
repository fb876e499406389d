"""Runs a drafted block as `__main__`, and fails if any of its threads or tasks did.

It runs wherever the block does, a container too, so it may use the standard library alone.
"""

from __future__ import annotations

import atexit
import gc
import os
import site
import sys
import threading
import traceback
from typing import Any

_failures: list[BaseException] = []
_unread: dict[object, BaseException] = {}


def run(code: bytes) -> None:
    atexit.register(_end)
    threading.excepthook = lambda hook: _note(hook.exc_value)
    if b"asyncio" in code:
        _watch_tasks()
    if b"concurrent" in code:
        _watch_futures()
    site.setquit()
    site.sethelper()
    sys.argv[:] = ["block.py"]
    main = sys.modules["__main__"] = type(sys)("__main__")
    main.__file__ = os.path.abspath("block.py")  # noqa: PTH100 (pathlib is slow to import)
    try:
        exec(compile(code, "block.py", "exec", dont_inherit=True), vars(main))
    except Exception as error:
        own = error.__traceback__ and error.__traceback__.tb_next
        traceback.print_exception(type(error), error, own)
        atexit.unregister(_end)
        sys.exit(1)


def _note(error: BaseException | None) -> None:
    if isinstance(error, Exception):
        _failures.append(error)


def _watch_tasks() -> None:
    import asyncio

    loop: Any = asyncio.BaseEventLoop
    loop.default_exception_handler = lambda _, context: _note(context.get("exception"))


def _watch_futures() -> None:
    """Notice failures in a pool's workers, which stay hidden unless their result is read."""
    from concurrent.futures import Future

    future: Any = Future
    set_exception = future.set_exception

    def failing(self: object, error: BaseException) -> None:
        _unread[self] = error
        set_exception(self, error)

    def reading(method: Any) -> Any:
        def read(self: object, timeout: float | None = None) -> Any:
            try:
                return method(self, timeout)
            finally:
                _unread.pop(self, None)

        return read

    future.set_exception = failing
    future.result, future.exception = reading(future.result), reading(future.exception)


def _end() -> None:
    vars(sys.modules["__main__"]).clear()  # A task reports its failure only when freed.
    gc.collect()
    for error in [*_failures, *_unread.values()][:1]:
        traceback.print_exception(type(error), error, error.__traceback__)
        sys.stderr.flush()
        os._exit(1)
