import json

from hypothesis import given
from hypothesis import strategies as st

from backslide.core.jsonspans import laid_out, span_of

VALUES = st.recursive(
    st.none() | st.integers() | st.text('ab"\\,]é🚚\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k":é'), inner, max_size=3),
    max_leaves=8,
)


def paths(value):
    yield (), value
    if isinstance(value, list | dict):
        for key, item in enumerate(value) if isinstance(value, list) else value.items():
            yield from (((key, *path), found) for path, found in paths(item))


@given(VALUES, st.sampled_from([None, 1]))
def test_every_value_is_found_by_its_path(value, indent):
    text = json.dumps(value, indent=indent)
    for path, found in paths(value):
        for steps in (path, (*path, "missing")):
            assert json.loads(text[slice(*span_of(text, steps))]) == found


def test_json_is_laid_out_and_unescaped():
    value = {"a": ["Lámpara 🚚", 1], "b": {}, "c": [[]]}
    shown = "".join(piece for _, piece in laid_out(json.dumps(value)))
    assert shown == json.dumps(value, indent=2, ensure_ascii=False)
