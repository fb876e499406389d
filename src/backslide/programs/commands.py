"""Runs a command to its end in a side's folder, and reads what it prints."""

from __future__ import annotations

import asyncio
import shlex
import sys
from contextlib import suppress
from typing import cast

from backslide.core.errors import EndpointError, UsageError
from backslide.core.limits import MAX_REPLY_BYTES
from backslide.programs.workdir import Workdir
from backslide.programs.workers import kill, last_words

_LAST_BYTES = 10_000
_LINGERING = 1
"""Seconds for which a program's output is still read, once it has ended."""


def words_of(command: str) -> list[str]:
    """On Windows a backslash is part of a path, and escapes nothing."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    words.escape = "" if sys.platform == "win32" else "\\"
    try:
        return list(words)
    except ValueError as error:
        raise UsageError(f"{command}: this command cannot be read: {error}") from None


class _Output(asyncio.SubprocessProtocol):
    """What a program prints, up to the limit, and the end of what it complains."""

    def __init__(self) -> None:
        self.printed, self.complaint = bytearray(), b""
        self.ended, self.closed = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != 1:
            self.complaint = (self.complaint + data)[-_LAST_BYTES:]
        elif len(self.printed) <= MAX_REPLY_BYTES:
            self.printed += data
        if len(self.printed) > MAX_REPLY_BYTES:
            self.ended.set()

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()


async def output_of(
    words: list[str],
    given: bytes,
    tree: Workdir,
    seconds: float,
    who: str,
    variables: dict[str, str] | None = None,
) -> str:
    """What a program prints, when it is run in a tree and ends well. Its children end with it."""
    try:
        process, output = await asyncio.get_running_loop().subprocess_exec(
            _Output,
            *map(tree.moved, words),
            cwd=tree.folder(),
            env=variables or tree.environment(),
            start_new_session=True,
        )
    except OSError as error:
        raise EndpointError(f"{who} does not start: {error.strerror}{tree.advice}") from None
    try:
        stdin = cast(asyncio.WriteTransport, process.get_pipe_transport(0))
        stdin.write(given)
        stdin.close()
        await asyncio.wait_for(output.ended.wait(), seconds)
    except TimeoutError:
        raise EndpointError(f"{who} timed out after {seconds:g} s") from None
    finally:
        kill(process.get_pid())
        with suppress(TimeoutError):  # A child that left the group may hold the pipes open.
            await asyncio.wait_for(output.closed.wait(), _LINGERING)
        process.close()
    if len(output.printed) > MAX_REPLY_BYTES:
        raise EndpointError(f"{who} printed over {MAX_REPLY_BYTES:,} bytes")
    if status := process.get_returncode():
        said = last_words(output.complaint or bytes(output.printed))
        said = said.replace(str(tree.folder()), ".") or "it said nothing"
        raise EndpointError(f"{who} ended with status {status}: {said}{tree.advice}", retry=True)
    return output.printed.decode(errors="replace")
