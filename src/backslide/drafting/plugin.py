"""What docs drafting adds to Backslide."""

from backslide.core.plugins import Command, Example, Plugin

PLUGIN = Plugin(
    commands={
        "docs": Command(
            "Check model-drafted documentation on fixtures.", "backslide.drafting.commands:docs"
        ),
        "admit": Command(
            "Decide which models may draft which class of docs.",
            "backslide.drafting.commands:admit",
        ),
    },
    sections={"docs": "backslide.drafting.settings:SECTION"},
    checks=("backslide.drafting.checks",),
    key_variables=("DOCS_API_KEY", "DOCS_FALLBACK_API_KEY"),
    fixture="backslide.drafting.fixtures:DocsFixture",
    example=Example(
        "docs",
        "Start a suite for model-drafted documentation instead.",
        steps=(
            "Try the fixtures, with no model: backslide docs --stub",
            "Set DOCS_BASE_URL, DOCS_API_KEY and DOCS_MODEL, and get a first verdict: "
            "backslide docs",
        ),
        key="DOCS_API_KEY",
        variables=("DOCS_BASE_URL", "DOCS_MODEL"),
    ),
    results="backslide.drafting.screens:RESULTS",
)
