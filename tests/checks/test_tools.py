"""The tool checks, and the loop that feeds results back, on both wire formats."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.core.types import Reply, Tool, ToolCall
from backslide.reports.excerpts import spans_in
from support.checking import checked
from support.server import Say

PARAMETERS = {"type": "object", "required": ["id"], "properties": {"id": {"type": "integer"}}}
FIND = {"name": "find", "description": "Finds an order.", "parameters": PARAMETERS}
WIRES = pytest.mark.parametrize("model", ["openai:test", "anthropic:test"])


def calling(*calls):
    made = (ToolCall(name, a if isinstance(a, str) else json.dumps(a)) for name, a in calls)
    return Reply(tool_calls=tuple(made))


def find(**arguments):
    return {"name": "find", "arguments": arguments}


@pytest.mark.parametrize(
    ("expected", "made", "causes"),
    [
        ("find", [("find", {"id": 1})], []),
        ([], [], []),
        ([], [("find", {})], ["unexpected call of find"]),
        ("find", [], ["no call"]),
        ("find", [("cancel", {})], ["wrong tool: cancel in place of find"]),
        (["find", "find"], [("find", {})], ["no call of find"]),
        ("find", [("find", {}), ("find", {})], ["unexpected call of find"]),
        (find(id=1), [("find", {"id": 1.0, "more": 2})], []),
        ({"name": "find", "arguments": '{"id": 1}'}, [("find", {"id": 1})], []),
        (find(id=1), [("find", {"id": True})], ["wrong arguments for find"]),
        (find(id=1), [("find", "{id: 1")], ["wrong arguments for find"]),
        (find(to={"city": "Oslo"}), [("find", {"to": {"city": "Oslo", "zip": 1}})], []),
        (["find", find(id=1)], [("find", {"id": 1}), ("find", {"id": 2})], []),
        (["find", find(id=1)], [("find", {"id": 2}), ("find", {"id": 1})], []),
    ],
)
def test_calls(expected, made, causes):
    result = checked("calls", calling(*made), expected)
    assert [finding.cause for finding in result.findings] == causes
    assert result.status == ("fail" if causes else "pass")


@pytest.mark.parametrize(
    ("arguments", "marked"),
    [
        ({"id": 2, "to": {"stops": ["Oslo", "Bergen"]}}, "2"),
        ({"id": 1, "to": {"stops": ["Oslo", "Bodo"]}}, '"Bodo"'),
        ({"id": 1, "to": {"stops": ["Oslo"]}}, '["Oslo"]'),
        ({"id": 1, "to": {"zip": 5}}, '{"zip": 5}'),
        ({"id": 1}, '-> find({"id": 1})'),
        ("{id: 1", "-> find({id: 1)"),
    ],
)
def test_a_wrong_argument_is_marked(arguments, marked):
    reply = calling(("greet", {"id": 2}), ("find", arguments))
    wanted = find(id=1, to={"stops": ["Oslo", "Bergen"]})
    for expected in (["greet", wanted], {"include": [wanted]}):
        ((start, end),) = spans_in(reply.transcript, checked("calls", reply, expected).findings)
        assert reply.transcript[start:end] == marked


def test_an_argument_is_marked_in_any_turn_of_a_conversation(project, server):
    def script(asked):
        if asked.messages[-1]["role"] == "tool":
            return f"I have looked for {asked.user}."
        return Say(None, [("find", {"id": asked.user})])

    server.script = script
    project.suite([{"turns": ["a hat", "a coat"]}], tools=[FIND], tool_results={"find": "none"})
    ran = project.json("run")
    shown = 'I have looked for a coat.\n-> find({"id": "a hat"})\n-> find({"id": "a coat"})'
    findings = ran.check("valid_arguments")["findings"]
    marks = [(one["call"], shown[one["start"] : one["end"]]) for one in findings]
    assert marks == [(0, '"a hat"'), (1, '"a coat"')]


_ARGUMENTS = st.dictionaries(st.sampled_from("ab"), st.integers(0, 1))


@given(st.lists(st.tuples(_ARGUMENTS, _ARGUMENTS), max_size=4))
def test_calls_passes_exactly_when_some_order_fits(pairs):
    listed, made = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    fits = any(
        all(a.items() <= b.items() for a, b in zip(listed, order, strict=True))
        for order in itertools.permutations(made)
    )
    result = checked("calls", calling(*(("find", a) for a in made)), [find(**a) for a in listed])
    assert (result.status == "pass") == fits


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (("find", {"id": 1}), ""),
        (("find", {"id": "1"}), "break its schema: $.id: wrong type"),
        (("find", {}), "missing field"),
        (("find", '{"id": 1'), "are not JSON"),
        (("find", "[1]"), "are not a JSON object"),
        (("seek", {"id": 1}), "there is no tool named seek"),
    ],
)
def test_valid_arguments(call, message):
    result = checked("valid_arguments", calling(call), tools=(Tool("find", "", PARAMETERS),))
    assert result.status == ("fail" if message else "pass") and message in result.reason


def test_a_tool_whose_schema_is_broken_is_an_error():
    tools = (Tool("find", "", {"type": "thing"}),)
    assert checked("valid_arguments", calling(("find", {})), tools=tools).status == "error"


def test_a_loop_is_the_same_call_three_times():
    same = [("f", '{"a":1,"b":[2]}'), ("f", '{"b": [2], "a": 1}'), ("g", {})]
    assert checked("no_loop", calling(*same)).status == "pass"
    assert checked("no_loop", calling(*same, same[0])).cause == "a loop on f"
    assert checked("no_loop", calling(*(("f", {"page": n}) for n in range(9)))).status == "pass"


def test_without_calls_tools_are_never_tested(project):
    project.suite()
    assert "tools" in project.json("run").result["never_tested"]


@WIRES
def test_results_are_fed_back_and_the_final_answer_is_checked(project, server, model):
    case = {"query": "Order 7?", "tool_results": {"find": {"state": "shipped"}}}
    expect = {"calls": [find(id=7)], "contains": "shipped"}
    project.suite([case], model=model, tools=[FIND], expect=expect)
    server.answers(Say("Looking.", [("find", {"id": 7})]), "It has shipped.")
    ran = project.json("run")
    assert (ran.code, ran.result["cases"][0]["output"]) == (0, "It has shipped.")
    assert "shipped" in json.dumps(server.requests[1].messages[-1])
    assert ran.result["calls"]["made"] == len(server.requests) == 2


@WIRES
@pytest.mark.parametrize("varied", [False, True])
def test_a_model_that_never_stops_calling_is_capped_and_fails(project, server, model, varied):
    case = {"query": "Order 7?", "tool_results": {"find": "not found"}}
    project.suite([case], model=model, tools=[FIND], max_turns=4)
    server.script = lambda asked: Say("", [("find", {"id": len(asked.messages) * varied})])
    ran = project.json("run")
    assert (ran.code, len(server.requests), ran.check("no_loop")["status"]) == (1, 4, "fail")
    assert "look at the tool descriptions" in ran.out
    assert "format is clean" not in project.cli("run", "--mode", "tools").out


@pytest.mark.parametrize(
    ("banned", "given", "count"),
    [(5, "5", 1), ("5", 5.0, 1), (True, "true", 1), ("A-5", "A-5", 1), (5, "50", 0), (1, True, 0)],
)
def test_a_ban_matches_a_value_however_it_is_typed(banned, given, count):
    result = checked("calls", calling(("find", {"id": given})), {"never": find(id=banned)})
    assert len(result.findings) == count
