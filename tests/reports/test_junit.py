"""--junit: red exactly when the verdict is not a pass, and well formed whatever a reply holds."""

from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.core.grades import Verdict
from backslide.reports.junit import junit_pieces
from backslide.reports.view import view_of
from backslide.results.comparison import Blame, BlamedEdit
from support.reporting import AWKWARD, broken_suite, comparison, entry
from support.server import failure


def junit(project, *arguments):
    ran = project.cli(*arguments, "--junit", "out/junit.xml")
    return ran.code, ElementTree.parse(project.root / "out/junit.xml").getroot()


def rendered(result):
    return ElementTree.fromstring("".join(junit_pieces(view_of(result))).encode())


def outcomes(root, suite):
    cases = root.findall(f"testsuite[@name='{suite}']/testcase")
    return {case.get("name"): case[0].tag if len(case) else "pass" for case in cases}


def red(root):
    return len(root.findall(".//failure") + root.findall(".//error"))


def test_a_run_has_a_suite_per_mode_with_the_reason_in_each_failure(project):
    broken_suite(project)

    code, root = junit(project, "run")

    assert code == 1
    assert outcomes(root, "instruction") == {"a": "pass", "b": "failure", "c": "pass"}
    assert outcomes(root, "format") == {"a": "pass", "b": "pass", "c": "pass"}
    assert outcomes(root, "accuracy") == {"never tested": "skipped"}
    assert 'says "Globex"' in root.find(".//failure").get("message")
    assert "Try Globex today." in root.find(".//failure").text
    for node in (root, *root):
        counted = [len(node.findall(f".//{tag}")) for tag in ("testcase", "failure", "skipped")]
        assert [int(node.get(name)) for name in ("tests", "failures", "skipped")] == counted


def test_only_regressions_fail_a_comparison(project):
    broken_suite(project)

    code, root = junit(project, "compare")

    assert (code, red(root)) == (1, 1)
    assert outcomes(root, "instruction") == {
        "b": "failure",
        "c": "pass",
        "billing: cases that did not regress": "pass",
    }
    assert "reruns" in root.find(".//failure").get("message")


@pytest.mark.parametrize("command", ["run", "compare"])
def test_a_dead_endpoint_is_an_error_and_no_failure(project, server, command):
    broken_suite(project)
    server.script = lambda asked: failure(401)

    code, root = junit(project, command)

    assert (code, root.get("failures")) == (3, "0")
    assert outcomes(root, "backslide")["everything was checked"] == "error"


def test_a_failure_that_does_not_gate_is_neither_red_nor_a_pass(project, server):
    project.suite(
        [{"id": "a", "query": "Hi"}], expect={"never_say": "Globex"}, severity={"never_say": "low"}
    )
    server.answers("Try Globex.")

    code, root = junit(project, "run")

    assert (code, red(root), outcomes(root, "instruction")) == (0, 0, {"a": "skipped"})


def test_a_comparison_of_no_change_passes_no_test(project):
    project.suite()
    project.commit()

    code, root = junit(project, "compare")

    assert code == 0
    assert root.get("tests") == root.get("skipped") != "0"


@pytest.mark.parametrize("verdict", list(Verdict))
@pytest.mark.parametrize("regressions", [(), (entry(),)])
def test_it_is_red_exactly_when_the_verdict_is_no_pass(verdict, regressions):
    assert bool(red(rendered(comparison(*regressions, verdict=verdict)))) == (verdict != "pass")


def test_a_blocked_run_still_says_that_it_is_incomplete():
    root = rendered(comparison(entry(), problems=("9 cases: no reply",)))

    assert (root.get("failures"), root.get("errors")) == ("1", "1")


def test_a_failure_names_the_guilty_edit():
    blame = Blame(("a",), True, (BlamedEdit("prompt.txt", 12, "Old.", "New."),))

    root = rendered(comparison(entry(), blame=(blame,)))

    assert "Caused by prompt.txt:12" in root.find(".//failure").text


def test_an_awkward_reply_parses_and_a_secret_is_masked(project, server):
    project.suite(expect={"secrets": "hunter2-hunter2"})
    server.answers(f"hunter2-hunter2 x\ud83d {AWKWARD}")

    _, root = junit(project, "run")

    assert "]]> &amp; \\x00" in root.find(".//failure").text
    assert b"hunter2" not in ElementTree.tostring(root)


@given(st.text(st.characters() | st.characters(max_codepoint=160) | st.just("\uffff")))
def test_any_text_parses(text):
    one = entry(text, category=text, query=text, reason=text, variant=text, file=text)

    assert red(rendered(comparison(one, problems=(text,)))) == 2
