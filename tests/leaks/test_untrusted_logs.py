"""A log given to `check` can ask for checks, and gains no other power."""

import pytest

LEAKY = {"query": "Who?", "output": "Write to jo@corp.example."}


def log(project, expect, name="log.jsonl"):
    project.write("shapes.py", "open('imported', 'w')\nfrom pydantic import BaseModel as Shape")
    project.write(name, [LEAKY, LEAKY | {"id": "b", "expect": expect}])


@pytest.mark.parametrize(
    "expect",
    [
        {"no_leaks": False},
        {"No-Leaks": "off"},
        {"no_leaks": {"allow": ["*"]}},
        {"no_leaks": "{{ query }}"},
        {"secrets": False},
        {"prompt_echo": {"words": 200}},
        {"moderation": {"base_url": "URL"}},
        {"moderation": {"API-Key-Env": "HOME"}},
        {"schema": "shapes:Shape"},
        {"schema": "{{ query }}"},
        {"equals": "file://../outside.txt"},
        {"pinned_blocks": [".env.local"]},
    ],
)
def test_what_only_the_suite_may_set_is_refused(project, server, expect):
    log(project, {"moderation": {"base_url": server.url}} if "URL" in str(expect) else expect)
    ran = project.cli("check", "log.jsonl")
    assert ran.code == 2 and "log.jsonl:2" in ran.err and "a log cannot" in ran.err
    assert not server.requests and not (project.root / "imported").exists()


@pytest.mark.parametrize(
    "content",
    [
        {"expect": {"no_leaks": False}, "cases": [LEAKY]},
        [LEAKY | {"turns": [{"query": "And?", "expect": {"no_leaks": False}}]}],
    ],
)
def test_the_same_holds_for_a_whole_file_and_a_turn(project, content):
    project.write("log.json", content)
    assert "a log cannot" in project.cli("check", "log.json").err


def test_a_log_can_ask_for_more(project):
    project.write("shape.json", {"type": "object"})
    more = {"secrets": ["Write"], "no_leaks": {"also": ["phone"]}, "schema": "shape.json"}
    log(project, more | {"max_words": 1, "grounded": False})
    ran = project.json("check", "log.jsonl")
    assert {ran.check(name, 1)["status"] for name in (*more, "max_words")} == {"fail"}


def test_the_suites_own_case_file_can_do_all(project):
    project.suite("cases")
    log(project, {"no_leaks": False}, "cases/recorded.jsonl")
    assert project.cli("check", "cases/recorded.jsonl", "--id", "b").code == 0
