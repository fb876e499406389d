"""A program as the model. It reads one JSON object, and prints its reply."""

from __future__ import annotations

import asyncio
import shlex
import shutil
import sys
import time
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from backslide.core.errors import EndpointError, UsageError
from backslide.core.jsontext import JsonError, dump_json, parse_json, scrub
from backslide.core.limits import MAX_REPLY_BYTES
from backslide.core.types import Reply
from backslide.core.version import Request
from backslide.programs.trees import Tree
from backslide.programs.workers import kill, last_words
from backslide.targets.answers import is_envelope, reply_of
from backslide.targets.application import Tappable, offered
from backslide.targets.client import Params

if TYPE_CHECKING:
    from backslide.targets.tap.server import Listener

_LAST_BYTES = 10_000
_LINGERING = 1
"""Seconds for which a program's output is still read, once it has ended."""


class CommandClient(Tappable):
    endpoint = "command"

    def identity(self, request: Request, params: Params) -> Any:
        return self.code, offered(self.spec.name, request, params)

    def prepare(self) -> None:
        program = words_of(self.spec.target)[0]
        if not (self.spec.code or shutil.which(program) or shutil.which(self.tree.root / program)):
            raise UsageError(f'{self.spec.name}: "{program}" was not found, or cannot be run')

    async def run(self, request: Request, params: Params, listener: Listener | None) -> Reply:
        given = scrub(dump_json(offered(self.spec.name, request, params))).encode() + b"\n"
        words, tree = words_of(self.spec.target), self.tree
        async with self.running():
            variables, lane = tree.environment(), listener and await listener.open()
            if lane:
                variables = lane.environment(variables, tree.folder())
            started = time.monotonic()
            printed = await output_of(words, given, tree, self.spec.timeout, self.who, variables)
            seconds = round(time.monotonic() - started, 4)
        return replace(self._reply_in(printed), seconds=seconds)

    def _reply_in(self, printed: str) -> Reply:
        if not printed.strip():
            raise EndpointError(f"{self.who} printed no reply")
        # What stands before an envelope is the program's own chatter.
        for start in (0, printed.rstrip().rfind("\n{") + 1):
            with suppress(JsonError):
                value = parse_json(printed[start:])
                if is_envelope(value) or (isinstance(value, dict) and value.get("tool_calls")):
                    return reply_of(value, self.who)
        return reply_of(printed.removesuffix("\n").removesuffix("\r"), self.who)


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
    tree: Tree,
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
