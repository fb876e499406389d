"""A config's own providers: `echo`, a class or function in a file, `exec:` and `http`."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from backslide.core.errors import EndpointError
from backslide.core.hashes import digest
from backslide.core.jinja import TemplateError
from backslide.core.jsontext import map_leaves, scrub
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request
from backslide.core.wire import count
from backslide.programs.processes import output_of, words_of
from backslide.programs.workers import Code, NotRun, Thrown, interpreter
from backslide.promptfoo import nunjucks
from backslide.promptfoo.files import is_file
from backslide.promptfoo.scripts import Scripts, code_file
from backslide.promptfoo.values import as_text, stringify, structure_of
from backslide.targets.application import Program
from backslide.targets.client import Params, Spend
from backslide.targets.http import Endpoint, Response

_FREE = ("echo", "given", "error")
_EXPRESSION = (
    "const made = ({}\n); return typeof made === 'function' ? made(json, text, context) : made"
)


def connect(spec: ModelSpec, root: Path) -> ProviderClient:
    return ProviderClient(spec, Path(spec.options.get("folder", root)))


class ProviderClient(Program):
    def __init__(self, spec: ModelSpec, root: Path) -> None:
        super().__init__(spec, root)
        self.endpoint = self._kind = spec.options["kind"]
        self._config, self._session = spec.options["config"], uuid.uuid4().hex
        self.who = self.who.removeprefix("promptfoo:")
        python = self._config.get("pythonExecutable") or spec.options.get("python")
        self._scripts = Scripts(self.tree, python, seconds=spec.timeout)
        self._endpoints: dict[str, Endpoint] = {}

    @property
    def secrets(self) -> tuple[str, ...]:  # type: ignore[override]
        own = (key for endpoint in self._endpoints.values() for key in endpoint.secrets)
        return (*super().secrets, *own)

    def identity(self, request: Request, params: Params) -> Any:
        # What is deployed can change while its address does not.
        code = self._session if self._kind == "http" else "" if self._kind in _FREE else self.code
        return code, self.spec.options, request.messages, request.inputs

    def prepare(self) -> None:
        code = self._parser() if self._kind == "http" else code_file(self.spec.target)
        if code and self._kind != "exec":
            interpreter(code.language, self.tree.root, self._config.get("pythonExecutable"))

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        prompt, inputs = request.messages[-1].content, request.inputs or {}
        if self._kind == "error":
            raise EndpointError(prompt)
        if self._kind in _FREE:
            return _reply({"output": inputs.get("output", prompt), "cost": 0}, self.who)
        context = {"vars": inputs.get("variables", {}), "prompt": {"raw": prompt, "label": prompt}}
        call = {"code": self._code, "exec": self._exec, "http": self._http}[self._kind]
        spend()
        try:
            async with self.running():
                return await call(prompt, context)
        except (Thrown, NotRun, TemplateError) as error:
            raise EndpointError(f"{self.who}: {error}") from None

    async def close(self) -> None:
        self._scripts.close()
        for endpoint in self._endpoints.values():
            await endpoint.close()
        await super().close()

    @property
    def _options(self) -> dict[str, Any]:
        config = {**self._config, "basePath": str(self.tree.folder())}
        return {"id": self.spec.target, "config": config}

    async def _code(self, prompt: str, context: Mapping[str, Any]) -> Reply:
        code = code_file(self.spec.target.removeprefix("python:"), "call_api")
        assert code
        arguments: dict[str, Any] = {"prompt": prompt, "context": context}
        if code.language == "python":
            arguments = {"prompt": prompt, "options": self._options, "context": context}
        once = partial(self._scripts.worker(code).run, code, arguments, self._options)
        value, seconds = await self.attempts.run(once)
        return replace(_reply(value, self.who), seconds=seconds)

    async def _exec(self, prompt: str, context: Mapping[str, Any]) -> Reply:
        words = words_of(self.spec.target.removeprefix("exec:"))
        words += [prompt, stringify(self._options), stringify(context)]
        once = partial(output_of, words, b"", self.tree, self.spec.timeout, self.who)
        return Reply((await self.attempts.run(once)).strip())

    async def _http(self, prompt: str, context: Mapping[str, Any]) -> Reply:
        config, values = self._config, {**context["vars"], "prompt": prompt}
        fill = partial(nunjucks.render, variables=values)
        url = fill(config.get("url") or self.spec.target)
        if query := map_leaves(config.get("queryParams"), fill):
            url += ("&" if "?" in url else "?") + urlencode(query)
        headers = {name: fill(str(value)) for name, value in (config.get("headers") or {}).items()}
        if (key := digest(url, headers)) not in self._endpoints:
            self._endpoints[key] = Endpoint(replace(self.spec, base_url=url, headers=headers))
        endpoint = self._endpoints[key]
        body = map_leaves(config.get("body"), lambda text: _structured(fill(text)))
        payload = b"" if body is None else scrub(as_text(body)).encode()
        method = str(config.get("method") or ("GET" if body is None else "POST")).upper()

        def read(response: Response) -> tuple[Any, Response]:
            # A 200 is for `transformResponse` to judge, whatever it holds.
            if response.status == 200:
                return structure_of(response.text), response
            return endpoint.body_of(response), response

        json, response = await endpoint.send("", payload, read, method)
        output = response.text if json is None else json
        if parser := self._parser():
            about = {"data": json, "status": response.status, "headers": dict(response.headers)}
            arguments = {"json": json, "text": response.text, "context": {"response": about}}
            output = await self._scripts.run(parser, arguments)
        is_whole = parser and isinstance(output, dict) and output.keys() & {"output", "error"}
        reply = _reply(output if is_whole else {"output": output}, self.who)
        return replace(reply, seconds=response.seconds)

    def _parser(self) -> Code | None:
        written = self._config.get("transformResponse") or self._config.get("responseParser")
        if is_file(written):
            return code_file(written)
        return written and Code("javascript", _EXPRESSION.format(written.strip().rstrip(";")))


def _structured(text: str) -> Any:
    return text if (value := structure_of(text)) is None else value


def _reply(value: Any, who: str) -> Reply:
    if isinstance(value, dict) and value.get("error"):
        raise EndpointError(scrub(f"{who} reported an error: {as_text(value['error'])}"))
    if not isinstance(value, dict) or value.get("output") is None:
        raise EndpointError(f"{who} gave no output")
    return Reply(
        scrub(as_text(value["output"])),
        input_tokens=count(value, "tokenUsage", "prompt") or None,
        billed_output_tokens=count(value, "tokenUsage", "completion") or None,
        cost=value["cost"] if isinstance(value.get("cost"), int | float) else None,
        extra={
            "structured": not isinstance(value["output"], str),
            "response": stringify({key: item for key, item in value.items() if key != "output"}),
        },
    )
