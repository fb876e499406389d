"""Runs the user's code in a long-lived worker: one Python or Node process for a tree.

A job is a line of JSON, and so is its answer. Jobs overlap, so code that waits holds up no other.
"""

from __future__ import annotations

import asyncio
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, Literal, NamedTuple

from backslide.core.errors import BackslideError, UsageError
from backslide.core.jsontext import dump_json, scrub
from backslide.core.limits import MAX_REPLY_BYTES
from backslide.programs.workdir import Workdir

Language = Literal["javascript", "python"]

_HERE = Path(__file__).parent
_ANSWER = b"\x00answer "
"""Starts a worker's own lines. Any other is something that the user's code printed."""
_LAST_WORDS = 300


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


def kill(pid: int) -> None:
    """End a process that was started in a session of its own, and all that it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
        else:
            os.killpg(pid, signal.SIGKILL)


def last_words(printed: bytes) -> str:
    """The end of what a program printed, which is where it says why it failed."""
    lines = [line.strip() for line in printed.decode(errors="replace").splitlines() if line.strip()]
    errors = [line for line in lines if "Error" in line.partition(":")[0] and ": " in line]
    # Whole words only, since half of a secret would escape masking.
    words = (errors[-1] if errors else " ".join(lines[-3:])).split()
    while len(" ".join(words)) > _LAST_WORDS:
        words.pop()
    return " ".join(words)


class Worker:
    """It starts with its first job, and again after it has crashed or been stopped.

    It runs in the suite's folder. One that is `like_us` runs where this process does, and can
    import what this one can, as from a test runner's paths.
    """

    def __init__(
        self,
        language: Language,
        tree: Workdir,
        seconds: float,
        python: str | None = None,
        *,
        like_us: bool = False,
    ) -> None:
        self._like_us, self._is_ours = like_us, python in (None, sys.executable)
        self._command = [interpreter(language, tree.root, python), str(_HERE / "worker.py")]
        if language == "javascript":
            self._command[1:] = ["--no-warnings", str(_HERE / "worker.mjs"), sys.executable]
        self._tree, self._seconds = tree, seconds
        self.environment: Callable[[dict[str, str], Path], dict[str, str]] | None = None
        """Changes the variables under which it starts in a folder."""
        self._numbers, self._starts = itertools.count(), 0
        self._open: dict[int, tuple[Future[Answer], bytes]] = {}
        self._running: _Process | None = None
        self._lock = threading.RLock()

    def call(self, code: Code, arguments: Mapping[str, Any]) -> Any:
        """What the code returns. Raises Thrown or NotRun."""
        job = self._submit(code, arguments, None)
        while True:
            starts = self._starts
            try:
                return job.result(self._seconds).value
            except TimeoutError:
                self._give_up(job, starts)

    async def run(
        self,
        code: Code,
        arguments: Mapping[str, Any] | None,
        made_with: Any = None,
        seconds: float = 0,
    ) -> Answer:
        """With no `arguments`, the code's parameters. It may take `seconds`, if that is longer.

        With `made_with`, the code is a class, and that is what it is constructed from.
        """
        job = self._submit(code, arguments, made_with)
        answer = asyncio.wrap_future(job)
        while True:
            starts = self._starts
            with suppress(TimeoutError):
                async with asyncio.timeout(max(seconds, self._seconds)):
                    return await asyncio.shield(answer)
            self._give_up(job, starts)

    def stop(self) -> None:
        with self._lock:
            running, self._running = self._running, None
        if running:
            running.end()

    def _submit(
        self, code: Code, arguments: Mapping[str, Any] | None, made_with: Any
    ) -> Future[Answer]:
        number, job = next(self._numbers), Future[Answer]()
        job.set_running_or_notify_cancel()
        written = asdict(code) | {"limit": MAX_REPLY_BYTES}
        line = dump_json({"id": number, **written, "arguments": arguments, "madeWith": made_with})
        with self._lock:
            self._open[number] = job, f"{scrub(line)}\n".encode()
            self._send(self._open[number][1])
        return job

    def _give_up(self, job: Future[Answer], starts: int) -> None:
        """Ends a job that is overdue. The others, which it may have held up, start anew."""
        with self._lock:
            if starts != self._starts or job.done():
                return
            self.stop()
            self._open = {number: pair for number, pair in self._open.items() if pair[0] is not job}
            job.set_exception(NotRun(f"timed out after {self._seconds:g} s"))
            for _, line in self._open.values():
                self._send(line)

    def _send(self, line: bytes) -> None:
        if self._running is None:
            tree, command, folder = self._tree, self._command, self._tree.folder()
            if self._like_us:
                paths = (str(Path(path).absolute()) for path in sys.path if self._is_ours)
                command = [*command, str(folder), *map(tree.moved, paths)]
                folder = tree.current_folder()
            variables = tree.environment()
            variables = self.environment(variables, folder) if self.environment else variables
            self._running = running = _Process(command, folder, variables)
            self._starts += 1
            # The reader must not keep the worker alive, or it would never end with its owner.
            reading = (weakref.ref(self), running.process, running.printed)
            threading.Thread(target=_read, args=reading, daemon=True).start()
        self._running.lines.put(line)

    def _settle(self, answer: dict[str, Any]) -> None:
        with self._lock:
            if (pair := self._open.pop(answer["id"], None)) is None:
                return
        if "error" in answer:
            pair[0].set_exception((Thrown if answer["loaded"] else NotRun)(scrub(answer["error"])))
        else:
            pair[0].set_result(Answer(answer.get("value"), answer.get("seconds")))

    def _ended(self, process: subprocess.Popen[bytes], said: str) -> None:
        with self._lock:
            if self._running and self._running.process is process:
                lost, self._open = self._open, {}
                self.stop()
                for job, _ in lost.values():
                    problem = f"its process ended with status {process.returncode}. {said}"
                    job.set_exception(NotRun(problem.strip()))


class _Process:
    def __init__(self, command: list[str], folder: Path, environment: dict[str, str]) -> None:
        self.printed = tempfile.TemporaryFile()  # noqa: SIM115 (its reader closes it)
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.printed,
            start_new_session=True,
        )
        self.lines: SimpleQueue[bytes] = SimpleQueue()
        self.end = weakref.finalize(self, _end, self.process, self.lines)
        threading.Thread(target=_write, args=(self.process, self.lines), daemon=True).start()


def _end(process: subprocess.Popen[bytes], lines: SimpleQueue[bytes]) -> None:
    kill(process.pid)
    process.wait()
    lines.put(b"")


def _write(process: subprocess.Popen[bytes], lines: SimpleQueue[bytes]) -> None:
    assert process.stdin
    with suppress(OSError), process.stdin:
        while line := lines.get():
            process.stdin.write(line)
            if lines.empty():
                process.stdin.flush()


def _read(owner: weakref.ref[Worker], process: subprocess.Popen[bytes], printed: IO[bytes]) -> None:
    assert process.stdout
    with process.stdout, printed:
        for line in process.stdout:
            if line.startswith(_ANSWER) and line.endswith(b"\n") and (worker := owner()):
                worker._settle(json.loads(line.removeprefix(_ANSWER)))
                del worker
        process.wait()
        printed.seek(max(0, printed.seek(0, os.SEEK_END) - 10_000))
        if worker := owner():
            worker._ended(process, last_words(printed.read()))
