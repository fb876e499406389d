import pytest

from backslide.core.errors import UsageError
from backslide.core.files import parse_data
from backslide.core.validation import Tracked

TEXT = "about: lamps\nempty: []\nmodel:\n  name: m\n  seed: 0\n"


def tracked(text=TEXT):
    return Tracked(parse_data(text, "a.yaml"))


def test_a_file_that_is_read_whole_passes():
    top = tracked()
    top.ignore("about")
    assert top["model"] == {"name": "m", "seed": 0}
    top.refuse_unread()


def test_a_leftover_in_a_section_is_named_with_its_line():
    top = tracked()
    top.ignore("about")
    assert top.section("model").get("name") == "m"
    assert "seed" in top.section("model")
    with pytest.raises(UsageError, match=r"a\.yaml:5: model\.seed: is not read.* Move it\."):
        top.refuse_unread("Move it.")


def test_a_slip_is_told_the_key_that_was_looked_for():
    top = tracked("temprature: 1\n")
    assert top.get("temperature") is None
    with pytest.raises(UsageError, match='Did you mean "temperature"'):
        top.refuse_unread()


def test_a_second_spelling_is_a_leftover():
    top = tracked("id: a\nname: b\n")
    assert top.first("id", "name") == "a"
    with pytest.raises(UsageError, match=r"a\.yaml:2: name: is not read"):
        top.refuse_unread()


def test_a_section_must_be_a_mapping():
    with pytest.raises(UsageError, match=r"a\.yaml:1: about: should be a mapping"):
        tracked().section("about")
