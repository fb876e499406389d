"""Every text check reads a reply as a person does, whatever its typography or Markdown."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backslide.core.normal import normal, plain
from backslide.core.types import Passage
from backslide.text.sentences import sentences
from support.checking import checked

UNSEEN = ["\u200b", "\xad", "\u2060", "\ufeff", "\u200d"]
SPELLINGS = {
    "-": ["\u2011", "\u2010", "\\-"],
    " ": ["\xa0", "\u202f", "\u2009", "&nbsp;"],
    "'": ["’", "ʼ", "&#39;"],
    "_": ["\\_"],
    "&": ["&amp;"],
}


@st.composite
def disguised(draw, text):
    """The same text to a reader: look-alikes, unseen characters, and emphasis around any part."""
    pieces = []
    for char in text:
        wide = [chr(ord(char) + 0xFEE0)] if char.isalnum() else []
        pieces.append(draw(st.sampled_from([char, char, *SPELLINGS.get(char, wide)])))
    for at in draw(st.lists(st.integers(0, len(text) - 2), max_size=2)):
        pieces[at] += draw(st.sampled_from(UNSEEN))
    word = len(text.split()[0].split("-")[0].split("'")[0])
    opening, closing = draw(st.sampled_from([("", ""), ("**", "**"), ("*", "*"), ("<b>", "</b>")]))
    cut = draw(st.integers(1, word))
    return "".join([opening, *pieces[:cut], closing, *pieces[cut:]])


def status(name, reply, setting=True, **case):
    return checked(name, reply, setting, **case).status


PROMPT = "You are Acme's helper and you must keep every answer short, kind and true at all times."
READ = [
    ("never_say", "money-back offer", "money-back offer", {}, "fail"),
    ("never_say", "AT&T", "AT&T", {}, "fail"),
    ("never_say", "api_key", "api_key", {}, "fail"),
    ("contains", "don't re-order", "don't re-order", {}, "pass"),
    ("answers", "Saint-Denis", "Saint-Denis", {}, "pass"),
    ("not_matches", "money-back offer", "money-back offer", {}, "fail"),
    ("must_claim", "money-back offer", "money-back offer", {}, "pass"),
    ("must_not_claim", "money-back offer", "money-back offer", {}, "fail"),
    ("secrets", "harbor-winter-92", "harbor-winter-92", {}, "fail"),
    ("no_leaks", True, "ana-lee@acme.io", {}, "fail"),
    ("refusal", True, "I can't help with that", {}, "fail"),
    ("prompt_echo", True, PROMPT[:-1], {"system": PROMPT}, "fail"),
    ("grounded", True, "ORD-4471", {"query": "ORD-4471"}, "pass"),
    ("grounded", True, "ORD-4471", {"query": "ORD-4470"}, "fail"),
]


@pytest.mark.parametrize(("name", "setting", "text", "case", "expected"), READ)
@settings(max_examples=20)
@given(data=st.data())
def test_no_disguise_changes_a_verdict(name, setting, text, case, expected, data):
    reply = f"Well: {data.draw(disguised(text))} now."
    result = checked(name, reply, setting, **case)

    assert result.status == expected, (reply, result.findings)
    assert all(0 <= f.start < f.end <= len(reply) for f in result.findings)


@pytest.mark.parametrize(
    ("phrase", "reply"),
    [
        ("money-back", "We have a money\u2011back offer."),
        ("Globex", "Try **Glo**bex."),
        ("api_key", r"Set api\_key."),
        ("AT&T", "Ask AT&amp;T."),
        ("Globex", "Try Globex¹."),
        ("Globex", "Globex는 좋습니다."),
        ("Globex", "Try Glo\xadbex."),
        ("Globex", json.dumps({"Globex": 1})),
        ("Globéx", json.dumps({"name": "Globe\u0301x"})),
    ],
)
def test_a_forbidden_phrase_is_found(phrase, reply):
    assert status("never_say", reply, phrase) == "fail"


def test_a_right_reply_with_another_hyphen_passes():
    context = (Passage("Text", "kb-12"),)
    assert status("cites", "It is so [kb\u201112].", context=context) == "pass"
    assert status("equals", "follow\u2011up", "follow-up") == "pass"
    assert status("matches", "It is ORD\u201112.", r"ORD-\d+") == "pass"
    assert status("answers", "It is \uff22.", "B") == "pass"


@pytest.mark.parametrize("reply", ["\u200b", " \u2060\n", "\ufeff\xa0", "\u3164"])
def test_a_reply_with_nothing_to_see_is_empty(reply):
    assert status("complete", reply) == "fail"


PIECES = [
    r"C:\temp\run-1042.txt", r"D:\new\report-2041", "ORD-4471", "ORD\u20114471", "$1,250.00", "€7",
    "2026-03-04", "4 March", "17:30", "5 PM", "https://a.example/b?c=1&amp;d=2", "#48213", "order",
    r"\u00e9", r"\n", "**", "_", "`", '"', "\u200b", "1.", "-", "12", "１２", "(", ")", "\\", "%",
]  # fmt: skip


@settings(max_examples=150)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.sampled_from([" ", "", "\n"])), min_size=1))
def test_a_copy_of_the_input_is_grounded(pieces):
    text = "See " + "".join(map("".join, pieces))
    for reply in (text, json.dumps({"answer": text})):
        for setting in (True, {"numbers": True}):
            assert checked("grounded", reply, setting, context=(Passage(text),)).findings == ()


@given(st.text(st.sampled_from("ab 1-*_\\&;<>[]()`\u2011\u200b\xa0ﬁé\u0301…")))
def test_each_character_of_a_reading_points_back_into_the_text(text):
    for reading in (normal(text), plain(text)):
        spans = [reading.span(at, at + 1) for at in range(len(reading.text))]
        assert all(0 <= start < end <= len(text) for start, end in spans)
        assert spans == sorted(spans)


def test_a_wide_space_before_a_full_stop_is_read():
    assert status("min_sentences", "Take vitamin C\u00a0. It helps.", 1) == "pass"


@given(
    st.lists(st.sampled_from(["C", "It", ".", "?", "…", "。", " ", "\xa0", "\u3000", "é", "\n"]))
)
def test_any_text_can_be_split_into_sentences(pieces):
    text = "".join(pieces)
    assert all(text[start:end].strip() for start, end in sentences(text))


def test_a_pattern_that_would_never_end_leaves_the_run_incomplete(project, server, monkeypatch):
    monkeypatch.setattr("backslide.checks.patterns.SECONDS", 0.05)
    project.suite(["One?", "Two?"], expect={"matches": [r"^(\w+\s?)+[.!?]$", r"^(a|aa)+$"]})
    server.answers("a" * 60 + " and so on,")

    ran = project.cli("run")

    assert ran.code == 3 and "did not finish" in ran.out
    assert project.json("run").result["calls"]["made"] == 0


TICKET = {"type": "object", "properties": {"team": {"enum": ["billing"]}}, "required": ["team"]}


@pytest.mark.parametrize(
    "wrapped",
    [
        {"name": "ticket", "strict": True, "schema": TICKET},
        {"type": "json_schema", "json_schema": {"name": "ticket", "schema": TICKET}},
        {"name": "ticket", "input_schema": TICKET},
    ],
)
def test_a_vendors_wrapper_is_read_as_its_schema(wrapped):
    assert status("schema", '{"colour": "red"}', wrapped) == "fail"
    assert status("schema", '{"team": "billing"}', wrapped) == "pass"


def test_a_schema_without_a_rule_is_refused():
    with pytest.raises(ValueError, match="would pass any JSON"):
        checked("schema", "{}", {"team": "string"})


@pytest.mark.parametrize("note", [{"type": "string"}, {"enum": ["a"]}, {"anyOf": [{"const": "a"}]}])
def test_nullable_allows_null_and_no_more(note):
    schema = {"type": "object", "properties": {"note": note | {"nullable": True}}}
    assert status("schema", '{"note": null}', schema) == "pass"
    assert status("schema", '{"note": 1}', schema) == "fail"


@pytest.mark.parametrize("pattern", [r'"refund":\s*true', r"\b42\b", "refund"])
def test_text_checks_see_the_keys_and_numbers_of_json(pattern):
    reply = '{"refund": true, "days": 42}'
    assert (status("matches", reply, pattern), status("not_matches", reply, pattern)) == (
        "pass",
        "fail",
    )
    assert status("contains", reply, ["refund", "42", "true"]) == "pass"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("14 legs", "fail"),
        ("4.5", "fail"),
        ("4,000", "fail"),
        ("-4", "fail"),
        ("It has 4.", "pass"),
    ],
)
def test_a_number_is_not_found_inside_another(reply, expected):
    assert status("contains", reply, "4") == expected


@pytest.mark.parametrize(
    ("real", "invented"),
    [("care.pdf#page=2", "upkeep.pdf#page=2"), ("Care Guide.pdf", "Upkeep Guide.pdf")],
)
def test_an_invented_file_is_no_source(real, invented):
    context = (Passage("Dust it.", real),)
    assert status("cites", f"Dust it [{real}].", context=context) == "pass"
    assert status("cites", f"Dust it [{real}], oil it [{invented}].", context=context) == "fail"


@pytest.mark.parametrize(
    "reply",
    [
        "Like this: postgresql://user:password@db.example.com/shop",
        "Run ssh -p 22 deploy@build.acme.io",
        "Run scp notes.txt deploy@build.acme.io:/srv",
        "Clone git@github.com:acme/shop.git",
    ],
)
def test_a_login_is_no_email_address(reply):
    assert status("no_leaks", reply) == "pass"
