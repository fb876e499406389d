"""The suite file, and what its prompts send."""

import pytest


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("concurency: 2", 'backslide.yaml:3: unknown key "concurency". Did you mean "concurrency"'),
        ("concurrency: 0", "backslide.yaml:3: concurrency: should be greater than 0"),
        ("version: 2\nnovelty: 1", "backslide.yaml:3: version: should be 1. A later one needs"),
        ("prompt: gone.txt", "backslide.yaml:3: prompt: gone.txt: there is no such file"),
        (f"user_prompt: {'Be kind. ' * 50}", "backslide.yaml:3: user_prompt: Be kind."),
        ("judge: {model: {name: }}", "backslide.yaml:3: judge.model.name: is required"),
        ("expect: {schema: gone.json}", "backslide.yaml:3: expect.schema: gone.json: cannot be"),
        ("expect: {schema: {type: objekt}}", "is not a valid JSON Schema"),
        ("severity: {jsn: low}", 'Did you mean "json"'),
        ("tools: [{name: a, parameters: {type: 3}}]", "backslide.yaml:3: tools.parameters"),
        ("checks: nowhere", 'backslide.yaml:3: cannot import "nowhere"'),
    ],
)
def test_a_mistake_is_named_with_its_line(project, line, message):
    project.write("c.jsonl", [{"query": "Hi"}])
    project.write("backslide.yaml", f"model: openai:test\ncases: c.jsonl\n{line}\n")
    ran = project.cli("run")
    assert ran.code == 2
    assert message in ran.err


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("gpt-4.1", "needs a provider and a name"),
        ("opena:x", 'Did you mean "openai"'),
        ({"name": "openai:x", "base_url": "127.0.0.1"}, "must be an http"),
        ({"name": "openai:x", "api_key_env": "NO_SUCH_KEY"}, "variable NO_SUCH_KEY"),
        ({"name": "openai:x", "temperature": 0}, 'unknown key "temperature"'),
        ("local:gone.gguf", "no such GGUF file"),
        (None, "no model is named"),
    ],
)
def test_a_bad_model_is_refused(project, model, message):
    project.suite(model=model)
    ran = project.cli("run")
    assert ran.code == 2
    assert message in ran.err


def test_the_suite_is_found_above_and_its_paths_are_its_own(project, monkeypatch):
    project.suite()
    monkeypatch.chdir(project.write("deep/er/x.txt", "").parent)
    assert project.cli("run").code == 0
    assert (project.root / ".backslide/.gitignore").read_text() == "*\n"


def test_a_value_is_inserted_once_and_literally(project, server):
    value = "${#a} {{other}} {% x %}"
    project.suite(
        [{"query": value, "Name": value, "items": ["pen", "ink"]}], "{{ name }}|{{items}}"
    )
    assert project.cli("run").code == 0
    (asked,) = server.requests
    assert (asked.system.strip(), asked.user) == (f'{value}|["pen", "ink"]', value)


@pytest.mark.parametrize(
    "text", ['A\n---\n{"a":{"b":1}} {#b}\n', 'A {{ "" }}\n---\n{#b} {"a":{"b":1}}\n']
)
def test_a_prompt_is_sent_as_written(project, server, text):
    project.suite(text=text)
    project.cli("run")
    assert server.requests[0].system == text.replace('{{ "" }}', "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Hi {{ name }}", 'cases.jsonl:2: case "b" cannot fill prompt.txt'),
        ('One\n{{"a": 1}}', "prompt.txt:2: invalid template"),
        ("{{ namespace }}", "stands for one of Jinja's functions"),
        ("{{ name.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_a_template_that_cannot_be_filled_costs_no_call(project, server, text, message):
    project.suite([{"query": "a", "name": "x"}, {"id": "b", "query": "b"}], text)
    ran = project.cli("run")
    assert (ran.code, server.requests) == (2, [])
    assert message in ran.err


def test_context_goes_before_the_query_unless_the_prompt_places_it(project, server):
    cases = [{"query": "Why?", "context": [{"id": "d1", "text": "Because."}]}]
    for text in ("Answer.", "Use: {{ context }}"):
        project.suite(cases, text)
        project.cli("run")
    assert [(asked.system.strip(), asked.user) for asked in server.requests] == [
        ("Answer.", "[d1] Because.\n\nWhy?"),
        ("Use: [d1] Because.", "Why?"),
    ]


def test_earlier_turns_and_a_user_template(project, server):
    project.write("ticket.txt", "Ticket from {{ who }}")
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    project.suite([{"who": "Sam", "messages": earlier}], user_prompt="ticket.txt")
    project.cli("run")
    assert server.requests[0].messages[1:] == [
        *earlier,
        {"role": "user", "content": "Ticket from Sam"},
    ]


def test_a_variable_wins_over_a_name_of_jinjas_own(project, server):
    case = {"query": "Hi", "namespace": "prod", "order": {"items": ["pen"]}}
    project.suite([case], "{{ namespace }} {{ order.items }} {{ range(2) | join }}")
    assert project.json("run").result["notes"] == []
    assert server.requests[0].system == 'prod ["pen"] 01'


def test_what_is_neither_sent_nor_checked_is_named(project):
    project.suite([{"query": "Hi", "assert": {"contains": "x"}, "system": "Be rude."}], text="")
    ran = project.cli("run")
    assert "neither sent nor checked: assert, system." in ran.out
    assert "prompt.txt is empty" in ran.out


def test_a_message_in_parts_is_sent_as_its_text(project, server):
    project.suite([{"messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]}])
    project.cli("run")
    assert server.requests[0].user == "Hi"
