import json
import os
import re
import shutil

import jsonschema_rs
import pytest

from backslide.core.providers import DEFAULT_MODEL, OFFERED, PROVIDERS
from backslide.core.yamltext import parse_yaml
from backslide.suite.load import load_suite


def contents(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def test_the_sample_suite_runs_as_it_is(project):
    assert project.cli("init").code == 0

    ran = project.json("run")

    assert (ran.code, len(ran.result["cases"])) == (0, 3), ran.text


@pytest.mark.parametrize(
    "name", ["prompt.txt", "my prompts/a #1: [x].md", "cases/p.txt", "../p.txt", "true"]
)
def test_a_newcomer_reaches_a_verdict_on_their_own_prompt(project, name):
    text = 'Answer as JSON.\n---\n{"a":{"b":1}} Grüße'
    project.write(name, b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())

    said = project.cli("init", "--prompt", name)
    ran = project.cli("run")

    assert said.code == 0
    assert "backslide run" in said.out
    assert ran.code == 0 and "PASS" in ran.out
    assert {request.system for request in project.server.requests} == {text}


@pytest.mark.parametrize(
    ("template", "sent"),
    [
        ("Help {{ Customer_Name }} in {{language}}.", "example customer name in example language"),
        ("Use {{ tools }} as {{ system }}.", "Use example tools as example system."),
        ("Help {customer} now.", "Help example customer"),
        ("Help ${customer}.", "Help example customer."),
        ("Answer {question}", "Answer Hello! What can you"),
        ("{{ query }} from {{ context }}", "from Put here the text"),
        ("{{ user.plan.tier }} {{ user['name'].upper() }}", "example tier EXAMPLE NAME"),
        ("{% for o in orders %}{{ o.id }}{{ loop.index }}{% endfor %}", "example id1"),
        ("{% for k, v in facts.items() %}{{ k }}={{ v }}{% endfor %}", "key=example key"),
        ("{{ tags | join('+') }} {{ steps[0] }} {# kept", "example tags example steps {# kept"),
        ("{% if age >= 1 %}{{ count + 1 }} {{ price * 3 }}{% endif %}", "2 3"),
        ("{% set who = 'x' %}{{ who }} {{ contexts }} {{ max_words }}", "x example contexts"),
    ],
)
def test_a_prompts_variables_get_values_that_fill_it(project, template, sent):
    project.write("prompt.txt", template)

    assert project.cli("init", "prompt.txt").code == 0
    ran = project.cli("run")

    assert ran.code == 0, ran.text
    assert any(sent in asked.system for asked in project.server.requests)


@pytest.mark.parametrize(
    ("text", "arguments", "said"),
    [
        (None, [], "prompt.txt: cannot be read"),
        (" \n", [], "the prompt is empty"),
        (b"\xff\xfeH\0i\0", [], "not UTF-8"),
        ("Hi\n{{ broken", [], "prompt.txt:2: invalid template"),
        ("Use {{ expect }}.", [], '"expect" is a field of a case'),
        ("Hi", ["--model", "gpt-4"], "needs a provider"),
        ("Hi", ["--base-url", "localhost:8080"], "--base-url must be"),
        (None, ["--docs"], "prompt.txt: cannot be read"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(project, text, arguments, said):
    if text is not None:
        project.write("prompt.txt", text)
    before = contents(project)

    ran = project.cli("init", "prompt.txt", *arguments)

    assert (ran.code, contents(project)) == (2, before)
    assert said in ran.err


def test_what_will_not_work_as_meant_is_pointed_out(project):
    project.write("prompt.txt", "Greet {name}. {{ steps[3] }}")

    said = project.cli("init", "prompt.txt").out

    assert "prompt.txt:1: {name} is sent as it stands" in said
    assert "mend this before the first run" in said


def test_nothing_is_overwritten(project):
    project.write("prompts/system.txt", "Mine.")
    project.write("cases/examples.yaml", "not: [a case")
    project.write(".github/workflows/backslide.yml", "mine")
    mine = contents(project)

    assert "kept   .github/workflows/backslide.yml" in project.cli("init", "--github").out
    assert mine.items() <= contents(project).items()
    assert project.cli("run").code == 0
    assert project.server.requests[0].system == "Mine."

    written = contents(project)
    again = project.cli("init")
    assert (again.code, project.cli("init", "--github").code) == (2, 0)
    assert "never overwrites" in again.err
    assert contents(project) == written


def test_with_no_key_and_no_repository_it_says_what_to_do(project, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")

    said = project.cli("init").out

    assert "set the environment variable OPENAI_API_KEY" in said
    assert "backslide run --model local:" in said
    assert "backslide compare --baseline" in said


def test_the_model_follows_the_key_that_is_set(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-test-0123456789")
    project.commit()

    said = project.cli("init").out

    assert load_suite().model.provider == "anthropic"
    assert "needs a key" not in said and "--baseline" not in said
    assert not [data for data in contents(project).values() if b"sk-ant" in data]


def test_a_model_and_an_endpoint_can_be_named(project, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    project.cli("init", "--model", "openai:qwen3:4b", "--base-url", f"{project.server.url}/v1")

    assert project.cli("run").code == 0
    assert project.server.requests[0].body["model"] == "qwen3:4b"


def test_editors_find_the_schema_and_the_commented_settings_are_real(project):
    project.cli("init")
    suite = (project.root / "backslide.yaml").read_text()
    schema = re.match(r"# yaml-language-server: \$schema=(\S+)", suite)[1]
    project.write("reply.schema.json", {"type": "object"})
    project.write("rubric.md", "1: rude\n2: kind")
    for name in ("backslide.yaml", "cases/examples.yaml"):
        text = (project.root / name).read_text()
        project.write(name, re.sub(r"(?m)^( *)# (?=[a-z_]+: )", r"\1", text))

    assert "rubric" in load_suite().cases[0].expect
    uncommented = parse_yaml((project.root / "backslide.yaml").read_text(), "backslide.yaml")
    jsonschema_rs.validate(json.loads((project.root / schema).read_bytes()), uncommented)


def test_the_docs_suite_works_as_it_is(project):
    assert "backslide docs --stub" in project.cli("init", "--docs").out

    ran = project.json("docs", "--stub")

    assert (ran.code, len(ran.result["cases"])) == (0, 3), ran.text


def test_a_docs_suite_takes_the_users_prompt_and_model(project):
    project.write("mine.txt", "Draft well.")
    url = "http://127.0.0.1:8080/v1"

    project.cli("init", "mine.txt", "--docs", "--model", "openai:drafter", "--base-url", url)

    version = load_suite().version
    assert version.prompts == {"mine.txt": "Draft well."}
    assert (version.model.name, version.model.base_url) == ("openai:drafter", url)
    assert not (project.root / "prompt.txt").exists()


CHAT = [
    {"role": "system", "content": "You sell {{ product }}."},
    {"role": "user", "content": "Customer: {{ question }}"},
]
PROMPTY = "---\nmodel:\n  id: own\n  provider: openai\n---\n"
PROMPTY += "system:\nYou sell lamps.\nuser:\nCustomer: {{question}}\n"


@pytest.mark.parametrize(
    ("name", "content", "system", "user"),
    [
        ("app.py::SYSTEM", 'SYSTEM = f"You sell {product}."', "You sell example product.", ""),
        ("app.ts::SYSTEM", "const SYSTEM = `You sell lamps.`;", "You sell lamps.", ""),
        ("a.yaml::agent.says", "agent: {says: You sell lamps.}", "You sell lamps.", ""),
        ("chat.json", CHAT, "You sell example product.", "Customer: "),
        ("shop.prompty", PROMPTY, "You sell lamps.", "Customer: "),
    ],
)
def test_any_form_of_prompt_reaches_a_verdict(project, server, name, content, system, user):
    project.write(name.partition("::")[0], content)

    assert project.cli("init", name).code == 0
    ran = project.cli("run", "--id", "greeting")

    (sent,) = server.requests
    assert ran.code == 0 and "No prompt uses" not in ran.out
    hello = f"{user}Hello! What can you help me with?"
    assert [message["content"].strip() for message in sent.messages] == [system, hello]
    assert (sent.body["model"] == "own") is name.endswith(".prompty")


def test_a_prompt_that_is_no_template_can_be_said_to_be_none(project, server):
    project.write("prompt.txt", text := "Write <p style={{ color: 'red' }}>.")
    assert project.cli("init", "prompt.txt", "--template", "none").code == 0
    assert (project.cli("run").code, server.requests[0].system) == (0, text)


@pytest.fixture
def application(project):
    project.write("app/bot.py", 'raise SystemExit\nSYSTEM = "You are the clerk of a lamp shop."\n')
    project.write("app/sql.py", 'SYSTEM_ID = "a b"\nQ = "select a, b, c, d from e where f is null"')
    project.write("app/broken.py", "def prompt(:")
    project.write("web/agent.ts", 'export const instructions = "Keep each answer short.";')
    project.write("prompts/summary.txt", "Sum up the ticket in one line.")
    for ignored in ("node_modules/a/b.js", "tests/b.js", ".venv/b.js"):
        project.write(ignored, 'const SYSTEM = "You are somebody else entirely.";')


@pytest.mark.parametrize("in_git", [False, True])
def test_the_prompts_of_a_project_are_found_and_the_likeliest_is_tested(
    project, application, in_git
):
    if in_git:
        project.commit()

    said = project.cli("init").out

    offered = re.findall(r"(?m)^  \d\. (\S+)  ", said)
    assert offered == ["app/bot.py::SYSTEM", "web/agent.ts::instructions", "prompts/summary.txt"]
    assert project.cli("run").code == 0
    assert project.server.requests[0].system == "You are the clerk of a lamp shop."


@pytest.mark.skipif(os.name == "nt", reason="it needs a terminal")
def test_in_a_terminal_the_user_chooses(project, application):
    ours, theirs = os.openpty()
    os.write(ours, b"7\n3\n")
    assert project.spawn("init", stdin=theirs, stdout=theirs).wait(60) == 0
    os.close(ours), os.close(theirs)
    assert load_suite().settings.prompt == ("prompts/summary.txt",)


def test_the_table_of_providers_gives_the_help_the_model_and_the_secrets(project, monkeypatch):
    for command in ("init", "run"):
        said = project.cli(command, "--help").out
        assert all(f"{name}:" in said for name in OFFERED)
    monkeypatch.setenv("GEMINI_API_KEY", "not-a-real-key")
    assert "Add GEMINI_API_KEY" in project.cli("init", "--github").out
    assert load_suite().model.name == PROVIDERS["gemini"].starter


def test_the_docs_suite_sends_a_current_model_no_parameter_that_it_refuses(project, server):
    project.cli("init", "--docs")
    project.cli("docs", "--sandbox", "off")
    assert {tuple(asked.body) for asked in server.requests} == {("model", "messages")}
    assert f"openai:{server.requests[0].body['model']}" == DEFAULT_MODEL


def test_sample_cases_alone_are_no_bare_pass(project):
    said = project.cli("init").out
    assert "Found no prompt" in said
    assert all(f"backslide {name} --" in said for name in ("record", "promote", "generate"))
    ran = project.cli("run").out
    assert "samples that test little" in next(line for line in ran.split("\n") if "PASS" in line)
    assert "only the sample cases" in ran
    project.write("cases/mine.yaml", "- Where is my order?")
    assert "sample" not in project.cli("run").out


ASK = """
    from openai import OpenAI
    def ask(system, prompt):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        reply = OpenAI(api_key="k").chat.completions.create(model="m", messages=messages)
        return reply.choices[0].message.content
"""
PYTHON_APPLICATIONS = {
    "answer": "def answer(user_message, shop):\n  return ask(f'You sell lamps.', user_message)",
    "Bot.reply": "class Bot:\n  async def reply(self, text):\n    yield ask('Sell lamps.', text)",
}


@pytest.mark.parametrize("name", PYTHON_APPLICATIONS)
def test_an_application_goes_from_init_to_a_red_build(project, server, name):
    server.script = lambda asked: "Fine." if "lamps" in asked.system else "As an AI language model"
    project.write("src/shop/__init__.py", "")
    project.write("src/shop/llm.py", ASK)
    project.write("src/shop/bot.py", code := f"from .llm import ask\n{PYTHON_APPLICATIONS[name]}")
    project.write("requirements.txt", "openai")
    project.commit()

    said = project.cli("init").out

    assert "A model is called at src/shop/llm.py:5" in said
    assert f"The suite tests src/shop/bot.py::{name}." in said and "2. src/shop/llm.py::ask" in said
    assert "# setup: pip install -r req" in (project.root / "backslide.yaml").read_text()
    project.write("src/shop/bot.py", code.replace("lamps", "rugs"))
    ran = project.json("compare", "--id", "greeting")
    assert (ran.code, ran.ids("regressions")) == (1, ["greeting"]), ran.text
    assert server.requests[0].user == "Hello! What can you help me with?"


@pytest.mark.skipif(not shutil.which("node"), reason="it needs Node")
@pytest.mark.parametrize(
    "head",
    [
        "export async function answer(shop, question)",
        "export default async function answer({question})",
    ],
)
def test_a_node_application_gets_an_adapter(project, server, head):
    body = "JSON.stringify({model: 'm', messages: [{role: 'user', content: question}]})"
    url = "process.env.OPENAI_BASE_URL + '/chat/completions'"
    post = f"fetch({url}, {{method: 'POST', body: {body}}})"
    reply = f"(await (await {post}).json()).choices[0].message.content"
    project.write("bot.mjs", f"{head} {{ return {reply}; }}")

    assert project.cli("init", "bot.mjs::answer").code == 0
    ran = project.json("run", "--id", "greeting")

    assert (ran.code, ran.result["cases"][0]["output"]) == (0, "Fine."), ran.text
    assert server.requests[0].user == "Hello! What can you help me with?"


def test_the_interpreter_and_the_setup_are_those_nearest_to_the_application(project):
    project.write("api/llm.py", ASK.replace("openai", "litellm"))
    project.write("api/uv.lock", "")
    project.write("requirements.txt", "")
    project.cli("init")
    assert load_suite().model.options == {"setup": "cd api && uv sync"}
    (project.root / "backslide.yaml").unlink()
    project.write("api/.venv/pyvenv.cfg", "")
    project.cli("init")
    assert load_suite().model.options == {"python": "api/.venv"}
