"""How often drift gates on model-labelled pairs of replies, beside similarity alone.

Run: python benchmarks/drift.py [--mistakes] [--model NAME]
"""

import argparse
import asyncio
import sys
import time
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
    "similarity below 0.65": lambda drift: drift.score < 0.65,
    "similarity below 0.75": lambda drift: drift.score < 0.75,
    "similarity below 0.85": lambda drift: drift.score < 0.85,
}


async def measure(engine, path, mistakes):
    pairs = read_data(path).value
    started = time.process_time()
    drifts = {
        label: [await drift_between(engine, old, new) for old, new in pairs[label]]
        for label in ("changes", "rewordings")
    }
    each = 1000 * (time.process_time() - started) / sum(map(len, drifts.values()))
    print(f"\n{path.name} ({each:.0f} ms of CPU a pair)")
    print(f"{'gates on':24}{'changed meanings':>18}{'rewordings':>18}")
    for name, rule in RULES.items():
        print(f"{name:24}" + "".join(f"{share(list(map(rule, d))):>18}" for d in drifts.values()))
    for label, found in drifts.items() if mistakes else ():
        for (old, new), drift in zip(pairs[label], found, strict=True):
            if gates(drift, Severity.HIGH) != (label == "changes"):
                print(f"\n{label}: {drift.score} {drift.reason}\n  {old!r}\n  {new!r}")


def share(gated):
    return f"{sum(gated)}/{len(gated)} {sum(gated) / len(gated):4.0%}"


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mistakes", action="store_true", help="show the pairs judged wrongly")
    parser.add_argument("--model", help="another embedder")
    options = parser.parse_args()
    settings = SuiteSettings(drift={"model": options.model})
    async with Engine(replace(load_settings(), settings=settings)) as engine:
        await drift_between(engine, "Load the embedder.", "Its loading is not timed.")
        for path in sorted((Path(__file__).parent / "data").glob("drift_*.yaml")):
            await measure(engine, path, options.mistakes)


if __name__ == "__main__":
    asyncio.run(main())
