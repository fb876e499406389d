"""What a CI service says of the change that it is building.

Each fact is a list of places to look: variables, and in small letters fields of GitHub's event.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from backslide.core.files import read_data
from backslide.core.jsontext import value_at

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
    "merge_group.base_ref",
)
_BUILT_BRANCH = (
    *("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "CHANGE_BRANCH", "GIT_BRANCH"),
    *("BITBUCKET_BRANCH", "BUILDKITE_BRANCH", "CIRCLE_BRANCH", "BUILD_SOURCEBRANCH"),
)
DEFAULT_BRANCH = (
    "repository.default_branch",
    "CI_DEFAULT_BRANCH",
    "BUILDKITE_PIPELINE_DEFAULT_BRANCH",
)
TARGET_COMMIT = (
    "merge_group.base_sha",
    "CI_MERGE_REQUEST_TARGET_BRANCH_SHA",  # For merged results, where HEAD holds the target too.
    "CI_MERGE_REQUEST_DIFF_BASE_SHA",
)
_EVENT = ("GITHUB_EVENT_NAME", "CI_PIPELINE_SOURCE")
_COMMIT_BEFORE = ("CI_COMMIT_BEFORE_SHA", "GIT_PREVIOUS_SUCCESSFUL_COMMIT", "GIT_PREVIOUS_COMMIT")
_BUILDS_PUSHES = ("JENKINS_URL", "BITBUCKET_COMMIT", "BUILDKITE", "CIRCLECI", "TF_BUILD")
_QUEUE = re.compile(r"(?:refs/heads/)?gh-readonly-queue/(.+)/pr-\d+-\w+")


def said(places: Sequence[str]) -> str:
    """What the first of these places that is set holds."""
    file = Path(os.environ.get("GITHUB_EVENT_PATH", "").strip())
    has_event = file.is_file() and any(map(str.islower, places))
    event = read_data(file, "event.json").value if has_event else {}
    found = (value_at(event, one) if one.islower() else os.environ.get(one) for one in places)
    return next((text.strip() for text in found if text and text.strip()), "")


def target_branch() -> str:
    """The branch that a pull request, a merge request or a merge queue is to go into."""
    queued = _QUEUE.fullmatch(said(["GITHUB_REF", "GITHUB_REF_NAME"]))
    return said(_TARGET_BRANCH).removeprefix("refs/heads/") or (queued[1] if queued else "")


def built_branch() -> str | None:
    """The branch that is being built, which a checkout in CI seldom has by name."""
    return said(_BUILT_BRANCH).removeprefix("refs/heads/").removeprefix("origin/") or None


def builds_push() -> bool:
    """Whether a push is being built. GitLab's child pipelines do not say what started them."""
    if event := said(_EVENT):
        return event in ("push", "parent_pipeline")
    return bool(said([*_BUILDS_PUSHES, *_COMMIT_BEFORE]))


def commit_before_push() -> str | None:
    """Where the branch stood before this push, if the service says. All zeros is a new branch."""
    if (before := said(["before", *_COMMIT_BEFORE])).strip("0"):
        return before
    return "HEAD^" if said(_EVENT) else None
