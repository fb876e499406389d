"""The redactor, alone and in whole results."""

import json
import random
import re
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.core.redact import Redactor
from backslide.core.types import Finding
from support.server import Say

KEY = "sk-" + "ant-Ab3dEf6hIj9lMn2pQr5tUv8x"


def all_output(ran):
    """Everything shown or written, as bare letters and digits."""
    return re.sub(r"[\W_]", "", ran.text + json.dumps(ran.result, ensure_ascii=False)).lower()


@given(st.text(min_size=8).filter(lambda s: s == s.strip()), st.integers(0, 2), st.booleans())
def test_a_value_is_masked_under_any_layers_of_json(value, layers, escaped):
    text = f"<< {value} >>"
    for _ in range(layers):
        text = json.dumps(text, ensure_ascii=escaped)
    masked = Redactor([value]).text(text)
    assert len(masked) == len(text)
    assert not any(map(str.isalnum, re.sub(r"\\+(u\w{4}|\w)", "", masked)))


def test_thousands_of_values_of_every_length_are_all_masked():
    draw = random.Random(1)
    values = ["".join(draw.choices("abcdef0123", k=draw.randint(3, 30))) for _ in range(3000)]
    masked = Redactor(values).text(" / ".join(values).upper())
    assert masked == " / ".join("*" * len(value) for value in values)


def test_a_mask_keeps_lines_and_covers_each_line_of_a_long_value():
    redactor = Redactor(["the first line of the secret\nthe second line of it"])
    assert redactor.text("+the second line of it\n kept") == "+" + "*" * 21 + "\n kept"
    assert Redactor(["blue heron"]).text("a blue\nheron!") == "a ****\n*****!"


def test_a_secret_is_in_no_part_of_a_comparison(project, server):
    secret = 'Blüe"Heron-42'
    tools = [{"name": "send", "parameters": {"properties": {"to": {"type": "integer"}}}}]
    expect = {"secrets": [secret], "never_say": secret, "schema": {"enum": [1]}}
    case = {"id": f"about-{secret}", "query": f"Is it {secret}?"}
    project.suite([case], f"Old. {secret}", expect=expect, tools=tools)
    project.commit()
    project.write("prompt.txt", f"New. {secret.upper()}")
    old, new = "B l ü e H e r o n 4 2", json.dumps({"a": secret})
    server.script = lambda a: Say(new, [("send", {"to": secret})]) if "New" in a.system else old
    ran = project.json("compare")
    assert ran.code == 1 and "heron" not in all_output(ran)
    assert set(ran.ids("regressions")) == {"about-" + "*" * len(secret)}


def test_offsets_hold_and_cases_stay_apart(project, server):
    project.suite([{"id": f"mail-{n}@acme.example", "query": n} for n in ("jo", "al")])
    server.script = lambda asked: f"Write to mail-{asked.user}@acme.example today."
    ran = project.json("run")
    first, second = ran.result["cases"]
    (finding,) = ran.check("no_leaks")["findings"]
    assert first["output"] == f"Write to {'*' * 20} today."
    assert (finding["start"], finding["end"]) == (9, 29)
    assert first["id"] != second["id"]
    assert ran.result["clusters"][0]["cases"] == [first["id"], second["id"]]


def test_another_check_does_not_quote_a_card_piece_by_piece(project, server):
    project.suite(expect={"grounded": {"numbers": True}, "never_say": "5556"})
    server.answers("The card is 4000 0566 5566 5556.")
    ran = project.json("run")
    shown = ran.text + json.dumps(ran.result["cases"][0]["checks"])
    assert not re.search("4000|0566|5566|5556", shown)


def test_short_secrets_leave_the_results_own_words_alone(project, server):
    today = datetime.now(UTC).date().isoformat()
    project.suite(expect={"secrets": ["pass", "run", "a", "1", "complete", "format", today]})
    server.answers("You shall pass.")
    ran = project.json("run")
    assert (ran.result["command"], ran.result["date"][:4]) == ("run", today[:4])
    assert (ran.check("complete")["status"], ran.check("complete")["mode"]) == ("pass", "format")
    assert "*" not in json.dumps([ran.result["cases_hash"], ran.result["tested"]])
    assert ran.result["cases"][0]["output"] == "You shall ****."


@pytest.mark.parametrize(
    ("expect", "flags"), [({"no_leaks": False}, []), ({}, ["--mode", "format"])]
)
def test_a_key_is_masked_though_no_check_looked_for_it(project, server, expect, flags):
    project.suite([f"Is {KEY} valid?"], expect=expect)
    server.answers(json.dumps({"a": f"Key:\n{KEY}"}))
    assert "ab3def6" not in all_output(project.json("run", *flags))


def test_a_key_that_stands_only_in_the_prompt_is_masked(project):
    project.suite(text=f"Use {KEY}.")
    project.commit()
    project.write("prompt.txt", f"Always use {KEY}.")
    ran = project.json("compare")
    assert ran.result["prompts"] and "ab3def6" not in all_output(ran)


def test_a_message_that_is_cut_short_shows_no_start_of_a_secret():
    finding = Finding('says "the code is blue heron..." and "so on..."', leaked=("x",))
    masked = Redactor(["blue heron at dawn"]).everything(finding)
    assert masked == Finding('says "the code is **********..." and "so on..."')


def test_a_field_that_nobody_thought_of_is_masked_with_its_keys():
    @dataclass(frozen=True)
    class Later:
        command: str
        date: tuple
        by_name: dict

    later = Later("use AK-88213:SK-55190", (['"SK-55190" is new'],), {"55190": 1, "88213": 2})
    masked = Redactor(["AK-88213:SK-55190"]).everything(later)
    assert masked == Later(f"use {'*' * 17}", (['"********" is new'],), {"*****": 1, "*****~2": 2})


def test_the_words_of_a_leaked_secret_are_masked_where_a_quotation_cuts_it():
    said = 'adds "the code is correct horse", drops "staple, at 1"; 7391 -> 12; a horse'
    masked = Redactor((), leaked=["correct horse battery staple", "7391 5528"]).text(said)
    assert masked == 'adds "the code is ******* *****", drops "******, at 1"; **** -> 12; a horse'


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("postgres://app:", "p@ss:w0rd", "@db.internal/shop"),
        ("redis://:", "hunter2", "@cache:6379"),
        ("https://fn.example/api?x=1&code=", "Zm9vYmFyYmF6cXV4MTIz==", "&y=2"),
        ("python app.py --api-key ", "plain-words-only", " --fast"),
        ("app --token=", "a1b2c3d4e5", ""),
        ("+API_KEY=", "abcdefghijklmnop", "\n"),
        ("export DB_PASS='", "hunter2", "'"),
        ('OPENAI_API_KEY = "', "9f8e7d6c5b4a", '"'),
        ('{"client_secret": "', "9f8e7d6c5b4a", '"}'),
        ("password: ", "Tr0ub4dor&3", ""),
    ],
)
def test_a_credential_is_known_by_its_label(before, value, after):
    assert Redactor(()).text(before + value + after) == before + "*" * len(value) + after


@pytest.mark.parametrize(
    "text",
    [
        'api_key = os.environ["OPENAI_API_KEY"]',
        "API_KEY=your-key-here and TOKEN=${TOKEN} and SECRET_KEY=settings.secret_key",
        "postgres://user:password@localhost/db and https://shop.example:8443/a?code=SAVE20",
        '{"key": "PROJ-12345", "next_page_token": "abc123def456", "max_tokens": 1000000}',
        "Password: required. Use the --password option. KEY_FILE=/etc/ssl/site.pem",
    ],
)
def test_what_only_speaks_of_a_credential_is_left(text):
    assert Redactor(()).text(text) == text
