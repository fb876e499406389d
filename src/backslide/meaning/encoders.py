"""Turns texts into vectors, on ONNX or through an OpenAI-compatible endpoint."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from backslide.core.errors import EndpointError
from backslide.core.version import ModelSpec
from backslide.meaning.onnx_models import OnnxModel, in_parallel, open_session
from backslide.meaning.stored import Vectors
from backslide.services.caller import Caller
from backslide.targets.http import Endpoint
from backslide.targets.openai import OPENAI

Tokens = tuple[int, ...]

_WINDOW = 256
_PIECE_CHARACTERS, _PIECES_A_REQUEST = 2000, 64


class OnnxEncoder(OnnxModel):
    """Mean-pools every token. A long text is read in windows, so that none of it is cut off.

    Each window is run by itself: at int8, a vector would depend on the rest of its batch.
    """

    def __init__(self, name: str, root: Path, file: str) -> None:
        super().__init__(name, root, "embeddings", file)
        self._file = "model.onnx" if (self.folder / "model.onnx").exists() else file

    async def answer(self, questions: Sequence[str]) -> Sequence[Vectors]:
        return list(await asyncio.to_thread(self._encode, questions))

    @cached_property
    def _session(self) -> Any:
        return open_session(self.file(self._file))

    def _encode(self, texts: Sequence[str]) -> Vectors:
        windows = [(ids, row) for row, text in enumerate(texts) for ids in self._windows(text)]
        means = np.stack(in_parallel(partial(_pooled, self._session), [ids for ids, _ in windows]))
        return _summed(means, [(row, len(ids)) for ids, row in windows], len(texts))

    def _windows(self, text: str) -> list[Tokens]:
        ids = tuple(self.tokenizer.encode(text).ids)
        if len(ids) <= _WINDOW:
            return [ids]
        marks = self.tokenizer.encode("").ids  # What opens and closes every window.
        start = sum(mark == token for mark, token in zip(marks, ids, strict=False))
        end = len(ids) - len(marks) + start
        head, body, tail = ids[:start], ids[start:end], ids[end:]
        room = _WINDOW - len(head) - len(tail)
        return [head + body[at : at + room] + tail for at in range(0, len(body), room)]


class EndpointEncoder:
    """A long text is sent in pieces that any endpoint takes, and their vectors are averaged."""

    def __init__(self, spec: ModelSpec, caller: Caller) -> None:
        self._model, self._http, self._caller = spec.target, Endpoint(spec, OPENAI), caller
        caller.keys.update(self._http.secrets)
        self._http.prepare()
        self.identity: Sequence[object] = (self._http.address, "embeddings", self._model)

    async def answer(self, questions: Sequence[str]) -> Sequence[Vectors]:
        questions = self._caller.redactor().everything(list(questions))
        pieces = [
            (text[at : at + _PIECE_CHARACTERS], row)
            for row, text in enumerate(questions)
            for at in range(0, len(text), _PIECE_CHARACTERS)
        ]
        parts = []
        for at in range(0, len(pieces), _PIECES_A_REQUEST):
            sent = [piece for piece, _ in pieces[at : at + _PIECES_A_REQUEST]]
            body = {"model": self._model, "input": sent}
            self._caller.spend()
            parts.append(await self._http.post("/embeddings", body, partial(_read, len(sent))))
        owners = [(row, len(piece)) for piece, row in pieces]
        return list(_summed(np.concatenate(parts), owners, len(questions)))

    async def close(self) -> None:
        await self._http.close()


def _pooled(session: Any, window: Tokens) -> Vectors:
    ids = np.array([window], np.int64)
    given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    output = session.run(None, {wanted.name: given[wanted.name] for wanted in session.get_inputs()})
    vectors = output[0][0]
    return np.asarray(vectors.mean(0) if vectors.ndim == 2 else vectors, np.float32)


def _summed(parts: Vectors, owners: Sequence[tuple[int, int]], texts: int) -> Vectors:
    """A unit vector for each text, from its parts' vectors and their `(text, length)`."""
    rows, lengths = np.array(owners).T
    sums = np.zeros((texts, parts.shape[1]), np.float32)
    np.add.at(sums, rows, parts * lengths[:, None].astype(np.float32))
    norms = np.linalg.norm(sums, axis=1, keepdims=True)
    if not (np.isfinite(norms) & (norms > 0)).all():
        raise EndpointError("it gave a vector that is empty or not a number")
    return np.asarray(sums / norms, np.float32)


def _read(expected: int, body: Any) -> Vectors:
    items = sorted(body["data"], key=lambda item: item.get("index", 0))
    vectors = np.array([item["embedding"] for item in items], np.float32)
    if vectors.ndim != 2 or len(vectors) != expected:
        raise ValueError("not one vector for each text")
    return vectors
