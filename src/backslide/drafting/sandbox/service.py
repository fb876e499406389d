"""Runs a model's Python where it can reach nothing: no keys, no network and none of our files."""

from __future__ import annotations

import asyncio
import os
import shlex
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from backslide.checks.registry import Undecided
from backslide.drafting.sandbox import host
from backslide.drafting.settings import BUILT_IN, OFF, DocsSettings, sandbox_of
from backslide.programs.processes import kill
from backslide.services.services import Services

MEMORY_MB, OUTPUT_MB, FILES_MB, PROCESSES = 512, 1, 64, 32

_MB = 2**20
_FLAGS = ("-I", "-S", "-B", "-X", "utf8")
_WATCH_EVERY = 0.05
_ERROR_LINES, _ERROR_BYTES = 4, 600
_TRIAL_SECONDS = 120
"""A wrapper's first run may have an image to fetch."""
_FOR_WRAPPERS = ("PATH", "HOME", "SYSTEMROOT", "XDG_RUNTIME_DIR", "DOCKER_HOST", "DOCKER_CONTEXT")
_WAYS_OUT = (
    "Name a wrapper command, as in --sandbox 'docker run --rm -i --network none python:3-slim', "
    "or run the model's code unconfined with --sandbox off. DOCS_SANDBOX, or docs.sandbox in the "
    "suite file, does the same for every command."
)


@dataclass(frozen=True, slots=True)
class _Ran:
    failure: str | None
    printed: str = ""


class Sandbox:
    """`how` is the built-in sandbox, none at all, or the words of a wrapper command."""

    def __init__(self, how: tuple[str, ...] = BUILT_IN) -> None:
        self._how = how
        self._slots = asyncio.Semaphore(max(4, os.cpu_count() or 1))
        self._trying = asyncio.Lock()
        self._trial: _Ran | None = None

    async def failure(self, code: str, seconds: float) -> str | None:
        """How the code failed, or None if it ran to its end. Raises Undecided if it cannot run."""
        async with self._trying:
            self._trial = self._trial or await self._try()
        if problem := self._trial.failure:
            name = "the sandbox" if self._how in (BUILT_IN, OFF) else shlex.join(self._how)
            raise Undecided(f"no code was run, since {name} {problem}. {_WAYS_OUT}")
        async with self._slots:
            return (await self._run(code, seconds)).failure

    async def _try(self) -> _Ran:
        """Runs a known block first, so that a broken sandbox is not taken for a verdict."""
        if self._how == BUILT_IN and sys.platform != "linux":
            return _Ran("needs Linux")
        try:
            ran = await self._run("print('ran' * 2)", _TRIAL_SECONDS)
        except OSError as error:
            return _Ran(f"cannot be started: {error.strerror or error}")
        if ran.failure or "ranran" in ran.printed:
            return ran
        return _Ran("did not run the code on its standard input")

    async def _run(self, code: str, seconds: float) -> _Ran:
        with (
            tempfile.TemporaryDirectory(prefix="backslide-", ignore_cleanup_errors=True) as scratch,
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            source = code.encode(errors="replace")
            Path(scratch, "block.py").write_bytes(source)
            given.write(host.readable() if self._how == BUILT_IN else host.script(source))
            given.seek(0)
            process = await asyncio.create_subprocess_exec(
                *self._command(seconds),
                stdin=given,
                stdout=out,
                stderr=err,
                cwd=scratch,
                env=self._environment(),
                start_new_session=True,
            )
            try:
                stopped = await self._watch(process, seconds, scratch, (out, err))
            finally:
                await self._kill(process)
            if stopped:
                return _Ran(stopped)
            if status := process.returncode:
                ending = (
                    f"was killed by signal {-status}" if status < 0 else f"exit status {status}"
                )
                return _Ran(f"failed: {_tail(err).replace(scratch, '.') or ending}")
            return _Ran(None, _tail(out))

    def _command(self, seconds: float) -> list[str]:
        if self._how == BUILT_IN:
            limits = (MEMORY_MB * _MB, FILES_MB * _MB, int(seconds) + 2)
            return [str(host.interpreter()), *_FLAGS, str(host.LAUNCHER), *map(str, limits)]
        if self._how == OFF:
            return [str(host.interpreter()), *_FLAGS, "-"]
        return [*self._how, "python3", *_FLAGS, "-"]

    def _environment(self) -> dict[str, str]:
        kept = ("SYSTEMROOT",) if self._how in (BUILT_IN, OFF) else _FOR_WRAPPERS
        return {name: os.environ[name] for name in kept if name in os.environ}

    async def _watch(
        self,
        process: asyncio.subprocess.Process,
        seconds: float,
        scratch: str,
        outputs: tuple[IO[bytes], ...],
    ) -> str | None:
        """Wait for the process to end, or else say which limit it went over."""
        deadline = time.monotonic() + seconds
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), _WATCH_EVERY)
            if sum(os.fstat(file.fileno()).st_size for file in outputs) > OUTPUT_MB * _MB:
                return f"went over the limit of {OUTPUT_MB} MB of output"
            if process.returncode is not None:
                return None
            if time.monotonic() > deadline:
                return f"timed out after {seconds:g} s"
            usage = host.group_usage(process.pid) if self._how == BUILT_IN else (0, 0, 0)
            processes, memory, unlinked = usage
            if _size(scratch) + unlinked > FILES_MB * _MB:
                return f"went over the limit of {FILES_MB} MB of files"
            if processes > PROCESSES:
                return f"went over the limit of {PROCESSES} processes"
            if memory > MEMORY_MB * _MB:
                return f"went over the limit of {MEMORY_MB} MB of memory"

    async def _kill(self, process: asyncio.subprocess.Process) -> None:
        if process.returncode is None and self._how not in (BUILT_IN, OFF):
            # A container outlives a client that is killed, so ask the client to stop it first.
            with suppress(ProcessLookupError, TimeoutError):
                process.terminate()
                await asyncio.wait_for(process.wait(), 1)
        kill(process.pid)
        await process.wait()


def _size(folder: str) -> int:
    """The bytes in a folder, counting a disk block for every entry."""
    total = 0
    with suppress(OSError, RecursionError):
        for parent, folders, files in os.walk(folder):
            total += sum(4096 + Path(parent, name).lstat().st_size for name in folders + files)
    return total


def _tail(file: IO[bytes]) -> str:
    file.seek(max(0, file.seek(0, os.SEEK_END) - _ERROR_BYTES))
    lines = [
        line for line in file.read().decode(errors="replace").splitlines() if line.strip(" ^~")
    ]
    kept = [line for line in lines[-_ERROR_LINES:] if not line.startswith("Traceback (most")]
    return "\n".join(kept).strip()


def create(services: Services) -> Sandbox:
    return Sandbox(sandbox_of(services.suite.settings.section(DocsSettings), services.suite.root))
