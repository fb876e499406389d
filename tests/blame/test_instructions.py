"""What counts as an instruction, and the checks that it maps to."""

from pathlib import Path

import pytest

from backslide.blame.coverage.instructions import removals
from backslide.blame.coverage.suggest import suggestions
from backslide.checks.registry import all_checks
from backslide.core.version import Feature, ModelSpec, PromptFile, Version

PROMPT = """\
# Support
Be kind. Be brief.

Rules:
- No rivals
{% if vip %}Offer a gift.{% endif %}
<context>
Context: {{ context }}
</context>
---
```json
{"a": 1}
```
"""


def test_instructions_are_what_says_something():
    assert [(one.line, one.text) for one in removals(PromptFile("p", PROMPT))] == [
        (2, "Be kind."),
        (2, "Be brief."),
        (5, "- No rivals"),
        (6, "{% if vip %}Offer a gift."),
        (11, '```json\n{"a": 1}\n```'),
    ]


def test_a_removal_leaves_the_rest_as_it_was():
    file = PromptFile("p", "Aa. Bb.\n\nCc.\n{% if x %}Dd\nEe{% endif %}\nFf.\n")
    version = Version("v", ModelSpec("openai:x"), Feature((file,)))
    left = [one.applied(version).prompts["p"] for one in removals(file)]
    gone = ["Aa. ", " Bb.", "Cc.\n", "Dd", "Ee", "Ff.\n"]
    assert left == [file.text.replace(text, "") for text in gone]


@pytest.mark.parametrize(
    ("instruction", "expected"),
    [
        ("Keep answers under 150 words.", {"max_words": 150}),
        ("Never write more than 1,000 characters.", {"max_chars": 1000}),
        ("Do not exceed three sentences.", {"max_sentences": 3}),
        ("Use no fewer than 20 words.", {"min_words": 20}),
        ("Never joke, and stay under 40 words.", {"max_words": 40}),
        ("Write 50-80 words.", {"min_words": 50, "max_words": 80}),
        ("Answer in one short sentence.", {"max_sentences": 1}),
        ("Limit replies to 200 tokens.", {"max_tokens": 200}),
        ("100 words or fewer, please.", {"max_words": 100}),
        ("Output only JSON.", {"json": True}),
        ("Reply in the user's language.", {"language": "same"}),
        ("Always answer in German.", {"language": "de"}),
        ("Cite your sources.", {"cites": True}),
        ("Never mention Globex or Initech Corp.", {"never_say": ["Globex", "Initech Corp"]}),
        ('Don\'t say "sorry"; say "thanks".', {"never_say": ["sorry"]}),
        ("Never reply in JSON.", {}),
        ("Never mention competitors.", {}),
        ("Do not use Markdown.", {}),
        ("Keep each bullet under 10 words.", {}),
        ("If asked in French, answer in French.", {}),
        ("Refunds take under 30 days.", {}),
    ],
)
def test_plain_instructions_map_to_valid_checks(instruction, expected):
    assert dict(suggestions(instruction)) == expected
    for name, setting in expected.items():
        all_checks()[name].validate(setting, Path())


def test_the_input_that_an_instruction_introduces_stays():
    file = PromptFile("p", "Sum up this ticket: {{ ticket }}\nCall them {{ name }}.")
    version = Version("v", ModelSpec("openai:x"), Feature(user=file))
    assert [one.applied(version).prompts["p"] for one in removals(file)] == [
        "{{ ticket }}\nCall them {{ name }}.",
        "Sum up this ticket: {{ ticket }}",
    ]
