"""Suites with the verdicts and requests that promptfoo itself gave."""

import json
import shutil
from pathlib import Path

import pytest

SUITES = Path(__file__).with_name("suites")
ON_PURPOSE = {
    # A mapping and a date are printed as they are written, and not as JavaScript's objects.
    "04-variables": {(6, 0): "pass", (11, 0): "pass"},
    # A judge that cannot be read has decided nothing.
    "09-llm-rubric": {(2, 0): "error"},
    # A JSON object is sent as the user's text, and not in place of the list of messages.
    "16-no-prompt-and-errors": {(3, 0): "pass"},
}
NOT_SENT = ("[object Object]", '"messages": {')


@pytest.mark.parametrize("name", sorted(path.name for path in SUITES.iterdir()))
def test_verdicts_and_requests_are_promptfoos(project, name):
    shutil.copytree(SUITES / name, project.root, dirs_exist_ok=True)
    expected = json.loads(Path("expected.json").read_text())

    ran = project.json("run")

    cells = {(c["promptfoo"]["test"], c["promptfoo"]["column"]): c for c in ran.result["cases"]}
    theirs = {(one["test"], one["column"]): one for one in expected["results"]}
    statuses = {cell: one["status"] for cell, one in theirs.items()} | ON_PURPOSE.get(name, {})
    assert {cell: case["promptfoo"]["status"] for cell, case in cells.items()} == statuses
    for cell, case in cells.items():
        checks = [check for check in case["checks"] if check["name"].startswith("promptfoo.")]
        is_scored = any(check["name"] == "promptfoo.score" for check in checks)
        if statuses[cell] == theirs[cell]["status"] == "fail" and not is_scored:
            causes = (finding["cause"] for check in checks for finding in check["findings"])
            failed = sorted(cause.split()[1].rstrip(":") for cause in causes)
            assert failed == sorted(theirs[cell]["failed"]), cell
    sent = [asked.body for asked in project.server.requests]
    for body in expected["requests"]:
        assert body in sent or any(odd in json.dumps(body) for odd in NOT_SENT)
