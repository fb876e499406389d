"""Runs any program behind the tap, and logs each of its calls to a model."""

from __future__ import annotations

import asyncio
import os
import signal
import subprocess
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from backslide.core.errors import UsageError
from backslide.core.jsontext import dump_json
from backslide.core.redact import LeakMarker
from backslide.core.types import Step
from backslide.core.version import ModelSpec
from backslide.services.applications import Applications
from backslide.services.caller import Caller
from backslide.services.rules import Rules
from backslide.services.trace import Trace
from backslide.targets.bodies import chat_tools
from backslide.targets.tap.formats import RULE_ROLES, ModelCall
from backslide.targets.tap.server import Tap, Tapped

_PROGRAM = ModelSpec("command:", timeout=86_400)
"""How long to wait for a model is the program's own choice."""
_FORWARDED = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


class Transcriber:
    """`caller` keeps the budgets. It must store nothing, so that every call reaches its model."""

    def __init__(self, caller: Caller, log: BinaryIO) -> None:
        self.written, self.refused = 0, ""
        self._caller, self._log = caller, log
        self._applications = Applications(caller)
        self._open: set[Trace] = set()

    async def run(self, command: Sequence[str]) -> int:
        """The program's exit status, as a shell gives it."""
        tap = Tap()
        try:
            variables = (await tap.open(self._handle)).environment(os.environ, Path.cwd())
            for number in (getattr(signal, name) for name in _FORWARDED if os.name == "posix"):
                if signal.getsignal(number) != signal.SIG_IGN:
                    asyncio.get_running_loop().add_signal_handler(number, self._forward, number)
            try:
                self._program = subprocess.Popen(command, env=variables, close_fds=False)
            except OSError as error:
                raise UsageError(f"{command[0]} does not start: {error.strerror}") from None
            status = await asyncio.to_thread(self._program.wait)
            await asyncio.gather(*(trace.settled() for trace in self._open))
        finally:
            await tap.close()
        return status if status >= 0 else 128 - status

    async def _handle(self, exchange: Tapped) -> None:
        name = uuid.uuid4().hex[:12]
        self._open.add(trace := self._applications.trace(_PROGRAM, Rules(case=name)))
        trace.on_step = partial(self._write, name)
        try:
            await trace.handle(exchange)
        finally:
            self._open.remove(trace)
            self.refused = str(trace.stopped or self.refused)

    def _write(self, name: str, call: ModelCall, step: Step, response: Any) -> None:
        if call.format == "embeddings":
            return
        history = call.history if step.messages else []
        line: dict[str, Any] = {
            "id": name,
            "timestamp": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "model": call.model,
            "system": "\n\n".join(m.content for m in step.messages if m.sets_rules),
            "messages": [item for item in history if item.get("role") not in RULE_ROLES],
            "tools": chat_tools(step.tools),
            "output": response if step.reply else None,
        }
        if step.error:
            line |= {"status": step.status, "error": step.error, "request": call.body}
        masked = (redactor := self._caller.redactor()).everything(line)
        masked["output"] = LeakMarker(redactor).everything(line["output"])
        self._log.write(dump_json(masked).encode(errors="replace") + b"\n")
        self.written += 1

    def _forward(self, number: int) -> None:
        """Pass a signal on to the program, unless the terminal has already sent it there."""
        with suppress(OSError), Path("/dev/tty").open("rb") as terminal:
            is_in_front = os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
            if is_in_front and number in (signal.SIGINT, signal.SIGQUIT):
                return
        self._program.send_signal(number)
