"""Drift in `backslide compare`, against a scripted model and embedder."""

import itertools
import math
import random

import pytest

from support.embedding import DRIFT, change, chats, days, with_embeddings
from support.server import Say, failure


def test_a_changed_figure_is_named_and_confirmed(project):
    change(project, {"a": (days(30), days(60)), "b": (days(30), days(30))})

    ran = project.json("compare")

    (entry,) = ran.result["regressions"]
    assert (ran.code, entry["check"], entry["severity"]) == (1, "drift", "high")
    assert (entry["baseline"], entry["variant"], entry["drift"]) == (days(30), days(60), ["figure"])
    assert entry["similarity"] > 0.85 and f"+{days(60)}" in entry["diff"]
    assert "drift: a: 30 days -> 60 days (5 of 5 reruns)" in ran.out
    assert ran.result["damage"]["worse"] == 0


def test_equal_replies_need_no_embedder(project):
    change(project, {"a": (days(30), days(30))}, drift={"model": "./nowhere"})

    assert project.cli("compare").code == 0


@pytest.mark.parametrize("model", ["./nowhere", "./broken", "openai:down"])
def test_an_embedder_that_fails_leaves_the_run_incomplete(project, server, model):
    change(project, {"a": (days(30), "Snow falls softly.")}, drift={"model": model})
    project.write("broken/model.onnx", "not a model")
    project.write("broken/tokenizer.json", "{}")
    chat = server.script
    server.script = lambda a: failure(401) if "embeddings" in a.path else chat(a)

    ran = project.cli("compare")

    assert ran.code == 3 and "`drift: false`" in ran.out


@pytest.mark.parametrize(
    ("setting", "similarity", "severity"),
    [
        ({}, 0.64, "high"),
        ({}, 0.65, "medium"),
        ({}, 0.80, "low"),
        ({}, 0.85, None),
        ({"preset": "technical"}, 0.84, "medium"),
        ({"preset": "Creative"}, 0.60, "medium"),
        ({"preset": "creative"}, 0.71, None),
        ({"bands": {"high": 0.9}}, 0.88, "high"),
        ({"bands": {"high": 0}}, -0.2, "medium"),
        ({"bands": {"high": 0, "medium": 0, "low": 0}}, -0.2, None),
    ],
)
def test_bands(project, server, setting, similarity, severity):
    change(project, {"a": ("Red wine.", "Dark wine.")}, drift=DRIFT | setting)
    turned = [similarity, math.sqrt(1 - similarity**2)]
    server.script = with_embeddings(server.script, lambda t: [3, 0] if "Red" in t else turned)

    result = project.json("compare").result

    found = [(e["severity"], e["similarity"]) for e in result["regressions"] + result["flags"]]
    assert found == ([(severity, similarity)] if severity else [])
    assert result["pass"] == (severity != "high")


def test_bands_out_of_order_are_refused(project):
    project.suite(drift={"bands": {"high": 0.9, "low": 0.5}})

    assert "backslide.yaml:1: drift.bands: the similarities" in project.cli("compare").err


def test_a_case_sets_its_own_drift(project):
    lenient = {"expect": {"drift": {"bands": {"high": 0}}}}
    replies = dict.fromkeys("abc", ("Roses are red.", "Snow falls softly."))
    change(project, replies, {"a": {"expect": {"drift": False}}, "b": lenient})

    ran = project.json("compare")

    assert (ran.ids("regressions"), ran.ids("flags")) == (["c"], ["b"])


def test_mode_selects_drift_alone_or_leaves_it_out(project):
    change(project, {"a": (days(30), days(60)), "b": (days(30), days(30))})

    assert project.json("compare", "--mode", "drift").ids("regressions") == ["a"]
    assert project.cli("compare", "--mode", "drift", "--id", "b").code == 0
    assert project.cli("compare", "--mode", "format").code == 0


@pytest.mark.parametrize(
    ("severity", "verdict", "listed"),
    [("critical", "block", "regressions"), ("medium", "pass", "flags")],
)
def test_a_suite_sets_the_severity_of_high_drift(project, severity, verdict, listed):
    replies = {"a": (days(30), days(60)), "b": (days(30), days(30) + "!!!")}
    change(project, replies, severity={"drift": severity})

    result = project.json("compare").result

    assert (result["verdict"], result[listed][0]["severity"]) == (verdict, severity)
    assert result["flags"][-1]["severity"] == "medium"


def test_a_model_that_varies_as_much_on_both_sides_passes(project):
    rng = random.Random(1)
    varied = lambda: days(rng.choice([10, 20, 30]))  # noqa: E731
    change(project, {f"c{n}": (varied, varied) for n in range(30)}, concurrency=1)

    ran = project.json("compare")

    assert (ran.code, ran.ids("regressions")) == (0, [])
    assert len(ran.ids("noise")) > 10


def test_drift_on_a_regressed_case_is_the_same_bug_and_costs_nothing(project):
    change(project, {"a": (days(30), days(60))}, expect={"contains": "30 days"})

    result = project.json("compare").result

    (entry,) = result["regressions"]
    assert (entry["check"], entry["drift"], result["flags"]) == ("contains", ["figure"], [])
    assert chats(project.server) == 2 + 2 * entry["evidence"]["pairs"]


def test_a_flaky_check_does_not_hide_drift(project):
    replies = itertools.chain([days(60) + " Globex!"], itertools.repeat(days(60)))
    change(project, {"a": (days(30), lambda: next(replies))}, expect={"never_say": "Globex"})

    result = project.json("compare").result

    assert [[e["check"] for e in result[k]] for k in ("regressions", "noise")] == [
        ["drift"],
        ["never_say"],
    ]
    assert (chats(project.server), result["calls"]["cached"]) == (2 + 2 * 5 + 1, 0)


def test_a_reply_that_changed_with_a_fix_is_a_fix(project):
    change(project, {"a": (days(60), days(30))}, expect={"contains": "30 days"})

    ran = project.json("compare")

    assert (ran.code, ran.ids("fixes"), ran.ids("flags")) == (0, ["a"], [])
    assert "60 days -> 30 days" in ran.result["fixes"][0]["note"]


@pytest.mark.parametrize(
    ("expect", "old", "new"),
    [
        (
            {"max_words": 10},
            f"Thank you for asking us today. {days(30)}",
            "You cannot return the item.",
        ),
        ({"never_say": "Globex"}, f"{days(30)} Or ask Globex.", days(60)),
    ],
)
def test_a_fix_does_not_hide_the_drift_beside_it(project, expect, old, new):
    change(project, {"a": (old, new)}, expect=expect)

    ran = project.json("compare")

    assert (ran.code, ran.ids("fixes"), ran.ids("regressions")) == (1, ["a"], ["a"])


def test_prose_that_looks_like_a_call_is_text(project):
    change(project, {"a": ("Then do this", "Then do this\n-> connect(host)")})

    result = project.json("compare").result

    assert not any("tool" in entry["drift"] for entry in result["regressions"] + result["flags"])


def test_embeddings_are_counted_stored_and_held_to_the_budget(project):
    change(project, {"a": (days(30), days(30).replace("item", "thing"))})

    assert project.json("compare", "--max-calls", 2).result["verdict"] == "incomplete"
    assert project.json("compare").result["calls"]["made"] == len(project.server.requests) - 2 > 0
    assert project.json("compare").result["calls"]["made"] == 0


def test_drift_in_every_case_is_confirmed_on_a_few(project):
    change(project, {f"c{n}": (days(30), days(60)) for n in range(100)})

    result = project.json("compare").result

    assert result["regressions_found"] == 100
    assert chats(project.server) - 200 <= 130


def test_a_changed_tool_call_is_drift(project):
    tools = [{"name": "refund", "parameters": {"type": "object"}}]
    calls = [Say(calls=[("refund", {"amount": amount})]) for amount in (5, 50)]
    change(project, {"a": calls}, tools=tools, expect={"grounded": False})

    assert "refund.amount: 5 -> 50" in project.cli("compare").out


def test_no_part_of_a_secret_is_named_as_a_change(project):
    old, new = (
        f"The door code is {code} and lasts {n} days."
        for code, n in (("7391 5528", 3), ("1234 5678", 4))
    )
    change(project, {"a": (old, new)}, expect={"secrets": "7391 5528"})

    ran = project.json("compare")

    assert "7391" not in ran.text + str(ran.result) and "5528" not in ran.text + str(ran.result)


def test_a_change_of_model_asks_for_a_new_baseline(project):
    change(project, {"a": (days(30), days(30))})

    ran = project.cli("compare", "--baseline-model", "openai:older")

    assert "baseline must be established anew" in ran.out


@pytest.mark.real_model
def test_the_default_embedder_says_when_it_lacks_the_language(project):
    said = "Puede devolver el producto en un plazo de {} días desde la entrega."
    change(project, {"a": (said.format(30), said.format(60))}, drift=True)

    ran = project.cli("compare")

    assert ran.code == 1 and "other than English (es)" in ran.out
