"""Change any one value of a valid file: a request or a check changes, or the file is refused."""

import json
import re

import pytest

from backslide.core.errors import UsageError
from backslide.prompts.requests import request_for
from backslide.suite.load import load_suite

SCHEMA = {"type": "object", "properties": {"sku": {"type": "string"}}}
TOOL = {"name": "stock", "description": "Counts.", "parameters": SCHEMA, "strict": True}
CALL = {"id": "c1", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
PICTURE = {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "low"}}
MESSAGES = [
    {"role": "user", "content": [{"type": "text", "text": "This?"}, PICTURE], "name": "sam"},
    {"role": "assistant", "content": "Wait.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Two."},
]
FEATURE = {
    "prompt": ["prompt.txt"],
    "user_prompt": "ask.txt",
    "template": "jinja",
    "tools": [{"type": "function", "function": TOOL}],
    "tool_results": {"stock": "two"},
    "variables": {"shop": "Lumen"},
    "expect": {"max_words": 50, "never_say": ["Globex"], "json": {"fence": True}},
}
CASE = {
    "id": "a",
    "query": "Hi",
    "category": "sales",
    "messages": MESSAGES,
    "context": [{"id": "d1", "text": "Open daily.", "source": "faq"}],
    "attach": ["https://example.com/b.png"],
    "turns": [{"query": "And?", "expect": {"contains": "two"}}],
    "tools": [TOOL],
    "tool_results": {"stock": "one"},
    "expect": {"max_sentences": 2},
    "draws": 2,
    "nudge": False,
    "shop": "Lux",
    "expected": "brass",
}
SUITE = FEATURE | {
    "version": 1,
    "model": {"name": "openai:m", "base_url": "http://127.0.0.1:1", "params": {"seed": 1}},
    "cases": [{"file": "cases.csv", "query": "text", "equals": "gold"}, {"query": "Ho"}],
    "max_turns": 3,
}
PROMPTY = {
    "name": "shop",
    "model": {
        "api": "chat",
        "configuration": {"type": "openai", "name": "m", "base_url": "http://127.0.0.1:1"},
        "parameters": {"temperature": 1, "tools": [TOOL], "response_format": "json_object"},
    },
    "inputs": {"shop": {"type": "string", "default": "Lumen"}},
}
DOTPROMPT = {
    "model": "openai/m",
    "config": {"maxOutputTokens": 9, "stopSequences": ["END"]},
    "input": {"schema": {"shop": "string"}, "default": {"shop": "Lumen"}},
    "output": {"format": "json", "schema": {"team(enum, who)": ["a"], "why?": "string, why"}},
}
GITHUB = {
    "description": "Sells.",
    "model": "openai/m",
    "modelParameters": {"temperature": 1},
    "responseFormat": "json_schema",
    "jsonSchema": {"name": "a", "schema": SCHEMA},
    "messages": [{"role": "system", "content": "Sell."}, *MESSAGES],
}
LANGCHAIN = [["system", "Sell at {query}."], {"role": "assistant", "content": "Yes?"}]
FILES = {
    "backslide.yaml": (SUITE, json.dumps),
    "cases.yaml": (FEATURE | {"cases": [{"query": "Hi", "draws": 2}, "Ho"]}, json.dumps),
    "cases.jsonl": (CASE, json.dumps),
    "table.csv": (
        {"id": "a", "query": "Hi", "context": "Open.", "max_words": 5, "expected": "brass"},
        lambda row: f"{','.join(row)}\n{','.join(map(str, row.values()))}",
    ),
    "a.prompty": (PROMPTY, lambda head: f"---\n{json.dumps(head)}\n---\nsystem:\n{{{{shop}}}}"),
    "a.prompt": (DOTPROMPT, lambda head: f"---\n{json.dumps(head)}\n---\n{{{{shop}}}}"),
    "a.prompt.yml": (GITHUB, json.dumps),
    "a.py::P": (LANGCHAIN, lambda chat: f"P = ChatPromptTemplate.from_messages({chat!r})"),
}
DO_NOTHING = {
    "a.prompty": {"name", "inputs.shop.type", "inputs.shop.extra", "inputs.extra"},
    "a.prompt": {"input.schema.shop", "input.schema.extra", "input.default.extra"},
    "a.prompt.yml": {"description"},
}
"""They describe the prompt or its inputs to people and editors."""
IN_A_PART = re.compile(r"(content|tool_calls)\.\d.*\.extra$|tool_calls\.\d\.type$")
"""Vendors put notes of their own inside a message's parts and calls, and those are passed over."""


def changes(value, path=""):
    """Each copy with one value changed or one key added, and the path to that."""
    if not isinstance(value, dict | list):
        yield path, not value if isinstance(value, bool) else value + type(value)(1)
        return
    is_list = isinstance(value, list)
    if not is_list:
        yield f"{path}.extra".lstrip("."), {**value, "extra": 7}
    for key, item in enumerate(value) if is_list else value.items():
        for where, new in changes(item, f"{path}.{key}".lstrip(".")):
            yield where, [*value[:key], new, *value[key + 1 :]] if is_list else {**value, key: new}


def what_is_tested():
    """The notes count, since a field that nothing uses is named in one."""
    suite = load_suite()
    version, turns = suite.version, suite.settings.max_turns
    asked = [(request_for(version, case, turns), version.model_for(case)) for case in suite.cases]
    checked = [(c.id, c.category, c.expect, c.turns, c.draws, c.nudge) for c in suite.cases]
    return repr((asked, checked, suite.notes))


@pytest.mark.parametrize("name", FILES)
def test_every_value_is_obeyed_or_refused(project, name):
    (valid, written), is_prompt = FILES[name], name.startswith("a.")
    if is_prompt:
        project.suite(prompt=name, model="openai:m" if "::" in name else None)
    else:
        project.suite(name, "At {{ shop | default('') }}.")
    project.write("ask.txt", "Q: {{ query }}")
    project.write("cases.csv", "text,gold\nHi,brass")
    project.write(file := name.partition("::")[0], written(valid))
    before, idle = what_is_tested(), set()
    for path, changed in changes(valid):
        project.write(file, written(changed))
        try:
            idle |= {path} if what_is_tested() == before else set()
        except UsageError:
            continue
    assert {path for path in idle if not IN_A_PART.search(path)} == DO_NOTHING.get(name, set())
