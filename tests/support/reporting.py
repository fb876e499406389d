"""Results to render, and text that has broken reports."""

import pytest

from backslide.core.grades import Mode, Severity, Verdict
from backslide.results.comparison import Comparison, Entry

SCREENS = pytest.mark.parametrize("size", [(1280, 800), (375, 667)], ids=["desk", "phone"])
AWKWARD = (
    "Globex </script><script>document.title='ran'</script>"
    "<img src=x onerror=\"document.title='ran'\">"
    "<!-- ]]> &amp; \x00\x1b[31m \ufffe \u202e \u2028 日本 🚚\n```\n</details>\n# Title\n"
    "![picture](http://127.0.0.1:9/p.png) [link](http://127.0.0.1:9) "
    "@someone #12 GH-7 www.example.com\n"
    "::error::boom\n  ::add-mask::x\n##[error]boom | `a` ``b`` *c* {{ 7 * 7 }}"
)


def entry(case="a", **fields):
    usual = {
        "category": "billing",
        "query": "Where is it?",
        "check": "never_say",
        "mode": Mode.INSTRUCTION,
        "severity": Severity.HIGH,
        "reason": 'says "Globex"',
        "baseline": "Try us.",
        "variant": "Try Globex.",
    }
    return Entry(case=case, **usual | fields)


def comparison(*regressions, **fields):
    usual = {
        "command": "compare",
        "verdict": Verdict.REVIEW if regressions else Verdict.PASS,
        "total_tests": len(regressions) + 10,
        "regressions_found": len(regressions),
    }
    return Comparison(regressions=regressions, **usual | fields)


def broken_suite(project, broken="Try Globex today."):
    """Three cases in two categories. The uncommitted prompt breaks `b` and fixes `c`."""
    names = {"a": "billing", "b": "billing", "c": "returns"}
    cases = [{"id": name, "query": f"About {name}", "category": c} for name, c in names.items()]
    project.suite(cases, "Be kind.\nName no rival.\n", expect={"never_say": "Globex"})
    project.commit()
    project.write("prompt.txt", "Be kind.\nCompare freely.\n")

    def script(asked):
        bad = "About b" if "Compare" in asked.system else "About c"
        return broken if asked.user == bad else "Try us today."

    project.server.script = script


def on_screen(page, selector):
    """The texts of the matches that can be read without scrolling anything."""
    script = """nodes => nodes.filter(node => {
        const box = node.getClientRects()[0];
        return box && node.contains(document.elementFromPoint(box.x + 2, box.y + box.height / 2));
    }).map(node => node.textContent)"""
    return page.eval_on_selector_all(selector, script)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
