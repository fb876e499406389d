"""A baseline whose model its provider no longer knows."""

import itertools
import json
import sqlite3

import pytest

from support.server import failure

GONE = failure(404, "The model `old` does not exist", code="model_not_found")
QUERIES = ["One?", "Two?", "Three?"]
RAMBLE = "Well, there is a great deal to say about that one."


def retire(project, new, *, stored=QUERIES, **settings):
    """Run the old model on the `stored` cases a year ago, retire it, and name the new one."""
    settings = {"expect": {"max_words": 5}, "writer": "openai:writer"} | settings
    project.server.script = lambda asked: RAMBLE if asked.user == "Three?" else "Fine."
    if stored:
        project.suite(stored, model="openai:old", **settings)
        project.cli("run")
        with sqlite3.connect(project.root / ".backslide/store.db") as store:
            store.execute("UPDATE replies SET created = created - 365 * 86400")
    project.suite(QUERIES, model="openai:old", **settings)
    project.commit()
    project.suite(QUERIES, model="openai:new", **settings)
    replies = {"old": GONE, "writer": json.dumps({"lines": ["Be brief."]})}
    project.server.script = lambda asked: replies.get(asked.body["model"]) or new(asked)


def test_stored_replies_stand_in_however_old(project):
    retire(project, lambda asked: RAMBLE if asked.user == "Three?" else "Fine.")
    project.cli("run")
    ran = project.json("compare", "--base", "HEAD")
    assert (ran.code, len(ran.ids("already_failing"))) == (0, 1)
    assert "openai:old is unknown to its provider" in ran.out


def test_a_break_against_stored_replies_is_a_regression_and_adapt_mends_it(project):
    retire(project, lambda asked: "Fine." if "brief" in asked.system else RAMBLE)
    ran = project.json("compare", "--base", "HEAD", "--blame")
    assert (ran.code, len(ran.ids("regressions")), ran.result["problems"]) == (1, 2, [])
    assert "backslide adapt" in ran.out
    mended = project.json("adapt", "--base", "HEAD")
    assert (mended.code, mended.result["adapt"]["lines"]) == (0, ["Be brief."])


@pytest.mark.parametrize(("passes_every", "code"), [(8, 1), (2, 0)])
def test_an_odd_pass_does_not_excuse_a_case_that_mostly_fails(project, passes_every, code):
    draws = itertools.count()

    def new(asked):
        is_broken = asked.user == "One?" and next(draws) % passes_every != 1
        return RAMBLE if is_broken else "Fine."

    retire(project, new)
    assert project.cli("compare", "--base", "HEAD").code == code


@pytest.mark.parametrize("stored", [[], QUERIES[:2]])
def test_a_case_with_nothing_stored_must_pass_its_checks(project, stored):
    def new(asked):
        return RAMBLE if asked.user == "Three?" and "brief" not in asked.system else "Fine."

    retire(project, new, stored=stored)
    ran = project.json("compare", "--base", "HEAD")
    assert (ran.code, len(ran.result["new_failing"])) == (1, 1)
    assert len(ran.result["not_compared"]) == 3 - len(stored)
    assert max(cell["baseline_checked"] for cell in ran.result["grid"]) == len(stored)
    mended = project.cli("adapt", "--base", "HEAD")
    assert mended.code == 0 and f"but {3 - len(stored)} not compared" in mended.out


def test_with_nothing_stored_wrong_labels_do_not_pass_on_their_rate(project):
    retire(project, lambda asked: "no", stored=[], expect={"label": "yes"})
    assert project.cli("compare", "--base", "HEAD").code == 1


def test_with_nothing_stored_passing_checks_pass(project):
    retire(project, lambda asked: "Fine.", stored=[])
    ran = project.cli("compare", "--base", "HEAD")
    assert ran.code == 0 and "nothing changed" not in ran.out.lower()


@pytest.mark.parametrize("error", [failure(500), failure(401), failure(404, "no such path")])
def test_another_error_of_the_old_side_is_still_incomplete(project, error):
    retire(project, lambda asked: "Fine.", stored=[])
    project.server.script = lambda asked: error if asked.body["model"] == "old" else "Fine."
    assert project.cli("compare", "--base", "HEAD").code == 3


def test_a_model_that_is_gone_from_both_sides_is_incomplete(project):
    retire(project, lambda asked: "Fine.")
    project.suite(QUERIES, "Be kind.", model="openai:old")
    assert project.cli("compare", "--base", "HEAD").code == 3
