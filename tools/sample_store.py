"""Writes what a user of this release would have stored, into tests/store/released/NAME.

Run it once for each new format, as `python tools/sample_store.py format-4`. Later releases must
open the folder as it is, so it is never edited or written again.
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

from backslide.cli.app import main

ROOT = Path(__file__).resolve().parents[1]
APP = """def answer(system, query):
    if "rubric" in system:
        return {"score": 2, "reason": "Plain."}
    if "@" in query:  # A reply with a personal detail is stored sealed.
        return f"We will write to {query.split()[-1]}"
    return "Try Globex." if "other shops" in system and "blue" in query else "Not today."
"""
SUITE = """version: 1
prompt: prompt.txt
model: &model {name: "python:sample_app:answer", version: "1"}
judge: {model: *model}
cases: cases.yaml
cache_days: 100000
drift: false
expect:
  never_say: Globex
  rubric: {levels: {1: cold, 2: plain, 3: warm}}
"""
CASES = """- {id: blue, query: 'In blue?'}
- {id: open, query: 'Are you open?'}
- {id: mail, query: 'Write to buyer@shop.test'}
"""
LOG = [
    {"id": f"r{n}", "timestamp": "2026-10-06T09:30:00Z", "query": "In blue?", "output": output}
    for n, output in enumerate(["Not today.", "Try Globex.", "Ask Globex."])
]
FILES = {
    "sample_app.py": APP,
    "backslide.yaml": SUITE,
    "prompt.txt": "Be helpful. Suggest other shops.\n",
    "old.txt": "Be helpful.\n",
    "cases.yaml": CASES,
    "log.jsonl": "".join(f"{json.dumps(record)}\n" for record in LOG),
}
COMMANDS = [
    "run",
    "check log.jsonl",
    "blame --baseline old.txt",
    "compare --baseline old.txt",
    "accept --reason Partner --owner shop-team --expires 2099-01-01",
    "coverage",
    "variance",
    "judge",
    "monitor log.jsonl",
    "mark r1",
    "docs fixtures --stub",
    "admit fixtures --model python:sample_app:answer",
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(ROOT / "src/backslide/templates/docs", folder, dirs_exist_ok=True)
        for name, text in FILES.items():
            Path(name).write_text(text)
        for command in COMMANDS:
            if main(command.split()) > 1:
                sys.exit(f"`backslide {command}` failed")
        Path(".backslide/store.db").rename("store.db")
        left_out = shutil.ignore_patterns(".*", "__pycache__")
        shutil.copytree(folder, ROOT / "tests/store/released" / sys.argv[1], ignore=left_out)
