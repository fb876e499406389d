import json
from pathlib import Path

import jsonschema_rs
import pytest

from backslide.checks.registry import all_checks
from backslide.core.errors import UsageError
from backslide.core.yamltext import parse_yaml
from backslide.suite.load import load_settings
from backslide.suite.schema import SCHEMA_NAME, schema_text, suite_schema
from backslide.suite.settings import SuiteSettings

CHECKS = {name: check for name, check in all_checks().items() if check.listed}
ROOT = Path(__file__).parents[2]

ACCEPTED = [
    "model: openai:test",
    "model: {name: openai:test, version: 2, fallback: 'anthropic:other', headers: {x-team: 7}}",
    "prompt: p.txt\ncases: cases/",
    "prompt: [p.txt, p.txt]\ncases: [a.csv, b/]",
    "drift: false",
    "drift: off",
    "drift: true",
    "drift: Creative",
    "drift: {bands: {high: 0}, model: some/embedder, enabled: no}",
    "gate: medium",
    "gate: {limits: {billing: 5%, '*': 0.1}, tolerate: yes}",
    "gate: {level: Critical}",
    "judge: openai:judge",
    "judge: {model: {name: openai:judge}, scores: scores.csv}",
    "monitor: {threshold: 10%, baseline: p.txt}",
    "docs: {temperature: false, sandbox: off, candidates: 'openai:one'}",
    "not_applicable: Tools",
    "not_applicable: [tools, safety]",
    "severity: {never_say: LOW, format: high}",
    "expect:\ngate:\nconcurrency:",
    "expect: {never_say: Globex, contains: [42, ok], matches: '(?i)x', equals: {a: 1}}",
    "expect: {json: true, complete: false, no_loop: off, valid_arguments: yes}",
    "expect: {json: {fence: true}, schema: {type: object}, refusal: required}",
    "expect: {refusal: {field: status, declined: no, allowed: [ok]}}",
    "expect: {calls: find}",
    "expect: {calls: [find, {name: book, arguments: {id: 1}}]}",
    "expect: {calls: []}",
    "expect: {rubric: {levels: {1: rude, 2: kind}}}",
    "tools: {name: find}",
    "tools: [{type: function, function: {name: find, parameters: {type: object}}}]",
    "tools: [{name: find, input_schema: {type: object}}]",
    "checks: own_checks\nexpect: {own: 3}",
]
REFUSED = [
    "promt: p.txt",
    "version: 2",
    "model: {nmae: openai:test}",
    "model: true",
    "judge: {name: openai:judge}",
    "concurrency: 0",
    "gate: severe",
    "drift: loose",
    "not_applicable: [tool]",
    "expect: {never_sya: Globex}",
    "expect: {json: {fenced: true}}",
    "expect: {complete: 3}",
    "expect: {refusal: maybe}",
    "tools: [{description: no name}]",
]


def as_json(text):
    return json.loads(json.dumps(parse_yaml(text, "backslide.yaml")))


@pytest.fixture(scope="module")
def validator():
    return jsonschema_rs.Draft7Validator(suite_schema(), validate_formats=True)


def test_the_published_schema_is_current():
    published = (ROOT / "docs" / SCHEMA_NAME).read_text(encoding="utf-8")

    current = published == schema_text()
    assert current, f"run: python -m backslide.suite.schema docs/{SCHEMA_NAME}"


def test_every_key_and_check_completes():
    keys = suite_schema()["properties"]

    assert set(keys) == set(SuiteSettings.model_fields)
    assert set(keys["expect"]["properties"]) == set(CHECKS)


@pytest.mark.parametrize("text", ACCEPTED + REFUSED)
def test_the_schema_agrees_with_the_loader(project, validator, text):
    project.write("backslide.yaml", text)
    project.write("p.txt", "Be brief.")
    project.write(
        "own_checks.py",
        "from backslide import check\n@check(mode='format')\ndef own(case, reply, n: int): ...",
    )
    try:
        loads = bool(load_settings())
    except UsageError:
        loads = False

    assert loads == validator.is_valid(as_json(text)) == (text in ACCEPTED)


def test_false_turns_any_check_off_and_true_keeps_a_default_one(validator):
    assert validator.is_valid({"expect": dict.fromkeys(CHECKS, False)})
    assert validator.is_valid({"expect": {n: True for n, c in CHECKS.items() if c.default}})


def test_the_suites_that_we_ship_fit_it(validator):
    paths = list((ROOT / "src").rglob("backslide.yaml"))

    assert paths
    for path in paths:
        validator.validate(as_json(path.read_text(encoding="utf-8")))
