"""The JSON and YAML parsers."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.core.errors import UsageError
from backslide.core.jsontext import JsonError, dump_document, parse_json
from backslide.core.yamltext import parse_yaml

text = st.text(st.characters(codec="utf-8", max_codepoint=0xFFFF), max_size=10)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(10**9), 10**9) | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=8,
)


@given(st.dictionaries(text, values, min_size=1, max_size=3))
def test_a_document_written_in_pieces_reads_back(value):
    assert parse_json("".join(dump_document(value))) == value


@given(values)
def test_yaml_reads_json_as_json_does(value):
    assert parse_yaml(json.dumps(value), "x.yaml") == value


@given(st.text("ab:-[]{},&*!|>'\"#%@ \n\t?<1.", max_size=25))
def test_any_yaml_is_read_or_refused_with_a_line(typed):
    try:
        json.dumps(parse_yaml(typed, "x.yaml"))
    except UsageError as error:
        assert str(error).split(":")[1].isdigit()


@pytest.mark.parametrize("bad", ['{"a": NaN}', '{"a": 1, "a": 2}', "[" * 5000, "1" * 5000, ""])
def test_json_is_strict(bad):
    with pytest.raises(JsonError):
        parse_json(bad)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[Total:, :), why?]", ["Total:", ":)", "why?"]),
        ('{"a" :1, "b":[2]}', {"a": 1, "b": [2]}),
        ("- \"\\\\\\ud83d\\ude00\"\n- '\\ud83d'", ["\\😀", "\\ud83d"]),
        ("a: |\n  \tx\n  y\nb: x\u2028y", {"a": "\tx\ny\n", "b": "x\u2028y"}),
        ("[&x 1, &x 2, *x]", [1, 2, 2]),
        ("[&gpt-4.1 a, &réponse b, *gpt-4.1, *réponse]", ["a", "b", "a", "b"]),
        ("a: | # A note.\n  \tx\nb: >\n  \tx\n  y\n", {"a": "\tx\n", "b": "\tx\ny\n"}),
        ('- "<a>\n  \tb"\n- >\n  <a>\n  \tb\n  c\n', ["<a> b", "<a>\n\tb\nc\n"]),
        ('{\n\t"\\ud83d\\ude00":\t[\n\t\t"\ufdd0"\n\t]\n}', {"😀": ["\ufdd0"]}),
    ],
)
def test_yaml_1_2_is_read_where_it_differs_from_1_1(text, value):
    assert parse_yaml(text, "a.yaml") == value


def test_a_character_that_yaml_refuses_is_named_with_its_line():
    with pytest.raises(UsageError, match=r"a\.yaml:2: invalid YAML: found character '\\t' that"):
        parse_yaml("é:\n\tb: 1\n", "a.yaml")
