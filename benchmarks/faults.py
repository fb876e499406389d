"""The seeded fault run: python benchmarks/faults.py [RUNS]. Exits 1 on a false pass or a crash."""

import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from backslide.targets import attempts
from support.faults import fault_run
from support.project import Project
from support.server import Server


def main(count):
    server = Server()
    attempts._pause = lambda *_: 0  # Retries are made, and their pauses are not sat out.
    os.environ.update(
        dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AWS_BEARER_TOKEN_BEDROCK"], "dummy"),
        OPENAI_BASE_URL=f"{server.url}/v1",
        ANTHROPIC_BASE_URL=server.url,
        AWS_ENDPOINT_URL_BEDROCK_RUNTIME=server.url,
        AWS_EC2_METADATA_DISABLED="true",
        no_proxy="127.0.0.1",
    )
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder, "project"), server)
        project.root.mkdir()
        os.chdir(project.root)
        runs = [fault_run(project, seed) for seed in range(count)]
        os.chdir(Path(__file__).anchor)
    wrong = [run.wrong for run in runs if run.wrong]
    print(f"{count:,} runs, {sum(run.faults for run in runs):,} faults")
    print("exit codes:", dict(sorted(Counter(run.code for run in runs).items())))
    print(f"false passes and crashes: {len(wrong)}", *(one[:600] for one in wrong), sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
