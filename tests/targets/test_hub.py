"""Downloads are pinned, and what is on disk needs no network."""

from types import SimpleNamespace

import huggingface_hub
import pytest

from backslide.suite.sections.drift import DEFAULT_EMBEDDER, DEFAULT_ENTAILMENT
from backslide.targets.hub import hub_file
from backslide.targets.local import hub_weights


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub with one GGUF file in each repository. It lists the revisions that were asked for."""
    asked = []

    def listing(repository, revision):
        asked.append(revision)
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename="m.q8_0.gguf")])

    def download(repository, name, revision):
        asked.append(revision)
        (tmp_path / name).touch()
        return str(tmp_path / name)

    def cached(repository, name, revision):
        return str(tmp_path / name) if (tmp_path / name).exists() else None

    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path)
    monkeypatch.setattr(huggingface_hub, "model_info", listing)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", cached)
    return asked


def test_a_repository_is_asked_once_and_at_the_named_revision(hub):
    assert hub_weights("owner/model@v2") == hub_weights("owner/model@v2")
    assert hub == ["v2", "v2"]


@pytest.mark.parametrize("model", [DEFAULT_EMBEDDER, DEFAULT_ENTAILMENT])
def test_a_default_model_is_pinned_to_a_commit(hub, model):
    hub_file(model, "tokenizer.json")
    assert len(hub[0]) == 40
