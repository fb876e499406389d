"""What `grounded` reads, what it takes as given, and how it is set."""

import json

import pytest

from backslide.core.types import Message, Passage, Reply, Tool, ToolCall
from support.checking import checked

SHIPPED = "Order ORD-4471 has shipped."
NUMBERS = {"numbers": True}


def found(reply, setting=True, **case):
    result = checked("grounded", reply, setting, **{"query": "Hello"} | case)
    assert result.status in ("pass", "fail"), result.detail
    return [reply[finding.start : finding.end] for finding in result.findings]


def call(name, arguments, **fields):
    return ToolCall(name, json.dumps(arguments), **fields)


@pytest.mark.parametrize(
    "case",
    [
        {"system": "Use ORD-4471."},
        {"user": "Ticket about ORD-4471"},
        {"query": "ord-4471?"},
        {"context": (Passage("Order ORD-4471"),)},
        {"context": (Passage("An order", "ORD-4471"),)},
        {"messages": (Message("assistant", "I found ORD-4471."),)},
        {"tools": (Tool("find", "Try ORD-4471."),)},
        {"tools": (Tool("find", parameters={"enum": ["ORD-4471"]}),)},
        {"recorded": Reply(SHIPPED), "tool_results": {"find": "ORD-4471"}},
        {"recorded": Reply(SHIPPED), "variables": {"orders": [{"id": "ORD-4471"}]}},
    ],
)
def test_all_that_the_model_was_given_is_a_source(case):
    assert found(SHIPPED, **case) == []


@pytest.mark.parametrize(
    "case",
    [
        {"variables": {"unplaced": "ORD-4471"}},
        {"tool_results": {"never_called": "ORD-4471"}},
        {"expect": {"contains": ("ORD-4471",)}},
        {"recorded": Reply(SHIPPED), "variables": {"meta": {"note": "ORD-4471"}}},
        {"recorded": Reply(SHIPPED), "variables": {"expected_output": "ORD-4471"}},
    ],
)
def test_what_the_model_never_saw_is_no_source(case):
    assert found(SHIPPED, **case) == ["ORD-4471"]


def test_a_python_target_is_given_every_variable(project):
    project.write("bot.py", "def answer(query, variables):\n    return variables['order']\n")
    project.suite([{"query": "Hi", "order": "ORD-4471"}], model="python:bot:answer")
    assert project.json("run").check("grounded")["status"] == "pass"


def test_a_reply_without_figures_passes_so_that_a_later_invention_is_a_regression():
    assert checked("grounded", "It has shipped.", query="Hello").status == "pass"


def test_an_empty_reply_and_an_unrecorded_input_are_skipped():
    assert checked("grounded", " ", query="Hello").status == "skip"
    assert checked("grounded", SHIPPED).status == "skip"


def test_a_result_supports_the_answer_and_later_calls():
    calls = (call("find", {}, result='{"id": "ORD-4471"}'), call("track", ["ORD-4471"], turn=1))
    assert checked("grounded", Reply(SHIPPED, calls), query="Hello").status == "pass"


def test_a_result_does_not_excuse_its_own_call_or_one_made_with_it():
    result = "ORD-99 was not found"
    calls = (call("find", {"id": "ORD-99"}, result=result), call("cancel", {"id": "ORD-99"}))
    reply = Reply("No ORD-99.", calls)
    findings = checked("grounded", reply, query="Hello").findings
    assert [(f.message, f.call, reply.transcript[f.start : f.end]) for f in findings] == [
        ('calls find with "ORD-99", which is not in its input', 0, "ORD-99"),
        ('calls cancel with "ORD-99", which is not in its input', 1, "ORD-99"),
    ]


def test_earlier_turns_and_broken_arguments_are_read():
    reply = Reply("Done.", (ToolCall("pay", '{"sum": "$5'),), interim=("Checking ORD-99.",))
    findings = checked("grounded", reply, query="Hello").findings
    assert [finding.cause for finding in findings] == ["invented id", "invented price"]


@pytest.mark.parametrize(
    ("fields", "invented"),
    [
        ({"order_id": 48213, "amount": 19.99, "limit": 10, "quantity": 2}, []),
        ({"orderId": "48213", "amount": 1999, "currency": "usd"}, []),
        ({"from": "2026-03-04T00:00:00Z", "to": "2026-03-04T23:59:59Z"}, []),
        ({"steps": [{"id": 1}], "total": 3, "confidence": 0.9, "fee": 0}, []),
        ({"order_id": 48231}, ["48231"]),
        ({"order_ids": ["48213", "7"]}, ["7"]),
        ({"sku": "x9"}, ["x9"]),
        ({"price": 24.99}, ["24.99"]),
        ({"price": "19.99", "currency": "EUR"}, ["19.99"]),
        ({"at": "2026-03-04T15:00:00Z"}, ["15:00:00Z"]),
        ({"answer": "Café:\nit costs €19.99 😀 for ORD-7"}, ["\\u20ac19.99", "ORD-7"]),
    ],
)
def test_json_is_read_by_its_keys_and_decoded_strings(fields, invented):
    query = "Order #48213 cost $19.99 on 4 March 2026."
    assert found(json.dumps(fields), query=query) == invented
    assert found(f"```json\n{json.dumps(fields, indent=2)}\n```", query=query) == invented


def test_numbers_extends_to_json_but_not_to_a_models_own_score():
    assert found('{"days": 45, "confidence": 0.9, "note": "60"}', NUMBERS) == ["60", "45"]


def test_document_ids_are_known_by_the_contexts_own():
    numbered = (Passage("Returns", "1"), Passage("7 days", "2"))
    assert found("See [1], [7] and a[3].", context=numbered) == ["[7]"]
    named = (Passage("Returns", "kb-returns"),)
    assert found("See kb-returns and kb-warranty.", context=named) == ["kb-warranty"]


def test_derived_values_can_be_allowed_in_any_spelling():
    reply = "That is $1,250.00 by 5 March 2026, not €7."
    assert found(reply, {"allow": ["$1250", "2026-03-05"]}) == ["€7"]
    assert found("That is €1,250.", {"allow": 1250}, system="Shipping is $5.") == []


def test_a_kind_of_figure_can_be_ignored():
    assert found("ORD-77 comes on 5 March at 9:00.", {"ignore": ["date", "Time"]}) == ["ORD-77"]


def test_a_case_that_allows_a_value_keeps_its_suites_settings(project):
    project.write("backslide.yaml", "expect: {grounded: {numbers: true, allow: 12}}")
    row = {"query": "Hi", "output": "12, 34 and 56", "expect": {"grounded": {"allow": [34]}}}
    project.write("log.jsonl", [row])
    ran = project.json("check", "log.jsonl")
    assert [finding["start"] for finding in ran.check("grounded")["findings"]] == [11]
    assert ran.code == 1


def test_a_right_conversion_in_brackets_is_no_new_quantity():
    assert found("Bake 2 lb (900 g) at 350°F (175°C).", NUMBERS, query="2 lb, 350°F") == []
    assert found("Bake at 350°F (220°C).", NUMBERS, query="350°F") == ["220"]
