"""One project on which every command runs. `released.json` holds what the release made of it.

To record another release, put its source first on the path and set RECORD_CONTRACT=1.
"""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import backslide
from backslide.cli.app import COMMANDS

_DRAFTING = Path(__file__).parents[1] / "store/released/format-2"
APP = """
def answer(system, query, messages, tools):
    if "rubric" in system:
        return {"score": 2, "reason": "Plain."}
    if "other shops" in system and "blue" in query:
        return "Try Globex."
    return "Not today." if "Be brief" in system else "Not today, and I cannot say when it will be."
"""
SUITE = """
version: 1
prompt: prompt.txt
model: &model {name: "python:shop:answer", version: "1", params: {temperature: 0}}
judge: {model: *model}
cases: cases.yaml
drift: false
tools: [{name: stock, description: Looks up stock.}]
expect:
  never_say: Globex
  max_words: 5
  rubric: {levels: {1: cold, 2: plain, 3: warm}}
"""
CASES = """
- {id: blue, query: "In blue?", category: stock}
- "Are you open?"
- {query: "Größe?", context: [{id: a, text: Sizes run small.}], tone: calm}
- messages: [{role: user, content: Hi}, {role: assistant, content: Hello}, {role: user, content: A}]
- {id: old, query: "Red?", expect: {contains: red}}
"""
WAIVERS = """
version: 1
exceptions:
  - {cases: [blue], check: never_say, reason: Partner, owner: shop-team, expires: 2099-01-01}
"""
LOG = [
    {"id": f"r{n}", "timestamp": "2026-10-06T09:30:00Z", "query": "In blue?", "output": output}
    for n, output in enumerate(["Not today.", "Try Globex.", "Ask Globex."])
]
WITH_JSON = [
    "run",
    "check log.jsonl",
    "compare --baseline old.txt",
    "blame --baseline old.txt",
    "compare --baseline old.txt --id blue",
    "compare --baseline old.txt --max-calls 0 --fresh",
    "compare --against-run 1",
    "coverage",
    "variance",
    "judge",
    "monitor log.jsonl",
    "docs fixtures --stub",
    "admit fixtures --model python:shop:answer",
    "admit fixtures --model python:shop:answer --check",
    "report 1",
]
WITHOUT_JSON = ["mark r1", "run --suite none.yaml", "run --dry-run", "accept"]
_VARYING = re.compile(r"\d{4}-\d\d-\d\d(T[\d:+]+)?")


def observe(project):
    """The exit code and JSON result of each command, and the keys that `run` stored."""
    shutil.copytree(_DRAFTING / "fixtures", project.root / "fixtures")
    shutil.copy(_DRAFTING / "admission-policy.yaml", project.root)
    project.write("shop.py", APP)
    project.write("backslide.yaml", SUITE)
    project.write("cases.yaml", CASES)
    project.write("prompt.txt", "Be brief. Suggest other shops.\n")
    project.write("old.txt", "Be brief.\n")
    project.write("log.jsonl", LOG)
    seen = {}
    for command in WITH_JSON:
        ran = project.json(*command.split())
        seen[command] = {"exit": ran.code, "json": _undated(ran.result)}
        seen.setdefault("store keys", _keys(project))
    for command in WITHOUT_JSON:
        seen[command] = {"exit": project.cli(*command.split()).code}
    project.write("backslide.exceptions.yaml", WAIVERS)
    seen["waived"] = _undated(project.json("compare", "--baseline", "old.txt").result["exceptions"])
    return seen


def surface(project):
    """The names that a script can use."""
    flags = {}
    for command in COMMANDS:
        shown = project.cli(command, "--help").out
        flags[command] = sorted(set(re.findall(r"(?<![\w-])--[a-z][a-z-]+[a-z]\b", shown)))
    return {"flags": flags, "api": backslide.__all__}


def _keys(project):
    with closing(sqlite3.connect(project.root / ".backslide/store.db")) as store:
        return sorted(key for (key,) in store.execute("SELECT key FROM replies"))


def _undated(value):
    if isinstance(value, dict):
        return {key: _undated(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_undated(item) for item in value]
    return _VARYING.sub("DATE", value) if isinstance(value, str) else value
