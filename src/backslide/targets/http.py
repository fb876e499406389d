"""One HTTP endpoint: its key, pacing, timeouts and retries."""

from __future__ import annotations

import os
import random
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlsplit

from backslide.core.errors import EndpointError, UsageError
from backslide.core.jsontext import JsonError, dump_json, parse_json
from backslide.core.limits import MAX_REPLY_BYTES
from backslide.core.redact import Redactor
from backslide.core.version import ModelSpec
from backslide.targets.failures import error_in, failure

if TYPE_CHECKING:
    import aiohttp
    import tenacity

T = TypeVar("T")
_FAILURES_UNTIL_DOWN = 12
_SHORTEST_KEY = 8
"""A shorter key is a placeholder such as `none`, and masking it would only damage replies."""


@dataclass(frozen=True, slots=True)
class Vendor:
    """Where a wire format lives by default, and how it takes a key."""

    url: str
    url_env: str
    key_env: str
    headers: Callable[[str], Mapping[str, str]]


class Endpoint:
    """Posts JSON. After a failure that no call can get past, it makes no more calls."""

    def __init__(self, spec: ModelSpec, vendor: Vendor, key: str | None = None) -> None:
        """`key` is given for a server that we started ourselves, which needs no proxy."""
        self._spec, self._vendor, self._ours = spec, vendor, key is not None
        base = os.path.expandvars(spec.base_url or os.environ.get(vendor.url_env) or vendor.url)
        self._url = _parsed(base)
        self.address = f"{self._url.scheme}://{self._url.netloc.rpartition('@')[2]}{self._url.path}"
        self._key_env = vendor.key_env if spec.api_key_env is None else spec.api_key_env
        self._key = key or os.environ.get(self._key_env, "").strip()
        self._own_headers = {name: os.path.expandvars(v) for name, v in spec.headers.items()}
        private = [value for name, value in self._own_headers.items() if _is_private(name)]
        words = [word for value in private for word in value.split()[-1:]]
        keys = (self._key, self._url.password or "", *words)
        self.secrets = tuple(key for key in keys if len(key) >= _SHORTEST_KEY)
        self._mask = Redactor(key for key in keys if len(key) >= _SHORTEST_KEY // 2).text
        self._pace = None
        if spec.requests_per_minute:
            from aiolimiter import AsyncLimiter

            self._pace = AsyncLimiter(1, 60 / spec.requests_per_minute)
        self._session: aiohttp.ClientSession | None = None
        self._halted: EndpointError | None = None
        self._failures = 0

    def prepare(self) -> None:
        needs_key = self._spec.api_key_env or self.address == self._vendor.url
        if needs_key and not self._key:
            # A key pasted where its variable's name belongs must not be repeated.
            named = self._key_env if self._key_env.isidentifier() else "that api_key_env names"
            raise UsageError(f"{self._spec.name} needs a key: set the environment variable {named}")
        for name, value in self._headers.items():
            if not (value.isascii() and value.isprintable()) or "${" in value:
                raise UsageError(
                    f"the {name} header holds an unset ${{VARIABLE}} or a character that HTTP "
                    "cannot carry"
                )

    def raise_if_halted(self) -> None:
        if error := self._halted:
            raise EndpointError(str(error), fatal=True, unavailable=error.unavailable)

    async def post(self, path: str, body: Mapping[str, Any], read: Callable[[Any], T]) -> T:
        """What `read` makes of the response. A body that it cannot read is retried."""
        attempt = partial(self._attempt, path, dump_json(body).encode(), read)
        try:
            try:
                answer = await attempt()
            except EndpointError as first:
                answer = await _retried(attempt, first, self._spec.retries)
        except EndpointError as error:
            self._failures += error.unavailable
            if error.fatal or self._failures >= _FAILURES_UNTIL_DOWN:
                self._halted = self._halted or error
                error.fatal = True
            raise
        self._failures = 0
        return answer

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def _attempt(self, path: str, payload: bytes, read: Callable[[Any], T]) -> T:
        self.raise_if_halted()
        if self._pace:
            await self._pace.acquire()
            self.raise_if_halted()
        status, headers, text = await self._send(path, payload)
        try:
            body = parse_json(text)
        except JsonError:
            body = None
        error = error_in(body)
        if status != 200 or error:
            said = error.get("message") if isinstance(error, dict) else error
            raise failure(status, headers, error, self._shown(said or text), self._spec.params)
        try:
            return read(body)
        except (LookupError, TypeError, AttributeError, ValueError):
            problem = f"{self.address} gave no usable reply: {self._shown(text)}"
            raise EndpointError(problem, retry=True) from None

    async def _send(self, path: str, payload: bytes) -> tuple[int, Mapping[str, str], str]:
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(total=self._spec.timeout),
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=self._proxy(),
        )
        url = self._url._replace(path=self._url.path + path).geturl()
        try:
            async with self._session.post(url, data=payload, allow_redirects=False) as response:
                data = bytearray()
                while chunk := await response.content.readany():
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        raise EndpointError(f"the response is over {MAX_REPLY_BYTES:,} bytes")
                return response.status, response.headers, data.decode(errors="replace")
        except TimeoutError:
            problem = f"{self.address} timed out after {self._spec.timeout:g} s"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            problem = f"no reply from {self.address}: {self._shown(str(error) or repr(error))}"
        raise EndpointError(problem, retry=True)

    @cached_property
    def _headers(self) -> dict[str, str]:
        headers = {"content-type": "application/json", **self._vendor.headers(self._key)}
        return headers | {name.lower(): value for name, value in self._own_headers.items()}

    def _proxy(self) -> str | None:
        # Looked up once: aiohttp's `trust_env` does it again, in a thread, for every request.
        if self._ours or urllib.request.proxy_bypass(self._url.netloc.rpartition("@")[2]):
            return None
        proxies = urllib.request.getproxies()
        proxy = proxies.get(self._url.scheme) or proxies.get("all")
        return proxy and (proxy if "://" in proxy else f"http://{proxy}")

    def _shown(self, text: Any) -> str:
        return " ".join(self._mask(str(text)).split())[:300] or "(no body)"


def _parsed(base: str) -> urllib.parse.SplitResult:
    try:
        url = urlsplit(base.strip())
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url._replace(path=url.path.rstrip("/"))
    except ValueError:
        pass
    raise UsageError("base_url must be an http:// or https:// address")


def _is_private(header: str) -> bool:
    return any(word in header.lower() for word in ("auth", "key", "token", "secret", "cookie"))


async def _retried(attempt: Callable[[], Awaitable[T]], first: EndpointError, retries: int) -> T:
    """Tenacity costs as much CPU as the request itself, so it takes over only after a failure."""
    import tenacity

    failures = [first]

    async def again() -> T:
        if failures:
            raise failures.pop()
        return await attempt()

    retrying = tenacity.AsyncRetrying(
        retry=tenacity.retry_if_exception(lambda e: isinstance(e, EndpointError) and e.retry),
        stop=tenacity.stop_after_attempt(retries + 1),
        wait=_pause,
        reraise=True,
    )
    return await retrying(again)


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, EndpointError) and error.wait is not None:
        return error.wait
    return min(8, 0.25 * 2.0**state.attempt_number) * random.uniform(0.75, 1)
