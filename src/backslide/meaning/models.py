"""What the two models share: their answers are stored, and they can run on this machine."""

from __future__ import annotations

import asyncio
import os
from abc import ABC, abstractmethod
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from backslide.core.errors import EndpointError
from backslide.core.hashes import digest
from backslide.services.caller import Caller
from backslide.targets.hub import hub_file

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


class OnnxModel:
    """A model in a folder, or in a Hugging Face repository, named `owner/name[@revision]`."""

    def __init__(self, name: str, root: Path) -> None:
        folder = root / Path(name).expanduser()
        self._is_local = folder.exists() or name.startswith((".", "~")) or Path(name).is_absolute()
        self._name, self.folder = name, folder
        files = sorted([*folder.glob("*.*"), *folder.glob("onnx/*")])
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        self.identity: object = stamps or [name]
        self.session: Any = None

    def file(self, name: str) -> Path:
        if not self._is_local:
            return hub_file(self._name, name)
        if not (self.folder / name).is_file():
            raise EndpointError(f"that is no folder with a {name}")
        return self.folder / name

    @cached_property
    def tokenizer(self) -> Any:
        """It neither pads nor truncates."""
        from tokenizers import Tokenizer

        tokenizer: Any = Tokenizer.from_file(str(self.file("tokenizer.json")))
        if hasattr(tokenizer, "compile"):  # It is 1.0, which transformers does not yet allow.
            tokenizer.padding = tokenizer.truncation = None
            return tokenizer.compile()
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer

    async def run(
        self, graph: Callable[[], Path], inputs: Sequence[Mapping[str, Any]]
    ) -> list[Any]:
        """Each input is run by itself: at int8, an answer would depend on the rest of its batch."""
        self.session = self.session or await asyncio.to_thread(lambda: open_session(graph()))
        names = [wanted.name for wanted in self.session.get_inputs()]
        feeds = ({name: given[name] for name in names} for given in inputs)
        runs = (asyncio.to_thread(self.session.run, None, feed) for feed in feeds)
        return [outputs[0][0] for outputs in await asyncio.gather(*runs)]


def open_session(model: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1  # Sentences are short, so a thread for each uses cores better.
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
