"""The baseline is the commit that the change starts from, with the text that a checkout had."""

import shutil

import pytest

from support.project import Project


@pytest.fixture
def branched(project):
    """main says "Main.", develop "Develop.", and the branch off develop "New."."""
    project.suite(text="Main.")
    project.commit()
    for branch, text in (("develop", "Develop."), ("work", "New.")):
        project.git("checkout", "-b", branch)
        project.write("prompt.txt", text)
        project.commit()
    return project


def old_prompt(project):
    return project.json("compare").result["prompts"][0]["before"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GITHUB_BASE_REF", "develop"),
        ("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "develop"),
        ("CHANGE_TARGET", "develop"),
        ("SYSTEM_PULLREQUEST_TARGETBRANCH", "refs/heads/develop"),
        ("GITHUB_REF", "refs/heads/gh-readonly-queue/develop/pr-7-0a1b2c"),
    ],
)
def test_a_merge_request_is_compared_with_its_target(branched, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert old_prompt(branched) == "Develop."


def test_no_other_branch_stands_in_for_a_target_that_is_missing(branched, monkeypatch):
    monkeypatch.setenv("CHANGE_TARGET", "release")
    ran = branched.cli("compare")
    assert (ran.code, '"release" is not fetched' in ran.err) == (2, True)


def test_a_push_to_main_is_compared_with_the_commit_before(branched, monkeypatch, tmp_path):
    before = branched.git("rev-parse", "main").strip()
    branched.git("checkout", "-B", "main")
    monkeypatch.setenv("GITHUB_EVENT_NAME", "push")
    assert old_prompt(branched) == "Develop."
    (tmp_path / "event.json").write_text(f'{{"before": "{before}"}}')
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    assert old_prompt(branched) == "Main."


def test_a_prompt_behind_a_filter_is_its_text(project):
    project.commit()
    for direction in ("clean", "smudge"):
        project.git("config", f"filter.rot.{direction}", "tr A-Za-z N-ZA-Mn-za-m")
    project.write(".gitattributes", "prompt.txt filter=rot\n")
    project.suite(text="Old.")
    project.commit()
    project.write("prompt.txt", "New.")
    assert old_prompt(project) == "Old."


def test_a_pointer_is_never_the_baseline(project):
    project.suite(text="version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 4\n")
    project.commit()
    project.write("prompt.txt", "New.")
    ran = project.cli("compare")
    assert (ran.code, "git lfs fetch" in ran.err) == (2, True)


def test_a_prompt_in_a_submodule_is_read_at_its_old_commit(project, tmp_path):
    library = Project(tmp_path / "library", None)
    library.write("p.txt", "Old.")
    library.commit()
    project.suite(prompt="shared/p.txt")
    project.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", library.root, "shared")
    project.commit()
    project.write("shared/p.txt", "New.")
    assert old_prompt(project) == "Old."


def test_a_missing_git_and_another_users_checkout_are_named(branched, monkeypatch, tmp_path):
    assert shutil.which("git")
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert "git is not installed" in branched.cli("compare").err
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    assert "another user owns it" in branched.cli("compare").err


def test_a_renamed_key_variable_serves_both_sides(project, monkeypatch):
    project.suite(text="Old.", model={"name": "openai:test", "api_key_env": "OLD_KEY"})
    project.commit()
    project.suite(text="New.", model={"name": "openai:test", "api_key_env": "NEW_KEY"})
    monkeypatch.setenv("NEW_KEY", "abc")
    assert project.cli("compare").code == 0


def test_a_child_pipeline_of_a_push_is_a_push(branched, monkeypatch):
    monkeypatch.setenv("CI_COMMIT_BEFORE_SHA", branched.git("rev-parse", "main").strip())
    monkeypatch.setenv("CI_PIPELINE_SOURCE", "parent_pipeline")
    branched.git("checkout", "-B", "main")
    assert old_prompt(branched) == "Main."


def test_merged_results_are_compared_with_the_target_that_was_merged_in(branched, monkeypatch):
    for name, ref in (("DIFF_BASE_SHA", "main"), ("TARGET_BRANCH_SHA", "develop")):
        monkeypatch.setenv(f"CI_MERGE_REQUEST_{name}", branched.git("rev-parse", ref).strip())
    assert old_prompt(branched) == "Develop."


@pytest.mark.parametrize(
    "name", ["CI_DEFAULT_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH", "GITHUB_EVENT_PATH"]
)
def test_the_default_branch_is_the_one_that_ci_names(branched, monkeypatch, tmp_path, name):
    (event := tmp_path / "event.json").write_text('{"repository": {"default_branch": "develop"}}')
    monkeypatch.setenv(name, str(event) if name.endswith("PATH") else "develop")
    assert old_prompt(branched) == "Develop."


def test_a_clone_of_a_feature_branch_is_not_its_own_baseline(branched, monkeypatch):
    branched.git("clone", str(branched.root), "../clone")
    monkeypatch.chdir(branched.root.parent / "clone")
    assert old_prompt(branched) == "Main."


@pytest.mark.parametrize("name", ["BITBUCKET_COMMIT", "TF_BUILD", "BUILDKITE", "CIRCLECI"])
def test_a_push_of_unknown_length_asks_for_its_base(branched, monkeypatch, name):
    monkeypatch.setenv(name, "true")
    assert old_prompt(branched) == "Main."
    branched.git("checkout", "-B", "main")
    ran = branched.cli("compare")
    assert (ran.code, "--base REF" in ran.err) == (2, True)


def test_the_hook_of_a_linked_worktree_finds_a_suite_in_a_subfolder(project, monkeypatch):
    inner = Project(project.root / "sub", project.server)
    inner.suite(text="Old.")
    project.commit()
    project.git("worktree", "add", "-b", "work", "../linked")
    inner = Project(project.root.parent / "linked/sub", project.server)
    inner.write("prompt.txt", "New.")
    monkeypatch.chdir(inner.root.parent)
    monkeypatch.setenv("GIT_DIR", str(project.root / ".git/worktrees/linked"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(project.root / ".git/worktrees/linked/index"))
    assert inner.json("compare", "--suite", "sub").result["prompts"][0]["before"] == "Old."


def test_a_repository_may_be_named_index(project, monkeypatch):
    inner = Project(project.root / "index", project.server)
    inner.suite(model="python:indexed:answer", prompt=None, expect={"never_say": "Globex"})
    inner.write("indexed.py", "def answer(query): return 'Fine.'")
    inner.commit()
    inner.write("indexed.py", "def answer(query): return 'Globex.'")
    monkeypatch.chdir(inner.root)
    assert inner.cli("compare").code == 1
