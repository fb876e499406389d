"""Downloads models from Hugging Face by name."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from backslide.core.errors import EndpointError

_PINNED = {
    "HuggingFaceTB/SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "cross-encoder/nli-deberta-v3-xsmall": "a150876415327c80daeff35ca6f68f5ed8cf5c24",
}
"""The revisions of the default models, so that an upload cannot move a verdict."""


def hub_file(model: str, name: str) -> Path:
    """One file of `owner/repository[@revision]`. A file already on disk costs no request."""
    repository, revision = _repository_and_revision(model)
    with _reaching(model):
        import huggingface_hub

        cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))


def hub_listing(model: str) -> list[str]:
    repository, revision = _repository_and_revision(model)
    with _reaching(model):
        import huggingface_hub

        files = huggingface_hub.model_info(repository, revision=revision).siblings or []
        return [file.rfilename for file in files]


def _repository_and_revision(model: str) -> tuple[str, str | None]:
    repository, _, revision = model.partition("@")
    return repository, revision or _PINNED.get(repository)


@contextmanager
def _reaching(repository: str) -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    try:
        yield
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise EndpointError(f"cannot download {repository}: {reason}", fatal=True) from None
