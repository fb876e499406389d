"""Turns texts into vectors, on ONNX or through an OpenAI-compatible endpoint."""

from __future__ import annotations

import asyncio
import base64
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backslide.core.errors import EndpointError
from backslide.core.hashes import digest
from backslide.core.version import ModelSpec
from backslide.services.caller import Caller
from backslide.targets.http import Endpoint
from backslide.targets.hub import hub_file
from backslide.targets.openai import OPENAI

Vectors = NDArray[np.float32]
"""A row for each text."""

Tokens = tuple[int, ...]

_WINDOW, _BATCH_TOKENS, _PADDING = 256, 1024, 1.25
_PIECE_CHARACTERS, _PIECES_A_REQUEST = 2000, 64


class OnnxEncoder:
    """Mean-pools every token. A long text is read in windows, so that none of it is cut off."""

    def __init__(self, name: str, root: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        onnxruntime.disable_telemetry_events()
        model, tokenizer = _files(name, root)
        whole = Tokenizer.from_file(str(tokenizer))
        whole.padding = whole.truncation = None
        self._tokenizer = whole.compile()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    async def encode(self, texts: Sequence[str]) -> Vectors:
        return await asyncio.to_thread(self._encode, texts)

    async def close(self) -> None:
        del self._session

    def _encode(self, texts: Sequence[str]) -> Vectors:
        windows = [(ids, row) for row, text in enumerate(texts) for ids in self._windows(text)]
        distinct = sorted(dict.fromkeys(ids for ids, _ in windows), key=len)
        pooled = np.concatenate([self._pooled(batch) for batch in _batches(distinct)])
        place = {ids: index for index, ids in enumerate(distinct)}
        means = pooled[[place[ids] for ids, _ in windows]]
        return _summed(means, [(row, len(ids)) for ids, row in windows], len(texts))

    def _windows(self, text: str) -> list[Tokens]:
        ids = tuple(self._tokenizer.encode(text).ids)
        if len(ids) <= _WINDOW:
            return [ids]
        marks = self._tokenizer.encode("").ids  # What opens and closes every window.
        start = sum(mark == token for mark, token in zip(marks, ids, strict=False))
        end = len(ids) - len(marks) + start
        head, body, tail = ids[:start], ids[start:end], ids[end:]
        room = _WINDOW - len(head) - len(tail)
        return [head + body[at : at + room] + tail for at in range(0, len(body), room)]

    def _pooled(self, batch: Sequence[Tokens]) -> Vectors:
        ids = np.zeros((len(batch), max(map(len, batch))), np.int64)
        mask = np.zeros_like(ids)
        for row, window in enumerate(batch):
            ids[row, : len(window)], mask[row, : len(window)] = window, 1
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        feed = {wanted.name: given[wanted.name] for wanted in self._session.get_inputs()}
        output = self._session.run(None, feed)[0]
        if output.ndim == 3:
            output = (output * mask[:, :, None]).sum(1) / mask.sum(1, keepdims=True)
        return np.asarray(output, np.float32)


class EndpointEncoder:
    """A long text is sent in pieces that any endpoint takes, and their vectors are averaged."""

    def __init__(self, spec: ModelSpec, caller: Caller) -> None:
        self._model, self._http, self._caller = spec.target, Endpoint(spec, OPENAI), caller
        caller.keys.update(self._http.secrets)
        self._http.prepare()

    async def encode(self, texts: Sequence[str]) -> Vectors:
        keys = {text: digest(self._http.address, "embeddings", self._model, text) for text in texts}
        known = {text: self._caller.recall(key) or "" for text, key in keys.items()}
        if new := [text for text in keys if not known[text]]:
            for text, vector in zip(new, await self._ask(new), strict=True):
                known[text] = base64.b64encode(vector.tobytes()).decode()
            self._caller.keep({keys[text]: known[text] for text in new})
        return np.stack([np.frombuffer(base64.b64decode(known[t]), np.float32) for t in texts])

    async def _ask(self, texts: Sequence[str]) -> Vectors:
        pieces = [
            (text[at : at + _PIECE_CHARACTERS], row)
            for row, text in enumerate(texts)
            for at in range(0, len(text), _PIECE_CHARACTERS)
        ]
        parts = []
        for at in range(0, len(pieces), _PIECES_A_REQUEST):
            sent = [piece for piece, _ in pieces[at : at + _PIECES_A_REQUEST]]
            body = {"model": self._model, "input": sent}
            self._caller.spend()
            parts.append(await self._http.post("/embeddings", body, partial(_read, len(sent))))
        return _summed(np.concatenate(parts), [(row, len(p)) for p, row in pieces], len(texts))

    async def close(self) -> None:
        await self._http.close()


def _files(name: str, root: Path) -> tuple[Path, Path]:
    folder = root / Path(name).expanduser()
    if not (folder.exists() or name.startswith((".", "~")) or Path(name).is_absolute()):
        return hub_file(name, "onnx/model.onnx"), hub_file(name, "tokenizer.json")
    models = [path for path in (folder / "model.onnx", folder / "onnx/model.onnx") if path.exists()]
    if not models or not (folder / "tokenizer.json").exists():
        raise EndpointError("that is no folder with tokenizer.json and model.onnx")
    return models[0], folder / "tokenizer.json"


def _batches(windows: Sequence[Tokens]) -> Iterator[Sequence[Tokens]]:
    """Runs of windows of about one length, since padding costs as much as text."""
    start = 0
    for end, window in enumerate(windows):
        full = (end - start + 1) * len(window) > _BATCH_TOKENS
        if full or len(window) > _PADDING * len(windows[start]):
            yield windows[start:end]
            start = end
    yield windows[start:]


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
