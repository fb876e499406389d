"""`complete`, `json` and `schema`; and `equals` and `contains`, which read JSON likewise."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.core.types import Reply, ToolCall
from backslide.text.content import content
from support.checking import checked
from support.server import Say

SCHEMA = {
    "type": "object",
    "required": ["status"],
    "additionalProperties": False,
    "properties": {
        "status": {"enum": ["ok"]},
        "items": {"type": "array", "items": {"type": "integer"}},
    },
}
MODEL = """
from typing import Literal
from pydantic import BaseModel

class Answer(BaseModel, extra="forbid"):
    status: Literal["ok"]
    items: list[int] = []
"""


def test_a_reply_that_is_cut_off_fails_though_it_has_the_word(project, server):
    project.suite(expect={"contains": "Paris"})
    server.answers(Say("Paris is", finish="length"))
    ran = project.json("run")
    assert (ran.result["verdict"], ran.check("contains")["status"]) == ("block", "pass")
    assert "cut off" in ran.out


def test_only_a_reply_with_nothing_in_it_is_empty():
    assert checked("complete", " \n").cause == "empty"
    assert checked("complete", Reply(tool_calls=(ToolCall("f"),))).status == "pass"


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (' {"a": [1]}\n', ""),
        ('```json\n{"a": 1}\n```', "code fence"),
        ('Sure: {"a": 1}', "text around the JSON"),
        ('{"a": 1} Enjoy!', "text around the JSON"),
        ("Hello", "not JSON"),
        ('{"a": NaN}', "invalid JSON"),
        ('{"a": 1, "a": 2}', "invalid JSON"),
        ('{"a": 1,}', "invalid JSON"),
        ("[" * 5000, "invalid JSON"),
    ],
    ids=range(9),
)
def test_json_is_strict(output, cause):
    result = checked("json", output)
    assert (result.status, result.cause) == ("fail" if cause else "pass", cause)


def test_a_fence_can_be_allowed_for_the_schema_too(project, server):
    project.suite(expect={"json": {"fence": True}, "schema": SCHEMA})
    server.answers('```json\n{"status": "ok"}\n```')
    assert project.cli("run").code == 0


@pytest.mark.parametrize("schema", [SCHEMA, "reply.json", "shapes:Answer"])
def test_a_schemas_message_gives_the_path_and_the_rule(project, server, schema):
    broken = {
        "missing field": ({}, "status"),
        "value outside the enum": ({"status": "no"}, "$.status"),
        "wrong type": ({"status": "ok", "items": [1, "x"]}, "$.items[1]"),
        "forbidden field": ({"status": "ok", "debug": 1}, "debug"),
    }
    project.write("reply.json", SCHEMA)
    project.write("shapes.py", MODEL)
    project.suite(list(broken), expect={"schema": schema})
    server.script = lambda asked: json.dumps(broken[asked.user][0])
    ran = project.json("run")
    for index, (rule, (_, place)) in enumerate(broken.items()):
        (finding,) = ran.check("schema", index)["findings"]
        assert rule in finding["message"] and place in finding["message"]
        assert place.replace("[1]", "[]") in finding["cause"]


def test_a_remote_reference_is_refused_and_not_fetched(project, server):
    project.suite(expect={"schema": {"$ref": f"{server.url}/schema.json"}})
    ran = project.cli("run")
    assert (ran.code, server.requests) == (2, []) and "never fetched" in ran.err


@pytest.mark.parametrize(
    ("expected", "output", "status"),
    [
        ("Paris", " Paris\n", "pass"),
        ("Paris", "paris", "fail"),
        (42, "42", "pass"),
        ({"a": 1, "b": [2]}, '{"b": [2.0], "a": 1}', "pass"),
        ({"a": 1}, '{"a": true}', "fail"),
        ({"a": 1}, "a: 1", "fail"),
    ],
)
def test_equals(expected, output, status):
    assert checked("equals", output, expected).status == status


def test_contains_ignores_case_and_reads_json_values():
    assert checked("contains", '{"a": "Z\\u00dcRICH"}', "zürich").status == "pass"
    assert checked("contains", "Bern", ["bern", "Basel"]).reason == 'does not contain "Basel"'


@given(st.lists(st.text(min_size=1), min_size=1, max_size=4), st.booleans())
def test_each_string_value_points_back_into_the_output(values, escaped):
    output = json.dumps({"k": values}, ensure_ascii=escaped)
    said, at = content(output), 0
    for value in values:
        start, end = said.span(at, at + len(value))
        assert json.loads(f'"{output[start:end]}"') == value
        at += len(value) + 2
    assert said.length == sum(map(len, values))


def test_a_mistake_in_a_schema_is_given_its_place():
    with pytest.raises(ValueError, match="not a valid JSON Schema at properties/n/maximum"):
        checked("schema", "{}", {"properties": {"n": {"maximum": "9"}}})
