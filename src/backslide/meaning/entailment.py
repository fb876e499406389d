"""The entailment model: whether one sentence follows from another, or contradicts it."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from backslide.checks.entailed import Judgement
from backslide.core.errors import EndpointError
from backslide.core.files import read_data
from backslide.core.hashes import digest
from backslide.meaning.deberta import GRAPH_VERSION, LONGEST, convert, graph_inputs
from backslide.meaning.onnx_models import OnnxModel, in_parallel, open_session
from backslide.meaning.stored import Stored, Vectors
from backslide.services.services import Services
from backslide.suite.sections.drift import DEFAULT_ENTAILMENT


class Entailment:
    def __init__(self, services: Services) -> None:
        named, root = services.suite.settings.drift.entailment, services.suite.root
        self.name = named if isinstance(named, str) else DEFAULT_ENTAILMENT
        self._is_off = named is False
        self._judgements: Stored[tuple[str, str]] = Stored(
            services.caller, lambda: _Classifier(self.name, root, "entailment", GRAPH_VERSION)
        )

    async def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Judgement]:
        """What each pair's first text makes of its second. Raises EndpointError."""
        if self._is_off:
            raise EndpointError("it needs the entailment model, and `drift.entailment` is false")
        try:
            rows = (await self._judgements.answers(pairs)).tolist() if pairs else []
        except EndpointError as error:
            message = f"the entailment model {self.name} failed: {error}"
            raise EndpointError(message, fatal=True) from None
        return [Judgement(*row) for row in rows]

    async def close(self) -> None:
        await self._judgements.close()


class _Classifier(OnnxModel):
    async def answer(self, questions: Sequence[tuple[str, str]]) -> Sequence[Vectors]:
        return await asyncio.to_thread(self._classify, questions)

    def _classify(self, pairs: Sequence[tuple[str, str]]) -> list[Vectors]:
        session, columns = self._session, self._columns

        def classify(ids: list[int]) -> Vectors:
            return np.asarray(session.run(None, graph_inputs(ids))[0][0, columns], np.float32)

        return in_parallel(classify, [self._tokens(*pair) for pair in pairs])

    def _tokens(self, first: str, second: str) -> list[int]:
        """`[CLS] first [SEP] second [SEP]`, each text cut to half of what the model takes."""
        one, other = (list(self.tokenizer.encode(text).ids) for text in (first, second))
        half = LONGEST // 2 - 1
        return [*one[:-1][:half], one[-1], *other[1:-1][:half], other[-1]]

    @cached_property
    def _config(self) -> Any:
        return read_data(self.file("config.json")).value

    @cached_property
    def _columns(self) -> list[int]:
        labels = {label.lower(): int(at) for at, label in self._config.get("id2label", {}).items()}
        if not {"entailment", "contradiction"} <= labels.keys():
            raise EndpointError("its labels are not entailment and contradiction")
        return [labels["entailment"], labels["contradiction"]]

    @cached_property
    def _session(self) -> Any:
        """The graph is built once for each user, and a build that is cut short leaves none."""
        from filelock import FileLock
        from platformdirs import user_cache_path

        cache = user_cache_path("backslide", ensure_exists=True)
        graph = cache / f"entailment-{digest(*self.identity)}.onnx"
        with FileLock(graph.with_suffix(".lock")):
            if not graph.is_file():
                part = graph.with_suffix(".part")
                part.write_bytes(convert(self._config, self.file("model.safetensors")))
                part.replace(graph)
        return open_session(graph)


def create(services: Services) -> Entailment:
    return Entailment(services)
