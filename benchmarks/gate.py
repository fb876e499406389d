"""Simulates the shipped gate on seeded coins: python benchmarks/gate.py [RUNS]"""

import random
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.coins import compare_coins, flaky_suite

CHANGES = {
    "none (harmless)": (lambda old: old, 1),
    "one case from always passing to always failing": (lambda old: [*old[:-1], 0], 1),
    "one case falls to 50%": (lambda old: [*old[:-1], 0.5], 1),
    "the same, with `draws: 5` on that case": (lambda old: [*old[:-1], 0.5], 5),
    "every case breaks": (lambda old: [0] * len(old), 1),
}


def main(runs):
    print("| change | blocked | any flip would block | extra calls, mean | most |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        for name, (change, draws) in CHANGES.items():
            blocked, flipped, extra = [], [], []
            for seed in range(runs):
                old = flaky_suite(random.Random(f"suite {seed}"))
                result = compare_coins(old, change(old), seed, root, draws=draws)
                blocked.append(not result.passed)
                flipped.append(bool(result.regressions or result.flags or result.noise))
                extra.append(result.calls.made - 2 * len(old))
            rates = " | ".join(f"{statistics.fmean(r):.1%}" for r in (blocked, flipped))
            print(
                f"| {name} | {rates} | {statistics.fmean(extra):.0f} | {max(extra)} |", flush=True
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
