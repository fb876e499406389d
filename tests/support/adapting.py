"""The shipped `adapt`, run on a noisy model and a writer whose lines are mostly idle or harmful."""

import asyncio
import json
import random
import statistics
from dataclasses import dataclass
from pathlib import Path

from backslide.adapting.run import adapt
from backslide.suite.baseline import sides_of
from backslide.suite.load import load_suite
from support.coins import engine_on

FAULTS = {"long": "one two three four five six", "sorry": "sorry", "digits": "7"}
SUITE = {
    "prompt": "new.txt",
    "model": {"name": "openai:coins", "base_url": "http://127.0.0.1"},
    "cases": "cases.jsonl",
    "drift": False,
    "expect": {"max_words": 5, "never_say": "sorry", "not_matches": "[0-9]"},
}


@dataclass
class World:
    """The new side breaks `groups` of `size` cases. Each is mended by `together` lines at once."""

    rng: random.Random
    groups: int = 2
    size: int = 4
    cases: int = 20
    together: int = 1
    noise: float = 0.05
    knows: float = 0.7
    """The chance that one answer of the writer holds the cure."""

    def __post_init__(self):
        faults = list(FAULTS)[: self.groups]
        self.broken = {n: faults[n // self.size] for n in range(self.groups * self.size)}
        self.cures = {f: [f"Cure {f} {part}." for part in "ab"[: self.together]] for f in faults}
        self.victims = {}
        """The cases that each harmful line breaks."""

    def fault(self, case, prompt):
        """What is wrong with this case under this prompt, apart from noise."""
        if any(line in prompt and case in victims for line, victims in self.victims.items()):
            return "long"
        fault = self.broken.get(case) if prompt.startswith("New") else None
        is_cured = fault and all(line in prompt for line in self.cures[fault])
        return None if is_cured or f"Risky {fault} " in prompt else fault

    def answer(self, request):
        if "Propose" in request.system:
            return json.dumps({"lines": self.proposals(json.loads(request.messages[0].content))})
        case = ord(request.messages[-1].content[-1]) - ord("α")
        fault = self.fault(case, " ".join(request.system.split()))
        if self.rng.random() < self.noise:
            fault = None if fault else self.rng.choice(list(FAULTS))
        return FAULTS.get(fault, "fine")

    def proposals(self, data):
        """Idle lines, one that breaks many cases, and one that cures but breaks a single case."""
        rng, reply = self.rng, data["examples"][0]["new_reply"]
        fault = next((name for name in self.cures if FAULTS[name] == reply), "long")
        harmful, risky = (f"{name} {rng.randrange(10**6)}." for name in ("Bad", f"Risky {fault}"))
        self.victims[harmful] = set(rng.sample(range(self.cases), self.cases // 2))
        self.victims[risky] = {rng.randrange(len(self.broken), self.cases)}
        lines = [f"Idle {rng.randrange(10 ** rng.randint(1, 9))}." for _ in range(3)] + [harmful]
        lines += [risky] if rng.random() < 0.3 else []
        lines += self.cures[fault] if rng.random() < self.knows else []
        return rng.sample(lines, len(lines))


@dataclass
class Figures:
    exact: float
    """The share of runs whose patch has the needed lines, and no others."""
    harmful: float
    """The share of runs that pass with a patch that makes a case worse."""
    median_calls: float


def simulate(root, runs, **scene):
    root, exact, harmful, calls = Path(root), 0, 0, []
    queries = [chr(ord("α") + n) for n in range(scene.get("cases", World.cases))]
    (root / "cases.jsonl").write_text("".join(json.dumps({"query": q}) + "\n" for q in queries))
    (root / "backslide.yaml").write_text(json.dumps(SUITE))
    for name in ("Old", "New"):
        (root / f"{name.lower()}.txt").write_text(f"{name} prompt.\n")
    suite = load_suite(root)
    sides = sides_of(suite, prompts=[root / "old.txt"])
    for seed in range(runs):
        world = World(random.Random(seed), **scene)
        engine = engine_on(suite, world.answer)
        result = asyncio.run(adapt(engine, sides, root / "adapt.patch"))
        lines = set(result.adapt.lines)
        exact += lines == {line for cure in world.cures.values() for line in cure}
        harmful += result.passed and not lines.isdisjoint(world.victims)
        calls.append(engine.caller.calls.made)
    return Figures(exact / runs, harmful / runs, statistics.median(calls))
