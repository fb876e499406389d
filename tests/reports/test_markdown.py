"""--markdown: within GitHub's limits, and no text of a model's or a user's acts as markup."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from backslide.core.grades import Mode, Severity
from backslide.reports.markdown import markdown
from backslide.reports.view import view_of
from backslide.results.comparison import Blame, BlamedEdit, CategoryRate
from backslide.results.run import Cluster
from support.reporting import AWKWARD, broken_suite, comparison, entry
from support.server import failure

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
OUR_HTML = re.compile(r"<details><summary>[\w ]+ \([\d,]+\)</summary>|</details>")


def everywhere(text):
    """A comparison with this text in every field that a model or a user fills."""
    one = entry(text, query=text, reason=text, variant=text, note=text)
    cluster = Cluster(
        Mode.INSTRUCTION, ("never_say",), text, Severity.HIGH, (text, "b"), (), text, text
    )
    return comparison(
        one,
        replace(one, case="b", diff=f"---\n+++\n{text}"),
        fixes=(one,),
        notes=(text,),
        problems=(text,),
        breaches=(text,),
        clusters=(cluster,),
        categories=(CategoryRate(text, 2, 1, 0.5, 0.1, 0.9), CategoryRate("b", 2, 0, 0, 0, 0.6)),
        blame=(Blame((text,), False, (BlamedEdit(text, 1, text, text),), note=text),),
    )


def assert_inert(report):
    tokens = PARSER.parse(report)
    inline = [child for token in tokens for child in token.children or ()]
    html = [token.content.strip() for token in tokens if token.type == "html_block"]
    assert all(OUR_HTML.fullmatch(block) for block in html)
    assert len(html) == 4
    assert sum(token.type == "heading_open" for token in tokens) == 1
    allowed = {"text", "code_inline", "strong_open", "strong_close", "hardbreak"}
    assert {child.type for child in inline} <= allowed
    outside_code = " ".join(child.content for child in inline if child.type == "text")
    assert not re.search(r"[@#$<\[`]|://|www\.\w|GH-\d|:\w+:(?<!\d:)", outside_code)
    assert not re.search(r"^\s*::|##\[", report, re.MULTILINE)


def test_a_comparison_shows_the_verdict_the_modes_the_break_and_the_fix(project):
    broken_suite(project)

    project.cli("compare", "--markdown", "comment.md")

    report = (project.root / "comment.md").read_text(encoding="utf-8")
    assert "REVIEW: 1 of 3 cases regressed" in report.split("\n")[0]
    assert "| instruction | 2/3 | 2/3 | 1 | 1 | **REVIEW** |" in report
    assert "-Try us today.\n+Try Globex today." in report
    assert "Fixes (1)" in report
    assert "Left out" not in report


def test_an_incomplete_run_says_why(project, server):
    project.suite()
    server.answers(failure(401))

    project.cli("run", "--markdown", "comment.md")

    report = (project.root / "comment.md").read_text(encoding="utf-8")
    assert "INCOMPLETE" in report.split("\n")[0]
    assert "401" in report


def test_only_a_verified_edit_is_called_the_cause():
    result = everywhere("text")
    verified = replace(result, blame=(replace(result.blame[0], verified=True),))

    assert "Caused by" not in markdown(view_of(result))
    assert "Caused by" in markdown(view_of(verified))


@pytest.mark.parametrize("text", [AWKWARD, "`" * 300 + " @someone", "a\r@someone\r# b", "1. x", ""])
def test_awkward_text_stays_text(text):
    report = markdown(view_of(everywhere(text)))

    assert_inert(report)
    assert "`" * 80 not in report


@given(st.lists(st.sampled_from([*"`*_<>[]()!@#|\\~:.\n\r\t -a1", "```", "::", "www.", "<b>"])))
def test_any_text_stays_text(pieces):
    assert_inert(markdown(view_of(everywhere("".join(pieces)))))


@pytest.mark.parametrize("word", ["word ", "🚚", "\x00", "` "])
def test_a_huge_result_fits_a_comment_and_says_what_it_left_out(word):
    result = everywhere(f"{word * 20} " * 100)
    many = tuple(replace(result.regressions[0], case=f"case-{n}", note="") for n in range(300))
    result = replace(
        result, regressions=many, clusters=result.clusters * 50, notes=result.notes * 50
    )

    report = markdown(view_of(result))

    assert len(report.encode()) <= 65_536
    assert_inert(report)
    shown = len(set(re.findall(r"`case-\d+`", report)))
    assert shown
    assert f"{300 - shown} of 300 cases" in report.rpartition("**Left out**")[2]
