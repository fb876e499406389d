"""A model on this machine, served by llama.cpp on loopback."""

from __future__ import annotations

import asyncio
import importlib.util
import os
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

from backslide.core.errors import EndpointError, UsageError, missing_extra
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request
from backslide.targets.client import Client, Params, Spend
from backslide.targets.http import Endpoint
from backslide.targets.hub import hub_file, hub_listing
from backslide.targets.remote import RemoteClient
from backslide.targets.sending import CHAT, attachments, refuse_unsendable

_SERVERS = 2
"""Each serves one request at a time: replies batched together would not be repeatable."""
_CONTEXT_TOKENS = 8192
_REPLY_TOKENS = 1024
_QUANTISATIONS = ("q8_0", "q4_k_m")


class LocalClient(Client):
    """Servers start when a reply is first needed, so a cached run loads nothing."""

    endpoint = "local"

    def __init__(self, spec: ModelSpec, root: Path) -> None:
        self._spec = spec
        self._path = root / Path(spec.target).expanduser()
        self._idle: asyncio.LifoQueue[RemoteClient | None] = asyncio.LifoQueue()
        for _ in range(_SERVERS):
            self._idle.put_nowait(None)
        self._running: list[tuple[Any, RemoteClient]] = []
        self._failure: EndpointError | None = None

    def identity(self, request: Request, params: Params) -> Any:
        refuse_unsendable(self._spec.name, CHAT, request, params)
        if any(attachments(request)):
            raise UsageError(f"{self._spec.name} cannot be sent an image or a PDF: it reads text")
        status = self._path.stat() if self._path.is_file() else None
        return request, params, status and (status.st_size, status.st_mtime_ns)

    def prepare(self) -> None:
        if importlib.util.find_spec("xllamacpp") is None:
            raise missing_extra(self._spec.name, "local")
        target = self._spec.target
        in_hub = target.count("/") >= 1 + target.endswith(".gguf") and target[0].isalnum()
        if not (self._path.is_file() or in_hub):
            raise UsageError(f"{self._spec.name}: there is no such GGUF file")

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        client = await self._idle.get()
        try:
            client = client or self._start()
            client.meter = self.meter
            return await client.reply(request, {"cache_prompt": False, **params}, spend)
        finally:
            self._idle.put_nowait(client)

    async def close(self) -> None:
        for _, client in self._running:
            await client.close()
        self._running.clear()

    def _start(self) -> RemoteClient:
        if self._failure is None:
            key = secrets.token_hex(16)
            try:
                server = serve(self._weights(), self._spec.target, key)
            except (EndpointError, RuntimeError, OSError) as error:
                problem = f"cannot load {self._spec.name}: {error}"
                self._failure = EndpointError(problem, fatal=True, unavailable=True)
            else:
                spec = replace(self._spec, base_url=f"{server.listening_address}/v1")
                self._running.append((server, RemoteClient(spec, Endpoint(spec, key=key), CHAT)))
                return self._running[-1][1]
        raise self._failure

    def _weights(self) -> Path:
        return self._path if self._path.is_file() else hub_weights(self._spec.target)


def serve(weights: Path, alias: str, key: str) -> Any:
    """A llama.cpp server on a free loopback port. It stops when the object is dropped."""
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(weights)
    params.model_alias = {alias}
    params.api_keys = [key]
    params.n_ctx, params.n_predict, params.n_parallel = _CONTEXT_TOKENS, _REPLY_TOKENS, 1
    threads = max(1, (os.cpu_count() or 1) // _SERVERS)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    params.verbosity, params.warmup, params.cache_ram_mib = -1, False, 0
    return xllamacpp.Server(params)


def hub_weights(target: str) -> Path:
    """The GGUF file for `owner/repository[@revision]`, which `/file.gguf` may follow.

    The file that was chosen from a repository is remembered, so that a later run needs no network.
    """
    from filelock import FileLock
    from platformdirs import user_cache_path

    owner, name, *inside = target.split("/")
    repository = f"{owner}/{name}"
    if inside:
        return hub_file(repository, "/".join(inside))
    converted = user_cache_path("backslide", ensure_exists=True) / f"{owner}--{name}.q8_0.gguf"
    with FileLock(converted.with_suffix(".lock")):
        if converted.is_file():
            return converted
        if (chosen := converted.with_suffix(".chosen")).is_file():
            return hub_file(repository, chosen.read_text(encoding="utf-8"))
        if files := [file for file in hub_listing(repository) if file.endswith(".gguf")]:
            preferred = [f for kind in _QUANTISATIONS for f in files if kind in f.lower()]
            weights = hub_file(repository, (preferred or files)[0])
            chosen.write_text((preferred or files)[0], encoding="utf-8")
            return weights
        from backslide.targets.convert import CHECKPOINT_FILES, convert

        paths = [hub_file(repository, file) for file in CHECKPOINT_FILES]
        convert(paths[0].parent, converted)
        return converted
