"""Who answers the two sides of a comparison."""

import itertools

import pytest

from support.server import Say, Server, failure


@pytest.fixture
def spare():
    spare = Server()
    yield spare
    spare.stop()


@pytest.fixture
def with_fallback(project, spare):
    fallback = {"name": "openai:spare", "base_url": spare.url}
    project.write("old.txt", "Old.")
    project.suite(model={"name": "openai:main", "retries": 0, "fallback": fallback})
    return project


def answered(ran):
    return [[who["model"] for who in side["answered"]] for side in ran.result["tested"]]


def test_a_cached_side_from_an_older_model_is_drawn_again(project, server):
    project.suite(text="Old.")
    project.commit()
    server.answers(Say("Fine.", model="m-june"))
    project.cli("run")
    project.write("prompt.txt", "New.")
    server.answers(Say("Fine.", model="m-july"))
    ran = project.json("compare")
    assert (ran.code, answered(ran)) == (0, [["m-july"], ["m-july"]])


def test_sides_that_stay_on_different_models_are_no_pass(project, server):
    project.suite()
    project.write("old.txt", "Old.")
    names = itertools.count()
    server.script = lambda asked: Say("Fine.", model=f"m-{next(names)}")
    ran = project.cli("compare", "--baseline", "old.txt")
    assert ran.code == 3
    assert "answered by different models" in ran.out


@pytest.mark.parametrize("fault", [failure(503), failure(429, type="insufficient_quota")])
def test_the_fallback_is_credited_with_its_replies(
    with_fallback, server, spare, fault, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "only-for-the-first")
    server.answers(fault)
    ran = with_fallback.json("run")
    assert (ran.code, ran.result["cases"][0]["model"]) == (0, "spare")
    assert ran.result["tested"][0]["answered"][0]["endpoint"] == spare.url
    assert "the fallback openai:spare gave" in ran.out
    assert "authorization" not in spare.requests[0].headers
    server.answers("Back.")
    assert answered(with_fallback.json("run")) == [["main"]]


def test_a_bad_key_is_not_papered_over(with_fallback, server, spare):
    server.answers(failure(401))
    assert (with_fallback.cli("run").code, spare.requests) == (3, [])


def test_a_pair_is_never_split_between_the_two(with_fallback, server):
    server.script = lambda asked: failure(503) if asked.system.strip() == "Old." else "Fine."
    ran = with_fallback.json("compare", "--baseline", "old.txt")
    assert (ran.code, answered(ran)) == (0, [["spare"], ["spare"]])


def test_no_fallback_stands_in_when_the_model_is_what_is_tested(with_fallback, server, spare):
    server.answers(failure(503))
    ran = with_fallback.cli("compare", "--baseline-model", "openai:old")
    assert (ran.code, spare.requests) == (3, [])
