"""What reading promptfoo's configs adds to Backslide."""

from backslide.core.plugins import Plugin, SuiteKind

PLUGIN = Plugin(
    sections={"promptfoo": "backslide.promptfoo.checks:SECTION"},
    checks=("backslide.promptfoo.checks",),
    providers={"promptfoo": "backslide.promptfoo.providers:connect"},
    suite_kind=SuiteKind(
        key="promptfoo",
        names=("promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json"),
        pattern=r'(?m)^(?:\{?\s*")?(providers|targets|tests|prompts|defaultTest)"?\s*:',
        load="backslide.promptfoo.translate:translated",
    ),
    case_fields="backslide.promptfoo.checks:case_fields",
)
