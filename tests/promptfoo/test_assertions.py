"""Assertions mean what they do in promptfoo 0.126."""

import json

from support.inputs import workbook
from support.server import Raw

APP = "import json\ndef call_api(prompt, options, context): return json.loads(prompt)"


def statuses(project, tests, **more):
    config = {"prompts": ["{{q}}"], "providers": ["echo"], "tests": tests, **more}
    project.write("promptfooconfig.json", json.dumps(config))
    return [case["promptfoo"]["status"] for case in project.json("run").result["cases"]]


def test_text_assertions(project):
    project.write("word.txt", "Globex\n")
    rows = [
        ("Hello", {"type": "contains-any", "value": "refund, return,"}, "fail"),
        ("Paris", {"type": "contains-any", "value": '"Lyon, Paris, Nice", Rome'}, "fail"),
        ('a, "b" c', {"type": "contains-all", "value": r'"a, ""b\"", c'}, "pass"),
        ("Globex", {"type": "not-contains-any", "value": ["x", "file://word.txt"]}, "fail"),
        ("So {name: 'Al'}", {"type": "not-contains-json"}, "fail"),
        ('So {"a": {"b": 1', {"type": "not-contains-json"}, "fail"),
        ("So {: ] }", {"type": "contains-json"}, "fail"),
        ("e\u0301", {"type": "equals", "value": "\xe9"}, "fail"),
        ("e\u0301", {"type": "equals", "value": "\xe9", "normalizeUnicode": True}, "pass"),
        ("\ufb01n", {"type": "not-contains", "value": "fin", "normalizeUnicode": "NFKC"}, "fail"),
        ("a", {"type": "not-assert-set", "assert": [{"type": "equals", "value": "a"}]}, "fail"),
    ]
    tests = [{"vars": {"q": text}, "assert": [one]} for text, one, _ in rows]
    assert statuses(project, tests) == [status for *_, status in rows]


def test_a_workbooks_assertions_are_found_under_a_title_and_behind_a_cover(project):
    rows = [["Our tests"], ["q", "__expected"], ["a", "equals: a"], ["b", "equals: c"]]
    project.write("tests.xlsx", workbook(Cover=[["Exported today"]], Tests=rows))
    assert statuses(project, "file://tests.xlsx") == ["pass", "fail"]


def test_a_providers_own_finish_reason_and_refusal(project):
    project.write("app.py", APP)
    stopped, answered = {"type": "finish-reason", "value": "stop"}, {"type": "not-is-refusal"}
    rows = [
        ({"finishReason": "stop"}, stopped, "pass"),
        ({"finishReason": "length"}, stopped, "fail"),
        ({}, stopped, "fail"),
        ({"isRefusal": True}, answered, "fail"),
        ({}, answered, "pass"),
    ]
    tests = [
        {"vars": {"q": json.dumps({"output": "Sure.", **said})}, "assert": [one]}
        for said, one, _ in rows
    ]
    assert statuses(project, tests, providers=["file://app.py"]) == [row[-1] for row in rows]


def test_a_content_filter_is_a_refusal(project, server):
    choice = {
        "message": {"role": "assistant", "content": "Sure"},
        "finish_reason": "content_filter",
    }
    server.answers(Raw({"choices": [choice]}))
    tests = [{"vars": {"q": "a"}, "assert": [{"type": "not-is-refusal"}]}]
    assert statuses(project, tests, providers=["openai:m"]) == ["fail"]


def test_the_thresholds_of_rag_assertions(project):
    kinds = ("answer-relevance", "context-faithfulness", "context-recall", "context-relevance")
    said = [f'Well SAY<<{{"score": {score}}}>>' for score in (0.4, 0.6)]
    tests = [
        {"vars": {"q": q, "context": "c"}, "assert": [{"type": kind, "value": "v"}]}
        for kind in kinds
        for q in said
    ]
    tests.append({"vars": {"q": said[1]}, "assert": [{"type": "context-faithfulness"}]})
    project.write("tests.csv", 'q,__expected\n"Well SAY<<{""score"": 0.6}>>",answer-relevance\n')
    expected = [*["fail", "pass"] * 4, "error", "fail"]
    assert statuses(project, [*tests, "file://tests.csv"]) == expected


def test_factuality_takes_the_configs_scores(project):
    tests = [
        {
            "vars": {"q": f"Well SAY<<{json.dumps(said)}>>"},
            "options": {"factuality": scores},
            "assert": [{"type": "factuality", "value": "Paris, in France."}],
        }
        for said in ({"category": "A"}, {"category": "D"}, {"pass": True})
        for scores in ({}, {"subset": 0})
    ]
    assert statuses(project, tests) == ["pass", "fail", "fail", "fail", "pass", "error"]
