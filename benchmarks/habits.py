"""Habits and blindness on real replies: python benchmarks/habits.py FOLDER [RUNS] [SCENE...]

FOLDER holds stories.jsonl.gz, updates.jsonl.gz and pools.jsonl.gz; docs/measurements.md says what
they are. Each run is the shipped comparison, with no check but drift. The scenes are `stories`,
`unchanged` and `updates`, which stops at a habit that needs no rerun. `pools` and `speed` run only
the test for habits.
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
from backslide.drift.habits import ReplyPair, merged, proven, trends_in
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
    calls = [result.calls.made / result.total_tests for result in results]
    words = (
        f"{name}: stopped in {sum(not result.passed for result in results)} of {len(results)}, "
        f"a habit in {sum(bool(result.habits) for result in results)}; "
        f"calls a case: {sum(calls) / len(calls):.1f}, at most {max(calls):.1f}; unchecked: "
        f"{sum(len(r.unchecked_for_meaning) / r.total_tests for r in results) / len(results):.0%}"
    )
    tally(words, map(first_finding, results))


def first_habit(habits):
    for habit in habits:
        return f"{habit.severity} {'+' if habit.variant > habit.baseline else '-'} {habit.trait}"
    return None


def first_finding(result):
    return first_habit(result.habits) or (result.clusters[0].cause if result.clusters else "none")


async def stories(bench, seeds):
    told = {row["prompt"]: row["replies"] for row in bench.rows("stories")}
    for old, new in (("rich", "simple"), ("simple", "simple-please")):
        pools = [(told[old], told[new])] * 12
        started = time.process_time()
        results = [await bench.compare(pools, rng) for rng in seeds()]
        each = (time.process_time() - started) / len(results)
        report(f"{old} -> {new} ({each:.1f} CPU seconds a run)", results)


async def unchanged(bench, seeds):
    same = [(row["replies"], row["replies"]) for row in bench.rows("pools")]
    report("no change", [await bench.compare(rng.sample(same, 20), rng) for rng in seeds()])


def habits_in(texts):
    pairs = [ReplyPair(Reply(old), Reply(new), str(n)) for n, (old, new) in enumerate(texts)]
    return [move.habit() for move in merged(list(proven(trends_in(pairs))))]


def tally(name, findings):
    firsts = Counter(findings)
    print(f"{name}; the first finding in {firsts.total()} runs:")
    for finding, count in firsts.most_common(4):
        print(f"  {count:4} {finding}", flush=True)


async def updates(bench, seeds):
    rows = bench.rows("updates")
    for task in sorted({row["task"] for row in rows}):
        pairs = [(row["old"], row["new"]) for row in rows if row["task"] == task]
        firsts = []
        for rng in seeds():
            sample = rng.sample(pairs, 20)
            pools = [([old], [new]) for old, new in sample]
            first = first_habit(habits_in(sample))
            firsts.append(first or first_finding(await bench.compare(pools, rng)))
        tally(task, firsts)


async def pools(bench, seeds):
    same = [row["replies"] for row in bench.rows("pools")]
    for size in (20, len(same)):
        samples = ([rng.sample(own, 2) for own in rng.sample(same, size)] for rng in seeds(10))
        tally(f"no change, {size} cases", (first_habit(habits_in(own)) for own in samples))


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
            started = time.process_time()
            habits_in(texts)
            times.append(time.process_time() - started)
        length = sum(len(old + new) for old, new in texts) / len(texts) / 2
        print(f"{name}: {500 * min(times) / len(texts):.2f} ms a reply of {length:.0f} characters")


async def main(root, data, runs="20", *names):
    bench, scenes = Bench(root, Path(data)), (stories, unchanged, updates, pools, speed)
    for scene in scenes:
        if not names or scene.__name__ in names:
            await scene(bench, lambda times=1: map(random.Random, range(times * int(runs))))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder), *sys.argv[1:]))
