"""A deployed service as the model."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from backslide.core import placeholders
from backslide.core.errors import EndpointError, UsageError
from backslide.core.jsontext import dump_json, steps_of, value_at
from backslide.core.types import Reply
from backslide.core.vendors import format_of
from backslide.core.version import ModelSpec, Request
from backslide.targets.answers import is_envelope, raise_if_error, reply_of, with_extras
from backslide.targets.application import offered, refuse_real_tools, refuse_what_is_lost
from backslide.targets.client import Client, Params, Spend
from backslide.targets.failures import ModelFailure
from backslide.targets.http import Endpoint, Joined, Response


class ServiceClient(Client):
    def __init__(self, spec: ModelSpec, root: Path) -> None:
        self._spec, self._http = spec, Endpoint(replace(spec, base_url=spec.base_url or spec.name))
        self.endpoint, self.secrets = self._http.address, self._http.secrets

    def identity(self, request: Request, params: Params) -> Any:
        return self._spec.version, self._spec.options.get("output"), self._body(request, params)

    def takes(self, *fields: str) -> bool:
        body = self._spec.options.get("body")
        return body is None or not set(placeholders.names_in(body)).isdisjoint(fields)

    def names(self, variable: str) -> bool:
        return self._spec.options.get("body") is not None and self.takes(variable)

    def prepare(self) -> None:
        self._http.prepare()

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        self._http.raise_if_halted()
        spend()
        payload = dump_json(self._body(request, params)).encode(errors="replace")

        def read(response: Response) -> Reply:
            return replace(self._read(response), seconds=response.seconds)

        try:
            return await self._http.send("", payload, read)
        except ModelFailure as answered:
            return answered.reply

    async def close(self) -> None:
        await self._http.close()

    def _body(self, request: Request, params: Params) -> Any:
        fields = offered(self.endpoint, request, params)
        if (body := self._spec.options.get("body")) is None:
            return fields
        values, taken = {**fields.get("variables", {}), **fields}, set(placeholders.names_in(body))
        if missing := sorted(taken - values.keys()):
            raise UsageError(f'body: "{missing[0]}" is not one of: {", ".join(values)}')
        if taken <= {"conversation"}:
            raise UsageError(
                'body: it holds nothing of the case. Place the query, as "{{ query }}".'
            )
        if request.tool_results and "tool_results" not in taken:
            refuse_real_tools(f"the `body` for {self.endpoint}", "a service has no tap")
        has_history = any(message.role == "assistant" for message in request.messages)
        refuse_what_is_lost(f"the `body` for {self.endpoint}", request, taken, has_history)
        try:
            return placeholders.fill(body, values)
        except ValueError as error:
            raise UsageError(f"body: {error}") from None

    def _read(self, response: Response) -> Reply:
        path = self._spec.options.get("output")
        body = self._http.body_of(response, path)
        if body is None:
            if path or not response.headers.get("content-type", "").startswith("text/plain"):
                raise ValueError("it is neither JSON, plain text nor a stream")
            return reply_of(response.text, self.endpoint)
        raise_if_error(body, self.endpoint)
        if isinstance(body, Joined):
            return reply_of(body, self.endpoint)
        if path:
            return self._named(body, path)
        if isinstance(body, dict) and not is_envelope(body):
            raise self._no_output("which field is the reply?", body)
        return reply_of(body, self.endpoint)

    def _named(self, body: Any, path: str) -> Reply:
        """The reply at `output`, with the errors, calls and ending of each object around it."""
        value, holders = body, []
        for step in steps_of(path, body):
            if isinstance(value, dict):
                raise_if_error(value, self.endpoint)
                holders.append(value)
            value = value_at(value, str(step))
        if vendors := next(filter(format_of, holders), None):
            reply = reply_of(vendors, self.endpoint)
            if value is not None or not reply.text:
                return replace(reply, text=value) if isinstance(value, str) else reply
        if value is None:
            raise self._no_output(f'it has no "{path}".', body)
        reply = reply_of(value, self.endpoint)
        for holder in () if is_envelope(value) else holders:
            reply = with_extras(reply, holder)
        return reply

    def _no_output(self, problem: str, body: Any) -> EndpointError:
        fields = ", ".join(body) if isinstance(body, dict) else "no fields"
        return EndpointError(
            f"{self.endpoint} answered, but {problem} It has {fields}. Name one under the model's "
            "`output`, or `$` for the whole."
        )
