"""Starts the user's programs, reads what they print, and ends them with all their children."""

from __future__ import annotations

import asyncio
import os
import shlex
import signal
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from backslide.core.errors import EndpointError, UsageError
from backslide.core.limits import MAX_REPLY_BYTES
from backslide.programs.workdir import Workdir

_LAST_BYTES, _LAST_WORDS = 10_000, 300
_LINGERING = 1
"""Seconds for which a program's output is still read, once it has ended."""


class Launch(NamedTuple):
    """How to start a program."""

    words: Sequence[str]
    folder: Path
    variables: dict[str, str]


class Process(asyncio.SubprocessProtocol):
    """A running program. It has a session of its own, so that its children end with it."""

    def __init__(self) -> None:
        self.printed, self.complaint = bytearray(), b""
        self.ended, self._closed = asyncio.Future[None](), asyncio.Event()

    async def start(self, launch: Launch) -> None:
        words, folder, variables = launch
        await asyncio.get_running_loop().subprocess_exec(
            lambda: self, *words, cwd=folder, env=variables, start_new_session=True
        )

    async def end(self) -> int:
        """Kill what is left of it, and give its exit status."""
        self.kill()
        with suppress(TimeoutError):  # A child that left the session may hold the pipes open.
            await asyncio.wait_for(self._closed.wait(), _LINGERING)
        self._transport.close()
        return int(self._transport.get_returncode() or 0)

    @property
    def last_words(self) -> str:
        """The end of what it printed, which is where a program says why it failed."""
        printed = (self.complaint or self.printed).decode(errors="replace")
        lines = [line.strip() for line in printed.splitlines() if line.strip()]
        errors = [line for line in lines if "Error" in line.partition(":")[0] and ": " in line]
        # Whole words only, since half of a secret would escape masking.
        words = (errors[-1] if errors else " ".join(lines[-3:])).split()
        while len(" ".join(words)) > _LAST_WORDS:
            words.pop()
        return " ".join(words)

    def read(self, data: bytes) -> None:
        """Take a piece of its standard output. Past the limit, it counts as ended."""
        if len(self.printed) <= MAX_REPLY_BYTES:
            self.printed += data
        if len(self.printed) > MAX_REPLY_BYTES:
            self.process_exited()

    def connection_made(self, transport: Any) -> None:
        self._transport, self.stdin = transport, transport.get_pipe_transport(0)
        self.kill = weakref.finalize(self, kill, transport.get_pid())
        """Acts only once, since a later process may get the same id."""

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 1:
            self.read(data)
        else:
            self.complaint = (self.complaint + data)[-_LAST_BYTES:]

    def process_exited(self) -> None:
        self.kill()
        if not self.ended.done():
            self.ended.set_result(None)

    def connection_lost(self, error: Exception | None) -> None:
        self._transport.close()
        self._closed.set()


def kill(pid: int) -> None:
    """End a process that was started in a session of its own, and all that it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
        else:
            os.killpg(pid, signal.SIGKILL)


def words_of(command: str) -> list[str]:
    """Split a command line. On Windows a backslash is part of a path, and escapes nothing."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if sys.platform == "win32" else "\\"
    try:
        return list(words)
    except ValueError as error:
        raise UsageError(f"{command}: this command cannot be read: {error}") from None


async def output_of(
    words: list[str],
    given: bytes,
    tree: Workdir,
    seconds: float,
    who: str,
    variables: dict[str, str] | None = None,
) -> str:
    """Run a program in a side's folder, and give what it prints. Raises an EndpointError."""
    process, folder = Process(), tree.folder()
    launch = Launch([*map(tree.moved, words)], folder, variables or tree.environment())
    try:
        await process.start(launch)
    except OSError as error:
        raise EndpointError(f"{who} does not start: {error.strerror}{tree.advice}") from None
    try:
        process.stdin.write(given)
        process.stdin.close()
        await asyncio.wait_for(process.ended, seconds)
    except TimeoutError:
        raise EndpointError(f"{who} timed out after {seconds:g} s") from None
    finally:
        status = await process.end()
    if len(process.printed) > MAX_REPLY_BYTES:
        raise EndpointError(f"{who} printed over {MAX_REPLY_BYTES:,} bytes")
    if status:
        said = process.last_words.replace(str(folder), ".") or "it said nothing"
        raise EndpointError(f"{who} ended with status {status}: {said}{tree.advice}", retry=True)
    return process.printed.decode(errors="replace")
