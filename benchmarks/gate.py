"""Simulates the shipped gate on seeded coins: python benchmarks/gate.py [RUNS [WORDS...]]

With WORDS, it runs only the rows whose names hold one of them. It fails if a bound is missed.
"""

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
    "one case falls to 50%, with `draws: 2`": (lambda old: [*old[:-1], 0.5], 2),
    "one case from 80% to always failing": (lambda old: [*old[:-1], 0], 1),
    "one case from 80% to always failing, with `draws: 3`": (lambda old: [*old[:-1], 0], 3),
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
CAUGHT = {"one case falls to 50%": 0.4, "one case falls to 50%, with `draws: 2`": 0.6}
FALSE_ALARMS, HARMLESS_CALLS = 0.05, 60


def row(name, results, screen, innocents):
    """Prints a row, and gives whether it is within its bounds."""
    stopped = statistics.fmean(not result.passed for result in results)
    extra = [result.calls.made - screen for result in results]
    cells = f"{stopped:.1%} | {statistics.fmean(innocents):.2f} | {statistics.fmean(extra):.0f}"
    print(f"| {name} | {cells} | {max(extra)} |", flush=True)
    if name == "none (harmless)" and statistics.fmean(extra) > HARMLESS_CALLS:
        return False
    return stopped <= FALSE_ALARMS if name.startswith("none") else stopped >= CAUGHT.get(name, 0)


def listed(result):
    return {int(entry.case) for entry in result.regressions}


def rows(runs, words, root):
    for name, (change, draws) in CHANGES.items():
        if any(word in name for word in words):
            results, innocents = [], []
            for seed in range(runs):
                old = flaky_suite(random.Random(f"suite {seed}"))
                if "80%" in name:
                    old[-1] = 0.8
                new = change(old)
                results.append(compare_coins(old, new, seed, root, draws=draws, drift=True))
                innocents.append(sum(old[n] == new[n] for n in listed(results[-1])))
            yield row(name, results, 400, innocents)
    for name, (scene, screen) in OTHERS.items():
        if any(word in name for word in words):
            results = [scene(seed, root, drift=True) for seed in range(runs)]
            yield row(name, results, screen, [len(listed(result) - {99}) for result in results])


def main(runs=400, *words):
    print("| change | stopped | innocent cases listed | extra calls, mean | most |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        return not all(list(rows(int(runs), words or [""], root)))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
