"""Runs git, and reads what its commits hold."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess
from typing import NamedTuple

FILE, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"


class TreeEntry(NamedTuple):
    """A file as git knows it: one of the modes above, and the hash of its content or commit."""

    mode: str
    sha: str


def git(
    root: Path, *arguments: str, given: str = "", index: Path | None = None, status: int = 0
) -> bytes | None:
    """What git prints, or None if it is missing or exits with another status.

    `index` stands in for the user's.
    """
    try:
        done = _run(root, arguments, given, index)
    except FileNotFoundError:
        return None
    return done.stdout if done.returncode == status else None


def git_line(root: Path, *arguments: str) -> str | None:
    return (git(root, *arguments) or b"").decode(errors="replace").strip() or None


def git_names(root: Path, *arguments: str) -> list[str]:
    """The entries of a listing that was asked for with `-z`."""
    return os.fsdecode(git(root, *arguments) or b"").split("\0")[:-1]


def top_level(root: Path) -> Path | None:
    """The top folder of the repository that holds `root`, if one does."""
    top = git_line(root, "rev-parse", "--show-toplevel")
    return Path(top) if top else None


def sha_of(root: Path, ref: str) -> str | None:
    """The commit that a branch, tag or hash names, if git knows it."""
    return git_line(
        root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
    )


def entries(root: Path, sha: str, under: str = ".") -> dict[str, TreeEntry]:
    """The files of a commit, by their paths from `root`."""
    lines = (line.split("\t", 1) for line in git_names(root, "ls-tree", "-rz", sha, "--", under))
    return {name: TreeEntry(about.split()[0], about.split()[2]) for about, name in lines}


def check_out(root: Path, sha: str, folder: Path, index: Path) -> None:
    """Write a commit's files into a folder, through an index that is not the user's."""
    options = ("-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false")
    for step in (("read-tree", sha), ("checkout-index", "--all", f"--prefix={folder}/")):
        if git(root, *options, *step, index=index) is None:
            raise OSError(f"git cannot write out the files of {root.name} at {sha[:12]}")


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
    environment = dict(os.environ)
    # A hook gets these for the top folder. From any other they lead git astray.
    environment.pop("GIT_INDEX_FILE", None)
    if "GIT_WORK_TREE" not in environment:
        environment.pop("GIT_DIR", None)
    if index:
        environment["GIT_INDEX_FILE"] = str(index)
    return subprocess.run(
        ["git", *arguments],
        cwd=root,
        env=environment,
        input=os.fsencode(given),
        capture_output=True,
        check=False,
    )
