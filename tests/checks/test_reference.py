"""The check reference in the manual says what the registry says."""

import runpy
from pathlib import Path

from backslide.checks.registry import all_checks

ROOT = Path(__file__).parents[2]


def test_the_reference_is_not_stale():
    page = runpy.run_path(str(ROOT / "tools" / "check_reference.py"))["page"]()
    saved = (ROOT / "docs" / "checks.md").read_text("utf-8")
    assert saved == page, "Run: python tools/check_reference.py"
    assert all(f"| `{name}` |" in page for name, one in all_checks().items() if one.listed)
