"""The manual's examples run, its links lead somewhere, and its generated reference is fresh."""

import ast
import re
import runpy
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from backslide.cli.app import build_app
from backslide.core.files import parse_data
from backslide.suite.settings import parse_settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
EACH_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def tokens(page):
    return MarkdownIt().parse(page.read_text(encoding="utf-8"))


def fences(page):
    """Each fence's language, title and text."""
    for token in tokens(page):
        if token.type == "fence":
            title = re.search(r'title="(.+?)"', token.info)
            yield token.info.partition(" ")[0], title and title[1], token.content


def commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if words[:1] == ["backslide"]:
            ends = [i for i, word in enumerate(words) if word in ("|", "||", "&&", ">", ">>")]
            yield words[1 : min(ends, default=None)]


@EACH_PAGE
def test_every_example_is_valid(page):
    for language, title, text in fences(page):
        if language == "python":
            compile(text, page.name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        elif title == "backslide.yaml":
            assert parse_settings(parse_data(text, page.name)).version == 1
        elif language == "sh":
            for arguments in commands(text):
                assert build_app().parse_args(arguments)[0]


@pytest.mark.parametrize(
    "name", ["suites.md", "prompts.md", "cases.md", "applications.md", "judge.md"]
)
def test_a_pages_files_and_commands_work_together(project, server, name):
    server.script = lambda asked: (
        '{"score": 4, "pass": true}' if "JSON only" in asked.system else "It is on its way."
    )
    examples = list(fences(ROOT / "docs" / name))
    for _, title, text in examples:
        if title:
            project.write(title, text)
    project.commit()
    ran = [project.cli(*c) for kind, _, text in examples if kind == "sh" for c in commands(text)]
    assert [one.code for one in ran] == [0] * len(ran), [one.text for one in ran]
    assert list(project.root.glob(".backslide/*"))


def test_the_api_page_runs(project):
    examples = list(fences(ROOT / "docs/api.md"))
    for _, title, text in examples:
        if title:
            project.write(title, text)
    programs = [text for language, title, text in examples if language == "python" and not title]
    assert len(programs) >= 3
    for number, program in enumerate(programs):
        runpy.run_path(str(project.write(f"example_{number}.py", program)))


@EACH_PAGE
def test_every_link_leads_somewhere(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    for link in filter(None, (child.attrGet("href") or child.attrGet("src") for child in inline)):
        if "://" in link:
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[2:] if f"docs/{page.name}" not in readme] == []


def test_the_command_reference_is_fresh():
    tool = runpy.run_path(str(ROOT / "tools/cli_reference.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["reference"](), "run `make docs`"
