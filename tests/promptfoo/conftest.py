import json
import re

import pytest

from support.server import Raw, Say


def text_of(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def scripted(asked):
    """It says what SAY<<...>> holds, judges NEEDS(word), makes a CALL, and else repeats."""
    if asked.path == "/app":
        return Raw({"data": {"answer": asked.body["q"]}})
    texts = [text_of(message["content"]) for message in asked.messages]
    everything = "\n".join(texts)
    if said := re.search(r"SAY<<(.*?)>>", everything, re.DOTALL):
        return said[1]
    if needed := re.search(r"NEEDS\((\w+)\)", everything):
        found = needed[1] in everything.replace(needed[0], "")
        return json.dumps({"pass": found, "score": int(found), "reason": "looked for"})
    if asked.body.get("tools") and (call := re.fullmatch(r"CALL (\w+) (.*)", texts[-1])):
        return Say(None, [call.groups()])
    return texts[-1].upper() if "shout" in asked.body["model"] else texts[-1]


@pytest.fixture(autouse=True)
def _endpoint(project, monkeypatch):
    project.server.script = scripted
    monkeypatch.setenv("MOCK_URL", project.server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "mock")
    monkeypatch.setenv("GARDEN_SEASON", "autumn")
