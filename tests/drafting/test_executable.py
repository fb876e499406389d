import pytest

from backslide.drafting.checks.executable import python_blocks


@pytest.mark.parametrize(
    "draft",
    [
        "```python\nx\n```",
        "~~~py\nx\n~~~",
        "````Python3 title='a'\nx\n````",
        "```{.python}\nx\n```",
        "```{code-cell} python\nx\n```",
        "1. Step\n\n   ```python\n   x\n   ```",
        "> ```python\n> x\n> ```",
        "```python\nx",
        "```pycon\n>>> x\n1\n```",
        "```\n>>> x\n1\n```",
    ],
)
def test_every_way_to_fence_is_found(draft):
    assert [code.strip() for code, _, _ in python_blocks(draft)] == ["x"]


def test_an_unlabelled_block_runs_only_if_it_is_plainly_python():
    draft = "```\nimport a\n```\n```\npip install a\n```\n```\n45\n```\n```pytest\nimport b\n```"
    assert [code for code, _, _ in python_blocks(draft)] == ["import a\n"]


def test_docs_checks_work_on_recorded_exchanges(project):
    project.write("note.md", "Keep this.\n")
    expect = {"executable": True, "symbols": True, "unstamped_numbers": True}
    expect |= {"allowed_sections": "Usage", "pinned_blocks": "note.md"}
    good = "## Usage\n`cache.get()` waits 30 s.\n\nKeep this.\n```python\npass\n```\n"
    bad = "## Other\n`cache.put()` waits 31 s.\n```python\npass\n```\n```python\n1 / 0\n```"
    source = "def get(wait=30): ..."
    cases = [{"context": source, "output": output, "expect": expect} for output in (good, bad)]
    project.write("log.jsonl", cases)
    ran = project.json("check", "log.jsonl")
    assert [ran.check(name, 0)["status"] for name in expect] == ["pass"] * 5
    assert [ran.check(name, 1)["status"] for name in expect] == ["fail"] * 5
    message = ran.check("executable", 1)["findings"][0]["message"]
    assert message.startswith("Python block 2 of 2")
    assert message.endswith("division by zero")
