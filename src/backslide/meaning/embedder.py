"""The suite's embedder, on ONNX or behind an OpenAI-compatible endpoint."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from backslide.core.providers import PROVIDERS
from backslide.core.version import ModelSpec
from backslide.meaning.models import OnnxModel, StoredModel, Vector
from backslide.services.services import Services
from backslide.targets.http import Endpoint

_ENGLISH_ONLY = ("all-minilm", "all-mpnet")
_WINDOW = 256
_PIECE_CHARACTERS, _PIECES_A_REQUEST = 2000, 64


class Embedder(StoredModel[str]):
    """`answers` gives unit vectors. A long text is read in pieces, so that none is cut off."""

    def __init__(self, services: Services) -> None:
        self.settings = services.suite.settings.drift.model
        self.name = self.settings.name
        self.english_only = any(family in self.name.lower() for family in _ENGLISH_ONLY)
        super().__init__(
            services.caller,
            f"drift was not measured, because the embedder {self.name} failed: {{}}. "
            "Fix that, or set `drift: false` in the suite file.",
        )

    @abstractmethod
    def pieces(self, text: str) -> Sequence[Any]: ...

    @abstractmethod
    async def encode(self, pieces: Sequence[Any]) -> Sequence[Vector]: ...

    async def compute(self, questions: Sequence[str]) -> Sequence[Vector]:
        pieces = list(map(self.pieces, questions))
        vectors = iter(await self.encode([piece for own in pieces for piece in own]))
        sums = np.array([sum(len(piece) * next(vectors) for piece in own) for own in pieces])
        norms = np.linalg.norm(sums, axis=1, keepdims=True)
        if not (np.isfinite(norms) & (norms > 0)).all():
            raise ValueError("it gave a vector that is empty or not a number")
        return list(np.asarray(sums / norms, np.float32))

    async def similarity(self, old: str, new: str) -> float:
        """The cosine of two texts, to four places. Nothing is like a blank text."""
        if old == new or not (old.strip() and new.strip()):
            return float(old == new)
        left, right = await self.answers([old, new])
        return min(1.0, round(float(left @ right), 4))


class _LocalEmbedder(Embedder):
    def __init__(self, services: Services) -> None:
        super().__init__(services)
        file = "onnx/model.onnx" if self.settings.is_named else "onnx/model_quantized.onnx"
        self._model = OnnxModel(self.name.removeprefix("local:"), services.suite.root)
        self._file = "model.onnx" if (self._model.folder / "model.onnx").exists() else file

    def identity(self) -> Sequence[object]:
        return self._model.identity, "embeddings", self._file

    def pieces(self, text: str) -> list[list[int]]:
        """Windows of tokens, each between the marks that open and close a text."""
        ids, marks = (list(self._model.tokenizer.encode(one).ids) for one in (text, ""))
        start = sum(mark == token for mark, token in zip(marks, ids, strict=False))
        end, room = len(ids) - len(marks) + start, _WINDOW - len(marks)
        windows = (ids[at : min(at + room, end)] for at in range(start, end, room))
        return [ids[:start] + window + ids[end:] for window in windows] or [ids]

    async def encode(self, pieces: Sequence[list[int]]) -> Sequence[Vector]:
        inputs = [
            {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
            for ids in (np.array([piece], np.int64) for piece in pieces)
        ]
        outputs = await self._model.run(partial(self._model.file, self._file), inputs)
        return [np.atleast_2d(tokens).mean(0) for tokens in outputs]

    async def close(self) -> None:
        self._model.session = None


class _RemoteEmbedder(Embedder):
    @cached_property
    def _http(self) -> Endpoint:
        name = f"openai:{self.name.removeprefix('openai:')}"
        http = Endpoint(replace(ModelSpec(**dict(self.settings)), name=name), PROVIDERS["openai"])
        self.caller.keys.update(http.secrets)
        http.prepare()
        return http

    def identity(self) -> Sequence[object]:
        return self._http.address, "embeddings", self.name.removeprefix("openai:")

    def pieces(self, text: str) -> list[str]:
        text = self.caller.redactor().text(text)
        return [text[at : at + _PIECE_CHARACTERS] for at in range(0, len(text), _PIECE_CHARACTERS)]

    async def encode(self, pieces: Sequence[str]) -> Sequence[Vector]:
        vectors: list[Vector] = []
        for at in range(0, len(pieces), _PIECES_A_REQUEST):
            sent = pieces[at : at + _PIECES_A_REQUEST]
            body = {"model": self.name.removeprefix("openai:"), "input": sent}
            self.caller.spend()
            vectors += await self._http.post("/embeddings", body, partial(_vectors_in, len(sent)))
        return vectors

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.close()


def _vectors_in(expected: int, body: Any) -> list[Vector]:
    items = sorted(body["data"], key=lambda item: item.get("index", 0))
    vectors = np.array([item["embedding"] for item in items], np.float32)
    if vectors.ndim != 2 or len(vectors) != expected:
        raise ValueError("not one vector for each text")
    return list(vectors)


def create(services: Services) -> Embedder:
    is_endpoint = services.suite.settings.drift.model.is_endpoint
    return _RemoteEmbedder(services) if is_endpoint else _LocalEmbedder(services)
