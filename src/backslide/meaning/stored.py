"""A model's answers, each worked out once and then kept in the store."""

from __future__ import annotations

import asyncio
import base64
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from backslide.core.errors import EndpointError
from backslide.core.hashes import digest
from backslide.services.caller import Caller

Q = TypeVar("Q", str, tuple[str, str])
Asked = TypeVar("Asked", contravariant=True)
Vectors = NDArray[np.float32]
"""A row for each question."""

_KEPT_IN_MEMORY = 20_000


class Model(Protocol[Asked]):
    identity: Sequence[object]
    """What its answers are stored under, beside the question."""

    async def answer(self, questions: Sequence[Asked]) -> Sequence[Vectors]: ...

    async def close(self) -> None: ...


class Stored(Generic[Q]):
    """Callers that wait at the same time are served in one batch. A model fails once for all."""

    def __init__(self, caller: Caller, make: Callable[[], Model[Q]]) -> None:
        self._caller = caller
        self._make: Callable[[], Model[Q]] = make
        self._model: Model[Q] | None = None
        self._failure = ""
        self._known: OrderedDict[Q, Vectors] = OrderedDict()
        self._waiting: list[tuple[Sequence[Q], list[Vectors]]] = []
        self._turn = asyncio.Lock()

    async def answers(self, questions: Sequence[Q]) -> Vectors:
        """Raises EndpointError, with the bare reason."""
        if all(question in self._known for question in questions):
            return np.stack([self._known[question] for question in questions])
        rows: list[Vectors] = []
        self._waiting.append((questions, rows))
        async with self._turn:
            if not rows:
                await self._serve()
        return np.stack(rows)

    async def close(self) -> None:
        if self._model:
            await self._model.close()

    async def _serve(self) -> None:
        waiting = list(self._waiting)
        wanted = dict.fromkeys(question for questions, _ in waiting for question in questions)
        if not self._failure:
            try:
                await self._learn([question for question in wanted if question not in self._known])
            except Exception as error:  # onnxruntime and tokenizers share no narrower class.
                reason = str(error).strip() or type(error).__name__
                self._failure = reason.splitlines()[0].rstrip(".")
        del self._waiting[: len(waiting)]
        if self._failure:
            raise EndpointError(self._failure, fatal=True)
        for questions, rows in waiting:
            rows += [self._known[question] for question in questions]
        for question in wanted:
            self._known.move_to_end(question)
        while len(self._known) > _KEPT_IN_MEMORY:
            self._known.popitem(last=False)

    async def _learn(self, questions: Sequence[Q]) -> None:
        model = self._model = self._model or self._make()
        keys = {question: digest(*model.identity, question) for question in questions}
        for question, key in keys.items():
            if stored := self._caller.recall(key):
                self._known[question] = np.frombuffer(base64.b64decode(stored), np.float32)
        if new := [question for question in questions if question not in self._known]:
            self._known.update(zip(new, await model.answer(new), strict=True))
            # A text can be worked back from its vector, so that of a secret is not kept.
            mask = self._caller.redactor().everything
            kept = (question for question in new if mask(question) == question)
            self._caller.keep(
                {keys[q]: base64.b64encode(self._known[q].tobytes()).decode() for q in kept}
            )
