"""Splitting a difference into edits, and applying any of them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.blame.edits.prose import ProseEdits
from backslide.blame.edits.source import SourceEdits

WORDS = [
    "Be kind.",
    "Be brief.",
    "Use JSON",
    "- Cite it.",
    "# Rules",
    "{{ a.b }}",
    "用中文。",
    "é!",
]
GAPS = [" ", "  ", "\n", "\n\n", "\n  ", "\t", "\u2028", ""]
PROMPTS = st.lists(st.sampled_from(WORDS + GAPS), max_size=16).map("".join) | st.text(max_size=30)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "a", "no", "b: c", "two\nlines"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("pqrs"), inner),
    max_leaves=8,
)


def listed(old, new):
    return [(e.line, e.before, e.after) for e in ProseEdits("p", old, new).edits]


@given(PROMPTS, PROMPTS, st.randoms())
def test_no_edits_give_the_baseline_and_all_give_the_variant(old, new, random):
    prose = ProseEdits("p", old, new)
    assert prose.text(set()) == old
    assert prose.text(set(prose.edits)) == new
    assert bool(prose.edits) == (old != new)
    assert all(1 <= edit.line <= new[:-1].count("\n") + 1 for edit in prose.edits)
    mixed = prose.text({edit for edit in prose.edits if random.random() < 0.5})
    assert set(mixed) <= {*old, *new, " "}


@given(VALUES, VALUES, st.sampled_from([None, 1]))
def test_no_edits_give_the_old_settings_and_all_give_the_new(old, new, indent):
    old, new = (json.dumps({"a": value}, indent=indent) for value in (old, new))
    found = SourceEdits("f.json", old, new)
    assert (found.text(set()), found.text(set(found.edits))) == (old, new)
    assert bool(found.edits) == (old != new)


@pytest.mark.parametrize("indent", [None, 1])
def test_each_setting_is_an_edit_that_can_be_taken_back_alone(indent):
    old = {"a": 1, "b": ["x.txt", "y.txt"], "c": {"d": 0}}
    new = {"a": 2, "b": ["y.txt"], "c": {"d": 0, "e": 1}}
    found = SourceEdits("f.json", *(json.dumps(one, indent=indent) for one in (old, new)))
    mixes = [json.loads(found.text({edit})) for edit in found.edits]
    assert mixes == [old | {key: new[key]} for key in "abc"]


def test_a_nested_setting_that_is_added_is_one_edit():
    old, new = {"a": 1}, {"a": 1, "b": {"c": [{"d": 0}, {"e": "Some words."}]}}
    found = SourceEdits("f.json", *(json.dumps(one, indent=1) for one in (old, new)))
    assert len(found.edits) == 1


def test_lines_that_stay_are_no_edits_where_one_side_does_not_parse():
    old = '{\n  "model": "a",\n  "stop": ["b c", "d"],\n}\n'
    found = SourceEdits("f.json", old, old.replace("}", '  "n": 1\n}'))
    assert [(edit.before, edit.after) for edit in found.edits] == [("", '"n": 1')]


def test_code_beside_a_reworded_string_is_an_edit_of_its_own_line():
    source = 'ask("""Be kind.\nUse {}.""", heat={})\n'.format
    found = SourceEdits("a.py", source("JSON", 0), source("prose", 1))
    assert {(edit.line, edit.after) for edit in found.edits} == {
        (2, "Use prose."),
        (2, 'ask("""…""", heat=1)'),
    }


@pytest.mark.parametrize(
    ("old", "new", "edits"),
    [
        ("Be kind. Use JSON. Be brief.", "Be kind. Use prose. Be short.", [
            (1, "Use JSON.", "Use prose."), (1, "Be brief.", "Be short.")]),
        ("be kind\nuse JSON\n", "be kind\nuse prose\nsmile\n", [
            (2, "use JSON", "use prose"), (3, "", "smile")]),
        ("Be kind.\nUse JSON.\nBe brief.\n", "Be kind.\nBe brief.\n", [(2, "Use JSON.", "")]),
        ("Be kind. Use JSON.\nBe brief.\n", "Be kind.\nBe brief.\n", [(1, "Use JSON.", "")]),
        ("Use JSON.\nBe kind.\nSmile.\n", "Be kind.\nSmile.\nUse JSON.\n", [
            (3, "Use JSON.", "Use JSON.")]),
        ("Use JSON always.\n", "Smile.\nUse JSON at times.\n", [
            (1, "", "Smile."), (2, "Use JSON always.", "Use JSON at times.")]),
        ("Be kind.\nSmile.", "Be kind.\n\nSmile.", [(3, "Be kind.\nSmile.", "Be kind.\n\nSmile.")]),
        ("请用中文。只输出JSON。", "请用中文。随意回答。", [(1, "只输出JSON。", "随意回答。")]),
    ],
)  # fmt: skip
def test_edits_are_sentences_or_lines(old, new, edits):
    assert listed(old, new) == edits


def test_a_wrapped_sentence_is_one_edit_on_the_line_that_differs():
    start = "When a customer asks about an order that has not yet arrived, you\n"
    assert listed(f"{start}must apologise.", f"{start}must not apologise.") == [
        (2, f"{start}must apologise.", f"{start}must not apologise.")
    ]


@pytest.mark.parametrize(
    ("old", "new", "revert", "left"),
    [
        ("Hi.\nBye.\n", "Hi. Aa. Bb.\nBye.\n", "Bb.", "Hi. Aa.\nBye.\n"),
        ("Hi.\nBye.\n", "Hi. Aa. Bb.\nBye.\n", "Aa.", "Hi. Bb.\nBye.\n"),
        ("Hi.\n", "Hi.\n\nAa.\nBb.\n", "Aa.", "Hi.\n\nBb.\n"),
        ("Hi.\n", "Aa.\nBb.\nHi.\n", "Aa.", "Bb.\nHi.\n"),
        ("Hi.\n", "Hi.\nAa.\nBb.\n", "Bb.", "Hi.\nAa.\n"),
        ("- Hi\n  - Aa\n  - Bb\n- Bye", "- Hi\n- Bye", "- Bb", "- Hi\n  - Bb\n- Bye"),
    ],
)
def test_reverting_one_edit_keeps_the_layout(old, new, revert, left):
    prose = ProseEdits("p", old, new)
    assert prose.text({e for e in prose.edits if revert not in (e.before, e.after)}) == left
