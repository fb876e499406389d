"""The Python worker: runs each job that comes on standard input. See workers.py.

It runs on the user's own interpreter, from Python 3.9 on, so it imports nothing of Backslide's.
"""

from __future__ import annotations

import sys

if __name__ == "__main__" and sys.path[0].endswith("programs"):
    del sys.path[0]  # This folder's modules would hide Python's own and the user's.

import asyncio
import dataclasses
import functools
import importlib.util
import inspect
import json
import math
import os
import pkgutil
import textwrap
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import Any

_LOADING, _WRITING = threading.RLock(), threading.Lock()


def _plain(value: Any) -> Any:
    """What JSON can hold of an object that an application or its libraries return."""
    if isinstance(value, BaseException):
        raise value
    if hasattr(value, "final_output") and hasattr(value, "new_items"):  # The OpenAI Agents SDK's.
        return {"output": value.final_output, "steps": [i.to_input_item() for i in value.new_items]}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "keys"):
        return dict(value)
    if isinstance(value, (bytes, Iterator, AsyncIterator)) or " object at 0x" in str(value):
        raise TypeError(f"it returned {type(value).__name__}; return the reply's whole text")
    return str(value)


@functools.cache
def _module(name: str) -> Any:
    path = Path(name).resolve()
    sys.path.insert(0, str(path.parent))
    own_name = path.stem if path.stem not in sys.modules else f"{path.stem}_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(own_name, path)
    assert spec and spec.loader
    module = sys.modules[own_name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@functools.cache
def _inline(source: str, parameters: str) -> Any:
    names: dict[str, Any] = {"json": json, "math": math}
    exec(f"def main({parameters}):\n{textwrap.indent(source, '    ')}", names)
    return names["main"]


@functools.cache
def _target(name: str) -> Any:
    function = pkgutil.resolve_name(name)
    _refuse_other_side(sys.modules.get(name.partition(":")[0]))
    return function


def _refuse_other_side(module: Any) -> None:
    """Raise if the module came from the working tree, since any change would then pass."""
    working, own = (os.environ.get(f"BACKSLIDE_{side}_TREE") for side in ("WORKING", "OWN"))
    file = Path(getattr(module, "__file__", None) or "/").resolve()
    if not (working and own) or "site-packages" in file.parts or file.is_relative_to(own):
        return
    if file.is_relative_to(working):
        raise ImportError(f"{file.name} is not in git, so only today's code of it can be run")


def _function(job: dict[str, Any]) -> Any:
    with _LOADING:
        if job["target"]:
            return _target(job["target"])
        if job["path"]:
            return functools.reduce(getattr, job["name"].split("."), _module(job["path"]))
        return _inline(job["source"], ", ".join(job["arguments"]))


async def _awaited(pending: Awaitable[Any]) -> Any:
    """Await it, turning an exit or an interrupt into an error so that the loop survives."""
    try:
        return await pending
    except (SystemExit, KeyboardInterrupt) as error:
        raise RuntimeError(repr(error)) from None


def from_thread(loop: asyncio.AbstractEventLoop) -> Callable[[Any], Any]:
    """A function that runs a coroutine on a loop of another thread, and waits for it."""
    return lambda pending: asyncio.run_coroutine_threadsafe(pending, loop).result()


def answer(job: dict[str, Any], complete: Callable[[Any], Any], function: Any = None) -> str:
    """Do a job, and give its answer as JSON. `complete` runs a coroutine."""
    loaded = bool(job["source"])
    try:
        function = function or _function(job)
        if job["arguments"] is None:
            return json.dumps({"value": _parameters(function)})
        loaded, given, started = True, job["arguments"], time.monotonic()
        value = _call(function, given) if job["target"] else function(*given.values())
        if inspect.isawaitable(value):
            value = complete(_awaited(value))
        timed = {"value": value, "seconds": time.monotonic() - started}
        if len(text := json.dumps(timed, default=_plain, ensure_ascii=False)) > job["limit"]:
            raise ValueError(f"it returned over {job['limit']:,} characters")
        return text
    except BaseException as thrown:
        return json.dumps({"error": f"{type(thrown).__name__}: {thrown}", "loaded": loaded})


def _parameters(function: Any) -> list[list[Any]]:
    """Each one's name and kind, and whether it has a default."""
    if not callable(function):
        raise TypeError("this is not a function; write python:package.module:function")
    parameters = inspect.signature(function).parameters.values()
    return [[one.name, one.kind.name, one.default is not one.empty] for one in parameters]


def _call(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Pass each argument by its name, or by its place where the function insists."""
    parameters, named = inspect.signature(function).parameters.values(), dict(arguments)
    by_place = [named.pop(p.name, p.default) for p in parameters if p.kind is p.POSITIONAL_ONLY]
    return function(*by_place, **named)


def main() -> None:
    jobs = os.fdopen(os.dup(0), "rb")
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace")
    # What the user's code prints or reads must not mix with the jobs and their answers.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    first, *others = sys.argv[1:] or [str(Path.cwd())]
    sys.path[:] = [first, *sys.path, *(path for path in others if path not in sys.path)]
    del sys.argv[1:]
    own_loop, shared_loop = asyncio.new_event_loop(), asyncio.new_event_loop()
    threading.Thread(target=shared_loop.run_forever, daemon=True).start()

    def serve(job: dict[str, Any], complete: Callable[[Any], Any]) -> None:
        text = answer(job, complete)
        with _WRITING:
            print(f"\n\0answer {job['id']} {text}", file=answers, flush=True)

    for job in map(json.loads, jobs):
        if job["target"]:
            # An application runs where it was imported, as its connections and its loop may need.
            asyncio.set_event_loop(own_loop)
            serve(job, own_loop.run_until_complete)
        else:
            threading.Thread(
                target=serve, args=(job, from_thread(shared_loop)), daemon=True
            ).start()
    os._exit(0)


if __name__ == "__main__":
    main()
