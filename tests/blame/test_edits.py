"""Splitting a difference into edits, and applying any of them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.blame.edits.edit import Edit
from backslide.blame.edits.prose import ProseEdits
from backslide.blame.edits.rewrite import NoPatch, rewritten
from backslide.blame.edits.values import ValueEdits
from backslide.core.files import parse_data
from backslide.core.jsontext import dump_json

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


@given(VALUES, VALUES)
def test_no_edits_give_the_old_value_and_all_give_the_new(old, new):
    values = ValueEdits(old, new, lambda keys, before, after: Edit("f", 1, "", ""))
    assert dump_json(values.value(set())) == dump_json(old)
    assert dump_json(values.value(set(values.edits))) == dump_json(new)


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


@given(VALUES, VALUES, st.booleans())
def test_a_file_can_be_rewritten_to_any_value(old, new, as_json):
    def block(value, indent):
        if not (value and isinstance(value, dict | list)):
            return f" {dump_json(value)}  # why\n"
        items = value.items() if isinstance(value, dict) else ((None, item) for item in value)
        lines = (f"{indent}{f'{k}:' if k else '-'}{block(v, indent + '  ')}" for k, v in items)
        return "\n" + "".join(lines)

    text = dump_json({"a": old, "z": 1}) if as_json else f"a:{block(old, '  ')}z: 1  # kept\n"
    name, wanted = "f.json" if as_json else "f.yaml", {"a": new, "z": 1}
    written = rewritten(parse_data(text, name), wanted)
    assert parse_data(written, name).value == wanted
    assert as_json or written.endswith("z: 1  # kept\n")


def test_a_change_that_an_anchor_would_spread_is_refused():
    with pytest.raises(NoPatch, match="by hand"):
        rewritten(parse_data("a: &x one\nb: *x\n", "f.yaml"), {"a": "two", "b": "one"})
