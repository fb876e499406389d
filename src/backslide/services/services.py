"""The services of one session. Each is made when a check first asks for it."""

from __future__ import annotations

import importlib
from typing import Any

from backslide.services.caller import Caller
from backslide.suite.load import Suite


class Services:
    """A service's module has `create(services)`. What it pays for goes through `caller`."""

    def __init__(self, suite: Suite, caller: Caller) -> None:
        self.suite, self.caller = suite, caller
        self._made: dict[str, Any] = {}

    def get(self, name: str) -> Any:
        if name not in self._made:
            module = importlib.import_module(name if "." in name else f"{__package__}.{name}")
            self._made[name] = module.create(self)
        return self._made[name]

    def made(self) -> list[Any]:
        return list(self._made.values())

    async def close(self) -> None:
        for service in self.made():
            if hasattr(service, "close"):
                await service.close()
