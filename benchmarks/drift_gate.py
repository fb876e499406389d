"""Simulates the gate with drift on, on seeded coins: python benchmarks/drift_gate.py [RUNS] [WORDS]

With WORDS, only the scenes whose names hold any of them.
"""

import asyncio
import random
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from backslide.comparing.compare import compare
from backslide.comparing.recorded import compare_with_run
from backslide.engine.engine import Engine
from backslide.results.publish import driven
from backslide.running.run import run
from backslide.suite.baseline import sides_of
from backslide.suite.load import load_suite

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.coins import engine_on

CASES, FLAKY = 200, 30
USUAL, OTHER = (f"You can return it within {days} days." for days in (30, 60))
FAILING = "Ask Globex about that."
SUITE = """
{prompt: new.txt, cases: cases.csv, expect: {never_say: Globex},
 model: {name: "openai:coins", base_url: "http://127.0.0.1"}}
"""


def flaky(rng, odd):
    """For each case, the chance of its usual reply and what it says otherwise."""
    return [(rng.uniform(0.5, 0.95) if n < FLAKY else 1, odd) for n in range(CASES)]


def unchanged(old):
    return old


def seldom(old):
    """The last case gives its usual reply one time in eight."""
    return [*old[:-1], (1 / 8, old[-1][1])]


SCENES = {
    "none; 30 cases fail a check at times": (lambda r: flaky(r, FAILING), unchanged),
    "none; 30 cases give another figure at times": (lambda r: flaky(r, OTHER), unchanged),
    "none; every case does, 1 time in 200": (lambda r: [(0.995, OTHER)] * CASES, unchanged),
    "none; every case does, half the time": (lambda r: [(0.5, OTHER)] * CASES, unchanged),
    "none; every case fails a check half the time": (lambda r: [(0.5, FAILING)] * CASES, unchanged),
    "none; one case fails a check 7 times in 8": (lambda r: seldom(flaky(r, FAILING)), unchanged),
    "one case starts to fail 7 times in 8": (lambda r: flaky(r, FAILING), seldom),
    "one figure changes": (lambda r: flaky(r, OTHER), lambda old: [*old[:-1], (0, OTHER)]),
    "every figure changes": (lambda r: flaky(r, OTHER), lambda old: [(0, OTHER)] * CASES),
    "every case fails the check": (lambda r: flaky(r, FAILING), lambda o: [(0, FAILING)] * CASES),
}


async def simulate(suite, meaning, rng, old, new):
    """Whether `compare` and `compare --against-run` stop the build, and their extra calls."""

    async def result_of(work, coins):
        def toss(request):
            side = old if request.system.startswith("old") else coins
            chance, odd = side[int(request.messages[-1].content)]
            return USUAL if rng.random() < chance else odd

        engine = engine_on(suite, toss)
        engine.services.get = lambda name: meaning
        return await driven(engine, work, save=work is run)

    sides = sides_of(suite, prompts=[suite.root / "old.txt"])
    paired = await result_of(lambda engine: compare(engine, sides), new)
    await result_of(run, old)
    stored = await result_of(lambda engine: compare_with_run(engine, "last"), new)
    extra = paired.calls.made - 2 * CASES, stored.calls.made - CASES
    return not paired.passed, extra[0], not stored.passed, extra[1]


async def main(root, runs, words):
    files = {"backslide.yaml": SUITE, "old.txt": "old", "new.txt": "new"}
    files["cases.csv"] = "\n".join(["query", *map(str, range(CASES))])
    for name, text in files.items():
        (root / name).write_text(text)
    suite = load_suite(root)
    checks = {name: suite.scope.expect[name] for name in ("never_say", "drift")}
    suite = replace(suite, cases=tuple(replace(case, expect=checks) for case in suite.cases))
    meaning = Engine(suite).services.get("backslide.drift.reader")
    print("| change | `compare` stops | extra calls | `--against-run` stops | extra calls |")
    print("|---|---|---|---|---|")
    for name, (model, change) in SCENES.items():
        if words and not any(word in name for word in words):
            continue
        rows = []
        for rng in map(random.Random, range(runs)):
            old = model(rng)
            rows.append(await simulate(suite, meaning, rng, old, change(old)))
        means = map(statistics.fmean, zip(*rows, strict=True))
        print("| {} | {:.0%} | {:.0f} | {:.0%} | {:.0f} |".format(name, *means), flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder), int(sys.argv[1]) if sys.argv[1:] else 100, sys.argv[2:]))
