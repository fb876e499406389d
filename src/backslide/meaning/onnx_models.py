"""What the models that run on this machine share."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from backslide.core.errors import EndpointError
from backslide.targets.hub import hub_file

T = TypeVar("T")
R = TypeVar("R")


class OnnxModel:
    """A model in a folder, or in a Hugging Face repository, named `owner/name[@revision]`."""

    def __init__(self, name: str, root: Path, *purpose: object) -> None:
        folder = root / Path(name).expanduser()
        self.is_local = folder.exists() or name.startswith((".", "~")) or Path(name).is_absolute()
        self.name, self.folder = name, folder
        files = sorted([*folder.glob("*.*"), *folder.glob("onnx/*")])
        stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        self.identity: Sequence[object] = (stamps or [name], *purpose)

    def file(self, name: str) -> Path:
        if not self.is_local:
            return hub_file(self.name, name)
        if not (self.folder / name).is_file():
            raise EndpointError(f"that is no folder with a {name}")
        return self.folder / name

    @cached_property
    def tokenizer(self) -> Any:
        """It neither pads nor truncates."""
        from tokenizers import Tokenizer

        tokenizer: Any = Tokenizer.from_file(str(self.file("tokenizer.json")))
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()

    async def close(self) -> None:
        self.__dict__.pop("_session", None)


def open_session(model: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1  # Sentences are short, so `in_parallel` uses cores better.
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return list(pool.map(work, items))
