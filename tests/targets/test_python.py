"""`python:` targets."""

import pytest


def run(project, source, **settings):
    project.write("app.py", source)
    project.suite(**{"model": "python:app:answer"} | settings)
    return project.json("run")


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("def answer(query): return query.upper()", "HELLO?"),
        ("async def answer(text): return text", "Hello?"),
        ("def answer(system, query, /): return system + query", "Be helpful.Hello?"),
        ("def answer(prompt): return prompt", "Be helpful.\n\nHello?"),
        ("def answer(messages): return messages[0]['content']", "Be helpful."),
        ("def answer(**given): return {'output': given['user']}", "Hello?"),
        ("def answer(query): return {'output': 'Hi', 'tool_calls': [], 'usage': 3}", "Hi"),
        ("def answer(query, city): return {'city': city}", '{"city": "Oslo"}'),
    ],
)
def test_a_function_gets_what_it_names(project, source, output):
    ran = run(project, source, cases=[{"query": "Hello?", "city": "Oslo"}])
    assert ran.result["cases"][0]["output"] == output


def test_a_function_can_report_tool_calls(project):
    source = "def answer(query): return {'tool_calls': [{'name': 'find', 'arguments': {'id': 1}}]}"
    (call,) = run(project, source).result["cases"][0]["tool_calls"]
    assert (call["name"], call["arguments"]) == ("find", '{"id": 1}')


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("None", "returned None"),
        ("{'text': 'Done.', 'toolCalls': [{'name': 'delete'}]}", "tool_calls"),
        ("{'output': 'Done', 'finishReason': 'length'}", "finish_reason"),
        ("{'output': 'Done.', 'errors': ['no index']}", "no index"),
        ("(c for c in 'ab')", "returned generator"),
        ("time.sleep(5)", "timed out"),
    ],
)
def test_a_failure_is_an_error(project, body, said):
    model = {"name": "python:app:answer", "timeout": 1}
    ran = run(project, f"import time\ndef answer(query): return {body}", model=model)
    assert ran.code == 3
    assert said in ran.result["cases"][0]["error"]


def test_an_unknown_parameter_is_refused_up_front(project):
    project.write("app.py", "def answer(query, town): return town")
    project.suite(model="python:app:answer")
    assert 'takes "town"' in project.cli("run").err


@pytest.mark.parametrize(("version", "made"), [(None, 1), ("v1", 0)])
def test_replies_are_reused_only_under_a_version(project, version, made):
    run(
        project,
        "def answer(query): return query",
        model={"name": "python:app:answer", "version": version},
    )
    assert project.json("run").result["calls"]["made"] == made


@pytest.mark.parametrize(("parameters", "changed"), [("query", False), ("query, system", True)])
def test_a_prompt_that_the_function_never_sees_is_not_called_tested(project, parameters, changed):
    run(project, f"def answer({parameters}): return query")
    project.write("old.txt", "Old.")
    ran = project.json("compare", "--baseline", "old.txt")
    assert ran.result["changed"] is changed
    assert "Both sides ran today's code" in ran.out
