"""A chat model behind an HTTP endpoint. Tool results are fed back until it answers."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import quote

from backslide.core.errors import EndpointError
from backslide.core.jsontext import dump_json
from backslide.core.types import NO_RESULT, Message, Reply
from backslide.core.vendors import Parsed, parse_response, read_response
from backslide.core.version import ModelSpec, Request, model_of
from backslide.core.wire import BROKEN_CALL, count, without_reasoning
from backslide.targets.bodies import Json
from backslide.targets.client import Client, Params, Spend, as_one
from backslide.targets.failures import ModelFailure, raise_if_truncated
from backslide.targets.http import Endpoint, Response
from backslide.targets.sending import MESSAGES, Wire, refuse_unsendable

_OUR_LIMITS = (4096, 20_000)
"""Anthropic demands `max_tokens`. Every model takes the first, and thinking may need the second."""
_PAUSE, _MOST_PAUSES = "pause_turn", 5


class RemoteClient(Client):
    def __init__(self, spec: ModelSpec, http: Endpoint, wire: Wire) -> None:
        self._spec, self._http, self._wire = spec, http, wire
        self._path = wire.path.format(model=quote(spec.target, safe=""))
        self.endpoint = http.address

    @property
    def secrets(self) -> tuple[str, ...]:  # type: ignore[override]
        return self._http.secrets

    def identity(self, request: Request, params: Params) -> Any:
        refuse_unsendable(self._spec.name, self._wire, request, params)
        return request, params

    def prepare(self) -> None:
        self._http.prepare()

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        """If a token limit that we chose cuts the reply off, ask again with a higher one."""
        self._http.raise_if_halted()
        if self._wire is not MESSAGES or "max_tokens" in params:
            return await self._converse(request, dict(params), spend)
        for room in _OUR_LIMITS:
            limit = room + count(dict(params), "thinking", "budget_tokens")
            reply = await self._converse(request, {"max_tokens": limit, **params}, spend)
            used_up = not reply.text or (reply.billed_output_tokens or 0) >= limit
            if not (reply.finish == "length" and used_up):
                return reply
        raise EndpointError(
            f"the reply needs more than {limit:,} tokens: set `max_tokens` in the model's `params`"
        )

    async def close(self) -> None:
        await self._http.close()

    async def _converse(self, request: Request, params: Json, spend: Spend) -> Reply:
        body = self._wire.body(model_of(self._spec), request, params)
        stubs, turns = request.tool_results, list[Reply]()
        while True:
            reply = _without_reasoning(await self._turn(body, spend), request)
            calls = [replace(call, turn=len(turns)) for call in reply.tool_calls]
            turns.append(replace(reply, tool_calls=tuple(calls)) if calls else reply)
            if not (stubs and calls and reply.finish == "stop" and calls[-1].name != BROKEN_CALL):
                return as_one(turns)
            if len(turns) >= request.max_turns:
                return replace(as_one(turns), finish="turn_limit")
            calls = [replace(call, result=stubs.get(call.name, NO_RESULT)) for call in calls]
            turns[-1] = replace(reply, tool_calls=tuple(calls))
            results = [Message("tool", c.result or "", tool_call_id=c.id or c.name) for c in calls]
            body[self._wire.history] += self._wire.messages(results)

    async def _turn(self, body: Json, spend: Spend) -> Reply:
        """Add the model's next turn to the body. Anthropic may pause one, and must be asked on."""
        pieces: list[Reply] = []
        is_paused = True

        async def send() -> Reply:
            nonlocal is_paused
            spend()
            try:
                read = partial(self._read, body)
                parsed = await self._http.send(self._path, dump_json(body).encode(), read)
            except ModelFailure as answered:
                parsed = Parsed(answered.reply, [], None)
            body.get(self._wire.history, []).extend(parsed.items)
            is_paused = parsed.reason == _PAUSE
            return parsed.reply

        while is_paused:
            if len(pieces) == _MOST_PAUSES:
                raise EndpointError(f"the model paused its turn {_MOST_PAUSES} times")
            pieces.append(await (self.meter(body, send) if self.meter else send()))
        if len(pieces) == 1:
            return pieces[0]
        text = "".join(piece.text for piece in pieces)
        return replace(as_one(pieces), text=text, interim=(), output_tokens=None)

    def _read(self, body: Json, answer: Response) -> Parsed:
        response = self._http.body_of(answer)
        is_paused = self._wire is MESSAGES and response["stop_reason"] == _PAUSE
        read = parse_response if is_paused else read_response
        parsed = read(response, self._wire.form, answer.seconds)
        if self._spec.provider == "ollama" or response.get("system_fingerprint") == "fp_ollama":
            raise_if_truncated(body, parsed.reply.input_tokens)
        return parsed


def _without_reasoning(reply: Reply, request: Request) -> Reply:
    prompt = "\n".join([request.system, *(message.content for message in request.messages)])
    answer = without_reasoning(reply.text, prompt=prompt)
    if answer == reply.text:
        return reply
    counted_apart = reply.output_tokens != reply.billed_output_tokens
    return replace(reply, text=answer, output_tokens=reply.output_tokens if counted_apart else None)
