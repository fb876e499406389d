"""How fast `backslide monitor` scores, how much memory it takes, and what workers gain.

    python benchmarks/monitor.py [--exchanges 1000000] [--compare 200000]

Each figure is of the whole command, start-up included, in a process and a store of its own.
Peak memory is the kernel's figure for that process, so this needs Linux or macOS.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SYSTEM = (
    "You are the support assistant of an online shop. Answer from the order details that you are "
    "given, keep a friendly tone, and never promise a date that the details do not hold."
)
VOCABULARY = (
    "the parcel left our warehouse and should reach you soon please keep your receipt in case "
    "anything needs to be returned we have updated delivery address on account carrier will send "
    "a message when driver is near thanks for waiting while team checked payment refund label"
)
CATEGORIES = ("billing", "delivery", "returns", "account")
MONDAY = 1_790_553_600


def write_log(path, count):
    """Distinct 60-word replies that quote an order and a price. 2% invent the order."""
    chance, words = random.Random(1), VOCABULARY.split()
    with path.open("w", encoding="utf-8") as file:
        for index in range(count):
            order, price = f"ORD-{chance.randrange(10**5, 10**6)}", chance.randrange(5, 500)
            quoted = order if chance.random() >= 0.02 else "ORD-99"
            rest = [" ".join(chance.choices(words, k=13)).capitalize() + "." for _ in range(4)]
            exchange = {
                "id": f"request-{index}",
                "timestamp": MONDAY + index * 28 * 86400 / count,
                "category": chance.choice(CATEGORIES),
                "prompt_version": "v1",
                "system": SYSTEM,
                "query": f"Where is my order {order}? I paid ${price} for it last week.",
                "output": " ".join([f"Your order {quoted} of ${price} is on track.", *rest]),
            }
            file.write(json.dumps(exchange) + "\n")


def measure(log, count, *flags):
    """Wall seconds, CPU seconds, peak megabytes and the weeks of one run."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "backslide", "monitor", log, "--json", "out.json", *flags]
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        result = json.loads(Path(folder, "out.json").read_bytes())
    if process.returncode or result["scored"] != count:
        sys.exit(f"exit {process.returncode}, with {result['scored']} of {count} scored")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return wall, usage.ru_utime + usage.ru_stime, megabytes, result["weeks"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--exchanges", type=int, default=1_000_000, help="for speed and memory")
    parser.add_argument("--compare", type=int, default=200_000, help="for workers; 0 for none")
    sizes = parser.parse_args()
    print("| run | exchanges | seconds | a second | a CPU second | peak memory |")
    print("|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        log, count = Path(folder, "log.jsonl"), sizes.exchanges
        write_log(log, count)
        wall, cpu, megabytes, _ = measure(log, count)
        speeds = f"{count / wall:,.0f} | {count / cpu:,.0f}"
        print(f"| one process | {count:,} | {wall:.1f} | {speeds} | {megabytes:.0f} MB |")
        if not (count := sizes.compare):
            return
        write_log(log, count)
        runs = {"one process": (), "1 worker": ("--workers", "1"), "2 workers": ("--workers", "2")}
        walls, weeks = [], []
        for name, flags in runs.items():
            wall, _, _, found = measure(log, count, *flags)
            walls.append(wall)
            weeks.append(found)
            print(f"| {name} | {count:,} | {wall:.1f} | {count / wall:,.0f} | | |", flush=True)
    if any(found != weeks[0] for found in weeks):
        sys.exit("the results differ")
    print(
        f"\nTwo workers are {walls[1] / walls[2]:.2f} times as fast as one, and "
        f"{walls[0] / walls[2]:.2f} times as fast as one process, with the same result."
    )


if __name__ == "__main__":
    main()
