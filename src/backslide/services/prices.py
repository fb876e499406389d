"""What replies cost, by the suite's own prices or genai-prices' table, which is read offline."""

from __future__ import annotations

import asyncio
import math
import re
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from backslide.core.errors import EndpointError, UsageError
from backslide.core.jsontext import dump_json, value_at
from backslide.core.types import CallUsage, Reply
from backslide.core.version import ModelSpec, Request, model_of

_MILLION = 1_000_000
_IN_THE_TABLE = {"gemini": "google", "bedrock": "aws"}
_OWN_HARDWARE = ("local", "ollama")
_EXTRACTORS = {
    "chat": ("openai", "chat"),
    "responses": ("openai", "responses"),
    "messages": ("anthropic", "default"),
    "converse": ("aws", "default"),
    "gemini": ("google", "default"),
}
"""For each wire format, the provider and flavour under which genai-prices reads its usage."""
_TOKEN_LIMITS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "options.num_predict"),
    *("inferenceConfig.maxTokens", "generationConfig.maxOutputTokens"),
)
_CHARACTERS_A_TOKEN, _BYTES_A_TOKEN_AT_WORST = 4, 3
_ENCODED_FILE, _TOKENS_A_FILE = re.compile(r"[\w+/]{2000,}"), 3000
USUAL_OUTPUT = 200
"""The tokens that a reply is taken to have, while none has been seen."""


def cost_of(spec: ModelSpec, reply: Reply) -> float | None:
    """In dollars. None is unknown. Each call is priced alone, since a long one costs more."""
    if reply.cost is not None:
        return reply.cost
    cached = reply.cached_input_tokens or 0
    calls = reply.usage or [CallUsage(reply.model, reply.input_tokens, reply.tokens_out, cached)]
    costs = [_price(spec, used) for used in calls]
    return None if None in costs else round(sum(filter(None, costs)), 12)


def _price(spec: ModelSpec, used: CallUsage) -> float | None:
    if used.cost is not None or used.input_tokens is None or used.output_tokens is None:
        return used.cost
    if own := spec.price:
        return (used.input_tokens * own["input"] + used.output_tokens * own["output"]) / _MILLION
    if spec.provider in _OWN_HARDWARE:
        return None
    vendor = None if spec.is_application else _IN_THE_TABLE.get(spec.provider, spec.provider)
    return _listed_price(used, model_of(spec), spec.base_url, vendor)


@lru_cache(maxsize=1024)
def _listed_price(used: CallUsage, asked: str, url: str | None, vendor: str | None) -> float | None:
    """The table is slow, and both sides of a comparison share most of an application's steps."""
    from genai_prices import calc_price

    # An `openai:` model at another vendor's address has that vendor's price.
    sellers: list[dict[str, Any]] = [{"provider_api_url": url}] if url else []
    tier = {"service_tier": used.tier, "speed": str(used.raw.get("speed"))}
    names = filter(None, dict.fromkeys([used.model, asked]))
    for name, seller in product(names, [*sellers, {"provider_id": vendor}]):
        with suppress(LookupError, ValueError):
            found = calc_price(_units(used), name, price_context=tier, **seller)
            return float(found.total_price) or None
    return None


def _units(used: CallUsage) -> Any:
    """A call's usage in genai-prices' units, with the cache writes and audio of its raw form."""
    import genai_prices

    units = genai_prices.Usage()
    details = (one.values() for one in used.raw.values() if isinstance(one, dict))
    only_totals = used.format == "chat" and not any(map(any, details))  # The usual, and quick.
    if used.raw and used.format in _EXTRACTORS and not only_totals:
        provider, flavour = _EXTRACTORS[used.format]
        body = {"usage": used.raw, "usageMetadata": used.raw}
        units = genai_prices.extract_usage(body, provider_id=provider, api_flavor=flavour).usage
    if used.format in ("chat", "") or not used.raw:
        # Servers that copy OpenAI's format count reasoning and cached tokens in their own ways.
        units.input_tokens, units.output_tokens = used.input_tokens or 0, used.output_tokens or 0
        units.cache_read_tokens = min(used.cached_tokens, used.input_tokens or 0)
    if used.web_searches:
        units.web_searches = used.web_searches
    return units


def estimate(spec: ModelSpec, request: Request, output: int = USUAL_OUTPUT) -> float | None:
    """Roughly what a request will cost. What an application sends cannot be known."""
    if spec.is_application:
        return None
    texts = [request.system, *(message.content for message in request.messages)]
    length = sum(map(len, texts)) + sum(len(dump_json(tool)) for tool in request.tools)
    written = min(output, _token_limit(spec.params) or output)
    return _price(spec, CallUsage("", length // _CHARACTERS_A_TOKEN + 1, written))


def _token_limit(params: Mapping[str, Any]) -> int | None:
    limits = (value_at(dict(params), path) for path in _TOKEN_LIMITS)
    return next((limit for limit in limits if isinstance(limit, int) and limit > 0), None)


def _worst_case(spec: ModelSpec, body: Mapping[str, Any]) -> float:
    """What a call costs if the model writes up to its token limit."""
    text, files = _ENCODED_FILE.subn("", dump_json(body))
    sent = len(text.encode(errors="replace")) // _BYTES_A_TOKEN_AT_WORST + files * _TOKENS_A_FILE
    tier = str(body.get("service_tier"))
    used = CallUsage("", sent, _token_limit(body) or 0, tier=tier, raw={"speed": body.get("speed")})
    return _price(spec, used) or 0


class _Reservation(NamedTuple):
    model: str
    dollars: float
    for_application: bool


class Budget:
    """`--max-cost`. Each call reserves its worst case before it is sent, and pays afterwards.

    Where no token limit bounds a call, the costliest call so far stands for it. So a model's first
    call goes alone, and `raise_if_overspent` catches what still gets past.
    """

    def __init__(self, dollars: float | None) -> None:
        self._dollars, self._spent = math.inf if dollars is None else dollars, 0.0
        self._costliest: dict[str, float] = {}
        self._reserved: list[_Reservation] = []
        self._released = asyncio.Event()
        self._unpriced = ""

    def check(self, spec: ModelSpec) -> None:
        needs_price = self._dollars < math.inf and not spec.is_application
        if needs_price and estimate(spec, Request("", ())) is None:
            raise UsageError(
                f"--max-cost: the price of {spec.name} is unknown. Give that model "
                "`price: {input: ..., output: ...}`, in dollars for a million tokens."
            )

    def raise_if_overspent(self) -> None:
        if round(self._spent, 12) > self._dollars:
            spent = f"${self._spent:.4g} was spent, over the budget of ${self._dollars:g}"
            raise EndpointError(f"{spent} (--max-cost). A token limit bounds each call")

    async def metered(
        self, spec: ModelSpec, body: Mapping[str, Any] | None, send: Callable[[], Awaitable[Reply]]
    ) -> Reply:
        """Make one call within the budget, or raise an EndpointError.

        `body` is what goes on the wire. It is None for a run of an application, which pays only
        if it has no steps that have paid for themselves.
        """
        if self._dollars == math.inf:
            return await send()
        reservation = await self._reserve(spec, body)
        try:
            reply = await send()
            cost = 0 if reply.steps else cost_of(spec, reply)
            if cost is None and reply.input_tokens is None and reply.finish != "stop":
                cost = reservation.dollars  # An HTTP error that stands for a reply has no usage.
            if cost is None:
                self._unpriced = spec.name
            self._spent += cost or 0
            self._costliest[spec.name] = max(self._costliest.get(spec.name, 0), cost or 0)
            return reply
        finally:
            self._reserved.remove(reservation)
            self._released.set()

    async def _reserve(self, spec: ModelSpec, body: Mapping[str, Any] | None) -> _Reservation:
        """Wait while the calls in flight may yet leave room for this one."""
        self.check(spec)
        worst = 0 if body is None else _worst_case(spec, body)
        while True:
            if self._unpriced:
                raise EndpointError(f"--max-cost cannot be kept: {self._unpriced} gave no cost")
            needed = max(worst, self._costliest.get(spec.name, 0))
            left = self._dollars - self._spent
            if round(needed - left, 12) > 0 or left <= 0:
                raise EndpointError(
                    f"the budget of ${self._dollars:g} (--max-cost) is spent: what is left does "
                    "not cover another call at its token limit, or at the highest cost so far"
                )
            # A step must not wait for the application that is waiting for it.
            others = [one for one in self._reserved if body is None or not one.for_application]
            fits = round(needed + sum(one.dollars for one in others) - left, 12) <= 0
            is_first = spec.name not in self._costliest
            if fits and not (is_first and any(one.model == spec.name for one in others)):
                self._reserved.append(_Reservation(spec.name, needed, body is None))
                return self._reserved[-1]
            self._released.clear()
            await self._released.wait()
