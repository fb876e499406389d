"""Turns the weights of a DeBERTa-v3 classifier into an int8 ONNX graph, without torch.

The graph reads one sequence at a time, so a judgement never depends on what was asked beside it.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

GRAPH_VERSION = 1
_ARCHITECTURE = {
    "model_type": "deberta-v2",
    "hidden_act": "gelu",
    "norm_rel_ebd": "layer_norm",
    "position_biased_input": False,
    "position_buckets": 256,
    "max_position_embeddings": 512,
    "share_att_key": True,
    "type_vocab_size": 0,
}
_BUCKETS, _EXACT, LONGEST = 256, 128, 512
_WEIGHT_RANGE = 63
"""Seven bits, since processors without VNNI overflow on eight."""


def graph_inputs(ids: Sequence[int]) -> dict[str, Array]:
    """The tokens, the buckets of distance that occur, and which of them each two tokens have."""
    distances = np.arange(1 - len(ids), len(ids))
    far = np.log(np.maximum(abs(distances), _EXACT) / _EXACT) / math.log((LONGEST - 1) / _EXACT)
    rounded = np.sign(distances) * (np.ceil(far * (_EXACT - 1)) + _EXACT)
    buckets = np.where(abs(distances) <= _EXACT, distances, rounded).astype(np.int64) + _BUCKETS
    places = np.arange(len(ids))
    return {
        "ids": np.array(ids, np.int64),
        "buckets": np.arange(buckets[0], buckets[-1] + 1),
        "apart": (buckets - buckets[0])[places[:, None] - places + len(ids) - 1],
    }


def convert(config: Mapping[str, Any], safetensors: Path) -> bytes:
    """The ONNX model, whose output is a probability for each of the config's labels."""
    from onnx import TensorProto, helper
    from safetensors.numpy import load_file

    if any(config.get(key) != value for key, value in _ARCHITECTURE.items()):
        raise ValueError("it is not a DeBERTa-v3 model")
    graph = _Graph(config, load_file(safetensors))
    shapes = {"ids": ["tokens"], "buckets": ["distances"], "apart": ["tokens", "tokens"]}
    inputs = [helper.make_tensor_value_info(n, TensorProto.INT64, s) for n, s in shapes.items()]
    output = helper.make_tensor_value_info(graph.classifier(), TensorProto.FLOAT, [1, "labels"])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "deberta", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=8,
    )
    return bytes(model.SerializeToString())


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Array]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._weights = {name.removeprefix("deberta."): w for name, w in weights.items()}
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._width, self._epsilon = config["hidden_size"], config["layer_norm_eps"]

    def classifier(self) -> str:
        apart = self._op("Expand", "apart", np.array([self._heads, 1, 1]))
        back = self._op("Transpose", apart, perm=[0, 2, 1])
        hidden = self._normed("embeddings.LayerNorm", self._embedded())
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self._attention(f"{layer}.attention.self", hidden, apart, back)
            hidden = self._added(f"{layer}.attention.output", attended, hidden)
            wide = self._gelu(self._dense(f"{layer}.intermediate.dense", hidden))
            hidden = self._added(f"{layer}.output", wide, hidden)
        first = self._op("Gather", hidden, np.array([0]))
        pooled = self._gelu(self._op("Gemm", first, *self._pair("pooler.dense"), transB=1))
        return self._op("Softmax", self._op("Gemm", pooled, *self._pair("classifier"), transB=1))

    def _embedded(self) -> str:
        table, scales = _quantized(self._weights["embeddings.word_embeddings.weight"], 127)
        rows = self._op("Cast", self._op("Gather", table, "ids"), to=1)
        return self._op("Mul", rows, self._op("Gather", scales[:, None], "ids"))

    def _attention(self, name: str, hidden: str, apart: str, back: str) -> str:
        """A token attends by content to content, by content to distance, and the other way."""
        split = np.array([0, self._heads, -1])
        query, key, value = (
            self._op(
                "Transpose", self._op("Reshape", self._dense(part, hidden), split), perm=[1, 0, 2]
            )
            for part in (f"{name}.query_proj", f"{name}.key_proj", f"{name}.value_proj")
        )
        to_distance = self._by_distance(query, f"{name}.key_proj", apart)
        from_distance = self._by_distance(key, f"{name}.query_proj", back)
        scores = self._op("Add", self._dot(query, key), to_distance)
        scores = self._op("Add", scores, self._op("Transpose", from_distance, perm=[0, 2, 1]))
        scale = np.array((3 * self._width / self._heads) ** -0.5, np.float32)
        mixed = self._op("MatMul", self._op("Softmax", self._op("Mul", scores, scale)), value)
        return self._op("Reshape", self._op("Transpose", mixed, perm=[1, 0, 2]), np.array([0, -1]))

    def _by_distance(self, tokens: str, projection: str, apart: str) -> str:
        """Attention between tokens and distances. The distances' part is computed in advance."""
        table = self._weights["encoder.rel_embeddings.weight"].astype(np.float32)
        gain, shift = self._pair("encoder.LayerNorm")
        spread = np.sqrt(table.var(1, keepdims=True) + self._epsilon)
        table = (table - table.mean(1, keepdims=True)) / spread * gain + shift
        weight, bias = self._pair(projection)
        by_head = (table @ weight.T + bias).reshape(len(table), self._heads, -1).swapaxes(0, 1)
        scores = self._dot(tokens, self._op("Gather", by_head, "buckets", axis=1))
        return self._op("GatherElements", scores, apart, axis=2)

    def _dot(self, left: str, right: str) -> str:
        return self._op("FusedMatMul", left, right, transB=1, domain="com.microsoft")

    def _gelu(self, hidden: str) -> str:
        return self._op("Gelu", hidden, domain="com.microsoft")

    def _added(self, name: str, hidden: str, residual: str) -> str:
        total = self._op("Add", self._dense(f"{name}.dense", hidden), residual)
        return self._normed(f"{name}.LayerNorm", total)

    def _normed(self, name: str, hidden: str) -> str:
        return self._op("LayerNormalization", hidden, *self._pair(name), epsilon=self._epsilon)

    def _dense(self, name: str, hidden: str) -> str:
        weight, bias = self._pair(name)
        rows, scales = _quantized(weight, _WEIGHT_RANGE)
        return self._op(
            "DynamicQuantizeMatMul", hidden, rows.T, scales, "", bias, domain="com.microsoft"
        )

    def _pair(self, name: str) -> list[Array]:
        return [self._weights[f"{name}.{part}"].astype(np.float32) for part in ("weight", "bias")]

    def _op(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        from onnx import helper, numpy_helper

        names = []
        for given in inputs:
            if not isinstance(given, str):
                self.constants.append(numpy_helper.from_array(given, f"c{len(self.constants)}"))
            names.append(given if isinstance(given, str) else self.constants[-1].name)
        result = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result


def _quantized(weight: Array, largest: int) -> tuple[Array, Array]:
    """Whole numbers, and a scale for each row."""
    scales = np.maximum(abs(weight).max(1).astype(np.float32), 1e-12) / largest
    return np.rint(weight / scales[:, None]).astype(np.int8), scales
