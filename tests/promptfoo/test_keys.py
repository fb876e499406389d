"""Every key of a config is obeyed or refused."""

import copy
import json
import re
from pathlib import Path

import pytest

from backslide.core.errors import UsageError
from backslide.suite.load import load_suite

USUAL = {"prompts": ["{{q}}"], "providers": ["openai:m"], "tests": [{"vars": {"q": "Hi"}}]}


def meaning(config):
    """All that a config makes: each case's model, request, checks, judges and draws."""
    Path("promptfooconfig.json").write_text(json.dumps(USUAL | config, indent=1))
    suite = load_suite()
    if suite.unread:
        raise UsageError(suite.unread[0])
    made = []
    for case in suite.cases:
        feature = suite.version.feature(case)
        checks = [one for name, one in case.expect.items() if name.startswith("promptfoo.")]
        judges = [one.judge.spec for graded in checks for one in graded.assertions if one.judge]
        _, request = feature.builder(feature, case)
        made.append((suite.version.model_for(case), request, judges, repr(checks), case.draws))
    return made


def sent(name, **config):
    return meaning({"providers": [{"id": name, "config": config}]})[0][0]


@pytest.mark.parametrize(
    ("name", "config", "params"),
    [
        ("anthropic:claude-sonnet-4-5-20250929", {}, {"temperature": 0, "max_tokens": 1024}),
        ("anthropic:claude-opus-4-20250514", {}, {"temperature": 0, "max_tokens": 1024}),
        ("anthropic:claude-3-5-haiku-latest", {"top_p": 0.9}, {"top_p": 0.9, "max_tokens": 1024}),
        ("anthropic:messages:claude-opus-4-7", {"temperature": 1}, {"max_tokens": 1024}),
        ("openrouter:anthropic/claude-opus-4.8", {}, {"max_tokens": 1024}),
        ("anthropic:claude-sonnet-5", {"top_k": 3}, {"max_tokens": 2048}),
        ("bedrock:us.anthropic.claude-opus-5-5-v1:0", {"max_tokens": 1024}, {"max_tokens": 1024}),
        (
            "anthropic:claude-opus-5",
            {"thinking": {"type": "enabled", "budget_tokens": 4000}, "effort": "low"},
            {
                "thinking": {"type": "adaptive"},
                "max_tokens": 2048,
                "output_config": {"effort": "low"},
            },
        ),
        (
            "anthropic:claude-haiku-4-5",
            {"thinking": {"type": "enabled", "budget_tokens": 4000}, "extra_body": {"a": 1}},
            {"thinking": {"type": "enabled", "budget_tokens": 4000}, "max_tokens": 5024, "a": 1},
        ),
        ("openai:m", {"omitDefaults": True, "seed": 1}, {"seed": 1}),
        ("azure:chat:d", {"omitDefaults": True, "data_sources": [1]}, {"data_sources": [1]}),
        (
            "openrouter:a/b",
            {"omitDefaults": True, "provider": {"zdr": True}},
            {"provider": {"zdr": True}},
        ),
        ("openai:gpt-5", {"tools": [{"description": "{{q}}"}]}, {"tools": [{"description": "Hi"}]}),
    ],
)
def test_parameters_are_promptfoos(name, config, params):
    assert sent(name, **config).params == params


def test_claude_is_target_and_default_judge_with_no_temperature(project, server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "mock")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    tests = [{"vars": {"q": "kale"}, "assert": [{"type": "llm-rubric", "value": "NEEDS(kale)"}]}]
    meaning({"providers": ["anthropic:claude-opus-4-7"], "tests": tests})
    assert project.cli("run").code == 0
    bodies = [(asked.body["model"], "temperature" in asked.body) for asked in server.requests]
    assert bodies == [("claude-opus-4-7", False), ("claude-sonnet-5", False)]


def test_azures_system_prompt_replaces_the_chats():
    chat = json.dumps([{"role": "system", "content": "Old"}, {"role": "user", "content": "{{q}}"}])
    provider = {"id": "azure:chat:d", "config": {"systemPrompt": "New"}}
    for _, request, *_ in meaning({"prompts": [chat, "{{q}}"], "providers": [provider]}):
        assert [(m.role, m.content) for m in request.messages] == [
            ("system", "New"),
            ("user", "Hi"),
        ]


@pytest.mark.parametrize("header", ["Authorization", "x-api-key"])
@pytest.mark.parametrize("named_in", ["suite", "config"])
def test_a_judges_header_is_sent_and_openais_key_is_not(project, server, named_in, header):
    url, headers = f"{server.url}/v1", {header: "gateway-key"}
    test = {"providerOutput": "kale", "assert": [{"type": "llm-rubric", "value": "NEEDS(kale)"}]}
    if named_in == "config":
        judge = {"id": "openai:j", "config": {"apiBaseUrl": url, "headers": headers}}
        test["options"] = {"provider": judge}
    meaning({"tests": [test]})
    if named_in == "suite":
        judge = {"name": "openai:j", "base_url": url, "headers": headers}
        project.write(
            "backslide.yaml", {"promptfoo": "promptfooconfig.json", "judge": {"model": judge}}
        )
    assert project.cli("run").code == 0
    (asked,) = server.requests
    assert "gateway-key" in str(asked.headers) and "mock" not in str(asked.headers)


def test_the_command_lines_grader_and_repeat_come_before_the_defaults():
    rubric = [{"type": "llm-rubric", "value": "Kind."}]
    made = meaning(
        {
            "commandLineOptions": {"grader": "openai:flagged", "repeat": 3},
            "evaluateOptions": {"repeat": 2},
            "defaultTest": {"options": {"provider": "openai:usual"}, "assert": rubric},
            "tests": [{}, {"options": {"provider": "openai:own", "repeat": 4}}],
        }
    )
    found = [(judges[0].name, draws) for _, _, judges, _, draws in made]
    assert found == [("openai:flagged", 3), ("openai:own", 4)]


def test_a_yaml_config_keeps_an_emoji_that_json_escaped(project):
    project.write("promptfooconfig.yaml", f"providers: [echo]\nprompts: {json.dumps('Hi 😀')}")
    assert project.json("run").result["cases"][0]["output"] == "Hi 😀"


def test_lists_multiply_a_test_after_transform_vars():
    split = {"vars": {"w": "a b"}, "options": {"transformVars": "({q: vars.w.split(' ')})"}}
    joined = {"vars": {"q": ["c", "d"]}, "options": {"transformVars": "({q: vars.q.join('+')})"}}
    made = meaning({"tests": [split, joined]})
    assert [request.messages[0].content for _, request, *_ in made] == ["a", "b", "c+d"]


def test_transform_vars_changes_no_id_of_a_list_that_it_leaves():
    meaning({"tests": [{"vars": {"q": ["a", "b"]}, "options": {"transformVars": "({z: 1})"}}]})
    cases = [(case.id, case.query) for case in load_suite().cases]
    assert cases == [("test-606c2a", '{"q":"a"}'), ("test-86c96e", '{"q":"b"}')]


FULL = {
    "description": "Lamps",
    "env": {"SHOP": "Lumen"},
    "prompts": [{"raw": "{{env.SHOP}} {{q}} {{r}}", "label": "p"}],
    "providers": [
        {"id": "openai:m", "config": {"temperature": 0.5, "user": "u", "headers": {"a": "b"}}},
        {"id": "anthropic:c", "config": {"effort": "low", "beta": ["x"], "max_tokens": 9}},
        {"id": "azure:chat:d", "config": {"systemPrompt": "s", "apiHost": "h", "apiVersion": "v"}},
        {"id": "openrouter:a/b", "config": {"provider": {"zdr": True}, "omitDefaults": True}},
        {"id": "google:g", "config": {"systemInstruction": "s", "passthrough": {"a": 1}}},
        {"id": "http", "config": {"url": "u", "body": {"q": "{{prompt}}"}}, "delay": 1},
    ],
    "commandLineOptions": {"repeat": 2, "grader": "openai:j", "maxConcurrency": 1},
    "defaultTest": {"vars": {"r": "r"}, "options": {"prefix": "a", "factuality": {"subset": 0}}},
    "tests": [
        {
            "vars": {"q": ["a", "b"]},
            "threshold": 0.5,
            "options": {"suffix": "z", "disableVarExpansion": False, "rubricPrompt": "{{output}}"},
            "assert": [
                {"type": "equals", "value": "é", "normalizeUnicode": True, "metric": "m"},
                {"type": "factuality", "value": "x", "weight": 2},
                {"type": "python", "value": "True", "config": {"a": 1}, "threshold": 0.5},
                {"type": "assert-set", "assert": [{"type": "regex", "value": "a"}]},
            ],
        }
    ],
    "scenarios": [{"config": [{"vars": {"r": "s"}}], "tests": [{"providerOutput": "given"}]}],
}
DO_NOTHING = {"description", "label", "metric", "delay", "maxConcurrency"}


def places(value, steps=()):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*steps, step), value[step]
            yield from places(value[step], (*steps, step))


def with_value(steps, value):
    holder = config = copy.deepcopy(FULL)
    for step in steps[:-1]:
        holder = holder[step]
    holder[steps[-1]] = value
    return config


def outcome(config):
    try:
        return meaning(config)
    except UsageError as error:
        assert re.match(r"promptfooconfig\.json:\d+: ", str(error)), error
        return None


def test_a_change_to_any_value_changes_a_request_or_a_check_or_is_refused():
    before, unseen = meaning(FULL), set()
    for steps, value in places(FULL):
        if not isinstance(value, dict | list):
            other = not value if isinstance(value, bool) else value + type(value)(1)
            if outcome(with_value(steps, other)) == before:
                unseen.add(steps[-1])
    assert unseen == DO_NOTHING


def test_a_value_of_the_wrong_kind_is_read_or_refused_with_its_line():
    refused = 0
    for number, (steps, _) in enumerate(places(FULL)):
        wrong = [{"a": {"b": 1}}, [[7]], 7, "text"]
        refused += outcome(with_value(steps, wrong[number % len(wrong)])) is None
    assert refused > 40


@pytest.mark.parametrize(
    "config",
    [
        {"tests": [{"assert": [{"type": "javascript", "value": {"a": 1}}]}]},
        {"tests": [{"options": {"transform": {"a": 1}}}]},
        {"tests": [{"options": {"transformVars": {"a": 1}}}]},
        {"providers": [{"id": "echo", "transform": {"a": 1}}]},
        {"providers": [{"id": "http", "config": {"transformResponse": {"a": 1}}}]},
    ],
)
def test_a_mapping_where_code_belongs_is_refused_with_its_line(config):
    with pytest.raises(UsageError, match=r"promptfooconfig.json:\d+: \w+: should be text"):
        meaning(config)


# The keys of promptfoo 0.126's config schema that we do not obey, by where they stand. Each of the
# others is obeyed in a test here or in test_commands.py, or is among those that do nothing.
REFUSED = {
    (): "redteam extensions nunjucksFilters basePath someLaterKey",
    ("commandLineOptions",): """
        prompts providers vars var tests config assertions modelOutputs safeMode envPath extension
        filterErrorsOnly filterFailing filterFailingOnly filterFirstN filterMetadata filterPattern
        filterPrompts filterProviders filterRange filterSample filterSampleSeed filterTargets
        generateSuggestions suggestionsCount promptPrefix promptSuffix retryErrors""",
    (
        "evaluateOptions",
    ): "generateSuggestions suggestionsCount interactiveProviders isRedteam filterRange",
    ("tracing",): "enabled",
    ("env",): "PROMPTFOO_DISABLE_TEMPLATING",
    ("prompts", 0): "template function someLaterKey",
    ("providers", 0): "inputs someLaterKey",
    ("providers", 0, "config"): "mcp functionToolCallbacks systemPrompt effort someLaterKey",
    (
        "providers",
        5,
        "config",
    ): "request transformRequest validateStatus session auth tls multipart",
    ("defaultTest",): "assertScoringFunction providerOutput someLaterKey",
    ("tests", 0): "assertScoringFunction someLaterKey",
    ("tests", 0, "options"): "storeOutputAs someLaterKey",
    ("tests", 0, "assert", 0): "assert someLaterKey",
    ("scenarios", 0): "someLaterKey",
}


@pytest.mark.parametrize("steps", REFUSED, ids=str)
def test_a_key_that_is_not_obeyed_is_refused_with_its_line(steps):
    holder = dict(places(FULL)).get(steps, {})
    for key in REFUSED[steps].split():
        config = with_value(steps, holder | {key: "x"}) if steps else FULL | {key: "x"}
        with pytest.raises(UsageError) as refusal:
            meaning(config)
        lines = Path("promptfooconfig.json").read_text().split("\n")
        line, problem = re.match(r"promptfooconfig.json:(\d+): (.*)", str(refusal.value)).groups()
        named = "tracing" if steps == ("tracing",) else key
        assert named in problem and f'"{named}"' in lines[int(line) - 1]
