"""What docs drafting adds to Backslide."""

from backslide.core.plugins import Command, Plugin

PLUGIN = Plugin(
    commands={
        "docs": Command(
            "Check model-drafted documentation on fixtures.", "backslide.drafting.docs_command:docs"
        ),
        "admit": Command(
            "Decide which models may draft which class of docs.",
            "backslide.drafting.admit_command:admit",
        ),
    },
    sections={"docs": "backslide.drafting.settings:SECTION"},
    checks=("backslide.drafting.checks",),
    key_variables=("DOCS_API_KEY", "DOCS_FALLBACK_API_KEY"),
    fixture="backslide.drafting.fixtures:DocsFixture",
    results="backslide.drafting.site:RESULTS",
)
