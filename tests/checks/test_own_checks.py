"""Users' own checks, from the suite file to the result."""

import pytest

MODULE = '''
from backslide import check

@check(mode="instruction", severity="critical")
def signed(case, reply, team: str):
    """The reply ends with the team's name."""
    if not reply.text.endswith(team):
        yield f"is not signed by {team}"

@check(mode="accuracy")
def crashes(case, reply):
    return 1 / 0

@check(mode="accuracy")
def says_false(case, reply):
    return False
'''


@pytest.mark.parametrize("name", ["house.rules", "house/rules.py"])
def test_a_decorated_function_is_a_check(project, server, name):
    project.write("house/rules.py", MODULE)
    project.suite(["a", "b"], checks=[name], expect={"signed": "Acme"})
    server.script = lambda asked: "Hi. Acme" if asked.user == "a" else "Hi."
    ran = project.json("run")
    assert [ran.check("signed", n)["status"] for n in (0, 1)] == ["pass", "fail"]
    assert ran.result["verdict"] == "block" and "is not signed by Acme" in ran.out


@pytest.mark.parametrize("name", ["crashes", "says_false"])
def test_a_faulty_check_is_an_error_and_no_pass(project, name):
    project.write("rules.py", MODULE)
    project.suite(checks="rules", expect={name: True})
    ran = project.json("run")
    assert (ran.code, ran.check(name)["status"]) == (3, "error")


@pytest.mark.parametrize(
    ("module", "expect", "message"),
    [
        (MODULE, {"signed": ["Acme"]}, "expect.signed: should be text"),
        (MODULE, {"singed": "Acme"}, 'Did you mean "signed"?'),
        (MODULE.replace("crashes", "max_words"), {}, 'already a check named "max_words"'),
        ("def broken(:", {}, 'cannot import "rules": SyntaxError'),
    ],
    ids=range(4),
)
def test_mistakes_are_named_before_any_call(project, server, module, expect, message):
    project.write("rules.py", module)
    project.suite(checks="rules", expect=expect)
    ran = project.cli("run")
    assert (ran.code, server.requests) == (2, []) and message in ran.err
