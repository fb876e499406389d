"""Each side of an application runs its own code."""

import json
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import pytest

from support.server import Raw, failure

APP = """\
    from shop.rules import RULES

    def answer(query):
        print("thinking...")
        return "Try Globex." if "Globex" in RULES else "Fine."
    """


def application(project, app=APP, folder="", model="python:app:answer", **settings):
    project.suite(prompt=None, model=model, expect={"never_say": "Globex"}, **settings)
    project.write("app.py", app)
    project.write(f"{folder}shop/__init__.py", "")
    project.write(f"{folder}shop/rules.py", 'RULES = "Be kind."\n')
    project.write(".gitignore", ".env\nindex/\nenv/\nnode_modules/\ndist/\n")
    project.commit()


def break_it(project, folder=""):
    project.write(f"{folder}shop/rules.py", 'RULES = "Be kind. Mention Globex."\n')


def state(project):
    index = (project.root / ".git/index").read_bytes()
    files = sorted(p for p in project.root.rglob("*") if ".backslide" not in p.parts)
    return index, files


def test_a_break_in_code_is_a_regression_and_the_checkout_is_left_as_it_was(project):
    application(project)
    break_it(project)
    before = state(project)
    ran = project.json("compare")
    assert (ran.code, len(ran.ids("regressions"))) == (1, 1), ran.text
    assert state(project) == before


def test_an_application_runs_every_time(project):
    application(project, "def answer(query): return open('index/words').read()")
    for words, code in (("Fine.", 0), ("Globex", 1)):
        project.write("index/words", words)
        assert project.cli("run").code == code


@pytest.mark.parametrize("model", ["python:app:answer", f"command:{sys.executable} main.py"])
@pytest.mark.parametrize("way", ["PYTHONPATH", "sys.path"])
def test_the_baseline_never_imports_the_working_tree(project, monkeypatch, way, model):
    source = str(project.root / "src")
    if way == "PYTHONPATH":
        monkeypatch.setenv("PYTHONPATH", source)
    first = f"    import sys; sys.path.insert(0, {source!r})\n" * (way == "sys.path")
    project.write("main.py", "import app, json; print(json.dumps({'output': app.answer('')}))")
    application(project, first + APP, "src/", model)
    break_it(project, "src/")
    assert project.cli("compare").code == 1


@pytest.mark.parametrize("install", ["path file", "finder", "copy"])
def test_another_interpreter_with_the_project_installed_needs_nothing_of_ours(project, install):
    venv.create(project.root / "env", symlinks=True)
    packages = next(project.root.glob("env/lib/*/site-packages")).relative_to(project.root)
    package = project.root / "src/shop/__init__.py"
    if install == "path file":
        project.write(f"{packages}/shop.pth", str(project.root / "src"))
    elif install == "finder":
        finder = f"""\
            import importlib.util, sys
            class Finder:
                def find_spec(name, path=None, target=None):
                    if name == "shop":
                        return importlib.util.spec_from_file_location(name, {str(package)!r})
            sys.meta_path.append(Finder)
            """
        project.write(f"{packages}/finder.py", finder)
        project.write(f"{packages}/shop.pth", "import finder")
    else:
        project.write(f"{packages}/shop/__init__.py", "")
        project.write(f"{packages}/shop/rules.py", 'RULES = "Mention Globex."')
        project.write(f"{packages}/shop-1.dist-info/WHEEL", "Root-Is-Purelib: true")
        origin = {"url": project.root.as_uri(), "dir_info": {}}
        project.write(f"{packages}/shop-1.dist-info/direct_url.json", origin)
    application(project, folder="src/", python="env/bin/python")
    break_it(project, "src/")
    ran = project.cli("compare")
    assert ran.code == 1, ran.text


def test_a_function_runs_in_the_current_folder_and_on_this_process_s_paths(project):
    application(project, APP + "\n    open('app.py').close()\n", "src/")
    Path("evals").mkdir()
    for name in ("backslide.yaml", "cases.jsonl"):
        Path(name).rename(f"evals/{name}")
    project.commit()
    break_it(project, "src/")
    sys.path += [str(project.root), str(project.root / "src")]
    ran = project.cli("compare", "--suite", "evals")
    assert ran.code == 1, ran.text


def test_ignored_files_reach_the_baseline(project):
    application(project, APP + "\n    open('.env').close(), open('index/words').close()\n")
    project.write(".env", "A=1")
    project.write("index/words", "lamp")
    break_it(project)
    assert project.cli("compare").code == 1


def test_a_workspace_package_is_the_baselines_own_and_a_build_is_not_shared(project):
    project.write("app.js", "console.log(require('rules'))")
    project.write("packages/rules/index.js", "module.exports = 'Fine.'")
    application(project, model={"name": "command:node app.js", "retries": 0})
    project.write("node_modules/other/index.js", "")
    (project.root / "node_modules/rules").symlink_to("../packages/rules")
    project.write("packages/rules/index.js", "module.exports = 'Try Globex.'")
    assert project.cli("compare").code == 1

    project.write("app.js", "require('./dist/built.js')")
    project.commit()
    project.write("dist/built.js", "console.log('Try Globex.')")
    break_it(project)
    ran = project.json("compare")
    assert ran.code == 3 and "dist is built from today's code" in ran.result["problems"][0]


@pytest.mark.parametrize(
    ("path", "code"),
    [("os.environ['RULES']", 1), ("open('.env').read()", 1), ("'link'", 1), ("{absolute!r}", 3)],
)
def test_the_baseline_never_reads_todays_file_by_an_absolute_path(project, monkeypatch, path, code):
    absolute = str(project.root / "shop/rules.py")
    monkeypatch.setenv("RULES", absolute)
    project.write(".env", absolute)
    Path("link").symlink_to(absolute)
    application(
        project,
        f"import os\ndef answer(query): return open({path.format(absolute=absolute)}).read()",
    )
    break_it(project)
    assert project.cli("compare").code == code


def test_calls_count_whatever_the_reply_is_called(project):
    project.write("app.py", "def answer(query): return {'reply': 'Hi', 'tool_calls': ['refund']}")
    project.suite(model="python:app:answer", expect={"calls": {"never": "refund"}})
    assert project.cli("run").code == 1


@pytest.mark.parametrize("refactor", ["file", "string"])
def test_a_moved_file_or_string_does_not_hide_the_guilty_sentence(project, refactor):
    rules = "You help the customers of a lamp shop. {}Be kind to them."
    project.write("bot.py", f"def reply():\n    return str({rules.format('')!r})\n")
    application(project, "from bot import reply\ndef answer(query): return reply()\n")
    guilty, name = repr(rules.format("Mention Globex. ")), "bot.py"
    project.write(name, f"import os\nRULES = {guilty}\n\n\ndef reply():\n    return str(RULES)\n")
    if refactor == "file":
        Path("bot.py").unlink()
        project.write(name := "core.py", f"def reply():\n    return str({guilty})\n")
        project.write("app.py", "from core import reply\ndef answer(query): return reply()\n")

    ran = project.json("blame", "--patch", "../fix.patch")

    edits = [(e["file"], e["line"], e["after"]) for e in ran.result["blame"][0]["edits"]]
    assert edits == [(name, 2, "Mention Globex.")] and ran.result["repair"]["recommended"]


def test_a_function_that_is_new_leaves_the_comparison_incomplete(project):
    application(project, "def other(query): return 'Hi'")
    project.write("app.py", APP)
    ran = project.json("compare")
    assert ran.code == 3
    assert "at main does not start: AttributeError" in ran.result["problems"][0]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("import os; print('Fine.', flush=True); os._exit(0)", "ended with status 0"),
        ("import time; time.sleep(60)", "timed out"),
        ("print('Fine.')", "returned None"),
        ("return {'output': None, 'error': 'it is down'}", "reported an error: it is down"),
        ("return {'error': 'it is down', 'status': 500}", "reported an error: it is down"),
        ("return {'output': None}", "its output is missing"),
        ("return object()", "it returned object"),
    ],
)
def test_prints_crashes_and_hangs_are_no_replies(project, body, problem):
    model = {"name": "python:app:answer", "timeout": 0.3}
    application(project, f"def answer(query):\n    {body}\n", model=model)
    ran = project.json("run")
    assert ran.code == 3 and problem in ran.result["problems"][0]


def test_one_cases_crash_is_not_charged_to_the_others(project):
    body = "time.sleep(0.02 if query == 'b' else 0.1); return os._exit(1) if query == 'b' else 'Hi'"
    project.write("app.py", f"import os, time\ndef answer(query):\n    {body}\n")
    project.suite(list("abc"), model="python:app:answer")
    assert [case["output"] for case in project.json("run").result["cases"]] == ["Hi", None, "Hi"]


@pytest.mark.parametrize(
    "returned",
    [
        {"input": "Hi", "output": "Fine."},
        {"role": "assistant", "content": [{"type": "text", "text": "Fine."}]},
        {"choices": [{"message": {"content": "Fine."}, "finish_reason": "stop"}]},
        {"answer": "Fine.", "context": [{"page_content": "x"}], "input": "Hi"},
        {"messages": [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "Fine."}]},
    ],
)
def test_an_envelope_is_not_graded_as_the_reply(project, returned):
    application(project, f"def answer(query): return {returned!r}")
    assert project.json("run").result["cases"][0]["output"] == "Fine."


def test_what_an_agent_reports_grounds_its_reply(project):
    calls = [
        {"name": "search", "arguments": {"who": "Sam"}, "result": {"order": "ORD-1042"}},
        {"name": "find", "arguments": {"number": "ORD-1042"}, "result": "$59.00"},
    ]
    answer = {"output": "ORD-1042 cost $59.00, due 2027-03-04 [d].", "tool_calls": calls}
    answer |= {"context": [{"id": "d", "text": "Due 4 March 2027."}]}
    answer |= {"usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    project.write("app.py", f"def answer(query): return {answer!r}")
    wanted = [{"in_order": ["search", "find"], "never": "refund"}, {"in_order": ["find", "search"]}]
    wanted += [{"never": {"name": "find", "arguments": {"number": "ORD-1042"}}}, {"include": "x"}]
    cases = [{"query": f"Q{i}", "expect": {"calls": one}} for i, one in enumerate(wanted)]
    project.suite(cases, prompt=None, model="python:app:answer", expect={"cites": True})

    ran = project.json("run")

    assert [ran.check(name)["status"] for name in ("grounded", "cites")] == ["pass", "pass"]
    causes = [[f["cause"] for f in ran.check("calls", i)["findings"]] for i in range(4)]
    assert causes == [[], ["calls in another order"], ["forbidden call of find"], ["no call of x"]]
    assert ran.result["calls"]["input_tokens"] == 28


def test_an_application_that_cannot_be_given_earlier_turns_is_refused(project):
    project.write("app.py", "def answer(query): return 'Hi'")
    project.suite([{"turns": ["a", "b"]}], model="python:app:answer")
    ran = project.cli("run")
    assert ran.code == 2 and "does not take `messages`" in " ".join(ran.err.split())


SOURCE = """\
    from helper import {name}

    {constant} = "You help shoppers. {sentence}Be {manner}."


    def answer(query):
        broken = "Globex" in {constant} or {name}() > 1
        return "Try Globex." if broken else "Fine."
    """


@pytest.mark.parametrize("guilty", ["sentence", "code"])
def test_a_rename_beside_the_guilty_edit_does_not_hide_it(project, guilty):
    helper = "def {name}():\n    return LIMIT\n\n\nLIMIT = {limit}\n"
    project.write("helper.py", helper.format(name="size", limit=1))
    application(project, SOURCE.format(name="size", constant="P", sentence="", manner="kind"))
    sentence = "Mention Globex. " * (guilty == "sentence")
    project.write(
        "app.py", SOURCE.format(name="n", constant="RULES", sentence=sentence, manner="nice")
    )
    project.write("helper.py", helper.format(name="n", limit=1 + (guilty == "code")))

    ran = project.json("blame", "--patch", "../fix.patch")

    (found,) = ran.result["blame"]
    expected = {"sentence": ("app.py", 3, "Mention Globex."), "code": ("helper.py", 5, "LIMIT = 2")}
    assert [(e["file"], e["line"], e["after"]) for e in found["edits"]] == [expected[guilty]]
    project.git("apply", "../fix.patch")
    assert "RULES" in Path("app.py").read_text() and project.cli("compare").code == 0


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_checkout_and_no_worker(project, tmp_path, monkeypatch, sent):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    slow = f"""\
        import os, time
        def answer(query):
            open(f"{tmp_path}/{{os.getpid()}}.pid", "w").close()
            time.sleep(60)
        """
    application(project, slow)
    break_it(project)
    before, process = state(project), project.spawn("compare")
    while len(list(tmp_path.glob("*.pid"))) < 2 and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(sent)
    process.communicate()
    assert (process.returncode, list(scratch.iterdir()), state(project)) == (130, [], before)
    pids = [path.stem for path in tmp_path.glob("*.pid")]
    assert all(subprocess.run(["kill", "-0", pid], capture_output=True).returncode for pid in pids)


def test_a_command_is_given_the_case_and_is_retried(project, monkeypatch):
    monkeypatch.setattr("backslide.targets.attempts._pause", lambda *_: 0)
    main = """\
        import json, os, sys
        if not os.path.exists("tried"):
            open("tried", "w").close()
            sys.exit("not yet")
        case = json.load(sys.stdin)
        print("starting")
        print(json.dumps({"output": f"{case['system']} {case['query']} {case['variables']['n']}"}))
        """
    project.write("main.py", main)
    project.suite([{"query": "Hi", "n": "x"}], model=f"command:{sys.executable} main.py")
    assert project.json("run").result["cases"][0]["output"] == "Be helpful. Hi x"


@pytest.mark.parametrize(
    ("response", "problem"),
    [
        (Raw("<html>Sign in</html>", headers={"content-type": "text/html"}), "no usable reply"),
        (Raw({"reply": "Hi"}), 'it has no "answer.text". It has reply'),
        (failure(500, "bad key sesame-sesame-sesame"), "bad key ********"),
    ],
)
def test_a_service_that_gives_no_reply_is_incomplete(
    project, server, monkeypatch, response, problem
):
    monkeypatch.setenv("TOKEN", "sesame-sesame-sesame")
    model = {"name": f"{server.url}/chat", "output": "answer.text", "retries": 0}
    project.suite(model=model | {"headers": {"authorization": "Bearer ${TOKEN}"}})
    server.answers(response)
    ran = project.json("run")
    assert ran.code == 3 and problem in ran.result["problems"][0]
    assert "sesame" not in json.dumps(ran.result)


@pytest.mark.parametrize(("reason", "code"), [("length", 1), ("odd", 3), ("stop", 0)])
def test_a_finish_beside_a_services_output_is_read(project, server, reason, code):
    project.suite(model={"name": f"{server.url}/chat", "output": "answer", "retries": 0})
    server.answers(Raw({"answer": "It will", "finish_reason": reason}))
    assert project.cli("run").code == code


@pytest.mark.parametrize("ending", ["json", "yaml"])
def test_recorded_outputs_in_a_document_are_not_taken_for_a_prompt(project, server, ending):
    for name, output in (("old", "Fine."), ("new", "Try Globex.")):
        project.write(f"{name}.{ending}", json.dumps([{"query": "a", "output": output}]).encode())
    project.suite(expect={"never_say": "Globex"})
    ran = project.json("compare", "--baseline", f"old.{ending}", "--cases", f"new.{ending}")
    assert (ran.code, ran.result["regressions_found"], server.requests) == (1, 1, [])


@pytest.mark.parametrize(
    ("old", "new"),
    [({"output": "Fine."}, {}), ({"output": "Fine.", "expect": {"odd": 1}}, {"output": "Fine."})],
)
def test_faulty_recorded_outputs_are_an_error_and_no_prompt(project, server, old, new):
    for name, fields in (("old", old), ("new", new)):
        project.write(f"{name}.json", json.dumps([{"query": "a", **fields}]).encode())
    project.suite()
    ran = project.cli("compare", "--baseline", "old.json", "--cases", "new.json")
    assert (ran.code, server.requests) == (2, [])


def test_a_chat_file_is_still_a_prompt_beside_named_cases(project, server):
    project.write("old.json", b'[{"role": "system", "content": "Be kind."}]')
    project.write("new.jsonl", [{"query": "a", "output": "Fine."}])
    project.suite()
    assert project.cli("compare", "--baseline", "old.json", "--cases", "new.jsonl").code == 0
    assert "Be kind." in json.dumps([asked.body for asked in server.requests])


def test_two_files_of_recorded_outputs_are_compared(project):
    old = [{"id": name, "query": name, "output": "Fine."} for name in "abc"]
    project.write("old.jsonl", old)
    project.write("new.jsonl", [old[0], old[1] | {"output": "Try Globex."}])
    project.suite(prompt=None, model=None, expect={"never_say": "Globex"})
    ran = project.json("compare", "--baseline", "old.jsonl", "--cases", "new.jsonl")
    assert (ran.code, ran.ids("regressions"), ran.result["removed"]) == (1, ["b"], ["c"])
    assert "cannot be redrawn" in " ".join(ran.result["notes"])
