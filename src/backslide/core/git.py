"""Runs git."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess


def git(root: Path, *arguments: str, given: str = "", index: Path | None = None) -> bytes | None:
    """What git prints, or None if it fails or is missing. `index` stands in for the user's."""
    try:
        done = _run(root, arguments, given, index)
    except FileNotFoundError:
        return None
    return done.stdout if done.returncode == 0 else None


def git_line(root: Path, *arguments: str) -> str | None:
    return (git(root, *arguments) or b"").decode(errors="replace").strip() or None


def git_names(root: Path, *arguments: str) -> list[str]:
    """The entries of a listing that was asked for with `-z`."""
    return os.fsdecode(git(root, *arguments) or b"").split("\0")[:-1]


def top_level(root: Path) -> Path | None:
    """The top folder of the repository that holds `root`, if one does."""
    top = git_line(root, "rev-parse", "--show-toplevel")
    return Path(top) if top else None


def why_no_repository(root: Path) -> str:
    try:
        said = _run(root, ["rev-parse"]).stderr.decode(errors="replace")
    except FileNotFoundError:
        return "git is not installed, or not on PATH"
    if "safe.directory" in said:
        advice = said.strip().splitlines()[-1].strip()
        return f"git refuses this checkout, since another user owns it. To trust it, run: {advice}"
    return "this is no repository"


def _run(
    root: Path, arguments: Sequence[str], given: str = "", index: Path | None = None
) -> CompletedProcess[bytes]:
    command = ["git", *arguments]
    environment = {**os.environ, "GIT_INDEX_FILE": str(index)} if index else None
    return subprocess.run(
        command,
        cwd=root,
        env=environment,
        input=os.fsencode(given),
        capture_output=True,
        check=False,
    )
