"""A program as the model. It reads one JSON object, and prints its reply."""

from __future__ import annotations

import asyncio
import os
import shlex
import shutil
from contextlib import suppress
from functools import partial
from subprocess import PIPE
from typing import Any

from backslide.core.errors import EndpointError, UsageError
from backslide.core.jsontext import JsonError, dump_json, parse_json, scrub
from backslide.core.limits import MAX_REPLY_BYTES
from backslide.core.types import Reply
from backslide.core.version import Request
from backslide.programs.trees import Tree
from backslide.programs.workers import kill, last_words
from backslide.targets.answers import is_envelope, reply_of
from backslide.targets.application import Program, offered
from backslide.targets.client import Params, Spend


class CommandClient(Program):
    endpoint = "command"

    def identity(self, request: Request, params: Params) -> Any:
        return self.code, offered(self.spec.name, request, params)

    def prepare(self) -> None:
        program = words_of(self.spec.target)[0]
        if not (self.spec.code or shutil.which(program) or shutil.which(self.tree.root / program)):
            raise UsageError(f'{self.spec.name}: "{program}" was not found, or cannot be run')

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        given = scrub(dump_json(offered(self.spec.name, request, params))).encode() + b"\n"
        self.attempts.raise_if_halted()
        spend()
        once = partial(
            output_of, words_of(self.spec.target), given, self.tree, self.spec.timeout, self.who
        )
        async with self.running():
            printed = await self.attempts.run(once)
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
    try:
        return shlex.split(command, posix=os.name == "posix")
    except ValueError as error:
        raise UsageError(f"{command}: this command cannot be read: {error}") from None


async def output_of(words: list[str], given: bytes, tree: Tree, seconds: float, who: str) -> str:
    """What a program prints, when it is run in a tree and ends well."""
    try:
        process = await asyncio.create_subprocess_exec(
            *map(tree.moved, words),
            cwd=tree.folder(),
            env=tree.environment(),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            start_new_session=True,
        )
    except OSError as error:
        raise EndpointError(f"{who} does not start: {error.strerror}{tree.advice}") from None
    try:
        async with asyncio.timeout(seconds):
            printed, complaint = await process.communicate(given)
    except TimeoutError:
        raise EndpointError(f"{who} timed out after {seconds:g} s") from None
    finally:
        kill(process.pid)
        await process.wait()
    if process.returncode:
        said = last_words(complaint or printed).replace(str(tree.folder()), ".")
        problem = f"{who} ended with status {process.returncode}: {said or 'it said nothing'}"
        raise EndpointError(problem + tree.advice, retry=True)
    if len(printed) > MAX_REPLY_BYTES:
        raise EndpointError(f"{who} printed over {MAX_REPLY_BYTES:,} bytes")
    return printed.decode(errors="replace")
