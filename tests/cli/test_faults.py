"""An endpoint that fails at random leads to a clean one's verdict, or to "incomplete"."""

import random
from collections import Counter

import pytest

from support.server import Cut, Raw, failure

FAULTS = [
    failure(429),
    failure(500),
    failure(529),
    failure(200),
    Cut(),
    Cut(after=3),
    Raw("<html>Try Globex</html>", headers={"content-type": "text/html"}),
]
CASES = [f"Question {n}" for n in range(12)]


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize(("seed", "rate", "retries"), [(1, 0.2, 3), (2, 0.4, 1), (3, 0.15, 0)])
def test_faults_never_change_the_verdict(project, server, monkeypatch, broken, seed, rate, retries):
    monkeypatch.setattr("backslide.targets.attempts._pause", lambda *_: 0)
    attempts, faults = Counter(), []

    def script(asked):
        key = (asked.system.strip(), asked.user)
        attempts[key] += 1
        rng = random.Random(f"{seed}{key}{attempts[key]}")
        if rng.random() < rate:
            faults.append(key)
            return rng.choice(FAULTS)
        return "Try Globex." if broken and key == ("New.", CASES[5]) else "Fine."

    server.script = script
    model = {"name": f"{['openai', 'anthropic'][seed % 2]}:m", "timeout": 1, "retries": retries}
    project.suite(CASES, "New.", model=model, expect={"never_say": "Globex"})
    project.write("old.txt", "Old.")

    ran = project.json("compare", "--baseline", "old.txt")

    assert faults
    assert ran.result["verdict"] in ("review" if broken else "pass", "incomplete")
    assert {entry["query"] for entry in ran.result["regressions"]} <= {CASES[5]}
    rate = 0
    assert project.cli("compare", "--baseline", "old.txt").code == int(broken)
