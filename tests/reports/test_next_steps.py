"""From a red report to a green build, by what the report says."""

import os
import shlex
import shutil
from xml.etree import ElementTree

import pytest

from backslide.core.names import SAMPLE_CATEGORY
from support.server import Say

COMPARE = ("compare", "--baseline", "old.txt")
REPORTS = ("--markdown", "r.md", "--junit", "r.xml")


@pytest.fixture
def broken(project, server):
    project.suite([{"id": "a", "query": "Hi"}], "Name rivals.", expect={"never_say": "Globex"})
    project.write("old.txt", "Be helpful.")
    server.script = lambda asked: "Try Globex." if "rivals" in asked.system else "No."


def reports(project, ran):
    failure = ElementTree.parse(project.root / "r.xml").find(".//failure")
    return ran.out, (project.root / "r.md").read_text(), failure.text


def copied(report):
    line = next(line for line in report.splitlines() if "backslide accept" in line)
    return shlex.split(line[line.index("backslide accept") :])[1:]


@pytest.mark.parametrize("suite", ["backslide.yaml", "my suite.yaml"])
def test_the_accept_command_of_every_report_can_be_copied(project, broken, suite):
    (project.root / "backslide.yaml").rename(project.root / suite)
    each = reports(project, project.cli(*COMPARE, "--suite", suite, *REPORTS))
    assert all("REVIEW means" in report and "--patch" in report for report in each)
    (command,) = {tuple(copied(report)) for report in each}
    assert project.cli(*command).code == 2  # With no terminal, it cannot ask for the reason.
    assert project.cli(*command, "--reason", "We name rivals now").code == 0
    ran = project.cli(*COMPARE, "--suite", suite)
    assert ran.code == 0 and "backslide accept" not in ran.out


def test_a_recommended_patch_is_the_step(project, broken):
    ran = project.cli(*COMPARE, "--patch", "fix.patch", *REPORTS)
    out, markdown, junit = reports(project, ran)
    assert "git apply fix.patch" in out and "git apply fix.patch" in junit
    assert "git apply <<'PATCH'" in markdown


def test_what_cannot_be_accepted_is_not_offered(project, broken):
    project.suite(
        text="Name rivals.", expect={"never_say": "Globex"}, severity={"never_say": "critical"}
    )
    ran = project.cli(*COMPARE)
    assert "BLOCK means" in ran.out and "backslide accept" not in ran.out


def test_accepting_from_a_file_needs_no_store_and_no_call(project, server, broken):
    project.cli(*COMPARE, "--blame", "--json", "result.json")
    shutil.rmtree(project.root / ".backslide")
    server.requests.clear()
    assert project.cli("accept", "--from", "result.json", "--reason", "Meant").code == 0
    assert not server.requests and not (project.root / ".backslide").exists()
    assert project.cli(*COMPARE).code == 0


@pytest.mark.parametrize("content", [None, "{", "[]", '{"format_version": 1}', "run"])
def test_a_file_that_is_no_comparison_is_refused(project, broken, content):
    if content == "run":
        project.cli("run", "--json", "result.json")
    elif content:
        project.write("result.json", content)
    ran = project.cli("accept", "--from", "result.json", "--reason", "Meant")
    assert ran.code == 2 and "result.json" in ran.err


def test_added_and_removed_cases_reach_every_report_and_can_be_accepted(project, server):
    project.suite([{"id": "kept", "query": "Hi"}, {"id": "gone", "query": "Bye"}])
    project.commit()
    added = {"id": "added", "query": "Why?", "expect": {"contains": "because"}}
    project.suite([{"id": "kept", "query": "Hi"}, added], "Be very helpful.")
    ran = project.cli("compare", "--base", "HEAD", "--json", "result.json", *REPORTS)
    assert all('not contain "because"' in report for report in reports(project, ran))
    files = ((project.root / name).read_text() for name in ("r.md", "r.xml"))
    assert all("gone" in report for report in (ran.out, *files))
    project.cli("accept", "--from", "result.json", "--reason", "A known bug")
    assert project.cli("compare", "--base", "HEAD").code == 0


@pytest.mark.parametrize("command", [("run",), COMPARE])
def test_a_long_reply_is_quoted_where_the_finding_is(project, server, broken, command):
    def script(asked):
        word = "new" if "rivals" in asked.system else "old"
        lines = [f"This is a line of the {word} reply."] * 80
        return "\n".join([*lines[:60], "So try Globex today." * (word == "new"), *lines[60:]])

    server.script = script
    out, markdown, _ = reports(project, project.cli(*command, *REPORTS))
    assert "So try Globex today." in out and "So try Globex today." in markdown


def test_both_trajectories_are_shown(project, server, broken):
    tools = [{"name": "search"}, {"name": "book"}]
    project.suite(text="Hurry.", tools=tools, expect={"calls": {"in_order": ["search", "book"]}})
    calls = [("search", {}), ("book", {})]
    server.script = lambda asked: Say("", calls["Hurry" in asked.system :])
    ran = project.cli(*COMPARE, *REPORTS)
    assert all("calls: search, book -> book" in report for report in reports(project, ran))
    assert "tool descriptions" not in project.cli(*COMPARE, "--blame").out


def test_many_kinds_of_regression_fit_one_screen(project, server, broken, monkeypatch):
    monkeypatch.delenv("CI", raising=False)  # A CI log also says how to accept from elsewhere.
    words = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen", "ibis", "jay", "kite", "lark"]
    cases = [
        {"query": f"Say {n}", "category": word, "expect": {"contains": word}}
        for word in words
        for n in (word, f"{word}!")
    ]
    project.suite(cases, "Name rivals.")
    server.script = lambda asked: "No.\n" * 30 if "rivals" in asked.system else asked.user
    lines = project.cli(*COMPARE).out.splitlines()
    assert len(lines) <= 50 and sum("never tested" in line for line in lines) == 1


def test_a_borderline_case_is_named_in_every_report(project, server, broken):
    server.script = lambda asked: "Try Globex." if asked.system == "Name rivals." else "No."
    ran = project.cli(*COMPARE, *REPORTS)
    files = ((project.root / name).read_text() for name in ("r.md", "r.xml"))
    assert ran.code == 0 and all("borderline" in report for report in (ran.out, *files))


def test_a_model_that_a_flag_swapped_is_not_laid_at_the_suite_file(project, server, broken):
    server.script = lambda asked: "No." if asked.body["model"] == "old" else "Try Globex."
    ran = project.cli("compare", "--baseline-model", "openai:old", "--patch", "fix.patch")
    assert "caused by --baseline-model" in ran.out and "backslide.yaml" not in ran.out


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize(
    "typed", [b"We name rivals now\n", b"\n", b"\4", b"backslide accept --run 1\n"]
)
def test_at_a_terminal_the_accept_command_asks_for_its_reason(project, broken, typed):
    command = copied(project.cli(*COMPARE).out)
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)

    code = project.spawn(*command, stdin=terminal, stdout=terminal).wait()

    os.close(keyboard), os.close(terminal)
    exceptions = project.root / "backslide.exceptions.yaml"
    if b"rivals" in typed:
        assert code == 0 and "We name rivals now" in exceptions.read_text()
    else:
        assert code == 2 and not exceptions.exists()


def test_a_pass_on_the_sample_cases_alone_says_so(project, broken):
    project.suite([{"query": "Hi", "category": SAMPLE_CATEGORY}], "Be kind.")
    assert "no regression in 1 case, all samples that test little" in project.cli(*COMPARE).out
