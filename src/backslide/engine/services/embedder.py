"""The suite's embedder. It loads when the first text comes, and embeds no text twice."""

from __future__ import annotations

import asyncio
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from backslide.core.errors import EndpointError
from backslide.core.version import ModelSpec
from backslide.models.embeddings import EndpointEncoder, OnnxEncoder, Vectors
from backslide.suite.sections.drift import EmbedderSettings

if TYPE_CHECKING:
    from backslide.engine.engine import Engine

_TEXTS_KEPT = 20_000
_ENGLISH_ONLY = ("all-minilm", "all-mpnet")


class Embedder:
    def __init__(self, settings: EmbedderSettings, root: Path) -> None:
        self.name = settings.name
        self.english_only = any(family in self.name.lower() for family in _ENGLISH_ONLY)
        self._settings, self._root = settings, root
        self._encoder: OnnxEncoder | EndpointEncoder | None = None
        self._failure = ""
        self._known: OrderedDict[str, Vectors] = OrderedDict()
        self._waiting: list[tuple[Sequence[str], list[Vectors]]] = []
        self._turn = asyncio.Lock()

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each text, none of them blank. Raises EndpointError.

        Callers that wait at the same time are served in one batch.
        """
        vectors: list[Vectors] = []
        self._waiting.append((texts, vectors))
        async with self._turn:
            if not vectors:
                await self._serve()
        return np.stack(vectors)

    async def similarity(self, old: str, new: str) -> float:
        """The cosine of two texts, to four places. Nothing is like a blank text."""
        if old == new:
            return 1.0
        if not (old.strip() and new.strip()):
            return 0.0
        left, right = await self.embed([old, new])
        return min(1.0, round(float(left @ right), 4))

    async def close(self) -> None:
        if self._encoder:
            await self._encoder.close()

    async def _serve(self) -> None:
        waiting, self._waiting = self._waiting, []
        wanted = dict.fromkeys(text for texts, _ in waiting for text in texts)
        if new := [text for text in wanted if text not in self._known]:
            self._known.update(zip(new, await self._encode(new), strict=True))
        elif self._failure:
            raise EndpointError(self._failure, fatal=True)
        for texts, vectors in waiting:
            vectors += [self._known[text] for text in texts]
        for text in wanted:
            self._known.move_to_end(text)
        while len(self._known) > _TEXTS_KEPT:
            self._known.popitem(last=False)

    async def _encode(self, texts: Sequence[str]) -> Vectors:
        if not self._failure:
            try:
                self._encoder = self._encoder or self._load()
                return await self._encoder.encode(texts)
            except Exception as error:  # onnxruntime and tokenizers share no narrower class.
                reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
                self._failure = (
                    f"drift was not measured, because the embedder {self.name} failed: {reason}. "
                    "Fix that, or set `drift: false` in the suite file."
                )
        raise EndpointError(self._failure, fatal=True)

    def _load(self) -> OnnxEncoder | EndpointEncoder:
        name = self.name.removeprefix("openai:")
        if name != self.name or self._settings.base_url:
            return EndpointEncoder(
                replace(ModelSpec(**dict(self._settings)), name=f"openai:{name}")
            )
        return OnnxEncoder(name.removeprefix("local:"), self._root)


def create(engine: Engine) -> Embedder:
    return Embedder(engine.suite.settings.drift.model, engine.suite.root)
