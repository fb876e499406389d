"""The tap's endpoint. It passes a request on to the address that the application meant.

That address is in the request's path: `/LANE/https/api.openai.com/v1/...`. A lane is a secret
that one process has, so the tap knows whose request it is, and answers no other program.
"""

from __future__ import annotations

import asyncio
import os
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import aiohttp
from aiohttp import web
from dotenv import dotenv_values
from multidict import CIMultiDict
from yarl import URL

from backslide.core.errors import EndpointError
from backslide.core.jsontext import dump_json
from backslide.core.keys import SHORTEST_KEY, labelled_values
from backslide.targets.aws import is_signed, signed_again
from backslide.targets.http import Response, proxy_for
from backslide.targets.tap.formats import HOOKED_PATHS

_HOOKS = Path(__file__).with_name("hooks")
_LARGEST_BODY = 100_000_000
_CREDENTIALS = re.compile("(?i)authorization|api-key")
_FOR_ONE_HOP = frozenset(
    {"host", "connection", "keep-alive", "content-length", "transfer-encoding", "expect", "te"}
    | {"upgrade", "proxy-authorization", "proxy-connection", "accept-encoding"}
)
_VARIABLES = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "OPENAI_API_BASE": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
    "GROQ_BASE_URL": "https://api.groq.com",
    "AZURE_OPENAI_ENDPOINT": "",
    "OLLAMA_HOST": "",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "",
}
"""Where the SDKs look for an address, and where they go without one."""


class Tapped:
    """One request of an application, and the way back to it."""

    def __init__(self, tap: Tap, request: web.BaseRequest, url: str, body: bytes) -> None:
        self.method, self.url, self.body = request.method, url, body
        self.headers = _passed_on(request.headers)
        self.response: web.StreamResponse | None = None
        self._tap, self._request = tap, request

    @property
    def keys(self) -> set[str]:
        """The application's own credentials, which a provider's error may quote."""
        values = (v for name, v in self.headers.items() if _CREDENTIALS.search(name))
        keys = {value.rpartition(" ")[2] for value in values if not value.startswith("AWS4")}
        return {key for key in keys if len(key) >= SHORTEST_KEY} | labelled_values(self.url)

    @property
    def can_be_changed(self) -> bool:
        return not is_signed(self.headers) or bool(signed_again(self.url, self.headers, self.body))

    async def forward(self, url: str, body: bytes, timeout: float, *, relay: bool) -> Response:
        """Ask the provider. With `relay`, the application gets each byte as it arrives."""
        headers = self.headers
        # A signature covers the body, and the host, which a variable may have made ours.
        is_ours = self._request.host == self._tap.host
        if is_signed(headers) and (is_ours or (url, body) != (self.url, self.body)):
            headers = CIMultiDict(signed_again(url, headers, body) or headers)
        target, data = URL(url, encoded=True), bytearray()
        try:
            async with self._tap.session.request(
                self.method,
                target,
                data=body or None,
                headers=headers,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=timeout),
                proxy=self._tap.proxy_for(target.scheme, target.raw_authority),
            ) as upstream:
                back = _passed_on(upstream.headers)
                if relay:
                    self.response = web.StreamResponse(status=upstream.status, headers=back)
                    if not self.response.headers.pop("content-encoding", None):
                        self.response.content_length = upstream.content_length
                    await self._relay(b"")
                async for chunk in upstream.content.iter_any():
                    data += chunk
                    if len(data) > _LARGEST_BODY:
                        raise ValueError(f"the response is over {_LARGEST_BODY:,} bytes")
                    if relay:
                        await self._relay(chunk)
                back.pop("content-encoding", None)
                return Response(upstream.status, back, bytes(data))
        except (aiohttp.ClientError, OSError, ValueError) as error:
            self.response = None
            problem = f"no reply from {target.origin()}: {type(error).__name__}"
            raise EndpointError(problem, unavailable=True) from None

    def answer(self, answer: Response) -> None:
        """Send a whole response, unless it has been relayed."""
        if self.response is None:
            status, headers, data, _ = answer
            self.response = web.Response(status=status, headers=headers, body=data)

    def refuse(self, why: str) -> None:
        """Answer with an error that no SDK tries again."""
        error = {"error": {"type": "invalid_request_error", "message": f"Backslide: {why}"}}
        self.answer(Response(400, {"content-type": "application/json"}, dump_json(error).encode()))

    async def _relay(self, chunk: bytes) -> None:
        """Pass a chunk on. If the application has hung up, the response is still read whole."""
        assert self.response is not None
        with suppress(ConnectionError):
            await (self.response.write(chunk) if chunk else self.response.prepare(self._request))


Handler = Callable[[Tapped], Awaitable[None]]


class Lane:
    """The address of one process. Its requests go to `handler`."""

    def __init__(self, address: str, handler: Handler) -> None:
        self.address, self.handler = address, handler
        self.hook = f"{address} {HOOKED_PATHS}"
        """What the hooks in `hooks/` need to know."""

    def environment(self, variables: Mapping[str, str], folder: Path) -> dict[str, str]:
        """The variables under which a program, started in `folder`, calls models through the tap.

        Python and Node are hooked. Any other program must honour the SDKs' variables.
        """
        stated = {**dotenv_values(folder / ".env"), **variables}
        meant = {name: stated.get(name) or usual for name, usual in _VARIABLES.items()}
        openai = stated.get("OPENAI_BASE_URL") or meant["OPENAI_API_BASE"]
        meant |= {n: openai for n in ("OPENAI_BASE_URL", "OPENAI_API_BASE") if not stated.get(n)}
        diverted = {
            name: f"{self.address}/{url.replace('://', '/', 1)}"
            for name, url in meant.items()
            if url.startswith(("http://", "https://"))
        }
        paths = [str(_HOOKS), variables.get("PYTHONPATH")]
        preload = dump_json(str(_HOOKS / "preload.cjs"))
        proxied = any(name.lower() in ("http_proxy", "all_proxy") for name in variables)
        unproxied = variables.get("no_proxy") or variables.get("NO_PROXY") or ""
        return {
            **variables,
            **diverted,
            **dict.fromkeys(("no_proxy", "NO_PROXY") if proxied else (), f"127.0.0.1,{unproxied}"),
            "BACKSLIDE_TAP": self.hook,
            "BACKSLIDE_TAP_ADDED": " ".join(diverted.keys() - variables.keys()),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "NODE_OPTIONS": f"--require {preload} {variables.get('NODE_OPTIONS', '')}",
        }


NewLane = Callable[[], Awaitable[Lane]]


class Tap:
    """Listens from the first `open` until `close`."""

    def __init__(self) -> None:
        self.host = ""
        self._lanes: dict[str, Lane] = {}
        self.proxy_for = cache(proxy_for)
        self._starting = asyncio.Lock()

    async def open(self, handler: Handler) -> Lane:
        async with self._starting:
            if not self.host:
                await self._start()
        name = secrets.token_hex(16)
        lane = self._lanes[name] = Lane(f"http://{self.host}/{name}", handler)
        return lane

    def shut(self, lane: Lane) -> None:
        """Answer no more requests on this lane."""
        del self._lanes[lane.address.rpartition("/")[2]]

    async def close(self) -> None:
        if self.host:
            await self.session.close()
            await self._runner.cleanup()
            self.host = ""

    async def _start(self) -> None:
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "content-type", "user-agent"),
        )
        server = web.Server(self._serve, access_log=None, auto_decompress=False)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.host = f"127.0.0.1:{self._runner.addresses[0][1]}"

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        _, name, scheme, rest = [*request.raw_path.split("/", 3), "", ""][:4]
        if name not in self._lanes or scheme not in ("http", "https"):
            return web.Response(status=404)
        handler = self._lanes[name].handler
        with suppress(ConnectionError):
            body = await request.clone(client_max_size=_LARGEST_BODY).read()
            exchange = Tapped(self, request, f"{scheme}://{rest}", body)
            with suppress(EndpointError):
                await handler(exchange)
            if exchange.response is not None:
                return exchange.response
        if request.transport:  # The provider was unreachable, so drop the connection too.
            request.transport.close()
        return web.Response(status=502)


def _passed_on(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict(item for item in headers.items() if item[0].lower() not in _FOR_ONE_HOP)
