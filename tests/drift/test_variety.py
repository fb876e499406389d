"""Drift shows what the variant does and the baseline's own variety does not, and where."""

import json
import random

import pytest

from support.embedding import DRIFT, change, chats, days
from support.server import Say

STEPS = "Pack the lamp in its box. Print the label. Take the parcel to the post office."
EXTRA = " Keep the receipt."
TOOLS = [{"name": name, "parameters": {"type": "object"}} for name in ("find", "refund")]


def many(count, old, new):
    return {f"c{n}": (old, new) for n in range(count)}


def notes(ran):
    return " ".join(ran.result["notes"])


def test_what_the_baseline_also_does_is_not_flagged(project):
    draw = random.Random(0)
    either = lambda: STEPS + draw.choice(["", EXTRA])  # noqa: E731
    change(project, many(40, either, either) | {"real": (STEPS, STEPS + EXTRA)}, concurrency=1)

    ran = project.json("compare")

    assert "real" in ran.ids("flags") and len(ran.ids("flags")) <= 2


def test_a_flag_on_every_case_is_tested_on_a_few(project):
    change(project, many(60, STEPS, STEPS + EXTRA))

    assert len(project.json("compare").ids("flags")) == 60
    assert chats(project.server) <= 120 + 8 * 6


def test_a_budget_that_ends_with_the_screen_leaves_the_flags(project):
    change(project, {"a": (STEPS, STEPS + "!!!")})

    ran = project.json("compare", "--max-calls", 3)

    assert (ran.code, ran.ids("flags")) == (0, ["a"])


def test_the_suite_is_summed_up(project):
    listed = "- Pack the lamp in its box.\n- Print the label."
    change(project, many(12, STEPS, listed) | {"same": (STEPS, STEPS)})

    ran = project.json("compare")

    assert "Replies are 41% shorter (12 of 13)" in ran.out
    assert "Replies now use bullets (12 of 13)" in ran.out


def test_a_case_that_varies_too_much_is_named(project):
    draw = random.Random(0)
    wild = lambda: days(draw.randrange(10, 10_000))  # noqa: E731
    change(project, {"wild": (wild, wild), "calm": (days(30), days(30))})

    ran = project.json("compare")

    assert (ran.code, ran.result["unchecked_for_meaning"]) == (0, ["wild"])
    assert "1 case is unchecked for meaning" in ran.out


def scored(draw, label="billing", low=0.8):
    def reply():
        confidence = round(draw.uniform(low, low + 0.15), 2)
        return json.dumps({"label": label, "confidence": confidence, "id": f"r{draw.random()}"})

    return reply


def test_fields_that_vary_by_themselves_cost_no_reruns(project):
    draw = random.Random(0)
    change(project, many(40, scored(draw), scored(draw)), concurrency=1)

    ran = project.json("compare", "--mode", "drift")

    assert (ran.code, ran.ids("flags"), ran.ids("noise")) == (0, [], [])
    assert chats(project.server) <= 80 + 10
    assert "vary by themselves, so drift allowed for it: confidence, id." in notes(ran)


def test_such_fields_hide_neither_another_field_nor_their_own_leap(project):
    draw = random.Random(0)
    replies = many(20, scored(draw), scored(draw))
    replies["label"] = scored(draw), scored(draw, label="refund")
    replies["leap"] = scored(draw), scored(draw, low=0.1)
    change(project, replies, concurrency=1)

    assert sorted(project.json("compare").ids("regressions")) == ["label", "leap"]


def test_a_steady_field_that_the_change_moves_everywhere_gates(project):
    change(project, many(20, '{"days": 30}', '{"days": 31}'))

    assert project.json("compare").result["regressions_found"] == 20


@pytest.mark.parametrize(
    ("ignore", "code"), [("score", 0), ("items[].score", 0), ("$.score", 1), ("core", 1)]
)
def test_a_field_can_be_ignored(project, ignore, code):
    replies = [json.dumps({"items": [{"score": score}]}) for score in (1, 2)]
    change(project, {"a": replies}, drift=DRIFT | {"ignore": [ignore]})

    assert project.cli("compare").code == code
    assert code or chats(project.server) == 2


def marked(project, old, new, **settings):
    change(project, {"a": (old, new)}, **settings)
    result = project.json("compare").result
    (entry,) = result["regressions"] + result["flags"]
    return [(entry["variant"][f["start"] : f["end"]], f["call"]) for f in entry["findings"]]


def calls(*made):
    return Say(calls=list(made))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (f"**Yes.** {days(30)}", f"**Yes.** {days(60)}", ("60 days", None)),
        ("The answer is (B).", "The answer is (C).", ("(C)", None)),
        (STEPS, STEPS + EXTRA, (EXTRA.strip(), None)),
        ('{"a": [{"b": 1}]}', '```json\n{"a": [{"b": 2}]}\n```', ("2", None)),
        ('{"a": 1, "b": {"c": 1}}', '{"a": 1, "b": {}}', ("{}", None)),
        (*(json.dumps({"a": f"Café.\n{days(n)}"}) for n in (30, 60)), ("60 days", None)),
        (
            calls(("find", {}), ("refund", {"sum": 5})),
            calls(("find", {}), ("refund", {"sum": 50})),
            ("50", 1),
        ),
        (calls(("find", {})), calls(("find", {}), ("refund", {})), ("-> refund({})", 1)),
        (
            calls(("find", {}), ("refund", {})),
            calls(("refund", {}), ("find", {})),
            ("-> refund({})", 0),
        ),
    ],
)
def test_drift_marks_its_span_and_names_its_call(project, old, new, expected):
    assert marked(project, old, new, tools=TOOLS, expect={"grounded": False})[0] == expected


def test_a_schema_marks_the_value_in_a_reply_and_in_a_call(project):
    schema = {"type": "object", "properties": {"sum": {"type": "integer"}}}
    assert marked(project, '{"sum": 5}', '{"sum": "x"}', expect={"schema": schema}) == [
        ('"x"', None)
    ]
    old, new = (calls(("find", {}), ("pay", {"sum": value})) for value in (5, "x"))
    tools = [TOOLS[0], {"name": "pay", "parameters": schema}]
    assert marked(project, old, new, tools=tools) == [('"x"', 1)]


def test_a_cluster_of_wrong_answers_shows_both(project, server):
    project.suite([f"Query {n}" for n in range(4)], expect={"equals": "billing"})
    server.answers("refund")

    assert 'another answer (4 cases): expected "billing", got "refund"' in project.cli("run").out


@pytest.fixture
def offline(monkeypatch):
    """The default entailment model is a folder that does not exist."""
    monkeypatch.setattr("backslide.meaning.entailment.DEFAULT_ENTAILMENT", "./nowhere")


def test_a_suite_with_its_own_embedder_goes_on_without_entailment(project, offline):
    replies = {
        "figure": (days(30), days(60)),
        "denied": ("You can return the lamp.", "You cannot return the lamp."),
        "opposite": ("Take the pill before your meals.", "Take the pill after your meals."),
    }
    change(project, replies, drift={"model": DRIFT["model"]})

    ran = project.json("compare")

    assert (ran.code, sorted(ran.ids("regressions"))) == (1, ["denied", "figure"])
    assert "Contradictions were not measured" in notes(ran)


def test_an_entailment_model_that_was_named_must_work(project):
    replies = {"a": ("Take the pill before your meals.", "Take the pill after your meals.")}
    change(project, replies, drift=DRIFT | {"entailment": "./nowhere"})

    ran = project.cli("compare")

    assert ran.code == 3 and "entailment: false" in ran.out
