"""A check that never applied is named, though the others of its mode passed."""

import pytest

NOTE = "`cites` was skipped on every case: the context has no ids."
CITED = {"query": "When?", "context": [{"id": "doc-1", "text": "We ship on weekdays."}]}


@pytest.mark.parametrize("command", [["run"], ["compare", "--baseline", "old.txt"]])
@pytest.mark.parametrize(("cases", "is_named"), [(["When?"], True), (["Why?", CITED], False)])
def test_only_a_check_that_no_case_could_use_is_named(project, server, command, cases, is_named):
    server.answers("We ship on weekdays [doc-1].")
    project.write("old.txt", "Be brief.")
    project.suite(cases, expect={"cites": True, "max_words": 50, "grounded": False}, drift=False)
    ran = project.json(*command)
    skips = [note for note in ran.result["notes"] if "skipped" in note]
    assert skips == [NOTE] * is_named
    assert (NOTE in ran.out, ran.code) == (is_named, 0)
