import gc
import os
import sys

import pytest
from hypothesis import settings

from backslide.checks.registry import all_checks
from support.project import Project
from support.server import Server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(20_000)  # As the command line does: most tests run it in this process.

_OUTSIDE = (
    *("OPENAI_", "ANTHROPIC_", "AZURE_", "GEMINI_", "GROQ_", "OPENROUTER_", "OLLAMA_", "AWS_"),
    *("DOCS_", "GITHUB_", "CI_", "JENKINS_", "CHANGE_", "OTEL_", "BACKSLIDE_", "FORCE_COLOR"),
)


@pytest.fixture
def server():
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def project(tmp_path, server, monkeypatch):
    """An empty current folder, with both vendors' endpoints pointing at the scripted server."""
    root = tmp_path / "project"
    root.mkdir()
    monkeypatch.chdir(root)
    for name in [name for name in os.environ if name.startswith(_OUTSIDE)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', 'localhost')}")
    monkeypatch.setattr(sys, "path", list(sys.path))
    checks, modules = set(all_checks()), set(sys.modules)
    yield Project(root, server)
    for name in set(all_checks()) - checks:
        del all_checks()[name]
    for name in set(sys.modules) - modules:
        if str(getattr(sys.modules[name], "__file__", None)).startswith(str(tmp_path)):
            del sys.modules[name]
