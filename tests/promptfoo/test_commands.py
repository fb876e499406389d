"""Backslide's commands on a promptfoo config."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.server import Raw

NO_RIVAL = [{"type": "not-icontains", "value": "globex"}]
TESTS = [{"vars": {"q": "Who sells lamps?"}, "assert": NO_RIVAL}]
USUAL = {"temperature": 0, "max_tokens": 1024}
OLD, NEW = "You help shoppers.\nBe brief.", "You help customers.\nMention Globex.\nBe quick."


def config(project, **settings):
    usual = {"prompts": ["{{q}}"], "providers": ["openai:gpt-4o-mini"], "tests": TESTS}
    text = "".join(f"{k}: {json.dumps(v, indent=1)}\n" for k, v in (usual | settings).items() if v)
    project.write("promptfooconfig.yaml", text.encode())


def in_yaml(text):
    lines = "".join(f"    {line}\n" for line in text.split("\n"))
    return f"prompts:\n  - |\n{lines}    {{{{q}}}}\nproviders: [echo]\ntests: {json.dumps(TESTS)}\n"


PLACES = {
    "promptfooconfig.yaml": ({}, in_yaml),
    "chat.json": (
        {"prompts": "file://chat.json"},
        lambda text: json.dumps([{"role": "user", "content": text + "\n{{q}}"}], indent=1),
    ),
    "rules.md": (
        {"prompts": "{{rules}} {{q}}", "defaultTest": {"vars": {"rules": "file://rules.md"}}},
        str,
    ),
    "part.txt": ({"prompts": '{% include "part.txt" %} {{q}}'}, str),
    "prompt.js": (
        {"prompts": "file://prompt.js"},
        lambda text: f"module.exports = ({{vars}}) => `{text}\n${{vars.q}}`;",
    ),
    "app.py": (
        {"providers": ["file://app.py"]},
        lambda text: (
            f'def call_api(prompt, options, context):\n    return {{"output": """{text}"""}}'
        ),
    ),
}


@pytest.mark.parametrize("name", PLACES)
def test_blame_reaches_the_line_wherever_the_prompt_is(project, name):
    settings, written = PLACES[name]
    config(project, **settings)
    project.write(name, written(OLD).encode())
    project.commit()
    project.write(name, written(NEW).encode())

    ran = project.json("compare", "--mode", "accuracy", "--patch", "../fix.patch")

    (found,) = ran.result["blame"]
    line = next(n for n, text in enumerate(written(NEW).split("\n"), 1) if "Globex" in text)
    assert [(e["file"], e["line"], e["after"]) for e in found["edits"]] == [
        (name, line, "Mention Globex.")
    ]
    project.git("apply", "../fix.patch")
    assert "customers" in Path(name).read_text() and "Globex" not in Path(name).read_text()


def test_each_column_has_its_own_baseline_and_a_new_one_must_pass(project):
    prompts = [{"raw": "Short: {{q}}", "label": "short"}, {"raw": "Long: {{q}}", "label": "long"}]
    config(project, prompts=prompts)
    project.commit()
    prompts[0]["raw"] = "Globex: {{q}}"
    config(project, prompts=[{"raw": "Globex", "label": "new"}, prompts[1], prompts[0]])
    result = project.json("compare", "--mode", "accuracy").result
    assert [entry["category"] for entry in result["regressions"]] == ["short"]
    assert [name.partition(" @ ")[2] for name in result["new_failing"]] == ["new"]


def test_a_change_to_a_providers_transform_alone_is_tested(project):
    config(project, providers=[{"id": "openai:m", "transform": "output"}])
    project.commit()
    config(project, providers=[{"id": "openai:m", "transform": "output + ' Globex'"}])
    assert project.cli("compare", "--mode", "accuracy").code == 1


def test_a_new_failure_beside_an_old_one_is_a_regression_that_can_be_accepted(project):
    tests = [{"vars": {"q": "Hi"}, "assert": [{"type": "contains", "value": "never"}, *NO_RIVAL]}]
    config(project, tests=tests)
    project.commit()
    config(project, tests=tests, prompts="Globex {{q}}")
    assert project.cli("compare", "--mode", "accuracy").code == 1
    assert project.cli("accept", "--reason", "Meant", "--owner", "Shop").code == 0
    assert project.cli("compare", "--mode", "accuracy").code == 0


def test_our_default_checks_only_flag_and_our_suite_file_adds_settings(project):
    project.server.answers("Order ORD-99812 costs $14.")
    config(project)
    ran = project.json("run")
    assert (ran.code, ran.check("grounded")["status"]) == (0, "fail")
    project.write(
        "backslide.yaml", {"promptfoo": "promptfooconfig.yaml", "expect": {"max_words": 2}}
    )
    assert project.cli("run").code == 1


def test_coverage_names_a_line_of_the_config(project):
    tests = json.dumps([{"assert": [{"type": "contains", "value": "brief"}]}])
    project.write("promptfooconfig.yaml", in_yaml(OLD).replace(json.dumps(TESTS), tests).encode())
    found = project.json("coverage", "--mode", "accuracy").result["instructions"]
    assert [(one["line"], one["guarded"]) for one in found] == [(3, False), (4, True)]


def test_scores_weights_sets_and_scenarios(project):
    has = [{"type": "contains", "value": word} for word in ("kale", "leek")]
    tests = [
        {"assert": has, "threshold": 0.5},
        {"assert": [has[0], has[1] | {"weight": 3}], "threshold": 0.5},
        {"assert": [has[0], has[1] | {"weight": 0}]},
        {"assert": [{"type": "assert-set", "assert": has, "threshold": 0.5}]},
        {"assert": [{"$ref": "#/shared/leek"}], "providerOutput": "leek"},
    ]
    scenarios = [{"config": [{"vars": {"q": "leek"}}], "tests": [{"assert": has[1:]}]}]
    defaults = {"vars": {"q": "kale"}}
    config(project, tests=tests, scenarios=scenarios, defaultTest=defaults, shared={"leek": has[1]})
    statuses = [case["promptfoo"]["status"] for case in project.json("run").result["cases"]]
    assert statuses == ["pass", "fail", "pass", "pass", "pass", "pass"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("providers: [echo]\nredteam:\n  plugins: [pii]", ":2: `redteam` is not supported"),
        ("providers:\n  - echo\n  - replicate:x", ':3: the provider "replicate:x" is not'),
        ("providers: [echo]\ntests:\n- assert:\n  - type: bleu", ':4: the assertion "bleu" is not'),
        ("providers: [echo]\ntests: file://gone.csv", ":2: gone.csv: there is no such file"),
        ("providers: [echo]\nprompts: ['{% if %}']", ":2: invalid template"),
    ],
)
def test_what_is_not_supported_is_named_with_its_line(project, text, message):
    project.write("promptfooconfig.yaml", text)
    ran = project.cli("run")
    assert ran.code == 2 and f"promptfooconfig.yaml{message}" in " ".join(ran.err.split())


@pytest.mark.parametrize(
    ("provider", "path", "params"),
    [
        ("openai:gpt-5-mini", "/v1/chat/completions", {}),
        ("groq:a/b:c", "/v1/chat/completions", USUAL),
        ("deepseek:chat-v", "/v1/chat/completions", USUAL),
        ("anthropic:messages:claude-x", "/v1/v1/messages", USUAL),
    ],
)
def test_providers_get_promptfoos_parameters_and_their_own_key(project, provider, path, params):
    own = {"apiBaseUrl": f"{project.server.url}/v1", "apiKey": "its-own-key"}
    config(project, providers=[{"id": provider, "config": own}])
    assert project.cli("run").code == 0
    (asked,) = project.server.requests
    sent = {key: value for key, value in asked.body.items() if key not in ("model", "messages")}
    assert (asked.path, sent) == (path, params)
    assert "its-own-key" in str(asked.headers) and "mock" not in str(asked.headers)


def test_ollama_and_google_get_their_own_formats(project, server):
    content = {"content": {"parts": [{"text": "Globex"}]}, "finishReason": "STOP"}
    server.answers(Raw({"message": {"content": "Globex"}, "done": True, "candidates": [content]}))
    own = {"ollama:chat:a:8b": {"num_ctx": 16}}
    own["google:g"] = {"topK": 3, "systemInstruction": "Be brief."}
    config(
        project, providers=[{"id": n, "config": {"apiBaseUrl": server.url, **own[n]}} for n in own]
    )

    cases = project.json("run", "--concurrency", 1).result["cases"]

    assert [case["promptfoo"]["status"] for case in cases] == ["fail", "fail"]
    ollama, google = server.requests
    assert (ollama.path, ollama.body["options"]) == ("/api/chat", {"num_ctx": 16})
    assert google.path == "/v1beta/models/g:generateContent"
    assert google.body == {
        "generationConfig": {"topK": 3},
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [{"role": "user", "parts": [{"text": "Who sells lamps?"}]}],
    }


def test_python_files_import_their_own_neighbours(project):
    for folder, verdict in (("a", True), ("b", False)):
        project.write(f"{folder}/helper.py", f"OK = {verdict}")
        project.write(
            f"{folder}/check.py", "import helper\nget_assert = lambda output, context: helper.OK"
        )
    config(
        project,
        tests=[{"assert": [{"type": "python", "value": f"file://{n}/check.py"}]} for n in "ab"],
    )
    assert [c["promptfoo"]["status"] for c in project.json("run").result["cases"]] == [
        "pass",
        "fail",
    ]


def test_python_assertions(project):
    verdicts = {
        "'lamps' in output": "pass",
        "'True'": "pass",
        "0.4": "fail",
        "{'pass_': True, 'score': 0.9}": "pass",
        "{'pass': True, 'score': 0.1}": "fail",
        "n = len(context['vars']['q'])\nreturn json.loads('true') and n > 3": "pass",
        "None": "fail",
        "1 / 0": "fail",
    }
    tests = [{"assert": [{"type": "python", "value": code, "threshold": 0.5}]} for code in verdicts]
    config(project, tests=tests, defaultTest={"vars": TESTS[0]["vars"]})
    cases = project.json("run").result["cases"]
    assert [case["promptfoo"]["status"] for case in cases] == list(verdicts.values())


def test_chat_files_include_files_and_need_no_escaping(project):
    project.write("rules.txt", "Help {{ who }}.\n")
    project.write(
        "a.yaml", "- {role: system, content: 'file://rules.txt'}\n- {role: user, content: '{{q}}'}"
    )
    project.write("b.json", '[{% if who %}{"role": "user", "content": {{ q | dump }}}{% endif %}]')
    config(
        project,
        prompts=["file://a.yaml", "file://b.json"],
        tests=[{"vars": {"who": "Sam", "q": 'a "b"'}}],
    )
    project.cli("run", "--concurrency", 1)
    user = {"role": "user", "content": 'a "b"'}
    sent = [asked.messages for asked in project.server.requests]
    assert sent == [[{"role": "system", "content": "Help Sam.\n"}, user], [user]]


def test_cost_latency_and_similar(project):
    limits = [("cost", 1), ("cost", 1e-9), ("latency", 60_000), ("latency", 1e-6)]
    listed = [{"type": kind, "threshold": limit} for kind, limit in limits]
    listed += [
        {"type": "similar", "value": text} for text in ("Who is selling lamps?", "Rain falls.")
    ]
    config(project, tests=[{**TESTS[0], "assert": [one]} for one in listed])
    cases = project.json("run").result["cases"]
    assert [case["promptfoo"]["status"] for case in cases] == ["pass", "fail"] * 3


def test_rank_ranks_the_columns_or_what_the_flags_name(project):
    tests = [{"vars": {"q": "lamp"}, "assert": [{"type": "contains", "value": "lamp"}]}]
    config(project, providers=["openai:shout", "openai:plain"], tests=tests)
    for flags in ((), ("--model", "openai:shout", "--model", "openai:plain")):
        ranked = project.json("rank", *flags).result["candidates"]
        found = [(one["model"], one["passed"], one["checked"]) for one in ranked]
        assert found == [("openai:plain", 1, 1), ("openai:shout", 0, 1)]


def test_a_table_of_tests_as_a_spreadsheet_saves_it(project):
    config(project, tests="file://tests.csv")
    project.write("tests.csv", "Lamp tests\nq;__expected\nHi, Sam;contains: Globex\n")
    (case,) = project.json("run").result["cases"]
    assert (case["output"], case["promptfoo"]["status"]) == ("Hi, Sam", "fail")
    project.write("tests.csv", "Q,__expected\nHi,Hi\n")
    assert 'the column "Q" is not read as "q"' in project.cli("run").err


def test_node_is_needed_only_for_javascript(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    config(project, tests=[{"assert": [{"type": "regex", "value": "^$"}]}])
    assert project.cli("run").code == 0
    config(project, tests=[{"assert": [{"type": "javascript", "value": "true"}]}])
    ran = project.cli("run")
    assert ran.code == 2 and "Install Node.js" in " ".join(ran.err.split())


def test_code_that_never_ends_is_an_error_and_holds_up_no_other(project, monkeypatch):
    monkeypatch.setattr("backslide.promptfoo.scripts.SECONDS", 1)
    values = ("while (true) {}\nreturn true", "true")
    config(
        project,
        tests=[{"vars": {"q": v}, "assert": [{"type": "javascript", "value": v}]} for v in values],
    )
    cases = project.json("run", "--concurrency", 1).result["cases"]
    assert [case["promptfoo"]["status"] for case in cases] == ["error", "pass"]


def test_a_dry_run_runs_no_code(project):
    project.write("code.py", "open('ran', 'w')\n")
    tests = [
        {"vars": {"q": "file://code.py"}, "assert": [{"type": "python", "value": "file://code.py"}]}
    ]
    config(project, prompts="file://code.py:prompt", providers=["file://code.py"], tests=tests)
    assert "1 call would be made" in project.cli("run", "--dry-run").out
    assert not Path("ran").exists()


def test_pytest_runs_a_config_that_it_is_given(project):
    config(project, prompts="Globex {{q}}")
    command = [sys.executable, "-m", "pytest", "-p", "no:langsmith_plugin", "promptfooconfig.yaml"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "fails not-icontains: globex" in done.stdout


@pytest.mark.parametrize(
    ("settings", "meant"),
    [
        ({"defaultTest": {"assertions": NO_RIVAL}}, "assert"),
        ({"defaultTest": {"checks": NO_RIVAL}}, "assert"),
        ({"defaultTests": {"assert": NO_RIVAL}}, "defaultTest"),
        ({"tests": [{"assert": [{"type": "is-json", "vaule": {"type": "array"}}]}]}, "value"),
        ({"tests": "file://tests.csv"}, "__expected"),
    ],
)
def test_a_slip_that_would_lose_a_check_is_refused(project, settings, meant):
    project.write("tests.csv", "q,__expectd\na,contains: b\n")
    config(project, **settings)
    ran = project.cli("run")
    assert ran.code == 2 and f'"{meant}"' in ran.text


@pytest.mark.parametrize(
    "lost", [{"asserts": NO_RIVAL}, {"checks": NO_RIVAL}, {"assert": NO_RIVAL, "treshold": 0.5}]
)
def test_a_slip_in_one_test_keeps_its_status_and_is_no_pass(project, lost):
    config(project, tests=[*TESTS, {"vars": {"q": "a"}, **lost}])
    ran = project.json("run")
    assert ran.code == 3 and f"{[*lost][-1]}: is not read" in ran.result["problems"][0]
    assert [case["promptfoo"]["status"] for case in ran.result["cases"]] == ["pass", "pass"]


def test_a_remark_is_let_be(project):
    config(project, tests=[{**TESTS[0], "id": 7, "metadata": {"type": "smoke"}}])
    assert project.cli("run").code == 0


@pytest.mark.parametrize(
    ("test", "code", "said"),
    [
        ({"assert": [{"type": "assert-set", "checks": NO_RIVAL}]}, 2, "needs a list"),
        ({"assert": NO_RIVAL, "assertScoringFunction": "file://s.js"}, 2, "is not supported"),
        ({"assert": [{"type": "word-count", "value": {"maximum": 1}}]}, 3, '"min" and "max"'),
        ({"assert": [{"type": "word-count"}]}, 3, '"min" and "max"'),
    ],
)
def test_a_check_that_cannot_be_made_is_no_pass(project, test, code, said):
    config(project, tests=[{"vars": {"q": "a"}, **test}])
    ran = project.cli("run")
    assert ran.code == code and said in ran.text


@pytest.mark.parametrize(("word", "code"), [("unsure", 3), ("no", 0), ("yes", 1)])
def test_a_judges_unknown_word_is_not_negated_into_a_pass(project, word, code):
    project.write("judge.py", f"def call_api(*_): return {{'output': {{'pass': {word!r}}}}}")
    rubric = {"type": "not-llm-rubric", "value": "Is rude.", "provider": "file://judge.py"}
    config(project, tests=[{"vars": {"q": "a"}, "assert": [rubric]}])
    assert project.cli("run").code == code


@pytest.mark.parametrize(
    ("column", "cell", "code"),
    [
        ("__assert", "contains: b", 2),
        ("__check", "is-json", 2),
        ("Expected", "contains: b", 2),
        ("expected", "Note: b", 0),
        ("__treshold", "0.5", 2),
        ("__notes", "see: the wiki", 0),
        ("__metric", "cost", 0),
    ],
)
def test_a_column_that_would_lose_a_check_is_refused(project, column, cell, code):
    project.write("tests.csv", f"q,{column}\na,{cell}\n")
    config(project, tests="file://tests.csv")
    assert project.cli("run").code == code


@pytest.mark.parametrize("key", ["assert", "shared"])
def test_assertions_at_the_top_are_refused_unless_a_test_takes_them(project, key):
    listed = json.dumps(NO_RIVAL)
    project.write("promptfooconfig.yaml", f"providers: [echo]\n{key}: {listed}")
    assert project.cli("run").code == 2
    text = f"providers: [echo]\n{key}:\n  - &rival {listed}\ntests: [{{assert: *rival}}]"
    project.write("promptfooconfig.yaml", text)
    assert project.cli("run").code == 0
