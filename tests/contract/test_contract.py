"""A script written against a release keeps working: fields may be added, and none may change."""

import json
import os
from pathlib import Path

import pytest

from backslide.store.database import Store
from support.contract import observe, surface

RECORDED = Path(__file__).with_name("released.json")
WORDING = {"notes", "advice", "problems", "note"}
"""Sentences for people, which no script can rely on."""
CORRECTED = {
    # It gave rates for cases that had no reply.
    "/compare --baseline old.txt --max-calls 0 --fresh/json/categories",
}


def differences(old, new, path=""):
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key not in new:
                yield f"{path}/{key} is gone"
            elif key not in WORDING and f"{path}/{key}" not in CORRECTED:
                yield from differences(value, new[key], f"{path}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{path}/{index}")
    elif old != new:
        yield f"{path}: {old!r} became {new!r}"


@pytest.fixture
def released(project):
    if os.environ.get("RECORD_CONTRACT"):
        recorded = {"commands": observe(project), **surface(project)}
        lines = json.dumps(recorded, indent=0, ensure_ascii=False).replace("\n", "")
        RECORDED.write_text(lines.replace(',"command"', ',\n"command"') + "\n")
        pytest.exit("recorded")
    return json.loads(RECORDED.read_bytes())


def test_every_command_gives_the_released_json_exit_code_ids_and_hashes(project, released):
    assert list(differences(released["commands"], observe(project))) == []


def test_no_flag_or_public_name_is_gone(project, released):
    today = surface(project)
    assert set(released["api"]) <= set(today["api"])
    for command, flags in released["flags"].items():
        assert set(flags) <= set(today["flags"][command]), command


@pytest.mark.parametrize(
    ("model", "key"),
    [
        ("openai:m", "f5f95187e07502451859a219bc5ffddf"),
        ("anthropic:m", "bcabd8de37729ca2927ddc0dffe7fbd6"),
    ],
)
def test_a_reply_stored_by_the_release_is_found(project, model, key):
    turns = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    project.suite(
        [{"query": "Größe?", "messages": turns, "context": "Small.", "tool_results": {"t": "1"}}],
        model={"name": model, "base_url": "http://127.0.0.1:9", "params": {"seed": 1}},
        tools=[{"name": "t", "strict": True}],
    )
    reply = json.dumps({"text": "Small.", "tool_calls": [], "interim": []})
    with Store(project.root) as store:
        store.query("INSERT INTO replies VALUES (?, unixepoch(), ?)", [key, reply])
    ran = project.json("run", "--max-calls", 0)
    assert (ran.code, ran.result["calls"]["cached"]) == (0, 1)
