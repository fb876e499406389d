"""Case files, as people and spreadsheets write them."""

import csv
import io
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.cases.table import read_table
from backslide.suite.load import load_suite


def cases_of(project, name, content, **settings):
    project.write(name, content)
    project.suite(name, **settings)
    return load_suite().cases


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("c.jsonl", '{"id": "a", "query": "Grüße, Anna"}\n'),
        ("c.jsonl", '\ufeff\r\n{"ID": "a", "Query ": "Grüße, Anna"}\r\n\r\n'),
        ("c.json", '[{"id": "a", "query": "Grüße, Anna"}]'),
        ("c.json", '{"cases": [{"id": "a", "query": "Grüße, Anna"}]}'),
        ("c.yaml", "\ufeff- id: a\r\n  query: Grüße, Anna\r\n"),
        ("c.csv", 'id,query\na,"Grüße, Anna"\n'),
        ("c.csv", "\ufeffid;query\r\n\r\na;Grüße, Anna\r\n;\r\n"),
        ("c.csv", "sep=;\nID;Query \na;Grüße, Anna"),
        ("c.CSV", "Our cases, week 12\t\n\t\nId\tQuery\na\tGrüße, Anna\n"),
        ("c.csv", 'id, query,,\ra, "Grüße, Anna",,\r'),
    ],
)
def test_every_way_of_saving_gives_the_same_case(project, name, content):
    (case,) = cases_of(project, name, content.encode())
    assert (case.id, case.query, case.category, dict(case.variables)) == (
        "a",
        "Grüße, Anna",
        "c",
        {},
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "c.csv",
            "query,expcted\nHi,x\n",
            'c.csv:2: unknown column "expcted". Did you mean "expect"',
        ),
        ("c.csv", "query,max_word\nHi,3\n", 'Did you mean "max_words"'),
        ("c.csv", "id,query\na,Hi\nb,Hello, you\n", "c.csv:3: this row has 3 cells"),
        ("c.csv", 'id,query\na,"Hi\nb,Hello\n', "c.csv:2: invalid CSV"),
        ("c.csv", "id,query,Query\na,b,c\n", 'c.csv:1: the column "query" is repeated'),
        ("c.csv", "enquiry\nHi\n", "c.csv:1: no header row"),
        (
            "c.jsonl",
            '{"query": "a"}\n{"query": "b", "expcted": 1}',
            'c.jsonl:2: unknown field "expcted"',
        ),
        ("c.jsonl", '{"query": "a"}\n{"query": }', "c.jsonl:2: invalid JSON"),
        (
            "c.jsonl",
            '{"query": "a", "query": "b"}',
            'c.jsonl:1: invalid JSON: the key "query" is rep',
        ),
        ("c.jsonl", '{"query": "a", "contains": "x"}', 'belongs under "expect"'),
        ("c.jsonl", '{"id": "a"}', 'c.jsonl:1: case "a" needs a "query"'),
        ("c.jsonl", "[1]", "c.jsonl:1: a case is a mapping"),
        ("c.jsonl", "\n\n", "there are no cases"),
        ("c.jsonl", '{"query": "a", "x": ' + "[" * 200 + "]" * 200 + "}", "nested more than 100"),
        (
            "c.json",
            '[\n{"id": 1, "query": "a"},\n{"id": 1, "query": "b"}]',
            'c.json:3: the id "1" is',
        ),
        ("c.yaml", "- {id: a, query: x}\n- {id: a, query: y}", 'c.yaml:2: the id "a" is already'),
        ("c.yaml", "- query: a\n  query: b", 'c.yaml:2: the key "query" is repeated'),
        ("c.yaml", '- query: a\n  expect:\n    must_claim: [""]', "c.yaml:3: expect.must_claim"),
        (
            "c.yaml",
            "- query: a\n  expect:\n    contain: x",
            'c.yaml:3: unknown check "contain". Did',
        ),
        ("c.yaml", "- query: a\n  expect:\n    contains:\n", "c.yaml:3: contains: has no value"),
        (
            "c.yaml",
            "- query: a\n  expect: {matches: '('}",
            "c.yaml:2: expect.matches: is not a reg",
        ),
        ("c.yaml", "- query: a\n  expect: {json: {fenc: true}}", 'Did you mean "fence"'),
        ("c.yaml", "promt: x\ncases: []", 'c.yaml:1: unknown key "promt". Did you mean "prompt"'),
        ("c.yaml", "- query: a\n  draws: 0", "c.yaml:2: draws: should be greater"),
        ("c.yaml", "- query: [a\n", "invalid YAML"),
        ("c.yaml", "- Hi\n- Where is order #123?", 'c.yaml:2: YAML would drop "#123"'),
        ("c.yaml", "- query: !include q.txt", 'c.yaml:1: "!include" is a YAML tag'),
        ("c.yaml", "- id:\xa0a\n  query: b", "no-break spaces"),
        ("c.csv", 'query,never_say\nHi,"[a, b]"', "c.csv:2: never_say: a list in a cell"),
        ("c.csv", 'query,never_say\nHi,"[a, b]"', "c.csv:2: never_say: a list in a cell"),
        ("c.txt", "Hi", "a case file ends in"),
        ("c.csv", "query\nGrüße\n".encode("cp1252"), "c.csv:2: this is not UTF-8"),
        ("c.csv", "query\nHi\n".encode("utf-16"), "c.csv:1: this is not UTF-8"),
    ],
)
def test_a_bad_file_is_refused_before_any_call(project, server, name, content, message):
    project.write(name, content)
    project.suite(name)
    ran = project.cli("run")
    assert (ran.code, server.requests) == (2, [])
    assert message in ran.err


def test_yaml_aliases_cannot_explode(project):
    levels = [f"  v{n}: &v{n} [{', '.join([f'*v{n - 1}'] * 10)}]" for n in range(1, 10)]
    project.write("c.yaml", "\n".join(["- query: a", "  v0: &v0 x", *levels]))
    project.suite("c.yaml")
    assert "aliases expand to more than" in project.cli("run").err


def test_yaml_keeps_what_was_typed(project):
    content = "- {id: 0123, query: 12:30, price: 1.50, expect: {language: no, equals: 1.10}}"
    (case,) = cases_of(project, "c.yaml", content)
    assert (case.id, case.query, case.expect["equals"]) == ("0123", "12:30", "1.10")
    assert (str(case.variables["price"]), "language" in case.expect) == ("1.50", True)


def test_comments_and_brackets_that_are_meant_stay_so(project):
    content = "- query: 'Order #1' #2\n  draws: 2 #3\n  id: a # 4\n  category: b #note"
    (case,) = cases_of(project, "c.yaml", content)
    assert (case.query, case.draws, case.id, case.category) == ("Order #1", 2, "a", "b")
    (case,) = cases_of(project, "c.csv", "query,never_say,matches\nHi,[your name],[0-9]")
    assert case.expect["never_say"] == ("[your name]",)


def test_a_line_separator_inside_a_string_does_not_end_the_record(project):
    (case,) = cases_of(project, "c.jsonl", '{"query": "a\u2028b"}\n'.encode())
    assert case.query == "a\u2028b"


def test_a_derived_id_follows_the_content_and_not_the_position(project):
    first = cases_of(project, "c.jsonl", [{"query": "a"}, {"query": "b"}])
    second = cases_of(project, "c.jsonl", [{"query": "b"}, {"query": "a"}, {"query": "a"}])
    assert [case.id for case in second] == [first[1].id, first[0].id, f"{first[0].id}-2"]


def test_settings_replace_and_lists_add_up(project):
    content = """
        expect: {never_say: Initech, equals: file, json: false}
        cases:
          - {query: a, expect: {never_say: [Hooli], equals: case, complete: false}}
          - {query: b}
          - {query: c, expect: {never_say: false}}
    """
    a, b, c = cases_of(project, "c.yaml", content, expect={"never_say": "Globex", "json": True})
    assert (a.expect["never_say"], a.expect["equals"]) == (("Globex", "Initech", "Hooli"), "case")
    assert (b.expect["never_say"], b.expect["equals"]) == (("Globex", "Initech"), "file")
    assert not {"json", "complete"} & set(a.expect)
    assert ("complete" in b.expect, "never_say" in c.expect) == (True, False)


def test_a_column_named_after_a_check_sets_it(project):
    content = 'query,Contains,JSON,equals,city\nHi,"[""a"", ""b""]",TRUE,false,Oslo\nHo,,,,\n'
    first, second = cases_of(project, "c.csv", content)
    assert (first.expect["contains"], first.expect["equals"]) == (("a", "b"), "false")
    assert ("json" in first.expect, first.variables) == (True, {"city": "Oslo"})
    assert not {"contains", "json", "equals"} & set(second.expect)


def test_a_folder_and_a_glob_name_the_same_files(project):
    project.write("cases/a.jsonl", [{"query": "a"}])
    project.write("cases/deep/b.yaml", "- b")
    project.write("cases/notes.md", "Not a case.")
    found = []
    for pattern in ("cases", "cases/**/*"):
        project.suite(pattern)
        found.append([replace(case, expect={}) for case in load_suite().cases])
    assert found[0] == found[1]
    assert [case.category for case in found[0]] == ["a", "b"]


@pytest.mark.parametrize("flags", [["--id", "nope"], ["--category", "x"], ["--mode", "accuracy"]])
def test_a_filter_that_matches_nothing_is_no_pass(project, flags):
    project.suite()
    assert project.cli("run", *flags).code == 2


def test_cases_are_selected_by_id_category_and_mode(project):
    project.suite(
        [
            {"id": "a1", "query": "1", "category": "x"},
            {"id": "a2", "query": "2", "category": "y", "expect": {"contains": "Fine"}},
            {"id": "b", "query": "3", "category": "y"},
        ]
    )

    def chosen(*flags):
        return [case["id"] for case in project.json("run", *flags).result["cases"]]

    assert chosen("--id", "a*") == ["a1", "a2"]
    assert chosen("--id", "a1,b", "--category", "Y") == ["b"]
    assert chosen("--mode", "accuracy") == ["a2"]


cell = st.text(st.sampled_from('ab ,;\t|"\né'), max_size=8).map(lambda text: f"x{text}")


@given(st.lists(st.tuples(cell, cell), max_size=12), st.sampled_from(",;\t|"))
def test_any_table_that_a_spreadsheet_writes_reads_back(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([("id", "query"), *rows])
    read = read_table(text.getvalue(), "c.csv", ("id", "query"))
    assert [(row.value["id"], row.value["query"]) for row in read] == rows


def test_messages_are_taken_as_a_client_logs_them(project):
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
    messages = [
        {"role": "developer", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "assistant", "content": None, "tool_calls": [call], "refusal": None},
        {"role": "tool", "tool_call_id": "c1", "content": "Found."},
    ]
    (case,) = cases_of(project, "c.jsonl", [{"query": "Hi", "messages": messages}])
    rules, asking, result = case.messages
    assert (rules.role, rules.content) == ("developer", "Be brief.")
    assert [(call.name, call.id) for call in asking.tool_calls] == [("find", "c1")]
    assert (result.tool_call_id, result.content) == ("c1", "Found.")


def test_a_total_row_is_named_and_not_taken_for_an_empty_reply(project):
    project.write("log.csv", "id,query,output\na,Hi,\n")
    assert project.json("check", "log.csv").check("complete")["status"] == "fail"
    project.write("log.csv", "id,query,output\na,Hi,Hello\nTotal,,\n")
    ran = project.cli("check", "log.csv")
    assert (ran.code, 'log.csv:3: case "Total"' in ran.err) == (2, True)
