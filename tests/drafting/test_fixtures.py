import json
import subprocess
import sys

import pytest

from backslide.drafting.fixtures import built_in_prompt
from support.drafting import EXPECTED, GOOD, fixture


def stub(project):
    return project.cli("docs", "--stub")


@pytest.mark.parametrize(
    ("expected", "said"),
    [
        ({"must_claims": ["x"]}, 'Did you mean "must_claim"'),
        ({"must_claim": [""]}, "must_claim"),
        ({"pinned_blocks": ["pinned/gone.md"]}, "cannot be read"),
        ({"pinned_blocks": ["../../ours.md"]}, "outside the fixture"),
        ({"check_executable": "perhaps"}, "check_executable"),
        ({"allowed_sections": [{}]}, "allowed_sections"),
    ],
)
def test_a_mistake_is_refused_with_its_file_and_line(project, expected, said):
    project.write("ours.md", "Ours.")
    fixture(project)
    project.write("fixtures/pool/expected.json", json.dumps(expected, indent=1))
    ran = stub(project)
    assert ran.code == 2
    assert "fixtures/pool/expected.json:" in ran.err
    assert said in ran.err


@pytest.mark.parametrize("link", ["source/link.txt", "pinned/link.md"])
def test_a_link_may_not_lead_outside(project, link):
    fixture(project, pinned_blocks=None)
    (project.root / "fixtures/pool" / link).symlink_to(project.write("ours.md", "Ours."))
    ran = stub(project)
    assert (ran.code, "outside the fixture" in ran.err) == (2, True)


def test_half_a_fixture_is_never_passed_over(project):
    fixture(project)
    project.write("fixtures/half/source/a.py", "A = 1")
    assert "fixtures/half: this fixture has no expected.json" in stub(project).err
    project.write("fixtures/half/expected.json", EXPECTED)
    project.write("fixtures/half/source/a.py", b"\0")
    assert "needs a source/ folder with a text file" in stub(project).err


def test_no_fixtures_is_no_pass(project):
    assert stub(project).code == 2


def test_binary_files_are_skipped_and_data_files_are_source(project, server):
    fixture(project)
    project.write("fixtures/pool/source/logo.png", b"\x89PNG\0canary")
    project.write("fixtures/pool/source/deep/expected.json", {"setting": "on"})
    project.suite("fixtures", prompt=None)
    server.answers(GOOD)
    ran = project.json("run")
    assert (ran.code, [case["id"] for case in ran.result["cases"]]) == (0, ["pool"])
    assert "logo.png is binary" in ran.out
    assert "canary" not in server.requests[0].user
    assert '"setting"' in server.requests[0].user


def test_a_large_fixture_gets_a_warning(project):
    fixture(project)
    assert "half a minute" not in stub(project).out
    project.write("fixtures/pool/source/more.py", "A = 1\n" * 2000)
    ran = stub(project)
    assert (ran.code, "half a minute" in ran.out) == (0, True)


def test_files_as_windows_saves_them_hash_the_same(project):
    fixture(project)
    clean = project.json("docs", "--stub").result
    for path in (project.root / "fixtures").rglob("*.*"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    saved = project.json("docs", "--stub").result
    assert (saved["cases_hash"], saved["pass"]) == (clean["cases_hash"], True)


def test_a_suite_can_turn_a_check_off_and_add_one(project, server):
    fixture(project)
    project.suite("fixtures", prompt=None, expect={"symbols": False, "never_say": "made"})
    server.answers(GOOD + "`Pool.made_up`")
    checks = project.json("run").result["cases"][0]["checks"]
    assert [check["name"] for check in checks if check["status"] == "fail"] == ["never_say"]


def test_compare_and_blame_test_an_edit_to_the_prompt(project, server):
    fixture(project)
    project.suite("fixtures", text="Write docs.\nCopy pinned blocks.\nBe brief.\n")
    project.commit()
    project.write("prompt.txt", "Write docs.\nReword pinned blocks.\nBe very brief.\n")
    server.script = lambda asked: GOOD.replace("gone", "out") if "Reword" in asked.system else GOOD
    ran = project.json("blame")
    assert "pinned_blocks" in [entry["check"] for entry in ran.result["regressions"]]
    assert {edit["line"] for found in ran.result["blame"] for edit in found["edits"]} == {2}


def test_compare_needs_no_suite_file(project, server, monkeypatch):
    fixture(project)
    monkeypatch.setenv("DOCS_MODEL", "writer")
    project.write("old.txt", "Write docs.")
    server.script = lambda asked: (
        GOOD if asked.system.strip() == "Write docs." else GOOD + "It waits 7."
    )
    ran = project.json(
        "compare", "--cases", "fixtures", "--baseline", "old.txt", "--mode", "fabrication"
    )
    assert [entry["check"] for entry in ran.result["regressions"]] == ["unstamped_numbers"]
    assert {asked.body["temperature"] for asked in server.requests} == {0}


def test_pytest_runs_a_test_for_each_fixture(project, server):
    fixture(project)
    fixture(project, "other", must_claim=["closes at noon"])
    project.suite("fixtures", prompt=None)
    server.answers(GOOD)
    command = [sys.executable, "-m", "pytest", "-q", "backslide.yaml"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode == 1, ran.stdout
    assert "closes at noon" in ran.stdout
    assert " passed" in ran.stdout


def test_the_built_in_prompt_is_the_baseline_of_a_suite_that_had_none(project, server):
    fixture(project)
    project.suite("fixtures", prompt=None)
    project.commit()
    server.answers(GOOD)
    assert project.json("compare").result["changed"] is False
    project.suite("fixtures", text="Write docs.")
    assert project.json("compare").result["changed"] is True
    assert {asked.system for asked in server.requests} == {built_in_prompt().text, "Write docs."}
