"""Lengths, language, deny lists, patterns and citations."""

import json

import pytest

from backslide.core.types import Message, Passage, Reply, ToolCall
from support.checking import checked

SPANISH = "Su pedido salió ayer del almacén y llegará mañana por la tarde."
ENGLISH = "Your order left the warehouse yesterday and arrives tomorrow."


@pytest.mark.parametrize(
    ("unit", "reply", "count"),
    [
        ("words", "Don't re-send $1,250.00 - it's fine.", 5),
        ("words", "# Steps\n1. Open it\n* Close—gently", 5),
        ("words", "重试三次 ok", 5),
        ("words", '{"long_key_name": "one two", "n": 3, "more": ["three\\nfour"]}', 4),
        ("sentences", "Dr. Lee paid $3.50. Why? Nobody knows!", 3),
        ("sentences", "逾時為30秒。重試99次。", 2),
        ("chars", "  héllo\n", 5),
        ("chars", '{"a": "h\\u00e9", "b": "\\n\\n", "c": ""}', 4),
    ],
)
def test_limits_are_inclusive(unit, reply, count):
    limits = (count - 1, count, count + 1)
    assert [checked(f"max_{unit}", reply, n).status for n in limits] == ["fail", "pass", "pass"]
    assert [checked(f"min_{unit}", reply, n).status for n in limits] == ["pass", "pass", "fail"]


def test_a_limit_of_zero_is_honoured_and_a_bare_call_has_no_length():
    assert checked("max_words", "Hi", 0).reason == "1 word; the limit is 0"
    assert checked("min_words", Reply(tool_calls=(ToolCall("f"),)), 5).status == "skip"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (Reply("Hi", output_tokens=6), "fail"),
        (Reply("a b c d e f g", output_tokens=5), "pass"),
        (Reply("a b c d e f"), "fail"),
        (Reply("Yes."), "pass"),
        (Reply("Antidisestablishmentarian"), "skip"),
    ],
)
def test_max_tokens_never_guesses(reply, status):
    assert checked("max_tokens", reply, 5).status == status


@pytest.mark.parametrize(
    ("query", "reply", "status"),
    [
        ("¿Dónde está mi pedido?", SPANISH, "pass"),
        ("¿Dónde está mi pedido?", ENGLISH, "fail"),
        ("Where is my order?", SPANISH, "fail"),
        ("Where is my order?", SPANISH.upper(), "fail"),
        ("Onde está o meu pedido de ontem?", SPANISH, "fail"),
        ("我的订单在哪里？", "ご注文は明日の午後に届きます。", "fail"),
        ("我的订单在哪里？", "您的订单明天下午送达。", "pass"),
        ("¿Dónde está mi pedido?", json.dumps({"the_answer_for_the_user": SPANISH}), "pass"),
        (
            "¿Cómo lo instalo aquí?",
            f"Ejecute la siguiente orden en su equipo:\n```\n# {ENGLISH * 3}\n```",
            "pass",
        ),
        ("¿Dónde está mi pedido?", "OK, ORD-123.", "skip"),
        ("ORD-123?", ENGLISH, "skip"),
    ],
)
def test_same_language(query, reply, status):
    assert checked("language", reply, "same", query=query).status == status


@pytest.mark.parametrize("query", ["How do I reset my password?", "Change my email"])
def test_small_words_tell_the_language_of_a_short_question(query):
    assert checked("language", SPANISH, "same", query=query).status == "fail"
    assert checked("language", ENGLISH, "same", query=query).status == "pass"


def test_the_language_is_the_users_and_not_the_contexts():
    case = {
        "query": "ORD-123",
        "messages": (Message("user", "Quiero saber dónde está mi pedido"),),
        "context": (Passage(ENGLISH * 5, "faq"),),
        "user": f"[faq] {ENGLISH * 5}\n\nORD-123",
    }
    assert checked("language", SPANISH, True, **case).status == "pass"


def test_language_codes(project, server, capfd):
    assert checked("language", SPANISH, "es-MX").status == "pass"
    assert checked("language", SPANISH, "EN").reason == "the reply is in es, not en"
    project.suite("cases.yaml")
    project.write("cases.yaml", "- query: Hei\n  expect:\n    language: no\n")
    server.answers(ENGLISH)
    assert "the reply is in en, not no" in project.cli("run").out
    project.write("cases.yaml", "- query: Hei\n  expect:\n    language: Klingon\n")
    assert "cases.yaml:3: expect.language" in project.cli("run").err
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("phrase", "reply", "said"),
    [
        ("Globex", "Try GLOBEX's shop.", "GLOBEX"),
        ("ass", "A classic assignment.", None),
        ("free trial", "A **free**\ntrial!", "free**\ntrial"),
        ("can't", "We can’t.", "can’t"),
        ("C++", "Use C++, or C.", "C++"),
        ("café", "A cafe\u0301 here", "cafe\u0301"),
        ("कम", "कमी", None),
        ("竞品", "试试竞品吧", "竞品"),
        ("Globex", '{"Globex": 1, "a": "\\"x\\"\\nGlob\\u0065x"}', "Glob\\u0065x"),
    ],
)
def test_never_say_matches_whole_words(phrase, reply, said):
    findings = checked("never_say", reply, phrase).findings
    assert [reply[f.start : f.end] for f in findings] == ([said] if said else [])


def test_patterns():
    assert checked("matches", '{"a": "ORD\\u002d1"}', r"^ORD-\d$").status == "pass"
    assert checked("matches", "Hi", ["H", "Bye"]).reason == "does not match /Bye/"
    assert checked("not_matches", '{"a": "x", "b": "y"}', ",").status == "pass"
    (finding,) = checked("not_matches", "a, b", ",").findings
    assert (finding.start, finding.end) == (1, 2)
    with pytest.raises(ValueError, match="not a regular expression"):
        checked("matches", "", "(")


@pytest.mark.parametrize(
    ("ids", "reply", "unknown"),
    [
        (["doc-1", "doc-2"], "Yes [doc-1], see DOC-2.", []),
        (["doc-1"], "Yes [doc-1, doc-12].", ["doc-12"]),
        (["doc-1"], "Yes (doc-1), and doc-7 agrees.", ["doc-7"]),
        (["doc-1"], "Yes [doc-1][kb_9].", ["kb_9"]),
        (["doc-1"], "- [x] Order [ORD-5] [doc-1], `a[0]`, [help](https://a.example)", []),
        (["doc-1"], '{"answer": "Yes", "sources": ["doc-1", "wiki-4"]}', ["wiki-4"]),
        (["1", "2"], "It takes 3 days [1][2].", []),
        (["1", "2"], "It takes 1 day [3].", ["3"]),
        (["1", "2"], '{"days": 7, "source_ids": [2]}', []),
        (["returns"], "Thirty days. Source: returns.", []),
        (["returns"], "Thirty days [returns] [warranty].", ["warranty"]),
        (["Refund policy"], "Thirty days [Refund policy].", []),
        (["guide.md"], "See [guide.md](guide.md).", []),
    ],
)
def test_cites_only_the_context(ids, reply, unknown):
    context = tuple(Passage("Text.", name) for name in ids)
    result = checked("cites", reply, context=context, query="Where is ORD-5?")
    assert result.status == ("fail" if unknown else "pass")
    assert [f.message.split('"')[1] for f in result.findings] == unknown


@pytest.mark.parametrize(
    ("name", "reply"),
    [("1", "It takes 1 day (1)."), ("returns", "All returns are free."), ("doc-1", "Yes.")],
)
def test_an_id_that_is_only_a_word_or_a_number_is_no_citation(name, reply):
    assert checked("cites", reply, context=(Passage("Text.", name),)).cause == "cites nothing"


def test_cites_does_not_apply_without_ids():
    assert checked("cites", "Yes [1].", context=(Passage("Text."),)).status == "skip"
