"""How often blame names the guilty edits, and in how many calls: python benchmarks/blame.py

Replies are seeded coins. Calls are those beyond the comparison's.
"""

import asyncio
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.hybrids import simulate

RUNS = 1000
SCENES = [
    ("one guilty edit", (1,), {}),
    ("one guilty edit, 1 case", (1,), {"cases": 1}),
    ("one guilty edit, 200 cases", (1,), {"cases": 200}),
    ("two that break together", (2,), {}),
    ("three that break together", (3,), {}),
    ("either of two", (1, 1), {}),
    ("one, at 85% and 15%", (1,), {"broken": 0.85, "sound": 0.15}),
    ("one, that breaks half the time", (1,), {"broken": 0.5}),
    ("none: every version fails half the time", (), {"sound": 0.5}),
    *((f"one among {size} edits", (1,), {"size": size}) for size in (6, 96, 384)),
]


async def main() -> None:
    print(f"{RUNS} runs each. Unless said: 24 edits, 6 cases, passing 3% if broken, else 97%.")
    print(f"{'':40}{'exact':>8}{'innocent':>10}{'untold':>8}{'median calls':>14}{'most':>6}")
    for name, shape, options in SCENES:
        f = await simulate(shape, runs=RUNS, **options)
        rates = f"{f.exact:8.1%}{f.innocent:10.1%}{f.untold:8.1%}"
        print(f"{name:40}{rates}{f.median_calls:14}{f.most_calls:6}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
