import io

import pyarrow
import pytest
from pyarrow import parquet

from support.inputs import PNG, workbook
from support.server import Say

ROWS = [{"question": "Shade?", "expected": "green"}, {"question": "Legs?", "expected": 4}]
COLUMNS = {"question": ["Shade?", "Legs?"], "expected": ["green", "4"]}


def as_parquet(columns):
    content = io.BytesIO()
    parquet.write_table(pyarrow.table(columns), content)
    return content.getvalue()


def chat(question, *rest):
    return [{"role": "user", "content": question}, *rest]


def run(project, name, content, text="Be helpful.", source=None, **settings):
    project.write(name, content)
    project.suite(name, text, **settings)
    if source:
        suite = {"prompt": "prompt.txt", "model": "openai:test", **settings}
        project.write("backslide.yaml", suite | {"cases": {"file": name, **source}})
    ran = project.cli("run")
    return project.json("run") if ran.code < 2 else ran


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.jsonl", ROWS),
        ("c.jsonl", [{"item": row} for row in ROWS]),
        ("c.jsonl", [{"input": chat(r["question"]), "ideal": [r["expected"]]} for r in ROWS]),
        (
            "c.jsonl",
            [{"inputs": {"text": r["question"]}, "outputs": {"a": r["expected"]}} for r in ROWS],
        ),
        (
            "c.jsonl",
            [
                {
                    "messages": chat(
                        r["question"], {"role": "assistant", "content": str(r["expected"])}
                    )
                }
                for r in ROWS
            ],
        ),
        ("c.json", COLUMNS),
        ("c.json", {name: dict(enumerate(column)) for name, column in COLUMNS.items()}),
        ("c.json", dict(enumerate(ROWS))),
        (
            "c.json",
            {"columns": list(COLUMNS), "index": [0, 1], "data": [[*r.values()] for r in ROWS]},
        ),
        ("c.json", {"schema": {"fields": []}, "data": ROWS}),
        ("c.json", {"features": [], "rows": [{"row_idx": 0, "row": row} for row in ROWS]}),
        ("c.json", '{"input": "Shade?", "ideal": "green"}\n{"input": "Legs?", "ideal": "4"}\n'),
        ("c.csv", ",Question,Expected\n0,Shade?,green\n1,Legs?,4\n"),
        (
            "c.xlsx",
            workbook(Notes=[["Read me"]], S=[["Lamps"], list(COLUMNS), *map(dict.values, ROWS)]),
        ),
        ("c.parquet", as_parquet(COLUMNS)),
        (
            "c.parquet",
            as_parquet(
                {
                    "question": [b"Shade?", None, b"Legs?"],
                    "expected": ["green", None, "4"],
                    "expect": [{"max_words": 9}, None, {"never_say": "Globex"}],
                }
            ),
        ),
    ],
    ids=range(16),
)
def test_a_dataset_is_read_as_it_was_exported(project, server, name, content):
    server.answers("It is green, with 14 legs.")
    ran = run(project, name, content)
    assert sorted(asked.user for asked in server.requests) == ["Legs?", "Shade?"], ran.text
    assert [ran.check("answers", case)["status"] for case in (0, 1)] == ["pass", "fail"]
    assert "as the right answer" in " ".join(ran.result["notes"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("c.jsonl", [{"instruction": "Sum", "input": "1, 2"}], "could be input or instruction"),
        ("c.jsonl", [{"enquiry": "Hi", "truth": "x"}], "It has: enquiry, truth. Name its column"),
        ("c.csv", "enquiry,truth\nHi,x\n", "The first row has: enquiry, truth"),
        ("c.json", {"query": ["a", "b"], "truth": ["x"]}, "its columns differ in length"),
        ("c.xlsx", workbook(A=[["query"], ["a"]], B=[["query"], ["b"]]), "on the sheet A or B"),
        ("c.xlsx", b"not a workbook", "c.xlsx: this workbook cannot be read"),
        ("c.jsonl", [{"query": "a", "context": "file://gone.txt"}], "c.jsonl:1: file://gone.txt"),
        ("c.jsonl", [{"query": "a", "attach": "notes.txt"}], "only images and PDFs"),
    ],
    ids=range(8),
)
def test_what_is_ambiguous_names_its_cause(project, server, name, content, message):
    ran = run(project, name, content)
    assert (ran.code, server.requests) == (2, [])
    assert message in " ".join(ran.err.split())


def test_the_suite_names_columns_and_variables_fill_checks(project, server):
    server.answers("refund")
    rows = "Ticket,Body,Intent\nt1,Money back,refund\nt2,Where is it,delivery\nt3,Hello,\n"
    source = {"query": "Body", "id": "ticket"}
    ran = run(project, "c.csv", rows, source=source, expect={"equals": "{{ intent }}"})
    equals = {
        case["id"]: [check["status"] for check in case["checks"] if check["name"] == "equals"]
        for case in ran.result["cases"]
    }
    assert equals == {"t1": ["pass"], "t2": ["fail"], "t3": []}
    assert ran.result["notes"][0] == 'Cases with an empty "intent" are not checked by equals.'


def test_a_setting_that_names_no_variable_is_an_error_unless_it_forbids_that_text(project):
    ran = run(project, "c.jsonl", [{"query": "a", "label": "x"}], expect={"equals": "{{ lable }}"})
    assert ran.code == 2 and 'equals takes "lable"' in ran.err
    project.server.answers("Dear {{ name }}")
    assert run(project, "c.jsonl", [{"query": "a"}], expect={"never_say": "{{ name }}"}).code == 1


def test_a_denied_answer_is_not_given(project, server):
    server.answers("It is Paris, not London.")
    ran = run(project, "c.csv", "query,expected\na,London\nb,Paris\n")
    assert [ran.check("answers", case)["status"] for case in (0, 1)] == ["fail", "pass"]


def test_a_right_answer_that_nothing_reads_stops_the_run(project, server):
    rows = [{"query": "a", "expected": "one two three four five six seven", "truth": "x"}]
    ran = run(project, "c.jsonl", rows)
    assert (ran.code, server.requests) == (2, [])
    assert "c.jsonl:1: nothing would check" in ran.err and "`agrees_with`" in ran.err
    ran = run(project, "c.jsonl", rows, expect={"answers": False})
    assert ran.code == 0 and "To check replies against truth" in ran.result["notes"][0]


@pytest.mark.parametrize("column", ["answer", "Reference", "target", "expected"])
def test_a_column_that_may_be_the_answer_is_checked_or_stops_the_run(project, server, column):
    server.answers("Plastic.")
    rows, name = f"query,{column}\nWhich metal?,brass\n", column.lower()
    # A check that is the same for all cases cannot stand for each one's answer.
    for expect in ({"contains": "."}, {})[: 1 + (column != "expected")]:
        ran = run(project, "c.csv", rows, expect=expect)
        assert (ran.code, server.requests) == (2, [])
        assert f'c.csv:2: nothing would check the replies against "{name}"' in ran.err
    assert run(project, "c.csv", rows, expect={"answers": f"{{{{ {name} }}}}"}).code == 1
    assert run(project, "c.csv", rows, expect={"answers": False}).code == 0
    assert run(project, "c.csv", rows, f"Use {{{{ {name} }}}}.").code == 0
    assert run(project, "c.csv", f"query,{column},contains\nWhich?,brass,Plastic\n").code == 0


def test_an_application_may_take_such_a_column_as_an_input(project):
    project.write("app.py", "def translate(query, target):\n    return f'In {target}.'")
    settings = {"model": "python:app:translate", "prompt": None, "expect": {"contains": "In fr"}}
    assert run(project, "c.csv", "query,target\nHello,fr\n", **settings).code == 0
    assert run(project, "c.csv", "query,target,answer\nHello,fr,Salut\n", **settings).code == 2


@pytest.mark.parametrize(
    ("parameters", "code"),
    [
        ("query", 2),
        ("query, target", 2),
        ("variables", 2),
        ("**all", 2),
        ("query, target, reference", 0),
    ],
)
def test_a_function_must_take_each_column_that_may_be_the_answer(project, parameters, code):
    project.write("app.py", f"def answer({parameters}):\n    return 'Plastic.'")
    settings = {"model": "python:app:answer", "prompt": None}
    project.write("c.csv", "query,target,reference\nWhich metal?,fr,brass\n")
    project.suite("c.csv", **settings)
    ran = project.cli("run")
    assert ran.code == code and "nothing would check the replies" in " ".join(ran.text.split())
    project.suite("c.csv", expect={"answers": False}, **settings)
    assert project.cli("run").code == 0


def test_a_service_must_be_sent_a_column_that_may_be_the_answer(project, server):
    project.write("c.csv", "query,target\nHello,fr\n")
    for said, code in (("{{ query }}", 2), ("{{ query }} in {{ target }}", 0)):
        project.suite("c.csv", prompt=None, model={"name": server.url, "body": {"q": said}})
        assert project.cli("run").code == code


def test_being_offered_such_a_column_does_not_show_that_it_is_read(project, server):
    project.write("c.csv", "query,target\nHello,fr\n")
    for model in ("command:echo Salut.", server.url):
        project.suite("c.csv", prompt=None, model=model)
        ran = project.cli("run")
        assert ran.code == 2 and 'nothing would check the replies against "target"' in ran.err


def test_the_baseline_need_not_take_a_new_input(project):
    project.write("app.py", "def answer(query):\n    return 'Salut.'")
    project.suite([{"query": "Hello", "target": "fr"}], model="python:app:answer", prompt=None)
    project.commit()
    project.write("app.py", "def answer(query, target):\n    return 'Salut.'")
    assert project.cli("compare").code == 0


def test_a_parquet_float_is_read_as_it_was_written(project, server):
    short = pyarrow.float32()
    nested = pyarrow.struct({"all": pyarrow.list_(short), "by": pyarrow.map_("string", short)})
    columns = {
        "query": ["How much?"],
        "short": pyarrow.array([0.1], short),
        "long": [123456792.0],
        "nested": pyarrow.array([{"all": [0.3, None], "by": [("a", 0.7)]}], nested),
    }
    parquet.write_table(pyarrow.table(columns), project.root / "c.parquet")
    project.suite("c.parquet", "{{ short }} {{ long }} {{ nested }}")
    ran = project.json("run")
    assert (ran.code, ran.result["cases"][0]["id"]) == (0, "c-04a15659")  # Users have stored it.
    assert server.requests[0].system == '0.1 123456792.0 {"all": [0.3, null], "by": [["a", 0.7]]}'


SHORT = pyarrow.array([0.1], pyarrow.float32())


@pytest.mark.parametrize(
    ("name", "content", "released_id", "query"),
    [
        (
            "a.csv",
            'input,note\n"{""name"": ""Al"", ""age"": 3}",x\n',
            "a-2c915bfd",
            '{"name": "Al", "age": 3}',
        ),
        ("b.csv", 'input,note\n"{""question"": ""Why?""}",x\n', "b-3d59883d", "Why?"),
        ("b.csv", 'input,note\n"""Quoted?""",y\n', "b-e56c7a80", "Quoted?"),
        ("d.csv", 'question,vars\nWhy?,"{""a"": 1}"\n', "d-a579c9b2", "Why?"),
        ("f.parquet", as_parquet({"question": [b"Why?"], "n": SHORT}), "f-48d94b8f", "Why?"),
    ],
    ids=range(5),
)
def test_a_cell_that_is_unwrapped_keeps_its_derived_id(project, name, content, released_id, query):
    [case] = run(project, name, content).result["cases"]
    assert (case["id"], case["query"]) == (released_id, query)


@pytest.mark.parametrize("asking", ["question", "text"])
def test_json_beside_the_query_does_not_replace_it(project, server, asking):
    run(project, "c.csv", f'{asking},vars\nHow many?,"{{""query"": ""SELECT 1""}}"\n')
    assert server.requests[0].user == "How many?"


def test_a_cell_that_a_prompt_or_check_uses_is_not_unwrapped(project, server):
    content = 'input\n"{""text"": ""Hi"", ""to"": ""fr""}"\n'
    assert run(project, "c.csv", content, text="Given {{ input }}").code == 0
    assert server.requests[0].system == 'Given {"text": "Hi", "to": "fr"}'
    assert run(project, "c.csv", content, expect={"equals": "{{ input }}"}).code == 1


@pytest.mark.parametrize("other", [{"ground_truth": "tin"}, {"metadata": {"expected": "tin"}}])
def test_expected_is_the_right_answer_wherever_it_stands(project, server, other):
    server.answers("Brass.")
    assert run(project, "c.jsonl", [{"query": "Which?", **other, "expected": "brass"}]).code == 0


def test_the_right_answers_column_marks_the_header(project):
    content = 'conversation,expected_output\n"[{""role"": ""user"", ""content"": ""Hi""}]",fine\n'
    assert run(project, "c.csv", content).code == 0


BRASS = "Which metal?"
PYDANTIC_EVALS = {
    "name": "materials",
    "cases": [{"name": "lamp", "inputs": {"question": BRASS}, "expected_output": "brass"}],
    "evaluators": ["EqualsExpected"],
}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.csv", f"id,input,expectedOutput,metadata\nq1,{BRASS},brass,\n"),
        ("c.csv", f"question,Correct Answer\n{BRASS},brass\n"),
        ("c.csv", f"question,answer,ground_truth\n{BRASS},An old reply.,brass\n"),
        ("c.csv", f"question,outputs.answer\n{BRASS},brass\n"),
        ("c.csv", f'input,expected_output\n"{{""query"":""{BRASS}""}}","""brass"""\n'),
        ("c.csv", f'input,expected_output\n"""{BRASS}""","{{""answer"":""brass""}}"\n'),
        (
            "c.jsonl",
            [{"input": BRASS, "expectedOutput": {"role": "assistant", "content": "brass"}}],
        ),
        ("c.jsonl", [{"inputs": {"text": BRASS}, "outputs": {"answer": "brass", "page": 3}}]),
        ("c.jsonl", [{"inputs": {"text": BRASS}, "reference_outputs": {"answer": "brass"}}]),
        ("c.jsonl", [{"input": BRASS, "metadata": {"expected_answer": "brass", "page": 3}}]),
        ("c.yaml", PYDANTIC_EVALS),
    ],
    ids=range(11),
)
def test_an_exported_answer_is_checked_however_it_is_spelt_or_nested(
    project, server, name, content
):
    for reply, code in (("It is made of plastic.", 1), ("It is made of brass.", 0)):
        server.answers(reply)
        assert run(project, name, content, text=reply).code == code
    assert {asked.user for asked in server.requests} == {BRASS}


def test_another_tools_keys_are_named_and_ours_are_obeyed_or_refused(project):
    notes = run(project, "c.yaml", PYDANTIC_EVALS).result["notes"]
    assert "c.yaml: these keys are not used: name, evaluators." in notes
    rows = [{"query": "Hi"}]
    assert run(project, "c.json", {"data": rows, "expect": {"contains": "Bye"}}).code == 1
    for key in ("model", "system_prompt", "never_say", "expects", "context"):
        assert f'unknown key "{key}"' in run(project, "c.json", {"cases": rows, key: "x"}).err


def test_a_row_of_data_is_not_taken_for_the_header(project, server):
    run(project, "c.csv", "query,kind\nfirst,a\nquestion,text\nlast,b\n")
    assert sorted(asked.user for asked in server.requests) == ["first", "last", "question"]
    ran = run(project, "c.csv", "enquiry,kind\nfirst,a\nquestion,text\nlast,b\n")
    assert ran.code == 2 and "The first row has: enquiry, kind" in ran.err


@pytest.mark.parametrize("query", ["query", "question"])
def test_replies_that_a_run_does_not_use_are_named(project, query):
    notes = run(project, "c.csv", f"{query},response\nHi,Hello\n").result["notes"]
    assert any("response" in note and (" not use" in note or "neither" in note) for note in notes)


def test_cases_can_stand_in_the_suite_file(project, server):
    server.script = lambda asked: "Globex" if "rival" in asked.system else "Fine."
    project.write("more.yaml", "- Hello")
    cases = [{"id": "a", "query": "hi", "expect": {"never_say": "Globex"}}, "more.yaml"]
    suite = {"prompt": "p.txt", "model": "openai:m", "cases": cases, "drift": False}
    project.write("backslide.yaml", suite)
    project.write("p.txt", "Be kind.")
    assert project.cli("run").code == 0
    assert sorted(asked.user for asked in server.requests) == ["Hello", "hi"]
    project.commit()
    project.write("p.txt", "Be kind. Name a rival.")
    bug = {"id": "b", "query": "ho", "expect": {"contains": "Bye"}}
    project.write("backslide.yaml", suite | {"cases": [*cases, bug]})
    ran = project.json("compare", "--blame")
    assert (ran.ids("regressions"), ran.result["new_failing"]) == (["a"], ["b"])
    assert ran.result["blame"][0]["edits"][0]["file"] == "p.txt"
    for wrong in ({"query": "text"}, [{"path": "more.yaml", "query": "text"}]):
        project.write("backslide.yaml", suite | {"cases": wrong})
        assert '"file" is required' in project.cli("run").err


POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


@pytest.mark.parametrize("name", ["prompt.txt", "policy.txt", "a.png", "b.png", "cases.jsonl"])
def test_a_git_lfs_pointer_is_not_sent(project, server, name):
    case = {"query": "Hi", "policy": "file://policy.txt", "attach": "a.png", "pic": "file://b.png"}
    project.suite([case], "{{ policy }} {{ pic }}")
    for file in ("policy.txt", "a.png", "b.png"):
        project.write(file, "content")
    project.write(name, POINTER)
    ran = project.cli("run")
    assert (ran.code, server.requests) == (2, [])
    assert f"{name}:1: this is a Git LFS pointer" in ran.err


def test_cells_mean_what_they_spell_in_a_template(project, server):
    text = (
        "{{ member }}{% if member %} free{% endif %}{% if age > 17 %} adult{% endif %}"
        '{% if age == "18" %}!{% endif %}{% for item in cart %} <{{ item }}>{% endfor %}'
        " in {{ language }} by {{ system }}"
    )
    rows = "query,member,age,cart,language,system\nHi,FALSE,18,\"['a', 'b']\",German,post\n"
    assert run(project, "c.csv", rows, text).code == 0
    assert server.requests[0].system == "FALSE adult! <a> <b> in German by post"


@pytest.mark.parametrize("cell", ["Globex, Initech", "Initech|Globex", "Big Corp; Globex"])
def test_several_forbidden_phrases_in_one_cell(project, server, cell):
    server.answers("Try Globex.")
    ran = run(project, "c.csv", f'query,never_say\nWho else?,"{cell}"\n')
    assert ran.code == 1 and "several phrases" in ran.result["notes"][0]


def test_a_file_value_is_its_text_but_never_in_a_recorded_exchange(project, server):
    project.write("policy.txt", "Returns are free.\n")
    run(project, "c.jsonl", [{"query": "Can I?", "context": "file://policy.txt"}])
    assert server.requests[0].user == "Returns are free.\n\nCan I?"
    project.write("log.jsonl", [{"query": "file://policy.txt", "output": "Hi"}])
    assert project.json("check", "log.jsonl").result["cases"][0]["query"] == "file://policy.txt"


def test_forbidden_phrases_come_from_a_file(project, server):
    project.write("rivals.txt", "Initech\nGlobex\n")
    server.answers("Try Globex.")
    for setting in ("file://rivals.txt", ["Hooli", "file://rivals.txt"]):
        assert run(project, "c.jsonl", [{"query": "Who?"}], expect={"never_say": setting}).code == 1


def test_tool_history_and_images_go_out_as_they_are(project, server):
    call = {"id": "a", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        *chat("In stock?", {"role": "assistant", "content": None, "tool_calls": [call]}),
        {"role": "tool", "tool_call_id": "a", "content": "none left"},
        *chat([picture, {"type": "text", "text": "And this?"}]),
    ]
    assert run(project, "c.jsonl", [{"messages": messages}]).code == 0
    assert server.requests[0].messages[1:] == messages


def test_an_attachment_is_sent_and_grounds_what_cannot_be_read(project, server):
    project.write("receipt.png", PNG)
    server.answers("The total is $41.50.")
    ran = run(project, "c.jsonl", [{"query": "Total?", "attach": ["receipt.png"]}])
    assert [part["type"] for part in server.requests[0].messages[1]["content"]] == [
        "text",
        "image_url",
    ]
    assert ran.code == 0 and ran.check("grounded")["status"] != "fail"


def test_tools_come_from_an_mcp_listing(project, server):
    schema = {"type": "object", "properties": {"number": {"type": "string"}}}
    tool = {"name": "find", "annotations": {"readOnlyHint": True}, "inputSchema": schema}
    project.write("tools.json", {"jsonrpc": "2.0", "id": 1, "result": {"tools": [tool]}})
    for tools in ([tool], "tools.json"):
        project.suite(tools=tools)
        assert project.cli("run", "--fresh").code == 0
        assert server.requests[-1].body["tools"][0]["function"]["parameters"] == schema


def test_each_turn_is_sent_after_the_real_reply(project, server):
    def script(asked):
        if asked.messages[-1]["content"] == "Order 7":
            return Say(None, [("find", {})])
        return {"Hi": "Try Globex.", "Order 7": "It has shipped."}.get(asked.user, "Bye.")

    server.script = script
    turns = ["Hi", {"query": "Order 7", "expect": {"contains": "shipped"}}, "Thanks"]
    expect = {"contains": "Bye", "never_say": "Globex", "calls": ["find"]}
    settings = {"tools": [{"name": "find"}], "tool_results": {"find": "shipped"}}
    ran = run(project, "c.jsonl", [{"turns": turns, "expect": expect}], **settings)

    said = [(message["role"], message["content"]) for message in server.requests[-1].messages[1:]]
    assert said == [
        *[("user", "Hi"), ("assistant", "Try Globex."), ("user", "Order 7"), ("assistant", None)],
        *[("tool", "shipped"), ("assistant", "It has shipped."), ("user", "Thanks")],
    ]
    assert [ran.check(name)["status"] for name in expect] == ["pass", "fail", "pass"]
    assert ran.check("never_say")["findings"][0]["message"] == 'turn 1: says "Globex"'


def test_a_change_to_the_cases_is_named(project, server):
    cases = [{"id": name, "query": name, "expect": {"max_words": 5}} for name in "abc"]
    project.suite([*cases, {"id": "old", "query": "x", "expect": {"contains": "never"}}])
    project.commit()
    cases[1]["expect"] = {"max_words": 50}
    bug = {"id": "bug", "query": "d", "expect": {"contains": "mended"}}
    renamed = {"id": "renamed", "query": "x", "expect": {"contains": "never"}}
    project.suite([*cases[:2], bug, renamed], "Be kind.")

    ran = project.json("compare")

    assert (ran.code, ran.result["verdict"]) == (1, "review")
    assert (ran.result["new_failing"], ran.result["removed"]) == (["bug"], ["c"])
    assert "loosens or rewrites `max_words` for the case b" in " ".join(ran.result["notes"])
