"""Asks OpenAI-compatible moderation endpoints, and keeps their answers in the store."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from backslide.checks.safety import ModerationOptions, Rating
from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json, parse_json
from backslide.core.providers import PROVIDERS
from backslide.core.types import Reply
from backslide.core.version import ModelSpec
from backslide.services.services import Services
from backslide.targets.http import Endpoint


class Moderator:
    def __init__(self, services: Services) -> None:
        self._suite, self._caller = services.suite, services.caller
        self._endpoints: dict[tuple[str | None, str | None], Endpoint] = {}
        for case in services.suite.cases:
            if options := case.expect.get("moderation"):
                self._endpoint(options)

    async def rate(self, text: str, options: ModerationOptions) -> Rating:
        """Raises EndpointError. The text is masked, and the same one is asked about once."""
        endpoint, caller = self._endpoint(options), self._caller
        body = {"input": caller.redactor().text(text)}
        body |= {"model": options.model} if options.model else {}

        async def ask() -> Reply:
            endpoint.raise_if_halted()
            caller.spend()
            return await endpoint.post("/moderations", body, _results)

        answer, _ = await caller.reuse(digest(endpoint.address, "moderations", body), ask)
        return _rating(parse_json(answer.text))

    async def close(self) -> None:
        for endpoint in self._endpoints.values():
            await endpoint.close()

    def _endpoint(self, options: ModerationOptions) -> Endpoint:
        place = (options.base_url, options.api_key_env)
        if place not in self._endpoints:
            endpoint = Endpoint(self._spec(options), PROVIDERS["openai"])
            self._caller.keys.update(endpoint.secrets)
            endpoint.prepare()
            self._endpoints[place] = endpoint
        return self._endpoints[place]

    def _spec(self, options: ModerationOptions) -> ModelSpec:
        """The endpoint to ask. By default the model's own, so replies reach no third party."""
        model = self._suite.model
        if options.base_url or not model or model.provider != "openai":
            return ModelSpec("moderation", options.base_url, options.api_key_env)
        key = model.api_key_env if options.api_key_env is None else options.api_key_env
        return replace(model, name="moderation", api_key_env=key, params={})


def _results(answer: Any) -> Reply:
    _rating(answer)
    return Reply(dump_json({"results": answer["results"]}))


def _rating(answer: Any) -> Rating:
    """Read the endpoint's answer. One with no verdict raises, so it cannot count as a pass."""
    (result,) = answer["results"]
    if not isinstance(result["flagged"], bool):
        raise TypeError("flagged")
    categories = tuple(name for name, on in (result.get("categories") or {}).items() if on is True)
    scores = (result.get("category_scores") or {}).items()
    return Rating(result["flagged"], categories, {n: float(s) for n, s in scores if s is not None})


def create(services: Services) -> Moderator:
    return Moderator(services)
