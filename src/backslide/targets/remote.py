"""A chat model behind an HTTP endpoint."""

from __future__ import annotations

from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request
from backslide.targets.client import ChatClient, Params, Spend
from backslide.targets.http import Endpoint, Vendor


class RemoteClient(ChatClient):
    def __init__(self, spec: ModelSpec, vendor: Vendor, key: str | None = None) -> None:
        self.spec = spec
        self.http = Endpoint(spec, vendor, key)
        self.endpoint, self.secrets = self.http.address, self.http.secrets

    def prepare(self) -> None:
        self.http.prepare()

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        self.http.raise_if_halted()
        return await super().reply(request, params, spend)

    async def close(self) -> None:
        await self.http.close()
