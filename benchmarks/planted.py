"""Counts the planted breaks that pass: python benchmarks/planted.py [RUNS [--tap]]

With --tap, each suite tests an application, from the command line.
"""

import os
import sys
import tempfile
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.planted import ADDITIONS, scene
from support.project import Project
from support.server import Server


def main(runs, tap):
    missed, missed_with_more = defaultdict(list), defaultdict(list)
    server = Server()
    os.environ["OPENAI_BASE_URL"] = f"{server.url}/v1"
    with tempfile.TemporaryDirectory() as folder:
        (root := Path(folder, "project")).mkdir()
        project = Project(root, server) if tap else None
        for seed in range(runs):
            planted = scene(seed)
            more = planted.with_more(ADDITIONS[seed % len(ADDITIONS)])
            with chdir(root):
                missed[planted.name] += [] if planted.is_caught(root, project) else [seed]
                missed_with_more[planted.name] += [] if more.is_caught(root, project) else [seed]
    print("| break | seeds missed | with a fix, a flaky case or untouched rows |")
    print("|---|---|---|")
    for name, seeds in missed.items():
        print(f"| {name} | {seeds or 'none'} | {missed_with_more[name] or 'none'} |")
    return any([*missed.values(), *missed_with_more.values()])


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 2000, "--tap" in sys.argv))
