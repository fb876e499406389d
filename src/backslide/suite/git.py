"""What Backslide asks of git."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import decode

_WITHOUT_GIT = "Or name the old side with --baseline FILE or --baseline-model NAME."


@dataclass(frozen=True, slots=True)
class Commit:
    """A commit, as seen from a suite's folder."""

    root: Path
    sha: str
    label: str

    def read(self, name: str) -> str | None:
        """The text of a file at this commit, or None if it was not there.

        A link is followed to where it pointed then. Only one that git lacks is taken as it is now.
        """
        for path in dict.fromkeys([self.root / name, (self.root / name).resolve()]):
            wanted = f"{self.sha}:./{Path(os.path.relpath(path, self.root)).as_posix()}\n"
            found = _git(
                self.root, "cat-file", "--batch=%(objecttype)", "--follow-symlinks", given=wanted
            )
            kind, _, data = (found or b"").partition(b"\n")
            if kind == b"blob":
                return decode(data.removesuffix(b"\n"), f"{self.label}:{name}")
        return None


def base_commit(root: Path, ref: str | None) -> Commit:
    """The commit that `ref` names, or else the merge base with the default branch."""
    if top_level(root) is None:
        raise UsageError(f"the baseline comes from git, and this is no repository. {_WITHOUT_GIT}")
    if ref:
        if sha := _sha(root, ref) or _sha(root, f"origin/{ref}"):
            return Commit(root, sha, ref)
        raise _not_found(root, f'git does not know "{ref}"')
    for branch in _default_branches(root):
        if _sha(root, branch):
            if sha := _line(root, "merge-base", "HEAD", branch):
                return Commit(root, sha, branch)
            raise _not_found(root, f"HEAD has no commit in common with {branch}")
    raise _not_found(root, "no default branch (main or master) with a commit was found")


def top_level(root: Path) -> Path | None:
    """The top folder of the repository that holds `root`, if one does."""
    top = _line(root, "rev-parse", "--show-toplevel")
    return Path(top) if top else None


def last_edit(root: Path, names: Sequence[str]) -> str | None:
    """The latest change to any of these files, in words."""
    if not names:
        return None
    if changed := _line(root, "diff", "--name-only", "--relative", "HEAD", "--", *names):
        return f"uncommitted changes to {', '.join(changed.splitlines())}"
    return _line(root, "log", "-1", "--format=commit %h of %as (%s)", "--", *names)


def user_name(root: Path) -> str | None:
    """Who git takes the user to be, if it knows."""
    return _line(root, "config", "user.name") or _line(root, "config", "user.email")


def _default_branches(root: Path) -> list[str]:
    remote = _line(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD") or ""
    if "*" not in (_line(root, "config", "--get-all", "remote.origin.fetch") or ""):
        remote = ""  # A clone of one branch calls that branch the default, whichever it is.
    names = [os.environ.get("GITHUB_BASE_REF"), remote.removeprefix("origin/"), "main", "master"]
    return [ref for name in [*names, "trunk"] if name for ref in (f"origin/{name}", name)]


def _not_found(root: Path, problem: str) -> UsageError:
    if _line(root, "rev-parse", "--is-shallow-repository") == "true":
        return UsageError(
            f"{problem}: this is a shallow clone. Fetch the history (`fetch-depth: 0` in "
            "actions/checkout, or `git fetch --unshallow origin '+refs/heads/*:refs/remotes/"
            f"origin/*'`). {_WITHOUT_GIT}"
        )
    return UsageError(f"{problem}. Name a commit or branch with --base REF. {_WITHOUT_GIT}")


def _sha(root: Path, ref: str) -> str | None:
    return _line(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def _line(root: Path, *arguments: str) -> str | None:
    return (_git(root, *arguments) or b"").decode(errors="replace").strip() or None


def _git(root: Path, *arguments: str, given: str = "") -> bytes | None:
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=root,
            input=os.fsencode(given),
            capture_output=True,
            check=False,
        )
    except FileNotFoundError:
        return None
    return done.stdout if done.returncode == 0 else None
