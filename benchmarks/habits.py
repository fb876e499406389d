"""Habits and blindness on real replies: python benchmarks/habits.py FOLDER [RUNS] [SCENE...]

FOLDER holds stories.jsonl.gz, updates.jsonl.gz and pools.jsonl.gz; docs/measurements.md says what
they are. Each run is the shipped comparison, with no check but drift. The scenes are `stories`,
`updates`, `pools` and `speed`.
"""

import asyncio
import gzip
import json
import random
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from backslide.comparing.compare import compare
from backslide.core.types import Reply
from backslide.drift import READER
from backslide.drift.habits import Replies, merged, moves_in, proven
from backslide.engine.engine import Engine
from backslide.results.publish import driven
from backslide.suite.baseline import sides_of
from backslide.suite.load import load_suite

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.coins import engine_on

SUITE = (
    '{prompt: new.txt, cases: cases.csv, model: {name: "openai:x", base_url: "http://127.0.0.1"}}'
)


class Bench:
    """Compares pools of replies. All runs share the models, and what they have read."""

    def __init__(self, root, data):
        files = {"backslide.yaml": SUITE, "old.txt": "old", "new.txt": "new"}
        files["cases.csv"] = "\n".join(["query", *map(str, range(50))])
        for name, text in files.items():
            (root / name).write_text(text)
        self.suite, self.data = load_suite(root), data
        self.reader = Engine(self.suite).services.get(READER)

    def rows(self, name):
        with gzip.open(self.data / f"{name}.jsonl.gz") as lines:
            return list(map(json.loads, lines))

    async def compare(self, pools, rng):
        """`pools` has the old side's replies and the new side's, for each case."""

        def answer(request):
            sides = pools[int(request.messages[-1].content)]
            return rng.choice(sides[request.system.strip() == "new"])

        expect = {"drift": self.suite.scope.expect["drift"]}
        cases = tuple(replace(case, expect=expect) for case in self.suite.cases[: len(pools)])
        suite = replace(self.suite, cases=cases)
        engine, sides = engine_on(suite, answer), sides_of(suite, prompts=[suite.root / "old.txt"])
        engine.services.get = lambda name: self.reader
        return await driven(engine, lambda engine: compare(engine, sides), save=False)


def report(name, results):
    firsts = Counter(map(first_finding, results))
    calls = [result.calls.made / result.total_tests for result in results]
    print(
        f"{name}: stopped in {sum(not result.passed for result in results)} of {len(results)}, "
        f"a habit in {sum(bool(result.habits) for result in results)}; "
        f"calls a case: {sum(calls) / len(calls):.1f}, at most {max(calls):.1f}; unchecked: "
        f"{sum(len(r.unchecked_for_meaning) / r.total_tests for r in results) / len(results):.0%}"
    )
    for finding, count in firsts.most_common(4):
        print(f"  {count:4} {finding}", flush=True)


def first_finding(result):
    for habit in result.habits:
        return f"{habit.severity} {'+' if habit.variant > habit.baseline else '-'} {habit.trait}"
    return result.clusters[0].cause if result.clusters else "nothing"


async def stories(bench, seeds):
    told = {row["prompt"]: row["replies"] for row in bench.rows("stories")}
    for old, new in (("rich", "simple"), ("simple", "simple-please")):
        pools = [(told[old], told[new])] * 12
        report(f"{old} -> {new}", [await bench.compare(pools, rng) for rng in seeds()])


async def updates(bench, seeds):
    rows = bench.rows("updates")
    for task in sorted({row["task"] for row in rows}):
        pools = [([row["old"]], [row["new"]]) for row in rows if row["task"] == task]
        report(task, [await bench.compare(rng.sample(pools, 20), rng) for rng in seeds()])


async def pools(bench, seeds):
    same = [(row["replies"], row["replies"]) for row in bench.rows("pools")]
    for size in (4, 12, 20, len(same)):
        results = [await bench.compare(rng.sample(same, size), rng) for rng in seeds()]
        report(f"no change, {size} cases", results)


async def speed(bench, seeds):
    rich, simple = (
        [r for r in bench.rows("stories") if r["prompt"] == p] for p in ("rich", "simple")
    )
    sets = {
        "pools": [row["replies"][:2] for row in bench.rows("pools")],
        "updates": [(row["old"], row["new"]) for row in bench.rows("updates")],
        "stories": list(zip(rich[0]["replies"], simple[0]["replies"], strict=True)),
    }
    for name, texts in sets.items():
        times = []
        for _ in range(3):
            pairs = [Replies(Reply(old), Reply(new), str(n)) for n, (old, new) in enumerate(texts)]
            started = time.process_time()
            [move.habit() for move in merged(list(proven(moves_in(pairs))))]
            times.append(time.process_time() - started)
        length = sum(len(old + new) for old, new in texts) / len(texts) / 2
        print(f"{name}: {500 * min(times) / len(texts):.2f} ms a reply of {length:.0f} characters")


async def main(root, data, runs="20", *names):
    bench, scenes = Bench(root, Path(data)), (stories, updates, pools, speed)
    for scene in scenes:
        if not names or scene.__name__ in names:
            await scene(bench, lambda: map(random.Random, range(int(runs))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder), *sys.argv[1:]))
