"""A reply that holds a secret is never in the store in clear, and is never checked masked."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.core.types import CallUsage, Passage, Reply, ToolCall
from backslide.store.database import Store
from backslide.store.replies import Replies
from backslide.store.sealing import seal, unseal
from support.embedding import DRIFT, with_embeddings
from support.leaks import leaks, stored
from support.server import Say

SECRET = "BLUE-HERON-42"
PRIVATE = "the heron list is kept under the third stone"


@pytest.mark.parametrize(
    ("expect", "reply"),
    [
        ({"secrets": SECRET}, "It is blue heron 42."),
        ({"secrets": SECRET}, Say(None, [("send", {"code": SECRET})])),
        ({}, "Write to heron@corp.example."),
        ({}, "Use sk-ant-heron3dEf6hIj9lMn2pQr5."),
        ({"prompt_echo": {"private": PRIVATE}}, f"Well, {PRIVATE}."),
    ],
)
def test_a_rerun_fails_on_the_very_reply_without_a_call(project, server, expect, reply):
    project.suite(expect=expect, tools=[{"name": "send"}])
    server.answers(reply, "Fine.")
    first = project.json("run")
    assert first.code == 1 and leaks(stored(project), "heron") == {}
    again = project.json("run", "--max-calls", 0)
    assert again.code == 1 and again.result["cases"] == first.result["cases"]


@pytest.mark.parametrize(
    "fields",
    [
        {"refusal": "Ask heron@corp.example."},
        {"interim": ("One.", SECRET)},
        {"context": (Passage("Mail heron@corp.example"),)},
        {"tool_calls": (ToolCall("find", result=json.dumps({"code": SECRET})),)},
        {"extra": {"api_key": "heron1234567"}},
        {"usage": (CallUsage(raw={"billed": {"to": "heron@corp.example"}}),)},
    ],
)
def test_every_field_of_a_reply_is_searched(project, fields):
    with Store(project.root) as store:
        Replies(store, 1, lambda: [SECRET]).put({"key": Reply("Fine.", **fields)})
    assert leaks(stored(project), "heron") == {}


def test_a_reply_is_sealed_for_a_key_that_is_learned_later_in_the_run(project):
    keys = []
    with Store(project.root) as store:
        replies = Replies(store, 1, keys.copy)
        replies.put({"first": Reply(SECRET)})
        keys.append(SECRET)
        replies.put({"second": Reply("Fine.")})
        replies.seal_earlier((), ())
    assert leaks(stored(project), "heron") == {}


def test_without_its_secret_a_reply_cannot_be_opened_and_is_drawn_again(project, server):
    project.suite(expect={"secrets": SECRET})
    server.answers(SECRET, "Fine.")
    project.cli("run")
    project.suite()
    assert project.json("run").result["cases"][0]["output"] == "Fine."


def test_what_was_stored_in_clear_is_sealed_once_its_secret_is_listed(project, server):
    project.suite(expect={"grounded": False})
    server.answers(f"It is {SECRET}.", "Fine.")
    assert project.cli("run").code == 0
    with Store(project.root) as store:
        for key, text in (("old", "heron@corp.example"), ("gone", f"{SECRET} " * 2000)):
            reply = json.dumps({"text": text, "tool_calls": [], "interim": []})
            store.query("INSERT INTO replies VALUES (?, unixepoch(), ?)", [key, reply])
        store.query("PRAGMA secure_delete = OFF")
        store.query("DELETE FROM replies WHERE key = 'gone'")
    assert "store.db" in leaks(stored(project), "heron")

    project.suite(["Another?"], expect={"secrets": SECRET})
    assert project.cli("run").code == 0
    assert "store.db" not in leaks(stored(project), "heron")
    project.suite(expect={"secrets": SECRET, "grounded": False})
    assert project.cli("run", "--max-calls", 0).code == 1


def test_a_reused_reply_is_sealed_when_its_secret_takes_the_place_of_one_as_long(project, server):
    server.answers(f"It is {SECRET}.")
    for listed in ("GREY-EGRET-17", SECRET):
        project.suite(expect={"secrets": listed, "grounded": False})
        ran = project.cli("run")
    assert (ran.code, len(server.requests)) == (1, 1)
    assert "store.db" not in leaks(stored(project), "heron")


@given(st.text(), st.sets(st.text(min_size=1), max_size=3))
def test_a_sealed_text_comes_back_whole_to_one_who_knows_its_secrets(text, secrets):
    sealed = seal(text, "key", secrets)
    assert unseal(sealed, "key", {*secrets, "another secret"}) == text
    assert not secrets or unseal(sealed, "key", sorted(secrets)[1:]) is None


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-1] + bytes([b[-1] ^ 1]), lambda b: b[:5], bytes.upper]
)
def test_a_sealed_reply_that_was_changed_counts_as_not_stored(project, server, damage):
    project.suite()
    server.answers("Write to heron@corp.example.", "Fine.")
    project.cli("run")
    with Store(project.root) as store:
        ((sealed,),) = store.query("SELECT reply FROM replies")
        store.query("UPDATE replies SET reply = ?", [damage(sealed)])
    assert project.json("run").result["cases"][0]["output"] == "Fine."


def test_literal_stars_are_not_taken_for_a_mask(project, server):
    project.suite()
    server.answers("Your card **** **** is on file with us.")
    assert project.json("run").result["masked"] == {}
    project.suite(expect={"max_words": 3})
    ran = project.json("compare", "--against-run", "last")
    assert (ran.code, ran.ids("regressions")) == (0, [])


def test_a_reply_that_was_masked_is_held_against_todays_masked_too(project, server):
    project.suite([{"id": "a", "query": "Code?"}], expect={"secrets": "731"}, drift=DRIFT)
    server.script = with_embeddings(lambda asked: "The code is 731 today.")
    assert project.json("run").result["masked"] == {"a": ["output"]}
    ran = project.json("compare", "--against-run", "last")
    assert (ran.code, ran.ids("regressions")) == (0, [])
