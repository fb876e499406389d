"""Sentences, Markdown and negation."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backslide.text.claims import mentions
from backslide.text.markdown import line_starts, parse, prose
from backslide.text.negation import Stance, negations
from backslide.text.sentences import sentences

_MARKS = r"""
    * ** _ ` ``` ~~ [ ] ( ) ](x) ![ < > <b> </b> <!-- --> &amp; \ # - 1. | . ? 。 " ' :
    word Not 日本 😀
"""
MARKS = [*_MARKS.split(), "\ud83d", "\0", " ", " ", "    ", "\n", "\n\n", "\r\n", "\r"]
MARKDOWN = st.lists(st.sampled_from(MARKS), max_size=20).map("".join)
WORDS = st.lists(st.sampled_from(["idle", "limit", "45", "größe", "rows"]), min_size=1, max_size=4)


def split(text):
    return [text[start:end] for start, end in sentences(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Smith paid $4.50, e.g. by card.", "It\nwrapped 😀 here.", "Did it?"],
        ['"It is simple.', 'They make it up!"', '"Why?" she asked.'],
        ["**No.**", "(It is not.)", "See v1.2."],
        ["逾時為30秒。", "重試99次。"],
        ["[It is simple.", "They make it up.]"],
        ["（这是。", "那是。）"],
        ["It is simple. [doc-1]", "They make it up. [doc-2] [3]"],
        ["<p>It is simple.</p>", "<p>They make it up.</p>"],
    ],
)
def test_sentences(expected):
    assert split(" ".join(expected)) == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_headings_items_and_rows_are_sentences_without_their_markers(newline):
    text = "# Title\nIntro:\n1. One\n   more\n2. Two. Three\n\n---\n| a |\n|---|\n| b |\n"
    expected = ["Title", "Intro:", f"One{newline}   more", "Two.", "Three", "| a |", "| b |"]
    assert split(text.replace("\n", newline)) == expected


@pytest.mark.parametrize("line", ["- a *b*\n", "1. a\r\n", "# a\n", "a\n\n", "> a\n"])
@pytest.mark.parametrize("around", ["{}", "```\n{}```\nz", "<!--\n{}-->\n\nz", "{}\n    z\n"])
def test_a_thousand_plain_lines_are_read_as_a_few_are(line, around):
    few, many = (prose(around.format(line * count)) for count in (3, 1200))
    at = around.index("{}") + len(line)
    assert many == few[:at] + few[at : at + len(line)] * 1197 + few[at:]


def test_a_long_paragraph_is_split_like_a_short_one():
    assert (
        split("It ships today, at 4.50 a box. " * 999) == ["It ships today, at 4.50 a box."] * 999
    )


@settings(max_examples=500)
@given(MARKDOWN)
def test_sentences_are_ordered_trimmed_and_lose_no_word(text):
    edges = [edge for span in sentences(text) for edge in span]
    assert edges == sorted(edges)
    assert all(sentence and sentence == sentence.strip() for sentence in split(text))
    if "```" not in text and "~~~" not in text:
        assert "".join(split(text)).count("word") == text.count("word")


@pytest.mark.parametrize(
    ("text", "seen"),
    [
        ("## A *b* __c__ snake_case 2*3 a * b", "A b c snake_case 2*3 a * b"),
        ("> 1. a `b` ``c ` d`` \\*e `f", "a *e `f"),
        ("[a](http://b 'c') ![d](e) [f][g] <http://h>\n\n[g]: http://i", "a f http://h"),
        ("a\n\n```\nb\n```\n\n    c\n\n- d\n  ~~~\n  e\n  ~~~", "a d"),
        ("<!-- a\n\nb -->\n<p>c &lt; d</p><script>e</script>", "c < d"),
        ("a <!-- b", "a <!-- b"),
        ("`<!--` a `-->`", "a"),
    ],
)
def test_prose_is_what_a_reader_sees(text, seen):
    assert " ".join(prose(text).split()) == seen


def test_inline_code_can_be_kept():
    assert prose("a `*b*`", inline_code=True) == "a  *b* "


def test_token_lines_map_to_offsets():
    text = "a\r\n\r# b\u2028c\n"
    heading = next(token for token in parse(text) if token.type == "heading_open")
    assert [line_starts(text)[line] for line in heading.map] == [4, len(text)]


@settings(max_examples=500)
@given(MARKDOWN)
def test_prose_only_blanks(text):
    seen = prose(text)
    assert all(new in (old, " ") for old, new in zip(text, seen, strict=True))
    assert re.findall(r"[\r\n]", seen) == re.findall(r"[\r\n]", text)


@given(WORDS, st.data())
def test_a_claim_shows_through_any_emphasis_and_wrapping(words, data):
    dress = st.sampled_from(["{}", "*{}*", "**{}**", "`{}`", "[{}](x)", "<em>{}</em>"])
    gaps = st.sampled_from([" ", "\n", "\r\n", "  ", "&nbsp;"])
    written = "".join(data.draw(gaps) + data.draw(dress).format(word) for word in words)
    claim = " ".join(words)
    assert [found.stance for found in mentions(claim, f"It has{written}.")] == [Stance.AFFIRMED]
    assert [found.stance for found in mentions(claim, f"It has no{written}.")] == [Stance.DENIED]


@settings(max_examples=300)
@given(MARKDOWN)
def test_mentions_point_at_the_claims_words(text):
    for found in mentions("word", text):
        assert text[found.start : found.end] == "word"


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("You cannot, and we WON’T or are unable to.", ["cannot", "WON’T", "unable"]),
        ("No, there is no fee.", ["no"]),
        ("Don't hesitate: it is not only a note, no matter what.", []),
        ("Es gibt keine Gebühr, 没有费用", ["keine", "没"]),
    ],
)
def test_negations(sentence, expected):
    assert [sentence[start:end] for start, end in negations(sentence)] == expected


@pytest.mark.parametrize(
    "expected",
    [
        ["Ja, alle Preise gelten inkl. Mehrwertsteuer.", "Der Versand ist frei."],
        ["Ja, sie kommt am 3. Mai bei Ihnen an."],
        ["Sie wohnt im 3. Stock links.", "Es sind 30.", "Danach kommt nichts mehr."],
        ["La Sra. García vive en la Avda. Mayor, pág. 3 del libro."],
        ["M. Dupont arrive demain avec sa femme.", "Il reste deux jours."],
        ["Он живёт на ул. Ленина, т.е. Рядом с нами.", "Это близко."],
        ["Dat kost tien euro incl. BTW, o.a. Amsterdam doet mee."],
        ["Zamówienie dotrze ok. 3 maja, tj. w piątek.", "Dziękujemy za zakupy."],
        ["Vi levererar t.ex. den 3 maj, dvs. på fredag."],
        ["Pakken kommer 3. mai til deg, og den er ikke stor."],
    ],
)
def test_sentences_follow_the_texts_language(expected):
    assert split(" ".join(expected)) == expected
