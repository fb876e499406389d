"""The steps of one run of an application: each call that it makes to a model through the tap."""

from __future__ import annotations

import asyncio
import re
import time
import zlib
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from backslide.core.errors import EndpointError
from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json, parse_json
from backslide.core.streams import CutShort, join_stream
from backslide.core.types import CallUsage, Reply, Step, ToolCall
from backslide.core.vendors import read_response
from backslide.core.version import ModelSpec
from backslide.core.wire import count as tokens_in
from backslide.core.wire import error_in, message_of
from backslide.services.caller import Caller
from backslide.services.prices import cost_of
from backslide.services.rules import Rules
from backslide.targets.failures import ModelFailure, failure
from backslide.targets.http import Response
from backslide.targets.tap import stubs
from backslide.targets.tap.formats import ModelCall, model_call
from backslide.targets.tap.server import Tapped

_FORBIDDEN = '{"error": "this call is not allowed"}'
_DENIED = (401, 402, 403, 407)
_TELLING_HEADERS = re.compile(r"authorization|.*api-key|anthropic-.*|openai-(beta|project)")
_RENEWED = re.compile(r"(AWS4|Bearer (eyJ|ya29\.)).*")
"""A signature, or a token that lasts an hour. It would stop every step from being reused."""
Spend = Callable[[ModelSpec], Awaitable[float]]
"""Counts a step or refuses it, and waits for its turn. It gives the seconds that it waited."""


class _NotKept(Exception):
    """A response that the application gets, and the store does not."""

    def __init__(self, answer: Response, why: Exception) -> None:
        super().__init__(str(why))
        self.answer = answer
        self.unknown_model = isinstance(why, EndpointError) and why.unknown_model


class Trace:
    def __init__(self, caller: Caller, spec: ModelSpec, rules: Rules, spend: Spend) -> None:
        self.rules = rules
        self.steps: list[Step] = []
        self.models: set[str] = set()
        """Those that the application asked for, before any swap."""
        self.outages: dict[str, EndpointError] = {}
        """The steps that no provider answered, unless a retry was."""
        self.stopped: EndpointError | None = None
        """Why the tap let the application go no further."""
        self.ran_out_of_turns = False
        self.waited = 0.0
        """The seconds for which pacing held its steps back."""
        self.on_step: Callable[[ModelCall, Step, Any], None] | None = None
        """Told each step, with its whole response."""
        self._caller, self._spec, self._spend = caller, spec, spend
        self._taken: set[str] = set()
        self._open: set[asyncio.Task[Any]] = set()

    async def handle(self, exchange: Tapped) -> None:
        if (call := model_call(exchange.method, exchange.url, exchange.body)) is None:
            await exchange.forward(exchange.url, exchange.body, self._spec.timeout, relay=True)
            return
        self._caller.keys |= exchange.keys
        self._open.add(task := asyncio.create_task(self._converse(exchange, call)))
        try:
            await task
        except EndpointError as error:
            if error not in self.outages.values():
                self.stopped = self.stopped or error
                exchange.refuse(str(error))
        finally:
            self._open.remove(task)

    async def settled(self) -> None:
        """Wait for the steps that the application did not wait for."""
        if self._open:
            await asyncio.wait(self._open)

    async def _converse(self, exchange: Tapped, call: ModelCall) -> None:
        """Ask the model until it says something that the application may have."""
        rules = self.rules
        if call.step is None:
            self._refuse_unread(call, rewritten=bool(self._spec.rewrites))
            exchange.answer((await self._step(exchange, self._swapped(call), relay=True))[1])
            return
        place, items = len(call.history), list[Any]()
        for hidden in reversed(rules.hidden):
            call = hidden.put_back(call)
        call = self._swapped(call)
        if self._spec.rewrites:
            call = call.with_texts(self._rewritten, "user")
        is_held = call.format != "embeddings" and bool(rules.tool_results or rules.forbids)
        if is_held and call.step and call.step.tools and call.choices > 1:
            raise EndpointError("the tap can guard the tools of only one choice, so set `n` to 1")
        for turn in count(1):
            sent = call.with_history(call.history + items) if items else call
            at, answer = await self._step(exchange, sent, relay=not is_held)
            if (reply := self.steps[at].reply) is None and answer.status == 200:
                self._refuse_unread(call)
            for ran in reply.hosted if reply else ():
                if ran.name in rules.tool_results:
                    raise EndpointError(f"the provider ran {ran.name} itself, not its stub")
            calls = [replace(c, result=self._result(c)) for c in reply.tool_calls] if reply else []
            stubbed = [index for index, one in enumerate(calls) if one.result is not None]
            if not (reply and stubbed):
                break
            self.steps[at] = replace(self.steps[at], reply=replace(reply, tool_calls=tuple(calls)))
            form = "legacy `functions`" if call.body.get("functions") else call.format
            if form not in stubs.STUBBED_FORMATS:
                raise EndpointError(
                    f"the tap cannot answer {calls[stubbed[0]].name} in the {form} format, "
                    "so the call was not delivered. If the application answers it from "
                    "`tool_results` itself, set `tap: false`"
                )
            body = _whole(answer.data)
            items += stubs.answered(call.format, body, calls)
            if len(stubbed) < len(calls):
                data = stubs.without_calls(call.format, answer.data, body, stubbed)
                answer, reply = answer._replace(data=data), read_response(_whole(data)).reply
                break
            if turn >= rules.max_turns:
                self.ran_out_of_turns = True
                raise EndpointError(f"the model was still calling tools after {turn} turns")
        if items and reply:
            rules.hidden.append(stubs.Hidden(call.format, items, place, reply))
        exchange.answer(answer)

    def _result(self, made: ToolCall) -> str | None:
        """What the tap answers to a call that the application must not get."""
        rules = self.rules
        if rules.forbids and rules.forbids(made):
            return _FORBIDDEN
        offered = {tool.name: tool for step in self.steps for tool in step.tools}
        if made.name not in rules.tool_results and (slip := rules.misspelling(made, offered)):
            raise EndpointError(f"a call was held back, for `tool_results` or `never`: {slip}")
        return rules.tool_results.get(made.name)

    def _refuse_unread(self, call: ModelCall, *, rewritten: bool = False) -> None:
        guards_tools = self.rules.tool_results or self.rules.forbids
        if rewritten or (guards_tools and re.search(rb'"(tools|functions)"', call.data)):
            raise EndpointError(f"a call to {call.model} cannot be read, so it cannot be changed")

    def _swapped(self, call: ModelCall) -> ModelCall:
        self.models.add(call.model)
        swapped = self._spec.swaps.get(call.model)
        return call.with_model(swapped) if swapped else call

    def _rewritten(self, text: str) -> str:
        for old, new in self._spec.rewrites:
            text = text.replace(old, new)
        return text

    async def _step(
        self, exchange: Tapped, call: ModelCall, *, relay: bool
    ) -> tuple[int, Response]:
        """Make one call, or take it from the store. Gives its place in `steps`."""
        if self.stopped:
            raise self.stopped
        step = call.step or Step(call.model)
        nudged = self._nudged(call, step, exchange)
        at, key = len(self.steps), self._key(exchange, nudged, step)
        self.steps.append(step := replace(step, status=0, nudged=nudged is not call))
        spec = replace(self._spec, name=f"python:{call.model}", base_url=call.url.partition("?")[0])
        send = partial(self._send, exchange, nudged, key, relay=relay)
        started, body = time.monotonic(), None
        try:
            pay = partial(self._caller.budget.metered, spec, nudged.body, send)
            stored, drawn = await self._caller.reuse(key, pay, anew=self.rules.anew)
            self.outages.pop(key, None)
            data = zlib.decompress(b64decode(stored.extra["wire"]))
            answer = Response(200, {"content-type": stored.extra["type"]}, data)
            reply = replace(stored, extra={}, cost=cost_of(spec, stored))
            searched = stored.extra["searched"]
            step = replace(step, status=200, stored_at=drawn, reply=reply, searched=searched)
            if drawn and self.rules.timed:
                await asyncio.sleep((reply.seconds or 0) - (time.monotonic() - started))
        except _NotKept as error:
            self._taken.remove(key)  # A retry is the same step.
            answer, step = error.answer, replace(step, unknown_model=error.unknown_model)
            step = replace(step, status=answer.status, error=str(error))
        except EndpointError as error:
            self._taken.remove(key)
            self.steps[at] = step = replace(step, error=str(error))
            if self.on_step and key in self.outages:
                self.on_step(call, step, None)
            raise
        self.steps[at] = step
        if self.on_step:
            with suppress(ValueError):
                body = _whole(answer.data)
            self.on_step(call, step, body)
        return at, answer

    def _nudged(self, call: ModelCall, step: Step, exchange: Tapped) -> ModelCall:
        """With its system prompts nudged or, if it has none, what the user said."""
        if not (self.rules.nudge and step.messages and exchange.can_be_changed):
            return call
        has_rules = any(message.sets_rules for message in step.messages)
        return call.with_texts(self.rules.nudge, *([] if has_rules else ["user"]))

    def _key(self, exchange: Tapped, call: ModelCall, step: Step) -> str:
        """A step's store key. Cases share only embeddings, to keep their draws independent."""
        rules, url = self.rules, re.sub(r"\bkey=[^&]*", "", call.url)
        headers = sorted(
            (name.lower(), _RENEWED.sub("", value))
            for name, value in exchange.headers.items()
            if _TELLING_HEADERS.fullmatch(name.lower())
        )
        draw = None if call.format == "embeddings" else (rules.case, rules.draw, rules.turn)
        body = call.data.decode("latin-1")
        # Where a provider gives a tool call no id, frameworks make one up at random.
        for number, made in enumerate(c for m in step.messages for c in m.tool_calls if c.id):
            body = body.replace(dump_json(made.id), f"call {number}")
        asked = digest(self._spec.version, draw, url, headers, body)
        keys = (digest("step", asked, occurrence) for occurrence in count())
        self._taken.add(key := next(key for key in keys if key not in self._taken))
        return key

    async def _send(self, exchange: Tapped, call: ModelCall, key: str, *, relay: bool) -> Reply:
        """The provider's reply, with its bytes in `extra`."""
        if (call.url, call.data) != (exchange.url, exchange.body) and not exchange.can_be_changed:
            raise EndpointError(f"a call to {call.model} is signed with a key that Backslide lacks")
        self.waited += await self._spend(self._spec)
        started = time.monotonic()
        try:
            answer = await exchange.forward(call.url, call.data, self._spec.timeout, relay=relay)
        except EndpointError as error:
            self.outages[key] = error
            raise
        seconds = round(time.monotonic() - started, 4)
        try:
            reply, searched = self._read(call, answer, key)
        except (ValueError, EndpointError) as error:
            raise _NotKept(answer, error) from None
        kind = answer.headers.get("content-type", "application/json")
        wire = b64encode(zlib.compress(answer.data, 1)).decode()
        return replace(
            reply, seconds=seconds, extra={"searched": searched, "type": kind, "wire": wire}
        )

    def _read(self, call: ModelCall, answer: Response, key: str) -> tuple[Reply, bool]:
        """The reply, and whether the model drew on a search. Raises where there is none."""
        body = None
        try:
            body = _whole(answer.data)
        except CutShort as cut:
            self.outages[key] = EndpointError(f"{call.model}: {cut}", unavailable=True)
        except ValueError:
            pass
        if answer.status != 200 or error_in(body):
            said = error_in(body) or message_of(body)
            text = self._caller.redactor().text(message_of(said) or answer.data.decode("latin-1"))
            error = failure(answer.status, answer.headers, said, " ".join(text.split())[:300], ())
            is_denied = answer.status in _DENIED or "api key" in text.lower()
            if not isinstance(error, ModelFailure) and (error.unavailable or is_denied):
                self.outages[key] = error
            raise error
        if call.format == "embeddings" and isinstance(body, dict):
            used = tokens_in(body, "usage", "prompt_tokens")
            usage = (CallUsage(call.model, used, 0),)
            reply = Reply(model=call.model, input_tokens=used, billed_output_tokens=0, usage=usage)
            return reply, False
        if call.step is None:
            raise ValueError("its request is in no format that the tap reads")
        parsed = read_response(body, call.format)  # type: ignore[arg-type]
        return parsed.reply, parsed.searched


def _whole(data: bytes) -> Any:
    """A response's JSON, as it would be unstreamed."""
    with suppress(ValueError):
        if isinstance(body := parse_json(data.decode()), dict):
            return body
    return join_stream(data)
