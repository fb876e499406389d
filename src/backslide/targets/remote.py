"""A chat model behind an HTTP endpoint."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from backslide.core.errors import UsageError
from backslide.core.types import Reply
from backslide.core.vendors import Format, Parsed, read_response
from backslide.core.version import ModelSpec, Request
from backslide.targets.client import ChatClient, Params, Spend, Turn
from backslide.targets.failures import Answered, raise_if_truncated
from backslide.targets.http import Endpoint
from backslide.targets.sending import Unsendable, is_plain, refuse_several_choices


class RemoteClient(ChatClient):
    def __init__(self, spec: ModelSpec, http: Endpoint) -> None:
        self.spec, self.http = spec, http
        self.endpoint = http.address

    @property
    def secrets(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.http.secrets

    def identity(self, request: Request, params: Params) -> Any:
        refuse_several_choices(self.spec.name, params)
        try:
            if not is_plain(request):
                self.opening(request, params)
        except Unsendable as what:
            raise UsageError(f"{self.spec.name} cannot be sent {what}") from None
        return request, params

    def prepare(self) -> None:
        self.http.prepare()

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        self.http.raise_if_halted()
        return await super().reply(request, params, spend)

    async def post(self, path: str, body: dict[str, Any], form: Format) -> Turn:
        def read(response: Any) -> Parsed:
            parsed = read_response(response, form)
            if self.spec.provider == "ollama" or response.get("system_fingerprint") == "fp_ollama":
                raise_if_truncated(body, parsed.reply.input_tokens)
            return parsed

        return await self.exchange(path, body, read)

    async def exchange(self, path: str, body: Any, read: Callable[[Any], Parsed]) -> Turn:
        """One call, with the time that its successful attempt took."""
        try:
            parsed, seconds = await self.http.timed_post(path, body, read)
        except Answered as answered:
            return answered.reply, []
        return replace(parsed.reply, seconds=seconds), parsed.said

    async def close(self) -> None:
        await self.http.close()
