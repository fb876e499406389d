"""A check that cannot fail is an error, and never a pass."""

import pytest

from support.checking import checked

REFUND = {"name": "issue_refund", "parameters": {"properties": {"amount": {"type": "number"}}}}


@pytest.mark.parametrize(
    ("never", "tools", "named"),
    [
        ("issueRefund", [REFUND], 'tool "issueRefund". Did you mean "issue_refund"?'),
        ("issue_refund", None, 'tool "issue_refund"'),
        ({"name": "issue_refund", "arguments": {"amout": 5}}, [REFUND], 'argument "amout"'),
    ],
)
@pytest.mark.parametrize("command", ["run", "compare"])
def test_never_needs_a_tool_that_is_offered(project, server, command, never, tools, named):
    project.suite(tools=tools, expect={"calls": {"never": never}})
    project.commit()
    ran = project.cli(command)
    assert ran.code == 2 and "cases.jsonl:1" in ran.err and named in ran.err
    assert server.requests == []


def test_a_tool_that_only_another_case_has_may_be_forbidden(project):
    cases = [{"id": "a", "query": "Hi"}, {"id": "b", "query": "Ho", "tools": [REFUND]}]
    project.suite(cases, expect={"calls": {"never": "issue_refund"}})
    assert project.cli("run", "--id", "a").code == 0


@pytest.mark.parametrize(
    "expect",
    [
        {"min_words": 0},
        {"matches": "refund|"},
        {"matches": ["a", ".*"]},
        {"no_leaks": {"allow": "*"}},
        {"grounded": {"ignore": ["id", "date", "time", "price", "link"]}},
    ],
)
def test_a_setting_that_any_reply_meets_is_refused(project, expect):
    project.suite(expect=expect)
    ran = project.cli("run")
    assert ran.code == 2 and "cannot fail" in ran.err and "backslide.yaml:1" in ran.err


@pytest.mark.parametrize("pattern", ["^[^!]*$", "^(?!.*!)"])
def test_a_pattern_that_an_empty_reply_meets_can_still_fail(pattern):
    assert checked("matches", "Hi!", pattern).status == "fail"


@pytest.mark.parametrize("name", ["contains", "never_say", "matches", "not_matches", "secrets"])
def test_an_empty_list_is_no_pass(name):
    assert checked(name, "Hi", []).status == "skip"


@pytest.mark.parametrize(("never", "code"), [("issue_refund", 0), ("issueRefund", 3)])
def test_a_logs_own_tools_count(project, never, code):
    row = {"query": "Hi", "output": "Hello.", "expect": {"calls": {"never": never}}}
    project.write("log.jsonl", [row | {"tools": [REFUND]}, row | {"query": "Ho"}])
    ran = project.cli("check", "log.jsonl")
    assert ran.code == code and ("issueRefund" in ran.text) == bool(code)
