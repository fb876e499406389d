"""How often drift gates on labelled pairs of replies, beside similarity alone.

Run: python benchmarks/drift.py [FILE.jsonl.gz] [--mistakes] [--model NAME]

FILE has rows of `{id, old, new, changed}`, from SummEdits and SemAntoNeg. The pairs in `data/` are
model-labelled.
"""

import argparse
import asyncio
import gzip
import json
import re
import sys
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from backslide.core.files import read_data
from backslide.core.grades import Severity
from backslide.core.policy import gates
from backslide.engine.engine import Engine
from backslide.suite.load import load_settings
from backslide.suite.settings import SuiteSettings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.embedding import drift_between

RULES = {
    "drift, as shipped": lambda drift: gates(drift, Severity.HIGH),
    "similarity below 0.75": lambda drift: drift.score < 0.75,
}


def public_sets(path):
    sets = defaultdict(lambda: {"changes": [], "rewordings": []})
    with gzip.open(path) as lines:
        for row in map(json.loads, lines):
            name = "SemAntoNeg" if re.match(r"s\d", row["id"]) else "SummEdits"
            sets[name]["changes" if row["changed"] else "rewordings"].append(
                (row["old"], row["new"])
            )
    return sets


async def measure(engine, name, pairs, mistakes):
    started = time.process_time()
    drifts = {
        label: [await drift_between(engine, old, new) for old, new in pairs[label]]
        for label in ("changes", "rewordings")
    }
    each = 1000 * (time.process_time() - started) / sum(map(len, drifts.values()))
    print(f"\n{name} ({each:.0f} ms of CPU a pair)")
    print(f"{'gates on':24}{'changed meanings':>18}{'rewordings':>18}")
    for rule, fires in RULES.items():
        print(f"{rule:24}" + "".join(f"{share(list(map(fires, d))):>18}" for d in drifts.values()))
    for label, found in drifts.items() if mistakes else ():
        for (old, new), drift in zip(pairs[label], found, strict=True):
            if gates(drift, Severity.HIGH) != (label == "changes"):
                print(f"\n{label}: {drift.score} {drift.reason}\n  {old!r}\n  {new!r}")


def share(gated):
    return f"{sum(gated)}/{len(gated)} {sum(gated) / len(gated):4.0%}"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--mistakes", action="store_true", help="show the pairs judged wrongly")
    parser.add_argument("--model", help="another embedder")
    options = parser.parse_args()
    ours = sorted((Path(__file__).parent / "data").glob("drift_*.yaml"))
    sets = public_sets(options.file) if options.file else {}
    sets |= {path.name: read_data(path).value for path in ours}
    settings = SuiteSettings(drift={"model": options.model} if options.model else {})
    async with Engine(replace(load_settings(), settings=settings), keep=False) as engine:
        await drift_between(engine, "The models are loaded.", "The models are missing.")
        for name, pairs in sets.items():
            await measure(engine, name, pairs, options.mistakes)


if __name__ == "__main__":
    asyncio.run(main())
