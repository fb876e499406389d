"""What Backslide asks of git: the baseline's commit, and facts for reports."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from backslide.core.errors import UsageError
from backslide.core.git import git_line, sha_of, top_level, why_no_repository
from backslide.core.tree import Tree
from backslide.suite import ci

_WITHOUT_GIT = "Or name the old side with --baseline FILE or --baseline-model NAME."
_USUAL_DEFAULTS = ("main", "master", "trunk")
_LONG_LIVED = (*_USUAL_DEFAULTS, "develop", "development", "dev")


def base_commit(today: Tree, ref: str | None) -> Tree:
    """The commit that `ref` names, or else the one that the change starts from."""
    root = today.root
    if top_level(root) is None:
        problem = why_no_repository(root)
        raise UsageError(f"the baseline comes from git, and {problem}. {_WITHOUT_GIT}")
    if ref:
        if sha := sha_of(root, ref) or sha_of(root, f"origin/{ref}"):
            return today.at(sha, ref)
        raise _not_found(root, f'git does not know "{ref}"')
    target = ci.target_branch()
    if (named := ci.said(ci.TARGET_COMMIT)) and (sha := sha_of(root, named)):
        return today.at(sha, target or sha[:7])
    sha, label = _merge_base(root, target or ci.said(ci.DEFAULT_BRANCH))
    if not target and sha == sha_of(root, "HEAD") and ci.builds_push():
        # A push to the default branch would be compared with itself.
        sha = _before_push(root, sha)
        label = sha[:7]
    return today.at(sha, label)


def _before_push(root: Path, head: str) -> str:
    if not (before := ci.commit_before_push()):
        raise _not_found(root, "this CI service does not say which commits the push holds")
    if not (sha := sha_of(root, "HEAD^" if sha_of(root, before) == head else before)):
        raise _not_found(root, f"the commit before this push, {before[:12]}, was not found")
    return sha


def _merge_base(root: Path, named: str | None) -> tuple[str, str]:
    """The commit that HEAD shares with the named branch, or the default, and that branch."""
    names = [named] if named else default_branches(root)
    for branch in (ref for name in names for ref in (f"origin/{name}", name)):
        if sha_of(root, branch):
            if sha := git_line(root, "merge-base", "HEAD", branch):
                return sha, branch
            raise _not_found(root, f"HEAD has no commit in common with {branch}")
    if named:
        raise _not_found(root, f'the target branch "{named}" is not fetched')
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
    """The names that the default branch may have, the likeliest first."""
    remote = git_line(root, "symbolic-ref", "--short", "refs/remotes/origin/HEAD") or ""
    remote = remote.removeprefix("origin/")
    # In a clone, origin/HEAD may only be the branch that was cloned, and not the default.
    has_one_branch = "*" not in (git_line(root, "config", "--get-all", "remote.origin.fetch") or "")
    is_under_test = remote not in _LONG_LIVED and remote == checked_out(root)[2]
    trusted = "" if has_one_branch or is_under_test else remote
    return list(filter(None, [ci.said(ci.DEFAULT_BRANCH) or trusted, *_USUAL_DEFAULTS]))


def _not_found(root: Path, problem: str) -> UsageError:
    if git_line(root, "rev-parse", "--is-shallow-repository") == "true":
        return UsageError(
            f"{problem}: this is a shallow clone. Fetch the history (`fetch-depth: 0` in "
            "actions/checkout, or `git fetch --unshallow origin '+refs/heads/*:refs/remotes/"
            f"origin/*'`). {_WITHOUT_GIT}"
        )
    return UsageError(f"{problem}. Name a commit or branch with --base REF. {_WITHOUT_GIT}")
