"""The model that proposes tests and prompt lines. What it proposes is data, and is proven later."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from backslide.core.errors import UsageError
from backslide.core.hashes import digest
from backslide.core.jsontext import dump_json, json_or, map_leaves
from backslide.core.types import Message
from backslide.core.version import ModelSpec, Request
from backslide.services.caller import Caller
from backslide.suite.load import Suite

T = TypeVar("T")


class Writer:
    """Raises a UsageError at once if the suite has no model that could write."""

    def __init__(self, suite: Suite, caller: Caller) -> None:
        self.spec = _model(suite)
        self.unreadable = 0
        """How many answers, and items of answers, were dropped because they could not be read."""
        self._caller = caller

    def prepare(self) -> None:
        self._caller.prepare(self.spec)

    def request(self, task: str, data: Mapping[str, Any]) -> Request:
        """The task as the system prompt, and the data as JSON, both with secrets masked."""
        mask = self._caller.redactor().text
        return Request(mask(task), (Message("user", dump_json(map_leaves(data, mask))),))

    async def propose(
        self,
        request: Request,
        key: str,
        read: Callable[[Any], T | None],
        draw: int = 0,
        *,
        topic: str = "",
    ) -> list[T]:
        """What `read` makes of each item in the answer's list, as in `{"lines": [...]}`.

        `read` returns None for an item that it cannot use. The same `draw` of a request comes from
        the store, and another is a new answer. With a `topic`, so does the answer to an earlier
        request on that topic, though its wording differed. Raises EndpointError if there is none.
        """
        name = digest("writer", self.spec.name, self.spec.params, topic, draw)
        if (text := self._caller.recall(name) if topic else None) is None:
            text = (await self._caller.ask(self.spec, request, draw))[0].text
            if topic:
                self._caller.keep({name: text})
        braced = text[text.find("{") : text.rfind("}") + 1]  # It may have prose around it.
        if not isinstance(items := json_or(braced, {}).get(key), list):
            self.unreadable += 1
            return []
        usable = [found for item in items if (found := read(item)) is not None]
        self.unreadable += len(items) - len(usable)
        return usable


def _model(suite: Suite) -> ModelSpec:
    if named := suite.settings.writer or suite.settings.judge.model:
        return named.spec
    tested = suite.version.model_of(suite.version.shared)
    if tested.is_application:
        raise UsageError(
            "no writer is named, and an application cannot be one. "
            'Set "writer" in the suite file, as in `writer: openai:NAME`.'
        )
    # A token limit, stop word or response format that suits the prompt would ruin an answer.
    return replace(tested, params={})
