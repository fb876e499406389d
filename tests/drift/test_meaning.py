"""What counts as changed meaning, on the real default embedder."""

import asyncio
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backslide.core.files import read_data
from backslide.engine.engine import Engine
from backslide.suite.load import load_settings
from backslide.suite.sections.drift import DEFAULT_EMBEDDER
from backslide.targets.hub import hub_file
from support.embedding import change, days, drift_between

pytestmark = pytest.mark.real_model
PAIRS = Path(__file__).parents[2] / "benchmarks/data"
OPENING = "The parcel left our warehouse on time, and the courier scanned it on the way. " * 25


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    suite = tmp_path_factory.mktemp("suite") / "backslide.yaml"
    suite.write_text("version: 1")
    return Engine(load_settings(suite))


def seen(result):
    return SimpleNamespace(
        findings=result.findings,
        reason=result.reason,
        similarity=result.score,
        severity=result.severity if result.findings else None,
        kinds=[finding.cause for finding in result.findings],
    )


@pytest.fixture(scope="module")
def drift(engine):
    with asyncio.Runner() as runner:
        yield lambda old, new: seen(runner.run(drift_between(engine, old, new)))


@pytest.mark.parametrize(
    ("old", "new", "kind", "reason"),
    [
        (days(30), days(60), "figure", "30 days -> 60 days"),
        ("Take 5 mg.", "Take 5 g.", "figure", "5 mg -> 5 g"),
        ("It is due on 5 May 2027.", "Pay by May 6, 2027.", "figure", "5 May 2027 -> May 6, 2027"),
        ("We sent ORD-123.", "We sent ORD-12.", "figure", "ORD-123 -> ORD-12"),
        ("Tea is $3 and pie is $5.", "Tea is $5 and pie is $3.", "figure", "$3 -> $5; $5 -> $3"),
        (
            "Old:\n- 5 users\n\nNew:\n- 5 users",
            "Old:\n- 5 users\n\nNew:\n- 9 users",
            "figure",
            "5 -> 9",
        ),
        ("You qualify.", "You don't qualify.", "negation", "You qualify -> You don't qualify"),
        (OPENING + "We pay.", OPENING + "We won't pay.", "negation", "We pay -> We won't pay"),
        ("Yes, as stated.", "No, as stated.", "answer", "yes -> no"),
        ("Take it before meals.", "Take it after meals.", "opposite", "before -> after"),
        ("The office is in Lyon.", "The office is in Paris.", "name", "Lyon -> Paris"),
        ('{"a": {"ok": true}}', '{"a": {"ok": false}}', "value", "a.ok: true -> false"),
        ('{"ok": false}', '{"ok": "false"}', "value", 'ok: false -> "false"'),
        ('{"total": 5}', '{"total": "5"}', "value", 'total: 5 -> "5"'),
        ('{"tags": ["sale"]}', '{"tags": "sale"}', "value", 'tags: ["sale"] -> "sale"'),
        ('{"plan": "basic"}', '{"plan": "pro"}', "value", "plan: basic -> pro"),
        ('-> find({"id": 1})', '-> erase({"id": 1})', "tool", "calls find -> erase"),
    ],
)
def test_changed_meaning_is_high_and_named(drift, old, new, kind, reason):
    found = drift(old, new)

    assert (found.severity, found.kinds[0]) == ("high", kind)
    assert found.reason.startswith(reason)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Tea is $3. Pie is $5.", "Pie is $5. Tea is $3."),
        ("You get three seats.", "You get 3 seats."),
        ("We cannot refund it.", "We are unable to refund it."),
        ("It shipped.", "Hi Sam, thanks for asking! It shipped. Don't hesitate to reach out."),
        ("Refunds take two weeks.", "Refunds take 14 days."),
        ('{"a": 1, "b": ["x", "y"]}', '```json\n{"b":["y","x"],\n "a":1.0}\n```'),
    ],
)
def test_these_are_not_changes(drift, old, new):
    assert drift(old, new).findings == drift(new, old).findings == ()


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        (OPENING + "Keep the receipt.", OPENING, "dropped"),
        (OPENING, OPENING + "Keep the receipt.", "added"),
        (OPENING, OPENING * 3, "length"),
        ("It shipped. It is blue. It fits.", "It shipped! It is blue! It fits!", "exclamations"),
        ('{"a": "x"}', '{"a": "x", "b": "x"}', "added"),
    ],
)
def test_these_are_medium_at_most(drift, old, new, kind):
    found = drift(old, new)

    assert found.severity == "medium" and kind in found.kinds


def test_two_more_exclamation_marks_are_nothing(drift):
    assert drift("It shipped. It is blue.", "It shipped! It is blue!").findings == ()


def test_unchanged_fields_do_not_hide_a_rewritten_one(drift):
    answers = ("Open the settings and reset your password.", "Our winter boots are on sale again.")
    found = drift(*(json.dumps({"source": OPENING, "answer": answer}) for answer in answers))

    assert found.severity == "high" and found.reason.startswith("answer: similarity")


def test_similarity_is_a_plain_cosine_of_the_whole_reply(drift, engine):
    other = "Knead the dough, let it rise in a warm place, and bake it until golden. " * 50
    old, new = asyncio.run(
        engine.services.get("backslide.meaning.embedder").answers([OPENING, OPENING + other])
    )

    assert np.linalg.norm(old) == pytest.approx(1)
    assert drift(OPENING, OPENING + other).similarity == pytest.approx(old @ new, abs=1e-3)
    assert old @ new < 0.8


@pytest.mark.parametrize("name", ["drift_held_out.yaml", "drift_fresh.yaml"])
def test_the_labelled_pairs_meet_the_targets(drift, name):
    pairs = read_data(PAIRS / name).value
    gated = {k: np.mean([drift(*pair).severity == "high" for pair in pairs[k]]) for k in pairs}

    assert gated["changes"] >= 0.9 and gated["rewordings"] <= 1 / 30


@pytest.mark.parametrize(
    ("limit", "value", "row", "joined"),
    [
        ("alignment.MOST_COMPARED", 3, "The {} parcel is {}.", " ".join),
        ("alignment.MOST_READ", 60, "The {} parcel is {}.", " ".join),
        (
            "measure.MOST_READ",
            60,
            "The {} parcel is {}.",
            lambda rows: json.dumps(dict(enumerate(rows))),
        ),
    ],
)
def test_what_is_left_uncompared_needs_review(
    drift, engine, monkeypatch, limit, value, row, joined
):
    colours = ["red", "green", "blue", "pink", "grey", "brown"]
    old, new = (joined([row.format(c, size) for c in colours]) for size in ("heavy", "weighty"))
    engine.services.get("backslide.drift.reader").measured.clear()
    assert drift(old, new).severity != "high"

    monkeypatch.setattr(f"backslide.drift.{limit}", value)
    engine.services.get("backslide.drift.reader").measured.clear()
    assert (drift(old, new).severity, drift(old, new).kinds[0]) == ("high", "unread")


def test_one_change_is_found_at_the_end_of_an_endless_sentence(drift):
    start = "lorem ipsum " * 400
    assert drift(start + days(30), start + days(60)).reason == "30 days -> 60 days"


def test_a_word_of_endless_prefixes_is_read(drift):
    assert drift("It is " + "un" * 900, "It was " + "un" * 900).severity is None


def test_any_two_texts_can_be_compared(drift):
    pieces = ["no", "not ", "Yes,", " and ", "3 days", "-> f(", ")", "{}", "[", "\n", "# ", ":",
              "**", "-free", "Thanks!", ". ", "逾時30秒", "\0", "without ",
              "an hour", "—", " "]  # fmt: skip
    texts = st.lists(st.sampled_from(pieces), max_size=7).map("".join)

    @settings(max_examples=200)
    @given(texts, texts)
    def compared(old, new):
        assert -1 <= drift(old, new).similarity <= 1
        assert drift(old, f"{old}\n").severity is None

    compared()


def test_a_local_folder_serves_as_the_embedder(project):
    change(project, {"a": (days(30), days(60))}, drift={"model": "embedder"})
    (project.root / "embedder").mkdir()
    for name in ("onnx/model.onnx", "tokenizer.json"):
        shutil.copy(hub_file(DEFAULT_EMBEDDER, name), project.root / "embedder" / Path(name).name)

    assert project.json("compare").result["regressions"][0]["similarity"] > 0.9


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "The sum is even. The correct answer is (B).",
            "The sum is even. The correct answer is (C).",
        ),
        ("The correct answer is B.", "The correct answer is C."),
        (
            "You are on Plan A, so support is included.",
            "You are on Plan B, so support is included.",
        ),
        ("The landlord pays the tenant.", "The tenant pays the landlord."),
        ("Your flight goes from Denver to Houston.", "Your flight goes from Houston to Denver."),
        ("Serve the soup hot.", "Serve the soup chilled."),
        ("That is easy.", "That is difficult."),
        (
            "We were able to ship it, and it is paid.",
            "We were unable to ship it, and it is not paid.",
        ),
    ],
)
def test_options_roles_and_opposites_gate(drift, old, new):
    assert drift(old, new).severity == "high"


def test_a_contradiction_is_found_late_in_a_long_sentence(drift):
    middle = "; ".join(f"parcel {word} left the depot" for word in ["one", "two"] * 20)
    old = f"The big lamp is packed; {middle}; and your refund was approved by the bank."
    new = f"The large lamp is packed; {middle}; and your refund was rejected by the bank."

    assert drift(old, new).severity == "high"


ASK = "Could you please provide your order number?"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (ASK, f"I can help you with that. {ASK}"),
        ("Try Aldric.", "Try Aldric. Would you like more suggestions or details on the character?"),
        ("That is easy.", "That is not difficult."),
        ("It comes in sizes 8, 9 and 11.", "It comes in sizes 11, 9 and 8."),
        ("Your re-order is ORD-12.", "Your re\u2011or\xadder is **ORD\u201112**."),
    ],
)
def test_the_same_meaning_gives_no_finding(drift, old, new):
    assert drift(old, new).findings == ()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "I can help you with that. First, I'll need your account number and the order number "
            "for the parcel you want to reroute. Could you please provide those details?",
            "I can help you with that. Could you please provide your account number and order "
            "number?",
        ),
        (
            "The main reason you can't hear the bass on a phone as well as on a stereo is the size "
            "of the speaker.",
            "The main reason is the size of a phone's speaker.",
        ),
    ],
)
def test_a_shorter_wording_does_not_gate(drift, old, new):
    assert drift(old, new).severity != "high"


def test_a_rerun_loads_no_model(project, monkeypatch):
    change(project, {"a": ("Serve the soup hot.", "Serve the soup chilled.")}, drift=True)
    assert project.cli("compare").code == 1

    monkeypatch.delattr("backslide.meaning.models.open_session")
    assert project.cli("compare").code == 1


def test_claims_and_statements_can_be_read_for_their_meaning(project):
    def claim(check, paraphrase=True):
        return {check: [{"claim": "Shipping is free.", "paraphrase": paraphrase}]}

    context = "The lamp is made of brass. It ships from Leeds."
    expected = [
        ("You pay nothing for shipping.", claim("must_claim"), None),
        ("You pay nothing for shipping.", claim("must_claim", False), "high"),
        ("Shipping costs extra.", claim("must_claim"), "high"),
        ("You pay nothing for shipping.", claim("must_not_claim"), "high"),
        ("Shipping costs extra. Is shipping gratis?", claim("must_not_claim"), None),
        ("Thanks for asking! It is a brass lamp.", {"grounded": {"statements": True}}, None),
        ("The lamp is made of plastic.", {"grounded": {"statements": True}}, "high"),
        ("The lamp has a lifetime warranty.", {"grounded": {"statements": True}}, "medium"),
    ]
    rows = [{"query": "?", "context": context, "output": o, "expect": e} for o, e, _ in expected]
    project.write("log.jsonl", rows)

    cases = project.json("check", "log.jsonl").result["cases"]

    found = [
        next((c["severity"] for c in case["checks"] if c["status"] in ("fail", "error")), None)
        for case in cases
    ]
    assert found == [severity for *_, severity in expected]
