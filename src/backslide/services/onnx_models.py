"""What the models that run on this machine share."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 8


def local_folder(name: str, root: Path) -> Path | None:
    """The folder that a model's name stands for, or None for a Hugging Face repository."""
    folder = root / Path(name).expanduser()
    is_path = folder.exists() or name.startswith((".", "~")) or Path(name).is_absolute()
    return folder if is_path else None


def identity(name: str, root: Path) -> list[object]:
    """Differs where a model's answers may, and is known without loading it."""
    if not (folder := local_folder(name, root)):
        return [name]
    files = sorted([*folder.glob("*.*"), *folder.glob("onnx/*")])
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]


def open_session(model: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1  # Sentences are short, so `in_parallel` uses cores better.
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def open_tokenizer(path: Path) -> Any:
    """A tokenizer that neither pads nor truncates."""
    from tokenizers import Tokenizer

    tokenizer: Any = Tokenizer.from_file(str(path))
    if hasattr(tokenizer, "compile"):  # From tokenizers 1.0 on.
        tokenizer.padding = tokenizer.truncation = None
        return tokenizer.compile()
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def in_parallel(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    if len(items) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
        return list(pool.map(work, items))
