"""Labelled sets, through the command line."""

import json
import re

import pytest

from backslide import check_output

COMPARE = ("compare", "--baseline", "old.txt")
INTENTS = ("refund", "delivery", "account")
MERGE = "Refunds are a delivery matter."


@pytest.fixture
def labelled(project, server):
    """36 rows. Rows 1 and 2 are always wrong, and the edit turns 10 refunds into deliveries."""

    def script(asked):
        row = int(asked.user.split()[1])
        merged = MERGE in asked.system and row % 3 == 0 and row < 30
        swapped = "Swap." in asked.system and row in (1, 4)
        wrong = merged or (row in (1, 2)) != swapped
        return INTENTS[(row + wrong) % 3]

    def suite(edit, check="label", **settings):
        rows = "".join(f"r{n},Row {n},{INTENTS[n % 3]}\n" for n in range(36))
        project.write("rows.csv", f"id,query,intent\n{rows}")
        text = f"Sort the query.\nUse one word.\n{edit}\nBe exact."
        project.suite("rows.csv", text, expect={check: "{{ intent }}"}, **settings)
        project.write("old.txt", "Sort the query.")

    server.script = script
    return suite


def test_a_fall_is_shown_blamed_and_accepted(project, labelled):
    labelled(MERGE)
    ran = project.json(*COMPARE, "--blame", "--markdown", "r.md", "--junit", "r.xml")
    assert (ran.code, len(ran.result["regressions"])) == (1, 10)
    old, new = (ran.result["labels"][side] for side in ("baseline", "variant"))
    assert (old["accuracy"], new["accuracy"]) == (34 / 36, 24 / 36)
    assert new["macro_f1"] == pytest.approx((4 / 15 + 22 / 33 + 22 / 24) / 3)
    assert new["confusion"]["refund"] == {"delivery": 10, "refund": 2}
    change = ran.result["labels"]["macro_f1_change"]
    assert change["low"] < change["value"] < change["high"] < 0
    assert [edit["after"] for edit in ran.result["blame"][0]["edits"]] == [MERGE]
    markdown, junit = ((project.root / name).read_text() for name in ("r.md", "r.xml"))
    for report in (ran.out, markdown, junit.replace("&gt;", ">")):
        assert re.search(r"refund -> delivery\W+10\b", report) and "94.4% -> 66.7%" in report
    project.cli("accept", "--reason", "Merged")
    assert project.cli(*COMPARE).code == 0


@pytest.mark.parametrize(
    ("check", "settings"), [("label", {}), ("equals", {"gate": {"by_rate": ["equals"]}})]
)
def test_a_flip_each_way_passes_and_drift_leaves_it_alone(project, labelled, check, settings):
    labelled("Swap.", check, drift=None, **settings)
    ran = project.json(*COMPARE)
    assert (ran.code, ran.result["calls"]["made"], ran.result["flags"]) == (0, 72, [])
    assert "1 worse, 1 better" in ran.out and "enough to see a fall of 25.0 points" in ran.out


def test_without_by_rate_one_row_gates(project, labelled):
    labelled("Swap.", "equals")
    assert project.json(*COMPARE).ids("regressions") == ["r4"]


@pytest.mark.parametrize(("minimum", "code"), [(None, 1), ("90%", 0), ("95%", 1)])
def test_run_holds_a_set_to_its_minimum(project, labelled, minimum, code):
    labelled("", gate={"min_rate": {"label": minimum}} if minimum else None)
    ran = project.cli("run")
    assert ran.code == code and "34 of 36 right" in ran.out
    assert ("min_rate" in ran.out) == (minimum is None)


def test_a_minimum_that_no_case_could_miss_is_refused(project):
    project.suite(["Hi"], gate={"min_rate": {"label": "90%"}})
    ran = project.cli("run")
    assert ran.code == 2 and 'no case has the check "label"' in ran.text


def test_a_minimum_whose_check_is_always_skipped_is_incomplete(project):
    project.suite(["Hi", "Bye"], expect={"cites": True}, gate={"min_rate": {"cites": "90%"}})
    ran = project.json("run")
    assert (ran.code, ran.result["verdict"]) == (3, "incomplete")
    assert ran.result["problems"] == ["2 cases: gate.min_rate: cites gave no rate to hold"]


@pytest.mark.parametrize("name", ["lable", "drift", "secrets"])
def test_a_check_that_has_no_rate_is_refused(project, labelled, name):
    labelled("", gate={"by_rate": [name]})
    ran = project.cli("run")
    assert ran.code == 2 and "backslide.yaml:1: gate.by_rate" in ran.err


@pytest.mark.parametrize(
    ("output", "setting", "right"),
    [
        ("Refund.", "refund", True),
        ('**"refund"**\n', "refund", True),
        ("not refund", "refund", False),
        ("-1", 1, False),
        ("*", "**", False),
        (json.dumps({"intent": "refund"}), "refund", False),
        ('```json\n{"intent": "Refund"}\n```', {"field": "intent", "is": "refund"}, True),
        ('{"a": [{"b": true}]}', {"field": "a.0.b", "is": True}, True),
        ('{"other": "refund"}', {"field": "intent", "is": "refund"}, False),
        ("refund", {"field": "intent", "is": "refund"}, False),
    ],
)
def test_what_counts_as_the_label(output, setting, right):
    result = check_output(output, expect={"label": setting})
    assert result.verdict == ("pass" if right else "review")


def test_a_fall_since_a_stored_run_is_seen_and_a_flip_is_not(project, labelled):
    labelled("")
    project.cli("run")
    for edit, code in (("Swap.", 0), (MERGE, 1)):
        labelled(edit)
        assert project.cli("compare", "--against-run", "last").code == code


def test_a_wrong_row_that_a_change_adds_needs_no_review(project, labelled):
    labelled("")
    rows = (project.root / "rows.csv").read_text()
    project.commit()
    labelled("Be quick.")
    project.write("rows.csv", f"{rows}added,Row 36,account\n")
    ran = project.json("compare", "--base", "HEAD")
    assert (ran.code, ran.result["new_failing"]) == (0, [])


def test_a_turns_label_counts_towards_the_rate(project, server):
    turns = [[{"query": f"Row {n}", "expect": {"label": "a"}}, "Thanks"] for n in range(10)]
    project.suite([{"turns": own} for own in turns], "New.")
    project.write("old.txt", "Old.")
    server.script = lambda a: "a" if "Row" in a.user and a.system + a.user != "New.Row 1" else "b"
    ran = project.json(*COMPARE)
    assert (ran.code, ran.result["labels"]["variant"]["accuracy"]) == (0, 0.9)


@pytest.mark.parametrize(("wrong", "code"), [(0, 0), (1, 0), (20, 1)])
def test_recorded_outputs_gate_on_their_rate_too(project, wrong, code):
    def rows(wrong):
        labels = [INTENTS[n % 3] for n in range(36)]
        return [
            {"query": f"Row {n}", "output": "other" if n < wrong else label, "intent": label}
            for n, label in enumerate(labels)
        ]

    project.write("old.jsonl", rows(0))
    project.write("new.jsonl", rows(wrong))
    project.suite(prompt=None, model=None, expect={"label": "{{ intent }}"}, gate={"cost": "+5%"})
    ran = project.json("compare", "--baseline", "old.jsonl", "--cases", "new.jsonl")
    assert (ran.code, ran.result["rates"][0]["worse"]) == (code, wrong)
    assert len(ran.ids("regressions")) == (wrong if code else 0)
    assert "gate.cost was not tested" in ran.out
    assert "--patch" not in ran.out and "unknown" not in ran.out


@pytest.mark.parametrize(("minimum", "code"), [(None, 1), ("90%", 1), ("50%", 0)])
def test_the_rows_of_a_new_prompt_are_held_as_in_a_run(project, server, minimum, code):
    """A quarter of them are wrong. The older rows, which are all right, do not make up for it."""

    def rows(name, size):
        return [{"query": f"{name} {n}", "expect": {"label": "a"}} for n in range(size)]

    project.write("cases/old.jsonl", rows("Old", 20))
    project.suite("cases", gate={"min_rate": {"label": minimum}} if minimum else {})
    project.commit()
    project.write("new.txt", "Sort.")
    project.write("cases/new.yaml", {"prompt": "new.txt", "cases": rows("New", 4)})
    server.script = lambda asked: "b" if asked.user == "New 0" else "a"
    ran = project.json("compare", "--base", "HEAD")
    assert (ran.code, len(ran.result["new_failing"])) == (code, code)
