"""The entailment model: whether one sentence follows from another, or contradicts it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from backslide.checks.entailed import Judgement
from backslide.core.errors import EndpointError
from backslide.core.files import read_data
from backslide.core.hashes import digest
from backslide.meaning.deberta import GRAPH_VERSION, LONGEST, convert, graph_inputs
from backslide.meaning.models import OnnxModel, StoredModel, Vector
from backslide.services.services import Services
from backslide.suite.sections.drift import DEFAULT_ENTAILMENT


class EntailmentModel(StoredModel[tuple[str, str]]):
    def __init__(self, services: Services) -> None:
        named = services.suite.settings.drift.entailment
        name = named if isinstance(named, str) else DEFAULT_ENTAILMENT
        super().__init__(services.caller, f"the entailment model {name} failed: {{}}")
        self._model, self._is_off = OnnxModel(name, services.suite.root), named is False

    async def judge(self, pairs: Sequence[tuple[str, str]]) -> list[Judgement]:
        """What each pair's first text makes of its second. Raises EndpointError."""
        if self._is_off:
            raise EndpointError("it needs the entailment model, and `drift.entailment` is false")
        return [Judgement(*row) for row in (await self.answers(pairs)).tolist()]

    def identity(self) -> Sequence[object]:
        return self._model.identity, "entailment", GRAPH_VERSION

    async def compute(self, questions: Sequence[tuple[str, str]]) -> Sequence[Vector]:
        config = read_data(self._model.file("config.json")).value
        labels = {label.lower(): int(at) for at, label in config.get("id2label", {}).items()}
        if not {"entailment", "contradiction"} <= labels.keys():
            raise EndpointError("its labels are not entailment and contradiction")
        inputs = [graph_inputs(self._tokens(*pair)) for pair in questions]
        rows = await self._model.run(self._graph, inputs)
        return [row[[labels["entailment"], labels["contradiction"]]] for row in rows]

    async def close(self) -> None:
        self._model.session = None

    def _tokens(self, first: str, second: str) -> list[int]:
        """`[CLS] first [SEP] second [SEP]`, each text cut to half of what the model takes."""
        one, other = (list(self._model.tokenizer.encode(text).ids) for text in (first, second))
        half = LONGEST // 2 - 1
        return [*one[:-1][:half], one[-1], *other[1:-1][:half], other[-1]]

    def _graph(self) -> Path:
        """The model's ONNX file, which is built on first use and kept in the user's cache."""
        from filelock import FileLock
        from platformdirs import user_cache_path

        cache = user_cache_path("backslide", ensure_exists=True)
        graph = cache / f"entailment-{digest(*self.identity())}.onnx"
        with FileLock(graph.with_suffix(".lock")):
            if not graph.is_file():
                config = read_data(self._model.file("config.json")).value
                part = graph.with_suffix(".part")
                part.write_bytes(convert(config, self._model.file("model.safetensors")))
                part.replace(graph)
        return graph


def create(services: Services) -> EntailmentModel:
    return EntailmentModel(services)
