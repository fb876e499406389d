"""Simulates the judge, labelled sets and the latency limit: python benchmarks/measures.py [RUNS]"""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.measured import (
    compare_everything,
    compare_judged,
    compare_labelled,
    compare_noisy_labels,
    compare_timed,
)

THREE = {"criteria": ["Helps", "Is polite", "Is brief"]}
HEAD_TO_HEAD = {"not_worse": "Which helps more?"}
# Each scene, with the calls of its screen.
SCENES = {
    "judge, 40 cases: harmless": (compare_judged, 160),
    "judge: one case breaks": (partial(compare_judged, broken=[7]), 160),
    "judge, three criteria: harmless": (partial(compare_judged, checks=THREE), 320),
    "judge, three criteria: one breaks": (partial(compare_judged, checks=THREE, broken=[7]), 320),
    "not_worse: harmless": (partial(compare_judged, checks=HEAD_TO_HEAD), 160),
    "not_worse: one case breaks": (partial(compare_judged, checks=HEAD_TO_HEAD, broken=[7]), 160),
    "300 labels: 7 flips each way": (partial(compare_labelled, broken=7, fixed=7), 600),
    "300 labels: 19 fixed, 2 broken": (partial(compare_labelled, broken=2, fixed=19), 600),
    "300 labels: 7 fixed, 31 broken": (partial(compare_labelled, broken=31, fixed=7), 600),
    "300 labels, 24 are coins: harmless": (compare_noisy_labels, 600),
    "the same: 8 points fall, on average": (partial(compare_noisy_labels, fall=0.08), 600),
    "latency, 50 cases: equal": (compare_timed, 100),
    "latency: doubled": (partial(compare_timed, factor=2), 100),
    "latency, twice the spread: equal": (partial(compare_timed, spread=1), 100),
    "latency, twice the spread: doubled": (partial(compare_timed, spread=1, factor=2), 100),
    "every test at once, 120 cases: harmless": (compare_everything, 300),
}


def main(runs):
    print("| scene | stopped | extra calls, mean | most |")
    print("|---|---|---|---|")
    with tempfile.TemporaryDirectory() as root:
        for name, (scene, screen) in SCENES.items():
            results = [scene(seed, root) for seed in range(runs)]
            assert not any(result.problems for result in results)
            stopped = statistics.fmean(not result.passed for result in results)
            extra = [result.calls.made - screen for result in results]
            cells = f"{stopped:.1%} | {statistics.fmean(extra):.0f} | {max(extra)}"
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
