"""Backslide beside pydantic-evals, against one loopback endpoint: `make benchmark`.

Every figure is of a whole process, from its start, with an empty store. Linux and macOS only.
"""

import compileall
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
BACKSLIDE = [sys.executable, "-m", "backslide"]
PROMPT = "You are the support bot of Acme. Answer in JSON, with an intent and a reply."
SCHEMA = {
    "type": "object",
    "required": ["intent", "reply"],
    "properties": {"intent": {"enum": ["shipping", "refund"]}, "reply": {"type": "string"}},
}


@dataclass
class Cost:
    cpu: float
    wall: float
    megabytes: float


def measure(command, folder=None):
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - started, megabytes)


def write_suite(folder, url, cases):
    suite = {
        "prompt": "prompt.txt",
        "model": {"name": "openai:bench", "base_url": url},
        "cases": "cases.jsonl",
        "concurrency": 32,
        "expect": {"schema": SCHEMA, "contains": "warehouse", "matches": r"ORD-\d+"},
    }
    (folder / "backslide.yaml").write_text(json.dumps(suite))
    (folder / "prompt.txt").write_text(PROMPT)
    (folder / "old.txt").write_text(f"{PROMPT} Be kind.")
    with (folder / "cases.jsonl").open("w") as file:
        for n in range(cases):
            print(json.dumps({"id": f"c{n}", "query": f"Where is my order ORD-{n:06}"}), file=file)


def on_suite(command, url, cases):
    with tempfile.TemporaryDirectory() as folder:
        write_suite(Path(folder), url, cases)
        return measure(command, folder)


def main(peer_python, url):
    def row(name, ours, against, target):
        print(f"| {name} | {ours} | {against} | {target} |", flush=True)

    # pip compiles what it installs, as it did the peer, but not an editable install.
    compileall.compile_dir(HERE.parent / "src", quiet=1)
    run, instant = [*BACKSLIDE, "run"], f"{url}/0"
    print("| measure | Backslide | against | target |\n|---|---|---|---|")
    # In turns, so that both see the same changes in the machine's speed.
    turns = [
        [on_suite(c, instant, 5000) for c in (run, [peer_python, HERE / "peer.py"])]
        for _ in range(5)
    ]
    ours, peer = (sorted(costs, key=lambda cost: cost.cpu)[2] for costs in zip(*turns, strict=True))
    share = f"pydantic-evals {peer.cpu:.1f} s: {ours.cpu / peer.cpu:.2f}"
    row("5,000 cases, CPU", f"{ours.cpu:.1f} s", share, "0.25")
    slow = statistics.median(on_suite(run, f"{url}/200", 1000).wall for _ in range(3))
    share = f"the endpoint's 6.4 s: {slow / 6.4:.2f}"
    row("1,000 cases at 200 ms, wall", f"{slow:.1f} s", share, "1.15")
    large = on_suite(run, instant, 50_000)
    row("50,000 cases, CPU", f"{large.cpu:.1f} s", f"5,000 cases: {large.cpu / ours.cpu:.1f}", "11")
    row("50,000 cases, memory", f"{large.megabytes:.0f} MB", "", "200 MB")
    start, load = (
        statistics.median(measure(command).wall for _ in range(7))
        for command in ([*BACKSLIDE, "--help"], [peer_python, "-c", "import pydantic_evals"])
    )
    share = f"`import pydantic_evals` {load:.2f} s: {start / load:.2f}"
    row("`--help`, wall", f"{start:.2f} s", share, "0.33")
    drift = on_suite([*BACKSLIDE, "compare", "--baseline", "old.txt"], instant, 1000)
    cost = f"{drift.cpu:.1f} s CPU, {drift.wall:.1f} s wall, {drift.megabytes:.0f} MB"
    row("`compare`, 1,000 cases, every reply reworded, drift on", cost, "", "")


if __name__ == "__main__":
    with subprocess.Popen([sys.executable, HERE / "endpoint.py"], stdout=subprocess.PIPE) as server:
        try:
            main(sys.argv[1], server.stdout.readline().decode().strip())
        finally:
            server.kill()
