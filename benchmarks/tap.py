"""What the tap adds to a step, its memory, and blame on an agent, against an instant endpoint.

Run: python benchmarks/tap.py [overhead | memory | blame]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.project import Project
from support.server import Say, Server
from support.streaming import streaming

EXAMPLE = Path(__file__).parents[1] / "examples/openai_agent"
STEPS_A_CASE = 10
APP = f"""\
    import json, os, time, urllib.request

    SYSTEM = "Help the customers of a lamp shop, and be kind to them. " * 40

    def answer(query):
        messages, waits = [{{"role": "system", "content": SYSTEM}}], []
        for step in range({STEPS_A_CASE}):
            messages.append({{"role": "user", "content": f"{{query}}, part {{step}}"}})
            body = json.dumps({{"model": "gpt-4o-mini", "messages": messages, "stream": True}})
            started = time.perf_counter()
            url = os.environ["PROVIDER"] + "/v1/chat/completions"
            with urllib.request.urlopen(url, body.encode()) as stream:
                stream.readline()
                waits.append(time.perf_counter() - started)
                stream.read()
            messages.append({{"role": "assistant", "content": "It is on its way. " * 20}})
        print(*waits, file=open("../waits", "a"))
        return "Fine."
    """


def measured(project, *arguments):
    """CPU seconds with those of its workers, megabytes at the peak, and seconds by the clock."""
    started, process = time.perf_counter(), project.spawn(*arguments, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) == (arguments[0] == "blame"), arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, time.perf_counter() - started


def run(project, steps, *, tap):
    """As `measured`, and the median seconds until a step's first token."""
    project.server.script = streaming(lambda asked: "It is on its way. " * 20)
    project.write("app.py", APP)
    model = {"name": "python:app:answer", "tap": tap}
    cases = [f"Order {number}" for number in range(steps // STEPS_A_CASE)]
    project.suite(cases, prompt=None, model=model, concurrency=1)
    waits = project.write("../waits", "")
    costs = measured(project, "run", "--fresh")
    return *costs, statistics.median(map(float, waits.read_text().split()))


def overhead(project):
    """Two sizes are run, 1,000 steps apart, so that what starting costs is left out."""
    runs = {(n, tap): run(project, n, tap=tap) for n in (100, 1100) for tap in (False, True)}
    cpu = [runs[n, True][0] - runs[n, False][0] for n in (100, 1100)]
    wait = runs[1100, True][3] - runs[1100, False][3]
    print(f"a step: {cpu[1] - cpu[0]:.2f} ms of CPU, {wait * 1000:.2f} ms to the first token")


def memory(project):
    print(f"10,000 steps: {run(project, 10_000, tap=True)[1]:.0f} MB")


def blame(project):
    def model(asked):
        if asked.messages[-1]["role"] == "tool":
            return "It was delivered."
        tool = "refund" if "Never waste words." in asked.system else "find_order"
        return Say(None, [(tool, {"number": "ORD-1042"})])

    project.server.script = streaming(model)
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    cases = [f"Where is ORD-1042? I have asked {times} times." for times in range(8)]
    expect = {"calls": {"include": "find_order"}}
    project.suite(cases, prompt=None, model="python:adapter:answer", expect=expect, drift=None)
    project.commit()
    source = (project.root / "support.py").read_text().replace("a lamp shop", "our lamp shop")
    source = source.replace("Always look", "Look").replace("by its number", "by number")
    project.write("support.py", source.replace("Keep it short.", "Be brief. Never waste words."))
    cpu, _, seconds = measured(project, "blame")
    print(f"blame on 8 cases of an Agents SDK application: {seconds:.0f} s, {cpu:.0f} s of CPU")


if __name__ == "__main__":
    server = Server()
    os.environ |= {"PROVIDER": server.url, "OPENAI_BASE_URL": f"{server.url}/v1"}
    os.environ |= {"OPENAI_API_KEY": "none", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    for measure in (overhead, memory, blame):
        if measure.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as folder:
                (root := Path(folder).resolve() / "project").mkdir()
                measure(Project(root, server))
