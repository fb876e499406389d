"""A model whose answers are each worked out once, and then kept in the store."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from base64 import b64decode, b64encode
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from backslide.core.errors import EndpointError
from backslide.core.hashes import digest
from backslide.services.caller import Caller

Q = TypeVar("Q")
Vector = NDArray[np.float32]

_KEPT_IN_MEMORY = 20_000


class StoredModel(ABC, Generic[Q]):
    """Callers that wait at the same time are served in one batch. A model fails once for all."""

    def __init__(self, caller: Caller, failure: str) -> None:
        """`failure` is the message of an error, with a gap for its cause."""
        self.caller, self._failure, self._cause = caller, failure, ""
        self._known: dict[Q, Vector] = {}
        self._waiting: set[Q] = set()
        self._turn = asyncio.Lock()

    @abstractmethod
    def identity(self) -> Sequence[object]:
        """What the answers are stored under, beside the question."""

    @abstractmethod
    async def compute(self, questions: Sequence[Q]) -> Sequence[Vector]: ...

    async def answers(self, questions: Sequence[Q]) -> Vector:
        """A row for each question. Raises EndpointError."""
        self._waiting.update(questions)
        async with self._turn:
            if len(self._known) > _KEPT_IN_MEMORY:
                self._known.clear()
            new, self._waiting = {*self._waiting, *questions}.difference(self._known), set()
            try:
                if new and not self._cause:
                    await self._learn(sorted(new, key=str))
            except Exception as error:  # onnxruntime and tokenizers share no narrower class.
                self._cause = (str(error).strip() or repr(error)).splitlines()[0].rstrip(".")
            if self._cause:
                raise EndpointError(self._failure.replace("{}", self._cause), fatal=True)
            return np.array([self._known[question] for question in questions])

    async def _learn(self, questions: Sequence[Q]) -> None:
        keys = {question: digest(*self.identity(), question) for question in questions}
        for question, key in keys.items():
            if stored := self.caller.recall(key):
                self._known[question] = np.frombuffer(b64decode(stored), np.float32)
        if new := [question for question in questions if question not in self._known]:
            self._known.update(zip(new, await self.compute(new), strict=True))
            # A text can be worked back from its vector, so that of a secret is not kept.
            mask = self.caller.redactor().everything
            kept = (question for question in new if mask(question) == question)
            self.caller.keep({keys[q]: b64encode(self._known[q].tobytes()).decode() for q in kept})
