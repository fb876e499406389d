"""What a CI service says of the change that it is building."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from backslide.core.files import read_data

_TARGET_BRANCH = (
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",  # GitLab
    "CI_EXTERNAL_PULL_REQUEST_TARGET_BRANCH_NAME",
    "CHANGE_TARGET",  # Jenkins
    "ghprbTargetBranch",
    "gitlabTargetBranch",
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "BUILDKITE_PULL_REQUEST_BASE_BRANCH",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",  # Azure
)
_BUILT_BRANCH = (
    *("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "CHANGE_BRANCH", "GIT_BRANCH"),
    *("BITBUCKET_BRANCH", "BUILDKITE_BRANCH", "CIRCLE_BRANCH", "BUILD_SOURCEBRANCH"),
)
_DEFAULT_BRANCH = ("CI_DEFAULT_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH")
# GitLab sets the first only for merged results, where HEAD already holds the target's commits.
_TARGET_COMMIT = ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA")
_EVENT = ("GITHUB_EVENT_NAME", "CI_PIPELINE_SOURCE")
_COMMIT_BEFORE = ("CI_COMMIT_BEFORE_SHA", "GIT_PREVIOUS_SUCCESSFUL_COMMIT", "GIT_PREVIOUS_COMMIT")
_BUILDS_PUSHES = ("JENKINS_URL", "BITBUCKET_COMMIT", "BUILDKITE", "CIRCLECI", "TF_BUILD")
_QUEUE = re.compile(r"(?:refs/heads/)?gh-readonly-queue/(.+)/pr-\d+-\w+")


def target_branch() -> str | None:
    """The branch that a pull request, a merge request or a merge queue is to go into."""
    named = _first(_TARGET_BRANCH) or _github_event().get("merge_group", {}).get("base_ref")
    if not named and (queued := _QUEUE.fullmatch(_first(["GITHUB_REF", "GITHUB_REF_NAME"]))):
        named = queued[1]
    return named.removeprefix("refs/heads/") if named else None


def built_branch() -> str | None:
    """The branch that is being built, which a checkout in CI seldom has by name."""
    return _first(_BUILT_BRANCH).removeprefix("refs/heads/").removeprefix("origin/") or None


def target_commit() -> str | None:
    """The commit that the change starts from, where the service names it."""
    queued: str | None = _github_event().get("merge_group", {}).get("base_sha")
    return queued or _first(_TARGET_COMMIT) or None


def default_branch() -> str | None:
    """The repository's default branch, where the service names it."""
    named: str | None = _github_event().get("repository", {}).get("default_branch")
    return named or _first(_DEFAULT_BRANCH) or None


def builds_push() -> bool:
    """Whether a push is being built. GitLab's child pipelines do not say what started them."""
    if event := _first(_EVENT):
        return event in ("push", "parent_pipeline")
    return bool(_first([*_BUILDS_PUSHES, *_COMMIT_BEFORE]))


def commit_before_push() -> str | None:
    """Where the branch stood before this push, if the service says. A new one names no commit."""
    before: str = _github_event().get("before") or _first(_COMMIT_BEFORE)
    if before.strip("0"):
        return before
    return "HEAD^" if _first(_EVENT) else None


def _first(names: Sequence[str]) -> str:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")


def _github_event() -> Any:
    path = _first(["GITHUB_EVENT_PATH"])
    return read_data(Path(path), "event.json").value if path and Path(path).is_file() else {}
