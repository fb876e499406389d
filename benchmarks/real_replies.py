"""`compare` on real replies, where nothing has changed: what is flagged, stopped and spent.

Run: python benchmarks/real_replies.py POOLS.jsonl.gz [--edits 20] [--speed]

Each row of POOLS is `{id, replies}`: several replies of one model to one input. A loopback endpoint
picks one by the request's bytes, as a model at temperature 0 would, and the prompt's edit is
harmless. `--speed` times 100 cases with long replies, and then the same command again.
"""

import argparse
import gzip
import json
import os
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.project import Project
from support.server import Server

PROMPT = "You are a careful assistant.\nAnswer the user's question.\nGive your reasons."
LONG = 800


def prepared(folder, server, pools):
    def answer(asked):
        return random.Random(json.dumps(asked.body)).choice(pools[asked.user.strip()])

    server.script = answer
    project = Project(Path(folder), server)
    model = {"name": "openai:pool", "base_url": f"{server.url}/v1"}
    cases = [{"id": name, "query": name} for name in pools]
    project.suite(cases, PROMPT, model=model, drift=None)
    project.write("old.txt", PROMPT)
    return project


def compare(project, edit):
    project.write("prompt.txt", f"{PROMPT}\nThis is revision {edit}.")
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    project.spawn("compare", "--baseline", "old.txt", "--json", "result.json").communicate()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    result = json.loads((project.root / "result.json").read_bytes())
    return result, cpu, time.perf_counter() - started


def quiet(project, cases, edits):
    counts = Counter()
    for edit in range(edits):
        result, _, _ = compare(project, edit)
        listed = result["flags"] + result["regressions"]
        counts["flagged"] += len({entry["case"] for entry in listed})
        counts["stopped"] += not result["pass"]
        counts["extra"] += result["calls"]["made"] + result["calls"]["cached"] - 2 * cases
        for entry in listed:
            print(f"  edit {edit}, {entry['case']}, {entry['severity']}: {entry['reason'][:120]}")
    print(f"cases flagged: {counts['flagged'] / cases / edits:.1%} of {cases} x {edits}")
    print(f"edits stopped: {counts['stopped']} of {edits}")
    print(f"extra draws a case: {counts['extra'] / cases / edits:.1f}")


def speed(project):
    for name in ("first run", "rerun"):
        result, cpu, wall = compare(project, 0)
        print(f"{name}: {cpu:.1f} s CPU, {wall:.1f} s wall, {result['calls']['made']} calls")


def long_pools(pools):
    """A hundred cases. Each copy of a pool marks its lines, so that none is judged only once."""
    long = [replies for replies in pools.values() if len(replies[0]) > LONG]
    marks = ["Here", "Now", "So", "Then", "Next"]
    return {
        f"case-{n}": [
            reply.replace(" the ", f" the {marks[n // len(long) % 5].lower()} ")
            for reply in long[n % len(long)]
        ]
        for n in range(100)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", type=Path)
    parser.add_argument("--edits", type=int, default=20)
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    with gzip.open(options.pools) as lines:
        pools = {row["id"]: row["replies"] for row in map(json.loads, lines)}
    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy', 'localhost')}"
    server = Server()
    with tempfile.TemporaryDirectory() as folder:
        if options.speed:
            speed(prepared(folder, server, long_pools(pools)))
        else:
            quiet(prepared(folder, server, pools), len(pools), options.edits)
    server.stop()


if __name__ == "__main__":
    main()
