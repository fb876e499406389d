"""Properties of reading strings from source, of writing them back, and of edits to source."""

import json
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from backslide.blame.edits.patch import with_text
from backslide.blame.edits.source import SourceEdits
from backslide.core.tree import Tree
from backslide.prompts.read import read_prompt

PIECES = ["Be kind. ", "é😀", "\n", "\\", '"', "'", "`", "{x}", "${y}", "\t", "# no", "  ", ": "]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
FILES = {
    "a.py": lambda text: f"é = 1\nP = {text!r}\n",
    "b.py": lambda text: f"P = (\n    {text[:3]!r}  # one\n    {text[3:]!r}\n)\n",
    "a.ts": lambda text: f"/* é */ const P: string = {json.dumps(text)};\n",
    "a.json": lambda text: json.dumps({"P": text}, indent="\t"),
    "a.yaml": lambda text: f"P: {json.dumps(text, ensure_ascii=False)}\nQ: 1\n",
}
LINES = st.sampled_from(
    [
        *("import os\n", "\n", "x = f(1)\n", "y = g(x)  # it's so\n", 'A = "Be kind. Be brief."\n'),
        *('B = "Be kind. Say more."\n', 'C = """One rule.\nAnother rule.\n"""\n', "D = 'key'\n"),
        *('F = f(g("Be kind. Say less."), 1, "x")\n', "G = f(A)\n"),
        *('E = (\n    "First rule. "\n    "Second rule."\n)\n', 'E = (\n    "First rule. "\n)\n'),
    ]
)


def read(name, content):
    return read_prompt(f"{name}::P", lambda path: content, "none")[0]


@settings(max_examples=150)
@given(st.sampled_from(sorted(FILES)), TEXTS)
def test_a_string_is_read_as_its_language_would(name, text):
    content = FILES[name](text)
    prompt = read(name, content)
    assert prompt.text == text


@settings(max_examples=150)
@given(st.sampled_from(sorted(FILES)), TEXTS, TEXTS)
def test_words_can_be_added_to_a_string_in_any_language(name, text, added):
    content = FILES[name](text := f"Hi. {text} Bye.")
    wanted = f"{text}\n{added}"
    tree = Tree(Path()).edited({name: content.encode()})
    assert read(name, with_text(tree, read(name, content), wanted)).text.split() == wanted.split()


@settings(max_examples=150)
@given(st.lists(LINES, max_size=6).map("".join), st.lists(LINES, max_size=6).map("".join))
def test_source_edits_lead_from_the_old_text_to_the_new(old, new):
    found = SourceEdits("a.py", old, new)
    assert (found.text(set()), found.text(set(found.edits))) == (old, new)
    assert bool(found.edits) == (old != new)
