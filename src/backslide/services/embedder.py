"""The suite's embedder. It loads when the first text comes, and embeds no text twice."""

from __future__ import annotations

import asyncio
from collections import Counter, OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from backslide.checks.drift.structure import Parts
from backslide.core.errors import EndpointError
from backslide.core.types import Reply
from backslide.core.version import ModelSpec
from backslide.services.encoders import EndpointEncoder, OnnxEncoder, Vectors
from backslide.services.services import Services
from backslide.text.language import languages

_TEXTS_KEPT = 20_000
_ENGLISH_ONLY = ("all-minilm", "all-mpnet")


class Embedder:
    def __init__(self, services: Services) -> None:
        drift = services.suite.settings.drift
        settings, self.bands = drift.model, drift.thresholds()
        self.name = settings.name
        self.english_only = any(family in self.name.lower() for family in _ENGLISH_ONLY)
        self._settings, self._root, self._caller = settings, services.suite.root, services.caller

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

    def language_note(self, replies: Iterable[Reply]) -> Iterator[str]:
        """Says so if some of these replies are in a language that the embedder lacks."""
        if not self.english_only:
            return
        guesses = (languages(Parts.of(reply).text) for reply in replies)
        if foreign := Counter(codes[0] for codes in guesses if codes and "en" not in codes):
            yield (
                f"{foreign.total()} of the replies compared are in a language other than English "
                f"({', '.join(sorted(foreign))}), and the embedder {self.name} knows only English, "
                "so their similarity is unreliable. Name a multilingual embedder in `drift.model`."
            )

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
                replace(ModelSpec(**dict(self._settings)), name=f"openai:{name}"), self._caller
            )
        return OnnxEncoder(name.removeprefix("local:"), self._root)


def create(services: Services) -> Embedder:
    return Embedder(services)
