"""A harmless rewording on a real model at temperature 0.8: python benchmarks/noise.py [RUNS]"""

import asyncio
import sys
import tempfile
from pathlib import Path

from backslide.comparing.compare import compare
from backslide.core.jsontext import dump_json
from backslide.engine.engine import Engine
from backslide.results.publish import publish
from backslide.suite.baseline import sides_of
from backslide.suite.load import load_suite

EXAMPLE = 'Example: {"intent": "shipping", "reply": "It ships in two days."}'
OLD = f"You are the support bot of Acme. Reply with JSON only.\n{EXAMPLE}"
NEW = f"You are Acme's support bot. Reply with JSON only.\n{EXAMPLE}"
QUERIES = [
    "Where is my order?",
    "I want a refund.",
    "Please cancel my order.",
    "My lamp arrived broken.",
    "When will my parcel ship?",
    "I was charged twice.",
    "Do you ship to Spain?",
    "I got the wrong size.",
]


async def one_run(root, seed):
    params = {"temperature": 0.8, "max_tokens": 40, "seed": seed * 10_000}
    settings = {
        "prompt": "new.txt",
        "cases": "cases.json",
        "model": {"name": "local:HuggingFaceTB/SmolLM2-360M-Instruct", "params": params},
        "drift": False,
        "expect": {"json": True},
    }
    files = {"backslide.yaml": dump_json(settings), "cases.json": dump_json(QUERIES)}
    for name, text in (files | {"old.txt": OLD, "new.txt": NEW}).items():
        (root / name).write_text(text)
    suite = load_suite(root)
    async with Engine(suite) as engine:
        result = await compare(engine, sides_of(suite, prompts=[root / "old.txt"]))
        return publish(engine, result, save=False)


def main(runs):
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(runs):
            results.append(result := asyncio.run(one_run(Path(folder), seed)))
            flips = (*result.regressions, *result.flags, *result.noise)
            print(seed, result.verdict, f"{len({e.case for e in flips})} flips", *result.problems)
    cells = [shift for result in results for shift in result.grid if shift.mode == "format"]
    draws = runs * len(QUERIES)
    old, new = sum(s.baseline_passed for s in cells), sum(s.variant_passed for s in cells)
    flipped = sum(any(e.evidence for e in (*r.regressions, *r.flags, *r.noise)) for r in results)
    print(f"format passes: baseline {old} of {draws}, variant {new} of {draws}")
    print(f"the gate blocked {sum(r.verdict.exit_code == 1 for r in results)} of {runs} runs")
    print(f"any flip would have blocked {flipped} of {runs}")
    print(f"extra calls a run: {(sum(r.calls.made for r in results) - 2 * draws) / runs:.1f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
