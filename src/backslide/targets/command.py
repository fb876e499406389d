"""A program as the model. It reads one JSON object, and prints its reply."""

from __future__ import annotations

import shutil
import time
from dataclasses import replace
from typing import Any

from backslide.core.errors import EndpointError, UsageError
from backslide.core.jsontext import dump_json, json_or, scrub
from backslide.core.types import Reply
from backslide.core.version import Request
from backslide.programs.processes import output_of, words_of
from backslide.targets.answers import is_envelope, reply_of
from backslide.targets.application import Tappable, offered
from backslide.targets.client import Params
from backslide.targets.tap.server import Lane


class CommandClient(Tappable):
    endpoint = "command"

    def identity(self, request: Request, params: Params) -> Any:
        return self.code, offered(self.spec.name, request, params)

    def prepare(self) -> None:
        program = words_of(self.spec.target)[0]
        may_be_built = self.spec.code or self.tree.setup
        if not (may_be_built or shutil.which(program) or shutil.which(self.tree.root / program)):
            raise UsageError(f'{self.spec.name}: "{program}" was not found, or cannot be run')

    async def run(self, request: Request, params: Params, lane: Lane | None) -> Reply:
        given = scrub(dump_json(offered(self.spec.name, request, params))).encode() + b"\n"
        words, tree = words_of(self.spec.target), self.tree
        async with self.running():
            variables = lane.environment(tree.environment(), tree.folder()) if lane else None
            started = time.monotonic()
            printed = await output_of(words, given, tree, self.spec.timeout, self.who, variables)
            seconds = round(time.monotonic() - started, 4)
        return replace(self._reply_in(printed), seconds=seconds)

    def _reply_in(self, printed: str) -> Reply:
        if not printed.strip():
            raise EndpointError(f"{self.who} printed no reply")
        # What stands before an envelope is the program's own chatter.
        for start in (0, printed.rstrip().rfind("\n{") + 1):
            value = json_or(printed[start:])
            if is_envelope(value) or (isinstance(value, dict) and value.get("tool_calls")):
                return reply_of(value, self.who)
        return reply_of(printed.removesuffix("\n").removesuffix("\r"), self.who)
