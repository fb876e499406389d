"""Runs the user's code in a long-lived worker: one Python or Node process for a tree.

A job is a line of JSON, and so is its answer. Jobs overlap, so code that waits holds up no other.
"""

from __future__ import annotations

import asyncio
import itertools
import json
import os
import shutil
import sys
import threading
import weakref
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from backslide.core.errors import BackslideError, UsageError
from backslide.core.jsontext import dump_json, scrub
from backslide.core.limits import MAX_REPLY_BYTES
from backslide.programs.processes import Launch, Process
from backslide.programs.workdir import Workdir

Language = Literal["javascript", "python"]

_HERE = Path(__file__).parent
_ANSWER = b"\x00answer "
"""Starts a worker's own lines. Any other is something that the user's code printed."""
_JOB_NUMBERS = itertools.count()


@dataclass(frozen=True, slots=True)
class Code:
    """A function's body, a function in a file, or a `module:function`."""

    language: Language
    source: str = ""
    path: str = ""
    """From the suite's folder."""
    name: str = ""
    """Of a function in that file. Without one, its default export is meant."""
    target: str = ""

    def __str__(self) -> str:
        return self.target or f"{self.path}:{self.name}".rstrip(":") or self.source.strip()


class Answer(NamedTuple):
    value: Any
    seconds: float | None


class Thrown(BackslideError):
    """The code ran, and threw."""


class NotRun(BackslideError):
    """The code could not be loaded, ran out of time, or ended its worker."""


def interpreter(language: Language, root: Path, python: str | None = None) -> str:
    """The program that runs a language. Raises a UsageError if there is none."""
    if language == "javascript":
        if node := shutil.which("node"):
            return node
        raise UsageError(
            "this suite holds JavaScript, and `node` is not on PATH. Install Node.js 20 or later."
        )
    if not python:
        return sys.executable
    named = root / Path(os.path.expandvars(python)).expanduser()
    for path in (named, named / "bin/python", named / "Scripts/python.exe", python):
        if found := shutil.which(path):
            return str(Path(found).absolute())
    raise UsageError(f'python: the interpreter "{python}" was not found')


def job_of(code: Code, arguments: Mapping[str, Any] | None, **more: Any) -> dict[str, Any]:
    """A job as a worker reads it. With no `arguments`, it asks for the function's parameters."""
    about = {"id": next(_JOB_NUMBERS), "arguments": arguments, "limit": MAX_REPLY_BYTES}
    return asdict(code) | about | more


def answer_in(line: str | bytes) -> Answer:
    """What a worker wrote back. Raises Thrown or NotRun."""
    if "error" in (answer := json.loads(line)):
        raise (Thrown if answer["loaded"] else NotRun)(scrub(answer["error"]))
    return Answer(answer.get("value"), answer.get("seconds"))


@cache
def background_loop(name: str) -> asyncio.AbstractEventLoop:
    """An event loop on a thread of its own, one for each name."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=name, daemon=True).start()
    return loop


class _WorkerProcess(Process):
    def __init__(self) -> None:
        super().__init__()
        self.waiting: dict[int, asyncio.Future[bytes]] = {}
        self.is_stuck = False
        self._unread = bytearray()

    def read(self, data: bytes) -> None:
        self._unread += data
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for line in (line for line in lines if line.startswith(_ANSWER)):
                number, _, answer = bytes(line).removeprefix(_ANSWER).partition(b" ")
                self.waiting.pop(int(number)).set_result(answer)


class Worker:
    """It starts with its first job, and again after it has crashed or been stopped.

    It is served by a loop of its own, so that code with or without a running loop can call it.
    """

    def __init__(
        self, language: Language, tree: Workdir, seconds: float, python: str | None = None
    ) -> None:
        self._words = [interpreter(language, tree.root, python), str(_HERE / "worker.py")]
        if language == "javascript":
            self._words[1:] = ["--no-warnings", str(_HERE / "worker.mjs"), sys.executable]
        self._tree, self._seconds = tree, seconds
        self._launch: Launch | None = None
        self._process: _WorkerProcess | None = None
        self._starting = asyncio.Lock()

    def launch(self) -> Launch:
        return Launch(self._words, self._tree.folder(), self._tree.environment())

    def call(self, code: Code, arguments: Mapping[str, Any]) -> Any:
        """What the code returns. Raises Thrown or NotRun."""
        return self._submit(job_of(code, arguments), self._seconds).result().value

    async def run(
        self,
        code: Code,
        arguments: Mapping[str, Any] | None,
        made_with: Any = None,
        seconds: float = 0,
    ) -> Answer:
        """As `call`, with `seconds` to answer in if that is longer than the usual time.

        With `made_with`, the code is a class, and that is what it is constructed from.
        """
        job = job_of(code, arguments, madeWith=made_with)
        return await asyncio.wrap_future(self._submit(job, max(seconds, self._seconds)))

    def stop(self) -> None:
        if self._launch:
            self._launch = None
            asyncio.run_coroutine_threadsafe(self._end(), background_loop("workers")).result()

    def _submit(self, job: dict[str, Any], seconds: float) -> Future[Answer]:
        self._launch = self._launch or self.launch()  # It writes the tree, so not on two threads.
        answer = self._answer(self._launch, job, seconds)
        return asyncio.run_coroutine_threadsafe(answer, background_loop("workers"))

    async def _answer(self, launch: Launch, job: dict[str, Any], seconds: float) -> Answer:
        """An overdue job ends its process. The others, which it may have held up, start anew."""
        while True:
            process = await self._running(launch)
            answer = process.waiting[job["id"]] = asyncio.Future()
            process.stdin.write(f"{scrub(dump_json(job))}\n".encode())
            either: list[asyncio.Future[Any]] = [answer, process.ended]
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if answer.done():
                return answer_in(answer.result())
            if not process.is_stuck:
                break
        process.is_stuck = not process.ended.done()
        ending = f"its process ended with status {await process.end()}. {process.last_words}"
        raise NotRun(f"timed out after {seconds:g} s" if process.is_stuck else ending.strip())

    async def _running(self, launch: Launch) -> _WorkerProcess:
        async with self._starting:
            if not self._process or self._process.is_stuck or self._process.ended.done():
                if self._process:
                    await self._process.end()
                await (process := _WorkerProcess()).start(launch)
                weakref.finalize(self, process.kill)
                self._process = process
            return self._process

    async def _end(self) -> None:
        async with self._starting:
            if self._process:
                await self._process.end()
