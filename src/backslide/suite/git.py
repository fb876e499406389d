"""What Backslide asks of git."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.files import decode
from backslide.core.git import git, git_line, git_names, top_level, why_no_repository
from backslide.suite import ci

_LFS_POINTER = b"version https://git-lfs"
_WITHOUT_GIT = "Or name the old side with --baseline FILE or --baseline-model NAME."


@dataclass(frozen=True, slots=True)
class Commit:
    """A commit, as seen from a suite's folder."""

    root: Path
    sha: str
    label: str

    def read(self, name: str) -> str | None:
        """The text of a file at this commit, or None if it was not there."""
        data = self.read_bytes(name)
        return None if data is None else decode(data, f"{self.label}:{name}")

    def read_bytes(self, name: str) -> bytes | None:
        """A file as a checkout of this commit would hold it.

        A link is followed to where it pointed then. Only one that git lacks is taken as it is now.
        """
        for path in dict.fromkeys([self.root / name, (self.root / name).resolve()]):
            inside = f"./{Path(os.path.relpath(path, self.root)).as_posix()}"
            options = ("--batch=%(objecttype) %(objectname)", "--follow-symlinks")
            found = git(self.root, "cat-file", *options, given=f"{self.sha}:{inside}\n")
            head, _, data = (found or b"").partition(b"\n")
            if head.startswith(b"blob "):
                return self._unfiltered(path, head[5:].decode(), data.removesuffix(b"\n"))
        return self._in_submodule(name)

    def files_under(self, folder: str) -> list[str]:
        return git_names(self.root, "ls-tree", "-r", "-z", "--name-only", self.sha, "--", folder)

    def _unfiltered(self, path: Path, blob: str, stored: bytes) -> bytes:
        """Behind a filter such as LFS, git holds a pointer and not the text."""
        data: bytes | None = stored
        attribute = git_line(self.root, "check-attr", "filter", "--", str(path)) or ""
        if attribute.rpartition(": ")[2] not in ("unspecified", "unset", ""):
            top = top_level(self.root) or self.root
            inside = Path(os.path.relpath(path.resolve(), top)).as_posix()
            data = git(top, "cat-file", "--filters", f"--path={inside}", blob)
        if data is None or data.startswith(_LFS_POINTER):
            raise UsageError(
                f"{self.label}:{path.name}: git's filter cannot restore its text. For LFS, install "
                f"git-lfs and run `git lfs fetch origin {self.sha[:12]}`. {_WITHOUT_GIT}"
            )
        return data

    def _in_submodule(self, name: str) -> bytes | None:
        """A submodule's file, at the commit that the submodule then stood at."""
        path, top = (self.root / name).resolve(), top_level(self.root)
        for folder in reversed(path.parents):
            if not (top and top in folder.parents):
                continue
            entry = git_line(top, "ls-tree", self.sha, "--", str(folder.relative_to(top))) or ""
            if entry.split()[1:2] == ["commit"]:
                sha = entry.split()[2]
                if not _sha(folder, sha):
                    raise UsageError(
                        f"{name} is in a submodule that lacks its commit of {self.label}. Run: "
                        f"git -C {folder.relative_to(top)} fetch origin {sha}"
                    )
                return Commit(folder, sha, self.label).read_bytes(str(path.relative_to(folder)))
        return None


def base_commit(root: Path, ref: str | None) -> Commit:
    """The commit that `ref` names, or else the one that the change starts from."""
    if top_level(root) is None:
        problem = why_no_repository(root)
        raise UsageError(f"the baseline comes from git, and {problem}. {_WITHOUT_GIT}")
    if ref:
        if sha := _sha(root, ref) or _sha(root, f"origin/{ref}"):
            return Commit(root, sha, ref)
        raise _not_found(root, f'git does not know "{ref}"')
    target = ci.target_branch()
    if (named := ci.target_commit()) and (sha := _sha(root, named)):
        return Commit(root, sha, target or sha[:7])
    base = _merge_base(root, target)
    head = _sha(root, "HEAD")
    if not target and base.sha == head and (before := ci.before_push()):
        # A push to the default branch would be compared with itself.
        if not (sha := _sha(root, "HEAD^" if _sha(root, before) == head else before)):
            raise _not_found(root, f"the commit before this push, {before[:12]}, was not found")
        return Commit(root, sha, sha[:7])
    return base


def _merge_base(root: Path, target: str | None) -> Commit:
    """With the branch that CI names, and with no other in its place; or else with the default."""
    names = [target] if target else default_branches(root)
    for branch in (ref for name in names for ref in (f"origin/{name}", name)):
        if _sha(root, branch):
            if sha := git_line(root, "merge-base", "HEAD", branch):
                return Commit(root, sha, branch)
            raise _not_found(root, f"HEAD has no commit in common with {branch}")
    if target:
        raise _not_found(root, f'the target branch "{target}" is not fetched')
    raise _not_found(root, "no default branch (main or master) with a commit was found")


def last_edit(root: Path, names: Sequence[str]) -> str | None:
    """The latest change to any of these files, in words."""
    if not names:
        return None
    if changed := git_line(root, "diff", "--name-only", "--relative", "HEAD", "--", *names):
        return f"uncommitted changes to {', '.join(changed.splitlines())}"
    return git_line(root, "log", "-1", "--format=commit %h of %as (%s)", "--", *names)


def checked_out(root: Path) -> tuple[str | None, str | None, str | None]:
    """The commit, its subject and the branch, as far as there are any."""
    shown = "--no-show-signature", "--decorate=short", "--format=%H%x00%s%x00%D"
    if not (line := git_line(root, "log", "-1", *shown)):
        return None, None, None
    commit, subject, names = line.split("\0")
    branch = names.partition("HEAD -> ")[2].partition(",")[0]
    return commit, subject, branch or ci.built_branch()


def user_name(root: Path) -> str | None:
    """Who git takes the user to be, if it knows."""
    return git_line(root, "config", "user.name") or git_line(root, "config", "user.email")


def default_branches(root: Path) -> list[str]:
    remote = git_line(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD") or ""
    if "*" not in (git_line(root, "config", "--get-all", "remote.origin.fetch") or ""):
        remote = ""  # A clone of one branch calls that branch the default, whichever it is.
    return list(filter(None, [remote.removeprefix("origin/"), "main", "master", "trunk"]))


def _not_found(root: Path, problem: str) -> UsageError:
    if git_line(root, "rev-parse", "--is-shallow-repository") == "true":
        return UsageError(
            f"{problem}: this is a shallow clone. Fetch the history (`fetch-depth: 0` in "
            "actions/checkout, or `git fetch --unshallow origin '+refs/heads/*:refs/remotes/"
            f"origin/*'`). {_WITHOUT_GIT}"
        )
    return UsageError(f"{problem}. Name a commit or branch with --base REF. {_WITHOUT_GIT}")


def _sha(root: Path, ref: str) -> str | None:
    return git_line(
        root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
    )
