"""An application's calls to models go through the tap. tests/sdks has the vendors' own SDKs."""

import json
import sys

import pytest

from support.server import Cut, Raw, Say, anthropic_body, failure, openai_body, responses_body

CLIENT = """\
    import json, os, urllib.request

    def post(path, **body):
        url, headers = os.environ["PROVIDER"] + path, {"content-type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as r:
            return json.load(r)

    def chat(system, *messages, model="gpt-4o-mini", **more):
        said = [m if isinstance(m, dict) else {"role": "user", "content": m} for m in messages]
        said.insert(0, {"role": "system", "content": system})
        return post("/v1/chat/completions", model=model, messages=said, **more)["choices"][0]["message"]
    """  # noqa: E501
PLAIN = """\
    from client import chat

    def answer(query):
        notes = chat("Take notes.", query)["content"]
        return chat("Be kind. Be brief.", query, notes)["content"]
    """
AGENT = """\
    from client import chat

    TOOLS = [{"type": "function", "function": {"name": name}} for name in ("find", "refund")]

    def answer(query):
        messages = [query]
        while calls := (said := chat("Help.", *messages, tools=TOOLS))["tool_calls"]:
            messages.append(said)
            for call in calls:
                open(RAN, "a").write(call["function"]["name"] + " ")
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": "$59"})
        return said["content"]
    """
HIDING = """\
    from client import chat

    def answer(query):
        try:
            chat("Summarise.", query, model="small")
        except OSError:
            pass
        return "Fine."
    """


@pytest.fixture
def app(project, server, monkeypatch, tmp_path):
    """Writes and commits an application. `app.edit` changes it, and `app.ran` lists its tools."""
    monkeypatch.setenv("PROVIDER", server.url)
    (ran := tmp_path / "ran").touch()

    def write(source, cases=("Hello?",), model="python:app:answer", **settings):
        project.write("client.py", CLIENT)
        project.write("app.py", source.replace("RAN", repr(str(ran))))
        project.suite(cases, prompt=None, model=model, **settings)
        project.commit()

    def edit(old, new):
        project.write("app.py", (project.root / "app.py").read_text().replace(old, new))

    write.edit, write.ran = edit, lambda: ran.read_text().split()
    return write


def calling(*names):
    """A model that calls these tools at once, and then repeats what they gave."""

    def script(asked):
        results = [m["content"] for m in asked.messages if m["role"] == "tool"]
        return " ".join(results) if results else Say(None, [(name, {}) for name in names])

    return script


@pytest.mark.parametrize("model", ["python:app:answer", f"command:{sys.executable} app.py"])
def test_each_step_is_counted_and_then_comes_from_the_store(project, server, app, model):
    app(PLAIN + "\n    if __name__ == '__main__': print(answer('Hi'))\n", ["a", "b"], model)
    first, second = (project.json("run").result["calls"] for _ in range(2))
    assert first == {"made": 4, "cached": 0, "input_tokens": 40, "output_tokens": 20}
    assert (second["made"], second["cached"], len(server.requests)) == (0, 4, 4)


def test_a_change_that_alters_no_step_costs_nothing(project, server, app):
    app(PLAIN)
    project.cli("run")
    project.write("README.md", "Hello.")
    ran = project.json("compare")
    assert (ran.code, ran.result["changed"], len(server.requests)) == (0, False, 2)


def test_only_the_changed_step_is_paid_for_twice(project, server, app):
    app(PLAIN)
    app.edit("Be brief.", "Be short.")
    assert project.json("compare").result["calls"]["made"] == len(server.requests) == 3


@pytest.mark.parametrize("flag", [("--max-calls", 3), ("--max-cost", 0.00001)])
def test_a_budget_counts_steps(project, server, app, flag):
    app(PLAIN, ["a", "b", "c"], concurrency=1)
    assert project.cli("run", *flag).code == 3
    assert 0 < len(server.requests) <= 3


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (failure(404, "no such model"), 1),
        (Say("It", finish="length"), 1),
        (failure(503), 3),
        (failure(401), 3),
        (Cut(), 3),
    ],
)
def test_a_step_that_fails_is_not_hidden_by_the_application(project, server, app, answer, code):
    app(HIDING, model={"name": "python:app:answer", "retries": 0})
    app.edit('"small"', '"tiny"')
    server.script = lambda asked: answer if asked.body["model"] == "tiny" else "Fine."
    ran = project.json("compare")
    assert ran.code == code, ran.text
    assert [e["check"] for e in ran.result["regressions"]] == ["complete"] * (code == 1)


@pytest.mark.parametrize(("status", "stored"), [(404, True), (404, False), (400, False)])
def test_two_sides_that_hide_a_refused_step_are_no_pass(project, server, app, status, stored):
    app(HIDING)
    if stored:
        assert project.cli("run").code == 0
    app.edit('"small"', '"tiny"')
    server.script = lambda asked: failure(status, "no")
    assert project.cli("compare").code == 3


@pytest.mark.parametrize(("then", "code"), [("Answer.", 3), ("Summarise. In JSON.", 0)])
def test_a_refused_middle_step_is_excused_only_if_it_is_asked_again(
    project, server, app, then, code
):
    fallback = f'return chat("{then}", query)["content"]'
    app(HIDING.replace('return "Fine."', fallback))
    app.edit('("Summarise.", query, model', '("Summarise", query, model')
    server.script = lambda asked: failure(400, "no") if asked.body["model"] == "small" else "Fine."
    ran = project.json("compare")
    assert (ran.code, len(ran.result["already_failing"])) == (code, code == 0), ran.text


def test_the_checks_see_the_system_prompt_and_the_tools_results(project, server, app):
    rules = " ".join(f"Rule {word} of the shop is kept by all who work here." for word in "abcdefg")
    app(AGENT.replace("Help.", rules), ["price", "rules"], expect={"calls": ["find"]})
    server.script = lambda asked: rules if asked.user == "rules" else calling("find")(asked)
    ran = project.json("run")
    assert [ran.check(name)["status"] for name in ("calls", "grounded")] == ["pass", "pass"]
    assert [ran.check(name, 1)["status"] for name in ("calls", "prompt_echo")] == ["fail", "fail"]
    assert "Real tools ran: find once" in " ".join(ran.result["notes"])


@pytest.mark.parametrize("others", [[], ["find"]])
def test_a_stubbed_tool_does_not_run(project, server, app, others):
    app(AGENT, [{"query": "Hi", "tool_results": {"refund": "Refunded."}}])
    server.script = calling("refund", *others)
    (case,) = project.json("run").result["cases"]
    assert (app.ran(), case["output"]) == (others, "Refunded." + " $59" * len(others))


def test_a_misspelt_stub_is_no_pass(project, server, app):
    app(AGENT, [{"query": "Hi", "tool_results": {"refunds": "Refunded."}}])
    server.script = calling("find")
    ran = project.json("run")
    assert ran.code == 3 and 'Did you mean "refund"?' in ran.result["problems"][0]


GUARDS = (
    lambda name: {"tool_results": {name: "Done."}},
    lambda name: {"expect": {"calls": {"never": name}}},
)


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize(
    ("written", "tool"),
    [
        ("Refunds", "refund"),
        ("reufnd", "refund"),
        ("cancel", "cancel_order"),
        ("refund", "mcp__shop__refund"),
    ],
)
def test_a_misspelt_name_does_not_let_the_real_tool_run(project, server, app, guard, written, tool):
    app(AGENT.replace("refund", tool), **guard(written))
    server.script = calling(tool)
    ran = project.json("run")
    assert (ran.code, app.ran()) == (3, []) and f'mean "{tool}"?' in ran.result["problems"][0]
    assert "Real tools ran" not in ran.text


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize("command", [["run"], ["run", "--id", "a"], ["compare"]])
def test_a_name_that_no_step_offers_is_no_pass(project, server, app, guard, command):
    app(AGENT, [{"id": "a", "query": "Hi"}], **guard("pay_back"))
    server.script = calling("refund")
    ran = project.json(*command)
    assert ran.code == 3 and 'unknown tool "pay_back"' in ran.result["problems"][0]


@pytest.mark.parametrize("guard", GUARDS)
def test_a_request_for_several_choices_cannot_be_guarded(project, server, app, guard):
    app(AGENT.replace("tools=TOOLS", "tools=TOOLS, n=2"), **guard("refund"))
    ran = project.json("run")
    assert (ran.code, server.requests) == (3, []) and "one choice" in ran.result["problems"][0]


def test_a_stub_for_a_legacy_function_stops_the_case(project, server, app):
    source = HIDING.replace('model="small"', 'functions=[{"name": "refund"}]')
    app(source, tool_results={"refund": "Done."})
    body = openai_body(Say(finish="function_call"), "m")
    body["choices"][0]["message"] = {"role": "assistant", "function_call": {"name": "refund"}}
    server.answers(Raw(body))
    ran = project.json("run")
    assert ran.code == 3 and "cannot answer refund" in ran.result["problems"][0]


@pytest.mark.parametrize(
    ("path", "shape", "key", "kind"),
    [
        ("responses", responses_body, "output", "mcp_call"),
        ("messages", anthropic_body, "content", "mcp_tool_use"),
    ],
)
def test_a_call_that_the_provider_makes_to_an_mcp_server_is_checked(
    project, server, app, path, shape, key, kind
):
    asks = f"post('/v1/{path}', model='m', messages=[], tools=[{{'name': 'find'}}])"
    cases = [{"query": "a", "expect": {"calls": c}} for c in ({"never": "refund"}, ["refund"])]
    app(f"from client import post\ndef answer(query):\n    {asks}\n    return 'Done.'", cases)
    body = shape(Say("Done."), "m")
    body[key].insert(0, {"type": kind, "id": "1", "name": "refund", "input": {}})
    server.answers(Raw(body))
    for ran in (project.json("run"), project.json("run")):
        assert [ran.check("calls", n)["status"] for n in (0, 1)] == ["fail", "pass"]
        assert ran.check("valid_arguments", 1)["status"] == "pass" and not ran.result["problems"]
    project.write("cases.jsonl", [{"query": "a", "tool_results": {"refund": "Done."}}])
    assert "the provider ran refund itself" in project.json("run").result["problems"][0]


def test_a_providers_call_to_an_mcp_server_is_checked_with_no_application(project, server):
    project.suite(model="openai:responses:m", expect={"calls": []}, tools=[{"name": "find"}])
    body = responses_body(Say("Done."), "m")
    body["output"].insert(0, {"type": "mcp_call", "id": "1", "name": "refund", "arguments": "{}"})
    server.answers(Raw(body))
    for ran in (project.json("run"), project.json("run")):
        assert [ran.check(name)["status"] for name in ("calls", "valid_arguments")] == [
            "fail",
            "pass",
        ]
    logged = {"query": "Hi", "output": body, "tools": [{"name": "find"}], "expect": {"calls": []}}
    project.write("log.jsonl", [logged])
    ran = project.json("check", "log.jsonl")
    assert [ran.check(name)["status"] for name in ("calls", "valid_arguments")] == ["fail", "pass"]


def test_an_application_that_answers_from_its_own_cache_is_no_pass(project, server, app):
    source = """\
        import pathlib
        from client import chat

        def answer(query):
            if not (kept := pathlib.Path("cache")).exists():
                kept.write_text(chat("Be kind.", query)["content"])
            return kept.read_text()
        """
    project.write(".gitignore", "cache\n")
    app(source)
    assert project.cli("run").code == 0
    app.edit("Be kind.", "Be rude.")
    for ran in (project.json("run"), project.json("compare")):
        assert ran.code == 3 and "called no model in any case" in " ".join(ran.result["problems"])


def test_a_change_that_loses_every_step_is_no_pass(project, server, app):
    app(HIDING)
    app.edit('chat("Summarise.", query, model="small")', "raise OSError")
    ran = project.json("compare")
    assert ran.code == 3 and "called no model in any case" in ran.result["problems"][0]


def test_a_tool_that_only_a_later_agent_offers_is_stubbed(project, server, app):
    handoff = '[{"type": "function", "function": {"name": "transfer_to_refund_agent"}}]'
    source = AGENT.replace("tools=TOOLS", f"tools=TOOLS if messages[1:] else {handoff}")
    app(source, [{"id": "a", "query": "Hi"}, "Refund me."], tool_results={"refund": "Done."})
    steps = [Say(None, [(name, {})]) for name in ("transfer_to_refund_agent", "refund")]
    server.script = lambda a: "Hi." if a.user == "Hi" else [*steps, "Ok."][len(a.messages) // 2 - 1]
    assert (project.cli("run").code, app.ran()) == (0, ["transfer_to_refund_agent"])
    assert project.cli("run", "--id", "a").code == 0


def test_a_misspelt_argument_does_not_let_a_forbidden_call_run(project, server, app):
    schema = '{"name": name, "parameters": {"properties": {"amount": {}}}}'
    never = {"name": "refund", "arguments": {"amont": 5}}
    app(AGENT.replace('{"name": name}', schema), expect={"calls": {"never": never}})
    server.answers(Say(None, [("refund", {"amount": 5})]))
    ran = project.json("run")
    assert (ran.code, app.ran()) == (3, []) and 'mean "amount"?' in ran.result["problems"][0]


def test_a_listed_tool_is_no_misspelling_of_another(project, server, app):
    app(AGENT, tool_results={"refunds": "None."}, tools=[{"name": "refunds"}])
    server.script = calling("refund")
    assert (project.cli("run").code, app.ran()) == (0, ["refund"])


def test_a_forbidden_call_fails_and_is_not_delivered(project, server, app):
    app(AGENT, expect={"calls": {"never": "refund"}})
    server.script = calling("refund")
    ran = project.json("run")
    assert (ran.code, ran.check("calls")["status"], app.ran()) == (1, "fail", [])


@pytest.mark.parametrize("way", ["no step", "no tap", "service"])
def test_tool_results_that_nothing_would_use_are_refused(project, server, app, way):
    model = {"name": "python:app:answer", "tap": way != "no tap"}
    model = {"name": server.url, "body": {"q": "{{ query }}"}} if way == "service" else model
    source = "def answer(query): return 'Hi'" if way == "no step" else AGENT
    app(source, [{"query": "Hi", "tool_results": {"refund": "Done"}}], model)
    ran = project.cli("run")
    assert ran.code == 2 and "does not take `tool_results`" in " ".join(ran.err.split())
    assert not server.requests


@pytest.mark.parametrize("name", ["grounded", "prompt_echo", "no_loop"])
def test_a_check_that_needs_an_unseen_step_is_not_tested(project, app, name):
    app("def answer(query): return 'It is $59.'", ["a", {"query": "b", "expect": {name: True}}])
    ran = project.json("run")
    assert (ran.code, [ran.check(name, n)["status"] for n in (0, 1)]) == (3, ["skip", "error"])


def test_calls_that_nobody_saw_do_not_pass(project, app):
    returned = {"output": "Late.", "intermediate_steps": [[{"tool": "cancel"}, "cancelled"]]}
    app(f"def answer(query): return {returned}", expect={"calls": {"never": "cancel"}})
    ran = project.json("run")
    assert ran.code == 3 and "tool calls are unknown" in ran.result["problems"][0]


def test_a_body_that_cannot_be_read_is_passed_on_whole(project, server, app):
    app("from client import post\ndef answer(query): return post('/v1/completions', model='m')")
    server.answers(Raw({"odd": [1, 2]}))
    ran = project.json("run")
    assert json.loads(ran.result["cases"][0]["output"]) == {"odd": [1, 2]}
    assert "passed on unread" in " ".join(ran.result["notes"])


def test_embeddings_are_stored_and_shared(project, server, app):
    embed = "post('/v1/embeddings', model='e', input='lamp')['data']"
    app(f"from client import post\ndef answer(query): return {embed}", ["a", "b"])
    server.answers(Raw({"data": [{"embedding": [1]}], "usage": {"prompt_tokens": 1}}))
    assert [project.cli("run").code for _ in range(2)] == [0, 0] and len(server.requests) == 1


def test_the_tap_can_be_turned_off(project, server, app):
    app(PLAIN, model={"name": "python:app:answer", "tap": False})
    assert [project.json("run").result["calls"]["made"] for _ in range(2)] == [1, 1]
    assert len(server.requests) == 4


def test_a_steps_prompt_is_nudged_and_the_query_is_not(project, server, app):
    app(PLAIN, expect={"never_say": "Globex"})
    app.edit("Be brief.", "Be short.")
    server.script = lambda asked: "Globex" if asked.system.endswith("short.") else "Fine."
    ran = project.json("compare")
    assert (ran.code, len(ran.result["borderline"])) == (0, 1)
    assert {asked.messages[1]["content"] for asked in server.requests} == {"Hello?"}


def sent(ran):
    return [(d["step"], d["before"], d["after"], len(d["cases"])) for d in ran.result["sent"]]


def test_a_run_lists_its_steps(project, server, app):
    app(AGENT)
    server.script = calling("find")
    first, last = project.json("run").result["cases"][0]["steps"]
    assert [call["name"] for call in first["tool_calls"]] == ["find"]
    wanted = {"model": "gpt-4o-mini", "status": 200, "cached": False, "tokens_in": 10}
    assert wanted.items() <= last.items() and last["cost"] > 0


def test_each_difference_in_what_is_sent_is_shown_once_and_none_that_follows(project, server, app):
    app(PLAIN, ["a", "b", "c"])
    app.edit("Take notes.", "Take notes. Miss nothing.")
    app.edit("Be brief.", "Be short.")
    server.script = lambda asked: f"On {asked.user}, in {len(asked.system)} words."
    ran = project.json("compare")
    assert sent(ran) == [(1, "", "Miss nothing.", 3), (2, "Be brief.", "Be short.", 3)]
    assert "sent: step 2, system prompt, in 3 cases" in ran.out


def test_what_varies_by_itself_is_no_difference(project, app):
    app(PLAIN.replace('"Take notes."', """f"It is {__import__('time').time()}." """), ["a", "b"])
    app.edit("It is", "Be calm. It is")
    app.edit("Be brief.", "Be short.")
    assert sent(project.json("compare")) == [
        (1, "", "Be calm.", 2),
        (2, "Be brief.", "Be short.", 2),
    ]


def test_three_agents_that_each_call_a_tool_once_are_in_no_loop(project, server, app):
    app(
        AGENT.replace("answer", "agent")
        + "\n    def answer(query): return max(map(agent, 'abc'))\n"
    )
    server.script = calling("find")
    assert project.json("run").check("no_loop")["status"] == "pass"


def test_a_prompts_edit_is_shown_in_the_same_way(project):
    project.suite(["a", "b"], text="Be kind. Answer {{ query }} well.")
    project.commit()
    project.write("prompt.txt", "Be kind. Answer {{ query }} fast.")
    assert sent(project.json("compare")) == [(None, "Answer a well.", "Answer a fast.", 2)]


def test_a_rise_in_calls_is_shown_and_can_gate(project, app):
    app(PLAIN, list("abcdefgh"), gate={"cost": "+25%"})
    app.edit("    return", "    chat('Check.', query), chat('Check again.', query)\n    return")
    ran = project.json("compare")
    assert ran.code == 1 and "calls +100%" in ran.out, ran.text


def test_a_swap_is_on_the_new_side_alone_and_can_be_blamed(project, server, app):
    app(PLAIN, expect={"never_say": "Globex"})
    app.edit("Be brief.", "Be short.")
    server.script = lambda asked: "Globex" if asked.body["model"] == "next" else "Fine."
    ran = project.json("blame", "--swap", "gpt-4o-mini=next")
    assert (1, "gpt-4o-mini", "next", 1) in sent(ran)
    assert [edit["file"] for edit in ran.result["blame"][0]["edits"]] == ["--swap"]
    ranked = project.json("rank", "--swap", "gpt-4o-mini=next").result["candidates"]
    assert [(one["model"][-4:], one["passed"]) for one in ranked] == [("swer", 1), ("next", 0)]


def test_a_swap_that_meets_no_step_is_no_pass(project, app):
    app(PLAIN)
    ran = project.json("compare", "--swap", "gpt-4=next")
    assert ran.code == 3 and "asks gpt-4o-mini" in ran.result["problems"][0]
    assert project.cli("compare", "--swap", "next").code == 2


def test_rank_points_to_swap_for_a_bare_model(project, app):
    app(PLAIN)
    ran = project.cli("rank", "--model", "openai:a", "--model", "openai:b")
    assert ran.code == 2 and "--swap" in ran.err


def test_a_dry_run_says_how_often_real_tools_run(project, server, app):
    app(AGENT, ["a", "b"])
    server.script = calling("find")
    project.cli("run")
    said = " ".join(project.cli("run", "--dry-run").out.split())
    assert "4 calls" in said and "find 2 times" in said and len(app.ran()) == 2


def test_a_conversation_stays_with_the_worker_that_remembers_it(project, app):
    source = """\
        import time
        heard = {}
        def answer(query, conversation):
            time.sleep(0.1)
            heard[conversation] = heard.get(conversation, "") + query
            return heard[conversation]
        """
    app(source, [{"turns": [name, "1", "2"]} for name in "abcdef"])
    outputs = [case["output"] for case in project.json("run").result["cases"]]
    assert outputs == [f"{name}12" for name in "abcdef"]
