"""How often adapt finds the needed lines, and in how many calls: python benchmarks/adapt.py [RUNS]

Replies are seeded coins, and most of the writer's lines are idle or harmful. Calls include the
first comparison, the writer's and the proof.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.adapting import simulate

SCENES = {
    "one group": {"groups": 1},
    "two groups": {},
    "three groups": {"groups": 3},
    "two lines that work only together": {"groups": 1, "together": 2},
    "two groups, 10% noise": {"noise": 0.1},
    "two groups, no noise": {"noise": 0},
}


def main(runs: int) -> None:
    print(f"{runs} runs each. Unless said: 20 cases, 4 in a group, and 5% of replies are flipped.")
    print(f"{'':36}{'exact':>8}{'harmful':>9}{'median calls':>14}")
    for name, scene in SCENES.items():
        with tempfile.TemporaryDirectory() as root:
            found = simulate(root, runs, **scene)
        print(f"{name:36}{found.exact:8.1%}{found.harmful:9.1%}{found.median_calls:14.0f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
