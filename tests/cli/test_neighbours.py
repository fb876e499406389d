"""Backslide installs in the environment of the application that it tests."""

import os
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

NEIGHBOURS = "litellm\ntransformers\nsentence-transformers\nlangchain\nlangchain-openai\n"
PROJECT = Path(__file__).parents[2] / "pyproject.toml"


def test_it_holds_back_none_of_the_libraries_that_applications_use(tmp_path):
    (tmp_path / "neighbours.in").write_text(NEIGHBOURS)
    (tmp_path / "overrides.in").write_text("torch; sys_platform == 'none'")

    def resolved(*sources):
        """Only the packages' metadata is read. Nothing is built or installed."""
        command = [find_uv_bin(), "pip", "compile", "--quiet", "--system-certs", "--no-annotate"]
        command += ["--no-header", "--only-binary=:all:", "--override=overrides.in", *sources]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        pins = {pin for pin in done.stdout.split() if pin.partition("==")[0] in NEIGHBOURS.split()}
        return pins, done.stderr

    alone, error = resolved("neighbours.in")
    if not alone:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no package index: {error}")
    assert len(alone) == len(NEIGHBOURS.split())
    assert resolved("neighbours.in", PROJECT, "--extra=bedrock", "--extra=otel") == (alone, "")
