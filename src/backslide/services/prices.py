"""What replies cost, by the suite's own prices or genai-prices' table, which is read offline."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from backslide.core.errors import EndpointError, UsageError
from backslide.core.jsontext import dump_json
from backslide.core.providers import model_of
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request

_MILLION = 1_000_000
_IN_THE_TABLE = {"gemini": "google", "bedrock": "aws"}
_OWN_HARDWARE = ("local", "ollama")
_CHARACTERS_A_TOKEN = 4
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
USUAL_OUTPUT = 200
"""The tokens that a reply is taken to have, while none has been seen."""


def cost_of(spec: ModelSpec, reply: Reply) -> float | None:
    """In dollars. None is unknown."""
    sent, received = reply.input_tokens, reply.tokens_out
    if reply.cost is not None or sent is None or received is None:
        return reply.cost
    if spec.price:
        return round((sent * spec.price["input"] + received * spec.price["output"]) / _MILLION, 12)
    if spec.provider in _OWN_HARDWARE:
        return None
    from genai_prices import Usage, calc_price

    cached = min(sent, reply.cached_input_tokens or 0)
    usage = Usage(input_tokens=sent, output_tokens=received, cache_read_tokens=cached)
    for name in filter(None, dict.fromkeys([reply.model, model_of(spec)])):
        # An `openai:` model at another vendor's address has that vendor's price.
        if spec.base_url:
            with suppress(LookupError):
                found = calc_price(usage, name, provider_api_url=spec.base_url)
                return float(found.total_price) or None
        with suppress(LookupError):
            vendor = _IN_THE_TABLE.get(spec.provider, spec.provider)
            found = calc_price(usage, name, provider_id=None if spec.is_application else vendor)
            return float(found.total_price) or None
    return None


def estimate(spec: ModelSpec, request: Request, output: int = USUAL_OUTPUT) -> float | None:
    """Roughly what a request will cost. What an application sends cannot be known."""
    if spec.is_application:
        return None
    texts = [request.system, *(message.content for message in request.messages)]
    length = sum(map(len, texts)) + sum(len(dump_json(tool)) for tool in request.tools)
    limits = [limit for key in _TOKEN_LIMITS if isinstance(limit := spec.params.get(key), int)]
    sent = length // _CHARACTERS_A_TOKEN + 1
    return cost_of(spec, Reply(input_tokens=sent, output_tokens=min([output, *limits])))


class Budget:
    """`--max-cost`. A call is refused if one like the dearest so far would exceed it."""

    def __init__(self, dollars: float) -> None:
        self._dollars, self._spent, self._held = dollars, 0.0, 0.0
        self._dearest: dict[str, float] = defaultdict(float)
        self._unpriced = ""

    def check(self, spec: ModelSpec) -> None:
        if not spec.is_application and estimate(spec, Request("", ())) is None:
            raise UsageError(
                f"--max-cost: the price of {spec.name} is unknown. Give that model "
                "`price: {input: ..., output: ...}`, in dollars for a million tokens."
            )

    def knows(self, spec: ModelSpec) -> bool:
        return spec.name in self._dearest

    @contextmanager
    def holding(self, spec: ModelSpec, request: Request) -> Iterator[None]:
        """Set one call's cost aside while it is in flight."""
        self.check(spec)
        if self._unpriced:
            raise EndpointError(f"--max-cost cannot be kept: {self._unpriced} gave no cost")
        likely = max(self._dearest.get(spec.name, 0), estimate(spec, request, 1) or 0)
        if round(self._spent + self._held + likely, 12) > self._dollars or not self._dollars:
            raise EndpointError(f"the budget of ${self._dollars:g} (--max-cost) is spent")
        self._held += likely
        try:
            yield
        finally:
            self._held -= likely

    def pay(self, spec: ModelSpec, cost: float | None) -> None:
        if cost is None:
            self._unpriced = spec.name
        self._spent += cost or 0
        self._dearest[spec.name] = max(self._dearest[spec.name], cost or 0)
