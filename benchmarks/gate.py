"""Simulates the shipped gate on seeded coins: python benchmarks/gate.py [RUNS]"""

import random
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.coins import compare_borderline, compare_coins, compare_shared, flaky_suite

CHANGES = {
    "none (harmless)": (lambda old: old, 1),
    "one case from always passing to always failing": (lambda old: [*old[:-1], 0], 1),
    "one case falls to 50%": (lambda old: [*old[:-1], 0.5], 1),
    "the same, with `draws: 5` on that case": (lambda old: [*old[:-1], 0.5], 5),
    "one case from 80% to always failing": (lambda old: [*old[:-1], 0], 1),
    "the same, with `draws: 3` on that case": (lambda old: [*old[:-1], 0], 3),
    "every case passes a tenth less often": (lambda old: [0.9 * chance for chance in old], 1),
    "14 cases break": (lambda old: old[:-14] + [0] * 14, 1),
    "every case breaks": (lambda old: [0] * len(old), 1),
}
OTHERS = {
    "none; 30 cases share the old request, and pass half the time": (
        partial(compare_shared, 0.5),
        31,
    ),
    "none; the same at 80%": (partial(compare_shared, 0.8), 31),
    "none; 15 of 150 cases are borderline": (compare_borderline, 300),
    "none; the same, and the old prompt passes all 15": (
        partial(compare_borderline, tuned=True),
        300,
    ),
    "one case breaks beside 15 borderline ones": (partial(compare_borderline, broken=[99]), 300),
}


def row(name, results, screen, innocents):
    blocked = statistics.fmean(not result.passed for result in results)
    extra = [result.calls.made - screen for result in results]
    cells = f"{blocked:.1%} | {statistics.fmean(innocents):.2f} | {statistics.fmean(extra):.0f}"
    print(f"| {name} | {cells} | {max(extra)} |", flush=True)


def listed(result):
    return {int(entry.case) for entry in result.regressions}


def main(runs):
    print("| change | stopped | innocent cases listed | extra calls, mean | most |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        for name, (change, draws) in CHANGES.items():
            results, innocents = [], []
            for seed in range(runs):
                old = flaky_suite(random.Random(f"suite {seed}"))
                if "80%" in name or draws == 3:
                    old[-1] = 0.8
                new = change(old)
                results.append(compare_coins(old, new, seed, root, draws=draws))
                innocents.append(sum(old[n] == new[n] for n in listed(results[-1])))
            row(name, results, 400, innocents)
        for name, (scene, screen) in OTHERS.items():
            results = [scene(seed, root) for seed in range(runs)]
            row(name, results, screen, [len(listed(result) - {99}) for result in results])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
