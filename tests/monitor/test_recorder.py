import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from backslide import Recorder
from support.traffic import GOOD, counts


def test_what_threads_record_the_monitor_scores(project):
    with (
        Recorder("logs/chat.jsonl", prompt_version="v3") as recorder,
        ThreadPoolExecutor(8) as pool,
    ):
        list(pool.map(lambda _: recorder.record("Same?", GOOD, category="faq"), range(400)))
        recorder.record("Half \ud83d", None, tool_calls=[{"name": "find", "arguments": {}}])
    ran = project.json("monitor", "logs")
    assert (ran.code, counts(ran), recorder.dropped) == (0, (401, 401, 0, 0), 0)
    assert ran.result["weeks"][-1]["prompt_version"] == "v3"


def test_nothing_raises_into_the_request(tmp_path, caplog):
    class Hostile:
        def __str__(self):
            raise RuntimeError

    (tmp_path / "file").touch()
    circle = []
    circle.append(circle)
    with Recorder(tmp_path / "file" / "log.jsonl") as recorder:
        for output in (Hostile(), circle, float("nan"), "fine, but the folder is a file"):
            recorder.record("q", output)
    assert recorder.dropped == 4 and len(caplog.records) == 1


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_stuck_disk_drops_exchanges_and_never_blocks(tmp_path):
    os.mkfifo(path := tmp_path / "log.jsonl")
    recorder = Recorder(path, max_queue=10)
    for _ in range(2000):
        recorder.record("q", "a")
    assert recorder.dropped > 1000 and not recorder.flush(0.05)
    reader = os.open(path, os.O_RDWR)
    with ThreadPoolExecutor(1) as pool, os.fdopen(reader, "rb") as pipe:
        read = pool.submit(lambda: [pipe.readline() for _ in range(2000 - recorder.dropped)])
        recorder.close()
        assert all(json.loads(line)["output"] == "a" for line in read.result())


def test_it_is_light_and_flushes_at_exit_also_after_a_fork(tmp_path):
    script = """
import os, sys
from backslide import Recorder
assert "pydantic" not in sys.modules
recorder = Recorder(sys.argv[1])
recorder.record("before", "a")
if hasattr(os, "fork") and os.fork():
    os.wait()
else:
    recorder.record("after", "a")
"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "log.jsonl"], check=True)
    lines = (tmp_path / "log.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["query"] for line in lines) == ["after", "before"]
