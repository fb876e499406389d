import pytest
from hypothesis import given
from hypothesis import strategies as st

from backslide.checks.pinned import Pinned, unpinned
from backslide.core.types import Case
from support.checking import checked

BLOCK = "> **Note:** keep 2 copies.\n> Never share them"


@pytest.mark.parametrize(
    "draft",
    [
        BLOCK,
        f"Intro.\n\n{BLOCK}\n\nMore.".replace("\n", "\r\n"),
        f"<!-- {BLOCK} -->\n\n{BLOCK}",
        f"<details><summary>x</summary>y</details>\n\n{BLOCK}",
        f"<!-- human-review -->\n{BLOCK}\n<!-- /human-review -->",
        f"Use `<details>` or `<!--`.\n\n{BLOCK}",
        f"```html\n<div hidden>\n```\n{BLOCK}",
    ],
)
def test_a_visible_copy_passes(draft):
    assert checked("pinned_blocks", draft, BLOCK).status == "pass"


@pytest.mark.parametrize(
    "around",
    [
        "<!--\n{}\n-->",
        "<div>\n<!--\n\n{}\n\n-->",
        "<!-- never closed\n\n{}",
        "```\n{}\n```",
        "~~~markdown\n{}",
        "<details>\n\n{}\n\n</details>",
        '<div style="display: none"><div></div>\n\n{}\n\n</div>',
        "<span hidden>{}</span>",
        "<script>\n{}\n</script>",
        '[x]: /url "{}"',
    ],
)
def test_a_hidden_copy_fails(around):
    assert checked("pinned_blocks", around.format(BLOCK), BLOCK).cause == "pinned block hidden"


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("2", "3", "+> **Note:** keep 3 copies."),
        ("copies.", "copies.  ", "copies.··"),
        ("keep 2", "keep\xa02", "keep\\xa02"),
        ("them", "themselves", "+> Never share themselves"),
    ],
)
def test_a_change_is_shown_as_a_diff(old, new, shown):
    changed = BLOCK.replace(old, new)
    draft = f"Intro.\n\n{changed}\n\nMore."
    (finding,) = checked("pinned_blocks", draft, BLOCK).findings
    assert shown in finding.message
    assert draft[finding.start : finding.end] == changed


def test_a_missing_block_is_named():
    assert checked("pinned_blocks", "Other words.", BLOCK).cause == "pinned block missing"


def test_a_pinned_file_that_is_not_markdown_may_be_fenced(project):
    project.write("snippet.toml", "a = 1\n")
    assert checked("pinned_blocks", "```toml\na = 1\n```", "snippet.toml").status == "pass"
    assert checked("pinned_blocks", "<!-- a = 1 -->", "snippet.toml").status == "fail"


def test_a_missing_file_is_not_taken_for_text(project):
    with pytest.raises(ValueError, match="cannot be read"):
        checked("pinned_blocks", "note.md", "note.md")


@given(st.text(), st.text())
def test_blanking_keeps_every_offset(before, after):
    case = Case("c", expect={"pinned_blocks": (Pinned("b", BLOCK),)})
    blanked = unpinned(case, f"{before} {BLOCK} {after}")
    assert blanked == f"{before} " + "\n" * len(BLOCK) + f" {after}"
