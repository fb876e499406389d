"""How long docs drafting takes: `python benchmarks/drafting.py`."""

import asyncio
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

from backslide.drafting.sandbox.service import Sandbox

FIXTURES, LATENCY_SECONDS, BLOCKS = 20, 20, 50


def twenty_fixtures():
    """Seconds for `backslide docs`, with its default settings, against a slow endpoint."""
    serve = [sys.executable, str(Path(__file__).with_name("endpoint.py"))]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(serve, stdout=subprocess.PIPE, text=True) as endpoint,
    ):
        try:
            url = f"{endpoint.stdout.readline().strip()}/{LATENCY_SECONDS * 1000}"
            for number in range(FIXTURES):
                fixture = Path(folder, "fixtures", str(number))
                example = files("backslide") / "templates/docs/fixtures/idle-sessions"
                shutil.copytree(example, fixture)
                (fixture / "source/own.py").write_text(f"NUMBER = {number}\n")
            command = ["docs", "--model", "slow", "--base-url", url, "--json", "result.json"]
            start = time.perf_counter()
            subprocess.run(
                [sys.executable, "-m", "backslide", *command], cwd=folder, capture_output=True
            )
            seconds = time.perf_counter() - start
        finally:
            endpoint.terminate()
        cases = json.loads(Path(folder, "result.json").read_bytes())["cases"]
    assert sum(case["error"] is None for case in cases) == FIXTURES
    return seconds


async def one_block():
    """Seconds for a block that does nothing: on the clock, and of the block's own CPU."""
    sandbox = Sandbox()
    await sandbox.failure("pass", 10)
    before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for _ in range(BLOCKS):
        assert await sandbox.failure("pass", 10) is None
    after = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return [(end - start) / BLOCKS for start, end in zip(before, after, strict=True)]


if __name__ == "__main__":
    wall, cpu = asyncio.run(one_block())
    print(f"a block in the sandbox: {wall * 1000:.0f} ms ({cpu * 1000:.0f} ms of CPU)")
    print(f"{FIXTURES} fixtures at {LATENCY_SECONDS} s a reply: {twenty_fixtures():.0f} s")
