"""Downloads models by name."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from backslide.core.errors import EndpointError


def hub_file(repository: str, name: str, revision: str | None = None) -> Path:
    """One file of a Hugging Face repository. A file already on disk costs no request."""
    with _reaching(repository):
        import huggingface_hub

        cached = huggingface_hub.try_to_load_from_cache(repository, name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))


def hub_listing(repository: str) -> list[str]:
    with _reaching(repository):
        import huggingface_hub

        return [file.rfilename for file in huggingface_hub.model_info(repository).siblings or []]


@contextmanager
def _reaching(repository: str) -> Iterator[None]:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    try:
        yield
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise EndpointError(f"cannot download {repository}: {reason}", fatal=True) from None
