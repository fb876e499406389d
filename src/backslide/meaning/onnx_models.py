"""What the models that run on this machine share."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from backslide.core.errors import EndpointError
from backslide.targets.hub import hub_file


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
