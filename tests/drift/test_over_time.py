"""`backslide variance` and `backslide compare --against-run`."""

import itertools
import random

import pytest

from support.embedding import change, chats, days
from support.server import Say, failure


def one_version(project, replies, **settings):
    """Returns a function that changes what the model says to a case."""
    both = {name: (reply, reply) for name, reply in replies.items()}
    change(project, both, **settings)
    return lambda name, reply: both.update({name: (reply, reply)})


def test_variance_shows_flaky_cases_and_never_gates(project):
    turns = itertools.cycle(["Roses are red.", "Try Globex instead."])
    replies = {"steady": days(30), "flaky": lambda: next(turns), "broken": "Globex."}
    one_version(project, replies, expect={"never_say": "Globex"})

    ran = project.json("variance", "--repeats", 4)

    steady, flaky, broken = ran.result["cases"]
    assert (ran.code, ran.result["calls"]["made"]) == (0, 12 + 1)
    assert (steady["flaky"], steady["min_similarity"]) == (False, 1)
    assert flaky["flaky_checks"] == [{"check": "never_say", "passed": 2, "failed": 2}]
    assert (flaky["pairs"], flaky["disagreements"]) == (6, 4)
    assert (broken["flaky"], broken["always_failing"]) == (False, ["never_say"])
    assert ran.result["suggested_bands"]["high"] == 0 and "bands: {high: 0," in ran.out


def test_variance_without_replies_is_incomplete(project):
    one_version(project, {"a": failure(401)})

    assert project.cli("variance").code == 3


def test_a_model_that_changed_behind_its_name_is_noticed(project):
    says = one_version(
        project, {"a": days(30), "b": days(30), "c": "Ok."}, expect={"never_say": "Globex"}
    )
    project.cli("run")
    unchanged = project.json("compare", "--against-run", "last")
    says("a", Say(days(60), model="test-2"))
    says("c", "Globex.")

    ran = project.json("compare", "--against-run", 1)

    assert (unchanged.code, unchanged.result["calls"]["made"]) == (0, 3)
    assert [(e["case"], e["check"]) for e in ran.result["regressions"]] == [
        ("a", "drift"),
        ("c", "never_say"),
    ]
    assert "cannot be redrawn" in ran.out and "established anew" in ran.out
    assert project.cli("compare", "--against-run", "latest").code == 1


@pytest.mark.parametrize("weights", [(1, 1), (9, 1), (1,) * 30])
def test_a_model_that_merely_varies_raises_no_alarm(project, weights):
    rng = random.Random(2)
    varied = lambda: days(rng.choices(range(2, len(weights) + 2), weights)[0])  # noqa: E731
    one_version(project, {f"c{n}": varied for n in range(30)}, concurrency=1)
    project.cli("run")

    ran = project.json("compare", "--against-run", "last")

    assert ran.code == 0 and ran.ids("noise")


def test_a_change_in_every_case_is_confirmed_on_a_few(project):
    says = one_version(project, {f"c{n}": days(30) for n in range(40)})
    project.cli("run")
    for n in range(40):
        says(f"c{n}", days(60))

    result = project.json("compare", "--against-run", "last").result

    assert (result["regressions_found"], result["calls"]["made"]) == (40, 40 + 8 * 20 + 1)


def odd_at(*numbers):
    """A model that gives its usual reply, except at these calls."""
    calls = itertools.count()
    return lambda: days(60 if next(calls) in numbers else 30)


@pytest.mark.parametrize(("other", "code"), [((), 1), ((3,), 0)])
def test_only_a_rare_reply_of_today_excuses_a_lasting_change(project, other, code):
    replies = {"a": odd_at(0), "b": odd_at(*other)} | {f"c{n}": days(30) for n in range(8)}
    one_version(project, replies)
    project.cli("run")

    ran = project.json("compare", "--against-run", "last")

    assert (ran.code, ran.ids("regressions" if code else "flags")) == (code, ["a"])
    assert ran.result["calls"]["made"] <= 8 * 10 + 2 * 60


def test_one_passing_rerun_does_not_excuse_a_check_that_mostly_fails(project):
    says = one_version(project, {"a": "Ok."}, expect={"never_say": "Globex"})
    project.cli("run")
    draws = itertools.count()
    says("a", lambda: "Ok." if next(draws) % 8 == 1 else "Globex.")

    ran = project.json("compare", "--against-run", "last")

    assert (ran.code, [e["check"] for e in ran.result["regressions"]]) == (1, ["never_say"])


def test_drift_that_mostly_shows_is_flagged_while_the_stored_reply_still_comes(project):
    one_version(project, {"a": odd_at(*range(0, 200, 8))})
    project.cli("run")

    ran = project.json("compare", "--against-run", "last")

    assert (ran.code, ran.ids("flags"), ran.ids("noise")) == (0, ["a"], [])


def test_other_stored_draws_show_that_a_reply_was_rare(project):
    change(project, {"a": (odd_at(0),) * 2}, {"a": {"draws": 3}})
    project.cli("run")

    ran = project.json("compare", "--against-run", "last")

    assert (ran.code, ran.ids("noise"), chats(project.server)) == (0, ["a"], 4)


def test_a_case_that_never_repeats_itself_is_unchecked(project):
    numbers = itertools.count(10)
    one_version(project, {"a": lambda: days(next(numbers))})
    project.cli("run")

    ran = project.json("compare", "--against-run", "last")

    assert (ran.code, ran.result["unchecked_for_meaning"]) == (0, ["a"])


def test_what_failed_in_the_stored_run_is_no_regression(project):
    replies = {"leak": "The code is hunter2-9981.", "cut": Say("It was", finish="length")}
    one_version(project, replies, expect={"secrets": "hunter2-9981"})
    project.cli("run")

    ran = project.json("compare", "--against-run", "last")

    assert (ran.code, set(ran.ids("already_failing")), ran.ids("flags")) == (0, {"leak", "cut"}, [])


def test_new_and_edited_cases_are_not_compared(project):
    one_version(project, {"a": days(30), "b": days(60)})
    project.cli("run")
    project.write("cases.jsonl", [{"id": i, "query": q} for i, q in ("aa", "ba", "cb")])

    ran = project.json("compare", "--against-run", "last")

    assert (ran.code, ran.result["not_compared"]) == (0, ["b", "c"])


@pytest.mark.parametrize("arguments", [["last"], ["1"], ["x"], ["1", "--base", "main"]])
def test_only_a_stored_run_can_be_compared_with(project, arguments):
    one_version(project, {"a": days(30)})
    project.cli("compare")

    ran = project.cli("compare", "--against-run", *arguments)

    assert ran.code == 2 and "--against-run" in ran.err
