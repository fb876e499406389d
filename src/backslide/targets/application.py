"""What all applications share: they are offered the case, and build the request themselves."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from backslide.core.errors import UsageError
from backslide.core.tree import Tree
from backslide.core.types import Reply
from backslide.core.version import ModelSpec, Request
from backslide.programs.checkout import checkout_of
from backslide.programs.workdir import Workdir
from backslide.targets.attempts import Attempts
from backslide.targets.bodies import chat
from backslide.targets.client import Client, Params, Spend
from backslide.targets.sending import CHAT, attachments, refuse_unsendable

if TYPE_CHECKING:
    from backslide.targets.tap.server import Lane, NewLane

_MIXES: list[Program] = []
_MIXES_KEPT = 5


def offered(name: str, request: Request, params: Params) -> dict[str, Any]:
    """The fields that an application can take."""
    user = next((m.content for m in reversed(request.messages) if m.role == "user"), "")
    refuse_unsendable(name, CHAT, request, {})
    body = chat("", request, {})
    files = [
        {"name": file.name, "media_type": file.media_type, "data": file.data, "url": file.url}
        for file in attachments(request)
    ]
    return {
        "query": user,
        "conversation": "",
        **(request.inputs or {}),
        "system": request.system,
        "user": user,
        "messages": body["messages"],
        "tools": body.get("tools", []),
        "tool_results": request.tool_results,
        "params": dict(params),
        **({"attachments": files} if files else {}),
    }


def refuse_what_is_lost(name: str, request: Request, taken: set[str], has_history: bool) -> None:
    """Refuse a case whose attachments or earlier turns the application would not receive."""
    if taken & {"messages", "request"}:
        return
    if any(attachments(request)) and "attachments" not in taken:
        raise UsageError(f"{name} takes neither `messages` nor `attachments`, so it gets no file")
    remembers = "conversation" in taken and "turn" in (request.inputs or {})
    if has_history and not remembers:
        raise UsageError(
            f"{name} does not take `messages`, so it gets no earlier turn. If it keeps the turns "
            "of a case itself, let it take `conversation`."
        )


def refuse_real_tools(name: str, why: str) -> NoReturn:
    """For a case with `tool_results` that neither the application nor the tap will use."""
    raise UsageError(f"{name} does not take `tool_results`, and {why}, so its real tools run")


class Program(Client):
    """An application whose code is in the repository."""

    def __init__(self, spec: ModelSpec, root: Path) -> None:
        self.spec, self.attempts = spec, Attempts(spec)
        # `setup` must not change the user's own packages and files, so it runs in a copy of them.
        own = spec.code or ("setup" in spec.options and checkout_of(Tree(root), spec))
        self.tree: Workdir = own or Workdir(root)
        self.who = f"{spec.name} at {self.tree.label}" if spec.code else spec.name
        self._busy = 0

    @property
    def code(self) -> str:
        """Equal for two sides with the same files. Outside git, only a `version` can tell."""
        is_known = self.tree.repository or self.spec.code
        return self.tree.fingerprint if is_known else self.spec.version or ""

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Blame tries many mixes of edits. Only the latest few keep their files and processes."""
        self._busy += 1
        try:
            if self.tree.is_mix:
                _MIXES[:] = [*(mix for mix in _MIXES if mix is not self), self]
                for mix in _MIXES[:-_MIXES_KEPT]:
                    if not mix._busy:
                        await mix.close()
            await self.tree.set_up()
            yield
        finally:
            self._busy -= 1

    async def close(self) -> None:
        _MIXES[:] = [mix for mix in _MIXES if mix is not self]
        self.tree.release()


class Tappable(Program):
    """A `python:` function or a `command:`, whose calls to models can go through the tap."""

    async def start(self, new_lane: NewLane | None) -> None:
        """Load it before it is called, if it can be. Each process that loads gets a new lane."""

    @abstractmethod
    async def run(self, request: Request, params: Params, lane: Lane | None) -> Reply:
        """One attempt. Its `seconds` are None if it had to warm its process up."""

    async def reply(self, request: Request, params: Params, spend: Spend) -> Reply:
        await self.start(None)
        self.attempts.raise_if_halted()
        spend()
        return await self.attempts.run(partial(self.run, request, params, None))
