"""Counts the planted breaks that pass: python benchmarks/planted.py [RUNS]"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.planted import ADDITIONS, scene


def main(runs):
    missed, missed_with_more = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as root:
        for seed in range(runs):
            planted = scene(seed)
            more = planted.with_more(ADDITIONS[seed % len(ADDITIONS)])
            missed[planted.name] += [] if planted.is_caught(root) else [seed]
            missed_with_more[planted.name] += [] if more.is_caught(root) else [seed]
    print("| break | seeds missed | with a fix, a flaky case or untouched rows |")
    print("|---|---|---|")
    for name, seeds in missed.items():
        print(f"| {name} | {seeds or 'none'} | {missed_with_more[name] or 'none'} |")
    return any([*missed.values(), *missed_with_more.values()])


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 2000))
