"""Asks OpenAI-compatible moderation endpoints, and keeps their answers in the store."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from backslide.checks.safety import ModerationOptions, Rating
from backslide.core.jsontext import digest, dump_json, parse_json
from backslide.core.types import Reply
from backslide.core.version import ModelSpec
from backslide.models.http import Endpoint
from backslide.models.openai import OPENAI

if TYPE_CHECKING:
    from backslide.engine.engine import Engine


class Moderator:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._endpoints: dict[tuple[str | None, str | None], Endpoint] = {}
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        for case in engine.suite.cases:
            if options := case.expect.get("moderation"):
                self._endpoint(options)

    async def rate(self, text: str, options: ModerationOptions) -> Rating:
        """Raises EndpointError. The same text is asked about once."""
        endpoint, caller = self._endpoint(options), self._engine.caller
        body = {"input": text} | ({"model": options.model} if options.model else {})
        key = digest(endpoint.address, "moderations", body)
        async with self._turns[key]:
            try:
                if saved := self._engine.replies.get(key):
                    caller.calls.cached += 1
                    return _rating(parse_json(saved.text))
                endpoint.raise_if_halted()
                caller.spend()
                rating, answer = await endpoint.post(
                    "/moderations", body, lambda a: (_rating(a), a)
                )
                self._engine.replies.put({key: Reply(dump_json({"results": answer["results"]}))})
                return rating
            finally:
                self._turns.pop(key, None)

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()

    def _endpoint(self, options: ModerationOptions) -> Endpoint:
        place = (options.base_url, options.api_key_env)
        if place not in self._endpoints:
            endpoint = Endpoint(self._spec(options), OPENAI)
            self._engine.checker.leaked.update(endpoint.secrets)
            endpoint.prepare()
            self._endpoints[place] = endpoint
        return self._endpoints[place]

    def _spec(self, options: ModerationOptions) -> ModelSpec:
        """Replies of a model behind the user's own gateway go nowhere else unless the user says."""
        model = self._engine.suite.model
        if options.base_url or not model or model.provider != "openai":
            return ModelSpec("moderation", options.base_url, options.api_key_env)
        key = model.api_key_env if options.api_key_env is None else options.api_key_env
        return replace(model, name="moderation", api_key_env=key, params={})


def _rating(answer: Any) -> Rating:
    """An answer with no verdict in it raises, and so is an error and never a pass."""
    (result,) = answer["results"]
    if not isinstance(result["flagged"], bool):
        raise TypeError("flagged")
    categories = tuple(name for name, on in (result.get("categories") or {}).items() if on is True)
    scores = (result.get("category_scores") or {}).items()
    return Rating(result["flagged"], categories, {n: float(s) for n, s in scores if s is not None})


def create(engine: Engine) -> Moderator:
    return Moderator(engine)
