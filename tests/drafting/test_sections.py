import pytest

from backslide.checks.pinned import Pinned
from support.checking import checked

ALLOWED = ["Usage", "Limits", "See also"]


@pytest.mark.parametrize(
    "draft",
    [
        "## Usage\n## Limits\n## See also",
        "## Limits",
        "---\ntitle: Pool\ntags:\n  - api\n- pool\n---\n\n# Pool\n## Usage",
        "# Pool\n## Usage\n### Example\n### Limits\n## Limits",
        "# Usage\n## Example\n# Limits",
        "# Usage\n## Usage\n## Limits",
        "Usage\n-----\ntext\n\n## **limits:** ##",
        "## 1. Usage\n## 2. `Limits`",
        "## Usage\n```sh\n# Install\n## Other\n```\n<!--\n<h2>Other</h2>\n## Other\n-->",
    ],
)
def test_an_ordered_subset_passes(draft):
    assert checked("allowed_sections", draft, ALLOWED).status == "pass"


@pytest.mark.parametrize(
    ("draft", "cause"),
    [
        ("## Usage\n## Pricing", "section not allowed"),
        ("# Pool\n## Pricing", "section not allowed"),
        ("## Usage\n# Pricing", "section not allowed"),
        ("### Pricing\n## Usage", "section not allowed"),
        ("## Usage\n\nPricing\n---", "section not allowed"),
        ("## Usage\n\n<h2>Pricing</h2>", "section not allowed"),
        ("## Usage\n> ## Pricing", "section not allowed"),
        ("# Pool\nThe source, copied out.", "no sections"),
        ("---\nPricing\n---\n## Usage", "section not allowed"),
        ("## Limits\n## Usage", "sections out of order"),
        ("## Usage\n## Usage", "section repeated"),
        ("```markdown\n## Pricing\n```", "code fence"),
        ("```\n## Pricing\n```", "code fence"),
    ],
)
def test_anything_else_fails(draft, cause):
    assert checked("allowed_sections", draft, ALLOWED).cause == cause


def test_a_pinned_heading_is_exempt():
    expect = {"pinned_blocks": (Pinned("b", "## Licence\nMIT."),)}
    result = checked("allowed_sections", "## Usage\n## Licence\nMIT.", ALLOWED, expect=expect)
    assert result.status == "pass"


def test_a_flood_of_lines_is_refused_and_never_passes():
    assert checked("allowed_sections", "## Usage\n" + "- a\n" * 20_000, ALLOWED).status == "error"
