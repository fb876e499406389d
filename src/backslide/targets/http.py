"""One HTTP endpoint: its key, pacing, timeouts and retries."""

from __future__ import annotations

import os
import time
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import SplitResult, parse_qsl, urlsplit

from backslide.core.errors import EndpointError, UsageError
from backslide.core.jsontext import dump_json, json_or
from backslide.core.keys import SHORTEST_KEY, is_private
from backslide.core.limits import MAX_REPLY_BYTES
from backslide.core.providers import PROVIDERS, Provider
from backslide.core.redact import Redactor
from backslide.core.streams import join_stream
from backslide.core.version import ModelSpec
from backslide.core.wire import error_in, message_of
from backslide.targets.attempts import Attempts
from backslide.targets.failures import ModelFailure, failure

if TYPE_CHECKING:
    import aiohttp

T = TypeVar("T")
_KEY_HEADERS = frozenset({"authorization", "api-key", "x-api-key", "x-goog-api-key"})


class MissingKey(UsageError):
    """The variable that should hold a model's key is not set."""


class Joined(dict[str, Any]):
    """A body that came as a stream."""


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    data: bytes
    seconds: float = 0

    @property
    def text(self) -> str:
        return self.data.decode(errors="replace")


class Endpoint:
    """Posts JSON. After a failure that no call can get past, it makes no more calls."""

    def __init__(
        self, spec: ModelSpec, provider: Provider | None = None, key: str | None = None
    ) -> None:
        """`key` is given for a server that we started ourselves, which needs no proxy."""
        self._spec, self._ours = spec, key is not None
        self._provider = provider = provider or PROVIDERS[spec.provider]
        self._whole_url = address_of(spec, provider)
        self._url = parsed_url(self._whole_url)
        self.address = f"{self._url.scheme}://{self._url.netloc.rpartition('@')[2]}{self._url.path}"
        self._own_headers = {n.lower(): os.path.expandvars(v) for n, v in spec.headers.items()}
        # A key in a header is the one for this address, and the vendor's must not follow it.
        usual = "" if _KEY_HEADERS & self._own_headers.keys() else provider.key_env
        self._key_env = usual if spec.api_key_env is None else spec.api_key_env
        self._key = key or os.environ.get(self._key_env, "").strip()
        private = [value for name, value in self._own_headers.items() if is_private(name)]
        words = [word for value in private for word in value.split()[-1:]]
        self._keys: set[str] = set()
        self.keep_secret(self._key, self._url.password or "", *words)
        self.keep_secret(*(v for name, v in parse_qsl(self._url.query) if is_private(name)))
        self._attempts = Attempts(spec)
        self._session: aiohttp.ClientSession | None = None

    @property
    def secrets(self) -> tuple[str, ...]:
        return tuple(key for key in self._keys if len(key) >= SHORTEST_KEY)

    def keep_secret(self, *keys: str) -> None:
        self._keys.update(key for key in keys if len(key) >= SHORTEST_KEY // 2)

    def prepare(self) -> None:
        at_vendor = self.address == self._provider.url.partition("?")[0]
        if self._key_env and not self._key and (self._spec.api_key_env or at_vendor):
            # A key pasted where its variable's name belongs must not be repeated.
            named = self._key_env if self._key_env.isidentifier() else "that api_key_env names"
            raise MissingKey(f"{self._spec.name} needs a key: set the environment variable {named}")
        for name, value in self._headers.items():
            if not (value.isascii() and value.isprintable()) or "${" in value:
                raise UsageError(
                    f"the {name} header holds an unset ${{VARIABLE}} or a character that HTTP "
                    "cannot carry"
                )

    def raise_if_halted(self) -> None:
        self._attempts.raise_if_halted()

    async def post(self, path: str, body: Any, read: Callable[[Any], T]) -> T:
        """As `send`, with JSON both ways."""
        payload = dump_json(body).encode()
        return await self.send(path, payload, lambda response: read(self.body_of(response)))

    async def send(
        self, path: str, payload: bytes, read: Callable[[Response], T], method: str = "POST"
    ) -> T:
        """What `read` makes of a response of any status. One that it cannot read is retried."""

        async def attempt() -> T:
            response = await self._exchange(method, path, payload)
            try:
                return read(response)
            except EndpointError as error:
                error.retry = error.retry and self._may_repeat(response.status)
                raise
            except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
                why = f" ({self._shown(error)})" if isinstance(error, ValueError) else ""
                problem = f"{self.address} gave no usable reply{why}: {self._shown(response.text)}"
                raise EndpointError(problem, retry=self._may_repeat(response.status)) from None

        return await self._attempts.run(attempt)

    def body_of(self, response: Response, path: str | None = None) -> Any:
        """Its JSON, its stream joined, or else None. Raises the error that it reports.

        `path` is where the chunks of a service's own stream hold their text.
        """
        body = json_or(response.text)
        may_be_a_stream = response.status in (200, 201) and not isinstance(body, dict)
        if may_be_a_stream and (joined := join_stream(response.data, path)):
            body = Joined(joined)
        error = error_in(body)
        if response.status in (200, 201) and not error:
            return body
        # Bedrock's errors are a bare `message`.
        error = error or message_of(body)
        shown = self._shown(message_of(error) or response.text)
        raised = failure(response.status, response.headers, error, shown, self._spec.params)
        if isinstance(raised, ModelFailure):
            raised.reply = replace(raised.reply, seconds=response.seconds)
        raise raised

    def addressed(self, url: str, payload: bytes) -> tuple[Any, dict[str, str]]:
        """The URL of one attempt, and the headers that are for it alone."""
        return url, {}

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    def _may_repeat(self, status: int) -> bool:
        """A service that has answered 2xx has done its work, and must not do it twice."""
        return not (self._spec.is_application and 200 <= status < 300)

    async def _exchange(self, method: str, path: str, payload: bytes) -> Response:
        import aiohttp

        self._session = self._session or aiohttp.ClientSession(
            headers=self._headers,
            timeout=aiohttp.ClientTimeout(total=self._spec.timeout),
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=None if self._ours else proxy_for(self._url.scheme, self._url.netloc),
        )
        url = _joined(self._url, path) if path else self._whole_url
        url, headers = self.addressed(url, payload)
        started, status = time.monotonic(), 0
        try:
            async with self._session.request(
                method, url, data=payload or None, headers=headers, allow_redirects=False
            ) as response:
                data, status = bytearray(), response.status
                while chunk := await response.content.readany():
                    data += chunk
                    if len(data) > MAX_REPLY_BYTES:
                        raise EndpointError(f"the response is over {MAX_REPLY_BYTES:,} bytes")
                seconds = round(time.monotonic() - started, 4)
                return Response(response.status, response.headers, bytes(data), seconds)
        except TimeoutError:
            problem = f"{self.address} timed out after {self._spec.timeout:g} s"
        except (aiohttp.ClientError, OSError, ValueError) as error:
            problem = f"no reply from {self.address}: {self._shown(str(error) or repr(error))}"
        raise EndpointError(problem, retry=self._may_repeat(status))

    @cached_property
    def _headers(self) -> dict[str, str]:
        headers = {"content-type": "application/json", **self._provider.headers}
        if self._key:
            name = self._provider.key_header
            headers[name] = f"Bearer {self._key}" if name == "authorization" else self._key
        return headers | self._own_headers

    def _shown(self, text: Any) -> str:
        return " ".join(Redactor(self._keys).text(str(text)).split())[:300] or "(no body)"


def proxy_for(scheme: str, netloc: str) -> str | None:
    """To look up once: aiohttp's `trust_env` does it again, in a thread, for every request."""
    if urllib.request.proxy_bypass(netloc.rpartition("@")[2]):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


@lru_cache(maxsize=64)
def _joined(url: SplitResult, path: str) -> str:
    return url._replace(path=url.path + path).geturl()


def address_of(spec: ModelSpec, provider: Provider) -> str:
    given = spec.base_url or os.environ.get(provider.url_env) or provider.url
    return os.path.expandvars(given).strip()


def parsed_url(address: str, setting: str = "base_url") -> SplitResult:
    try:
        url = urlsplit(address)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url._replace(path=url.path.rstrip("/"))
    except ValueError:
        pass
    raise UsageError(f"{setting} must be an http:// or https:// address")
