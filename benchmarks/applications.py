"""What it costs to run an application's own code, a promptfoo config and a very long prompt.

Run: python benchmarks/applications.py
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from backslide.core.tree import Tree
from backslide.core.types import Message
from backslide.core.version import ModelSpec, Request
from backslide.programs.checkout import Checkout
from backslide.targets.client import connect
from support.project import Project
from support.server import Server

CALLS, FILES, TESTS = 2000, 5000, 1000


def worker_overhead(project):
    project.write("app.py", "def answer(query):\n    return query\n")
    request = Request("", (Message("user", "Hello"),), inputs={"query": "Hello"})

    async def calls():
        client = connect(ModelSpec("python:app:answer"), project.root)
        await client.reply(request, {}, lambda: None)
        started = time.perf_counter()
        for _ in range(CALLS):
            await client.reply(request, {}, lambda: None)
        await client.close()
        return (time.perf_counter() - started) / CALLS

    print(f"a call through the worker: {asyncio.run(calls()) * 1000:.2f} ms")


def baseline(project):
    for number in range(FILES):
        project.write(f"src/{number % 100}/{number}.py", f"NUMBER = {number}\n" * 100)
    project.write("app.py", "def answer(query):\n    return query\n")
    project.commit()
    project.write("src/0/0.py", "NUMBER = 1\n")
    started = time.perf_counter()
    tree = Checkout(Tree(project.root).at("HEAD", "main"))
    client = connect(ModelSpec("python:app:answer", code=tree), project.root)
    client.identity(Request("", (Message("user", "Hello"),)), {})
    print(f"a baseline of {FILES:,} files, worker started: {time.perf_counter() - started:.2f} s")
    asyncio.run(client.close())


def cost_of(project, *arguments):
    """CPU seconds, with those of its workers, and megabytes at the peak."""
    process = project.spawn(*arguments, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def promptfoo(project):
    queries = [f"Is lamp {number} in stock?" for number in range(TESTS)]
    project.suite([{"query": q, "expect": {"contains": "Fine"}} for q in queries], "")
    test = "- vars: {{q: {}}}\n  assert: [{{type: javascript, value: output.includes('Fine')}}]\n"
    tests = "".join(test.format(json.dumps(query)) for query in queries)
    project.write(
        "promptfooconfig.yaml", f"prompts: ['{{{{q}}}}']\nproviders: [openai:m]\ntests:\n{tests}"
    )
    ours, theirs = (
        min(cost_of(project, "run", "--fresh", "--suite", name)[0] for _ in range(3))
        for name in ("backslide.yaml", "promptfooconfig.yaml")
    )
    print(f"{TESTS:,} tests: {ours:.2f} CPU s in our format, {theirs:.2f} with inline JavaScript")


def long_prompts(project):
    project.server.script = lambda asked: "Globex" if "Globex" in asked.system else "Fine."
    line = "{{% if vip %}}Rule {0}: greet {{{{ name }}}} by name. {{% endif %}}Keep promise {0}.\n"
    for kilobytes in (50, 100, 200):
        lines = [line.format(number) for number in range(kilobytes * 1000 // len(line))]
        cases = [{"query": "Hi", "name": "Sam", "vip": True}]
        project.suite(cases, "".join(lines), expect={"never_say": "Globex"})
        project.commit()
        covered = cost_of(project, "coverage", "--dry-run")
        for place in range(0, len(lines), len(lines) // 20):
            lines[place] = lines[place].replace("Keep", "Honour")
        lines[len(lines) // 3] += "Mention Globex.\n"
        project.write("prompt.txt", "".join(lines))
        blamed = cost_of(project, "blame")
        costs = ("{:.1f} CPU s, {:.0f} MB".format(*cost) for cost in (covered, blamed))
        print(f"{kilobytes} kB with tags: coverage --dry-run {next(costs)}; blame {next(costs)}")


if __name__ == "__main__":
    server = Server()
    os.environ["OPENAI_BASE_URL"] = f"{server.url}/v1"
    for measure in (worker_overhead, baseline, promptfoo, long_prompts):
        with tempfile.TemporaryDirectory() as folder:
            measure(Project(Path(folder).resolve(), server))
