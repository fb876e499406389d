"""The suite's embedder. It loads when the first new text comes, and embeds no text twice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from backslide.core.errors import EndpointError
from backslide.core.version import ModelSpec
from backslide.meaning.encoders import EndpointEncoder, OnnxEncoder
from backslide.meaning.stored import Stored, Vectors
from backslide.services.services import Services

_ENGLISH_ONLY = ("all-minilm", "all-mpnet")


class Embedder:
    def __init__(self, services: Services) -> None:
        settings = self._settings = services.suite.settings.drift.model
        self.name = settings.name
        self.english_only = any(family in self.name.lower() for family in _ENGLISH_ONLY)
        self._root, self._caller = services.suite.root, services.caller
        self._vectors: Stored[str] = Stored(services.caller, self._encoder)

    async def embed(self, texts: Sequence[str]) -> Vectors:
        """A unit vector for each text, none of them blank. Raises EndpointError."""
        try:
            return await self._vectors.answers(texts)
        except EndpointError as error:
            raise EndpointError(
                f"drift was not measured, because the embedder {self.name} failed: {error}. "
                "Fix that, or set `drift: false` in the suite file.",
                fatal=True,
            ) from None

    async def similarity(self, old: str, new: str) -> float:
        """The cosine of two texts, to four places. Nothing is like a blank text."""
        if old == new:
            return 1.0
        if not (old.strip() and new.strip()):
            return 0.0
        left, right = await self.embed([old, new])
        return min(1.0, round(float(left @ right), 4))

    async def close(self) -> None:
        await self._vectors.close()

    def _encoder(self) -> OnnxEncoder | EndpointEncoder:
        if self._settings.is_endpoint:
            name = f"openai:{self.name.removeprefix('openai:')}"
            spec = replace(ModelSpec(**dict(self._settings)), name=name)
            return EndpointEncoder(spec, self._caller)
        file = "onnx/model.onnx" if self._settings.is_named else "onnx/model_quantized.onnx"
        return OnnxEncoder(self.name.removeprefix("local:"), self._root, file)


def create(services: Services) -> Embedder:
    return Embedder(services)
