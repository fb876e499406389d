"""Sends a Python program's model calls to the tap, whatever address its code names.

Python runs this as it starts. It runs on the user's interpreter, from 3.9 on, so it imports nothing
of Backslide's. Each HTTP library is hooked when the program imports it, and not before.
"""

from __future__ import annotations

import copy
import importlib.util
import os
import re
import sys
from contextvars import ContextVar
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_AT_START = os.environ.get("BACKSLIDE_TAP", "")
TAP = ContextVar("tap", default=_AT_START)
"""The tap's address and, after a space, the pattern of a model call's path."""


def diverted(method: Any, url: Any) -> str | None:
    """The tap's address for a model call. None for any other request."""
    tap, _, paths = TAP.get().partition(" ")
    if not tap or str(method).upper() != "POST" or (url := str(url)).startswith(tap):
        return None
    is_step = re.search(paths, url.partition("?")[0])
    return f"{tap}/{url.replace('://', '/', 1)}" if is_step else None


def _httpx(httpx: Any) -> None:
    def hook(transport: Any, name: str) -> None:
        send = getattr(transport, name)

        def tapped(self: Any, request: Any) -> Any:
            if not (url := diverted(request.method, request.url)):
                return send(self, request)
            whole = {"stream": request.stream, "extensions": request.extensions}
            request = httpx.Request("POST", url, headers=request.headers, **whole)
            request.headers["connection"] = "close"
            # The client's own transport may lead to a proxy. The tap speaks no TLS to verify.
            return send(transport(verify=False), request)

        setattr(transport, name, tapped)

    hook(httpx.HTTPTransport, "handle_request")
    hook(httpx.AsyncHTTPTransport, "handle_async_request")


def _aiohttp(aiohttp: Any) -> None:
    send = aiohttp.ClientSession._request

    @wraps(send)
    def tapped(self: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        if url := diverted(method, self._build_url(str_or_url)):
            str_or_url, options["proxy"] = aiohttp.client.URL(url, encoded=True), None
        return send(self, method, str_or_url, **options)

    aiohttp.ClientSession._request = tapped


def _urllib3(urllib3: Any) -> None:
    send = urllib3.HTTPConnectionPool.urlopen

    def tapped(self: Any, method: str, url: str, *rest: Any, **options: Any) -> Any:
        host = f"[{self.host}]" if ":" in self.host else self.host
        host += "" if self.port in (None, self.ConnectionCls.default_port) else f":{self.port}"
        if tap := diverted(method, url if url[:1] != "/" else f"{self.scheme}://{host}{url}"):
            parts = urllib3.util.parse_url(tap)
            self = urllib3.HTTPConnectionPool(parts.host, parts.port, timeout=self.timeout)
            url = parts.request_uri
        return send(self, method, url, *rest, **options)

    urllib3.HTTPConnectionPool.urlopen = tapped


def _urllib(request: Any) -> None:
    send = request.OpenerDirector._open

    def tapped(self: Any, sent: Any, data: Any = None) -> Any:
        if url := diverted(sent.get_method(), sent.full_url):
            sent, timeout = request.Request(url, sent.data, dict(sent.header_items())), sent.timeout
            sent.timeout = timeout
        return send(self, sent, data)

    request.OpenerDirector._open = tapped


_HOOKS = {
    "httpx": _httpx,
    "httpx2": _httpx,
    "aiohttp": _aiohttp,
    "urllib3": _urllib3,
    "urllib.request": _urllib,
}


class _Finder:
    """Has the other finders find an HTTP library, and hooks it once it has loaded."""

    def __init__(self) -> None:
        self._finding: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _HOOKS or name in self._finding:
            return None
        self._finding.add(name)
        spec = importlib.util.find_spec(name)
        self._finding.remove(name)
        if spec and spec.loader:
            loader: Any = spec.loader
            spec.loader = hooking = copy.copy(loader)
            hooking.exec_module = lambda module: (loader.exec_module(module), _HOOKS[name](module))
        return spec


def install() -> None:
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder())
        for name in _HOOKS.keys() & sys.modules.keys():
            _HOOKS[name](sys.modules[name])


if __name__ == "sitecustomize":
    # A hooked program needs no variable, and one that we added would hide the value in its `.env`.
    for added in os.environ.pop("BACKSLIDE_TAP_ADDED", "").split():
        os.environ.pop(added, None)
    install()
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]  # noqa: PTH120
    if (theirs := PathFinder.find_spec("sitecustomize")) and theirs.loader:
        theirs.loader.exec_module(importlib.util.module_from_spec(theirs))
